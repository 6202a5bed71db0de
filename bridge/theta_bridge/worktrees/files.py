"""Files in and around a tree. An agent may have put links there, so nothing here follows one out of the tree."""

from __future__ import annotations

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import anyio

from theta_interp.source import real_path, reason_of

from ..sandbox.supervisor.folders import remove_folder
from .git import Process, Runner, TreeError, printable, text_of

# Where the file system can clone a file, the copy shares its blocks until one of the two is written.
_COPY = ("/bin/cp", "-cRp") if sys.platform == "darwin" else ("cp", "-a", "--reflink=auto")


def inside(root: Path, name: str | Path) -> Path:
    """`root / name`, which may itself be a link, but lies behind none that leads out of `root`."""
    path = Path(os.path.normpath(root / name))
    if not real_path(path.parent).is_relative_to(root):
        raise TreeError(f"{printable(str(path))} leads out of {root}; remove the link")
    return path


async def copy(run: Runner, source: Path, destination: Path) -> None:
    """Copies a file or a folder. Hard links would let a lane write to the original."""
    destination.parent.mkdir(parents=True, exist_ok=True)
    done = await run(Process([*_COPY, "--", str(real_path(source)), str(destination)], destination.parent))
    if done.code:
        raise TreeError(f"{printable(str(source))} could not be copied into the tree:\n{text_of(done)}")


async def remove(*paths: Path) -> None:
    """Removes files and folders, if they are there."""
    for path in paths:
        if path.is_dir():
            await anyio.to_thread.run_sync(remove_now, path)
        else:
            remove_now(path)


def remove_now(path: Path) -> None:
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    remove_folder(str(path))
    if path.exists():
        shutil.rmtree(path)  # for the reason


def git_folder_of(checkout: Path) -> Path:
    link = checkout / ".git"
    return link if link.is_dir() else checkout / link.read_text("utf-8").removeprefix("gitdir: ").rstrip("\r\n")


@contextmanager
def explained() -> Iterator[None]:
    """Turns a failure of the file system into a `TreeError`."""
    try:
        yield
    except OSError as error:
        name = printable(os.fsdecode(error.filename or "a file"))
        raise TreeError(f"{name} cannot be used: {reason_of(error)}") from None
