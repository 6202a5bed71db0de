"""The folder of journals. Finished runs move to a folder of their own, so that the others are quickly listed."""

from __future__ import annotations

import os
import re
import shutil
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from ..effects.trees import TREES_FOLDER
from . import events
from .writer import VERSION, JournalError, JournalWriter

KEPT_DAYS = 30
_DAY = 24 * 60 * 60
_ID_BYTES = 5
RUN_ID = re.compile("[0-9a-f]{2}" * _ID_BYTES)


class Store:
    def __init__(self, folder: Path) -> None:
        self._folder, self._finished = folder, folder / "finished"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Store) and other._folder == self._folder

    @classmethod
    def of(cls, agent_dir: Path) -> Store:
        return cls(agent_dir / "theta-runs")

    def start(
        self,
        theta: Path,
        arguments: Mapping[str, object],
        cwd: Path,
        roots: Sequence[Path] = (),
        session: str = "",
        terms: Mapping[str, object] | None = None,
    ) -> JournalWriter:
        writer = JournalWriter(self._folder / f"{os.urandom(_ID_BYTES).hex()}.jsonl", is_new=True)
        try:
            writer.write(
                events.Header,
                version=VERSION,
                theta=str(theta),
                cwd=str(cwd),
                roots=[str(root) for root in roots],
                arguments=dict(arguments),
                session=session,
                terms=dict(terms or {}),
                traceparent=os.environ.get("TRACEPARENT", ""),
            )
        except JournalError:
            writer.close()
            with suppress(OSError):
                writer.path.unlink()
            raise
        return writer

    def unfinished(self) -> list[Path]:
        return _journals(self._folder)

    def all(self) -> list[Path]:
        return _journals(self._folder) + _journals(self._finished)

    def find(self, start_of_id: str) -> Path:
        found = [path for path in self.all() if start_of_id and path.stem.startswith(start_of_id)]
        if not found:
            raise JournalError(f"there is no run `{start_of_id[:40]}`; `theta runs` lists them")
        if len(found) > 1:
            raise JournalError(f"{len(found)} runs have an id that starts with `{start_of_id}`; give more of it")
        return found[0]

    def revive(self, writer: JournalWriter) -> None:
        """Takes a finished run back among the others, since it goes on."""
        with suppress(OSError):
            writer.path = writer.path.rename(self._folder / writer.path.name)

    def retire(self, path: Path) -> None:
        """Puts a finished run away. Once a day, this also deletes the old ones."""
        stamp = self._finished / ".pruned"
        with suppress(OSError):  # a journal that stays where it is does no harm
            self._finished.mkdir(mode=0o700, exist_ok=True)
            path.rename(self._finished / path.name)
            if not stamp.exists() or _age(stamp) > _DAY:
                stamp.touch(0o600)
                for old in _journals(self._finished):
                    if _age(old) > KEPT_DAYS * _DAY:
                        old.unlink()
                        self._forget_trees(old.stem)
                        shutil.rmtree(temp_folder(self._folder.parent, old.stem), ignore_errors=True)

    def _forget_trees(self, run: str) -> None:
        """Deletes what a retry would have made them from, unless a tree had to stay."""
        folder = self._folder.parent / TREES_FOLDER / run
        if folder.is_dir() and not _has_trees(folder):
            shutil.rmtree(folder)

    def abandoned(self) -> list[Path]:
        """The journals of the runs that still have trees, and that nobody has resumed for as long as runs are kept."""
        found = []
        with suppress(OSError):
            for folder in (self._folder.parent / TREES_FOLDER).iterdir():
                journal = self._folder / f"{folder.name}.jsonl"
                if journal.exists() and _age(journal) > KEPT_DAYS * _DAY and _has_trees(folder):
                    found.append(journal)
        return found


def temp_folder(agent_dir: Path, run: str) -> Path:
    """Where `temp_dir()` is. A restart of the machine would empty the system's folder under a run that can resume."""
    return agent_dir / "theta-temp" / run


def _has_trees(folder: Path) -> bool:
    return any(name.isdigit() for name in os.listdir(folder))


def _journals(folder: Path) -> list[Path]:
    try:
        return [folder / name for name in os.listdir(folder) if name.endswith(".jsonl")]
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as error:
        raise JournalError(f"the folder {folder} cannot be read: {error.strerror}") from None


def _age(path: Path) -> float:
    return time.time() - path.stat().st_mtime
