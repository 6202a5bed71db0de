"""Reads the file of cases: JSON Lines or YAML."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from theta_interp.diagnostics import listing, nearest_word
from theta_interp.schema.validation import InvalidError, check_depth
from theta_interp.source import Source, reason_of
from theta_interp.testing import yaml_text

from ..cli.failure import CommandError

_FIELDS = ("name", "arguments", "expected")
_MOST_BYTES, _MOST_REPORTED = 64 * 1024 * 1024, 20
_EXAMPLE = '{"arguments": {"name": "value"}, "expected": 1}'

Problem = tuple[int, str]  # a line, and what is wrong there


@dataclass(frozen=True, slots=True, eq=False)
class Case:
    line: int
    name: str
    arguments: dict[str, Any]
    has_expected: bool  # as null may be expected
    expected: Any


def read_cases(path: Path) -> list[Case]:
    text, problems = _text_of(path), list[Problem]()
    entries = _yaml_entries(text, problems) if path.suffix.lower() in (".yaml", ".yml") else _json_lines(text, problems)
    cases = []
    for line, entry in entries:
        if problem := _problem_in(entry):
            problems.append((line, problem))
        else:
            name = f"line {line}" if entry.get("name") in (None, "") else str(entry["name"])
            cases.append(Case(line, name, entry.get("arguments", {}), "expected" in entry, entry.get("expected")))
    refuse(path, problems)
    if not cases:
        raise CommandError(f"{path} has no cases; each looks like {_EXAMPLE}")
    return cases


def refuse(path: Path, problems: Sequence[Problem]) -> None:
    """Raises `CommandError` if there are any."""
    if problems:
        lines = [f"{path}: line {line}: {reason}" for line, reason in sorted(set(problems))]
        more = [f"and {len(lines) - _MOST_REPORTED} more"] if len(lines) > _MOST_REPORTED else []
        raise CommandError("\n".join(["the cases cannot be used, and nothing was run", *lines[:_MOST_REPORTED], *more]))


def _text_of(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(_MOST_BYTES + 1)
        if len(data) > _MOST_BYTES:
            raise CommandError(f"{path} is larger than {_MOST_BYTES >> 20} MB; split it")
        return Source(path, data.decode()).text
    except OSError as error:
        raise CommandError(f"{path} cannot be read: {reason_of(error)}") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise CommandError(f"{path}: line {line}: this is not UTF-8; save the file as UTF-8") from None


def _json_lines(text: str, problems: list[Problem]) -> list[tuple[int, Any]]:
    if text.lstrip().startswith("[") and text.rstrip().endswith("]"):
        problems.append((1, "this is one JSON array; put one case on each line, or name the file .yaml"))
        return []
    entries = []
    for number, line in enumerate(text.split("\n"), 1):
        try:
            if line.strip():
                entries.append((number, json.loads(line, object_pairs_hook=_object)))
        except json.JSONDecodeError as error:
            problems.append((number, f"this is not JSON: {error.msg} (column {error.colno}); a case takes one line"))
        except RecursionError:
            problems.append((number, "it is nested too deeply"))
        except ValueError as error:
            problems.append((number, str(error)))
    return entries


def _object(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    made = {}
    for key, value in pairs:
        if key in made:
            raise ValueError(f"`{key[:40]}` is given twice")
        made[key] = value
    return made


def _yaml_entries(text: str, problems: list[Problem]) -> list[tuple[int, Any]]:
    try:
        given = yaml_text.load(text) or []
    except yaml_text.TextError as error:
        reason = str(error)
        near = "".join(text.split("\n")[max(0, error.line - 2) : error.line])
        if "\t" in near or "\u00a0" in near:
            reason += "; there is a tab or a no-break space here or just above, and YAML wants plain spaces"
        problems.append((error.line, reason))
        return []
    if not isinstance(given, list):
        problems.append((getattr(given, "line", 1), "the file must be a list; start each case with `- `"))
        return []
    entries, line = [], 1
    for position, entry in enumerate(given, 1):
        if isinstance(entry, yaml_text.Located):
            line = entry.line
            entries.append((line, entry))
        else:  # only a mapping knows its line
            problems.append((line, f"item {position} of the list, here or below, is not a mapping with `arguments`"))
    return entries


def _problem_in(entry: Any) -> str | None:
    if not isinstance(entry, dict):
        return f"a case is an object, as in {_EXAMPLE}"
    for key in entry:
        if key not in _FIELDS:
            meant = nearest_word(key, _FIELDS)
            hint = f"did you mean `{meant}`?" if meant else f"it takes {listing(_FIELDS)}"
            return f"a case has no field `{key[:40]}`; {hint}"
    if not isinstance(entry.get("arguments", {}), dict):
        return '`arguments` must be an object, as in {"name": "value"}'
    if isinstance(entry.get("name"), dict | list):
        return "`name` must be text"
    try:
        check_depth(entry, -1)
        json.dumps(entry, allow_nan=False)
    except InvalidError:
        return "it is nested too deeply"
    except ValueError:
        return "it has a number that JSON cannot hold, such as NaN"
    return None
