"""Finds where a lane, in mending its work, has undone what others landed meanwhile.

Keeping both sides passes, and so does writing something new in their place. Keeping only the lane's side does not.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from . import patches
from .git import Git, printable
from .patches import Hunk, Patch
from .records import Update

UNDOES = "This work undoes what others have landed on the target since it began."
_MOST_REPLACED = 4  # lines of the target's that one new line may stand for
_MOST_LINES, _MOST_CHARACTERS = 10, 200  # shown for each file, and for each line


async def undone(git: Git, updates: Sequence[Update], target: str) -> dict[str, list[str]]:
    """What the staged work takes back of the target's changes, as lines of a patch, by file."""
    contents = await git.read_hash("write-tree")
    work = await patches.between(git, target, contents)
    lacking = await git.lacking({commit for update in updates for commit in (update.base, update.own_work)})
    added = {line for patch in work.values() for line in patch.added}
    removed = {line for patch in work.values() for line in patch.removed}
    moved_files = {change.new_object for change in await git.changes(target, contents) if change.kind == "A"}
    found: dict[str, list[str]] = {}
    for update in (each for each in updates if lacking.isdisjoint((each.base, each.own_work))):
        changes = await git.changes(update.base, target)
        both = [change.path for change in changes if change.path in work and change.new_object not in moved_files]
        if not both:
            continue
        theirs = await patches.between(git, update.base, target, *both)
        mends = await patches.between(git, update.own_work, contents, *both)
        for path in both:
            was_in_conflict = update.own_work != update.base and path not in mends
            if was_in_conflict and (theirs[path].is_deleted or work[path].is_deleted):
                continue  # only one side can stay, as of a binary file, and the lane has chosen
            written = {*mends[path].added} - {*mends[path].removed} if path in mends else set()
            if lines := [*_undone_in(theirs[path], work[path], written, added & removed)]:
                found[path] = lines
    return found


def explain(found: dict[str, list[str]]) -> str:
    parts = [UNDOES]
    for path, lines in found.items():
        shown = [line[:_MOST_CHARACTERS] for line in lines[:_MOST_LINES]] + ["…"] * (len(lines) > _MOST_LINES)
        parts.append("\n".join([f"In {printable(path)}, it drops (-) or brings back (+) these lines:", *shown]))
    advice = "Keep the target's changes beside yours, or write a version that does the job of both."
    return "\n\n".join([*parts, f"{advice} `git diff HEAD` shows what would land."])


def _undone_in(theirs: Patch, work: Patch, written: set[str], moved: set[str]) -> Iterator[str]:
    """`written` has the lines that the lane has written since it got the target's changes."""

    def counts(line: str) -> bool:
        return line not in moved and bool(re.search(r"\w", line))

    for own in work.hunks:
        end = own.start + len(own.removed)
        near = [
            each for each in theirs.hunks if each.new_start <= end and own.start <= each.new_start + len(each.added)
        ]
        gained = {each.new_start + number for each in near for number in range(len(each.added))}
        lost = {line for each in near for line in each.removed}
        dropped = [f"- {line}" for at, line in enumerate(own.removed, own.start) if at in gained and counts(line)]
        revived = [f"+ {line}" for line in own.added if line in lost and counts(line)]
        new = [line for line in own.added if line in written and line not in lost and re.search(r"\w", line)]
        if len(dropped + revived) > _MOST_REPLACED * len(new) and _takes_words_back(near, own):
            yield from dropped + revived


def _takes_words_back(theirs: Sequence[Hunk], own: Hunk) -> bool:
    """False where the lane's side already had the target's change, as `f(a, b, c)` has that of `f(a, b)`."""
    old = _words(line for each in theirs for line in each.removed)
    target = _words(line for each in theirs for line in each.added)
    before, after = _words(own.removed), _words(own.added)
    return old == target or bool((target - old) & (before - after) or (old - target) & (after - before))


def _words(lines: Iterable[str]) -> Counter[str]:
    return Counter(re.findall(r"\w+|\S", "\n".join(lines)))
