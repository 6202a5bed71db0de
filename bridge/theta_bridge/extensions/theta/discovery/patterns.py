"""Lists of paths with globs, `!` exclusions and `+` and `-` overrides, as in Pi's own settings and manifests."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from theta_bridge.settings import absolute


def is_glob(entry: str) -> bool:
    return any(mark in entry for mark in "*?[{")


@dataclass(frozen=True, slots=True)
class PathList:
    entries: Sequence[str]
    base: Path

    def included(self) -> Iterator[tuple[Path, bool]]:
        """Each path that is asked for, and whether it is written out, as opposed to matched."""
        for entry in self.entries:
            path = absolute(entry.removeprefix("+"), self.base)
            if entry.startswith(("!", "-")):
                continue
            if entry.startswith("+") or not is_glob(entry) or path.exists():
                yield path, True
            else:
                yield from ((match, False) for match in self._matches(entry))

    def searched(self) -> Iterator[Path]:
        """The folders that the globs look into."""
        for entry in self.entries:
            if is_glob(entry) and not entry.startswith(("!", "+", "-")):
                parts = entry.split("/")
                first = next(n for n, part in enumerate(parts) if is_glob(part))
                yield absolute("/".join(parts[:first]), self.base)
                for end in range(first + 1, len(parts)):
                    yield from self._matches("/".join(parts[:end]) + "/")

    def allows(self, file: Path) -> bool:
        """An entry that names a folder holds for the files in it."""
        named = {mark: {absolute(e[1:], self.base) for e in self.entries if e.startswith(mark)} for mark in "+-"}
        if named["-"] & {file, file.parent}:
            return False
        exclusions = [self._pattern(entry[1:]) for entry in self.entries if entry.startswith("!")]
        if not exclusions or named["+"] & {file, file.parent}:
            return True
        from wcmatch import glob

        forms = [
            form for path in (file, file.parent) for form in (os.path.relpath(path, self.base), path.name, str(path))
        ]
        return not glob.globfilter(forms, exclusions, flags=glob.GLOBSTAR | glob.BRACE)

    def _matches(self, entry: str) -> list[Path]:
        from wcmatch import glob

        matches = glob.glob(self._pattern(entry), flags=glob.GLOBSTAR | glob.BRACE, root_dir=self.base)
        return [absolute(match, self.base) for match in sorted(matches)]

    @staticmethod
    def _pattern(entry: str) -> str:
        from wcmatch import glob

        return glob.escape(str(Path.home())) + entry[1:] if entry.startswith("~/") else entry.removeprefix("./")
