"""The connection to one Pi session, which all extensions share."""

from __future__ import annotations

import logging
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any, Literal

from anyio.abc import TaskGroup

from ..rpc import Handler, Peer
from .last_start import StartRecord
from .protocol import Method

JsonObject = dict[str, Any]
_log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Session:
    """How things stood when the session started."""

    id: str
    reason: str  # "startup", "reload", "new", "resume" or "fork" as in Pi; "restart" after Python has died
    cwd: Path
    agent_dir: Path
    argv: list[str]  # Pi's program, its script and its arguments
    mode: Literal["tui", "rpc", "json", "print"]
    trust: Literal["yes", "no", "undecided"]  # in the project
    packages: list[str]  # the folders of those that Pi has installed or been given
    removed_tools: list[str]  # by `--tools -name`
    finds_extensions: bool  # False with --no-extensions
    flags: Mapping[str, str | bool]
    settings: Mapping[str, Any]  # the project's, merged over the global ones
    commands: list[JsonObject]  # those of Pi's other extensions, prompt templates and skills
    tools: list[str]

    @property
    def has_ui(self) -> bool:
        return self.mode in ("tui", "rpc")

    @property
    def is_trusted(self) -> bool:
        """Whether the project's settings and extensions may be loaded."""
        return self.trust == "yes"

    @classmethod
    def from_json(cls, given: JsonObject) -> Session:
        same = {
            key: given[key]
            for key in ("id", "argv", "reason", "mode", "flags", "settings", "commands", "tools", "trust", "packages")
        }
        same |= {"removed_tools": given["removedTools"], "finds_extensions": given["findsExtensions"]}
        return cls(cwd=Path(given["cwd"]), agent_dir=Path(given["agentDir"]), **same)


class Link:
    def __init__(self, peer: Peer, tasks: TaskGroup, session: Session, start: StartRecord) -> None:
        self.peer, self.session, self.start = peer, session, start
        self.request: Callable[[Method, object], Awaitable[Any]] = peer.request
        self.notify: Callable[[Method, object], None] = peer.notify
        self.is_stopping = False
        self.ids = count(1)
        self._tasks = tasks

    def serve(self, method: str, handler: Handler) -> str:
        """Serves a method for good. Pi keeps its name when Python dies, so the next Python must pick the same one."""
        self.peer.methods[method] = handler
        return method

    @contextmanager
    def serving(self, **handlers: Handler) -> Iterator[str]:
        """Serves `<prefix>/<name>` for a while, and gives the prefix."""
        prefix = str(next(self.ids))
        self.peer.methods.update({f"{prefix}/{name}": handler for name, handler in handlers.items()})
        try:
            yield prefix
        finally:
            for name in handlers:
                del self.peer.methods[f"{prefix}/{name}"]

    def start_soon(self, work: Callable[[], Awaitable[object]]) -> None:
        """Runs work in the background until the session ends. Its failure is reported, and harms nothing else."""

        async def guarded() -> None:
            try:
                await work()
            except Exception:
                _log.exception("work in the background failed")

        self._tasks.start_soon(guarded)

    async def ask(self, target: str, name: str, *args: object) -> Any:
        """Calls a part of Pi's API whose arguments and result are plain data."""
        return await self.request("api", {"target": target, "name": name, "args": args})

    def tell(self, target: str, name: str, *args: object) -> None:
        """The same, without waiting."""
        self.notify("api", {"target": target, "name": name, "args": args})
