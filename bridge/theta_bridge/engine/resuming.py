"""Continues a run from its journal."""

from __future__ import annotations

import shlex
from functools import partial
from pathlib import Path

import msgspec

from theta_interp.diagnostics import count
from theta_interp.journal.differences import DivergenceError
from theta_interp.journal.planning import Plan, Tally, open_questions, plan
from theta_interp.journal.reading import Journal, read, resumable, summarize
from theta_interp.journal.resuming import ResumingHost
from theta_interp.journal.retrying import failed_lanes
from theta_interp.journal.steps import Step
from theta_interp.journal.writer import JournalError, JournalWriter
from theta_interp.report import one_line
from theta_interp.source import real_path

from ..messages import Conditions, Event, ResumeRequest
from .asking import refusal
from .history import restore
from .host import PiHost
from .running import Run

_MOST_NAMED = 10


async def resume(run: Run, request: ResumeRequest) -> None:
    """Raises `JournalError` with the reason why not."""
    if request.journals:
        run.use_journals_in(request.journals)
    paths = run.store.all() if request.retry else run.store.unfinished()
    given = request.id or next((each.id for each in resumable(paths, run.pi.session.cwd)), "")
    if not given:
        raise JournalError("this project has no run that waits to be continued")
    path = run.store.find(given)
    summarize(path)  # refuses what is no journal, before it is opened for writing
    with JournalWriter(path) as writer, read(path, is_ours=True) as journal:
        run.name, run.conditions = journal.run.name, _conditions(journal, request)
        if run.conditions.is_delegated:
            run.conditions.budget = run.settings["runBudget"]
        _admit(run, journal, request)
        await _continue(run, request, journal, writer)


def _conditions(journal: Journal, request: ResumeRequest) -> Conditions:
    try:
        conditions = msgspec.convert(journal.run.terms, Conditions)
    except msgspec.ValidationError as error:
        raise JournalError(f"the journal of run {journal.id} is damaged at line 1: {error}") from None
    conditions.model = request.model or conditions.model
    return conditions


def _admit(run: Run, journal: Journal, request: ResumeRequest) -> None:
    session, theta = run.pi.session, Path(journal.run.theta)
    if journal.state == "finished" and not request.retry:
        advice = f"`theta trace {journal.id}` shows it, and --retry runs a part of it again"
        raise JournalError(f"run {journal.id} has finished; {advice}")
    # A program that a model wrote must stay under the guards of the project where it was approved.
    needs_its_folder = run.conditions.is_delegated or not run.conditions.is_isolated
    if needs_its_folder and real_path(Path(journal.run.cwd)) != real_path(session.cwd):
        command = f"cd {shlex.quote(journal.run.cwd)} && theta resume {journal.id}"
        command += "".join(f" --retry {shlex.quote(each)}" for each in request.retry)
        raise JournalError(f"run {journal.id} belongs to {journal.run.cwd}; start Pi there, or in a shell: {command}")
    is_projects = theta.is_relative_to(real_path(session.cwd / ".pi"))
    if is_projects and session.trust == "no" and theta.parent not in map(real_path, run.loader.discovery.roots):
        raise JournalError(f"/{run.name} is this project's own, and the project is not trusted; see Pi's --approve")


async def _continue(run: Run, request: ResumeRequest, journal: Journal, writer: JournalWriter) -> None:
    header, command = journal.run, _as_typed(run, journal, request)
    answer = None if request.answer is None else _accepted(journal, request.answer)
    program, module = await run.load(Path(header.theta), [Path(root) for root in header.roots])
    try:
        planned = await plan(journal, module, program.environment, answer, request.retry)
    except DivergenceError as difference:
        advice = f"Nothing was done. Undo the change, or run what it alters again: {command} --retry changed"
        details = difference.describe(run.pi.session.cwd)
        raise JournalError(f"/{run.name} has changed since run {journal.id}: {details}\n{advice}") from None
    if planned.is_stuck:
        raise JournalError(_why_stuck(journal, command))
    summary = f"theta /{run.name} continues run {journal.id}: it keeps {_amount(planned.kept)}"
    summary += f", and repeats {_amount(planned.repeated)}" if planned.repeated.steps else ""
    if request.retry or run.pi.session.has_ui:
        run.client.hear(Event("note", summary))
    if (planned.risks or planned.cleanups) and not request.redo:
        await _get_consent(run, planned, f"{command} --redo" if answer is None else f"{command} --redo ANSWER")

    run.writer = writer
    await run.trees.reopen()
    run.store.revive(writer)
    hosts: list[ResumingHost] = []

    def wrap(host: PiHost) -> ResumingHost:
        hosts.append(ResumingHost(host, writer, journal, planned, partial(restore, run.pi, host), run.pi.session.id))
        return hosts[0]

    async def restore_what_is_left() -> None:
        if run.status.root and not run.conditions.is_isolated:
            await hosts[0].restore_history(run.status.root)

    await run.carry_out(program, header.arguments, Path(header.cwd), wrap, afterwards=restore_what_is_left)


def _as_typed(run: Run, journal: Journal, request: ResumeRequest) -> str:
    """The request as a command, for advice that adds an option to it."""
    if request.command:
        return request.command
    options = [f"--retry {each}" for each in request.retry]
    if request.model:
        options.append(f"--model {request.model}")
    return " ".join([run.client.resume_command, journal.id, *options])


def _amount(tally: Tally) -> str:
    spent = f" ({count(tally.usage.requests, 'request')}, ${tally.usage.cost:.2f})" if tally.usage.requests else ""
    return count(tally.steps, "step") + spent


def _why_stuck(journal: Journal, command: str) -> str:
    if journal.state == "finished":
        return f"run {journal.id} has finished, and has no such step to try again"
    ending = journal.end.text if journal.end else ""
    if failed_lanes(journal.root):
        ending += f"\nTo run its failed lanes again: {command} --retry failed"
    return f"run {journal.id} has no step to try again, and would fail again. It ended with:\n{ending}"


def _accepted(journal: Journal, answer: str) -> str:
    questions = open_questions(journal)
    if not questions:
        raise JournalError(f"run {journal.id} has no open question, so it takes no answer")
    choices = questions[0].request.choices
    if choices and answer not in choices:  # a command's text has lost the blanks at its ends, and may be in quotes
        answer = next((choice for choice in choices if choice.strip() in (answer, answer.strip("\"'"))), answer)
    if problem := refusal(answer, choices):
        raise JournalError(problem)
    return answer


async def _get_consent(run: Run, planned: Plan, command: str) -> None:
    def listed(items: list[tuple[Step, str]]) -> list[str]:
        places = [
            f"  at {step.span.describe(run.pi.session.cwd)}" if step.span else "" for step, _ in items[:_MOST_NAMED]
        ]
        lines = [f"  {one_line(what, 200)}{place}" for (_, what), place in zip(items, places, strict=False)]
        return [*lines, f"  and {len(items) - _MOST_NAMED} more"] if len(items) > _MOST_NAMED else lines

    lines = []
    if planned.risks:
        lines.append(f"{count(len(planned.risks), 'tool call')} may have had an effect already, and would be repeated:")
        lines += listed(list(planned.risks))
    if planned.cleanups:
        lines.append("A `defer` has run already, so the work would go on without what that has cleaned up:")
        lines += listed([(step, "defer") for step in planned.cleanups])
    if not await run.client.confirm("Repeat what was cut short?", "\n".join(lines)):
        raise JournalError("\n".join([*lines, f"To allow that: {command}"]))
