"""A case: the arguments of a run, and the value that is expected of it."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from theta_interp.check.model import Variable
from theta_interp.check.types import JSON, STRING, ArrayType, ObjectType, Type, shape_of, shapes
from theta_interp.data.csv_text import EMPTY
from theta_interp.data.faults import UnfitError
from theta_interp.data.typed import Bare, Parsed, Reader
from theta_interp.diagnostics import listing, nearest_word
from theta_interp.schema.validation import InvalidError, check_depth
from theta_interp.schema.wire import MisfitError, from_wire, to_wire
from theta_interp.values import Json

from . import EvalError
from .rows import EXAMPLE, Rows, read_rows, refuse
from .thetas import Theta

EXPECTED = "expected"


@dataclass(frozen=True, slots=True)
class Expectation:
    """Where a case has its expected value."""

    column: str = EXPECTED  # empty for none
    pattern: re.Pattern[str] | None = None  # picks the value out of the column's text


@dataclass(frozen=True, slots=True, eq=False)
class Case:
    """Its values are as the file has them, since each theta reads them by its own types."""

    line: int
    name: str
    given: dict[str, Parsed]  # the columns, or the fields of `arguments`
    is_flat: bool  # so it may have columns that are no arguments
    has_expected: bool  # as null may be expected
    given_expected: Parsed
    rows: Rows

    def arguments_for(self, parameters: Sequence[Variable]) -> dict[str, Json]:
        """Raises `UnfitError`."""
        declared = {parameter.name: parameter for parameter in parameters}
        arguments: dict[str, Json] = {}
        for name, given in self.given.items():
            parameter = declared.get(name)
            if not parameter:
                if not self.is_flat:  # to be refused
                    arguments[name] = self._read(name, given, JSON)
            elif given is not EMPTY or parameter.default is None:
                arguments[name] = self._read(name, given, parameter.type)
        return arguments

    def expected_as(self, type_: Type) -> Json:
        """Raises `UnfitError`."""
        try:
            return _read_in_part(self.given_expected, type_, self.rows.reader)
        except UnfitError as misfit:
            raise misfit.within(EXPECTED) from None

    def _read(self, name: str, given: Parsed, type_: Type) -> Json:
        """JSON that fits is left as it is, as a kept run is known by its arguments."""
        try:
            plain = self.rows.reader.of(JSON)(given)
            if not self.rows.is_table and (not self.is_flat or _fits(plain, type_)):
                return plain
            return to_wire(from_wire(self.rows.reader.of(type_)(_spelled(given)), type_))
        except UnfitError as misfit:
            raise misfit.within(name) from None


def read_cases(path: Path, variants: Sequence[Theta], judge: Theta | None, expectation: Expectation) -> list[Case]:
    """Raises `EvalError`, which names every line that is no case."""
    thetas = [*variants, judge] if judge else variants
    wanted = {parameter.name: parameter.type for theta in reversed(thetas) for parameter in theta.parameters}
    wanted = {name: type_ for name, type_ in wanted.items() if name != EXPECTED} | {"name": wanted.get("name", STRING)}
    expected = dict(_expected_columns(expectation.column, variants[0].gives))
    rows = read_rows(path, wanted | expected)
    _refuse_misnamed(path, rows, expectation.column, expected, wanted)
    cases = []
    for line, row in rows.rows:
        try:
            cases.append(_case(line, row, rows, expectation, set(wanted)))
        except ValueError as problem:
            rows.problems.append((line, str(problem)))
    refuse(path, rows.problems)
    if not cases:
        raise EvalError(f"{path} has no cases; each is a row of a table, or looks like {EXAMPLE}")

    # Without this, a column of answers that has another name would let every run score 1.
    unused = {name: None for case in cases if case.is_flat for name in case.given if name not in wanted}
    is_named = expectation.column != EXPECTED
    if expectation.column and not any(case.has_expected for case in cases) and (is_named or (unused and not judge)):
        others = f"; it has {listing([name[:40] for name in unused][:20])}" if unused else ""
        advice = "Name the column with --expected NAME, or give --expected '' for none"
        raise EvalError(f"{path} has no column `{expectation.column}`{others}. {advice}")
    return cases


def _expected_columns(column: str, gives: Type) -> Iterator[tuple[str, Type]]:
    """A table may give an object's fields in columns of their own, such as `expected.team`."""
    if column:
        yield column, gives
        if isinstance(shape := shape_of(gives), ObjectType):
            yield from ((f"{column}.{field.wire}", field.type) for field in shape.fields.values())


