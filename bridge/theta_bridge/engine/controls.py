"""What a person can do to a run that is under way. The journal notes each, so that a resume and a test agree."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import anyio

from theta_interp.host import Call, Host, RunHere, StoppedError, Wrapper
from theta_interp.run import Ending

from .host import PiHost
from .turns import Throttle


class ControlError(Exception):
    """Says why that cannot be done."""


@dataclass(slots=True)
class _Live:
    call: Call
    scope: anyio.CancelScope
    order: str = ""  # "stop" or "restart", once it has been given


class Controls(Wrapper):
    def __init__(self, inner: Host, pi_host: PiHost, throttle: Throttle, note: Callable[[str, str, str], None]) -> None:
        """`note` takes an action, a place and a text."""
        super().__init__(inner)
        self._pi_host, self._throttle, self._note = pi_host, throttle, note
        self._live: dict[str, _Live] = {}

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
                    self._note(live.order, call.place, "")
            if live.order == "stop":
                raise StoppedError

    @property
    def is_paused(self) -> bool:
        return self._throttle.unpaused is not None

    def pause(self) -> None:
        """No new request starts."""
        if not self.is_paused:
            self._throttle.unpaused = anyio.Event()
            self._note("pause", "", "")

    def unpause(self) -> None:
        if unpaused := self._throttle.unpaused:
            self._throttle.unpaused = None
            unpaused.set()
            self._note("unpause", "", "")

    def steer(self, place: str, text: str) -> str:
        """The subagent's model hears it before its next reply. Like the next two, this gives the call's place."""
        speaker = self._find(place).call.speaker
        if not (speaker and text.strip()):
            raise ControlError("only a subagent can be steered, and with some words")
        if self._pi_host.is_remote(speaker):
            raise ControlError("a subagent on a worker cannot be steered; it can be stopped or restarted")
        self._note("steer", speaker.place, text)
        self._pi_host.conversation(speaker).steer(text)
        return speaker.place

    def stop(self, place: str) -> str:
        """Its caller gets a `cancelled` error, and goes on."""
        return self._order(place, "stop")

    def restart(self, place: str) -> str:
        return self._order(place, "restart")

    def _order(self, place: str, order: str) -> str:
        live = self._find(place)
        if not live.call.parent:
            raise ControlError("that is the run itself; name one of its subagents")
        live.order = order
        live.scope.cancel()
        return live.call.place

    def _find(self, place: str) -> _Live:
        """The call at a place, or the one that a lane is making. Never one that holds it: the place may have ended."""
        beneath = [each for each in self._live if place and each.startswith(f"{place}/")]
        if place in self._live:
            return self._live[place]
        outermost = min(beneath, key=len, default=None)
        if outermost is not None and all(f"{each}/".startswith(f"{outermost}/") for each in beneath):
            return self._live[outermost]
        raise ControlError(f"{'several subagents are' if beneath else 'no subagent is'} running at `{place[:40]}`")
