"""Takes a run that has been admitted to its outcome."""

from __future__ import annotations

from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, closing, nullcontext, suppress
from pathlib import Path
from typing import NamedTuple, TypeVar

import anyio
from msgspec import convert

from theta_interp.check.model import Module
from theta_interp.effects import Fields
from theta_interp.host import InterruptionError
from theta_interp.journal import events
from theta_interp.journal.resuming import ResumingHost
from theta_interp.journal.store import Store
from theta_interp.panics import Ending
from theta_interp.report import one_line
from theta_interp.run import Terms
from theta_interp.run import run as run_module
from theta_interp.values import Ok

from ..messages import Event, RunOutcome
from ..sandbox.supervisor.folders import remove_folder
from .control_channel import taking_orders
from .outcomes import advice_for, outcome_of
from .programs import Program
from .run import Run
from .stack import Past, Shared, Stack, stack_hosts
from .trees import RunTrees

_T = TypeVar("_T")
_MOST_KEPT_CHARACTERS = 20_000  # of the text with which a run ends


class Job(NamedTuple):
    """A program, with what it is to run on."""

    program: Program
    arguments: Fields
    cwd: Path
    past: Past | None = None
    answers: Sequence[Fields] = ()


async def carry_out(run: Run, shared: Shared, store: Store, trees: RunTrees, job: Job) -> RunOutcome:
    """Runs a job, and gives its outcome, also when the caller's scope is cancelled."""
    program, settings = job.program, run.settings
    assert program.module
    terms = Terms(program.environment, settings.budget, run.conditions.budget, settings.memory_mb, run.cleanup)
    ending: Ending | InterruptionError | None = None
    async with _standing_by(run) as leave_notice, _exporting(run):
        stack = stack_hosts(run, shared, program, trees, job.past, job.answers)
        try:
            with suppress(anyio.get_cancelled_exc_class()), run.scope, taking_orders(run, stack.controls):
                async with _under_way(run, shared, program.module):
                    try:
                        work = run_module(program.module, job.arguments, stack.controls, job.cwd, terms)
                        ending = await within_its_time(run, work)
                    except InterruptionError as interruption:
                        ending = interruption
                    except Exception as error:  # or the journal would say that the person had stopped it
                        ending = InterruptionError(f"internal error: {type(error).__name__}: {error}")
                        raise
                    finally:
                        await trees.conclude(may_stay=run.is_listed and not isinstance(ending, Ok))
                    await _restore_own_conversation(run, stack)
        finally:
            outcome = outcome_of(run, ending, terms.shortfalls, job.cwd)
            _close_journal(run, store, outcome, ending, trees)
            leave_notice(outcome)
            is_done = outcome.state == "finished" and not (outcome.shortfall or outcome.failed_lanes)
            if (is_done or not run.is_listed) and run.temp.exists():  # else a resume or a retry may need it
                remove_folder(str(run.temp))
        if ending is not None:
            leave_notice(None)  # it is sent from here, where a failure can be shown
    if ending is not None:
        await _hand_over(run, stack, outcome)
    return outcome


@asynccontextmanager
async def _standing_by(run: Run) -> AsyncIterator[Callable[[RunOutcome | None], None]]:
    """Has the notice of the end sent by another process, for a run that is stopped or whose Python is killed.

    It gives the function that says what that notice is to tell. Until then, it tells of a crash.
    """
    if not (run.is_listed and run.settings.notify):
        yield lambda _: None
        return
    from ..notify import Notice, NotifySettings, Standby  # few runs need it

    def leave(outcome: RunOutcome | None) -> None:
        if outcome is None:
            standby.set(None)
            return
        cause = "The process that ran it has died.\n" if run.backend.is_gone or run.client.is_gone else ""
        text = cause + outcome.report[:_MOST_KEPT_CHARACTERS]
        standby.set(Notice("end", run.id or "", run.name, text, state=outcome.state))

    with closing(Standby(convert(run.settings.notify, NotifySettings), run.backend.session.cwd)) as standby:
        advice = f"\n  To continue: theta resume {run.id}" if run.id else ""
        standby.set(Notice("end", run.id or "", run.name, f"theta /{run.name} has crashed{advice}", state="crashed"))
        yield leave


def _exporting(run: Run) -> AbstractAsyncContextManager[object]:
    if not (run.settings.otel and run.writer):
        return nullcontext()
    from ..telemetry import exporting  # few runs need it

    def warn(text: str) -> None:
        run.client.hear(Event("warning", text))

    return exporting(run.writer.path, warn, with_content=run.settings.otel == "content")


async def _restore_own_conversation(run: Run, stack: Stack) -> None:
    """The person goes on from all that a resumed run has said, also if it has asked nothing new."""
    if isinstance(stack.journaling, ResumingHost) and run.status.root and not run.conditions.is_isolated:
        await stack.journaling.restore_history(run.status.root)


async def _hand_over(run: Run, stack: Stack, outcome: RunOutcome) -> None:
    """Finds what is left to print, and sends the notice of the end."""
    with anyio.CancelScope(shield=True):
        if not stack.throttle.suspension:  # it goes on elsewhere
            value = f"theta /{run.name} finished: {one_line(outcome.text, 200)}\n"
            text = outcome.report if outcome.status else value + outcome.report  # a shortfall comes first
            await run.send_notice("end", text, state=outcome.state)
        reply = await run.backend.take_reply() if run.client.takes_reply and not run.backend.is_gone else None
    texts = [reply if stack.conversations.has_used_own else None, outcome.text if outcome.state == "finished" else None]
    outcome.output = [text for text in dict.fromkeys(texts) if text and text != run.status.last_printed]


async def within_its_time(run: Run, work: Awaitable[_T], failure: type[Exception] = InterruptionError) -> _T:
    """Limits a program that a model wrote. A budget only keeps queries from starting, and a loop may make none."""
    seconds = run.conditions.budget.get("seconds") if run.conditions.is_delegated else None
    with anyio.move_on_after(seconds):
        return await work
    raise failure(f"its time was up after {seconds:g} s, as `theta.runBudget` says")


@asynccontextmanager
async def _under_way(run: Run, shared: Shared, module: Module) -> AsyncIterator[None]:
    needs_own = module.header.mode == "prompt" and not run.conditions.is_isolated
    shared.runs.append(run)
    try:
        run.client.hear(Event("start", run.id or ""))
        run.client.watch(run)
        if needs_own and shared.own_conversation.locked():
            run.client.hear(Event("note", f"theta /{run.name} waits for the theta that is using this conversation"))
        async with shared.own_conversation if needs_own else nullcontext():
            yield
    finally:
        shared.runs.remove(run)
        run.is_over.set()


def _close_journal(
    run: Run, store: Store, outcome: RunOutcome, ending: Ending | InterruptionError | None, trees: RunTrees
) -> None:
    """Ends the journal, and adds the advice, which is read from it."""
    if run.writer and outcome.state != "refused":
        text = outcome.text[:_MOST_KEPT_CHARACTERS]
        run.writer.note(
            events.Ended,
            state=outcome.state,
            text=text,
            usage=outcome.usage,
            shortfall=outcome.shortfall,
            warnings=outcome.warnings,
        )
    outcome.advice = "\n".join(filter(None, [*advice_for(run, outcome, ending, trees), outcome.advice]))
    if run.writer and run.writer.failure and outcome.state == "finished":
        run.client.hear(Event("warning", f"theta: {run.writer.failure}"))
    elif run.writer and outcome.state == "finished":
        store.retire(run.writer.path)
