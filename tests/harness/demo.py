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
from .cluster import Cluster, git
from .model import Model, answer, call, slowly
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


def script_the_fixers(model: Model) -> None:
    """For `fix-failures`. Each takes a moment, so that the two overlap."""
    model.on("Review this fix", answer(None))
    for test, (old, new, summary) in zip(("total counts", "shipping is free"), FIXES, strict=True):
        model.on(test, slowly(1, call("edit", path="basket.py", edits=[{"oldText": old, "newText": new}])), summary)


def on_workers(project: Project, scratch: Path) -> int:
    """Runs `fix-failures` on two workers, each with one slot and a home of its own."""
    script_the_fixers(project.model)
    project.write(".gitignore", "__pycache__/\n")
    with Cluster(scratch) as cluster:
        print("\n$ temporal server start-dev")
        cluster.start_server()
        cluster.share_files(project)
        print("$ theta worker --queue demo --slots 1    # twice")
        workers = cluster.start_workers(project, "demo", "one", "two", flags=("--slots", "1"))
        print(f"$ theta run examples/fix-failures.theta --on demo test_command='{TESTS}'")
        done = project.theta("run", str(ROOT / "examples/fix-failures.theta"), "--on", "demo", f"test_command={TESTS}")
        print(done.stderr + done.stdout)
        print("The workers say:", *(worker.said for worker in workers), sep="\n")
    print("$ git log --oneline", git(project.dir, "log", "--oneline"), sep="\n", end="")
    return done.returncode


def in_one_pi(project: Project, flags: list[str]) -> int:
    script_the_worker(project.model)
    print('\n$ pi --theta examples -p "/ralph get the tests passing"')
    argv = project.argv(*flags, "-p", f"/ralph get the tests passing ({TESTS})")
    return subprocess.run(argv, cwd=project.dir, env=project.env, stdin=subprocess.DEVNULL).returncode


def tests_pass(folder: Path) -> bool:
    return subprocess.run(TESTS.split(), cwd=folder).returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/demo", description=__doc__)
    kinds = parser.add_mutually_exclusive_group()
    kinds.add_argument("--own-model", action="store_true", help="use the model that your Pi is set up with")
    kinds.add_argument("--workers", action="store_true", help="run fix-failures on a local server and two workers")
    arguments = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    with TemporaryDirectory() as scratch, Project(Path(scratch)) as project:
        shutil.copytree(ROOT / "examples" / "sample-project", project.dir, dirs_exist_ok=True)
        flags = ["--theta", str(ROOT / "examples")]
        if not arguments.own_model:
            hint = "" if arguments.workers else " Use --own-model for your own."
            print(f"The model's replies come from a script; all else is real.{hint}")
        else:
            # The person's own agent directory, for its credentials, but none of its extensions.
            project.env = dict(os.environ, THETA_PYTHON=sys.executable)
            flags += ["--no-extensions", "--extension", str(ROOT / "node-shim" / "index.ts")]
        print(f"\n$ {TESTS}")
        tests_pass(project.dir)
        status = on_workers(project, Path(scratch, "cluster")) if arguments.workers else in_one_pi(project, flags)
        print(f"\n$ {TESTS}")
        has_passed = tests_pass(project.dir)
        print("\nThe tests pass." if has_passed else "\nThe tests still fail.")
        return status or int(not has_passed)


if __name__ == "__main__":
    sys.exit(main())
