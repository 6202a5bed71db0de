"""TOML, through the standard library."""

from __future__ import annotations

import datetime
import re
import tomllib
from contextlib import suppress
from typing import Any

from ..check.types import Type
from ..limits import MAX_JSON_DEPTH
from ..pace import expect_delay, paced
from ..schema.wire import from_wire
from ..values import Value
from .faults import TOO_DEEP, DataError, Steps, UnfitError, admitted, line_at
from .scalars import program_number
from .typed import Bare, Parsed, Reader, Unreadable

_SLOW_LENGTH = 20_000
_KEY = r"""(?:[\w-]++|"[^"\n]*+"|'[^'\n]*+')"""
_DOTTED = rf"(?:{_KEY}[ \t]*+\.[ \t]*+)"
_DEEP_KEY = re.compile(rf"(?:^|[\[{{,])[ \t]*+{_DOTTED}{{{MAX_JSON_DEPTH}}}", re.M)  # tomllib is quadratic in its parts
_ASSIGNMENT = re.compile(rf"[ \t]*({_DOTTED}*{_KEY})[ \t]*=")
_HEADER = re.compile(rf"[ \t]*\[\[?[ \t]*(?=[A-Za-z_]){_DOTTED}*{_KEY}[ \t]*\]\]?[ \t]*(?:#.*)?")
_LINE_KEY = "--line"


def from_toml(text: str, type_: Type) -> Value:
    text = admitted(text)
    if len(text) > _SLOW_LENGTH:
        expect_delay()
    if deep := _DEEP_KEY.search(text):
        raise DataError(TOO_DEEP, line_at(text, deep.start()))
    try:
        given = Reader(has_only_text=False).of(type_)(_parsed(tomllib.loads(text, parse_float=_number), 1))
    except UnfitError as misfit:
        raise misfit.at(_line_of(text, misfit.steps)) from None
    except RecursionError:
        raise DataError(TOO_DEEP) from None
    except ValueError as error:
        place = re.search(r"\(at line (\d+), column \d+\)$", str(error))
        reason = re.sub(r" \(at line \d+, ", " (at ", str(error))
        line = int(place[1]) if place else line_at(text, len(text) - 1)
        if "\u00a0" in text.split("\n", line)[line - 1]:
            reason += "; there is a no-break space here, and TOML wants plain ones"
        raise DataError(f"this is not TOML: {reason}", line) from None
    return from_wire(given, type_)


def _number(text: str) -> Parsed:
    number = program_number(text.replace("_", ""))
    return Unreadable(f"is {text[:60]}, which is no finite number") if number is None else Bare(text, number)


def _parsed(value: Any, depth: int) -> Parsed:
    if depth > MAX_JSON_DEPTH:
        raise RecursionError
    if isinstance(value, dict):
        return {key: _parsed(item, depth + 1) for key, item in paced(value.items())}
    if isinstance(value, list):
        return [_parsed(item, depth + 1) for item in paced(value)]
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat().replace("+00:00", "Z")
    if isinstance(value, bool):
        return Bare(str(value).lower(), value)
    return _number(str(value)) if isinstance(value, int) else value


def _line_of(text: str, steps: Steps) -> int:
    """tomllib keeps no lines, so it reads the text again with a key for each line beside the real ones."""
    lines = []
    for number, line in enumerate(text.split("\n"), 1):
        if assignment := _ASSIGNMENT.match(line):
            lines.append(re.sub(r"""(["']?)$""", rf"{_LINE_KEY}\1", assignment[1], count=1) + f" = {number}")
        lines.append(line)
        if _HEADER.fullmatch(line):
            lines.append(f"{_LINE_KEY} = {number}")
    found = 0
    with suppress(ValueError, LookupError):
        part: Any = tomllib.loads("\n".join(lines))
        for step in steps:
            for holder, key in ((part, f"{step}{_LINE_KEY}"), (part[step], _LINE_KEY)):
                if isinstance(holder, dict) and key in holder:
                    found = holder[key]
            part = part[step]
    return found or int(not steps)
