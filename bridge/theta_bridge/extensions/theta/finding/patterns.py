"""Lists of paths with globs, `!` exclusions and `+` and `-` overrides, as in Pi's own settings and manifests."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..settings import absolute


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
                from wcmatch import glob

                matches = glob.glob(self._pattern(entry), flags=glob.GLOBSTAR | glob.BRACE, root_dir=self.base)
                yield from ((absolute(match, self.base), False) for match in sorted(matches))

    def searched(self) -> Iterator[Path]:
        """For each glob, the folder in which its search starts."""
        for entry in self.entries:
            if is_glob(entry) and not entry.startswith(("!", "+", "-")):
                parts = entry.split("/")
                yield absolute("/".join(parts[: next(n for n, part in enumerate(parts) if is_glob(part))]), self.base)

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

    @staticmethod
    def _pattern(entry: str) -> str:
        from wcmatch import glob

        return glob.escape(str(Path.home())) + entry[1:] if entry.startswith("~/") else entry.removeprefix("./")
