"""Reads a file of cases as rows of named columns: CSV, JSON Lines or YAML."""

from __future__ import annotations

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from theta_interp.check.types import Type
from theta_interp.data import DataError
from theta_interp.data.csv_text import EMPTY, Table
from theta_interp.data.faults import MOST_CHARACTERS, admitted
from theta_interp.data.scalars import SheetNumbers
from theta_interp.data.typed import Bare, Parsed, Reader
from theta_interp.data.yaml_text import Loader
from theta_interp.source import reason_of
from theta_interp.testing.yaml_text import json_scalar

from . import EvalError

EXAMPLE = '{"question": "What is 2 + 2?", "expected": 4}'
_MOST_REPORTED = 20

Problem = tuple[int, str]  # a line, and what is wrong there


@dataclass(slots=True)
class Rows:
    rows: list[tuple[int, Parsed]] = field(default_factory=list)  # each after its line
    problems: list[Problem] = field(default_factory=list)
    reader: Reader = field(default_factory=lambda: Reader(SheetNumbers(".", tuple), has_only_text=False))
    is_table: bool = False  # so every value is text


class _YamlLoader(Loader):
    def bare(self, text: str) -> Parsed:
        value = json_scalar(text)
        return value if value is None or isinstance(value, str) else Bare(text, value)


def read_rows(path: Path, wanted: Mapping[str, Type]) -> Rows:
    """A table's columns are given the names in `wanted`, however its header spells them."""
    try:
        text = admitted(_text_of(path))
        if path.suffix.lower() in (".csv", ".tsv") and text.strip():
            return _table(text, wanted)
        return _yaml(text) if path.suffix.lower() in (".yaml", ".yml") else _json_lines(text)
    except DataError as error:
        return Rows(problems=[(error.line, error.reason)])


def refuse(path: Path, problems: Sequence[Problem]) -> None:
    """Raises `EvalError` if there are any."""
    if problems:
        lines = [f"{path}: line {line}: {reason}" for line, reason in sorted(set(problems))]
        more = [f"and {len(lines) - _MOST_REPORTED} more"] if len(lines) > _MOST_REPORTED else []
        raise EvalError("\n".join(["the cases cannot be used, and nothing was run", *lines[:_MOST_REPORTED], *more]))


def _text_of(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MOST_CHARACTERS + 1)
        if len(data) > MOST_CHARACTERS:
            raise EvalError(f"{path} is larger than {MOST_CHARACTERS >> 20} MB; split it")
        return data.decode()
    except OSError as error:
        raise EvalError(f"{path} cannot be read: {reason_of(error)}") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise EvalError(f'{path}: line {line}: this is not UTF-8; save the file as UTF-8, or as "CSV UTF-8"') from None


def _table(text: str, wanted: Mapping[str, Type]) -> Rows:
    table = Table(text, wanted)
    known = {name: position for name in wanted if (position := table.column(name)) is not None}
    others = {name: position for position, name in enumerate(table.names) if name and position not in known.values()}
    reader = table.reader({position: wanted[name] for name, position in known.items()})
    empty_row = dict.fromkeys(known | others, EMPTY)  # some programs leave out a row's last cells if they are empty
    return Rows([(line, empty_row | row) for line, row in table.rows(known | others)], [], reader, is_table=True)


def _json_lines(text: str) -> Rows:
    if text.lstrip().startswith("[") and text.rstrip().endswith("]"):
        raise DataError("this is one JSON array; put one case on each line, or name the file .yaml", 1)
    found = Rows()
    decoder = json.JSONDecoder(object_pairs_hook=_object, parse_float=_number, parse_constant=_number)
    for line, row in enumerate(text.split("\n"), 1):
        try:
            if row.strip():
                found.rows.append((line, decoder.decode(row)))
        except json.JSONDecodeError as error:
            advice = "a case takes one line, and a table's file must be named .csv"
            found.problems.append((line, f"this is not JSON: {error.msg} (column {error.colno}); {advice}"))
        except RecursionError:
            found.problems.append((line, "it is nested too deeply"))
        except ValueError as error:
            found.problems.append((line, str(error)))
    return found


def _number(text: str) -> Bare:
    if not math.isfinite(float(text)):
        raise ValueError(f"JSON cannot hold the number {text[:40]}")
    return Bare(text, float(text))


def _object(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    made = {}
    for key, value in pairs:
        if key in made:
            raise ValueError(f"`{key[:40]}` is given twice")
        made[key] = value
    return made


def _yaml(text: str) -> Rows:
    loader = _YamlLoader(keeps_lines=True)
    given, *others = loader.load(text) or [None]
    if others:
        raise DataError("a file holds one YAML document; remove the `---`", loader.line_of([1]))
    if not isinstance(given, list | None):
        raise DataError("the file must be a list; start each case with `- `", loader.line_of([0]))
    return Rows([(loader.line_of([0, position]), row) for position, row in enumerate(given or ())])
