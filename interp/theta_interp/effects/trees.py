"""Worktrees, and the merge that lands their work."""

from __future__ import annotations

from typing import Literal

from msgspec import Struct

from .request import Outcome, Request

TREES_FOLDER = "theta-trees"  # in Pi's own folder, with one folder for each run
_MENDABLE = ("setup", "check", "timeout", "protect")


class Tree(Struct, forbid_unknown_fields=True):
    path: str
    branch: str = ""
    base: str = ""
    target: str = ""


class Worktree(Request[Outcome[Tree]]):
    """Makes a checkout for one lane, with your dependencies or its own `setup`, once `check` has passed on its base."""

    kind = "worktree"
    tool = "with an object"
    changes_world = False  # doing it again only makes another
    mendable = _MENDABLE

    base: str | None = None
    setup: str | list[str] | None = None
    check: str | list[str] | None = None
    timeout: float | None = None
    protect: list[str] | None = None
    target: str | None = None


class Merged(Struct, forbid_unknown_fields=True):
    status: Literal["merged", "empty", "conflict", "check_failed"]
    commit: str = ""
    files: list[str] = []
    output: str = ""


class Merge(Request[Outcome[Merged]]):
    """Lands a worktree's work as one commit on its target, if `check` passes on the result."""

    kind = "merge"
    tool = "with an object"
    completes_itself = True
    mendable = _MENDABLE

    tree: str
    message: str
    check: str | list[str] | None = None
    timeout: float | None = None
    protect: list[str] | None = None

    @classmethod
    def problem_in(cls, outcome: Outcome[Merged]) -> str | None:
        if outcome.value and outcome.value.status in ("conflict", "check_failed"):
            return outcome.value.status
        if outcome.value and outcome.value.status == "empty" and outcome.value.files:
            return "its work was left in a stash or on another branch"
        return outcome.problem()
