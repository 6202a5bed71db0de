"""Records the examples' tests anew: `theta test -u` in real Pi, on a copy of the sample project, with a script."""

from __future__ import annotations

import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from . import ROOT
from .demo import FIXES, TESTS, script_the_worker
from .model import Model, Reply, answer, call
from .project import Project

EXAMPLES = ROOT / "examples"
GOAL = f"goal=get the tests passing ({TESTS})"
REPORT = "report=An order of exactly 50.00 was charged for shipping."
# So that commits have the same ids each time.
_GIT = {"NAME": "Theta", "EMAIL": "theta@example.com", "DATE": "2000-01-01T00:00:00Z"}


def _fix(number: int) -> Reply:
    old, new, _ = FIXES[number]
    return call("edit", path="basket.py", edits=[{"oldText": old, "newText": new}])


def _draft(model: Model) -> None:
    model.on("Write this", "We are pleased to announce that shipping is now free on qualifying orders.")
    model.on("Revise it", "Orders of 50.00 or more now ship for free.")
    changes = ["Say which orders qualify", "Drop the announcement"]
    model.on("Score this", answer({"score": 5, "changes": changes}), answer({"score": 9, "changes": []}))


def _fix_failures(model: Model) -> None:
    model.on("Review this fix", answer(None))
    model.on("total counts", _fix(0), FIXES[0][2])
    model.on("shipping is free", _fix(1), FIXES[1][2])


def _ralph_in_one(model: Model) -> None:
    rounds = ([_fix(n), call("bash", command=TESTS), answer({"done": n == 1, "summary": FIXES[n][2]})] for n in (0, 1))
    model.on("Goal: ", *(step for steps in rounds for step in steps))


def _review(model: Model) -> None:
    finding = {"file": "basket.py", "line": 6, "severity": "serious", "problem": "The total ignores quantities."}
    model.on("Reviewers found", "Fix `total` first: every order of more than one unit is undercharged.")
    model.on("Read basket.py", call("read", path="basket.py"), answer([finding]))
    model.on("Read check.py", call("read", path="check.py"), answer([]))


def _split_up(model: Model) -> None:
    model.on(
        "longest functions", call("read", path="basket.py"), "Each does one thing in a line. I would split neither."
    )


def _team(model: Model) -> None:
    cause = {"to": "programmer", "note": "`shipping` compares with > where the rule says 50.00 or more."}
    model.on("Find the cause", call("read", path="basket.py"), answer(cause))
    comment = call("edit", path="basket.py", edits=[{"oldText": "else 495", "newText": "else 495  # in cents"}])
    notes = ["Changed > to >=.", "Added a comment with the unit."]
    first, second = (answer({"to": "tester", "note": note}) for note in notes)
    model.on("Make the smallest", _fix(1), first, comment, second)
    model.on(
        "Check the change", call("read", path="basket.py"), answer({"to": "owner", "note": "5000 now ships free."})
    )


RECORDINGS: list[tuple[str, Callable[[Model], None], list[str]]] = [
    ("draft.theta", _draft, ["brief=One line on free shipping from 50.00"]),
    ("fix-failures.theta", _fix_failures, [f"test_command={TESTS}"]),
    ("ralph.theta", script_the_worker, [GOAL]),
    ("ralph-worker.theta", script_the_worker, [GOAL]),
    ("ralph-in-one.theta", _ralph_in_one, [GOAL]),
    ("review.theta", _review, ["files=basket.py,check.py"]),
    ("python-tool/.pi/theta/split-up.theta", _split_up, ["file=basket.py", "--pi=--approve"]),
    ("team.theta", _team, [REPORT, "--answer=keep"]),
    ("team.theta", _team, [REPORT, "--case=rework", "--answer=rework", "--answer=Name the unit.", "--answer=keep"]),
]


def record(theta: Path, script: Callable[[Model], None], words: list[str]) -> int:
    with TemporaryDirectory() as scratch, Project(Path(scratch)) as project:
        shutil.copytree(EXAMPLES / "sample-project", project.dir, dirs_exist_ok=True)
        shutil.copytree(EXAMPLES / "python-tool/.pi/extensions", project.dir / ".pi/extensions")
        project.env |= {f"GIT_{who}_{key}": value for who in ("AUTHOR", "COMMITTER") for key, value in _GIT.items()}
        project.env["PYTHONDONTWRITEBYTECODE"] = "1"
        project.write(".git/info/exclude", ".pi\n")
        for command in ("init --quiet --initial-branch=main", "add basket.py check.py", "commit --quiet -m Start"):
            subprocess.run(["git", *command.split()], cwd=project.dir, env=project.env, check=True)
        script(project.model)
        done = project.theta("test", "-u", str(theta), *words)
        print(done.stdout + done.stderr, end="")
        return done.returncode


if __name__ == "__main__":
    sys.exit(max(record(EXAMPLES / name, script, words) for name, script, words in RECORDINGS))
