"""What a person can do to a run that is under way. The journal notes each, so that a resume and a test agree."""

from __future__ import annotations

from dataclasses import dataclass

import anyio

from theta_interp.effects.request import AnOutcome
from theta_interp.host import Call, Effect, Host, RunHere, StoppedError, Wrapper
from theta_interp.journal.events import Action
from theta_interp.journal.journaling import JournalingHost
from theta_interp.panics import Ending

from .asking import Asker
from .conversations import Conversations
from .status import Status
from .throttle import Throttle
from .trees import RunTrees
from .turns import MeteredTurn


class ControlError(Exception):
    """Says why that cannot be done."""


@dataclass(slots=True)
class _Live:
    call: Call
    scope: anyio.CancelScope
    order: Action | None = None  # "stop" or "restart", once it has been given


class Controls(Wrapper):
    def __init__(
        self,
        inner: Host,
        status: Status,
        conversations: Conversations,
        throttle: Throttle,
        asker: Asker,
        trees: RunTrees,
        journaling: JournalingHost | None,
    ) -> None:
        super().__init__(inner)
        self._status, self._conversations, self._throttle = status, conversations, throttle
        self._asker, self._trees, self._journaling = asker, trees, journaling
        self._live: dict[str, _Live] = {}

    async def perform(self, effect: Effect[AnOutcome]) -> AnOutcome:
        self._throttle.raise_if_suspended()  # here, so that the journal never has it as begun
        return await self.inner.perform(effect)

    async def call(self, call: Call, run_here: RunHere) -> Ending:
        while True:
            live = self._live[call.place] = _Live(call, anyio.CancelScope())
            ending = None
            try:
                with live.scope:
                    ending = await self.inner.call(call, run_here)
                    return ending
            finally:
                del self._live[call.place]
                if live.order and ending is None:  # even if the whole run was cancelled while the call wound down
                    self._note(live.order, call.place)
            if live.order == "stop":
                raise StoppedError

    def suspend(self, reason: str) -> None:
        """Lets the requests and tool calls that are under way finish, and starts no others, so the run waits."""
        self._throttle.suspend(reason)

    def answer(self, place: str, text: str) -> None:
        if problem := self._asker.answer(place, text):
            raise ControlError(problem)

    def pause(self) -> None:
        """Keeps new requests from starting."""
        if not self._throttle.unpaused:
            self._throttle.unpaused = anyio.Event()
            self._status.is_paused = True
            self._note("pause")

    def unpause(self) -> None:
        if unpaused := self._throttle.unpaused:
            self._throttle.unpaused = None
            unpaused.set()
            self._status.is_paused = False
            self._note("unpause")

    def steer(self, place: str, text: str) -> str:
        """Says something to a subagent, before its next reply. Like the next two, this gives the call's place."""
        asked = self._asked_at(place)
        owner = asked[0] if asked else self._find(place).call.owner
        if not (owner and text.strip()):
            raise ControlError("only a subagent can be steered, and with some words")
        if owner in self._status.subagents and self._status.subagents[owner].worker:
            raise ControlError("a subagent on a worker cannot be steered; it can be stopped or restarted")
        self._note("steer", owner.place, text)
        self._conversations.of(owner).steer(text)
        return owner.place

    def stop(self, place: str) -> str:
        """Stops a call. Its caller gets a `cancelled` error, and goes on."""
        if place and self._trees.stop_check(place):  # the merge ends as `check_failed`
            return place
        is_call = any(f"{call}/".startswith(f"{place}/") for call in self._live)
        if not is_call and (asked := self._asked_at(place)):
            asked[1].stop()
            return asked[0].place
        return self._order(place, "stop")

    def restart(self, place: str) -> str:
        return self._order(place, "restart")

    def _note(self, action: Action, place: str = "", text: str = "") -> None:
        if self._journaling:
            self._journaling.control(action, place, text)

    def _order(self, place: str, order: Action) -> str:
        live = self._find(place)
        if not live.call.parent:
            raise ControlError("that is the run itself; name one of its subagents")
        live.order = order
        live.scope.cancel()
        return live.call.place

    def _asked_at(self, place: str) -> tuple[Call, MeteredTurn] | None:
        """The agent that a place stands for: by its own place, by that of its query, or as all that a lane is doing."""
        beneath = [
            (agent, turn)
            for at, (agent, turn) in self._conversations.asking.items()
            if place and (place == agent.place or f"{at}/".startswith(f"{place}/"))
        ]
        return beneath[0] if len(beneath) == 1 else None

    def _find(self, place: str) -> _Live:
        """The call at a place, or the one that a lane is making. Never one that holds it: the place may have ended."""
        beneath = [each for each in self._live if place and each.startswith(f"{place}/")]
        if place in self._live:
            return self._live[place]
        outermost = min(beneath, key=len, default=None)
        if outermost is not None and all(f"{each}/".startswith(f"{outermost}/") for each in beneath):
            return self._live[outermost]
        raise ControlError(f"{'several subagents are' if beneath else 'no subagent is'} running at `{place[:40]}`")
