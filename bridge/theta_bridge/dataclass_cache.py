"""Keeps the compiled methods of dataclasses beside the package's bytecode.

`dataclasses` writes each class's methods as text and compiles them at every start, which takes a fifth of the time
that Pi waits for Python. The text is the key, so no entry can be stale.
"""

from __future__ import annotations

import dataclasses
import marshal
from contextlib import suppress
from importlib.util import cache_from_source
from types import CodeType
from typing import Any

from .atomic import write_whole

_MOST_ENTRIES = 1000  # those of earlier versions pile up, and all are read at each start


class DataclassCache:
    def __init__(self) -> None:
        self._path = cache_from_source(__file__).replace(".pyc", ".methods")
        try:
            with open(self._path, "rb") as file:
                self._kept: dict[str, CodeType] = marshal.loads(file.read())
        except (OSError, EOFError, ValueError, TypeError):
            self._kept = {}
        self._used: dict[str, CodeType] = {}

    def install(self) -> None:
        """Gives the module an `exec` of its own, which it finds before the built-in one."""
        vars(dataclasses)["exec"] = self._exec

    def _exec(self, text: str, *namespaces: Any) -> None:
        code = self._kept.get(text) or compile(text, "<string>", "exec", dont_inherit=True)
        self._used[text] = code
        exec(code, *namespaces)

    def save(self) -> None:
        if self._used.keys() <= self._kept.keys():
            return
        entries = self._kept | self._used if len(self._kept) < _MOST_ENTRIES else self._used
        with suppress(OSError):
            write_whole(self._path, marshal.dumps(entries))
