"""Show a run as a tree of calls, with places, source lines, times, tokens and cost.

The run may still be under way."""

from __future__ import annotations

import argparse
import json
import shutil
import sys
from collections.abc import Iterable
from pathlib import Path

from theta_interp.effects import Fields
from theta_interp.journal.reading import Journal
from theta_interp.journal.store import RUN_ID
from theta_interp.journal.trace import trace_of
from theta_interp.report import printable
from theta_interp.secrets import Secrets

from ..messages import exit_status
from ..pages.trace import page_of
from . import pages, trace_text
from .failure import CommandError
from .following import Follower, wait_for_end
from .journals import opened_run
from .terminal import paint_for


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", nargs="?", help="or its start; default: this folder's latest run")
    parser.add_argument("--full", action="store_true", help="with each prompt, reply and result")
    help_ = "go on until the run ends, and exit with the status of `theta run`"
    parser.add_argument("-f", "--follow", action="store_true", help=help_)
    parser.add_argument("--failed", action="store_true", help="only the steps that failed")
    parser.add_argument("--search", metavar="TEXT", default="", help="only the steps that have this text, in any case")
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--format", choices=("text", "json"), default="text", help="default: text")
    form.add_argument("--html", metavar="FILE", type=Path, help="write one self-contained page instead")


def run(arguments: argparse.Namespace) -> int:
    if arguments.html:
        _check_page(arguments.html, arguments.id)
    is_plain_tree = arguments.format == "text" and not (arguments.html or arguments.failed or arguments.search)
    with opened_run(arguments.id) as journal:
        if arguments.follow and is_plain_tree and journal.state == "running":
            _follow(journal, arguments.full)
        else:
            if arguments.follow:
                wait_for_end(journal)
            _show(journal, arguments)
    return exit_status(journal.state, journal.end.shortfall if journal.end else "") if arguments.follow else 0


def _show(journal: Journal, arguments: argparse.Namespace) -> None:
    is_json = arguments.format == "json"
    keeps_texts = bool(arguments.full or arguments.html or is_json)
    trace = trace_of(journal, with_texts=keeps_texts or bool(arguments.search), is_folded=not is_json)
    is_narrowed = arguments.failed or arguments.search
    if is_narrowed:
        trace["steps"] = _narrowed(trace["steps"], arguments.failed, arguments.search)
    if not keeps_texts:
        trace["steps"] = [step | {"texts": []} for step in trace["steps"]]
    if arguments.html or is_json:
        trace = Secrets.of(Path(journal.run.cwd)).mask(trace)
    if arguments.html:
        pages.write(arguments.html, page_of(trace))
        print(f"Wrote {printable(str(arguments.html))}.")
    elif is_json:
        print(json.dumps(trace, indent=2))
    else:
        _print_tree(trace)
        if not is_narrowed:
            _print(trace_text.outcome(trace))
        elif len(trace["steps"]) == 1:
            print("\nNo step matches.")


def _narrowed(steps: list[Fields], only_failed: bool, wanted: str) -> list[Fields]:
    """The steps that match, with those that hold them. The run itself always stays."""
    kept = []
    depth = 0  # of the step that was kept last; the next one that is less deep holds it
    for step in reversed(steps[1:]):
        texts = [step["title"], step["label"], step["failure"] or "", *step["uses"]]
        texts += (each["text"] for each in (*step.get("texts", ()), *step["controls"]))
        has_text = any(wanted.casefold() in text.casefold() for text in texts)
        if step["depth"] < depth or (has_text and (step["state"] == "failed" or not only_failed)):
            kept.append(step)
            depth = step["depth"]
    return [steps[0], *reversed(kept)]


def _follow(journal: Journal, with_texts: bool) -> None:
    paint = paint_for(sys.stdout)
    _print_tree(trace_of(journal, with_texts=with_texts, is_folded=True))
    print()
    Follower(journal, _columns(), paint, with_texts=with_texts).follow()
    trace = trace_of(journal, with_texts=False)
    _print(["", trace_text.heading(trace, paint), *trace_text.outcome(trace)])


def _check_page(path: Path, run_id: str | None) -> None:
    if not run_id and RUN_ID.fullmatch(str(path)):
        raise CommandError(f"--html takes the name of a file: theta trace {path} --html page.html")
    pages.check_place(path)


def _print_tree(trace: Fields) -> None:
    paint = paint_for(sys.stdout)
    _print([trace_text.heading(trace, paint), ""])
    _print(trace_text.tree(trace, _columns(), paint))


def _print(lines: Iterable[str]) -> None:
    sys.stdout.writelines(f"{line}\n" for line in lines)


def _columns() -> int:
    return shutil.get_terminal_size((120, 0)).columns
