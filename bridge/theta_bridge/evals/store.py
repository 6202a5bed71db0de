"""What evals keep: a folder for each variant, and in it one for each run, with its journal and its result.

A folder's name is a digest of the theta, its model and its arguments, so the same command finds the same folders."""

from __future__ import annotations

import json
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from hashlib import sha256
from pathlib import Path
from typing import Any

import msgspec

from theta_interp.budget import NOTHING, Usage
from theta_interp.journal.store import KEPT_DAYS, Store
from theta_interp.locks import try_lock
from theta_interp.packages import agent_dir

from . import EvalError

VERSION = 1


class Result(msgspec.Struct, kw_only=True):
    """How a run has ended."""

    version: int = VERSION
    id: str | None = None
    value: Any = None
    error: str | None = None
    usage: Usage = NOTHING
    seconds: float = 0
    repairs: int = 0
    is_providers_fault: bool = False  # so it has no score, and goes on the next time; `error` has the provider's words


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path, self._result = path, path / "result.json"
        self.patch = path / "changes.patch"  # what the run has changed in its own checkout
        self.inputs = path / "inputs.json"  # what it could have read

    def journal(self) -> Path | None:
        return next(iter(Store(self.path).all()), None)

    def result(self) -> Result | None:
        """A damaged one counts as missing, since the journal gives it again."""
        try:
            given = json.loads(self._result.read_bytes())
            if given["version"] != VERSION:
                found = json.dumps(given["version"])[:20]
                raise EvalError(
                    f"{self._result} has format version {found}, and this Theta reads up to {VERSION}; update Theta"
                )
            return msgspec.convert(given, Result)
        except (FileNotFoundError, ValueError, LookupError, TypeError, msgspec.ValidationError):
            return None

    def keep(self, result: Result) -> None:
        self.path.mkdir(mode=0o700, exist_ok=True)
        self._result.write_text(json.dumps(result, default=msgspec.to_builtins))

    def clear(self) -> None:
        with suppress(FileNotFoundError):
            shutil.rmtree(self.path)


def digest(value: object) -> str:
    return sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:20]


@contextmanager
def held(key: str, *, is_shared: bool = False) -> Iterator[Path]:
    """The folder of a variant or a judge, which is locked meanwhile."""
    folder = _root() / key
    _root().mkdir(mode=0o700, parents=True, exist_ok=True)
    folder.mkdir(mode=0o700, exist_ok=True)
    os.utime(folder)
    handle = os.open(folder, os.O_RDONLY)
    try:
        if not try_lock(handle, is_shared=is_shared):
            raise EvalError("another `theta eval` is running one of these variants; wait for it to end")
        yield folder
    finally:
        os.close(handle)


def prune() -> None:
    """Deletes the variants that no eval has used for as long as journals are kept."""
    for folder in _root().iterdir():
        with suppress(OSError):
            if time.time() - folder.stat().st_mtime > KEPT_DAYS * 24 * 60 * 60:
                shutil.rmtree(folder)


def journal_of(run_id: str) -> Path | None:
    """`run_id` is whole."""
    folders = _root().glob("*/*") if run_id.isalnum() else ()
    return next((path for folder in folders for path in Store(folder).all() if path.stem == run_id), None)


def _root() -> Path:
    return agent_dir().absolute() / "theta-evals"
