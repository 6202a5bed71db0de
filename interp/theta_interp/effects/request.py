"""What all effects have in common."""

from __future__ import annotations

import json
from functools import cache
from typing import Any, ClassVar, Generic, Literal, TypeVar, get_args

from msgspec import Struct

from ..budget import NOTHING, Usage

Fields = dict[str, Any]  # a JSON object
EffectKind = Literal[
    "turn", "tool", "exec", "ask_human", "theta_print", "theta_progress", "compact", "context_usage", "session_name",
    "now", "sleep", "usage", "folder", "timeout", "worktree", "merge", "agent", "race", "run_report",
    "run_id", "temp_dir",
]  # fmt: skip
READ_ONLY_TOOLS = ("read", "grep", "find", "ls")  # of Pi
LABEL_LENGTH = 200
NO_DEFAULT = object()
_Value = TypeVar("_Value")


class Outcome(Struct, Generic[_Value], omit_defaults=True):
    """A failure is an outcome like any other: it has an `error` and no `value`."""

    value: _Value | None = None
    error: str | None = None
    cause: str = "execution"  # as a `code_tool` error has it, or "timeout"
    usage: Usage = NOTHING  # a tool may ask a model itself

    def problem(self) -> str | None:
        return None if self.error is None else self.error or "error"


def invalid(reason: str) -> Outcome[Any]:
    return Outcome(error=reason, cause="validation")


AnOutcome = TypeVar("AnOutcome", bound=Outcome[Any])


class Request(Struct, Generic[AnOutcome], omit_defaults=True):
    """All that an effect's outcome depends on. Its fields are stored in journals, and its class has the traits."""

    kind: ClassVar[EffectKind]
    # How code calls it, if it is listed in `tools:`. The checker takes its signature and words from the class.
    tool: ClassVar[Literal["with an object", "on the conversation", None]] = None
    is_offered: ClassVar[bool] = False  # to the model
    changes_world: ClassVar[bool] = True  # so repeating it needs consent
    completes_itself: ClassVar[bool] = False  # if it was cut short, so that needs no consent
    is_inert: ClassVar[bool] = False  # no program builds on it, so a retry may step over it
    needs_history: ClassVar[bool] = False  # of its conversation
    adds_history: ClassVar[bool] = False  # its outcome has `messages`, which a resume puts back there
    mendable: ClassVar[tuple[str, ...]] = ()  # fields that a program may change without voiding a finished step
    default_in_test: ClassVar[object] = NO_DEFAULT  # its value where a written test leaves it out

    def is_risky(self) -> bool:
        return self.changes_world

    def call(self) -> tuple[str, Any]:
        """The name and the arguments under which people know it."""
        given = ((name, getattr(self, name)) for name in self.__struct_fields__)
        return self.kind, {name: value for name, value in given if value is not None}

    @classmethod
    def problem_in(cls, outcome: AnOutcome) -> str | None:
        """Why the step counts as failed, if it does."""
        return outcome.problem()


@cache
def outcome_type(request: type[Request[Any]]) -> Any:
    return get_args(request.__orig_bases__[0])[0]  # type: ignore[attr-defined]


def label_of(arguments: object) -> str:
    """What a tool or a query is about, which is its first argument."""
    first = next(iter(arguments.values()), "") if isinstance(arguments, dict) else ""
    if isinstance(first, list):
        first = " ".join(map(str, first[:LABEL_LENGTH]))
    text = first if isinstance(first, str) else json.dumps(first)
    return " ".join(text[:LABEL_LENGTH].split())
