"""Takes a run that has been admitted to its outcome."""

from __future__ import annotations

from collections.abc import AsyncIterator, Awaitable, Sequence
from contextlib import asynccontextmanager, nullcontext, suppress
from pathlib import Path

import anyio

from theta_interp.check.model import Module
from theta_interp.effects import Fields
from theta_interp.host import InterruptionError
from theta_interp.journal import events
from theta_interp.journal.resuming import ResumingHost
from theta_interp.journal.store import Store
from theta_interp.run import Ending, Terms
from theta_interp.run import run as run_module
from theta_interp.values import Ok

from ..messages import Event, RunOutcome
from .control_channel import taking_orders
from .outcomes import outcome_of
from .programs import Program
from .run import Run
from .stack import Past, Shared, stack_hosts
from .trees import RunTrees

_MOST_KEPT_CHARACTERS = 20_000  # of the text with which a run ends


async def carry_out(
    run: Run,
    shared: Shared,
    store: Store,
    program: Program,
    trees: RunTrees,
    arguments: Fields,
    cwd: Path,
    past: Past | None = None,
    answers: Sequence[Fields] = (),
) -> RunOutcome:
    """Runs the program, and gives its outcome, also when the caller's scope is cancelled."""
    assert program.module
    stack = stack_hosts(run, shared, program, trees, past, answers)
    terms = Terms(program.environment, run.settings.budget, run.conditions.budget, run.settings.memory_mb, run.cleanup)
    ending: Ending | InterruptionError | None = None
    try:
        with suppress(anyio.get_cancelled_exc_class()), run.scope, taking_orders(run, stack.controls):
            async with _under_way(run, shared, program.module):
                try:
                    work = run_module(program.module, arguments, stack.controls, cwd, terms)
                    ending = await _within_its_time(run, work)
                except InterruptionError as interruption:
                    ending = interruption
                except Exception as error:  # or the journal would say that the person had stopped it
                    ending = InterruptionError(f"internal error: {type(error).__name__}: {error}")
                    raise
                finally:
                    is_listed = store == Store.of(run.backend.session.agent_dir)  # so `theta runs` can clear up
                    await trees.conclude(may_stay=is_listed and not isinstance(ending, Ok))
                if isinstance(stack.journaling, ResumingHost) and run.status.root and not run.conditions.is_isolated:
                    await stack.journaling.restore_history(run.status.root)  # the person goes on from all of it
    finally:
        outcome = outcome_of(run, ending, cwd, trees.notes)
        _close_journal(run, store, outcome)
    if ending is not None:
        reply = await run.backend.take_reply() if run.client.takes_reply else None
        texts = [
            reply if stack.conversations.has_used_own else None,
            outcome.text if outcome.state == "finished" else None,
        ]
        outcome.output = [text for text in dict.fromkeys(texts) if text and text != run.status.last_printed]
    return outcome


async def _within_its_time(run: Run, work: Awaitable[Ending]) -> Ending:
    """Limits a program that a model wrote. A budget only keeps queries from starting, and a loop may make none."""
    seconds = run.conditions.budget.get("seconds") if run.conditions.is_delegated else None
    with anyio.move_on_after(seconds):
        return await work
    raise InterruptionError(f"its time was up after {seconds:g} s, as `theta.runBudget` says")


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


def _close_journal(run: Run, store: Store, outcome: RunOutcome) -> None:
    if not run.writer or outcome.state == "refused":
        return
    run.writer.note(events.Ended, state=outcome.state, text=outcome.text[:_MOST_KEPT_CHARACTERS], usage=outcome.usage)
    if run.writer.failure and outcome.state == "finished":
        run.client.hear(Event("warning", f"theta: {run.writer.failure}"))
    elif outcome.state == "finished":
        store.retire(run.writer.path)
