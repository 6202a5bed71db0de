"""A report as data. `theta report --format json` prints it, and docs/reports.md describes the fields."""

from __future__ import annotations

from typing import Literal

from msgspec import Struct

VERSION = 1
TaskOutcome = Literal[
    "landed", "done", "empty", "lost",
    "check_failed", "conflict", "unmerged", "dropped", "failed", "skipped", "stopped",
    "running", "waiting", "unfinished",
]  # fmt: skip
FAILURES: tuple[TaskOutcome, ...] = ("check_failed", "conflict", "failed", "skipped", "stopped")


class TestChange(Struct):
    file: str
    change: Literal["changed", "deleted", "bypass"]  # the last adds code that can skip other tests, or end their run


class Task(Struct, kw_only=True):
    place: str
    title: str
    outcome: TaskOutcome
    reason: str = ""
    output: str = ""  # the end of what its check or its merge said, if the work was turned back
    commits: list[str] = []
    branch: str = ""  # keeps the work that has not landed
    folder: str = ""  # holds that work until the run has finished
    said: str = ""  # the last reply of its agent
    cost: float = 0
    seconds: float = 0
    changed_tests: list[TestChange] = []
    ignored: list[str] = []  # its new files that git ignores, which no commit has
    ignored_in: str = ""  # the folder that keeps them
    has_tree: bool = False


class Question(Struct):
    place: str
    task: str
    text: str
    choices: list[str] | None


class Command(Struct):
    purpose: str
    command: str


class Report(Struct, kw_only=True):
    version: int = VERSION
    id: str
    name: str
    state: str  # empty in the report that a run makes of itself
    text: str  # the run's value or failure, or what it waits for
    shortfall: str  # why a run that has finished is no success
    warnings: list[str]
    started: float
    seconds: float
    usage: dict[str, float]
    targets: list[str]  # the branches on which work lands
    tasks: list[Task]
    not_started: int
    questions: list[Question]
    commands: list[Command] = []
