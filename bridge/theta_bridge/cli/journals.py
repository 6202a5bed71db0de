"""What the subcommands that read journals share."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from theta_interp.journal.reading import Journal, read, summaries, summarize
from theta_interp.journal.store import Store
from theta_interp.journal.writer import JournalError
from theta_interp.limits import CLEANUP_SECONDS
from theta_interp.packages import agent_dir

from .failure import CommandError

_END_SECONDS, _POLL_SECONDS = CLEANUP_SECONDS + 5, 0.02


@contextmanager
def opened_store() -> Iterator[Store]:
    try:
        yield Store.of(agent_dir())
    except JournalError as error:
        raise CommandError(error) from None


@contextmanager
def opened_run(given: str | None) -> Iterator[Journal]:
    """The journal of the run with that id, or of this folder's latest run."""
    with opened_store() as store:
        if not (given := given or next((run.id for run in summaries(store.all(), Path.cwd())[0]), None)):
            raise CommandError("no run was started in this folder; `theta runs --all` lists the others")
        with read(_find(store, given)) as journal:
            yield journal


def folder_of(run_id: str) -> Path:
    """The folder in which a run started. A resume starts Pi there, for that project's settings and guards."""
    with opened_store() as store:
        run = summarize(store.find(run_id))
    if not os.path.isdir(run.run.cwd):
        raise CommandError(f"run {run.id} belongs to {run.run.cwd}, which is gone; put the project there again")
    return Path(run.run.cwd)


def comes_true(journal: Journal, condition: Callable[[], bool]) -> bool:
    """Waits for a condition of a run, for as long as a run may take to end."""
    deadline = time.monotonic() + _END_SECONDS
    while not condition() and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)
        journal.refresh()
    return condition()


def _find(store: Store, given: str) -> Path:
    try:
        return store.find(given)
    except JournalError:
        from ..evals.store import journal_of  # slow to import

        if path := journal_of(given):
            return path
        raise
