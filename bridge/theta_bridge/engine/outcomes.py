"""Says how a run has ended, and what the person can do next."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

from theta_interp.diagnostics import count, listing
from theta_interp.effects import Outcome
from theta_interp.host import Call, InterruptionError, SuspensionError
from theta_interp.journal.reading import read
from theta_interp.journal.retrying import failed_lanes, last_failures
from theta_interp.journal.steps import Step
from theta_interp.journal.writer import JournalError
from theta_interp.panics import Ending, PanicError
from theta_interp.report import one_line
from theta_interp.run.explaining import describe_failure, describe_panic, is_cancellation
from theta_interp.run.failures import too_deep
from theta_interp.run.shortfalls import Shortfalls
from theta_interp.run.text import display
from theta_interp.schema.wire import to_wire
from theta_interp.values import Err, Ok

from ..messages import RunOutcome
from .run import Run
from .trees import RunTrees

_MOST_CAUSE_CHARACTERS = 300
_MOST_REPORT_CHARACTERS = 60_000  # GitHub takes 65,536 for a pull request
_MOST_PANICS = 3
_FIRST = "The first, at"


def outcome_of(run: Run, ending: Ending | InterruptionError | None, shortfalls: Shortfalls, cwd: Path) -> RunOutcome:
    """`ending` is None for a run that was stopped."""
    outcome = RunOutcome(name=run.name, state="failed", id=run.id, failed_lanes=shortfalls.failed_lanes)
    if root := run.status.root:
        outcome.usage, outcome.seconds = root.ledger.usage, root.ledger.seconds
    try:
        _describe(outcome, ending, cwd)
    except RecursionError:
        outcome.state = "failed"
        _describe(outcome, too_deep(), cwd)
    if outcome.state == "finished":
        outcome.shortfall = shortfalls.describe()
    notes = _panics(shortfalls, outcome.text, cwd)
    if shortfalls.forced:
        queries = count(shortfalls.forced, "query", "queries")
        notes.append(f"{queries} used up `max_rounds`, and had to answer with the work perhaps unfinished.")
    if shortfalls.refused and outcome.state == "finished" and not outcome.failed_lanes:
        notes.append(f"{count(shortfalls.refused, 'query', 'queries')} got no answer, since the budget was spent.")
    outcome.advice, outcome.warnings = "\n".join(notes), list(run.warnings)
    return outcome


def _panics(shortfalls: Shortfalls, told: str, cwd: Path) -> list[str]:
    """The first panic at each line, of those that the program has gone on from and that have not been `told`."""
    first: dict[str, tuple[PanicError, Call]] = {}
    for panic, call in shortfalls.panics.values():
        if panic.sites and f"at {(where := panic.sites[0].span.describe(cwd))}" not in told:
            first.setdefault(where, (panic, call))
    return [describe_panic(panic, call, cwd) for panic, call in list(first.values())[:_MOST_PANICS]]


def _describe(outcome: RunOutcome, ending: Ending | InterruptionError | None, cwd: Path) -> None:
    name = outcome.name
    if isinstance(ending, Ok):
        outcome.text = "" if ending.value is None else display(ending.value)
        outcome.state, outcome.value = "finished", to_wire(ending.value, with_results=True)
    elif isinstance(ending, SuspensionError) and outcome.id:
        outcome.state, outcome.text = "waiting", f"theta /{name} is suspended: {ending}"
        if ending.questions:
            first = ending.questions[0]
            outcome.text, outcome.question, outcome.choices = first.question, first.question, first.choices
    elif isinstance(ending, SuspensionError):
        reason = "a question has no answer" if ending.questions else str(ending)
        outcome.text = (
            f"theta /{name} stopped: {reason}, and a run cannot wait without a journal (the setting `theta.journal`)"
        )
    elif isinstance(ending, InterruptionError):
        outcome.text = f"theta /{name} stopped: {ending}"
    elif ending is None or (isinstance(ending, Err) and is_cancellation(ending)):
        outcome.state, outcome.text = "cancelled", f"theta /{name} cancelled"
    else:
        outcome.text = describe_failure(name, ending, cwd)


def advice_for(run: Run, outcome: RunOutcome, ending: Ending | InterruptionError | None, trees: RunTrees) -> list[str]:
    """Says what the person can do next. The journal must have the run's end."""
    shortfall = [f"theta /{run.name} finished, but {outcome.shortfall}."] if outcome.shortfall else []
    tasks = _short_report(run) if trees.is_used else []
    if not tasks:
        return [*shortfall, *trees.notes, *_advice(run, outcome, ending)]
    others = [note for note in trees.notes if not any(line.endswith(f" {note.split()[-1]})") for line in tasks)]
    advice = [line for line in _advice(run, outcome, ending) if not line.startswith(_FIRST)]
    return [*shortfall, *tasks, *others, *advice]


