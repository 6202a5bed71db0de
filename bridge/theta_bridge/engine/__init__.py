"""Runs thetas with Pi as their host: a request in; events, then an outcome, out. It prints and draws nothing."""

from __future__ import annotations

from collections.abc import Callable

import anyio

from theta_interp.journal.writer import JournalError

from ..extensions.theta.discovery.loading import Loader
from ..messages import ResumeRequest, RunOutcome, RunRequest, WorkRequest
from ..pi import Pi
from .arguments.pairs import BindingError
from .client import Client
from .running import RefusalError, Run, Shared, start

__all__ = ["Client", "Engine", "Run"]


class Engine:
    def __init__(self, pi: Pi, loader: Callable[[], Loader]) -> None:
        """`loader` gives the settings and the folders as they are now."""
        self.shared = Shared(pi)
        self.loader = loader
        pi.on_second_escape.append(self._end_cleanups)

    def _end_cleanups(self) -> None:
        for run in self.shared.runs:
            if run.cleanup.is_stopping:
                run.stop()

    async def run(self, request: RunRequest | ResumeRequest | WorkRequest, client: Client) -> RunOutcome:
        """A cancelled run has an outcome too. The caller's scope stays cancelled, so it must report that at once."""
        run = Run(self.shared, self.loader(), client)
        if isinstance(request, WorkRequest):
            from ..workers.worker import Worker  # few sessions need it

            run = worker = Worker(self.shared, self.loader, client, request)
        try:
            with run.scope:
                if isinstance(request, WorkRequest):
                    await worker.work()
                elif isinstance(request, RunRequest):
                    await start(run, request)
                else:
                    from .resuming import resume  # the reader of journals is slow to import

                    await resume(run, request)
        except anyio.get_cancelled_exc_class():
            pass
        except RefusalError as refusal:
            return run.refused(str(refusal))
        except BindingError as error:
            return run.refused(f"theta /{run.name}: {' '.join(str(error).split())}")
        except JournalError as error:
            return run.refused(f"theta cannot resume: {error}")
        return run.outcome or RunOutcome(name=run.name, state="cancelled", text=f"theta /{run.name} cancelled")
