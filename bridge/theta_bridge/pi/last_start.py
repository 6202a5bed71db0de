"""The record of a start, with which the next `pi -p` sends a plain prompt without waiting for Python.

The shim names the record after all that it tells Python of the session. Python adds the files and folders that it has
looked at. A start that registers a handler leaves no record, since a handler may be a guard.
"""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..atomic import write_whole

_MOST_RECORDS = 100


class StartRecord:
    def __init__(self, path: str | None) -> None:
        """There is no `path` for a session that waits for Python in any case."""
        self.tools: list[dict[str, Any]] = []
        self.rules: list[dict[str, Any]] = []
        self.is_repeatable = True
        self._path = Path(path) if path else None
        self._stamps: dict[str, str] = {}

    def depends_on(self, paths: Iterable[Path | str]) -> None:
        """Makes a change to any of these void the record. Call it before reading them."""
        for path in map(str, paths) if self._path else ():
            try:
                self._stamps[path] = str(os.stat(path).st_ctime_ns)
            except OSError:
                self._stamps[path] = ""

    def save(self) -> None:
        """Writes the record, or removes an earlier one. Without one, the next start is only slower."""
        if not self._path:
            return
        with suppress(OSError):
            if not self.is_repeatable:
                self._path.unlink()
                return
            own = (module for name, module in list(sys.modules.items()) if name.startswith("theta_"))
            self.depends_on(module.__file__ for module in own if module.__file__)
            self._path.parent.mkdir(parents=True, exist_ok=True)
            record = {"stamps": self._stamps, "tools": self.tools, "rules": self.rules}
            write_whole(self._path, json.dumps(record).encode())
            for old in sorted(self._path.parent.iterdir(), key=os.path.getmtime)[:-_MOST_RECORDS]:
                old.unlink()
