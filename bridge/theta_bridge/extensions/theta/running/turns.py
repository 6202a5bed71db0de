"""Turns in Pi, each request of which is held to the budget and to the cap on requests in flight."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import anyio

from theta_interp.host import Effect, Fields

from ....pi.conversations import Conversation, Observer, Turn
from ....pi.link import Json
from ....pi.tools import ToolResult
from ..display.status import Status
from ..environment import find_model


class MeteredTurn:
    """A slot is held for one request, never while a tool runs, so a subagent that waits for another cannot block it."""

    def __init__(self, effect: Effect, status: Status, slots: anyio.Semaphore | None) -> None:
        self._effect, self._status, self._slots = effect, status, slots
        self._ledger = effect.call.ledger
        self._is_gated = self._ledger.is_limited or slots is not None
        self._held = 0
        self._is_over = False
        self._limit: str | None = None
        self._usage = {"requests": 0, "tokens": 0, "cost": 0.0}

    async def take(self, conversation: Conversation, models: Sequence[str], wants_messages: bool) -> Fields:
        request = self._effect.request
        model = request["model"] and find_model(request["model"], models)
        if request["model"] and not model:
            message = f"`{request['model']}` does not name exactly one available model"
            return {"ending": "error", "error": message, "retryable": False}
        if limit := self._ledger.exhausted():
            return {"ending": "refused", "limit": limit}
        turn = replace(Turn(**request), model=model, wants_messages=wants_messages)
        observer = Observer(self._serve, self._permit if self._is_gated else None, self._spent, self._called)
        try:
            outcome = await conversation.turn(turn, observer)
        finally:
            self._is_over = True
            while self._held:
                self._release()
        outcome["last_tool"] = outcome.pop("lastTool")
        del outcome["rounds"]
        return outcome | {"limit": self._limit, "usage": self._usage}

    async def _permit(self) -> bool:
        if self._slots:
            await self._slots.acquire()
            self._held += 1
        self._limit = self._ledger.exhausted()
        if self._limit or self._is_over:
            self._release()
            return False
        self._charge(requests=1)  # now, so that no other lane can take the last one too
        return True

    def _spent(self, usage: Json) -> None:
        self._release()
        self._charge(requests=int(not self._is_gated), tokens=usage["totalTokens"], cost=usage["cost"]["total"])

    def _release(self) -> None:
        if self._slots and self._held:
            self._held -= 1
            self._slots.release()

    def _charge(self, requests: int, tokens: int = 0, cost: float = 0) -> None:
        self._ledger.charge(requests, tokens, cost)
        for key, amount in {"requests": requests, "tokens": tokens, "cost": cost}.items():
            self._usage[key] += amount

    def _called(self, name: str, arguments: Json) -> None:
        self._status.note_tool(self._effect.call, name, arguments)
        if self._effect.on_tool:
            self._effect.on_tool(name, arguments)

    async def _serve(self, name: str, arguments: Json) -> ToolResult:
        assert self._effect.serve
        text, is_error = await self._effect.serve(name, arguments)
        return ToolResult.of(text, is_error=is_error)
