"""Reads git's account of a checklist: which tasks have landed, and what people have done to the ticks."""

from __future__ import annotations

import re
from collections import Counter
from typing import NamedTuple

TASK_TRAILER = re.compile(r"(?m)^Theta-Task: *(\S.*?)\s*$")
_CHANGED_BOX = re.compile(r"(?m)^([-+])[^\[\n]*\[([ xX])\].*")


class Edits(NamedTuple):
    """What people have done to a list, by the `box_text` of each item."""

    ticked: set[str]
    withdrawn: Counter[str]  # how often it has lost its tick, or been deleted

    @classmethod
    def of(cls, patches: str) -> Edits:
        """A line that one patch both removes and adds has only been moved."""
        edits = cls(set(), Counter())
        for patch in re.split(r"(?m)^diff ", patches):
            boxes, ticks = Counter[str](), Counter[str]()
            for line in _CHANGED_BOX.finditer(patch):
                words, change = box_text(line[0]), 1 if line[1] == "+" else -1
                boxes[words] += change
                ticks[words] += 0 if line[2] == " " else change
            edits.ticked.update(words for words in boxes if ticks[words] > 0)
            edits.withdrawn.update(words for words in boxes if min(boxes[words], ticks[words]) < 0)
        return edits


def box_text(line: str) -> str:
    """The words after a line's box."""
    return " ".join(line.partition("]")[2].split())


def landings_in(log: str) -> dict[str, list[bool]]:
    """Whether each landing of a task stands, newest first. The log is that of `git log -z --format=%H%n%B`."""
    commits = {name: message for name, _, message in (each.partition("\n") for each in log.split("\0"))}
    landings: dict[str, list[bool]] = {}
    reverted: set[str] = set()  # hashes, or subjects where a rebase has changed the hash
    for name, message in commits.items():
        subject = message.partition("\n")[0]
        stands = name not in reverted and subject not in reverted
        reverted.discard(subject)
        undone = re.findall(r"reverts commit ([0-9a-f]{40,64})", message)
        if stands and undone:
            is_known = not commits.keys().isdisjoint(undone)
            reverted.update(undone if is_known else re.findall(r'^Revert "(.*)"$', subject))
        tasks = TASK_TRAILER.findall(message)
        if len(tasks) == 1 and not undone:  # a squash does not tell which of its tasks are left in it
            landings.setdefault(tasks[0], []).append(stands)
    return landings
