"""Run a theta through Pi.

The value goes to stdout. The status is 0 on success, 1 on failure, and 75 if the run waits for an answer."""

from __future__ import annotations

import argparse
import os
from pathlib import Path

from theta_interp.source import PROGRAM_SUFFIXES

from .failure import CommandError
from .pi_process import add_pi_flags, run_job


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", type=Path)
    parser.add_argument("words", metavar="name=value", nargs="*", help="the arguments, or free text as in Pi")
    add_pi_flags(parser)


def run(arguments: argparse.Namespace) -> int:
    file = arguments.file
    if file.suffix not in PROGRAM_SUFFIXES or not os.path.isfile(file):
        raise CommandError(f"{file} is not a .theta file" if os.path.exists(file) else f"there is no file {file}")
    return run_job({"theta": os.path.realpath(file), "words": arguments.words}, arguments.pi)
