"""How numbers and booleans are spelled: by programs, and by spreadsheets in several languages."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable
from functools import cached_property

from .faults import UnfitError

_DECIMAL = re.compile(r"[-+]?(?:[0-9]++\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
_OTHER_BASE = re.compile(r"0x[0-9a-fA-F]{1,200}|0o[0-7]{1,200}")
_GROUPED = {
    mark: re.compile(rf"[-+]?[1-9][0-9]{{0,2}}(?:[{between} '][0-9]{{2,3}})*[{between} '][0-9]{{3}}(?:[{mark}][0-9]+)?")
    for mark, between in (".,", ",.")
}
_EITHER_WAY = re.compile(r"[-+]?[1-9][0-9]{0,2}([.,])[0-9]{3}")
_TYPOGRAPHY = str.maketrans({"\u00a0": " ", "\u202f": " ", "\u2019": "'", "\u2212": "-"})
_TRUE = "true yes y on 1 wahr vrai verdadero vero verdadeiro waar prawda sant истина"
_FALSE = "false no n off 0 falsch faux falso onwaar fałsz falskt ложь"
BOOLEANS = dict.fromkeys(_TRUE.split(), True) | dict.fromkeys(_FALSE.split(), False)


def program_number(text: str, is_whole: bool = False) -> float | None:
    """A number as programs write it. Maven puts commas in a time such as 1,234.5."""
    if not _DECIMAL.fullmatch(text):
        if _OTHER_BASE.fullmatch(text):
            return float(int(text, 0))
        return float(text.replace(",", "")) if re.fullmatch(r"[0-9]{1,3}(,[0-9]{3}){1,9}\.[0-9]+", text) else None
    number = float(text)
    return number if math.isfinite(number) else None


class SheetNumbers:
    """Reads the numbers of one table, whose decimal mark may be a point or a comma."""

    def __init__(self, usual_mark: str, cells: Callable[[], Iterable[str]]) -> None:
        """`cells` gives all that should be numbers. It is called only if one of them can be read in two ways."""
        self._usual_mark, self._cells = usual_mark, cells

    def __call__(self, text: str, is_whole: bool = False) -> float | None:
        if text.isascii() and text.isdigit():
            return program_number(text)
        text = text.translate(_TYPOGRAPHY)
        if not (unclear := _EITHER_WAY.fullmatch(text)):
            number = _with_mark(text, ".")
            return _with_mark(text, ",") if number is None else number
        # Without evidence, the usual mark is believed where it makes a number of the kind that is wanted.
        if not self._proven_mark and (unclear[1] == self._usual_mark) == is_whole:
            readings = f"{text.replace(unclear[1], '')} or {text.replace(',', '.')}"
            raise UnfitError(f"is {text}, which could be {readings}; save the file without thousands separators")
        return _with_mark(text, self._proven_mark or self._usual_mark)

    @cached_property
    def _proven_mark(self) -> str | None:
        marks = set()
        for cell in self._cells():
            text = cell.strip().translate(_TYPOGRAPHY)
            possible = [mark for mark in ".," if _with_mark(text, mark) is not None]
            if len(possible) == 1:
                marks.update(possible)
        return marks.pop() if len(marks) == 1 else None


def _with_mark(text: str, mark: str) -> float | None:
    other = "," if mark == "." else "."
    if other in text or " " in text or "'" in text:
        if not _GROUPED[mark].fullmatch(text):
            return None
        text = re.sub(f"[{other} ']", "", text)
    return program_number(text.replace(mark, "."))
