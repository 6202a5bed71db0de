"""Regular expressions. RE2 takes time in proportion to the text, so no pattern can hang a run."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache
from time import monotonic
from typing import Any

from ..javascript import from_units, to_units
from ..limits import MAX_PATTERN_SECONDS
from ..pace import check, expect_delay
from .failures import misuse, past_limit
from .text import check_length, joined

_REFERENCE = re.compile(r"\$(\$|&|\d\d?)")
_LONG = 50_000  # characters, in which one search may take a noticeable time


@lru_cache(maxsize=256)
def _compiled(pattern: str) -> Any:
    import re2

    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(_whole(pattern), options)
    except re2.error as error:
        reason = error.args[0].decode(errors="replace")
        raise misuse(
            f"invalid regular expression: {reason}", "look-around and back-references are not supported"
        ) from None


def _whole(units: str) -> str:
    if len(units) > _LONG:
        expect_delay()
    return from_units(units, lone="replace")


def _groups(found: Any) -> list[str | None]:
    return [group and to_units(group) for group in (found.group(0), *found.groups())]


def _matches(whole: str, pattern: str) -> Iterator[Any]:
    deadline, previous = monotonic() + MAX_PATTERN_SECONDS, None
    for found in _compiled(pattern).finditer(whole):
        check()
        if monotonic() > deadline:  # one search is linear, but each of many may look far ahead
            raise past_limit(
                f"finding all matches took longer than the limit of {MAX_PATTERN_SECONDS} s", "split the text"
            )
        if found.span() != previous:  # re2 gives an empty match twice if it had to skip text to find it
            yield found
        previous = found.span()


def search(text: str, pattern: str) -> float:
    found = _compiled(pattern).search(whole := _whole(text))
    return float(len(to_units(whole[: found.start()]))) if found else -1.0


def first_match(text: str, pattern: str) -> list[str | None] | None:
    found = _compiled(pattern).search(_whole(text))
    return _groups(found) if found else None


def all_matches(text: str, pattern: str) -> list[list[str | None]]:
    return [_groups(found) for found in _matches(_whole(text), pattern)]


def replace_matches(text: str, pattern: str, replacement: str) -> str:
    whole, parts, position, length = _whole(text), [], 0, 0
    for found in _matches(whole, pattern):
        parts += [to_units(whole[position : found.start()]), _filled(replacement, _groups(found))]
        position = found.end()
        check_length(length := length + len(parts[-1]))
    return joined([*parts, to_units(whole[position:])])


def _filled(replacement: str, groups: list[str | None]) -> str:
    """As in JavaScript, `$12` is group 1 and a 2 if there is no group 12, and an unknown group stays as written."""

    def meaning(reference: re.Match[str]) -> str:
        name = reference[1]
        if name in "$&":
            return "$" if name == "$" else groups[0] or ""
        for digits in (name, name[0]):
            if 0 < int(digits) < len(groups):
                return (groups[int(digits)] or "") + name[len(digits) :]
        return reference[0]

    return _REFERENCE.sub(meaning, replacement)
