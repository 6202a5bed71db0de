"""Pi as the engine's backend."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from copy import copy

from theta_interp.budget import Usage
from theta_interp.effects import Fields, Outcome
from theta_interp.effects.tools import Compaction, CompactOutcome, Fullness, Output

from ..engine import backend
from ..engine.backend import Command, Workplace
from ..sandbox import Sandbox
from . import Pi
from .conversations import Conversation
from .turns import usage_of


class PiBackend:
    def __init__(self, pi: Pi) -> None:
        self.session: backend.Session = pi.session
        own = PiConversation(pi, pi.conversation, pi.session.id, Workplace(pi.session.cwd))
        self.conversation: backend.Conversation = own
        self._pi = pi

    def open(self, id_: str, workplace: Workplace, system: str, has_context: bool) -> backend.Conversation:
        opened = self._pi.open_conversation(workplace.folder, system, has_context, workplace.sandbox)
        return PiConversation(self._pi, opened, id_, workplace)

    def confined(self, sandbox: Sandbox) -> backend.Conversation:
        workplace = Workplace(self.session.cwd, sandbox)
        return PiConversation(self._pi, copy(self._pi.conversation), self.session.id, workplace)

    @property
    def is_gone(self) -> bool:
        return self._pi.is_gone

    def start_soon(self, work: Callable[[], Awaitable[object]]) -> None:
        self._pi.start_soon(work)

    def show_status(self, key: str, text: str | None) -> None:
        self._pi.ui.status(key, text)

    async def take_reply(self) -> str | None:
        return await self._pi.conversation.take_reply() if self._pi.session.mode == "print" else None


class PiConversation:
    def __init__(self, pi: Pi, inner: Conversation, id_: str, workplace: Workplace) -> None:
        self.id, self.workplace = id_, workplace
        self._pi, self._inner = pi, inner
        inner.sandbox = workplace.sandbox
        self.turn, self.steer, self.call_tool = inner.turn, inner.steer, inner.call_tool
        self.append, self.rename, self.close = inner.append, inner.rename, inner.close

    async def run(self, command: Command, *, is_read: bool = True) -> Output:
        return await self._pi.gate.output(command, self._inner, is_read=is_read)

    async def judge(self, name: str, arguments: Fields) -> str | None:
        return await self._pi.gate.judge(self._inner, name, arguments)

    async def plain_tools(self, names: Sequence[str]) -> list[str]:
        return list(filter((await self._inner.guards(names)).is_plain, names))

    async def declarations(self, names: Sequence[str]) -> list[Fields]:
        return [tool for tool in (await self._pi.environment())["tools"] if tool["name"] in names]

    async def context_files(self) -> list[Fields]:
        return await self._inner.context_files()

    async def call_for_model(self, name: str, arguments: object, reach: Sequence[str]) -> tuple[Fields, Usage]:
        given = await self._inner.request("gate.call", name=name, args=arguments, reach=reach)
        return {"content": given["content"], "isError": given["isError"]}, usage_of(given.get("usage"))

    async def messages(self) -> list[Fields]:
        await self._inner.until_idle()
        return await self._inner.messages()

    async def compact(self, instructions: str) -> CompactOutcome:
        done = await self._inner.compact(instructions)
        compaction = Compaction(done["summary"], done["tokensBefore"], done.get("estimatedTokensAfter", 0))
        return CompactOutcome(compaction, messages=[done["message"]])

    async def context_usage(self) -> Outcome[Fullness]:
        usage = await self._inner.context_usage()
        if not usage:
            return Outcome(error="the model's context window is not known")
        if usage["tokens"] is None:
            return Outcome(error="it is not known until the next reply")
        return Outcome(Fullness(usage["tokens"], usage["contextWindow"], usage["percent"]))
