"""`/theta-resume`."""

from __future__ import annotations

import re
from functools import partial
from pathlib import Path
from typing import NamedTuple

from theta_interp.diagnostics import count
from theta_interp.journal import resuming
from theta_interp.journal.differences import DivergenceError
from theta_interp.journal.reading import Journal, Summary, read, summaries, summarize
from theta_interp.journal.steps import Step
from theta_interp.journal.store import Store
from theta_interp.journal.writer import JournalError, Writer
from theta_interp.source import real_path

from ....pi import Pi
from ....pi.commands import Completion
from .. import notes
from ..display.status import one_line
from ..running.asking import refusal
from ..running.runner import Runner
from .history import restore

_MOST_NAMED = 10
_REDO = re.compile(r"(?<!\S)--redo(?!\S) ?")


class Request(NamedTuple):
    id: str  # empty for the latest
    answer: str | None
    redo: bool


async def resume(pi: Pi, runner: Runner, text: str) -> None:
    rest, redo = _REDO.subn("", text)
    given, answer, *_ = *rest.strip().split(maxsplit=1), "", ""
    await continue_run(pi, runner, Request(given, answer or None, bool(redo)))


async def continue_run(pi: Pi, runner: Runner, request: Request) -> None:
    try:
        path = _choose(runner.journals.store, pi.session.cwd, request.id)
        with Writer(path) as writer, read(path, is_ours=True) as journal:
            _admit(pi, journal)
            await _continue(pi, runner, request, journal, writer)
    except JournalError as error:
        notes.fail(pi, f"theta cannot resume: {error}")


def _choose(store: Store, cwd: Path, given: str) -> Path:
    if not given and not (given := next((run.id for run in _resumable(store, cwd)), "")):
        raise JournalError("this project has no run that waits to be continued")
    path = store.find(given)
    summarize(path)  # refuses what is no journal, before it is opened for writing
    return path


def _resumable(store: Store, cwd: Path) -> list[Summary]:
    return [run for run in summaries(store.unfinished(), cwd)[0] if run.state not in ("running", "finished")]


def _admit(pi: Pi, journal: Journal) -> None:
    cwd = pi.session.cwd
    if journal.state == "finished":
        raise JournalError(f"run {journal.id} has finished; `theta trace {journal.id}` shows it")
    if real_path(Path(journal.run.cwd)) != real_path(cwd):
        raise JournalError(f"run {journal.id} belongs to {journal.run.cwd}; start Pi there")


async def _continue(pi: Pi, runner: Runner, request: Request, journal: Journal, writer: Writer) -> None:
    name, command, theta = journal.run.name, f"{runner.resume_command} {journal.id}", Path(journal.run.theta)
    answer = None if request.answer is None else _accepted(journal, request.answer)
    is_projects = theta.is_relative_to(real_path(pi.session.cwd / ".pi"))
    if is_projects and not pi.session.is_trusted and theta.parent not in map(real_path, runner.roots):
        raise JournalError(f"/{name} is this project's own, and the project is not trusted; see Pi's --approve")
    with runner.preparing(name):
        if not (program := await runner.load(theta, [Path(root) for root in journal.run.roots])):
            return
        try:
            plan = await resuming.plan(journal, program.module, program.environment, answer)
        except DivergenceError as difference:
            advice = "Nothing was done. Undo the change and resume again, or start a new run."
            details = difference.describe(pi.session.cwd)
            raise JournalError(f"/{name} has changed since run {journal.id}: {details}\n{advice}") from None
        if plan.is_stuck:
            reason = journal.end.text if journal.end else ""
            raise JournalError(
                f"run {journal.id} has no step to try again, and would fail again. It ended with:\n{reason}"
            )
        if plan.risks and not request.redo:
            await _get_consent(pi, plan.risks, command)
    pi_host = runner.new_host(program)
    host = resuming.ResumingHost(pi_host, writer, journal, plan, partial(restore, pi, pi_host), pi.session.id)

    async def restore_what_is_left() -> None:
        if pi_host.status.root:
            await host.restore_history(pi_host.status.root)

    runner.journals.stop_showing(journal.id)
    if pi.session.has_ui:
        done = sum(step.is_closed for step in journal.root.effects())
        notes.note(pi, f"theta /{name} continues run {journal.id} after {count(done, 'step')}")
    await runner.carry_out(program, journal.run.arguments, pi_host, host, writer, restore_what_is_left)


def _accepted(journal: Journal, answer: str) -> str:
    if not (questions := resuming.open_questions(journal)):
        raise JournalError(f"run {journal.id} has no open question, so it takes no answer")
    choices = questions[0].request.get("choices")
    if choices and answer not in choices:  # a command's text has lost the blanks at its ends, and may be in quotes
        answer = next((choice for choice in choices if choice.strip() in (answer, answer.strip("\"'"))), answer)
    if problem := refusal(answer, choices):
        raise JournalError(problem)
    return answer


async def _get_consent(pi: Pi, risks: list[tuple[Step, str]], command: str) -> None:
    def line(step: Step, what: str) -> str:
        return f"  {one_line(what, 200)}" + (f"  at {span.describe(pi.session.cwd)}" if (span := step.span) else "")

    lines = [line(*risk) for risk in risks[:_MOST_NAMED]]
    lines += [f"  and {len(risks) - _MOST_NAMED} more"] * (len(risks) > _MOST_NAMED)
    calls = f"{count(len(risks), 'tool call')} may have had an effect already"
    if not (pi.session.has_ui and await pi.ui.confirm("Repeat what was cut short?", "\n".join([f"{calls}:", *lines]))):
        raise JournalError("\n".join([f"{calls}, and would be repeated:", *lines, f"To allow that: {command} --redo"]))


def completions(store: Store, cwd: Path, text: str) -> list[Completion]:
    """The runs, and after an id the choices of its open question."""
    given, space, start = text.partition(" ")
    runs = [run for run in _resumable(store, cwd) if run.id.startswith(given)]
    if not space:
        about = (f"/{run.run.name}, {run.state}" for run in runs)
        return [Completion(run.id, run.id, each) for run, each in zip(runs, about, strict=True) if run.id != given]
    if len(runs) != 1 or runs[0].state != "waiting":
        return []
    with read(store.find(runs[0].id)) as journal:
        choices = [
            choice for step in resuming.open_questions(journal)[:1] for choice in step.request.get("choices", [])
        ]
    fitting = (one_line(choice, 200) for choice in choices)
    return [Completion(f"{given} {each}", each) for each in fitting if each.startswith(start) and each != start]
