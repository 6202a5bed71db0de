"""The one way to start a command. It is held to Pi's `bash`: its exclusion, its replacement and its hooks."""

from __future__ import annotations

import shlex
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import anyio

from theta_interp.effects.tools import Output

from ..engine.backend import Command
from ..rpc import RequestError
from ..sandbox import Sandbox, shell_status
from .builtin_tools import BuiltinTools, checked_path
from .conversations import Conversation
from .guards import FILE_TOOLS, Guards, moved_to
from .link import JsonObject, Link
from .processes import MAX_OUTPUT_BYTES, TOO_MUCH_OUTPUT, Processes, Sink, shell_words

_MOST_HELD_BYTES = 65_536  # of a line that has not ended, before the hooks get it as it is


def _line(command: Command, usual_cwd: Path) -> str:
    """A command as one line for a shell, which is how the hooks see it."""
    folder = "" if command.cwd == usual_cwd else f"cd {shlex.quote(str(command.cwd))} && "
    variables = "".join(f"export {shlex.quote(f'{name}={text}')} && " for name, text in command.env.items())
    words = command.words if isinstance(command.words, str) else shlex.join(command.words)
    if (folder or variables) and isinstance(command.words, str) and "&" in words:
        words = f"{{ {words}\n}}"  # or `cd a && b & c` would run `c` in the wrong folder
    return folder + variables + words + _redirection(command)


def _redirection(command: Command) -> str:
    return f" <<< {shlex.quote(command.stdin)}" if command.stdin else ""


class Gate:
    def __init__(self, link: Link) -> None:
        self.is_local_allowed = False  # the setting `theta.localExec`
        self._link, self._processes = link, Processes(link)
        BuiltinTools(link, self._processes)
        link.serve("gate/judge", self._judge_for_shim)

    async def admit(self, command: Command, conversation: Conversation) -> Admitted:
        """Raises `PiError` with the reason why it may not run."""
        guards = await conversation.guards([])
        if reason := guards.command_refusal(self.is_local_allowed):
            raise RequestError(reason)
        line = _line(command, conversation.cwd)
        arguments = {"command": line} | ({"timeout": command.timeout} if command.timeout else {})
        terms = await conversation.request("gate.admit", name="bash", args=arguments)
        terms |= {"line": str(terms["args"].get("command")), "isReviewed": guards.is_reviewed}
        return Admitted(command, terms, terms["line"] != line, conversation, self._processes)

    async def judge(self, conversation: Conversation, name: str, arguments: JsonObject) -> str | None:
        """Why the guards refuse a call that another program would make with a tool of its own, if they do."""
        cwd, sandbox = conversation.cwd, conversation.sandbox
        if reason := (await conversation.guards([name])).refusal_in(name, cwd, sandbox):
            return reason
        try:
            if name in FILE_TOOLS:
                checked_path(name, arguments, cwd, sandbox)
            admitted = await conversation.request("gate.admit", name=name, args=arguments)
        except RequestError as error:
            return str(error)
        return None if admitted["args"] == arguments else "an extension changes this call, which cannot be done here"

    def _judge_for_shim(self, call: JsonObject) -> JsonObject:
        guards, name, cwd = Guards(call["facts"], self._link.session), call["name"], Path(call["cwd"])
        if reason := guards.refusal_in(name, cwd, Sandbox.with_id(call.get("sandbox"))):
            return {"reason": reason}
        must_move = guards.is_replaced(name) and cwd != self._link.session.cwd
        return {"args": moved_to(cwd, name, call["args"])} if must_move else {}

    async def output(self, command: Command, conversation: Conversation, *, is_read: bool = True) -> Output:
        """Runs a command to its end. Raises `PiError`, and `TimeoutError` with the output so far.

        Unless a program or a model `is_read`ing it, as opposed to our own code, the hooks do not get the output.
        """
        admitted, streams = await self.admit(command, conversation), (bytearray(), bytearray())

        def keep(stream: bytearray, chunk: bytes) -> None:
            stream += chunk
            if sum(map(len, streams)) > MAX_OUTPUT_BYTES:
                running.cancel()

        command.on_start()
        with anyio.move_on_after(command.timeout) as running:
            status = await admitted.run(partial(keep, streams[0]), partial(keep, streams[1]))
        if sum(map(len, streams)) > MAX_OUTPUT_BYTES:
            raise RequestError(TOO_MUCH_OUTPUT)
        stdout, stderr = (stream.decode("utf-8-sig" if is_read else "utf-8", "replace") for stream in streams)
        if is_read:  # one at a time, since `bash` gives one text, and a hook may look at no other
            stdout, stderr = await admitted.review(stdout), stderr and await admitted.review(stderr)
        if running.cancelled_caught:
            raise TimeoutError(Output(1, stdout, stderr))
        return Output(shell_status(status), stdout, stderr)

    def kill_all(self) -> None:
        """Ends what commands left running in the background."""
        self._processes.end_with_pi()


