"""A real repository, and its trees with no Pi around them."""

import os
import subprocess
from pathlib import Path

import anyio

from theta_bridge.worktrees.lifecycle import Trees
from theta_interp.effects.tools import Output
from theta_interp.effects.trees import Merge, Worktree

_STARTED = {}  # the files of a new repository


def git(folder, *words):
    done = subprocess.run(["git", *words], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def put(folder, **files):
    for name, text in files.items():
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, name).write_bytes(text if isinstance(text, bytes) else text.encode())


def commit(folder, **files):
    put(folder, **files)
    git(folder, "add", "--all")
    git(folder, "commit", "--allow-empty", "-m", "By the person")
    return git(folder, "rev-parse", "HEAD")


def start(folder):
    """Makes a repository with one commit, whose file is `f`. All but the first are copies, which need no git."""
    folder.mkdir(exist_ok=True)
    is_empty = not any(folder.iterdir())
    if is_empty and _STARTED:
        for name in ("refs/tags", "info"):
            (folder / ".git" / name).mkdir(parents=True)
        put(folder, **_STARTED)
        return folder
    git(folder, "init", "--initial-branch=main", "--template=")
    (folder / ".git/info").mkdir(exist_ok=True)
    with (folder / ".git/config").open("a") as config:
        config.write("[user]\nname = A person\nemail = person@example.invalid\n[maintenance]\nauto = false\n")
    commit(folder, f="start\n")
    if is_empty:
        _STARTED.update(
            {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
        )
    return folder


def hook(folder, name, script):
    path = folder / ".git" / "hooks" / name
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return path


def branches(folder):
    return git(folder, "for-each-ref", "--format=%(refname:short)", "refs/heads").split()


async def run_plainly(process):
    """Runs a command with no sandbox, which costs a tenth as much. test_confined.py has the real way."""
    how = {"cwd": process.cwd, "env": {**os.environ, **process.env}, "input": process.stdin.encode()}
    if process.is_programs and not process.stdin:  # it may be cancelled
        done = await anyio.run_process(process.words, check=False, **how)
    else:
        await anyio.lowlevel.checkpoint()
        done = subprocess.run(process.words, capture_output=True, **how)
    status = done.returncode if done.returncode >= 0 else 128 - done.returncode
    return Output(status, done.stdout.decode(errors="replace"), done.stderr.decode(errors="replace"))


class Run:
    def __init__(self, repository, name="run", home=None):
        self.repository, self.warnings, self.diffs = repository, [], {}
        self.runner = run_plainly
        self.trees = Trees((home or repository.parent / "trees") / name, self.warnings.append, self.diffs.__setitem__)

    def tree(self, cwd=None, *, base=None, setup=None, check=None, target=None, step="made", **files):
        request = Worktree(base, setup, check, target=target)
        path = Path(anyio.run(self.trees.create, self.runner, cwd or self.repository, request, step).path)
        put(path, **files)
        return path

    def merge(self, tree, check=None, message="The work", step="merged", **more):
        request = Merge(str(tree), message, check, **more)
        return anyio.run(self.trees.merge, self.runner, self.repository, request, step)

    def close(self):
        return anyio.run(self.trees.close, self.runner)

    def resumed(self):
        run = Run(self.repository, self.trees.folder.name)
        anyio.run(run.trees.reopen, run_plainly)
        return run
