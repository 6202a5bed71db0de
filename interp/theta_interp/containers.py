"""Arrays and maps that never change, and still grow in the time for what is added.

Each is a view of the start of a buffer that only ever gets longer. The newest view extends the buffer, and the older
ones do not see that. Any other view has to copy first.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator
from itertools import islice
from typing import Any

from .pace import paced

_SHORT = 32  # a copy of so few is quicker than a view
_REMOVED = object()


class Prefix:
    """An array that `append`, `concat` or `...` has made. Every other array is a `list`."""

    __slots__ = ("buffer", "length")

    def __init__(self, buffer: list[Any]) -> None:
        self.buffer, self.length = buffer, len(buffer)

    def __len__(self) -> int:
        return self.length

    def __iter__(self) -> Iterator[Any]:
        return islice(self.buffer, self.length)

    def __getitem__(self, key: int | slice) -> Any:
        """An index must be within the length."""
        if isinstance(key, slice):
            start, end, _ = key.indices(self.length)
            return self.buffer[start:end]
        return self.buffer[key]


Array = list[Any] | Prefix
ARRAYS = (list, Prefix)


def extended(items: Array, more: Array) -> Array:
    if len(items) < _SHORT:
        return [*items, *more]
    buffer = items.buffer if isinstance(items, Prefix) and len(items.buffer) == items.length else items[:]
    buffer.extend(more)
    return Prefix(buffer)


class Map:
    """Its buffer is a log of changes, with the positions in it of each key's."""

    __slots__ = ("_end", "_log", "_positions", "_size")

    def __init__(self, entries: dict[str, Any]) -> None:
        self._log = list(entries.items())
        self._positions = {key: [position] for position, key in enumerate(paced(entries))}
        self._end = self._size = len(entries)

    def __len__(self) -> int:
        return self._size

    def __contains__(self, key: str) -> bool:
        return self.get(key, _REMOVED) is not _REMOVED

    def get(self, key: str, default: Any = None) -> Any:
        positions = self._positions.get(key, ())
        seen = bisect_left(positions, self._end)
        value = self._log[positions[seen - 1]][1] if seen else _REMOVED
        return default if value is _REMOVED else value

    def entries(self) -> dict[str, Any]:
        entries: dict[str, Any] = {}
        for key, value in paced(islice(self._log, self._end)):
            if value is _REMOVED:
                del entries[key]
            else:
                entries[key] = value
        return entries

    def set(self, key: str, value: Any) -> Map:
        is_mostly_history = self._end > 2 * self._size + _SHORT
        base = Map(self.entries()) if self._end < len(self._log) or is_mostly_history else self
        changed = Map.__new__(Map)
        changed._size = base._size - (key in base) + (value is not _REMOVED)
        changed._log, changed._positions, changed._end = base._log, base._positions, base._end + 1
        base._log.append((key, value))
        base._positions.setdefault(key, []).append(base._end)
        return changed

    def remove(self, key: str) -> Map:
        return self.set(key, _REMOVED) if key in self else self
