"""A report in words: as Markdown, and as a few lines for a run's last note."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime

from theta_interp.diagnostics import count
from theta_interp.report import harmless, one_line

from ..figures import duration
from .model import Report, Task

_WORDS = {"check_failed": "check failed", "empty": "no change", "unmerged": "not merged", "lost": "lost the race"}
_WORDS_FOR_TESTS = {"bypass": "added code that can skip or end other tests to"}
_FINE = ("landed", "done", "lost")
_MOST_CELL, _MOST_TEXT, _MOST_OUTPUTS, _MOST_SHORT = 200, 2000, 10, 5
# GitHub acts on a mention, an issue's number and a link even when they are escaped, but not when they are code.
_CODE = re.compile(r"(?<!`)`([^`]+)`(?!`)|((?<![^\s`])[^\s`]*?(?:@\w|#\d|(?i:gh)-\d|://|www\.)[^\s`]*)")
_MARKUP = re.compile(r"[\\`*\[\]<>~&$|#]|(?<![^\W_])_|_(?![^\W_])")


def headline(report: Report) -> str:
    """One sentence, such as "5 of 7 tasks landed on main: 1 check failed, 1 conflict."."""
    has_trees = any(task.has_tree for task in report.tasks)
    good = "landed" if has_trees else "done"
    tally = Counter(_outcome(task) for task in report.tasks if task.outcome != "lost")
    tally["not started"] = report.not_started
    if not tally.total():
        return "No agent was given a task."
    share = f"{tally[good]} of {count(tally.total(), 'task')} {good}"
    where = f" on {', '.join(report.targets)}" if report.targets else ""
    rest = ", ".join(f"{number} {word}" for word, number in tally.items() if number and word != good)
    return f"{share}{where}{rest and '; '}{rest}."


def short(report: Report) -> list[str]:
    """What a person must know of a run with trees. Other runs need no more than their value."""
    if not any(task.has_tree for task in report.tasks):
        return []
    lines = [headline(report)]
    alike: dict[tuple[str, str, str], list[Task]] = {}  # as when the check fails on the base, for every task
    for task in (task for task in report.tasks if task.outcome not in _FINE):
        kept = f" (kept on {task.branch})" if task.branch and not task.folder else ""
        alike.setdefault((_outcome(task), task.reason, kept), []).append(task)
    groups = list(alike.items())
    for (outcome, reason, kept), tasks in groups[:_MOST_SHORT]:
        name = _cut(tasks[0].title, 60) + (f" and {len(tasks) - 1} more" if len(tasks) > 1 else "")
        lines.append(f"  {': '.join(filter(None, [name, outcome, reason]))}{kept}")
    if more := sum(len(tasks) for _, tasks in groups[_MOST_SHORT:]):
        lines.append(f"  and {more} more")
    if flagged := sum(bool(task.changed_tests) for task in report.tasks):
        lines.append(f"{count(flagged, 'task')} changed, deleted or bypassed existing tests.")
    lacking = [task for task in report.tasks if task.ignored]
    for task in lacking[:_MOST_SHORT]:
        lines.append(f"{_cut(task.title, 60)}: git ignores the new {_ignored(task)}, so no commit has that.")
    if len(lacking) > _MOST_SHORT:
        lines.append(f"Git also ignores new files of {count(len(lacking) - _MOST_SHORT, 'more task')}.")
    return [*lines, f"For the whole report: theta report {report.id}"]


def markdown(report: Report, most_characters: int | None = None) -> str:
    """The report in GitHub's Markdown, in which what tasks, agents and checks have written stays text.

    To fit in `most_characters` it leaves tasks out, first those that went well.
    """
    by_concern = sorted(report.tasks, key=lambda task: task.outcome in _FINE and not _flags(task))
    while True:
        places = {task.place for task in by_concern}
        shown = [task for task in report.tasks if task.place in places]
        text = harmless("\n\n".join(filter(None, _blocks(report, shown)))) + "\n"
        if most_characters is None or len(text) <= most_characters or not by_concern:
            return text[:most_characters]
        del by_concern[min(len(by_concern) - 1, len(by_concern) * most_characters // len(text)) :]


def _blocks(report: Report, tasks: Sequence[Task]) -> Iterator[str]:
    started = f"{datetime.fromtimestamp(report.started).astimezone():%Y-%m-%d %H:%M %Z}"
    spent = [duration(report.seconds), count(int(report.usage["requests"]), "request"), f"${report.usage['cost']:.2f}"]
    yield f"# /{_text(report.name)}: {_text(headline(report)).removesuffix('.')}"
    yield " · ".join(filter(None, [f"Run `{report.id}`", report.state, f"started {started}", *spent]))
    if report.text.strip():
        yield _fenced(report.text[:_MOST_TEXT])
    if report.shortfall:
        yield f"It finished, but {_text(report.shortfall)}."
    yield from map(_text, report.warnings[:_MOST_OUTPUTS])
    yield _table(tasks)
    if len(tasks) < len(report.tasks):
        yield f"`theta report {report.id}` has {count(len(report.tasks) - len(tasks), 'more task')}."
    if flagged := [task for task in tasks if task.changed_tests]:
        yield "## Changes to existing tests"
        yield "\n".join(f"- {task.place} {_text(task.title)}: {_changes(task)}" for task in flagged)
    if lacking := [task for task in tasks if task.ignored]:
        yield "## New files that git ignores, and that no commit has"
        for task in lacking:
            kept = f", kept in {_code(task.ignored_in)}" if task.ignored_in else ""
            yield f"- {task.place} {_text(task.title)}: {_ignored(task)}{kept}"
    if report.questions:
        yield "## Open questions"
    for question in report.questions:
        yield f"### {question.place} {_text(question.task)}".rstrip()
        yield _fenced(question.text[:_MOST_TEXT])
        if question.choices:
            yield f"Choices: {', '.join(map(_text, question.choices))}"
    firsts = {task.output: task for task in reversed(tasks) if task.output}
    if with_output := [task for task in tasks if firsts.get(task.output) is task][:_MOST_OUTPUTS]:
        yield "## What went wrong"
    for task in with_output:
        yield f"### {task.place} {_text(task.title)}"
        yield _fenced(task.output)
    yield "## Next"
    width = max(len(each.command) for each in report.commands)
    yield _fenced("\n".join(f"{each.command:{width}}  # {each.purpose}" for each in report.commands), "sh")


def _table(tasks: Sequence[Task]) -> str:
    """A column that would be empty is left out."""
    columns = {
        "Place": [task.place for task in tasks],
        "Task": [_text(task.title) for task in tasks],
        "Outcome": [_outcome(task) + _flags(task) for task in tasks],
        "Reason": [_text(task.reason) for task in tasks],
        "Work": [_work(task) for task in tasks],
        "The agent said": [_text(task.said) for task in tasks],
        "Cost": [f"${task.cost:.2f}" for task in tasks],
        "Time": [duration(task.seconds) for task in tasks],
    }
    filled = [[heading, "---", *cells] for heading, cells in columns.items() if any(cells)]
    return "\n".join(f"| {' | '.join(row)} |" for row in zip(*filled, strict=True))


def _outcome(task: Task) -> str:
    return _WORDS.get(task.outcome, task.outcome)


def _flags(task: Task) -> str:
    return ", **changed tests**" * bool(task.changed_tests) + ", **files left out**" * bool(task.ignored)


def _ignored(task: Task) -> str:
    names = ", ".join(_code(one_line(name, _MOST_CELL)) for name in task.ignored[:_MOST_SHORT])
    return names + (f" and {len(task.ignored) - _MOST_SHORT} more" if len(task.ignored) > _MOST_SHORT else "")


def _changes(task: Task) -> str:
    return ", ".join(
        f"{_WORDS_FOR_TESTS.get(each.change, each.change)} {_code(one_line(each.file, _MOST_CELL))}"
        for each in task.changed_tests
    )


def _work(task: Task) -> str:
    kept = [_code(task.folder or task.branch)] if task.branch else []
    return " ".join([*(commit[:10] for commit in task.commits), *kept])


def _cut(text: str, length: int) -> str:
    line = one_line(text, length + 1)
    return line if len(line) <= length else f"{line[: length - 1]}…"


def _text(text: str) -> str:
    """One line that Markdown shows as it is, except that code stays code."""
    parts = _CODE.split(_cut(text, _MOST_CELL))  # text, then the pattern's two groups, and so on
    shown = [_code(part) if index % 3 else _MARKUP.sub(r"\\\g<0>", part) for index, part in enumerate(parts) if part]
    return "".join(shown).replace("``", "` `")


def _code(text: str) -> str:
    return "`" + text.replace("`", "'").replace("|", "\\|") + "`"


def _fenced(text: str, language: str = "text") -> str:
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}{language}\n{text.strip()}\n{fence}"
