"""A trace as lines for a terminal."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator

from theta_interp.budget import Usage
from theta_interp.diagnostics import count
from theta_interp.effects import Fields
from theta_interp.journal.survey import MARKS
from theta_interp.journal.trace import Text
from theta_interp.report import Paint, printable

from ..columns import fitted
from ..figures import duration, spending

_ROLES = {
    "failed": "error",
    "waiting": "warning",
    "unfinished": "warning",
    "running": "accent",
    "done": "dim",
    "lost": "dim",
}
_ACTS = {"steer": "steered", "stop": "stopped", "restart": "restarted", "pause": "paused", "unpause": "unpaused"}
_MOST_USES, _MOST_INDENT, _MOST_PLACE = 8, 20, 14
_LEAST_TEXT, _LEAST_ROOM, _MOST_COLUMNS = 12, 30, 140


def heading(trace: Fields, paint: Paint) -> str:
    failed = f", {trace['failed_lanes']:,} of {count(trace['lanes'], 'lane')} failed" if trace["failed_lanes"] else ""
    state = paint(
        "bold", f"Run {printable(trace['id'])}: {trace['state']}{', paused' if trace['paused'] else ''}{failed}"
    )
    figures = [duration(trace["seconds"], is_precise=True), spending(Usage(**trace["usage"]))]
    if trace["cached_tokens"]:
        figures.append(f"{trace['cached_tokens']:,} tokens cached")
    trouble = trace["wait"] or trace["shortfall"]
    return " · ".join([state, *figures]) + (f"\n{paint('warning', printable(trouble))}" if trouble else "")


def tree(trace: Fields, columns: int, paint: Paint, is_full: bool) -> Iterator[str]:
    steps = trace["steps"]
    figures = [_figures(step, trace) for step in steps]
    widths = [max(map(len, column)) for column in zip(*figures, strict=True)]
    margin = min(_MOST_PLACE, max((len(step["place"]) for step in steps), default=0))
    room = min(columns, _MOST_COLUMNS) - margin - sum(width + 2 for width in widths if width) - 3
    if widths and room < _LEAST_ROOM:  # what a step is matters more than its line
        room, widths[0] = room + widths[0] + 2, 0
    room = max(_LEAST_ROOM, room)
    for step, cells in zip(steps, figures, strict=True):
        indent, place = "  " * min(step["depth"], _MOST_INDENT), step["place"].ljust(margin)
        text = fitted(f"{step['title']}  {step['label']}", max(_LEAST_TEXT, room - len(indent) - (len(place) - margin)))
        padded = [cells[0].ljust(widths[0]), *map(str.rjust, cells[1:], widths[1:])]
        right = "  ".join(cell for cell, width in zip(padded, widths, strict=True) if width)
        sign = paint("error", "!") if step["falls_short"] else mark(step["state"], paint)
        yield f"{paint('dim', place)} {indent}{sign} {text}  {paint('dim', right.rstrip())}"
        indent += " " * (margin + 5)
        yield from (
            indent + line
            for line in _details(step, max(_LEAST_TEXT, min(columns, _MOST_COLUMNS) - len(indent)), paint, is_full)
        )


def outcome(trace: Fields) -> list[str]:
    return ["", *map(printable, trace["text"].split("\n"))] if trace["text"] else []


def mark(state: str, paint: Paint) -> str:
    return paint(_ROLES[state], MARKS[state])


def act(action: str, text: str) -> str:
    return f"{_ACTS[action]} by the person{': ' if text else ''}{text}"


def texts(said: Iterable[Text], paint: Paint) -> Iterator[str]:
    for _, title, text in said:
        yield paint("accent", printable(f"{title}:"))
        yield from (f"  {printable(line)}" for line in text.replace("\r\n", "\n").rstrip("\n").split("\n"))


def _details(step: Fields, room: int, paint: Paint, is_full: bool) -> Iterator[str]:
    for control in step["controls"]:
        line = act(control["action"], control["text"])
        if line != step["failure"]:
            yield paint("warning", fitted(line, room).rstrip())
    uses = [] if step.get("texts") and step["state"] == "done" else step["uses"]
    if len(uses) > _MOST_USES:
        yield paint("dim", f"{len(uses)} tool calls in {step['rounds']} rounds, the last of them:")
    yield from (paint("dim", fitted(use, room).rstrip()) for use in uses[-_MOST_USES:])
    logs = step.get("logs", [])
    if is_full:
        yield from texts((Text("other", f"log at {each['at']}", each["text"]) for each in logs), paint)
    else:
        if len(logs) > _MOST_USES:
            yield paint("dim", f"{len(logs):,} lines of `log`, the last of them:")
        for each in logs[-_MOST_USES:]:
            yield fitted(f"log {each['at']}: {' '.join(each['text'][:1000].split())}", room).rstrip()
    if step["failure"] and step["place"]:
        yield paint("error", fitted(step["failure"], room).rstrip())
    yield from texts((Text(**each) for each in step.get("texts", ())), paint)


def _figures(step: Fields, trace: Fields) -> list[str]:
    file = "" if step["source"] is None else printable(os.path.basename(trace["sources"][step["source"]]["path"]))
    usage, cached = step["usage"], step["cached_tokens"]
    tokens, cost = (f"{usage['tokens']:,} tok", f"${usage['cost']:.2f}") if usage["requests"] else ("", "")
    line = f"{file}:{step['line']}" if step["line"] else file
    return [line, duration(step["seconds"], is_precise=True), tokens, f"{cached:,} cached" if cached else "", cost]
