"""How a run stands, for those who watch it."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass, field
from time import monotonic

from theta_interp.host import Call, Effect, Fields
from theta_interp.source import Span

_ESCAPES = re.compile(
    r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)|\x1b[@-_]|[\x00-\x08\x0b-\x1f\x7f-\x9f]"
)
_MOST_BARS = 4


def plain(text: str) -> str:
    """Without terminal escapes, or control characters other than line feed and tab."""
    return _ESCAPES.sub("", text)


def one_line(text: str, length: int) -> str:
    return " ".join(plain(text[: 20 * length]).split())[:length]


@dataclass(slots=True)
class Subagent:
    started: float = field(default_factory=monotonic)
    doing: str = ""


class Status:
    def __init__(self) -> None:
        self.root: Call | None = None
        self.span: Span | None = None  # where the theta itself is
        self.subagents: dict[Call, Subagent] = {}  # those that are running
        self.ended: Counter[str] = Counter()
        self.progress: dict[str, Fields] = {}  # the latest report of each scope

    def begin(self, call: Call) -> None:
        self.root = self.root or call
        if call.parent is self.root:
            self.span = call.span
        if call.parent and call.system is not None:
            self.subagents[call] = Subagent()

    def end(self, call: Call, failure: str | None) -> None:
        if self.subagents.pop(call, None):
            self.ended["failed" if failure else "done"] += 1

    def see(self, effect: Effect) -> None:
        if self.root and effect.call.speaker is self.root.speaker:
            self.span = effect.span
        request = effect.request
        if effect.kind == "turn":
            self.note(effect.call, f"asks: {request['prompt']}")
        elif effect.kind != "folder":
            self.note_tool(
                effect.call,
                *((request["name"], request["arguments"]) if effect.kind == "tool" else (effect.kind, request)),
            )

    def note_tool(self, call: Call, name: str, arguments: object) -> None:
        first = next(iter(arguments.values()), "") if isinstance(arguments, dict) else ""
        shown = " ".join(map(str, first[:20])) if isinstance(first, list) else first
        self.note(call, "answers" if name.startswith("__theta_") else f"{name} {shown}")

    def note(self, call: Call, doing: str) -> None:
        if self.subagents and (speaker := call.speaker) in self.subagents:
            self.subagents[speaker].doing = one_line(doing, 200)

    def report(self, progress: Fields) -> None:
        scope = progress.get("scope", "")
        self.progress[scope] = progress
        if len(self.progress) > _MOST_BARS:
            del self.progress[next(iter(self.progress))]
