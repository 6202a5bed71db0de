"""CSV, as programs and spreadsheets write it."""

from __future__ import annotations

import csv
import io
import json
import re
import unicodedata
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from itertools import islice

from ..check.types import INTEGER, JSON, NULL, NUMBER, UNKNOWN, ArrayType, ObjectType, Type, shape_of, shapes
from ..diagnostics import count, listing
from ..javascript import number_to_string
from ..pace import check, paced
from ..schema.wire import from_wire
from ..values import Json, Value
from .faults import MOST_CHARACTERS, DataError, UnfitError, admitted, line_at
from .scalars import SheetNumbers
from .typed import Bare, Parsed, Reader

_SEPARATORS = ",;\t|"
_NO_SEPARATOR = "\x1f"
_MOST_TITLE_ROWS = 20
_LINE = re.compile(r".*\n|.+")
_FORMULA = re.compile(r"'*(?:\s*[=+\-@＝＋－＠]|[\t\n])")  # a spreadsheet would run it, or it is guarded already
EMPTY = Bare("", None)

csv.field_size_limit(MOST_CHARACTERS)


class Table:
    """The rows under a header. The names that are wanted tell which row that is, and what separates the cells."""

    def __init__(self, text: str, wanted: Collection[str] = ()) -> None:
        self._text = admitted(text)
        told = re.match(r"(?i)sep=(.)\n", self._text)  # Excel's way to name the separator
        if told:
            self._text = self._text[told.end() - 1 :]
        self._is_padded = False
        candidates = [each for separator in (told[1] if told else _SEPARATORS) for each in self._starts(separator)]
        if not candidates:
            next(self._records(_SEPARATORS[0]), None)  # names the fault, if there is one
            raise DataError("there is no header; the first line must name the columns", 1)
        names = set(map(_loosely, wanted))

        def merit(candidate: tuple[str, int, list[str]]) -> tuple[int, ...]:
            _, line, cells = candidate
            return len(names.intersection(map(_loosely, cells))), -line, len(cells)

        self._separator, self.line, self._header = max(candidates, key=merit)
        above = [(line, cells) for each, line, cells in candidates if each == self._separator and line < self.line]
        self._refuse_table_in(above, names)
        if len(self._header) == 1:  # so a comma in a row is part of its only cell
            self._separator = _NO_SEPARATOR
        self._is_padded = len(self._header) > 1 and all(name != name.strip() for name in self._header[1:])
        if self._is_padded:
            self._header = next(cells for line, cells in self._records(self._separator) if line == self.line)
        self.names = [_unguarded(name).strip() for name in self._header]

    def rows(self, columns: dict[str, int]) -> Iterator[tuple[int, dict[str, Parsed]]]:
        """Each row's line, and its cells in these columns. A row that ends early lacks the last ones."""
        width = max(position + 1 for position, name in enumerate(self.names) if name)
        for line, cells in self._records(self._separator):
            if line <= self.line or (cells == self._header and width > 1):  # as where files were joined
                continue
            if len(cells) > len(self.names) and any(map(str.strip, cells[width:])):
                sizes = f"the row has {count(len(cells), 'cell')}, and the header has {width}"
                raise DataError(f"{sizes}; put a cell that has `{self._separator}` in quotes", line)
            yield line, {name: _cell(cells[position]) for name, position in columns.items() if position < len(cells)}

    def all_columns(self) -> dict[str, int]:
        return {name: self.column(name) or 0 for name in self.names if name}

    def column(self, name: str) -> int | None:
        """The position of the column with this name, or else with one that differs in case, spaces or dashes."""
        for spell in (str, str.casefold, _loosely):
            found = [position for position, each in enumerate(self.names) if spell(each) == spell(name)]
            if len(found) > 1:
                raise DataError(f"the header has `{name[:40]}` twice; rename one of the columns", self.line)
            if found:
                return found[0]
        return None

    def lacks(self, names: Sequence[str]) -> DataError:
        header = listing([name[:40] for name in self.names[:20] if name])
        return DataError(f"there is no column {listing(names, 'or')}; the header has {header}", self.line)

    def reader(self, types: dict[int, Type]) -> Reader:
        """For columns of these types, by position."""
        numeric = {str(position): position for position, type_ in types.items() if {NUMBER, INTEGER} & {*shapes(type_)}}

        def cells() -> Iterator[str]:
            return (cell for _, row in self.rows(numeric) for cell in row.values() if cell is not EMPTY)

        return Reader(SheetNumbers("," if self._separator == ";" else ".", cells), has_only_text=True)

    def _refuse_table_in(self, above: list[tuple[int, list[str]]], wanted: set[str]) -> None:
        """Rows above the header are a table, and no title, if they are as wide as it or have half of its names."""
        names = wanted.intersection(map(_loosely, self._header))
        rows = [(line, cells) for line, cells in above if _filled(cells) > 1]
        for line, cells in rows[:-1]:
            if _filled(cells) >= _filled(self._header) or 2 * len(names & {*map(_loosely, cells)}) >= len(names):
                reason = f"a table starts here, and another with a different header on line {self.line}"
                raise DataError(f"{reason}; give both the same header, or keep only one", line)

    def _starts(self, separator: str) -> Iterator[tuple[str, int, list[str]]]:
        with suppress(DataError):
            for line, cells in islice(self._records(separator, is_strict=False), _MOST_TITLE_ROWS):
                yield separator, line, cells

    def _records(self, separator: str, is_strict: bool = True) -> Iterator[tuple[int, list[str]]]:
        """The rows that are not empty, each after the line on which it starts."""
        lines = (found[0] for found in _LINE.finditer(self._text))
        reader = csv.reader(lines, delimiter=separator, strict=is_strict, skipinitialspace=self._is_padded)
        line = 1
        try:
            for cells in reader:
                check()
                if any(map(str.strip, cells)):
                    yield line, [cell.strip() for cell in cells] if self._is_padded else cells
                line = reader.line_num + 1
        except csv.Error:
            raise DataError(
                "a cell's quotes do not close where it ends; write a `\"` inside them twice", line
            ) from None


