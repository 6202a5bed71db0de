"""Say what became of each task of a run, and what to do next.

The run may still be under way. Secrets are masked, so the report can be passed on."""

from __future__ import annotations

import argparse
import json

import msgspec

from ..reports import markdown, report_of
from .journals import opened_run


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", nargs="?", help="or its start; default: this folder's latest run")
    parser.add_argument("--format", choices=("markdown", "json"), default="markdown", help="default: markdown")


def run(arguments: argparse.Namespace) -> int:
    with opened_run(arguments.id) as journal:
        report = report_of(journal)
    if arguments.format == "json":
        print(json.dumps(msgspec.to_builtins(report), indent=2))
    else:
        print(markdown(report), end="")
    return 0
