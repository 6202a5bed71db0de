"""Leaves a backlog with agents for a night, in real Pi with real tools and git, on a temporary copy of a project."""

from __future__ import annotations

import argparse
import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from theta_interp.journal.store import Store

from . import ROOT, THETA
from .cluster import Cluster, git
from .model import Model, answer, call, slowly
from .night import CHECK, PROGRAM, Night, scripted_agent
from .project import Project
from .waiting import eventually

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


def show(project: Project, *arguments: str) -> subprocess.CompletedProcess[str]:
    print(f"\n$ theta {shlex.join(arguments)}")
    done = project.theta(*arguments)
    print(done.stdout + done.stderr, end="")
    return done


def a_scripted_night(night: Night) -> str:
    """Starts the run, answers its question when told of it, and waits for the end. Gives the run's id."""
    project = night.project
    project.model.on("", scripted_agent)
    run = show(project, "run", "--detach", PROGRAM, f"check={CHECK}", "pull_request=true").stdout.strip()
    project.callback(project.cli, "stop", run)
    (question,) = eventually(lambda: night.notices("question"))
    print("\nThe command in `theta.notify` gets:", json.dumps(question), sep="\n")
    show(project, "answer", run, "From 40.00.", "--detach")
    (end,) = eventually(lambda: [each for each in night.notices("end") if each["state"] != "waiting"])
    eventually(lambda: not Store.of(project.agent_dir).unfinished())
    print("\nAnd at the end:", end["text"], sep="\n")
    return run


def a_night_with_own_model(night: Night) -> str:
    """Uses the person's own agent directory, for its credentials, but none of its extensions."""
    project = night.project
    project.env = dict(os.environ, THETA_PYTHON=sys.executable, PATH=project.env["PATH"])
    words = ["run", PROGRAM, f"check={CHECK}", "pull_request=true"]
    while True:
        print(f"\n$ theta {shlex.join(words)}")
        command = [THETA, *words, "--format=json", "--pi=--no-extensions"]
        outcome = json.loads(subprocess.run(command, cwd=project.dir, env=project.env, stdout=subprocess.PIPE).stdout)
        if outcome["question"] is None:
            return str(outcome["id"])
        words = ["resume", outcome["id"], input("Your answer: ")]


def for_a_night(night: Night, has_own_model: bool) -> int:
    print(f"\n$ cat TODO.md\n{(night.project.dir / 'TODO.md').read_text()}\n$ theta new backlog --from backlog")
    run = a_night_with_own_model(night) if has_own_model else a_scripted_night(night)
    show(night.project, "report", run)
    if not night.pull_requests():
        print("\nNothing has landed.")
        return 1
    for words in (["log", "--oneline", "origin/theta/backlog"], ["show", "origin/theta/backlog:TODO.md"]):
        print(f"\n$ git {' '.join(words)}\n{night.git(*words)}", end="")
    print("\nA pull request is open, with that report as its body.")
    return 0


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
        if not arguments.own_model:
            hint = "" if arguments.workers else " Use --own-model for your own."
            print(f"The model's replies come from a script.{hint}")
        if not arguments.workers:
            print("The remote is a folder, and `gh` is a stand-in. All else is real.")
            return for_a_night(Night(project), arguments.own_model)
        shutil.copytree(ROOT / "examples" / "sample-project", project.dir, dirs_exist_ok=True)
        print(f"\n$ {TESTS}")
        tests_pass(project.dir)
        status = on_workers(project, Path(scratch, "cluster"))
        print(f"\n$ {TESTS}")
        has_passed = tests_pass(project.dir)
        print("\nThe tests pass." if has_passed else "\nThe tests still fail.")
        return status or int(not has_passed)


if __name__ == "__main__":
    sys.exit(main())