def _short_report(run: Run) -> list[str]:
    from ..reports import report_of, short  # few runs need it

    if run.writer:
        with suppress(JournalError), read(run.writer.path, is_ours=True) as journal:
            return short(report_of(journal))
    return []


def own_report(run: Run) -> Outcome[str]:
    """What `run_report()` gives."""
    from ..reports import markdown, report_of

    if not run.writer:
        return Outcome(error="a report is made from the run's journal, and there is none; see `theta.journal`")
    with read(run.writer.path) as journal:
        return Outcome(markdown(report_of(journal, is_own=True), _MOST_REPORT_CHARACTERS))


def _advice(run: Run, outcome: RunOutcome, ending: Ending | InterruptionError | None) -> list[str]:
    resume = f"{run.client.resume_command} {outcome.id}"
    if isinstance(ending, SuspensionError) and outcome.question is not None:
        lines = [f"The answer is one of {listing(outcome.choices, 'or')}."] if outcome.choices else []
        lines.append(f"To answer: {resume} ANSWER")
        others = len(ending.questions) - 1
        return [*lines, f"After it: {count(others, 'more question')}."] if others else lines
    lanes = f"{outcome.failed_lanes} of {count(run.status.lanes.total(), 'lane')} failed."
    lines = [lanes] if outcome.failed_lanes else []
    if not run.writer or not (run.writer.has_outcomes or outcome.state == "waiting"):
        return lines
    has_ended = outcome.state == "finished" or (outcome.state == "failed" and isinstance(ending, Err | PanicError))
    if not has_ended:
        return [*lines, f"To continue: {resume}"]
    if outcome.state == "finished" and not (outcome.failed_lanes or outcome.shortfall):
        return lines
    with suppress(JournalError), read(run.writer.path, is_ours=True) as journal:
        failures = last_failures(journal.root) if outcome.state == "failed" else []
        if any(map(_is_over_budget, failures)):
            return [*lines, f"Once the budget is raised, this continues: {resume}"]
        if failures:
            return [*lines, f"To continue: {resume}"]
        if outcome.failed_lanes and (failed := failed_lanes(journal.root)):
            is_spent = any(_is_over_budget(step) for lane in failed for step in last_failures(lane))
            advice = "Once the budget is raised, this runs them again" if is_spent else "To run them again"
            first = f"{_FIRST} {failed[0].place}: {one_line(failed[0].failure or '', _MOST_CAUSE_CHARACTERS)}"
            return [f"{lanes} {advice}: {resume} --retry failed", first]
        if any(step.kind == "merge" and step.failure for step in journal.root.effects()) and outcome.shortfall:
            return [*lines, f"To judge that work again: {resume} --retry failed"]
    if isinstance(ending, PanicError):
        lines.append(f"Once the theta is mended, this keeps the finished steps: {resume}")
    return lines


def _is_over_budget(step: Step) -> bool:
    return step.kind == "turn" and step.outcome.ending == "refused"
