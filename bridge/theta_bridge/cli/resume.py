"""Continue a run that did not finish.

This is Pi's /theta-resume, with the output and the statuses of `theta run`."""

from __future__ import annotations

import argparse

from .pi_process import add_pi_flags, run_job


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", nargs="?", default="", help="default: this folder's latest unfinished run")
    parser.add_argument("answer", metavar="ANSWER", nargs="*", help="the answer to the run's open question")
    parser.add_argument("--redo", action="store_true", help="repeat tool calls that were cut short")
    add_pi_flags(parser)


def run(arguments: argparse.Namespace) -> int:
    answer = " ".join(arguments.answer) if arguments.answer else None
    return run_job({"resume": {"id": arguments.id, "answer": answer, "redo": arguments.redo}}, arguments.pi)
