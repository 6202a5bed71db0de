"""List the runs that were started in this folder, the latest first, or delete one."""

from __future__ import annotations

import argparse
import json
import sys
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from theta_interp.effects import Fields
from theta_interp.journal.reading import Summary, open_questions, read, summaries
from theta_interp.journal.store import Store
from theta_interp.journal.writer import JournalError
from theta_interp.report import one_line, printable

from ..messages import exit_status
from .journals import opened_store
from .terminal import paint_for

_ROLES = {"failed": "error", "crashed": "error", "waiting": "warning", "running": "accent"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--all", action="store_true", help="those of every folder")
    parser.add_argument("--format", choices=("text", "json"), default="text", help="default: text")
    parser.add_argument(
        "--delete", metavar="ID", help="remove a run and its worktrees; unmerged work stays on branches"
    )


def run(arguments: argparse.Namespace) -> int:
    if arguments.delete is not None:
        from .deleting import delete  # slow to import

        return delete(arguments.delete)
    with opened_store() as store:
        runs, problems = summaries(store.all(), None if arguments.all else Path.cwd())
    for problem in problems:
        print(f"theta: {printable(str(problem))}", file=sys.stderr)
    questions = {each.id: _questions_of(store, each) for each in runs}
    if arguments.format == "json":
        print(json.dumps([_as_json(each) | {"questions": questions[each.id]} for each in runs], indent=2))
    elif not runs:
        print("No runs." if arguments.all else "No runs in this folder. `theta runs --all` lists those of others.")
    else:
        _print_table(runs, arguments.all)
        _print_questions(questions)
    return 0


def _questions_of(store: Store, run: Summary) -> list[Fields]:
    if run.state not in ("running", "waiting"):
        return []
    with suppress(JournalError), read(store.find(run.id)) as journal:
        asked = [(step.place, step.request) for step in open_questions(journal)]
        return [{"place": place, "text": each.question, "choices": each.choices} for place, each in asked]
    return []


def _print_questions(questions: dict[str, list[Fields]]) -> None:
    if any(questions.values()):
        print("\nOpen questions. To answer one: theta answer ID PLACE TEXT")
    for run_id, asked in questions.items():
        for question in asked:
            choices = f" [{', '.join(question['choices'])}]" if question["choices"] else ""
            print(printable(f"{run_id}  {question['place']}  {one_line(question['text'], 200)}{choices}"))


def _print_table(runs: list[Summary], with_folders: bool) -> None:
    heading = ["ID", "STATE", "THETA", "STARTED", "COST", *["FOLDER"] * with_folders, "OUTCOME"]
    rows = [
        [
            each.id,
            each.state,
            each.run.name,
            f"{datetime.fromtimestamp(each.run.time):%Y-%m-%d %H:%M}",
            f"${each.end.usage.cost:.2f}" if each.end else "",
            *[each.run.cwd] * with_folders,
            _outcome(each),
        ]
        for each in runs
    ]
    widths, paint = [max(map(len, column)) for column in zip(heading, *rows, strict=True)], paint_for(sys.stdout)
    roles = ["", *("warning" if each.end and each.end.shortfall else _ROLES.get(each.state, "") for each in runs)]
    for row, role in zip((heading, *rows), roles, strict=True):
        cells = [printable(cell).ljust(width) for cell, width in zip(row, widths, strict=True)]
        cells[1] = paint(role, cells[1]) if role else cells[1]
        print("  ".join(cells).rstrip())


def _outcome(summary: Summary) -> str:
    text = summary.end.shortfall or summary.end.text if summary.end and summary.state != "cancelled" else ""
    line = " ".join(text.removeprefix(f"theta /{summary.run.name} ").split())
    return line if len(line) <= 50 else f"{line[:49]}…"


def _as_json(summary: Summary) -> dict[str, object]:
    run, end = summary.run, summary.end
    times = {"started": run.time, "updated": summary.updated}
    return {
        "id": summary.id,
        "state": summary.state,
        "theta": run.theta,
        "cwd": run.cwd,
        "arguments": run.arguments,
        **{key: datetime.fromtimestamp(time, UTC).isoformat(timespec="seconds") for key, time in times.items()},
        "text": end and end.text,
        "shortfall": end and end.shortfall,
        "status": end and exit_status(end.state, end.shortfall),
        "usage": end and end.usage.totals(),
    }
