"""What the engine takes and gives: a request in; events, then an outcome, out. All of it is plain data."""

from __future__ import annotations

from typing import Any, Literal

from msgspec import Struct, field

from theta_interp.budget import NOTHING, Usage

VERSION = 3  # of these, between the `theta` command and the package that Pi runs
SHORTFALL_STATUS = 3
WAITING_STATUS = 75  # EX_TEMPFAIL
State = Literal["finished", "failed", "cancelled", "waiting", "refused"]  # a run that is refused never starts


def exit_status(state: str, shortfall: str = "") -> int:
    return {"finished": SHORTFALL_STATUS if shortfall else 0, "waiting": WAITING_STATUS}.get(state, 1)


class Conditions(Struct, kw_only=True, omit_defaults=True):
    """What a run is held to, beyond its frontmatter and the settings. Its journal keeps them for a resume."""

    model: str | None = None  # in place of every choice that the theta makes
    budget: dict[str, float] = {}  # limits that the theta cannot raise
    tools: list[str] | None = None  # the only ones that it may list
    models: list[str] | None = None  # the only ones that it may name, as `provider/model`
    queue: str | None = None  # of the workers that make each call of a `par for`
    is_isolated: bool = False  # a prompt-mode theta gets a conversation of its own, and not the person's
    is_delegated: bool = False  # the model started it, so a resume takes `budget` from `theta.runBudget` anew


class RunRequest(Struct, kw_only=True, tag="run"):
    theta: str
    arguments: dict[str, Any] | None = None  # by name. The next three give more of them:
    text: str | None = None  # as it is typed after a command
    words: list[str] = []  # as a shell has split it
    stdin: tuple[str, str] | None = None  # a parameter, and its exact text
    cwd: str | None = None  # if it is not Pi's
    conditions: Conditions = field(default_factory=Conditions)
    answers: list[dict[str, Any]] = []  # for `ask_human`: each has a `value`, and may name its `question`
    journals: str | None = None  # the folder for the journal, if it is not the usual one
    is_detached: bool = False  # nobody watches it, so it must have a journal
    is_dry: bool = False  # only loads the theta. The value has the `session` model, the `roles` and the `chosen` model.


class ResumeRequest(Struct, kw_only=True, tag="resume"):
    id: str = ""  # or its start; empty for the latest unfinished run
    answer: str | None = None
    answer_place: str = ""  # of the question, if it is not the first open one
    waits_for_lock: bool = False  # another process still has the run, and is about to let it go
    redo: bool = False  # consent to repeating tool calls
    retry: list[str] = []  # "failed", "changed" or places
    model: str | None = None
    journals: str | None = None
    command: str = ""  # what the person has typed, for advice, if that is no `theta resume`


class WorkRequest(Struct, kw_only=True, tag="work"):
    """To make the calls that are sent to a queue, until it is stopped. Its notes are the worker's log."""

    queue: str
    slots: int
    name: str
    tools: list[str] | None = None  # the only ones that a call may use


class Event(Struct, frozen=True, omit_defaults=True):
    """`start` has the run's id as its text, or none if there is no journal. `step` says what has begun at `place`."""

    kind: Literal["start", "step", "print", "progress", "question", "note", "warning", "error"]
    text: str
    place: str = ""
    usage: Usage = NOTHING  # of the run so far
    details: dict[str, Any] = {}  # the arguments of `theta_progress`


class RunOutcome(Struct, kw_only=True):
    name: str
    state: State
    id: str | None = None  # None without a journal
    value: Any = None  # as JSON
    text: str = ""  # for a person: the value, the failure, the question, or what the run waits for
    question: str | None = None
    choices: list[str] | None = None
    usage: Usage = NOTHING
    seconds: float = 0
    failed_lanes: int = 0
    shortfall: str = ""  # why a run that has finished is no success
    advice: str = ""  # what the person can do next
    warnings: list[str] = []  # which have been shown as they came
    is_lost: bool = False  # Pi has gone, so that the run's own end is not known
    output: list[str] = []  # what is left to print: the last reply in the person's conversation, and the value

    @property
    def status(self) -> int:
        return exit_status(self.state, self.shortfall)

    def summary(self) -> dict[str, Any]:
        """What `--format json` prints and `theta_pi` gives."""
        return {
            "id": self.id,
            "state": "failed" if self.state == "refused" else self.state,
            "value": self.value,
            "error": None if self.state == "finished" or self.question is not None else self.text,
            "question": self.question,
            "choices": self.choices,
            "usage": self.usage.totals(),
            "failed_lanes": self.failed_lanes,
            "status": self.status,
            "shortfall": self.shortfall,
            "warnings": self.warnings,
        }

    @property
    def report(self) -> str:
        """What a person is told, apart from the value."""
        if self.state == "finished":
            return self.advice
        if self.question is not None:
            return f"theta /{self.name} waits for an answer\n{self.question.strip()}\n{self.advice}"
        return "\n  ".join([self.text, *self.advice.splitlines()])
