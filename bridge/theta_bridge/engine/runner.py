"""The engine's door: it takes a request to start or resume a run, and gives the outcome."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

import anyio

from theta_interp.journal.store import Store
from theta_interp.journal.writer import JournalError

from ..messages import ResumeRequest, RunOutcome, RunRequest
from .backend import MainBackend
from .programs import Loader
from .run import Client, RefusalError
from .stack import Shared
from .starting import start


class Engine:
    def __init__(self, backend: MainBackend, loader: Callable[[], Loader], shared: Shared) -> None:
        """`loader` gives the settings and the folders as they are now."""
        self.backend, self.loader, self.shared = backend, loader, shared

    def end_cleanups(self) -> None:
        """Ends the `defer` blocks of the runs that are stopping."""
        for run in self.shared.runs:
            if run.cleanup.is_stopping:
                run.stop()

    async def run(self, request: RunRequest | ResumeRequest, client: Client) -> RunOutcome:
        """A cancelled run has an outcome too. The caller's scope stays cancelled, so it must report that at once."""
        name = Path(request.theta).stem if isinstance(request, RunRequest) else ""
        store = Store(Path(request.journals)) if request.journals else Store.of(self.backend.session.agent_dir)
        try:
            if isinstance(request, RunRequest):
                return await start(request, self.backend, self.shared, store, self.loader(), client)
            from .resuming import resume  # few runs need it

            return await resume(request, self.backend, self.shared, store, self.loader(), client)
        except anyio.get_cancelled_exc_class():
            return RunOutcome(name=name, state="cancelled", text=f"theta /{name or 'theta-resume'} cancelled")
        except RefusalError as refusal:
            return RunOutcome(name=name, state="refused", text=str(refusal))
        except JournalError as error:
            return RunOutcome(name=name, state="refused", text=f"theta cannot resume: {error}")
