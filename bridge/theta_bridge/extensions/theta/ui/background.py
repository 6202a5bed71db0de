"""Moves a run from Pi's terminal to a second Pi, which outlives that terminal.

The run is suspended once its requests and tool calls have finished, so nothing is paid for twice. The second Pi is
started first and waits for the journal, so it takes over even if the terminal is closed before then.
"""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence

import anyio

from theta_bridge.client import PiProcess, PiProcessError
from theta_bridge.engine.run import Run
from theta_bridge.messages import ResumeRequest, RunOutcome
from theta_bridge.orders import OrderError, give
from theta_bridge.pi import Pi

from . import notes

_SESSIONS_FOLDER = "theta-sessions"  # apart from Pi's own, or `pi --continue` would open one that is in use
# Pi's options that say how it began, and not how it stands now.
_SWITCHES = ("--continue", "-c", "--resume", "-r", "--no-session", "--approve", "-a", "--no-approve", "-na")
_WITH_VALUES = ("--session", "--session-id", "--session-dir", "--fork", "--mode", "--provider", "--model", "--thinking")


async def hand_over(pi: Pi, run: Run) -> None:
    assert run.id and run.writer
    name, run_id, journal = f"theta /{run.name}", run.id, run.writer.path
    pi.ui.notify(f"Starting a Pi for /{run.name}…")
    executable, flags = await _command_like(pi)

    def suspend() -> None:
        give(journal, "suspend", text="it moves to the background")
        text = f"{name} moves to the background, once its requests and commands under way have finished"
        anyio.from_thread.run_sync(notes.note, pi, text)

    def resume_elsewhere() -> str | RunOutcome:
        with PiProcess(pi.session.cwd, flags, executable=executable) as second:
            request = ResumeRequest(id=run_id, waits_for_lock=True)
            return second.detach(request, lambda _: None, once_sent=suspend)

    try:
        result = await anyio.to_thread.run_sync(resume_elsewhere, abandon_on_cancel=True)
    except (PiProcessError, OrderError) as error:
        if not run.is_over.is_set():
            notes.fail(pi, f"{name} stays here: {error}")
        return
    if isinstance(result, str):
        advice = f"You can close this terminal. To watch it: /theta-runs {run_id}. Afterwards: /theta-report {run_id}"
        notes.note(pi, f"{name} goes on in the background\n{advice}")
    elif run.writer.path == journal and journal.exists():  # else it has finished first
        notes.fail(pi, f"{name} did not go on in the background\n{result.text}\nTo continue: /theta-resume {run_id}")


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
