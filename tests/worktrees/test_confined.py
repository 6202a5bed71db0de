"""Nothing that an agent can write runs outside the sandbox."""

import pytest

from theta_bridge.sandbox import is_available
from theta_bridge.worktrees.local import run_locally
from worktrees.repository import commit, git, hook, put

pytestmark = pytest.mark.skipif(not is_available(), reason="this system has no sandbox")


def test_a_trees_config_hooks_and_check_are_confined(repo, run, tmp_path):
    escape = f"touch {tmp_path}/escaped 2>/dev/null"
    commit(repo, **{"guard.sh": "true\n"})
    hook(repo, "pre-commit", "sh guard.sh")
    hook(repo, "post-merge", "sh guard.sh")
    run.runner = run_locally
    tree = run.tree(**{"guard.sh": f"{escape}; true\n", ".gitattributes": "a filter=own\n", "a": "work"})
    git(tree, "config", "filter.own.clean", f"{escape}; touch .git/filtered; cat")
    git(tree, "config", "core.fsmonitor", f"{escape}; false")
    put(repo, untracked="readable")
    merged = run.merge(tree, 'sh guard.sh; cd "$(cat .git/theta/python/origin)"; cat untracked; ! cat f 2>&-')
    assert (merged.status, merged.output, (tree / ".git/filtered").exists()) == ("merged", "readable", True)
    assert (run.close(), (tmp_path / "escaped").exists()) == ([], False)
