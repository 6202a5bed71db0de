"""Remembers where a journal holds a secret, so that it is masked after its variable has changed or gone.

Only places are kept, so no secret is stored a second time, and none outlasts its journal."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path

from .packages import agent_dir

_HEAD = 6


class Watch:
    """Looks for secrets in the lines that are written to one journal."""

    def __init__(self, journal: Path, names: Mapping[str, str]) -> None:
        """`names` has the name of each secret, by every spelling of it."""
        self._journal = journal
        self._unseen: dict[bytes, dict[bytes, str]] = {}  # by how they start, which most spellings share
        for spelling, name in names.items():
            written = json.dumps(spelling)[1:-1].encode()
            self._unseen.setdefault(written[:_HEAD], {})[written] = name

    def see(self, line: bytes, file: int) -> None:
        """Takes the line that is about to be added to the open journal."""
        for spellings in [each for head, each in self._unseen.items() if head in line]:
            for written in [each for each in spellings if each in line]:
                start = os.fstat(file).st_size + line.index(written)
                self._note([spellings.pop(written), str(self._journal.absolute()), start, len(written)])

    def _note(self, sighting: list[str | int]) -> None:
        with suppress(OSError):
            _folder().mkdir(mode=0o700, exist_ok=True)
            with open(_folder() / self._journal.name, "a", opener=partial(os.open, mode=0o600)) as file:
                print(json.dumps(sighting), file=file)


def sighted() -> Iterator[tuple[str, str]]:
    """The name and the text of each secret that a journal holds. Notes on journals that are gone are deleted."""
    for notes in sorted(_folder().glob("*.jsonl")):
        with suppress(OSError, ValueError, TypeError):
            for name, first_path, start, length in map(json.loads, notes.read_text().splitlines()):
                written = _bytes_of(Path(first_path), start, length)
                if written is None:
                    notes.unlink()
                    break
                with suppress(ValueError):
                    yield name, json.loads(b'"' + written + b'"')


def _bytes_of(journal: Path, start: int, length: int) -> bytes | None:
    """A journal moves to `finished`, and back if its run goes on."""
    folder = journal.parent.parent if journal.parent.name == "finished" else journal.parent
    for each in (folder, folder / "finished", folder):
        with suppress(FileNotFoundError), (each / journal.name).open("rb") as file:
            return os.pread(file.fileno(), length, start)
    return None


def _folder() -> Path:
    return agent_dir() / "theta-secrets"