def from_csv(text: str, type_: Type) -> Value:
    whole = ArrayType(JSON) if shape_of(type_) in (JSON, UNKNOWN) else shape_of(type_)
    if not isinstance(whole, ArrayType) or isinstance(shape_of(whole.element), ArrayType):
        raise DataError("CSV is read as an array of objects or of maps, such as `array<Row>`")
    members = shapes(whole.element)
    fields = {field.wire: field for each in members if isinstance(each, ObjectType) for field in each.fields.values()}
    if not admitted(text).strip():
        return []
    table = Table(text, fields)
    if "\ufffd" in text:
        advice = 'save it as "CSV UTF-8", or convert it with `iconv`'
        raise DataError(f"there is a \ufffd, so the file is not UTF-8; {advice}", line_at(text, text.index("\ufffd")))

    if fields:
        columns = {wire: position for wire in fields if (position := table.column(wire)) is not None}
        needed = [wire for wire, field in fields.items() if NULL not in shapes(field.type) and len(members) == 1]
        if missing := [wire for wire in (needed if columns else fields) if wire not in columns]:
            raise table.lacks(missing)
        types = {position: fields[wire].type for wire, position in columns.items()}
    else:
        columns = table.all_columns()
        types = dict.fromkeys(columns.values(), getattr(members[0], "element", JSON))

    read, values = table.reader(types).of(whole.element), list[Value]()
    for line, row in table.rows(columns):
        try:
            values.append(from_wire(read(row), whole.element))
        except UnfitError as misfit:
            name = f"`{misfit.steps[0]}`" if misfit.steps else "the row"
            raise misfit.within(len(values)).at(line, name) from None
    return values


def to_csv(rows: Json) -> str:
    """Objects get a header, with every field that any of them has."""
    if not isinstance(rows, list) or {type(row) for row in rows} not in ({dict}, {list}, set()):
        raise DataError("CSV is made of an array of objects, of maps or of arrays")
    if rows and isinstance(rows[0], dict):
        names = list({name: None for row in paced(rows) for name in row})
        rows = [names, *([row.get(name) for name in names] for row in paced(rows))]
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_written, row) for row in paced(rows))
    return text.getvalue()


def _filled(cells: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _cell(text: str) -> Parsed:
    return _unguarded(text) if text else EMPTY


def _unguarded(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def _written(value: Json) -> str:
    if isinstance(value, str):
        text = value.replace("\r\n", "\n").replace("\r", "\n")
        return f"'{text}" if _FORMULA.match(text) else text
    if isinstance(value, float):
        return number_to_string(value)
    return "" if value is None else json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _loosely(name: str) -> str:
    return re.sub(r"[\s_-]", "", unicodedata.normalize("NFC", name[:1000]).casefold())
