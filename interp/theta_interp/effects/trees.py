"""Git worktrees, and the merge that lands their work."""

from __future__ import annotations

from typing import Literal

from msgspec import Struct

from .request import Outcome, Request

TREES_FOLDER = "theta-trees"  # in Pi's own folder, with one folder for each run


class Tree(Struct, forbid_unknown_fields=True):
    path: str
    branch: str = ""
    base: str = ""


class Worktree(Request[Outcome[Tree]]):
    """Makes a git worktree on a branch of its own, from HEAD or `base`, and runs `setup` in it."""

    kind = "worktree"
    tool = "with an object"
    changes_world = False  # doing it again only makes another

    base: str | None = None
    setup: str | list[str] | None = None


class Merged(Struct, forbid_unknown_fields=True):
    status: Literal["merged", "empty", "conflict", "check_failed"]
    commit: str = ""
    files: list[str] = []
    output: str = ""


class Merge(Request[Outcome[Merged]]):
    """Lands a worktree's work as one commit on the branch that it was made from, if `check` passes on the result."""

    kind = "merge"
    tool = "with an object"
    completes_itself = True

    tree: str
    message: str
    check: str | list[str] | None = None

    @classmethod
    def problem_in(cls, outcome: Outcome[Merged]) -> str | None:
        if outcome.value and outcome.value.status in ("conflict", "check_failed"):
            return outcome.value.status
        return outcome.problem()
