"""Finds where a lane, in mending its work, has undone what others landed meanwhile, or its own side of a conflict.

Keeping both sides passes, and so does writing something new in their place. Keeping only one side does not.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from . import patches
from .git import Git, printable
from .patches import Hunk, Patch
from .records import Update

UNDOES = "This work undoes what others have landed on the target since it began."
SUPERSEDED = "superseded"  # the branch by which a lane says that the target does the job of its side
_MOST_REPLACED = 4  # lines of one side that one new line may stand for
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


async def abandoned(git: Git, update: Update, target: str) -> dict[str, list[str]]:
    """What the staged work takes back of the lane's own side of a conflict, in the form that `undone` gives."""
    if update.own_work == update.base or await git.lacking([update.base, update.own_work]):
        return {}
    contents = await git.read_hash("write-tree")
    own = await patches.between(git, update.base, update.own_work)
    theirs = await patches.between(git, update.base, target, *own)
    mends = await patches.between(git, update.own_work, contents)
    work = await patches.between(git, target, contents)
    added = {line for patch in mends.values() for line in patch.added}
    moved = added & {line for patch in mends.values() for line in patch.removed}
    written = added & {line for patch in work.values() for line in patch.added}
    found = {}
    for path in (path for path in own if path in theirs and path in mends):
        if theirs[path].is_deleted or own[path].is_deleted:  # only one side can stay, and the lane has chosen
            continue
        hunks = [hunk for hunk in own[path].hunks if any(_meet(hunk, other) for other in theirs[path].hunks)]
        if lines := [*_undone_in(replace(own[path], hunks=hunks), mends[path], written, moved)]:
            found[path] = lines
    return found


def explain_undone(found: dict[str, list[str]]) -> str:
    advice = "Keep the target's changes beside yours, or write a version that does the job of both."
    return _explain(UNDOES, found, f"{advice} `git diff HEAD` shows what would land.")


def explain_abandoned(found: dict[str, list[str]], own_work: str) -> str:
    advice = (
        "Keep your changes beside the target's, or write a version that does the job of both. Only if the target "
        f"already does all that those lines did, say so with `git branch -f {SUPERSEDED} {own_work}`, which keeps them."
    )
    return _explain("This work has lost its own side of a conflict, so only the rest of it would land.", found, advice)


def _explain(fault: str, found: dict[str, list[str]], advice: str) -> str:
    parts = [fault]
    for path, lines in found.items():
        shown = [line[:_MOST_CHARACTERS] for line in lines[:_MOST_LINES]] + ["…"] * (len(lines) > _MOST_LINES)
        parts.append("\n".join([f"In {printable(path)}, it drops (-) or brings back (+) these lines:", *shown]))
    return "\n\n".join([*parts, advice])


def _meet(one: Hunk, other: Hunk) -> bool:
    """Whether two changes to the same file overlap or touch, which git takes for a conflict."""
    return one.start <= other.start + len(other.removed) and other.start <= one.start + len(one.removed)


def _undone_in(theirs: Patch, work: Patch, written: set[str], moved: set[str]) -> Iterator[str]:
    """What `work` takes back of the changes before it. `written` has the lines that the lane wrote in mending."""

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
    """False where the side that stays already had the other's change, as `f(a, b, c)` has that of `f(a, b)`."""
    old = _words(line for each in theirs for line in each.removed)
    target = _words(line for each in theirs for line in each.added)
    before, after = _words(own.removed), _words(own.added)
    return old == target or bool((target - old) & (before - after) or (old - target) & (after - before))


def _words(lines: Iterable[str]) -> Counter[str]:
    return Counter(re.findall(r"\w+|\S", "\n".join(lines)))
