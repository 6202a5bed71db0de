"""Git's patches as data, for the rules that look at which lines a lane has changed."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from .git import Git, unquoted

# A large file counts as binary, which keeps the output within bounds.
_SETTINGS = ("--literal-pathspecs", "-c", "core.bigFileThreshold=4m")
_OPTIONS = ("--patch", "--unified=0", "--no-renames", "--submodule=short")
_HUNK = re.compile(r"@@ -(\d+)(,0)?")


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
    is_deleted: bool = False
    hunks: list[Hunk] = field(default_factory=list)

    @property
    def removed(self) -> list[str]:
        return [line for hunk in self.hunks for line in hunk.removed]

    @property
    def added(self) -> list[str]:
        return [line for hunk in self.hunks for line in hunk.added]


async def between(git: Git, old: str, new: str, *paths: str) -> dict[str, Patch]:
    return _parse(await git.read(*_SETTINGS, "diff-tree", *_OPTIONS, old, new, "--", *paths))


async def of_each_commit(git: Git, old: str, new: str) -> list[dict[str, Patch]]:
    text = await git.read(
        *_SETTINGS, "diff-tree", *_OPTIONS, "--stdin", stdin=await git.read("rev-list", new, f"^{old}")
    )
    return [_parse(part) for part in re.split(r"(?m)^[0-9a-f]{40,64}\n", text)[1:]]


def _parse(text: str) -> dict[str, Patch]:
    patches: dict[str, Patch] = {}
    for part in re.split(r"(?m)^diff --git ", text)[1:]:
        names, *lines = part.split("\n")
        path = unquoted(names[: len(names) // 2]).removeprefix("a/")  # both halves name the same file
        patch, growth = patches.setdefault(path, Patch(path)), 0
        for line in lines:
            if found := _HUNK.match(line):
                growth += len(patch.hunks[-1].added) - len(patch.hunks[-1].removed) if patch.hunks else 0
                start = int(found[1]) - (0 if found[2] else 1)
                patch.hunks.append(Hunk(start, start + growth))
            elif not patch.hunks:
                patch.is_deleted |= line.startswith("deleted file mode")
            elif line.startswith(("-", "+")):
                (patch.hunks[-1].added if line[0] == "+" else patch.hunks[-1].removed).append(line[1:].strip())
    return patches
