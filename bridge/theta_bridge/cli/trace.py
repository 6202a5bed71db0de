"""Show a run as a tree of calls, with source lines, times, tokens and cost.

The run may still be under way."""

from __future__ import annotations

import argparse
import json
import os
import shutil
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from theta_interp.budget import Usage
from theta_interp.effects import Fields
from theta_interp.journal.trace import trace_of
from theta_interp.report import Paint, printable
from theta_interp.source import reason_of

from .failure import CommandError
from .journals import opened_run
from .terminal import paint_for, spending
from .trace_page import page_of

_MARKS = {"failed": ("✗", "error"), "waiting": ("?", "warning"), "unfinished": ("…", "warning")}
_MARKS |= {"running": ("▸", "accent"), "done": ("✓", "dim")}
_MOST_USES, _MOST_INDENT = 8, 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", nargs="?", help="or its start; default: this folder's latest run")
    parser.add_argument("--full", action="store_true", help="with each prompt, reply and result")
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--format", choices=("text", "json"), default="text", help="default: text")
    form.add_argument("--html", metavar="FILE", type=Path, help="write one self-contained page instead")


def run(arguments: argparse.Namespace) -> int:
    with opened_run(arguments.id) as journal:
        trace = trace_of(journal, with_texts=bool(arguments.full or arguments.html or arguments.format == "json"))
    if arguments.html:
        try:  # it holds what the journal holds, so it is as private
            with open(arguments.html, "w", encoding="utf-8", opener=partial(os.open, mode=0o600)) as file:
                file.write(page_of(trace))
        except OSError as error:
            raise CommandError(f"{arguments.html} cannot be written: {reason_of(error)}") from None
        print(f"Wrote {printable(str(arguments.html))}.")
    elif arguments.format == "json":
        print(json.dumps(trace, indent=2))
    else:
        columns = shutil.get_terminal_size((120, 0)).columns
        sys.stdout.writelines(f"{line}\n" for line in lines_of(trace, columns, paint_for(sys.stdout)))
    return 0


def lines_of(trace: Fields, columns: int, paint: Paint) -> Iterator[str]:
    heading = f"Run {printable(trace['id'])}: {trace['state']}"
    yield f"{paint('bold', heading)} · {_duration(trace['seconds'])} · {spending(Usage(**trace['usage']))}\n"
    figures = [_figures(step, trace) for step in trace["steps"]]
    widths = [max(map(len, column)) for column in zip(*figures, strict=True)]
    room = max(30, min(columns, 140) - sum(widths) - 2 * len(widths) - 2)
    for step, cells in zip(trace["steps"], figures, strict=True):
        indent, (mark, role) = "  " * min(step["depth"], _MOST_INDENT), _MARKS[step["state"]]
        text = _fitted(f"{step['title']}  {step['label']}", room - len(indent))
        right = "  ".join([cells[0].ljust(widths[0]), *map(str.rjust, cells[1:], widths[1:])])
        yield f"{indent}{paint(role, mark)} {text}  {paint('dim', right.rstrip())}"
        yield from (f"{indent}    {line}" for line in _details(step, room - len(indent) - 2, paint))
    if trace["text"]:
        yield from ("", *map(printable, trace["text"].split("\n")))


def _details(step: Fields, room: int, paint: Paint) -> Iterator[str]:
    uses = [] if step.get("texts") and step["state"] == "done" else step["uses"]
    yield from (paint("dim", _fitted(use, room).rstrip()) for use in uses[:_MOST_USES])
    if len(uses) > _MOST_USES:
        yield paint("dim", f"and {len(uses) - _MOST_USES} more tool calls")
    if step["failure"] and step["place"]:
        yield paint("error", _fitted(step["failure"], room).rstrip())
    for each in step.get("texts", ()):
        yield paint("accent", printable(f"{each['title']}:"))
        yield from (f"  {printable(line)}" for line in each["text"].replace("\r\n", "\n").rstrip("\n").split("\n"))


def _figures(step: Fields, trace: Fields) -> list[str]:
    file = "" if step["source"] is None else printable(os.path.basename(trace["sources"][step["source"]]["path"]))
    usage = step["usage"]
    spent = [f"{usage['tokens']:,} tok", f"${usage['cost']:.2f}"] if usage["requests"] else ["", ""]
    return [f"{file}:{step['line']}" if step["line"] else file, _duration(step["seconds"]), *spent]


def _fitted(text: str, width: int) -> str:
    line, width = printable(text.replace("\t", " ").rstrip()), max(width, 12)
    return line.ljust(width) if len(line) <= width else f"{line[: width - 1]}…"


def _duration(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds * 1000:.0f}ms" if seconds < 1 else f"{seconds:.1f}s"
    minutes, rest = divmod(int(seconds), 60)
    return f"{minutes}m{rest:02}s" if minutes < 60 else f"{minutes // 60}h{minutes % 60:02}m"
