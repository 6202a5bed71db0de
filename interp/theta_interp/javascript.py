"""JavaScript's rules for numbers and strings, which are Theta's.

A number is a `float`. A string is a `str` of UTF-16 code units, so that Python's lengths, slices and order are right.
"""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from decimal import ROUND_HALF_UP, Context, Decimal

from .pace import check

WHITE_SPACE = (
    "\t\n\v\f\r \xa0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a"
    "\u2028\u2029\u202f\u205f\u3000\ufeff"
)
_ASTRAL = re.compile("[\U00010000-\U0010ffff]")
_SLICE_LENGTH = 65_536
_EXACT = Context(prec=200, rounding=ROUND_HALF_UP)


def _surrogate_pair(found: re.Match[str]) -> str:
    check()
    high, low = divmod(ord(found[0]) - 0x10000, 0x400)
    return chr(0xD800 + high) + chr(0xDC00 + low)


def to_units(text: str) -> str:
    return text if text.isascii() else _ASTRAL.sub(_surrogate_pair, text)


def from_units(units: str, lone: str = "surrogatepass") -> str:
    """Ordinary Python text. `lone` is the codec's error handler for half of a pair."""
    if units.isascii():
        return units
    return "".join(part.encode("utf-16-le", "surrogatepass").decode("utf-16-le", lone) for part in slices_of(units))


def slices_of(units: str) -> Iterator[str]:
    """For work that nothing can interrupt, and that takes seconds on a long text. No slice ends inside a pair."""
    start = 0
    while start < len(units):
        end = start + _SLICE_LENGTH
        if "\udc00" <= units[end : end + 1] <= "\udfff":
            end += 1
        yield units[start:end]
        start = end
        check()


def without_exponent(number: float) -> str:
    """The shortest digits that give the number back, as a template shows them."""
    if number.is_integer() and abs(number) < 2**53:
        return str(int(number))
    if not math.isfinite(number):
        return "NaN" if math.isnan(number) else "Infinity" if number > 0 else "-Infinity"
    return f"{Decimal(repr(number)):f}".removesuffix(".0")


def number_to_string(number: float) -> str:
    if 1e-6 <= abs(number) < 1e21 or number == 0 or not math.isfinite(number):
        return without_exponent(number)
    digits, exponent = repr(number).split("e")
    return f"{digits}e{int(exponent):+d}"


def to_fixed(number: float, digits: int) -> str:
    if not abs(number) < 1e21:
        return number_to_string(number)
    return f"{Decimal(number or 0).quantize(Decimal(1).scaleb(-digits), context=_EXACT):f}"


def divide(left: float, right: float) -> float:
    return left / right if right else left * math.copysign(math.inf, right)


def remainder(left: float, right: float) -> float:
    return math.fmod(left, right) if right and not math.isinf(left) else math.nan


def floor(number: float) -> float:
    return math.copysign(math.floor(number), number) if math.isfinite(number) else number


def ceil(number: float) -> float:
    return -floor(-number)


def round_half_up(number: float) -> float:
    below = floor(number)
    return math.copysign(below + 1, number) if number - below >= 0.5 else below
