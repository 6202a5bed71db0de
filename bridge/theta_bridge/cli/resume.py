"""Continue a run, or run a part of it again.

This is Pi's /theta-resume, with the output and the statuses of `theta run`."""

from __future__ import annotations

import argparse

from ..messages import ResumeRequest
from .failure import CommandError
from .journals import folder_of
from .running import add_options, carry_out, read_stdin, warn_of_unread_input


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", nargs="?", default="", help="default: this folder's latest unfinished run")
    parser.add_argument("answer", metavar="ANSWER", nargs="*", help="the answer to the run's open question")
    help_ = "`failed` lanes and calls, the steps that an edit has `changed`, or a place from `theta trace`"
    parser.add_argument("--retry", metavar="WHAT", action="append", default=[], help=help_)
    add_answer_options(parser)
    add_options(parser)


def add_answer_options(parser: argparse.ArgumentParser) -> None:
    help_ = "take the answer from standard input"
    parser.add_argument("--stdin", nargs="?", choices=["answer"], const="answer", help=help_)
    parser.add_argument("--redo", action="store_true", help="repeat tool calls that may have had an effect")


def answer_in(words: list[str], arguments: argparse.Namespace) -> str | None:
    if arguments.stdin and words:
        raise CommandError("give the answer either as words or with --stdin")
    if arguments.stdin:
        return read_stdin().removesuffix("\n").removesuffix("\r")
    return " ".join(words) if words else None


def run(arguments: argparse.Namespace) -> int:
    answer = answer_in(arguments.answer, arguments)
    request = ResumeRequest(
        id=arguments.id, answer=answer, redo=arguments.redo, retry=arguments.retry, model=arguments.model
    )
    status = carry_out(request, arguments, folder_of(arguments.id) if arguments.id else None)
    warn_of_unread_input("--stdin takes it as the answer")
    return status
