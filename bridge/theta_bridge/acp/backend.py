"""The backend in which a private conversation can be with another agent, for any of its turns."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from importlib import import_module
from typing import TYPE_CHECKING

import anyio

from theta_interp.effects import Fields, Outcome
from theta_interp.effects.tools import CompactOutcome, Fullness
from theta_interp.effects.turns import Rounds, Turn, TurnOutcome

from ..engine.backend import BackendError, Conversation, Observer, Workplace
from ..extras import missing_extra
from ..pi import Pi
from ..pi.backend import PiBackend, PiConversation
from ..settings import Values
from .agents import Agent, agents_of, split_reference

if TYPE_CHECKING:
    from .session import AgentSession


class AgentBackend(PiBackend):
    def __init__(self, pi: Pi, settings: Callable[[], Values]) -> None:
        super().__init__(pi)
        self.settings = settings

    def open(self, id_: str, workplace: Workplace, system: str, has_context: bool) -> Conversation:
        return AgentConversation(self, super().open(id_, workplace, system, has_context), system, has_context)

    def agent(self, name: str) -> Agent:
        if not (agent := agents_of(self.settings().agents).get(name)):
            raise BackendError(f"there is no agent `{name}`; add it to the setting `theta.agents`, and run /reload")
        return agent


class AgentConversation:
    """Pi's conversation keeps the history, runs the tools, and takes the turns that name one of its own models."""

    def __init__(self, backend: AgentBackend, inner: Conversation, system: str, has_context: bool) -> None:
        assert isinstance(inner, PiConversation)
        self.id, self.workplace = inner.id, inner.workplace
        self.call_tool, self.run, self.rename = inner.call_tool, inner.run, inner.rename
        self.messages, self.append = inner.messages, inner.append
        self._backend, self._inner, self._system, self._has_context = backend, inner, system, has_context
        self._session: AgentSession | None = None  # of the latest turn, if that was an agent's
        self._is_pis_turn = False
        self._steering: list[str] = []

    async def turn(
        self,
        turn: Turn,
        observer: Observer | None = None,
        so_far: Rounds | None = None,
        answer_tools: Sequence[Fields] = (),
    ) -> TurnOutcome:
        name, _ = split_reference(turn.model)
        if self._session and self._session.agent.name != name:
            await self._session.aclose()
            self._session = None
        if name is not None:
            self._session = self._session or await self._new_session(name)
            return await self._session.turn(self._inner, turn, observer or Observer(), so_far, answer_tools)
        while self._steering:
            self._inner.steer(self._steering.pop(0))
        self._is_pis_turn = True
        try:
            return await self._inner.turn(turn, observer, so_far, answer_tools)
        finally:
            self._is_pis_turn = False

    async def _new_session(self, name: str) -> AgentSession:
        agent = self._backend.agent(name)
        try:
            await anyio.to_thread.run_sync(import_module, "acp")  # it takes a second
        except ImportError:
            raise BackendError(missing_extra(f"`acp/{name}`", "acp")) from None
        from .session import AgentSession

        backend = self._backend
        return AgentSession(
            agent, backend, backend.settings, self._inner, self._system, self._has_context, self._steering
        )

    def steer(self, text: str) -> None:
        if self._is_pis_turn:
            self._inner.steer(text)
        else:
            self._steering.append(text)

    async def compact(self, instructions: str) -> CompactOutcome:
        if self._session:
            raise BackendError(f"acp/{self._session.agent.name} compacts its conversation by itself")
        return await self._inner.compact(instructions)

    async def context_usage(self) -> Outcome[Fullness]:
        return self._session.context_usage() if self._session else await self._inner.context_usage()

    def close(self) -> None:
        if self._session:
            self._session.close()
        self._inner.close()