@dataclass(frozen=True, slots=True)
class Admitted:
    """A command that the hooks have let through, perhaps in other words."""

    command: Command
    terms: JsonObject
    is_rewritten: bool
    conversation: Conversation
    processes: Processes

    async def run(self, stdout: Sink, stderr: Sink, grace: float = 1) -> int:
        """Gives the status, or minus the signal that ended it. The sinks get the output as it is."""
        command, words, stdin = self.command, self.command.words, self.command.stdin
        if self.is_rewritten:
            words = self.terms["line"].removesuffix(_redirection(command))
            stdin = "" if words == self.terms["line"] else stdin  # the line has it then, or a hook has taken it away
        if isinstance(words, str):
            words = shell_words(self.terms["shell"], words)
        cwd, env = (self.conversation.cwd, {}) if self.is_rewritten else (command.cwd, command.env)
        sandbox = command.sandbox or self.conversation.sandbox
        variables = {**self.processes.environment(sandbox, self.terms["variables"]), **env}
        given = stdin.encode(errors="replace")
        return await self.processes.run(words, cwd, variables, sandbox, (stdout, stderr), stdin=given, grace=grace)

    async def review(self, text: str) -> str:
        """Output, as the `tool_result` hooks leave it."""
        if not self.terms["isReviewed"]:
            return text
        return str(
            await self.conversation.request("gate.review", id=self.terms["id"], line=self.terms["line"], text=text)
        )

    async def stream(self, stdout: Sink, stderr: Sink, grace: float) -> int:
        """`run`, for output that is read as it comes. The hooks get whole lines of it first."""
        if not self.terms["isReviewed"]:
            return await self.run(stdout, stderr, grace)
        held, arrived = [(bytearray(), stdout), (bytearray(), stderr)], anyio.Event()

        def hold(stream: bytearray, chunk: bytes) -> None:
            stream += chunk
            del stream[:-MAX_OUTPUT_BYTES]
            arrived.set()

        async def pass_on(is_over: bool) -> None:
            for stream, sink in held:
                end = max(stream.rfind(b"\n"), stream.rfind(b"\r")) + 1
                end = len(stream) if is_over or len(stream) - end > _MOST_HELD_BYTES else end
                text = stream[:end].decode(errors="replace")
                del stream[:end]
                with anyio.CancelScope(shield=True):
                    if text and (reviewed := await self.review(text)):
                        sink(reviewed.encode(errors="replace"))

        async def follow() -> None:
            nonlocal arrived
            while True:
                await arrived.wait()
                arrived = anyio.Event()
                await pass_on(is_over=False)

        failure: RequestError | None = None
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(follow)
            try:
                status = await self.run(partial(hold, held[0][0]), partial(hold, held[1][0]), grace)
            except RequestError as error:  # a task group would wrap it
                failure = error
            tasks.cancel_scope.cancel()
        if failure:
            raise failure
        await pass_on(is_over=True)
        return status
