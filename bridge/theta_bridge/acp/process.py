"""One process of an agent, in its sandbox, with one session."""

from __future__ import annotations

import asyncio
import logging
import math
import os
import shutil
import socket
from collections.abc import Sequence
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, field
from functools import partial
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

import anyio
import msgspec
from acp import PROTOCOL_VERSION, RequestError
from acp.connection import Connection

from theta_interp.effects import Fields
from theta_interp.report import one_line, without_escapes
from theta_interp.source import reason_of

from ..sandbox import Policy, Sandbox, SandboxError
from . import wire
from .agents import SERVER, Agent, Launch
from .errors import AgentError, error_from
from .options import SessionOptions
from .own_files import Files, LastReply
from .tool_server import ToolServer

_T = TypeVar("_T")
_START_SECONDS = 120  # for each request that sets a session up
_TOOLS_SECONDS = 5  # an agent that we do not know may list our tools only once it has a prompt
_EXIT_SECONDS = 2  # for saving its session
_CLIENT: Fields = {"session": {"notices": {}, "tokenUsage": {}}}  # without `notices`, Codex puts warnings in its reply

logging.getLogger("acp").setLevel(logging.CRITICAL)  # it logs tracebacks for faults that we word ourselves


@dataclass(frozen=True, slots=True)
class Terms:
    """What a process is started with, and cannot change."""

    agent: Agent
    folder: Path
    policy: Policy
    own_tools: frozenset[str]
    served: Sequence[Fields]
    system: str


@dataclass(slots=True, eq=False)
class Question:
    """A request of the agent's that a turn answers: for permission, or a call of a served tool."""

    asked: wire.PermissionRequest | tuple[str, Any]
    answer: asyncio.Future[Fields] = field(default_factory=asyncio.Future)

    def reply(self, answer: Fields) -> None:
        if not self.answer.done():
            self.answer.set_result(answer)


