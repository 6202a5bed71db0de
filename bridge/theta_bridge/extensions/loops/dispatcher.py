"""Takes wakes to the agent when it is free, one for each run. A wake whose prompt is a theta's command runs that."""

from __future__ import annotations

import re
from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager
from functools import partial

import anyio

from theta_bridge.pi import Pi
from theta_bridge.pi.link import JsonObject

from .changes import ChangeSignal
from .records import Wake
from .scheduler import Scheduler
from .wakes import SENDER, allowed_tools

_RETRY_SECONDS = 0.5
# Pi is idle for a moment before its first prompt, and between an abort and the change of session that caused it.
_GIVE_WAY_SECONDS = 1
# A model writes loops' prompts too, and must not answer a theta's question in the person's place.
_CONTROLS = ("loop", "monitors", "thetas", "theta-do", "theta-resume", "theta-runs", "theta-serve", "theta-status")


def command_in(prompt: str) -> tuple[str, str] | None:
    """The name and the arguments, if the prompt has the shape of a command."""
    found = re.fullmatch(r"/([\w:-]+)(?:\s+(.*))?", prompt.strip(), re.DOTALL)
    return (found[1], found[2] or "") if found else None


class Dispatcher:
    def __init__(
        self,
        pi: Pi,
        scheduler: Scheduler,
        reported: Callable[[], AbstractContextManager[object]],
        offer_tools: Callable[[], Awaitable[None]],
    ) -> None:
        self.running: Wake | None = None
        self._pi, self._scheduler, self._reported, self._offer_tools = pi, scheduler, reported, offer_tools
        self._changed, self._turn = ChangeSignal(), anyio.Lock()
        self._is_command_running = False
        self._held_until = 0.0
        scheduler.watchers.append(self._changed.set)
        pi.activities.watchers.append(self._changed.set)

    def runs_as_command(self, prompt: str) -> bool:
        command = command_in(prompt)
        return command is not None and self._pi.commands.may_run(*command) and command[0] not in _CONTROLS

    def _give_way(self) -> None:
        self._held_until = anyio.current_time() + _GIVE_WAY_SECONDS

    async def serve(self) -> None:
        if not self._pi.all_set_up.is_set():
            await self._pi.all_set_up.wait()
            self._give_way()
        while True:
            await self.deliver_all()
            await self._changed.wait()

    async def deliver_all(self) -> None:
        while self.running or self._scheduler.wants_turn:
            await anyio.sleep_until(self._held_until)
            running = self.running
            await self._pi.conversation.until_idle()
            if anyio.current_time() < self._held_until:
                continue
            with self._reported():
                if running and running is self.running:  # Pi could not start its run
                    await self._end_run()
                if self.running or await self._start_run() or await self._run_command():
                    continue
            await self._changed.wait(_RETRY_SECONDS)

    async def agent_settled(self, event: JsonObject) -> None:
        """Delivers the next wake. Pi waits for this, so no gap follows a run, and `pi -p` stays."""
        if self._is_command_running:
            return
        if event.get("aborted"):
            self._give_way()
            if wake := await self._take_running():
                self._pi.start_soon(partial(self._note_interruption, wake))
            return
        with self._reported():
            await self._end_run()
            await self._start_run()

    async def _note_interruption(self, wake: Wake) -> None:
        """Tells the loop of an abort. Leaving the session cancels this in time, so the loop then goes on."""
        await anyio.sleep_until(self._held_until)
        if not (self.running and self.running.loop_id == wake.loop_id):
            with self._reported():
                await self._scheduler.run_ended(wake, was_aborted=True)

    def _next_wake(self) -> Wake | None:
        """The wake to deliver now. None while a theta runs, though Pi looks idle between its turns."""
        is_busy = self.running or any(activity.state == "running" for activity in self._pi.activities)
        return None if is_busy or self._pi.is_stopping else self._scheduler.next_wake

    async def _start_run(self) -> bool:
        async with self._turn:
            if self.running:
                return True
            await self._scheduler.step(is_idle=True)
            if self._next_wake():
                await self._offer_tools()
            wake = self._next_wake()
            if not wake or self.runs_as_command(wake.prompt):
                return False
            message = {"customType": SENDER, "content": wake.content, "display": False, "details": wake.details}
            self.running = wake  # Pi's first events of the run come before its answer
            if not await self._pi.conversation.start(message, allowed_tools(wake)):
                self.running = None
                return False
            await self._scheduler.sent(wake)
            return True

    async def _take_running(self) -> Wake | None:
        async with self._turn:  # a short run may end before `_start_run` has
            wake, self.running = self.running, None
            return wake

    async def _end_run(self) -> None:
        if wake := await self._take_running():
            await self._scheduler.run_ended(wake, was_aborted=False)

    async def _run_command(self) -> bool:
        wake = self._next_wake()
        command = command_in(wake.prompt) if wake else None
        if not (wake and command and self.runs_as_command(wake.prompt)):
            return False
        allowed = allowed_tools(wake)

        async def guard(call: JsonObject) -> JsonObject | None:
            reason = f"Loop #{wake.loop_id} is read-only, and may not call {call['toolName']}"
            return None if call["toolName"] in (allowed or ()) else {"block": True, "reason": reason}

        self.running, self._is_command_running = wake, True
        try:
            await self._scheduler.sent(wake)
            async with anyio.create_task_group() as tasks:
                if allowed:
                    tasks.start_soon(self._pi.events.watch, "tool_call", guard)
                    await anyio.lowlevel.checkpoint()  # the guard's request goes first
                await self._pi.commands.run(*command)
                tasks.cancel_scope.cancel()
        finally:
            self._is_command_running, self.running = False, None
        await self._scheduler.run_ended(wake, was_aborted=False)
        return True
