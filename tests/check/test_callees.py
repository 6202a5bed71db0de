"""What a caller is told about a theta that it cannot call."""

from check.support import HEAD, ROOT, check, short
from theta_interp.check.model import Environment
from theta_interp.report import render


def test_a_missing_theta_far_down_is_named_at_the_top_without_the_files_between():
    files = {f"f{n}.theta": f"---\nmode: subagent\ntools: ./f{n + 1}.theta\n---\nf{n + 1}()" for n in range(24)}
    found = check(files)
    [top] = [render(each, ROOT) for each in found if each.span.source.path.name == "f0.theta"]
    assert "`./f24.theta` cannot be read" in top
    assert "f12.theta" not in top
    assert [short(each) for each in found].count("unresolvable-theta-path") == 1


def test_a_theta_of_an_untrusted_project_is_refused_for_that_reason():
    files = {"mine/main.theta": HEAD + 'invoke("../theirs/.pi/theta/a.theta")'}
    [outside] = check(files, Environment(roots=[ROOT / "mine"]))
    [untrusted] = check(files, Environment(roots=[ROOT / "mine"], untrusted=ROOT / "theirs"))
    assert short(outside) == short(untrusted) == "invoke-path-escape"
    assert "trust" not in render(outside)
    assert "not trusted" in untrusted.message
    assert "/trust" in untrusted.hint
