"""The host of one run in Pi."""

from __future__ import annotations

import os
import time
from collections.abc import Awaitable, Callable, Sequence

import anyio

from theta_interp.diagnostics import Diagnostic
from theta_interp.host import Call, Effect, Fields

from ....pi import Pi, PiError
from ....pi.conversations import Conversation
from .. import notes
from ..display.showing import Showing
from ..display.status import Status
from ..settings import Settings
from .asking import Asker
from .shell import execute
from .turns import MeteredTurn


class PiHost:
    def __init__(
        self, pi: Pi, models: Sequence[str], slots: anyio.Semaphore | None, asker: Asker, settings: Settings
    ) -> None:
        self.status = Status()
        self.has_spoken = False  # in the user's conversation
        self.wants_messages = False  # whether a turn's outcome brings the messages that it added
        self._pi, self._models, self._slots, self._asker = pi, models, slots, asker
        self._showing = Showing(pi, self.status, settings.values["progress"] != "off")
        self._allows_exec = settings.values["localExec"]
        self._private: dict[Call, Conversation] = {}
        self._warned: set[str] = set()

    def conversation(self, call: Call) -> Conversation:
        """A subagent's is opened when it is first needed."""
        speaker = call.speaker
        if speaker and speaker not in self._private:
            self._private[speaker] = self._pi.open_conversation(speaker.cwd, speaker.system or "")
        return self._private[speaker] if speaker else self._pi.conversation

    async def perform(self, effect: Effect) -> Fields:
        self.status.see(effect)
        try:
            return await self._perform(effect, effect.request)
        except PiError as error:
            return {"error": str(error), **({"ending": "error", "retryable": False} if effect.kind == "turn" else {})}

    async def _perform(self, effect: Effect, request: Fields) -> Fields:
        call = effect.call
        match effect.kind:
            case "turn":
                self.has_spoken = self.has_spoken or call.speaker is None
                turn = MeteredTurn(effect, self.status, self._slots)
                return await turn.take(self.conversation(call), self._models, self.wants_messages)
            case "tool":
                return await _call_tool(self.conversation(call), request["name"], request["arguments"])
            case "exec":
                return await execute(self._pi, self.conversation(call), call.cwd, request, self._allows_exec)
            case "ask_human":
                return await self._asker.ask(effect)
            case "theta_print":
                return await self._showing.print(effect)
            case "theta_progress":
                return self._showing.progress(effect)
            case "compact":
                return await _compact(self.conversation(call), request.get("instructions", "").strip())
            case "context_usage":
                return await _context_usage(self.conversation(call))
            case "session_name" if not request["name"].strip():
                return {"error": "the name is blank", "cause": "validation"}
            case "session_name":
                return {"value": await self.conversation(call).rename(request["name"])}
            case "folder":
                return {"value": None} if os.path.isdir(call.cwd) else {"error": f"there is no folder {call.cwd}"}
            case "now":
                return {"value": time.time_ns() // 1_000_000}
            case "sleep":
                await anyio.sleep(request["ms"] / 1000)
                return {"value": None}
        return {"error": f"`{effect.kind}` is not available"}

    async def within(self, limit: Effect, work: Callable[[], Awaitable[None]]) -> bool:
        with anyio.move_on_after(limit.request["seconds"]) as scope:
            await work()
        return not scope.cancelled_caught

    def begin(self, call: Call) -> None:
        self.status.begin(call)

    def end(self, call: Call, failure: str | None) -> None:
        self.status.end(call, failure)
        if conversation := self._private.pop(call, None):
            conversation.close()

    def warn(self, diagnostic: Diagnostic) -> None:
        if (place := diagnostic.span.describe()) not in self._warned:
            self._warned.add(place)
            notes.report(self._pi, diagnostic)


async def _call_tool(conversation: Conversation, name: str, arguments: Fields) -> Fields:
    outcome = await conversation.call_tool(name, arguments)
    if outcome is None:
        return {"error": f"Pi no longer has the tool `{name}`", "cause": "unknown_tool"}
    result, were_arguments_valid = outcome
    if result.is_error:
        return {"error": result.text, "cause": "execution" if were_arguments_valid else "validation"}
    return {"value": result.text}


async def _compact(conversation: Conversation, instructions: str) -> Fields:
    done = await conversation.compact(instructions)
    tokens = {"tokens_before": done["tokensBefore"], "tokens_after": done.get("estimatedTokensAfter", 0)}
    return {"value": {"summary": done["summary"], **tokens}}


async def _context_usage(conversation: Conversation) -> Fields:
    usage = await conversation.context_usage()
    if not usage or usage["tokens"] is None:
        return {"error": "it is not known until the next reply" if usage else "the model's context window is not known"}
    return {"value": {"tokens": usage["tokens"], "context_window": usage["contextWindow"], "percent": usage["percent"]}}
