"""What is remembered of a tree. It lies beside the tree, and outlasts it, so that a retry can make the tree again."""

from __future__ import annotations

from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from theta_interp.effects.trees import TREES_FOLDER, Merged
from theta_interp.source import real_path

from .access import Access
from .git import TreeError

VERSION = 1


class Record(Struct, kw_only=True):
    version: int = VERSION
    # Only an open tree holds work. The folder of any other may be half made or half removed.
    state: Literal["making", "open", "closed"] = "making"
    step: str  # that asked for it
    root: str
    subfolder: str  # where its caller stood in the repository
    branch: str
    setup: str | list[str] | None
    needs_setup: bool = False  # it has been made again
    repository: str  # git's own folder, which all worktrees share
    checkout: str  # the caller's
    target: str  # the full name of the branch that the caller was on, or "HEAD"
    settled: str  # the latest commit of the tree that holds no unmerged work
    brought_in: str  # the latest commit of the target that the tree has, or its base
    is_on_target: bool  # whether `brought_in` is a commit of the target
    tip: str = ""  # where the branch stood when the tree was removed
    # While git or a check writes in the tree: the commit that holds all the work, to go back to after a kill.
    safe_commit: str = ""
    conflicts: dict[str, str] = {}  # the files in conflict, each with its size and time as git left it
    landing: tuple[str, Merged] | None = None  # the step that last went to advance the target, and its result

    @property
    def path(self) -> Path:
        return Path(self.root, self.subfolder)

    @property
    def ref(self) -> str:
        return f"refs/heads/{self.branch}"

    def home(self) -> Path:
        """Where git is asked about the repository as a whole."""
        return Path(self.checkout if Path(self.checkout, ".git").exists() else self.repository)

    def git_folder(self) -> Path:
        """The one that belongs to this tree alone."""
        return git_folder_of(Path(self.root))

    def access(self) -> Access:
        return Access(Path(self.root), Path(self.checkout), (Path(self.repository),))

    def save(self) -> None:
        write_whole(Path(f"{self.root}.json"), msgspec.json.encode(self))


def records_in(folder: Path) -> list[Record]:
    """The oldest first."""
    paths = sorted(folder.glob("*.json"), key=lambda path: (len(path.name), path.name))
    return [_read(path) for path in paths]


def record_at(trees: Path, path: Path) -> Record | None:
    """The record of the tree in which `path` lies. `trees` has a folder for each run."""
    parts = path.relative_to(trees).parts[:2] if path.is_relative_to(trees) else ()
    file = Path(f"{trees.joinpath(*parts)}.json")
    return _read(file) if len(parts) == 2 and file.exists() else None


def access_at(agent_dir: Path, folder: Path) -> Access | None:
    """The access of the tree in which `folder` lies. Raises `TreeError` if that tree's record is damaged."""
    record = record_at(real_path(agent_dir / TREES_FOLDER), real_path(folder))
    return record.access() if record else None


def _read(path: Path) -> Record:
    try:
        record = msgspec.json.decode(path.read_bytes(), type=Record)
    except msgspec.DecodeError as error:
        raise TreeError(f"{path} is damaged: {error}") from None
    if record.version != VERSION:
        raise TreeError(f"{path} has format version {record.version}, and this Theta reads {VERSION}; update Theta")
    return record


def git_folder_of(checkout: Path) -> Path:
    link = checkout / ".git"
    return link if link.is_dir() else checkout / link.read_text("utf-8").removeprefix("gitdir: ").rstrip("\r\n")


def write_whole(path: Path, content: bytes) -> None:
    draft = path.with_suffix(".new")
    draft.write_bytes(content)
    draft.replace(path)