class AgentProcess:
    def __init__(self, terms: Terms, agent_dir: Path, scratch_root: Path) -> None:
        self.terms, self.session_id = terms, ""
        self.capabilities = wire.Capabilities()
        self.system = terms.system  # what is left for the first prompt to say
        self.fullness: wire.UsageUpdate | None = None
        self.cost: float | None = None  # as last reported
        self.charged = 0.0  # the part of that which has been counted
        self.is_prompted = False
        self.post, self.events = anyio.create_memory_object_stream[Any](math.inf)
        self._agent, self._agent_dir, self._scratch_root = terms.agent, agent_dir, scratch_root
        self._server = ToolServer(terms.served, lambda name, arguments: self._ask((name, arguments)))
        self._is_up, self._is_closing, self._is_gone = anyio.Event(), anyio.Event(), anyio.Event()
        self._failure: AgentError | None = None
        self._prompting: asyncio.Task[None] | None = None

    @property
    def is_alive(self) -> bool:
        return not (self._is_closing.is_set() or self._is_gone.is_set())

    async def live(self) -> None:
        """Runs the process until it ends or `close` is called. Nothing that it has started is left."""
        try:
            async with AsyncExitStack() as stack:
                await self._run(stack)
        except AgentError as error:
            self._failure = error
        except (OSError, SandboxError, ValueError) as error:
            self._failure = AgentError(
                f"cannot be started: {reason_of(error) if isinstance(error, OSError) else error}"
            )
        finally:
            self._failure = self._failure or AgentError("has been stopped")
            self._is_up.set()
            self._is_gone.set()

    async def _run(self, stack: AsyncExitStack) -> None:
        agent, terms = self._agent, self.terms
        self._scratch_root.mkdir(mode=0o700, parents=True, exist_ok=True)
        scratch = Path(stack.enter_context(TemporaryDirectory(dir=self._scratch_root)))
        given = os.environ | dict(agent.env)
        program = _find(agent, given)
        state = [path for path in agent.state_paths(given) if path.exists() or not path.suffix]  # makes no empty file
        variables = [name for name in given if name.startswith(agent.variables)]
        box = await stack.enter_async_context(
            Sandbox(terms.policy.widened(write=[*state, scratch], env=variables), self._agent_dir)
        )
        server = await stack.enter_async_context(self._server.serving(str(scratch / "password")))
        env = box.environment(os.environ) | dict(agent.env)
        self._launch = Launch(terms.folder, scratch, terms.own_tools, server, terms.system, env)
        agent.configure(self._launch)
        self.system = self._launch.system

        # With one socket for both ways, a write after its exit would lose its last words.
        reader, _, stdout = await _pipe(stack)
        _, writer, stdin = await _pipe(stack)
        log = stack.enter_context((scratch / "stderr").open("ab+"))
        with stdin, stdout:
            argv, files = [program, *agent.args, *self._launch.args], (stdin.fileno(), stdout.fileno(), log.fileno())
            child = await box.spawn(argv, terms.folder, self._launch.env, files)
        lines = wire.Lines(reader, writer)
        self._connection = Connection(self._handle, lines)
        self._is_up.set()
        status = None
        try:
            await _first_of(child.wait, lines.has_ended.wait, self._is_closing.wait)
            with suppress(OSError):
                writer.write_eof()
            with anyio.move_on_after(_EXIT_SECONDS):
                status = await child.wait()
                await lines.has_ended.wait()
        finally:
            with anyio.CancelScope(shield=True):
                await self._connection.close()
        if lines.rubbish:
            advice = f"check that `{' '.join([agent.command, *agent.args])}` speaks the Agent Client Protocol on stdout"
            raise AgentError(f"wrote something that is not ACP (`{lines.rubbish}`); {advice}")
        log.seek(max(0, log.seek(0, os.SEEK_END) - 4000))
        last_lines = without_escapes(log.read().decode(errors="replace")).strip().splitlines()[-3:]
        said = one_line(" ".join(last_lines), 300) if status and status > 0 else ""  # else it is only its log
        how = "" if status is None else f" by signal {-status}" if status < 0 else f" with status {status}"
        raise AgentError(f"has ended{how}{f' ({said})' if said else ''}; check that `{agent.command}` runs by itself")

    def take_cost(self) -> float:
        """Gives what the session has cost since this was last called."""
        total, charged = self.cost or self.charged, self.charged
        self.charged = total
        return total - charged if total >= charged else total

    def last_reply(self) -> LastReply:
        """Gives what the agent's own files say of its last reply."""
        return self._agent.last_reply(self._files()) if self._agent.last_reply else LastReply()

    def _files(self) -> Files:
        launch = self._launch
        return Files(self.session_id, self._agent.state_paths(launch.env)[0], launch.scratch, launch.env)

    def close(self) -> None:
        self._is_closing.set()

    async def aclose(self) -> None:
        self.close()
        with anyio.CancelScope(shield=True):
            await self._is_gone.wait()

    # Requests to the agent. Each raises `AgentError`.

    async def initialize(self) -> None:
        await self._is_up.wait()
        about = {"name": "theta", "version": version("pi-theta-py")}
        response = await self.request(
            "initialize",
            wire.InitializeResponse,
            protocolVersion=PROTOCOL_VERSION,
            clientCapabilities=_CLIENT,
            clientInfo=about,
        )
        if response.protocol_version != PROTOCOL_VERSION:
            raise AgentError(f"speaks version {response.protocol_version} of ACP, and Theta speaks {PROTOCOL_VERSION}")
        self.capabilities = response.agent_capabilities or self.capabilities

    async def open(self, method: str, session_id: str = "", cost: float = 0) -> None:
        """Opens the session with `session/new`, or with `session/load`, `resume` or `fork` of an earlier one.

        `cost` is what the agent last reported for that.
        """
        command, *args = self._launch.server
        servers = [{"name": SERVER, "command": command, "args": args, "env": []}] if self.terms.served else []
        params: Fields = {"cwd": str(self.terms.folder), "mcpServers": servers, "_meta": self._launch.meta}
        if session_id:
            params["sessionId"] = session_id
        if self.system and self.capabilities.has("systemPrompt"):
            params["systemPrompt"] = {"mode": "append", "content": [{"type": "text", "text": self.system}]}
        response = await self.request(method, wire.SessionResponse, **params)
        self.session_id = session_id if method in ("session/load", "session/resume") else response.session_id
        if not self.session_id:
            raise AgentError(f"gave no session's id for `{method}`")
        if "systemPrompt" in params or session_id:
            self.system = ""
        self.options = SessionOptions(self._agent, response, partial(self.request, sessionId=self.session_id))
        await self.options.set_mode()
        if method in ("session/new", "session/fork") and self.capabilities.has("title"):
            with suppress(AgentError):  # without a title, it pays a model for one
                await self.request("session/set_title", dict, sessionId=self.session_id, title="Theta")
        if session_id and self._agent.saved_cost:
            cost = self._agent.saved_cost(self._files())
        self.charged = cost if self.cost is None else self.cost
        if servers:
            await self._until_tools_are_listed()

    async def _until_tools_are_listed(self) -> None:
        """Claude and Codex would take a prompt before they have the tools."""
        is_known = self._agent.own_tools is not None
        with anyio.move_on_after(_START_SECONDS if is_known else _TOOLS_SECONDS) as wait:
            await _first_of(self._server.is_listed.wait, self._is_gone.wait)
        if wait.cancelled_caught and is_known:
            raise AgentError(f"has not started the MCP server `{SERVER}`; check that its settings allow that")

    def prompt(self, blocks: Sequence[Fields]) -> None:
        """Sends a prompt. `events` then gives what the agent does, and last its response or an `AgentError`."""

        async def send() -> None:
            params = {"sessionId": self.session_id, "prompt": blocks}
            try:
                self.post.send_nowait(await self._exchange("session/prompt", wire.PromptResponse, params))
            except AgentError as error:
                self.post.send_nowait(error)
            self.is_prompted = False

        self.is_prompted = True
        self._prompting = asyncio.create_task(send())  # it ends with the connection, and may outlast a turn

    async def cancel(self) -> None:
        with suppress(ConnectionError), anyio.move_on_after(_EXIT_SECONDS):
            await self._connection.send_notification("session/cancel", {"sessionId": self.session_id})

    async def request(self, method: str, type_: type[_T], **params: object) -> _T:
        seconds = min(_START_SECONDS, self._agent.silence)
        with anyio.move_on_after(seconds):
            return await self._exchange(method, type_, params)
        self.close()
        raise AgentError(
            f"did not answer `{method}` in {seconds:g} s; check that `{self._agent.command}` runs by itself"
        )

    async def _exchange(self, method: str, type_: type[_T], params: Fields) -> _T:
        try:
            if not self._failure:
                return msgspec.convert(await self._connection.send_request(method, params) or {}, type_)
        except RequestError as error:
            status = self.last_reply().status if method == "session/prompt" else None
            raise error_from(error, self._agent, status) from None
        except msgspec.ValidationError as error:
            raise AgentError(f"answered `{method}` with something that is not ACP ({error}); update it") from None
        except OSError:
            self.close()
        await self._is_gone.wait()
        assert self._failure
        raise self._failure

    # Requests from the agent

    async def _handle(self, method: str, params: Any, is_notification: bool) -> Fields:
        try:
            if method == "session/request_permission":
                return await self._ask(msgspec.convert(params, wire.PermissionRequest))
            if method == "session/update" and isinstance(update := params["update"], dict):
                self._take(update, params.get("sessionId"))
        except (msgspec.ValidationError, KeyError, TypeError) as error:
            if self.is_prompted:
                self.post.send_nowait(AgentError(f"sent a `{method}` that is not ACP ({error}); update it"))
        if not is_notification:
            raise RequestError.method_not_found(method)
        return {}

    def _take(self, update: Fields, session_id: object) -> None:
        if self.session_id and session_id != self.session_id:
            return
        if update.get("sessionUpdate") == "usage_update":
            self.fullness = msgspec.convert(update, wire.UsageUpdate)
            if self.fullness.cost and self.fullness.cost.currency == "USD":
                self.cost = self.fullness.cost.amount
        if self.is_prompted:  # else it is the history of a session that is being loaded
            self.post.send_nowait(update)

    async def _ask(self, asked: wire.PermissionRequest | tuple[str, Any]) -> Fields:
        if not self.is_prompted:
            raise RequestError.request_cancelled()
        question = Question(asked)
        self.post.send_nowait(question)
        return await question.answer


async def _pipe(stack: AsyncExitStack) -> tuple[asyncio.StreamReader, asyncio.StreamWriter, socket.socket]:
    """Gives our end of a pair of sockets as streams, and the other end."""
    ours, theirs = socket.socketpair()
    stack.enter_context(theirs)
    reader, writer = await asyncio.open_unix_connection(sock=ours, limit=wire.MOST_LINE_BYTES)
    stack.callback(writer.close)
    return reader, writer, theirs


def _find(agent: Agent, env: dict[str, str]) -> str:
    if program := shutil.which(agent.command, path=env.get("PATH")):
        return os.path.abspath(program)
    advice = f"install it with `npm install -g {agent.package}`" if agent.package else "correct it in `theta.agents`"
    raise AgentError(f"is not installed: there is no program `{agent.command}`; {advice}")


async def _first_of(*waits: Any) -> None:
    async def wait_for(wait: Any) -> None:
        await wait()
        tasks.cancel_scope.cancel()

    async with anyio.create_task_group() as tasks:
        for wait in waits:
            tasks.start_soon(wait_for, wait)
