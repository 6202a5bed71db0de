"""The backend in which a private conversation can be with another agent, for any of its turns."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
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
    from ..sandbox import Sandbox
    from .session import AgentSession


class AgentBackend(PiBackend):
    def __init__(self, pi: Pi, settings: Callable[[], Values]) -> None:
        super().__init__(pi)
        self.settings = settings

    def open(self, id_: str, workplace: Workplace, system: str, has_context: bool) -> Conversation:
        return AgentConversation(self, super().open(id_, workplace, system, has_context), _State(system, has_context))

    def agent(self, name: str) -> Agent:
        if not (agent := agents_of(self.settings().agents).get(name)):
            raise BackendError(f"there is no agent `{name}`; add it to the setting `theta.agents`, and run /reload")
        return agent


@dataclass(slots=True)
class _State:
    """What a conversation shares with its `confined` views."""

    system: str
    has_context: bool
    session: AgentSession | None = None  # of the latest turn, if that was an agent's
    is_pis_turn: bool = False
    steering: list[str] = field(default_factory=list)


class AgentConversation:
    """Pi's conversation keeps the history, runs the tools, and takes the turns that name one of its own models."""

    def __init__(self, backend: AgentBackend, inner: Conversation, state: _State) -> None:
        assert isinstance(inner, PiConversation)
        self.id, self.workplace = inner.id, inner.workplace
        self.call_tool, self.run, self.rename = inner.call_tool, inner.run, inner.rename
        self.messages, self.append = inner.messages, inner.append
        self._backend, self._inner, self._state = backend, inner, state

    def confined(self, sandbox: Sandbox) -> Conversation:
        return AgentConversation(self._backend, self._inner.confined(sandbox), self._state)

    async def turn(
        self,
        turn: Turn,
        observer: Observer | None = None,
        so_far: Rounds | None = None,
        answer_tools: Sequence[Fields] = (),
    ) -> TurnOutcome:
        name, _ = split_reference(turn.model)
        if self._state.session and self._state.session.agent.name != name:
            await self._state.session.aclose()
            self._state.session = None
        if name is not None:
            self._state.session = self._state.session or await self._new_session(name)
            return await self._state.session.turn(self._inner, turn, observer or Observer(), so_far, answer_tools)
        while self._state.steering:
            self._inner.steer(self._state.steering.pop(0))
        self._state.is_pis_turn = True
        try:
            return await self._inner.turn(turn, observer, so_far, answer_tools)
        finally:
            self._state.is_pis_turn = False

    async def _new_session(self, name: str) -> AgentSession:
        agent = self._backend.agent(name)
        try:
            await anyio.to_thread.run_sync(import_module, "acp")  # it takes a second
        except ImportError:
            raise BackendError(missing_extra(f"`acp/{name}`", "acp")) from None
        from .session import AgentSession

        return AgentSession(
            agent, self._backend, self._inner, self._state.system, self._state.has_context, self._state.steering
        )

    def steer(self, text: str) -> None:
        if self._state.is_pis_turn:
            self._inner.steer(text)
        else:
            self._state.steering.append(text)

    async def compact(self, instructions: str) -> CompactOutcome:
        if self._state.session:
            raise BackendError(f"acp/{self._state.session.agent.name} compacts its conversation by itself")
        return await self._inner.compact(instructions)

    async def context_usage(self) -> Outcome[Fullness]:
        return self._state.session.context_usage() if self._state.session else await self._inner.context_usage()

    def close(self) -> None:
        if self._state.session:
            self._state.session.close()
        self._inner.close()
