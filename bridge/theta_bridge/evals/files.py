"""Notices that a file, a folder or the project has changed from one eval to the next."""

from __future__ import annotations

import os
import stat
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cached_property
from hashlib import sha256
from itertools import islice
from pathlib import Path

import msgspec

from theta_interp.packages import agent_dir
from theta_interp.source import real_path

from ..atomic import write_whole
from .store import digest

_MOST_FILES = 500_000
_MOST_READ_BYTES = 2**20  # a larger file is known by its size and time, and so is a dependency
_DEPENDENCIES = frozenset(("node_modules", ".venv", "venv", ".tox", "target"))
_CACHES = frozenset(("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".cache", ".DS_Store"))
_OF_GIT = ("HEAD", "refs", "packed-refs", "config")  # the rest follows from these, or changes at any `git status`


def digest_of(path: Path) -> str:
    """The digest of a file, or of all in a folder. It is empty for what does not exist."""
    files = {name: _stamp(name, status) for name, status in _files_at(str(path))}
    return digest(files) if files else ""


def changed_at(path: Path) -> float:
    return max((status.st_ctime for _, status in _files_at(str(path))), default=0)


class _Record(msgspec.Struct):
    """The project's files as a variant's latest eval left them."""

    edition: str  # stays for as long as only the runs themselves write there
    files: dict[str, str]
    outputs: set[str] = set()  # the files that appeared while an eval ran


class Project:
    """The repository that an eval runs in, or else its folder. A command may read any file there."""

    def __init__(self, cwd: Path, own_files: Collection[Path], parts: Collection[Path] | None = None) -> None:
        """`own_files` are the eval's thetas, cases and page. They count only for a run that names them.

        `parts` are the only files and folders that runs can reach, if that is not all of them.
        """
        self.root = next((each for each in (cwd, *cwd.parents) if os.path.exists(each / ".git")), cwd)
        self._parts = [self.root] if parts is None else parts
        self._own = {str(real_path(path)) for path in own_files}
        self._records: dict[Path, _Record] = {}
        self._stamps: dict[tuple[str, int, int], str] = {}  # so that the second look reads only what has changed
        self.written: dict[Path, set[str]] = {}  # while a variant's evals ran, by its folder; `close` fills it
        self.changes: dict[Path, str] = {}  # one file that has changed, by the folder of a variant

    def covers(self, path: Path) -> bool:
        return any(map(path.is_relative_to, self._parts)) and str(path) not in self._own

    def open(self, home: Path) -> str:
        """The edition of the files for the variant that has this folder."""
        if home not in self._records:
            record = _Record(os.urandom(10).hex(), self._at_start)
            with suppress(OSError, msgspec.DecodeError):
                earlier = msgspec.json.decode((home / "files.json").read_bytes(), type=_Record)
                if changed := self._differences(earlier.files, self._at_start):
                    self.changes[home] = min(changed)
                else:
                    record.edition, record.outputs = earlier.edition, earlier.outputs
            self._records[home] = record
            write_whole(home / "files.json", msgspec.json.encode(record))
        return self._records[home].edition

    def close(self) -> None:
        """Notes what the runs have written, or an eval whose runs leave files could never go on where it stopped."""
        now = self._look() if self._records else {}
        for home, record in self._records.items():
            record.outputs |= now.keys() - record.files.keys()
            changed = self._differences(record.files, now)
            self.written[home] = {name for name in changed | record.outputs if "/.git/" not in name}
            if changed <= record.outputs:
                record.files = now
                write_whole(home / "files.json", msgspec.json.encode(record))

    @cached_property
    def changed_at(self) -> float:
        return max((status.st_ctime for _, status in self._files()), default=0)

    @cached_property
    def _at_start(self) -> dict[str, str]:
        return self._look()

    def _look(self) -> dict[str, str]:
        files = {}
        for name, status in self._files():
            state = name, status.st_size, status.st_ctime_ns
            self._stamps[state] = self._stamps.get(state) or _stamp(name, status)
            files[os.fsencode(name).decode(errors="replace")] = self._stamps[state]
        if len(files) >= _MOST_FILES:  # nothing can be said of the rest
            files[f"one of more than {_MOST_FILES:,} files"] = os.urandom(10).hex()
        return files

    def _files(self) -> Iterator[tuple[str, os.stat_result]]:
        """The project's files, without those that this command's output goes to."""
        outputs = {(status.st_dev, status.st_ino) for status in map(os.fstat, (1, 2))}
        found = (each for part in self._parts if part.name not in _CACHES for each in _files_at(str(part)))
        for name, status in islice(found, _MOST_FILES + len(self._own) + 2):
            if (status.st_dev, status.st_ino) in outputs:
                self._own.add(name)
            elif name not in self._own:
                yield name, status

    def _differences(self, before: dict[str, str], now: dict[str, str]) -> set[str]:
        return {name for name, _ in before.items() ^ now.items()} - self._own


def _files_at(start: str) -> Iterator[tuple[str, os.stat_result]]:
    """Links are followed, and each folder is entered once."""
    pending = [start]
    entered = {str(real_path(agent_dir()))} - {start}  # the eval itself writes there
    while pending:
        name = pending.pop()
        with suppress(OSError, ValueError):
            status = os.stat(name)
            if stat.S_ISREG(status.st_mode):
                yield name, status
            elif stat.S_ISDIR(status.st_mode) and (real := os.path.realpath(name)) not in entered:
                entered.add(real)
                inside = _OF_GIT if name.endswith("/.git") else sorted(set(os.listdir(name)) - _CACHES)
                pending += (os.path.join(name, each) for each in inside)


def _stamp(name: str, status: os.stat_result) -> str:
    if status.st_size > _MOST_READ_BYTES or not _DEPENDENCIES.isdisjoint(name.split("/")):
        return f"{status.st_size}@{status.st_mtime_ns}"
    try:
        return sha256(Path(name).read_bytes()).hexdigest()[:20]
    except OSError:
        return "unreadable"
