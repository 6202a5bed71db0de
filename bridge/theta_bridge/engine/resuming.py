"""Continues a run from its journal."""

from __future__ import annotations

import shlex
from contextlib import suppress
from pathlib import Path

import msgspec

from theta_interp.check.model import Environment, Module
from theta_interp.diagnostics import count
from theta_interp.effects.tools import TempDir
from theta_interp.effects.trees import Worktree
from theta_interp.journal.differences import DivergenceError
from theta_interp.journal.planning import Answer, Plan, Tally, plan
from theta_interp.journal.reading import Journal, open_questions, read, resumable, summarize
from theta_interp.journal.retrying import failed_lanes
from theta_interp.journal.steps import Step
from theta_interp.journal.store import Store
from theta_interp.journal.writer import JournalError, JournalWriter
from theta_interp.locks import wait_for_lock
from theta_interp.report import one_line
from theta_interp.source import real_path

from ..messages import Conditions, Event, ResumeRequest, RunOutcome
from .asking import refusal
from .backend import MainBackend
from .programs import Loader, load_admitted
from .run import Client, Run
from .running import Job, carry_out, within_its_time
from .stack import Past, Shared
from .trees import RunTrees

_MOST_NAMED = 10
_MOST_REPEATED_CHARACTERS = 1000  # of an answer, in advice


async def resume(
    request: ResumeRequest, backend: MainBackend, shared: Shared, store: Store, loader: Loader, client: Client
) -> RunOutcome:
    """Raises `JournalError` or `RefusalError` with the reason why not."""
    session, settings = backend.session, loader.settings.values
    paths = store.all() if request.retry else store.unfinished()
    given = request.id or next((each.id for each in resumable(paths, session.cwd)), "")
    if not given:
        raise JournalError("this project has no run that waits to be continued")
    if request.waits_for_lock:
        with suppress(FileNotFoundError), store.find(given).open("rb") as file:  # a run that finishes is moved
            await wait_for_lock(file.fileno())
    path = store.find(given)
    summarize(path)  # refuses what is no journal, before it is opened for writing
    with JournalWriter(path) as writer, read(path, is_ours=True) as journal:
        header, conditions = journal.run, _conditions(journal, request)
        if conditions.is_delegated:
            conditions.budget = dict(settings.run_budget)
        run = Run(header.name, backend, settings, conditions, client, writer, is_listed=not request.journals)
        _admit(run, journal, request, loader)
        roots = [Path(root) for root in header.roots]
        program, module = await load_admitted(loader, Path(header.theta), roots, conditions, session, client)
        trees = RunTrees(run)
        planned = await _plan(run, request, journal, module, program.environment, lost=await trees.reopen())
        for place, mended in planned.mended.items():
            if isinstance(mended, Worktree):
                trees.amend(place, mended)
        _restore_temp_folders(journal, run.temp)
        store.revive(writer)
        job = Job(program, header.arguments, Path(header.cwd), Past(journal, planned))
        return await carry_out(run, shared, store, trees, job)


def _restore_temp_folders(journal: Journal, shared: Path) -> None:
    """Makes again the folders of `temp_dir()` that went with the run or a sandbox, unless kept steps have used them."""
    for step in journal.steps.values():
        folder = step.kind == TempDir.kind and step.outcome and step.outcome.value
        if not folder or Path(folder).exists():
            continue
        is_in_reach = Path(folder) == shared or all(each.ended is None for each in step.holders())
        is_needed = journal.state == "finished" and is_in_reach
        used = (each for each in journal.steps.values() if each.start_line and each.traits and not each.traits.is_inert)
        if is_needed and (user := next((each for each in used if repr(folder)[1:-1] in repr(each.request)), None)):
            raise JournalError(
                f"step {user.place} would be kept, but its files in `temp_dir()` went when the run finished. "
                f"Nothing was done. To make them again: theta resume {journal.id} --retry {step.position[0]}"
            )
        with suppress(OSError):
            Path(folder).mkdir(mode=0o700, parents=True, exist_ok=True)


def _conditions(journal: Journal, request: ResumeRequest) -> Conditions:
    try:
        conditions = msgspec.convert(journal.run.terms, Conditions)
    except msgspec.ValidationError as error:
        raise JournalError(f"the journal of run {journal.id} is damaged at line 1: {error}") from None
    conditions.model = request.model or conditions.model
    return conditions


