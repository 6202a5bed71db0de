"""Puts a run's report together."""

from __future__ import annotations

import shlex
from collections.abc import Iterator
from pathlib import Path

import msgspec

from theta_interp.effects.trees import Worktree
from theta_interp.journal.reading import Journal, open_questions
from theta_interp.journal.survey import Survey
from theta_interp.report import one_line, without_escapes
from theta_interp.secrets import Secrets

from .evidence import telling_line
from .model import FAILURES, Command, Question, Report, Task
from .tasks import describe, find_tasks

_MOST_LINE, _MOST_TEXT, _MOST_OUTPUT_LINES = 200, 2000, 25


def report_of(journal: Journal, *, is_own: bool = False) -> Report:
    """The report of a run, with secrets masked, as people pass it on.

    One that `is_own` is for the run itself, near its end. It says how things will stand once the run has finished.
    """
    survey = Survey(journal)
    found = find_tasks(survey)
    tasks = describe(found, survey)
    titles = {top: task.title for steps, task in zip(found, tasks, strict=True) for top in steps.tops}
    questions = []
    for step in open_questions(journal):
        title = next((titles[each] for each in (step, *step.holders()) if each in titles), "")
        questions.append(Question(step.place, title, step.request.question, step.request.choices))
    loops = {top.parent for top in titles if top.kind == "lane" and top.parent}
    trees = (step.outcome.value for step in survey.steps if step.traits is Worktree and step.outcome)
    report = Report(
        id=journal.id,
        name=journal.run.name,
        state="" if is_own else journal.state,
        text=journal.end.text if journal.end and not questions else journal.wait,
        shortfall=journal.end.shortfall if journal.end else "",
        warnings=[
            f"The `defer` on line {step.line}, at {step.place}, has failed: {step.failure}"
            for step in survey.steps
            if step.kind == "defer" and survey.state(step) == "failed"
        ]
        + ([] if is_own else [*journal.warnings]),
        started=journal.run.time,
        seconds=round(journal.elapsed, 1),
        usage=journal.usage.totals(),
        targets=sorted({tree.target for tree in trees if tree and tree.target}),
        tasks=tasks,
        not_started=sum(survey.not_begun(loop) for loop in loops),
        questions=questions,
    )
    # Masking comes first, since a secret that has been cut in two is no longer found.
    report = msgspec.convert(Secrets.of(Path(journal.run.cwd)).mask(msgspec.to_builtins(report)), Report)
    for task in report.tasks:
        _shorten(task)
        if is_own:  # it names no folder of this machine
            task.folder = task.ignored_in = ""
    report.commands = list(_commands(report))
    return report


def _shorten(task: Task) -> None:
    if task.outcome == "check_failed":
        task.reason = telling_line(task.output) or "the check printed nothing"
    elif not task.reason:  # an error's first line says what has failed, and the rest is that command's output
        first, _, rest = task.output.strip().partition("\n")
        task.reason = f"{one_line(first, _MOST_LINE // 2)} {telling_line(rest)}"
    task.title, task.reason = one_line(task.title, _MOST_LINE), one_line(task.reason, _MOST_LINE)
    task.output = "\n".join(without_escapes(task.output).rstrip().splitlines()[-_MOST_OUTPUT_LINES:])[-_MOST_TEXT:]
    task.said = task.said[:_MOST_TEXT]


def _commands(report: Report) -> Iterator[Command]:
    run, tasks = report.id, report.tasks
    for question in report.questions:
        yield Command("answer a question", f"theta answer {run} {question.place} ANSWER")
    if report.state == "running":
        yield Command("watch it", f"theta trace --follow {run}")
        yield Command("stop it", f"theta stop {run}")
    elif report.state not in ("finished", "") and not (report.questions and report.state == "waiting"):
        yield Command("continue it", f"theta resume {run}")
    if any(task.outcome in FAILURES for task in tasks):
        if report.state in ("finished", "failed", ""):
            yield Command("try the failed tasks again", f"theta resume {run} --retry failed")
        yield Command("see all that was said in them", f"theta trace {run} --failed --full")
    else:
        yield Command("see all that was said", f"theta trace {run} --full")
    kept = next((task for task in tasks if task.branch and not task.folder), None)
    if kept:
        target = report.targets[0] if len(report.targets) == 1 else "HEAD"
        yield Command("see work that has not landed", shlex.join(["git", "diff", f"{target}...{kept.branch}"]))
    if report.targets and any(task.commits for task in tasks):  # older runs have neither targets nor trailers
        log = ["git", "log", "--stat", f"--grep=^Theta-Run: {run}", *report.targets, "--"]
        yield Command("see what has landed", shlex.join(log))
