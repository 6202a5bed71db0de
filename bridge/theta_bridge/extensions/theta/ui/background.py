"""Moves a run from Pi's terminal to a second Pi, which outlives that terminal.

The run is suspended once its requests and tool calls have finished, so nothing is paid for twice. The second Pi is
started first and waits for the journal, so it takes over even if the terminal is closed before then. A run
that fails, or that the person stops, in the meantime is not taken over.
"""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path

import anyio

from theta_bridge.client import PiProcess, PiProcessError
from theta_bridge.engine.run import Run
from theta_bridge.messages import ResumeRequest, RunOutcome
from theta_bridge.orders import NotRunningError, OrderError, give
from theta_bridge.pi import Pi
from theta_interp.effects.trees import Worktree
from theta_interp.journal.reading import Journal, read, summarize
from theta_interp.journal.retrying import risks_of, risks_of_going_on
from theta_interp.journal.steps import Step

from . import notes
from .command_client import CommandClient

_SHUTDOWN_SECONDS = 3  # a Pi that ends first cancels its runs, as Esc does, and says only then that it ends
_START_SECONDS = 60
_SESSIONS_FOLDER = "theta-sessions"  # apart from Pi's own, or `pi --continue` would open one that is in use
# Pi's options that say how it began, and not how it stands now.
_SWITCHES = ("--continue", "-c", "--resume", "-r", "--no-session", "--approve", "-a", "--no-approve", "-na")
_WITH_VALUES = ("--session", "--session-id", "--session-dir", "--fork", "--mode", "--provider", "--model", "--thinking")


async def hand_over(pi: Pi, run: Run) -> None:
    if run.is_over.is_set():
        return
    assert run.id and run.writer
    name, run_id, journal = f"theta /{run.name}", run.id, run.writer.path
    may_go_on: Future[bool] = Future()
    is_needed_no_more = threading.Event()  # the second Pi has its request, or has failed to start

    def tell_of_suspension() -> None:
        notes.note(pi, f"{name} moves to the background, once its requests and commands under way have finished")
        if isinstance(run.client, CommandClient):
            run.client.put_questions_off()

    def suspend() -> None:
        is_needed_no_more.set()
        if not pi.is_stopping:
            with suppress(NotRunningError):  # how it has ended decides whether it goes on
                give(journal, "suspend", text="it moves to the background")
                anyio.from_thread.run_sync(tell_of_suspension)
        if not may_go_on.result():
            raise NotRunningError

    def resume_elsewhere(executable: list[str], flags: list[str]) -> str | RunOutcome:
        try:
            with PiProcess(pi.session.cwd, flags, executable=executable) as second:
                request = ResumeRequest(id=run_id, waits_for_lock=True)
                return second.detach(request, lambda _: None, once_sent=suspend)
        finally:
            is_needed_no_more.set()

    async def see_it_start(executable: list[str], flags: list[str]) -> str | RunOutcome:
        """If this Pi ends first, Python stays until the second Pi can go on without it."""
        try:
            return await anyio.to_thread.run_sync(resume_elsewhere, executable, flags, abandon_on_cancel=True)
        finally:
            if not may_go_on.done() or may_go_on.result():
                with anyio.CancelScope(shield=True):
                    await anyio.to_thread.run_sync(is_needed_no_more.wait, _START_SECONDS)

    async def decide() -> None:
        may_go_on.set_result(await _is_to_go_on(pi, run))
        if may_go_on.result():
            lock.close()

    pi.ui.notify(f"Starting a Pi for /{run.name}…")
    # A copy of the descriptor keeps the journal's lock, and so holds the second Pi back, after the run has let it go.
    with open(os.dup(run.writer.fileno()), "rb") as lock:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(decide)
            try:
                result = await see_it_start(*await _command_like(pi))
            except (PiProcessError, OrderError) as error:
                _tell_why_it_stays(pi, run, error)
            else:
                _tell_of_takeover(pi, run, result)
            tasks.cancel_scope.cancel()


def may_repeat_what_was_cut(path: Path) -> bool:
    """Whether a run whose terminal was closed on its way here may go on, with nobody to ask.

    It may if each command that was cut short ran in a tree, and no `defer` has run.
    """
    with read(path, is_ours=True) as journal:
        steps = list(journal.steps.values())
        if any(step.kind == "defer" for step in steps):
            return False
        made = (step.outcome for step in steps if step.traits is Worktree)
        trees = [outcome.value.path for outcome in made if outcome and outcome.value]
        risks = [risks_of_going_on(step) if step.rounds() else risks_of(step) for step in journal.under_way()]
        folders = [_folder_of(risk.step, journal) for each in risks for risk in each]
        return all(any(folder.is_relative_to(tree) for tree in trees) for folder in folders)


def _folder_of(step: Step, journal: Journal) -> Path:
    """The `cwd` that the program has given to a command, or to the agent of a query."""
    if cwd := getattr(step.request, "cwd", None):
        return Path(os.path.normpath(cwd))
    return _folder_of(journal.steps[step.agent], journal) if step.agent else Path()


async def _is_to_go_on(pi: Pi, run: Run) -> bool:
    """Waits for the run's end in this Pi. It goes on elsewhere if it was suspended, or if this Pi is ending."""
    await run.is_over.wait()
    state = _state_of(run)
    if state == "cancelled":
        await anyio.sleep(_SHUTDOWN_SECONDS)
    return state == "waiting" or pi.is_stopping


def _state_of(run: Run) -> str:
    assert run.writer
    return summarize(run.writer.path).state if run.writer.path.exists() else "finished"  # which moves the journal


def _tell_why_it_stays(pi: Pi, run: Run, error: Exception) -> None:
    """A run that has ended has said so itself, unless it is suspended."""
    if not run.is_over.is_set():
        notes.fail(pi, f"theta /{run.name} stays here: {error}")
    elif _state_of(run) == "waiting":
        advice = f"To continue: /theta-resume {run.id}"
        notes.note(pi, f"theta /{run.name} is suspended, and stays here\n{advice}", "warning")


def _tell_of_takeover(pi: Pi, run: Run, result: str | RunOutcome) -> None:
    if isinstance(result, str):
        advice = f"You can close this terminal. To watch it: /theta-runs {run.id}. Afterwards: /theta-report {run.id}"
        notes.note(pi, f"theta /{run.name} goes on in the background\n{advice}")
    else:
        advice = f"To continue: /theta-resume {run.id}"
        notes.fail(pi, f"theta /{run.name} did not go on in the background\n{result.text}\n{advice}")


async def _command_like(pi: Pi) -> tuple[list[str], list[str]]:
    """How to start a Pi with the extensions, tools, trust, model and conversation that this one has now."""
    started, model = await pi.command_line(), (await pi.environment()).get("model")
    flags = list(lasting_options(started["options"]))
    flags += {"yes": ["--approve"], "no": ["--no-approve"], "undecided": []}[pi.session.trust]
    if model:
        flags += ["--model", model, "--thinking", await pi.ask("pi", "getThinkingLevel")]
    if os.path.exists(started.get("sessionFile") or ""):
        flags += ["--fork", started["sessionFile"], "--session-dir", str(pi.session.agent_dir / _SESSIONS_FOLDER)]
    return started["executable"], flags


def lasting_options(options: Sequence[str]) -> Iterator[str]:
    words = iter(options)
    for word in words:
        if word in _WITH_VALUES:
            next(words, None)
        elif word not in _SWITCHES:
            yield word
