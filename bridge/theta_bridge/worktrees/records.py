"""What is remembered of a tree. It lies beside the tree, and outlasts it, so that the tree can be made again."""

from __future__ import annotations

from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from theta_interp.effects.trees import TREES_FOLDER, Merged
from theta_interp.source import real_path

from ..atomic import write_whole
from .access import Access
from .git import Git, Runner, TreeError

VERSION = 2  # in version 1, a tree was a linked worktree; restoring.py converts it
DROPPED = "the target no longer has"  # starts what a merge shows in place of its diff
NO_WORK = "The tree has no work."  # ends the output of a check that has failed on the target itself
Command = str | list[str]


class Conflict(Struct):
    """The tree's state before the target was brought in, and as git then left it."""

    own_work: str  # a commit
    brought_in: str
    marked: str = ""  # git's id for all the files, with their markers


class Update(Struct):
    """A time when the target was brought into a tree that had unmerged work."""

    base: str  # the commit of the target that the lane had until then
    own_work: str  # the lane's commit if there was a conflict, or else `base`


class Record(Struct, kw_only=True):
    version: int = VERSION
    # Only an open tree holds work. The folder of any other may be half made or half removed.
    state: Literal["making", "open", "closed"] = "making"
    step: str  # that asked for it
    root: str
    subfolder: str  # where its caller stood in the repository
    branch: str  # in the tree, and in the person's repository, where it keeps work that has not landed

    setup: Command | None
    check: Command | None = None
    timeout: float | None = None
    protect: list[str] | None = None
    unmet_check: tuple[str, Command] | None = None  # the step and the check of a `merge` that has not landed its work
    baseline: str = ""  # stands for the check that has passed on the untouched base

    repository: str  # the person's git folder, the one that all their worktrees share
    checkout: str  # where the target is checked out, if anywhere: the person's, or the tree that the caller was in
    origin: str = ""  # the person's checkout
    target: str  # a branch's full name, or "HEAD"
    is_target_named: bool = False  # by the program

    installed_for: str = ""  # the commit that the person's dependencies go with: their HEAD, as the run found it
    needs_setup: bool = False  # it lacks its dependencies
    hooks: str = ""  # the folder of its hooks, as git gave it before any agent worked there
    provided: list[str] = []  # the ignored files that it had by then

    start: str = ""  # its base
    settled: str  # the latest commit of the tree that holds no unmerged work
    brought_in: str  # the latest commit of the target that the tree has, or its base
    is_on_target: bool  # whether `brought_in` is a commit of the target
    tip: str = ""  # the latest commit of the tree that the repository has on `branch`
    earlier_tip: str = ""  # which a kill may have left there instead
    # While git writes in the tree: the commit that holds all the work, to go back to after a kill.
    safe_commit: str = ""
    conflicts: dict[str, str] = {}  # the files in conflict, each with its size and time as git left it
    conflict: Conflict | None = None
    refused: tuple[str, str] | None = None  # the commit that was last turned back, and `brought_in` as it then was
    left_out: list[str] = []  # those of `side_branches` that have been made since its work last landed
    is_work_missing: bool = False  # its folder or its commits were deleted
    updates: list[Update] = []  # since its work last landed
    side_branches: dict[str, str] = {}  # the commits that agents made apart from `branch`, by their branches
    refs_stamp: str = ""  # the size and time of its `packed-refs`, as it was made
    ignored: list[str] = []  # the new files that git ignores, which are set aside while the tree is closed

    landing: tuple[str, Merged] | None = None  # the step that last went to advance the target, and its result
    offered: str = ""  # the commit of the tree that it was to land
    landed: dict[str, str] = {}  # the commit of each step that has
    lost: list[str] = []  # those of the steps whose commits a later checkout lacked
    is_merged: bool = False  # its last merge landed, or found nothing to land

    def __post_init__(self) -> None:
        self.origin, self.start = self.origin or self.checkout, self.start or self.settled

    def settle(self, commit: str) -> None:
        """Notes that the work has landed."""
        self.settled, self.updates, self.refused, self.left_out, self.is_work_missing = commit, [], None, [], False

    @property
    def path(self) -> Path:
        return Path(self.root, self.subfolder)

    @property
    def ref(self) -> str:
        return f"refs/heads/{self.branch}"

    @property
    def run_folder(self) -> Path:
        return Path(self.root).parent

    @property
    def set_aside(self) -> Path:
        return Path(f"{self.root}.ignored")

    @property
    def is_nested(self) -> bool:
        """Whether its target is a branch of another tree."""
        return self.checkout != self.origin

    def access(self, root: str | Path | None = None) -> Access:
        """The access of this tree, or of another of the same repository."""
        return Access(Path(root or self.root), Path(self.origin), (Path(self.repository),))

    def git(self, run: Runner, root: str | Path | None = None) -> Git:
        """Git in this tree, or in another of the same repository."""
        return Git(run, Path(root or self.root), access=self.access(root))

    def home(self, run: Runner) -> Git:
        """Git in the person's repository."""
        return Git(run, Path(self.origin if Path(self.origin, ".git").exists() else self.repository))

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
    if record.version > VERSION:
        raise TreeError(f"{path} has format version {record.version}, and this Theta reads {VERSION}; update Theta")
    return record
