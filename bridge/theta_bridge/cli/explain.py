"""Show what a diagnostic code means, with a wrong and a right example.

Without a code, lists them all."""

from __future__ import annotations

import argparse
import sys
from textwrap import indent

from theta_interp.codes import REGISTRY
from theta_interp.codes.explanations import MAIN, Files, explanations
from theta_interp.diagnostics import nearest_word
from theta_interp.report import Paint, printable

from .terminal import paint_for


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("code", metavar="CODE", nargs="?", help="such as theta/parse/unknown-field, or unknown-field")


def run(arguments: argparse.Namespace) -> int:
    paint = paint_for(sys.stdout)
    if arguments.code is None:
        for name, explanation in sorted(explanations().items()):
            print(f"{paint('bold', name)}  {explanation.about}")
        return 0
    by_last_part = {name.rpartition("/")[2]: name for name in explanations()}
    wanted = arguments.code.rpartition("/")[2]
    if wanted not in by_last_part:
        nearest = nearest_word(wanted, by_last_part)
        advice = f"did you mean `{by_last_part[nearest]}`?" if nearest else "`theta explain` lists them all"
        print(f"theta explain: there is no code `{printable(arguments.code)}`; {advice}", file=sys.stderr)
        return 2
    print(_page(by_last_part[wanted], paint), end="")
    return 0


def _page(name: str, paint: Paint) -> str:
    explanation, severity = explanations()[name], REGISTRY[name].severity
    parts = [f"{paint(severity, f'{severity}[{name}]')}\n{explanation.about}\n"]
    is_alone = {*explanation.wrong, *explanation.right, *explanation.beside} == {MAIN}
    for title, files in (
        ("Wrong:", explanation.wrong),
        ("Right:", explanation.right),
        ("In both:", explanation.beside),
    ):
        if files:
            parts += [paint("bold", title) + "\n", *_listings(files, not is_alone, paint)]
    return "\n".join(parts)


def _listings(files: Files, named: bool, paint: Paint) -> list[str]:
    return [
        (f"  {paint('accent', name)}\n" if name and named else "") + indent(text, "    ")
        for name, text in files.items()
    ]
