"""Tells the engine what an agent says and spends in a turn, as messages in Pi's form."""

from __future__ import annotations

import time
from collections.abc import Sequence
from os import urandom
from typing import Any

import msgspec

from theta_interp.budget import NOTHING, Usage
from theta_interp.effects import Fields
from theta_interp.effects.turns import Failure

from ..engine.backend import Observer, Tokens
from . import wire
from .estimate import Estimate
from .history import MARK, Mark
from .process import AgentProcess

_NO_AMOUNTS = dict.fromkeys(("input", "output", "cacheRead", "cacheWrite"), 0)


class TurnRecord:
    def __init__(
        self, observer: Observer, process: AgentProcess, model: str, mark: Mark, is_priced: bool, estimate: Estimate
    ) -> None:
        """`is_priced` says that the setting `theta.prices` has the model."""
        self._is_priced, self._estimate = is_priced, estimate
        self._is_reported = True  # the latest prompt has ended
        self.messages: list[Fields] = []
        self.open_calls: dict[str, str] = {}  # the tools of those that have no result yet, by id
        self.text = ""  # since the agent's latest call
        self.is_requesting = False  # a request has been permitted, and no reply heard
        self.has_tokens = False  # whether the agent has reported any
        self.has_lost_request = False  # which the agent will never report
        self._observer, self._process, self._model, self._mark = observer, process, model, msgspec.to_builtins(mark)
        self._preamble = ""  # the text before a call that the agent has announced
        self._message_id: str | None = None
        self._requested_at = _now()
        self._tokens, self._output_tokens = NOTHING, 0  # yet to be charged
        self._has_token_updates = False  # in this prompt
        self._context = self._contexts = 0  # the tokens of its latest request, and of those before

    async def permit(self) -> bool:
        """Says whether the agent's next request may go. It may wait first."""
        self.is_requesting = await self._observer.permit(self._model)
        self._requested_at, self._is_reported = _now(), self._is_reported and not self.is_requesting
        self.hold(self.is_requesting)
        return self.is_requesting

    def hold(self, with_next_request: bool) -> bool:
        """Holds a share of the budget for what has not been reported. Gives whether the budget has room for that."""
        is_bound = self._observer.limits().keys() & {"cost", "tokens"}
        return not is_bound or self._observer.hold(self._estimate.usage(with_next_request))

    def add_text(self, chunk: wire.Chunk) -> None:
        if chunk.meta and chunk.meta.get("reset"):  # Gemini starts again after a broken stream
            self.text = ""
        if self.text and chunk.message_id != self._message_id:
            self.text += "\n\n"
        self.text += chunk.content.text
        self._message_id = chunk.message_id

    def end_preamble(self) -> None:
        """Ends the text at a call's announcement. A served call itself comes by another way, and may overtake it."""
        self._preamble, self.text = self._preamble + self.text, ""

    def user(self, text: str) -> None:
        self._hear({"role": "user", "content": [{"type": "text", "text": text}], "timestamp": _now()})

    def reply(self, calls: Sequence[tuple[str, Any]] = ()) -> list[str]:
        """Records the text so far, with calls of tools. Gives the ids of those."""
        parts = [
            {"type": "toolCall", "id": f"acp_{urandom(8).hex()}", "name": name, "arguments": arguments}
            for name, arguments in calls
        ]
        self.open_calls |= {part["id"]: part["name"] for part in parts}
        text, self._preamble, self.text = self._preamble + self.text, "", ""
        self._context, self._contexts = 0, self._contexts + self._context
        usage, parts_of_usage = self.charge()
        tokens = dict(zip(_NO_AMOUNTS, parts_of_usage, strict=True))
        message = {
            "role": "assistant",
            "content": [{"type": "text", "text": text}, *parts] if text else parts,
            "api": "acp",
            "provider": "acp",
            "model": self._model.partition("/")[2],
            "usage": tokens | {"totalTokens": usage.tokens, "cost": _NO_AMOUNTS | {"total": usage.cost}},
            "stopReason": "toolUse" if parts else "stop",
            "timestamp": self._requested_at,
        }
        self._hear(message)
        return [part["id"] for part in parts]

    def result(self, id_: str, result: Fields, is_told: bool = True) -> Fields:
        """Unless the agent `is_told` the result, the message bears no mark, and so comes with its next prompt."""
        message = result_message(id_, self.open_calls.pop(id_), result)
        self._hear(message, is_told)
        return message

    def add_tokens(self, tokens: wire.Tokens) -> None:
        self._tokens += Usage(tokens=tokens.total_tokens, cached=tokens.cached_read_tokens or 0)
        self._output_tokens += tokens.output_tokens or 0
        self.has_tokens = self._has_token_updates = True

    def add_context(self, update: wire.UsageUpdate) -> None:
        self._estimate.size = update.used or self._estimate.size
        if not update.cost:  # one with a cost repeats the last, at the prompt's end
            self._context = update.used

    def end_prompt(self, usage: wire.Tokens | None) -> None:
        """A prompt that fails or is cancelled may have no `usage`. The size of each of its requests then stands in."""
        sizes = self._contexts + self._context
        if not self._has_token_updates and (usage or sizes):
            self.add_tokens(usage or wire.Tokens(sizes))
        self._has_token_updates, self._context, self._contexts = False, 0, 0
        self._is_reported = True

    def charge(self, failure: Failure | None = None) -> tuple[Usage, Tokens]:
        """Charges what has been used since the last time, which ends the request that is under way."""
        cost = self._process.take_cost()
        if self.has_lost_request and self._is_reported:  # it counts as the mean of the prompt's others
            cost, self.has_lost_request = cost + cost / max(1, self._estimate.requests - 1), False
        usage = self._tokens + Usage(cost=cost)
        output = self._output_tokens
        tokens = Tokens(max(0, usage.tokens - usage.cached - output), output, usage.cached)
        is_request = self.is_requesting or (self._is_priced and usage.tokens > 0)  # only a request is priced
        self._estimate.requests += self.is_requesting
        self._tokens, self._output_tokens, self.is_requesting = NOTHING, 0, False
        left = self._observer.limits().get("cost", 0)
        self._observer.spent(usage, self._model if is_request else None, failure, tokens)
        self._estimate.cost += left - self._observer.limits().get("cost", 0)  # so at the person's own prices too
        if self._is_reported:
            self._estimate.settle()
        self.hold(False)
        return usage, tokens

    def _hear(self, message: Fields, is_told: bool = True) -> None:
        self.messages.append(message | {MARK: self._mark} if is_told else message)
        self._observer.heard(self.messages[-1])


def result_message(id_: str, name: str, result: Fields) -> Fields:
    return {"role": "toolResult", "toolCallId": id_, "toolName": name, **result, "timestamp": _now()}


def _now() -> int:
    return int(time.time() * 1000)
