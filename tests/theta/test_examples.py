import shutil
import subprocess

import pytest

from harness import ROOT
from harness.demo import FIXES, TESTS, script_the_worker
from harness.model import answer, call
from harness.project import Project
from harness.shared import SharedPi


@pytest.fixture(scope="module")
def shared_pi(tmp_path_factory):
    with Project(tmp_path_factory.mktemp("examples")) as project:
        yield SharedPi(project, "--theta", str(ROOT / "examples"))


def copy_sample(project):
    shutil.copytree(ROOT / "examples" / "sample-project", project.dir, dirs_exist_ok=True)


def passes(project):
    return subprocess.run(TESTS.split(), cwd=project.dir, capture_output=True).returncode == 0


def value_of(shared, command):
    shared.pi.prompt(command)
    return shared.pi.wait_for_notification(f"theta {command.split()[0]} finished").partition("\n")[2]


def edit(fix):
    return call("edit", path="basket.py", edits=[{"oldText": fix[0], "newText": fix[1]}])


def test_ralph(shared):
    copy_sample(shared.project)
    script_the_worker(shared.model)
    assert value_of(shared, f"/ralph get the tests passing ({TESTS})").startswith("The tests pass.")
    assert passes(shared.project)


def test_ralph_in_one_file(shared):
    copy_sample(shared.project)
    reports = [answer({"done": done, "summary": fix[2]}) for done, fix in zip((False, True), FIXES, strict=True)]
    shared.model.on("Goal", edit(FIXES[0]), reports[0], edit(FIXES[1]), reports[1])
    assert value_of(shared, "/ralph-in-one green tests").splitlines() == [fix[2] for fix in FIXES]
    assert passes(shared.project)


def test_review(shared):
    finding = {"file": "a.py", "line": 3, "severity": "serious", "problem": "leaks"}
    shared.model.on("Read a.py", answer([finding, finding | {"severity": "minor", "problem": "spelling"}]))
    shared.model.on("Read b.py", "I cannot.")
    told = "\n".join(shared.command("/review files=a.py,b.py"))
    summary = shared.model.prompts[-1]
    assert ("theta /review finished" in told, "leaks" in summary, "spelling" in summary) == (True, True, False)
    assert "Files reviewed: 1 of 2. Serious problems: 1.\nb.py was not reviewed: model failed schema" in told
    assert "finished, but" not in told


def test_draft(shared):
    shared.model.on("Score", answer({"score": 4, "changes": ["shorter"]}), answer({"score": 9, "changes": []}))
    shared.model.on("Revise it: shorter", "Short.")
    assert value_of(shared, "/draft a notice") == "Short."


def test_fixes_that_pass_are_merged_with_real_git(shared):
    project = shared.project

    def git(*arguments):
        return subprocess.run(["git", *arguments], cwd=project.dir, check=True, capture_output=True, text=True).stdout

    copy_sample(project)
    with (project.dir / "check.py").open("r+") as file:
        text = file.read().replace("CASES = {", 'CASES = {\n    "hopeless $(touch x)": (1, 2),')
        file.seek(0)
        file.write(text)
    git("init")
    git("config", "user.name", "test")
    git("config", "user.email", "test@example.invalid")
    git("add", ".")
    git("commit", "-m", "Start")
    project.model.on("Review this fix for total", answer("Say why."), answer(None))
    project.model.on("Review this fix", answer(None))
    project.model.on("The merge ended", "I give up.")
    project.model.on("total counts", edit(FIXES[0]), "done")
    project.model.on("shipping is free", edit(FIXES[1]), "done")
    project.model.on("hopeless", call("write", path="junk", content=""), "done")
    assert value_of(shared, f"/fix-failures {TESTS}").splitlines() == [
        "hopeless $(touch x): not fixed",
        "total counts quantities: fixed",
        "shipping is free from 50.00: fixed",
    ]
    assert all(fix[1] in git("show", "HEAD:basket.py") for fix in FIXES)
    assert (len(git("worktree", "list").splitlines()), git("status", "--porcelain"), "junk" in git("ls-files")) == (
        1,
        "",
        False,
    )
