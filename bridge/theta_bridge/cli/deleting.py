"""`theta runs --delete`: removes a run's journal, its trees and its temporary folder."""

from __future__ import annotations

import sys
from pathlib import Path

import anyio

from theta_interp.effects.trees import TREES_FOLDER
from theta_interp.journal.reading import summarize
from theta_interp.journal.store import temp_folder
from theta_interp.journal.writer import JournalError, JournalWriter
from theta_interp.packages import agent_dir
from theta_interp.report import harmless, printable
from theta_interp.source import reason_of

from ..orders import pipe_of
from ..sandbox.supervisor.folders import remove_folder
from ..worktrees import TreeError
from ..worktrees.lifecycle import Leftover, Trees
from ..worktrees.local import run_locally
from .failure import CommandError
from .journals import opened_store


def delete(given: str) -> int:
    with opened_store() as store:
        path = store.find(given)
        with _held(path):
            left = _delete_trees(path.stem)
            for each in left:
                print(harmless(each.describe()))
            if any(each.problem for each in left):
                raise CommandError(f"run {path.stem} is not deleted, since a tree of it has to stay")
            try:
                pipe_of(path).unlink(missing_ok=True)  # a killed run leaves it
                path.unlink()
                remove_folder(str(temp_folder(agent_dir(), path.stem)))
            except OSError as error:
                raise CommandError(f"{path} cannot be deleted: {reason_of(error)}") from None
    print(f"Deleted run {printable(path.stem)}.")
    return 0


def _held(journal: Path) -> JournalWriter:
    """Takes a journal's lock, so that nobody resumes the run meanwhile."""
    try:
        return JournalWriter(journal)
    except JournalError:
        if summarize(journal).state == "running":
            raise CommandError(f"run {journal.stem} is running; stop it first") from None
        raise


def _delete_trees(run_id: str) -> list[Leftover]:
    trees = Trees(agent_dir() / TREES_FOLDER / run_id, lambda text: print(f"theta: {harmless(text)}", file=sys.stderr))
    try:
        trees.load()
        return anyio.run(trees.delete, run_locally)
    except TreeError as error:
        raise CommandError(error) from None
