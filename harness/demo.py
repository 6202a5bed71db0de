"""Runs the Ralph loop in real Pi, with real tools, on a temporary copy of a project whose tests fail."""

from __future__ import annotations

import argparse
import os
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from . import ROOT
from .model import Model, answer, call
from .project import Project

TESTS = "python3 check.py"
FIXES = [
    ("sum(price for", "sum(price * quantity for", "Made the total count quantities."),
    ("cents > 5000", "cents >= 5000", "Made shipping free at exactly 50.00."),
]


def script_the_worker(model: Model) -> None:
    """Each fresh worker runs the tests, reads the code, fixes one bug and reports."""
    rounds = [
        [
            call("bash", command=TESTS),
            call("read", path="basket.py"),
            call("edit", path="basket.py", edits=[{"oldText": old, "newText": new}]),
            answer({"summary": summary, "test_command": TESTS}),
        ]
        for old, new, summary in FIXES
    ]
    model.on("Goal: ", *(step for steps in rounds for step in steps))


def tests_pass(folder: Path) -> bool:
    return subprocess.run(TESTS.split(), cwd=folder).returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/demo", description=__doc__)
    parser.add_argument("--own-model", action="store_true", help="use the model that your Pi is set up with")
    is_scripted = not parser.parse_args().own_model
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    with TemporaryDirectory() as scratch, Project(Path(scratch)) as project:
        shutil.copytree(ROOT / "examples" / "sample-project", project.dir, dirs_exist_ok=True)
        flags = ["--theta", str(ROOT / "examples")]
        if is_scripted:
            print("The model's replies come from a script; all else is real. Use --own-model for your own.")
            script_the_worker(project.model)
        else:
            # The person's own agent directory, for its credentials, but none of its extensions.
            project.env = dict(os.environ, THETA_PYTHON=sys.executable)
            flags += ["--no-extensions", "--extension", str(ROOT / "node-shim" / "index.ts")]
        print(f"\n$ {TESTS}")
        tests_pass(project.dir)
        print('\n$ pi --theta examples -p "/ralph get the tests passing"')
        argv = project.argv(*flags, "-p", f"/ralph get the tests passing ({TESTS})")
        status = subprocess.run(argv, cwd=project.dir, env=project.env, stdin=subprocess.DEVNULL).returncode
        print(f"\n$ {TESTS}")
        has_passed = tests_pass(project.dir)
        print("\nThe tests pass." if has_passed else "\nThe tests still fail.")
        return status or int(not has_passed)


if __name__ == "__main__":
    sys.exit(main())
