"""A run as a tree of steps."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from ..host import Fields
from ..source import Source, Span
from .events import Usage

# Steps that only hold others. The last three have no events: their places imply them.
HOLDERS = ("call", "timeout", "par", "lane", "served")
_LABEL_LENGTH = 200
_NOTHING = Usage()

Stored = Callable[[], Any]  # reads a line of the journal again, so that a large run need not fit in memory


@dataclass(slots=True, eq=False)
class Step:
    place: str
    kind: str  # one of `HOLDERS`, or the kind of an effect
    parent: Step | None
    started: float  # seconds into the run, not counting the time before each resume
    ended: float | None = None
    name: str = ""  # of a call or a tool
    label: str = ""  # the start of what was asked
    source: Source | None = None
    line: int = 0
    session: str = ""  # of Pi
    is_subagent: bool = False
    failure: str | None = None
    usage: Usage = _NOTHING
    uses: list[tuple[str, str]] = field(default_factory=list)  # the tools that a turn's model called, with labels
    children: dict[int, Step] = field(default_factory=dict)
    start_line: Stored | None = None
    finish_line: Stored | None = None

    @property
    def request(self) -> Fields:
        return self.start_line()["request"] if self.start_line else {}

    @property
    def outcome(self) -> Fields:
        return self.finish_line()["outcome"] if self.finish_line else {}

    @property
    def is_closed(self) -> bool:
        """Whether it has an outcome that stands for all that lies beneath it."""
        return self.ended is not None and (self.kind not in HOLDERS or (self.kind == "timeout" and bool(self.failure)))

    @property
    def span(self) -> Span | None:
        if not self.source or self.line > len(self.source.lines):
            return None
        text, start = self.source.lines[self.line - 1], self.source.line_starts[self.line - 1]
        return Span(self.source, start + len(text) - len(text.lstrip()), start + len(text.rstrip()))

    def in_order(self) -> list[Step]:
        return [child for _, child in sorted(self.children.items())]

    def walk(self, enters: Callable[[Step], bool] = lambda _: True) -> Iterator[Step]:
        """This step and those beneath it, in the order of their places."""
        pending = [self]
        while pending:
            yield (step := pending.pop())
            if step.children and enters(step):
                pending += reversed(step.in_order()) if len(step.children) > 1 else step.children.values()

    def effects(self) -> Iterator[Step]:
        """The steps that the program itself would meet again: none that is beneath a turn or an expired timeout."""
        walked = self.walk(lambda step: step.kind in HOLDERS and not step.is_closed)
        return (step for step in walked if step.kind not in HOLDERS or step.is_closed)


def label_of(arguments: object) -> str:
    """What a tool or a query is about, which is its first argument."""
    first = next(iter(arguments.values()), "") if isinstance(arguments, dict) else ""
    if isinstance(first, list):
        first = " ".join(map(str, first[:_LABEL_LENGTH]))
    return " ".join((first if isinstance(first, str) else json.dumps(first))[:_LABEL_LENGTH].split())


def failure_in(kind: str, outcome: Fields) -> str | None:
    if kind == "timeout":
        return "the time ran out" if outcome.get("expired") else None
    if kind == "turn":
        if outcome["ending"] in ("text", "answer"):
            return None
        is_refused = outcome["ending"] == "refused"
        reason = f"the budget of {outcome.get('limit')} is spent" if is_refused else outcome.get("error")
        return str(reason or outcome["ending"])[:_LABEL_LENGTH]
    if kind == "exec" and isinstance(value := outcome.get("value"), dict) and value.get("code"):
        return f"status {value['code']}"
    return str(outcome["error"] or "error")[:_LABEL_LENGTH] if "error" in outcome else None