def _refuse_misnamed(path: Path, rows: Rows, column: str, expected: Collection[str], used: Collection[str]) -> None:
    """Raises `EvalError` for a column such as `expected_urgent`. If it were ignored, any `urgent` would score."""
    flat = (row for _, row in rows.rows if isinstance(row, dict) and (rows.is_table or "arguments" not in row))
    names = {name: None for row in flat for name in row if column}
    prefix = f"{column}."
    fields = {_letters(name.removeprefix(prefix)): name for name in expected if name != column}
    has_parts = any(name.startswith(prefix) for name in names)
    for name in names:
        if name in used or name == column or name.startswith(prefix):
            continue
        rest = _letters(name).replace(_letters(column), "", 1)
        has_word = rest != _letters(name)
        meant = fields.get(rest) if has_word or has_parts else None
        if has_parts and not meant:
            meant = nearest_word(name, fields.values())
        if (meant and meant not in names) or (has_parts and has_word):
            advice = f"name it `{meant or f'{prefix}FIELD'}`, or unlike that if it is only a note"
            raise EvalError(f"{path} has a column `{name[:40]}`, which would not be scored; {advice}")


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def _case(line: int, row: Parsed, rows: Rows, expectation: Expectation, declared: set[str]) -> Case:
    """Raises `ValueError`."""
    if not isinstance(row, dict):
        raise ValueError(f"a case is an object, as in {EXAMPLE}")
    try:
        check_depth(row, -1)
    except InvalidError:
        raise ValueError("it is nested too deeply") from None
    column, is_flat = expectation.column, rows.is_table or "arguments" not in row
    parts = {key.removeprefix(f"{column}."): cell for key, cell in row.items() if key.startswith(f"{column}.")}
    has_expected = bool(column and (column in row or parts))
    if is_flat and column and not has_expected and (meant := nearest_word(column, set(row) - declared)):
        raise ValueError(f"a case has `{meant[:40]}`; did you mean `{column}`?")
    if column and column in row and parts:
        raise ValueError(f"a case has both `{column}` and `{column}.{next(iter(parts))[:40]}`; keep one of the forms")
    expected = row.get(column, parts) if has_expected else None
    if has_expected and expectation.pattern:
        expected = _picked(expected, expectation.pattern)

    name = _spelled(row.get("name"))
    name = name.text if isinstance(name, Bare) else name
    if not is_flat:
        _check_fields(row, column)
    given = row if is_flat else row["arguments"]
    return Case(
        line, name if name and isinstance(name, str) else f"line {line}", given, is_flat, has_expected, expected, rows
    )


def _check_fields(row: dict[str, Parsed], column: str) -> None:
    fields = ("name", "arguments", column or EXPECTED)
    for key in row:
        if key not in fields:
            meant = nearest_word(key, fields)
            hint = f"did you mean `{meant}`?" if meant else f"with `arguments`, it takes {listing(fields)}"
            raise ValueError(f"a case has no field `{key[:40]}`; {hint}")
    if not isinstance(row["arguments"], dict):
        raise ValueError('`arguments` must be an object, as in {"name": "value"}')
    if isinstance(row.get("name"), dict | list):
        raise ValueError("`name` must be text")


def _picked(expected: Parsed, pattern: re.Pattern[str]) -> str:
    expected = _spelled(expected)
    text = expected.text if isinstance(expected, Bare) else expected
    found = pattern.search(text) if isinstance(text, str) else None
    if not found:
        raise ValueError("--expected-pattern finds nothing in what is expected")
    return found[found.lastindex or 0]


def _read_in_part(given: Parsed, type_: Type, reader: Reader) -> Json:
    """Like the reader, but an object may leave fields out, and may have none that its type lacks."""
    if isinstance(given, str) and STRING not in shapes(type_) and given.lstrip().startswith(("{", "[")):
        given = reader.as_json(given)
    misfit = None
    for shape in shapes(type_):
        try:
            if isinstance(given, dict) and isinstance(shape, ObjectType):
                types = {field.wire: field.type for field in shape.fields.values()}
                return {key: _read_part(key, part, types.get(key), reader) for key, part in given.items()}
            if isinstance(given, list) and isinstance(shape, ArrayType):
                return [_read_part(position, part, shape.element, reader) for position, part in enumerate(given)]
        except UnfitError as found:
            misfit = misfit or found
    if misfit:
        raise misfit
    return to_wire(from_wire(reader.of(type_)(_spelled(given))))


def _read_part(step: str | int, given: Parsed, type_: Type | None, reader: Reader) -> Json:
    try:
        if type_ is None:
            raise UnfitError("is no field of the theta's value")
        return _read_in_part(given, type_, reader)
    except UnfitError as misfit:
        raise misfit.within(step) from None


def _spelled(given: Parsed) -> Parsed:
    """A whole number or a boolean of JSON can be read as text too."""
    return Bare(str(given).lower(), given) if isinstance(given, int) else given


def _fits(value: Json, type_: Type) -> bool:
    try:
        from_wire(value, type_)
    except MisfitError:
        return False
    return True
