"""The one seam between a running program and the world. Pi implements it; the journal wraps or replaces it."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Protocol

from .budget import Ledger
from .diagnostics import Diagnostic
from .source import Span

Fields = dict[str, Any]  # a JSON object

# What each kind of effect is asked, and gives:
#   turn     prompt, tools, served, answer, force, max_rounds, model, thinking
#            → ending, text, answer, last_tool, error, api, limit, usage
#   tool     name, arguments                  → {"value": text}, or {"error": message, "cause": cause}
#   timeout  seconds; it goes to `Host.within`
#   folder   path, as written; asks whether the call's `cwd` exists → {"value": null}, or {"error": message}
#   others   the built-in's arguments by name → {"value": …}, or {"error": message, "cause": cause}
EffectKind = Literal[
    "turn", "tool", "timeout", "exec", "ask_human", "theta_print", "theta_progress",
    "compact", "context_usage", "session_name", "now", "sleep", "folder",
]  # fmt: skip


@dataclass(slots=True, eq=False)
class Call:
    """One run of a theta or of a `subagent fn`.

    A place is a path of counters, such as `4/17/2`: step 2 of lane 17 of the `par for` that is step 4. It depends on
    the program alone, never on timing. Whatever happens on behalf of a step has that step's place as its prefix.
    """

    place: str  # empty for the theta that the person started
    name: str
    span: Span  # where it is called
    parent: Call | None
    cwd: Path
    system: str | None  # a subagent's system prompt; None when it speaks in its caller's conversation
    ledger: Ledger

    @property
    def speaker(self) -> Call | None:
        """The call whose private conversation this one speaks in. None stands for the user's conversation."""
        return self if self.system is not None else self.parent and self.parent.speaker


@dataclass(slots=True, eq=False)
class Effect:
    kind: EffectKind
    request: Fields
    place: str
    span: Span
    call: Call
    # In a turn: runs one of the `served` tools for the model, and gives its text and whether that is an error.
    serve: Callable[[str, Fields], Awaitable[tuple[str, bool]]] | None = None
    # In a turn: hears of each tool that the model calls, as the call starts.
    on_tool: Callable[[str, Fields], None] | None = None


class InterruptionError(Exception):
    """Raised by a host to end the whole run. Theta code cannot catch it."""


class SuspensionError(InterruptionError):
    """The same, for a run that can go on later. Other lanes of a `par for` finish first."""


class Host(Protocol):
    async def perform(self, effect: Effect) -> Fields:
        """A failure is an outcome like any other. For a turn, the host also asks and charges the call's ledger."""

    async def within(self, limit: Effect, work: Callable[[], Awaitable[None]]) -> bool:
        """Does the work, and cancels it when the time is up. Tells whether it was finished."""

    def begin(self, call: Call) -> None: ...

    def end(self, call: Call, failure: str | None) -> None:
        """Follows every `begin`, in a cancelled run too."""

    def warn(self, diagnostic: Diagnostic) -> None: ...
