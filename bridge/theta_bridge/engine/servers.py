"""Runs the commands of `exec({ background: true })`, each until the block that started it ends."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import anyio

from theta_interp.effects import Outcome
from theta_interp.effects.tools import Exec, Output
from theta_interp.host import Effect
from theta_interp.report import one_line

from .backend import BackendError, Command
from .conversations import Conversations
from .run import Run

_SETTLING_SECONDS = 0.5  # a command that ends sooner never was a server


@dataclass(slots=True)
class _Server:
    scope: anyio.CancelScope = field(default_factory=anyio.CancelScope)
    has_begun: anyio.Event = field(default_factory=anyio.Event)
    has_ended: anyio.Event = field(default_factory=anyio.Event)
    outcome: Outcome[Output] = field(default_factory=lambda: Outcome(Output()))
    is_settled: bool = False  # the program has been told that it runs


async def run_command(
    conversations: Conversations, effect: Effect[Outcome[Output]], command: Command
) -> Outcome[Output]:
    """Runs the command of an `exec` to its end."""
    try:
        async with conversations.sandboxes.for_command(effect.call, command.cwd) as sandbox:
            return Outcome(await conversations.of(effect.call).run(replace(command, sandbox=sandbox)))
    except TimeoutError:
        return Outcome(error=f"the command did not end in {command.timeout} s", cause="timeout")
    except BackendError as error:
        return Outcome(error=str(error))


class Servers:
    def __init__(self, run: Run, conversations: Conversations) -> None:
        self._run, self._conversations = run, conversations
        self._running: dict[str, _Server] = {}  # by place

    async def start(self, effect: Effect[Outcome[Output]], command: Command) -> Outcome[Output]:
        """Gives what a command has said if it ends at once, and else an empty output."""
        server = self._running[effect.place] = _Server()

        async def serve() -> None:
            try:
                with server.scope:
                    watched = replace(command, on_start=server.has_begun.set)
                    server.outcome = await run_command(self._conversations, effect, watched)
                    self._warn_if_failed(effect, server)
            finally:
                server.has_begun.set()
                server.has_ended.set()

        self._run.backend.start_soon(serve)
        await server.has_begun.wait()
        with anyio.move_on_after(_SETTLING_SECONDS):
            await server.has_ended.wait()
        server.is_settled = True
        return server.outcome

    async def stop(self, place: str) -> None:
        if server := self._running.pop(place, None):
            server.scope.cancel()
            with anyio.move_on_after(10, shield=True):
                await server.has_ended.wait()

    def _warn_if_failed(self, effect: Effect[Outcome[Output]], server: _Server) -> None:
        if server.is_settled and (problem := Exec.problem_in(server.outcome)):
            said = server.outcome.value.stderr[-300:] if server.outcome.value else ""
            where = effect.span.describe(self._run.backend.session.cwd)
            self._run.warn(f"the background command at {where} has ended early: {one_line(f'{problem} {said}', 400)}")
