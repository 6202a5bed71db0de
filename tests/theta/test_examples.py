import shutil
import subprocess

import pytest

from harness import ROOT
from harness.demo import FIXES, TESTS, script_the_worker
from harness.model import answer, call

EXAMPLES = ("--theta", str(ROOT / "examples"))


@pytest.fixture
def sample(project):
    shutil.copytree(ROOT / "examples" / "sample-project", project.dir, dirs_exist_ok=True)
    return lambda: subprocess.run(TESTS.split(), cwd=project.dir, capture_output=True).returncode == 0


def edit(fix):
    return call("edit", path="basket.py", edits=[{"oldText": fix[0], "newText": fix[1]}])


def test_ralph(project, sample):
    script_the_worker(project.model)
    assert project.print(f"/ralph get the tests passing ({TESTS})", *EXAMPLES).stdout.startswith("The tests pass.")
    assert sample()


def test_ralph_in_one_file(project, sample):
    reports = [answer({"done": done, "summary": fix[2]}) for done, fix in zip((False, True), FIXES, strict=True)]
    project.model.on("Goal", edit(FIXES[0]), reports[0], edit(FIXES[1]), reports[1])
    assert project.print("/ralph-in-one green tests", *EXAMPLES).stdout.splitlines() == [fix[2] for fix in FIXES]
    assert sample()


def test_review(project):
    finding = {"file": "a.py", "line": 3, "severity": "serious", "problem": "leaks"}
    project.model.on("Read a.py", answer([finding, finding | {"severity": "minor", "problem": "spelling"}]))
    project.model.on("Read b.py", "I cannot.")
    done = project.print("/review files=a.py,b.py", *EXAMPLES)
    summary = project.model.prompts[-1]
    assert (done.returncode, "leaks" in summary, "spelling" in summary) == (0, True, False)
    assert "Files reviewed: 1 of 2. Serious problems: 1.\nb.py was not reviewed: model failed schema" in done.stdout


def test_draft(project):
    project.model.on("Score", answer({"score": 4, "changes": ["shorter"]}), answer({"score": 9, "changes": []}))
    project.model.on("Revise it: shorter", "Short.")
    assert project.print("/draft a notice", *EXAMPLES).stdout == "Short.\n"


def test_fixes_that_pass_are_merged_with_real_git(project, sample):
    def git(*arguments):
        return subprocess.run(["git", *arguments], cwd=project.dir, check=True, capture_output=True, text=True).stdout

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
    assert project.print(f"/fix-failures {TESTS}", *EXAMPLES).stdout.splitlines() == [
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
