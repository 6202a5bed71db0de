"""A command's output in bounded memory. Work is done for each chunk where it can be, and not for each line."""

from __future__ import annotations

import json
import math
import re
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from .words import cut, figure

KEPT_LINES = 200
_LINE_LENGTH = 4096
_LINE_BYTES = 4 * (_LINE_LENGTH + 2)  # whatever is cut to this still has too many characters
_FIELDS = ("current", "total", "message")
_PROGRESS = re.compile(rb'"progress"\s*:\s*\{')
_parse_json = json.JSONDecoder(parse_int=float).decode


@dataclass(frozen=True, slots=True)
class Progress:
    current: float | None = None
    total: float | None = None
    message: str | None = None

    @classmethod
    def from_json(cls, given: object) -> Progress | None:
        """Reads a progress report. None unless it has a field, and each is of the right type."""
        if not isinstance(given, dict):
            return None
        fields = {name: given[name] for name in _FIELDS if name in given}
        numbers = [value for name, value in fields.items() if name != "message"]
        are_finite = all(type(number) in (int, float) and math.isfinite(number) for number in numbers)
        return cls(**fields) if fields and are_finite and isinstance(fields.get("message", ""), str) else None

    def merged(self, newer: Progress) -> Progress:
        return replace(self, **{name: value for name in _FIELDS if (value := getattr(newer, name)) is not None})

    @property
    def brief(self) -> str:
        return self._percentage or str(self)

    @property
    def _percentage(self) -> str:
        if self.current is None or self.total is None or self.total <= 0:
            return ""
        return f"{figure((self.current / self.total * 100 + 0.5) // 1)}%"

    def __str__(self) -> str:
        current, total = ("?" if number is None else figure(number) for number in (self.current, self.total))
        if self.total is None:
            amount = "" if self.current is None else current
        else:
            amount = f"{self._percentage} ({current}/{total})" if self._percentage else f"{current}/{total}"
        return " · ".join(filter(None, (amount, cut(self.message or "", 200))))


class Output:
    def __init__(self) -> None:
        self.count = 0
        self.progress = Progress()
        self._kept: deque[bytes] = deque(maxlen=KEPT_LINES)

    def last(self, number: int) -> list[str]:
        return [_decode(line) for line in list(self._kept)[-number:]]

    def stream(self) -> Callable[[bytes], None]:
        """Gives a function that takes the chunks of one stream, and an empty one at its end."""
        unfinished = b""

        def take(chunk: bytes) -> None:
            nonlocal unfinished
            whole, newline, rest = (chunk or b"\n").rpartition(b"\n")
            if newline:
                self._add(unfinished + whole + newline)
                unfinished = b""
            unfinished += rest[: _LINE_BYTES - len(unfinished)]

        return take

    def _add(self, block: bytes) -> None:
        block = (block.replace(b"\r\n", b"\n") if b"\r" in block else block).lstrip(b"\n")
        while b"\n\n" in block:
            block = block.replace(b"\n\n", b"\n")
        self.count += block.count(b"\n")
        self._kept.extend(line[:_LINE_BYTES] for line in block.rsplit(b"\n", KEPT_LINES + 1)[-KEPT_LINES - 1 : -1])
        if b"{" in block and _PROGRESS.search(block):
            self.progress = self.progress.merged(Progress(**{name: _newest(name, block) for name in _FIELDS}))


def _newest(field: str, block: bytes) -> Any:
    """A field of the last progress line that has it. Looking from the end spares parsing the lines before."""
    start = len(block)
    while (found := block.rfind(f'"{field}"'.encode(), 0, start)) >= 0:
        start = block.rfind(b"\n", 0, found) + 1
        line = block[start : block.index(b"\n", found)]
        if line.lstrip().startswith(b"{") and _PROGRESS.search(line):
            with suppress(ValueError, RecursionError):
                progress = Progress.from_json(_parse_json(_decode(line)).get("progress"))
                if (value := getattr(progress, field, None)) is not None:
                    return value
    return None


def _decode(line: bytes) -> str:
    text = line.decode(errors="replace")
    return text if len(text) <= _LINE_LENGTH else f"{text[:_LINE_LENGTH]}... [truncated]"