def _admit(run: Run, journal: Journal, request: ResumeRequest, loader: Loader) -> None:
    session, theta = run.backend.session, Path(journal.run.theta)
    if journal.state == "finished" and not request.retry:
        advice = f"`theta trace {journal.id}` shows it, and --retry runs a part of it again"
        raise JournalError(f"run {journal.id} has finished; {advice}")
    # A program that a model wrote must stay under the guards of the project where it was approved.
    needs_its_folder = run.conditions.is_delegated or not run.conditions.is_isolated
    if needs_its_folder and real_path(Path(journal.run.cwd)) != real_path(session.cwd):
        command = f"cd {shlex.quote(journal.run.cwd)} && theta resume {journal.id}{_options(request)}"
        raise JournalError(f"run {journal.id} belongs to {journal.run.cwd}; start Pi there, or in a shell: {command}")
    is_projects = theta.is_relative_to(real_path(session.cwd / ".pi"))
    if is_projects and session.trust == "no" and theta.parent not in map(real_path, loader.roots):
        raise JournalError(f"/{run.name} is this project's own, and the project is not trusted; see Pi's --approve")


async def _plan(
    run: Run, request: ResumeRequest, journal: Journal, module: Module, environment: Environment, lost: list[str]
) -> Plan:
    """Works out what is kept and what is repeated, says so, and gets the consent that it needs."""
    command = request.command or f"{run.client.resume_command} {journal.id}{_options(request)}"
    answer = None if request.answer is None else _accepted(journal, request.answer, request.answer_place)
    try:
        planning = plan(journal, module, environment, answer, request.retry, lost)  # which runs the program's code
        planned = await within_its_time(run, planning, JournalError)
    except DivergenceError as difference:
        advice = f"Nothing was done. Undo the change, or run what it alters again: {command} --retry changed"
        details = difference.describe(run.backend.session.cwd)
        raise JournalError(f"/{run.name} has changed since run {journal.id}: {details}\n{advice}") from None
    if planned.is_stuck:
        raise JournalError(_why_stuck(journal, command))
    summary = f"theta /{run.name} continues run {journal.id}: it keeps {_amount(planned.kept)}"
    summary += f", and repeats {_amount(planned.repeated)}" if planned.repeated.steps else ""
    if request.retry or run.backend.session.has_ui:
        run.client.hear(Event("note", summary))
    if (planned.risks or planned.cleanups) and not request.redo:
        await _get_consent(run, planned, _command_to_consent(run, request, command))
    return planned


def _command_to_consent(run: Run, request: ResumeRequest, command: str) -> str:
    """The same request with `--redo`. Its answer has not been taken, so that is given again, for the same question."""
    if request.answer is None:
        return f"{command} --redo"
    if request.answer_place:
        command = f"theta answer {run.id} {request.answer_place}{_options(request)}"
    if len(request.answer) > _MOST_REPEATED_CHARACTERS or not request.answer.isprintable():
        return f"{command} --redo ANSWER"
    if command.startswith("/"):
        return f"{command} --redo {request.answer}"
    return f"{command} --redo {'-- ' * request.answer.startswith('-')}{shlex.quote(request.answer)}"


def _options(request: ResumeRequest) -> str:
    """Those that advice must repeat, each after a space."""
    words = [word for each in request.retry for word in ("--retry", each)]
    words += ["--model", request.model] if request.model else []
    return "".join(f" {shlex.quote(word)}" for word in words)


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


def _accepted(journal: Journal, answer: str, place: str) -> Answer:
    questions = [question for question in open_questions(journal) if place in ("", question.place)]
    if not questions:
        where = f" at `{place[:40]}`" if place else ""
        raise JournalError(f"run {journal.id} has no open question{where}, so it takes no answer")
    choices = questions[0].request.choices
    if choices and answer not in choices:  # a command's text has lost the blanks at its ends, and may be in quotes
        answer = next((choice for choice in choices if choice.strip() in (answer, answer.strip("\"'"))), answer)
    if problem := refusal(answer, choices):
        raise JournalError(problem)
    return Answer(questions[0], answer)


async def _get_consent(run: Run, planned: Plan, command: str) -> None:
    def listed(items: list[tuple[Step, str]]) -> list[str]:
        places = [
            f"  at {step.span.describe(run.backend.session.cwd)}" if step.span else ""
            for step, _ in items[:_MOST_NAMED]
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
