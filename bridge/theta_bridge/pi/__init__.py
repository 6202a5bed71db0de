"""Pi's extension API, in Python. An extension is a module with `async def setup(pi: Pi)`."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from copy import copy
from pathlib import Path
from time import monotonic
from typing import Any

import anyio

from ..rpc import RequestError as PiError
from ..sandbox import Sandbox
from .activities import Activities
from .commands import Commands
from .conversations import Conversation
from .events import Events
from .gate import Gate
from .guards import Guards
from .link import JsonObject, Link
from .providers import add_rules
from .tools import Tools
from .ui import UI

__all__ = ["Pi", "PiError"]

_ANNOUNCED_TOOLS_SECONDS = 60  # as long as Pi itself waits for an MCP server
_UNANNOUNCED_TOOLS_SECONDS = 10  # from the session's start, for an extension that brings MCP tools without saying so


class Pi:
    def __init__(self, link: Link) -> None:
        self.session = link.session
        self.start = link.start
        self.ui = UI(link)
        self.commands = Commands(link)
        self.tools = Tools(link)
        self.events = Events(link, "")
        self.conversation = Conversation(link)
        self.gate = Gate(link)
        self.activities = Activities()
        self.all_set_up = anyio.Event()  # every extension has registered what it has
        self.start_soon = link.start_soon
        self.on_shutdown: list[Callable[[], Awaitable[object]]] = []  # awaited when the session ends, while Pi listens
        self.on_second_escape: list[Callable[[], object]] = []
        self._link, self._started = link, monotonic()
        link.serve("session.insist", self._insist)
        add_rules(link)

    def _insist(self, _: object) -> None:
        for listener in self.on_second_escape:
            listener()

    def for_extension(self, name: str) -> Pi:
        own = copy(self)
        own.events = Events(self._link, name)
        return own

    @property
    def is_stopping(self) -> bool:
        """Tells the end of the session from other reasons to be cancelled."""
        return self._link.is_stopping

    @property
    def is_gone(self) -> bool:
        """Whether Pi's process has died."""
        return self._link.peer.is_closed

    def open_conversation(
        self, cwd: Path, system: str, has_context: bool = False, sandbox: Sandbox | None = None
    ) -> Conversation:
        return Conversation.open(self._link, cwd, system, has_context, sandbox)

    async def environment(self, awaited: Sequence[str] = ()) -> JsonObject:
        """The `tools` within reach, the `active` ones, `models`, their `prices`, `model` and others' `commands`.

        It first waits for those of the `awaited` tools that an MCP server may be about to bring.
        """
        found: JsonObject = await self._link.request("environment", None)
        if awaited:
            for name in awaited:
                is_announced = name.startswith(tuple(f"{namespace}__" for namespace in found.get("pending", ())))
                unannounced = (
                    self._started + _UNANNOUNCED_TOOLS_SECONDS - monotonic() if name.startswith("mcp__") else 0
                )
                with anyio.move_on_after(_ANNOUNCED_TOOLS_SECONDS if is_announced else unannounced):
                    await self._link.request("tool.await", {"name": name})
            found = await self._link.request("environment", None)
        found["models"] = list(found["prices"])
        guards = Guards(found.pop("facts"), self.session)
        return found | {"tools": [tool for tool in found["tools"] if not guards.refusal(tool["name"])]}

    async def command_line(self) -> JsonObject:
        """How to start this Pi again: its `executable`, its `options` without messages, and any `sessionFile`."""
        program, script, *arguments = self.session.argv
        options, messages = [], 0
        for end, argument in enumerate(arguments, 1):  # only Pi's own parser can tell a message from a flag's value
            parsed = await self.ask("library", "parseArgs", arguments[:end])
            before, messages = messages, len(parsed["messages"]) + len(parsed["fileArgs"])
            if messages == before and argument != "--":
                options.append(argument)
        executable = [program] if "$bunfs" in script else [program, script]  # Pi's single binary has its script inside
        file = await self.ask("sessionManager", "getSessionFile")
        return {"executable": executable, "options": options, "sessionFile": file}

    async def ask(self, target: str, name: str, *args: object) -> Any:
        """Calls a method of Pi's `pi`, `context` or `library` whose arguments and result are plain data."""
        return await self._link.ask(target, name, *args)
