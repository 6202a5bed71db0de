"""Show a run as a tree of calls, with places, source lines, times, tokens and cost.

The run may still be under way."""

from __future__ import annotations

import argparse
import json
import shutil
import sys
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from theta_interp.diagnostics import count
from theta_interp.effects import Fields
from theta_interp.journal.reading import Journal
from theta_interp.journal.store import RUN_ID
from theta_interp.journal.trace import trace_of
from theta_interp.report import printable
from theta_interp.secrets import Secrets

from ..messages import exit_status
from . import pages, trace_text
from .failure import CommandError
from .following import Follower, wait_for_end
from .journals import opened_run, opened_store
from .terminal import paint_for


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", nargs="?", help="or its start; default: this folder's latest run")
    parser.add_argument("--full", action="store_true", help="with each prompt, reply and result")
    help_ = "go on until the run ends, and exit with the status of `theta run`"
    parser.add_argument("-f", "--follow", action="store_true", help=help_)
    parser.add_argument("--failed", action="store_true", help="only the steps that failed")
    parser.add_argument("--search", metavar="TEXT", default="", help="only the steps that have this text, in any case")
    parser.add_argument("--agent", metavar="NAME", help="only the conversation of the agent with this name or place")
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--format", choices=("text", "json"), default="text", help="default: text")
    form.add_argument("--html", metavar="FILE", type=Path, help="write one self-contained page instead")
    form.add_argument(
        "--otel", action="store_true", help="send the run to the OpenTelemetry receiver that OTEL_* names"
    )
    parser.add_argument("--with-content", action="store_true", help="with --otel: prompts and results too, masked")


def run(arguments: argparse.Namespace) -> int:
    if arguments.with_content and not arguments.otel:
        raise CommandError("--with-content is for --otel; --full shows prompts and results here")
    if arguments.otel and _is_narrowed(arguments):
        raise CommandError("--otel sends the whole run; leave out --failed, --search and --agent")
    if arguments.html:
        _check_page(arguments.html, arguments.id)
    is_plain_tree = arguments.format == "text" and not (arguments.html or arguments.otel or _is_narrowed(arguments))
    with opened_run(arguments.id) as journal:
        if arguments.follow and is_plain_tree and journal.state == "running":
            _follow(journal, arguments.full)
        else:
            if arguments.follow:
                wait_for_end(journal)
            if arguments.otel:
                _send(journal.id, arguments.with_content)
            else:
                _show(journal, arguments)
    return exit_status(journal.state, journal.end.shortfall if journal.end else "") if arguments.follow else 0


def _send(run_id: str, with_content: bool) -> None:
    from ..evals.store import journal_of
    from ..telemetry import TelemetryError, send_run

    try:
        with opened_store() as store:
            sent = send_run(journal_of(run_id) or store.find(run_id), with_content)
    except TelemetryError as error:
        raise CommandError(error) from None
    print(f"Sent {count(sent, 'span')} of run {run_id}.")


def _show(journal: Journal, arguments: argparse.Namespace) -> None:
    is_json = arguments.format == "json"
    keeps_texts = bool(arguments.full or arguments.agent or arguments.html or is_json)
    trace = trace_of(journal, with_texts=keeps_texts or bool(arguments.search), is_folded=not is_json)
    is_narrowed = _is_narrowed(arguments)
    if is_narrowed:
        places = _conversation_of(arguments.agent, trace["steps"]) if arguments.agent else None
        trace["steps"] = _narrowed(trace["steps"], partial(_matches, arguments=arguments, places=places))
    if not keeps_texts:
        trace["steps"] = [step | {"texts": []} for step in trace["steps"]]
    if arguments.html or is_json:
        trace = Secrets.of(Path(journal.run.cwd)).mask(trace)
    if arguments.html:
        from ..pages.trace import page_of, report_for_page  # slow to import

        pages.write(arguments.html, page_of(trace | {"report": report_for_page(journal)}))
        print(f"Wrote {printable(str(arguments.html))}.")
    elif is_json:
        print(json.dumps(trace, indent=2))
    else:
        _print_tree(trace, keeps_texts)
        if not is_narrowed:
            _print(trace_text.outcome(trace))
        elif len(trace["steps"]) == 1:
            print("\nNo step matches.")


def _is_narrowed(arguments: argparse.Namespace) -> bool:
    return bool(arguments.failed or arguments.search or arguments.agent)


def _narrowed(steps: list[Fields], matches: Callable[[Fields], bool]) -> list[Fields]:
    """The steps that match, with those that hold them. The run itself always stays."""
    kept = []
    depth = 0  # of the step that was kept last; the next one that is less deep holds it
    for step in reversed(steps[1:]):
        if step["depth"] < depth or matches(step):
            kept.append(step)
            depth = step["depth"]
    return [steps[0], *reversed(kept)]


def _matches(step: Fields, arguments: argparse.Namespace, places: set[str] | None) -> bool:
    if (arguments.failed and step["state"] != "failed") or (places is not None and step["place"] not in places):
        return False
    texts = [step["title"], step["label"], step["kind"], step["failure"] or "", *step["uses"]]
    texts += (each["text"] for each in (*step["controls"], *step.get("logs", ())))
    texts += (each[part] for each in step.get("texts", ()) for part in ("title", "text"))
    return arguments.search == step["place"] or any(arguments.search.casefold() in text.casefold() for text in texts)


def _conversation_of(name: str, steps: list[Fields]) -> set[str]:
    """The places of the rows that show an agent and its queries. A query may share the row of its lane."""
    agents = [step for step in steps if step["kind"] == "agent"]
    found = [step for step in agents if name in (step["place"], step["title"].removeprefix("agent ").partition(",")[0])]
    if len(found) != 1:
        known = ", ".join(f"{step['place']} ({step['title']})" for step in (found or agents)[:10])
        problem = f"{len(found)} agents are called `{name}`" if found else f"no agent is called `{name}`"
        raise CommandError(f"{problem}; give the place of one: {known}" if known else "this run has no agent")
    rows, places = {step["place"] for step in steps}, set()
    for place in (found[0]["place"], *found[0]["conversation"]):
        while place not in rows:
            place = place.rpartition("/")[0]
        places.add(place)
    return places


def _follow(journal: Journal, with_texts: bool) -> None:
    paint = paint_for(sys.stdout)
    _print_tree(trace_of(journal, with_texts=with_texts, is_folded=True), with_texts)
    print()
    Follower(journal, _columns(), paint, with_texts=with_texts).follow()
    trace = trace_of(journal, with_texts=False)
    _print(["", trace_text.heading(trace, paint), *trace_text.outcome(trace)])


def _check_page(path: Path, run_id: str | None) -> None:
    if not run_id and RUN_ID.fullmatch(str(path)):
        raise CommandError(f"--html takes the name of a file: theta trace {path} --html page.html")
    pages.check_place(path)


def _print_tree(trace: Fields, is_full: bool) -> None:
    paint = paint_for(sys.stdout)
    _print([trace_text.heading(trace, paint), ""])
    _print(trace_text.tree(trace, _columns(), paint, is_full))


def _print(lines: Iterable[str]) -> None:
    sys.stdout.writelines(f"{line}\n" for line in lines)


def _columns() -> int:
    return shutil.get_terminal_size((120, 0)).columns
