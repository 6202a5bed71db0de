"""The host that writes a run's journal."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from functools import partial

from ..diagnostics import Diagnostic
from ..host import Call, Effect, Fields, Host
from .writer import Writer


def request_of(effect: Effect) -> Fields:
    """All that an effect's outcome depends on. For a turn, that includes the system prompt."""
    speaker = effect.call.speaker if effect.kind == "turn" else None
    return {**effect.request, "system": speaker.system} if speaker else effect.request


class JournalingHost:
    """A request is written before its effect starts, and an outcome before the program sees it."""

    def __init__(self, inner: Host, writer: Writer) -> None:
        self._inner, self._writer = inner, writer

    async def perform(self, effect: Effect) -> Fields:
        self._start(effect)
        if effect.kind == "turn":
            effect.on_tool = partial(self._note_tool, effect.place, effect.request["tools"])
        outcome = await self._inner.perform(effect)
        self._writer.write("finish", place=effect.place, outcome=outcome)
        self._writer.has_outcomes = True
        return outcome

    async def within(self, limit: Effect, work: Callable[[], Awaitable[None]]) -> bool:
        self._start(limit)
        is_finished = await self._inner.within(limit, work)
        self._writer.write("finish", place=limit.place, outcome={"expired": not is_finished})
        return is_finished

    def begin(self, call: Call) -> None:
        at = self._writer.locate(call.span)
        self._writer.note("call", place=call.place, name=call.name, at=at, subagent=call.system is not None)
        self._inner.begin(call)

    def end(self, call: Call, failure: str | None) -> None:
        self._writer.note("return", place=call.place, failure=failure)
        self._inner.end(call, failure)

    def warn(self, diagnostic: Diagnostic) -> None:
        self._inner.warn(diagnostic)

    def _start(self, effect: Effect) -> None:
        at = self._writer.locate(effect.span)
        self._writer.write("start", place=effect.place, kind=effect.kind, at=at, request=request_of(effect))

    def _note_tool(self, place: str, tools: dict[str, str], name: str, arguments: Fields) -> None:
        if name in tools:  # what Theta serves has events of its own
            self._writer.note("use", place=place, name=tools[name], arguments=arguments)
