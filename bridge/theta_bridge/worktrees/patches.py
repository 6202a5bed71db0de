"""Git's patches as data, for the rules that look at which lines a lane has changed."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from .git import Git, unquoted

# A large file counts as binary, which keeps the output within bounds.
_SETTINGS = ("--literal-pathspecs", "-c", "core.bigFileThreshold=4m")
_OPTIONS = ("--patch", "--submodule=short")
FIND_MOVES = ("--find-renames", "--no-rename-empty")  # any empty file is like any other
_RANGE = re.compile(r"(\d+)(?:(,0)|,\d+)?")


@dataclass(slots=True)
class Hunk:
    """Its lines have no white space around them."""

    start: int  # how many lines of the old file come before it
    new_start: int
    removed: list[str] = field(default_factory=list)
    added: list[str] = field(default_factory=list)


@dataclass(slots=True)
class Patch:
    """The changes to one file. A binary one has no hunks."""

    path: str
    new_path: str
    is_deleted: bool = False
    hunks: list[Hunk] = field(default_factory=list)
    shown: list[str] = field(default_factory=list)  # the new side's lines that are not blank, each after "+" or " "

    @property
    def removed(self) -> list[str]:
        return [line for hunk in self.hunks for line in hunk.removed]

    @property
    def added(self) -> list[str]:
        return [line for hunk in self.hunks for line in hunk.added]


async def between(git: Git, old: str, new: str, *paths: str) -> dict[str, Patch]:
    options = ("--unified=0", "--no-renames")
    return _parse(await git.read(*_SETTINGS, "diff-tree", *_OPTIONS, *options, old, new, "--", *paths))


async def of_each_commit(git: Git, old: str, new: str) -> list[dict[str, Patch]]:
    """These patches follow a file that is moved, and have the function or class around each change."""
    options = ("--function-context", *FIND_MOVES, "--stdin")
    commits = await git.read("rev-list", new, f"^{old}")
    text = await git.read(*_SETTINGS, "diff-tree", *_OPTIONS, *options, stdin=commits)
    return [_parse(part) for part in re.split(r"(?m)^[0-9a-f]{40,64}\n", text)[1:]]


def _parse(text: str) -> dict[str, Patch]:
    patches: dict[str, Patch] = {}
    for part in re.split(r"(?m)^diff --git ", text)[1:]:
        head, *pieces = re.split(r"(?m)^@@ -", part)
        names = head.partition("\n")[0]
        moved = [*map(unquoted, re.findall(r"(?m)^rename (?:from|to) (.*)", head))]
        path, new_path = moved or [unquoted(names[: len(names) // 2]).removeprefix("a/")] * 2  # both halves are alike
        patch = patches.setdefault(path, Patch(path, new_path))
        patch.is_deleted |= "\ndeleted file mode" in head
        for piece in pieces:
            _add_hunks(patch, piece)
    return patches


def _add_hunks(patch: Patch, piece: str) -> None:
    """Each run of changed lines is a hunk."""
    place, *lines = piece.split("\n")
    old, new = (int(number) - (0 if is_empty else 1) for number, is_empty in _RANGE.findall(place)[:2])
    hunk = None
    for line in lines:
        if line.startswith(("-", "+")):
            if not hunk:
                patch.hunks.append(hunk := Hunk(old, new))
            (hunk.added if line[0] == "+" else hunk.removed).append(line[1:].strip())
        elif line.startswith("\\"):  # a remark on the last line's end
            continue
        else:
            hunk = None
        old, new = old + (line[:1] != "+"), new + (line[:1] != "-")
        if line[1:].strip() and line[0] != "-":
            patch.shown.append(line.rstrip())
