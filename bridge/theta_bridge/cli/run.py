"""Run a theta through Pi.

The value goes to stdout. The status is 0 on success, 1 on failure, 3 if the run finished with work undone, and 75 if
it waits."""

from __future__ import annotations

import argparse
import json
import math
import os
import re
import sys
from pathlib import Path
from typing import Any

from theta_interp.source import PROGRAM_SUFFIXES, reason_of

from ..messages import Conditions, RunRequest
from .failure import CommandError
from .running import add_options, carry_out, read_stdin, warn_of_unread_input

_STRING_OR_NUMBER = re.compile(r'"(?:[^"\\]|\\.)*+"|(NaN|-?Infinity|-?\d[\d.eE+-]*)')


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", type=Path)
    parser.add_argument("words", metavar="name=value", nargs="*", help="the arguments, or free text as in Pi")
    parser.add_argument("--stdin", metavar="NAME", help="give standard input, exactly, to this parameter")
    parser.add_argument("--arguments", metavar="FILE", help="a JSON object with arguments; - reads standard input")
    parser.add_argument("--on", metavar="QUEUE", help="send each call in a `par for` to the workers of this queue")
    add_options(parser)


def run(arguments: argparse.Namespace) -> int:
    file = arguments.file
    if file.suffix not in PROGRAM_SUFFIXES or not os.path.isfile(file):
        raise CommandError(f"{file} is not a .theta file" if os.path.exists(file) else f"there is no file {file}")
    if arguments.stdin and arguments.arguments == "-":
        raise CommandError("--stdin and `--arguments -` both want standard input; give the arguments in a file")
    request = RunRequest(
        theta=os.path.realpath(file),
        words=arguments.words,
        arguments=_read_arguments(arguments.arguments) if arguments.arguments else None,
        stdin=(arguments.stdin, read_stdin()) if arguments.stdin else None,
        conditions=Conditions(model=arguments.model, queue=arguments.on),
        is_detached=arguments.detach,
    )
    status = carry_out(request, arguments)
    warn_of_unread_input("--stdin NAME gives it to a parameter")
    return status


def _read_arguments(name: str) -> dict[str, Any]:
    try:
        data = sys.stdin.buffer.read() if name == "-" else Path(name).read_bytes()
        text = data.decode(json.detect_encoding(data))
        given = json.loads(text)
        _refuse_infinities(text)
    except OSError as error:
        raise CommandError(f"{name} cannot be read: {reason_of(error)}") from None
    except (ValueError, RecursionError) as error:
        raise CommandError(f"{name} is not JSON: {error}") from None
    if not isinstance(given, dict):
        raise CommandError(f'{name} must hold one JSON object, as in {{"name": "value"}}')
    return given


def _refuse_infinities(text: str) -> None:
    """Python's reader lets NaN and 1e999 pass."""
    for found in _STRING_OR_NUMBER.finditer(text):
        if found[1] and not math.isfinite(float(found[1])):
            raise json.JSONDecodeError(f"{found[1][:20]} is not a finite number", text, found.start())
