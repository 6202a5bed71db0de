"""The files that some work has moved. The target's version of a check has to find them in their new places."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from pathlib import PurePosixPath

from .git import Change, Git, unquoted
from .patches import FIND_MOVES
from .suites import TEST_FILE

_PATH = re.compile(r"([\w./-]+)")


@dataclass(frozen=True, slots=True)
class Moves:
    goals: dict[str, str] = field(default_factory=dict)  # by old path
    files: Sequence[str] = ()  # all that there are afterwards
    _known: dict[str, dict[str, str]] = field(default_factory=dict)  # the answers of `_goals_of`

    @classmethod
    async def between(cls, git: Git, old: str, new: str, changes: Sequence[Change]) -> Moves:
        if not {"A", "D"} <= {change.kind for change in changes}:
            return cls()
        lines = await git.lines("diff-tree", "-r", *FIND_MOVES, "--diff-filter=R", "--name-status", old, new)
        goals = {unquoted(path): unquoted(goal) for _, path, goal in (line.split("\t") for line in lines)}
        return cls(goals, await git.paths("ls-tree", "-r", "--name-only", new))

    def place_of(self, path: str) -> str:
        """Where the target's version of a file belongs: it goes along with a folder of tests that has moved whole."""
        for folder in map(str, PurePosixPath(path).parents[:-1]):
            if goals := self._goals_of(folder):
                rest = path.removeprefix(f"{folder}/")
                homes = {goal.removesuffix(old.removeprefix(folder)) for old, goal in goals.items()}
                place = f"{homes.pop()}/{rest}"
                is_whole = not homes and place.removesuffix(f"/{rest}") not in goals.values()
                return place if is_whole and TEST_FILE.search(path) and TEST_FILE.search(place) else path
        return path

    def without(self, put_back: Collection[str]) -> Moves:
        """The moves that remain when those files are in their old places again."""
        return Moves(self.goals, [*self.files, *put_back])

    def followed(self, old_text: str, new_text: str, folder: str) -> str:
        """The old text of a file in `folder`, with those edits of the new one that only follow a move."""
        parts, new = _PATH.split(old_text), _PATH.findall(new_text)
        old = parts[1::2]
        for kind, start, end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
            for number in range(start, end) if kind == "replace" else ():
                goals = (word for word in new[new_start:new_end] if self._follows(old[number], word, folder))
                parts[2 * number + 1] = next(goals, old[number])
        return "".join(parts)

    def _follows(self, old: str, new: str, folder: str) -> bool:
        """Whether `new` names all that `old` did. Both may go on alike, as to a file that a build writes there."""
        for start in {"", folder}:
            before, after = (posixpath.normpath(posixpath.join(start, word)) for word in (old, new))
            while before != after:
                goals = self._goals_of(before).values()
                if goals and all(_lies_in(goal, after) for goal in goals):
                    return True
                (before, name), (after, new_name) = posixpath.split(before), posixpath.split(after)
                if name != new_name:
                    break
        return False

    def _goals_of(self, path: str) -> dict[str, str]:
        """Where a file has gone, or the files of a folder. Empty if anything is left there."""
        if path not in self._known:
            goals = {old: goal for old, goal in self.goals.items() if _lies_in(old, path)}
            self._known[path] = goals if goals and not any(_lies_in(file, path) for file in self.files) else {}
        return self._known[path]


def _lies_in(path: str, place: str) -> bool:
    return f"{path}/".startswith(f"{place}/")
