"""Conversations with a model: the user's own, and private ones inside Pi's process."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from theta_interp.effects.request import Outcome
from theta_interp.effects.turns import Rounds, Turn, TurnOutcome, text_in

from ..engine.backend import Observer
from ..sandbox import Sandbox, SandboxError
from .guards import Guards
from .link import JsonObject, Link
from .protocol import Method
from .tools import whole_text
from .turns import PiTurn, usage_of

_CONTEXT_FILES = ("AGENTS.override.md", "AGENTS.md", "AGENTS.MD", "CLAUDE.md", "CLAUDE.MD")  # as Pi has them


class Conversation:
    def __init__(self, link: Link, number: int = 0, cwd: Path | None = None) -> None:
        """The user's conversation has the number 0."""
        self.cwd = cwd or link.session.cwd
        self.sandbox: Sandbox | None = None  # for what is done through this handle
        self._link, self._number = link, number
        self._refusal = ""  # why it was not opened

    @classmethod
    def open(cls, link: Link, cwd: Path, system: str, has_context: bool, sandbox: Sandbox | None) -> Conversation:
        """A private conversation. Other extensions' tools and tool hooks are in it; nothing else of the user's is.

        If it cannot be opened, its first use fails.
        """
        number = next(link.ids)
        opened = cls(link, number, cwd)
        try:
            if sandbox and has_context:
                sandbox.check_links(cwd, _CONTEXT_FILES)
        except SandboxError as error:
            opened._refusal, has_context = str(error), False
        system = system if system.strip() else ""  # Anthropic refuses a blank one; Pi leaves an empty one out
        original = _original_of(cwd, link.session.agent_dir) if has_context else cwd
        terms = {"cwd": str(cwd), "original": str(original), "system": system, "hasContext": has_context}
        link.notify("conversation.open", {"conversation": number, **terms})
        return opened

    def close(self) -> None:
        self._link.notify("conversation.close", {"conversation": self._number})

    async def turn(
        self,
        turn: Turn,
        observer: Observer | None = None,
        so_far: Rounds | None = None,
        answer_tools: Sequence[JsonObject] = (),
    ) -> TurnOutcome:
        """Waits until the conversation is free, and runs a turn. Afterwards it has its own tools and model again.

        `answer_tools` are those of all the conversation's turns, which are offered together so that a cache holds.
        """
        return await PiTurn(self.request, turn, observer or Observer(), so_far, answer_tools).take(self._link)

    def steer(self, text: str) -> None:
        """Adds a person's message, which the model hears before its next reply."""
        self._link.notify("conversation.steer", {"conversation": self._number, "text": text})

    async def start(self, message: JsonObject, tools: Sequence[str] | None = None) -> bool:
        """Starts a run with one of Pi's custom messages, unless that would get in the way of other work.

        A handler of `agent_settled` may call this. With `tools`, the run can call those and no others.
        """
        offered = list(filter((await self.guards(tools)).may_be_offered, tools)) if tools else []
        return bool(await self.request("conversation.start", message=message, tools=tools, offered=offered))

    async def until_idle(self) -> None:
        await self.request("conversation.idle")

    async def recall(self, kind: str) -> Any:
        """The data of the session's newest custom entry of that kind, or None."""
        entry = await self.request("conversation.recall", type=kind)
        return entry and entry.get("data")

    async def call_tool(self, name: str, arguments: object, reach: Sequence[str]) -> Outcome[str]:
        """Runs a tool through the gate, and leaves no trace. `reach` has the tools that it may call in its turn."""
        given = await self.request("gate.call", name=name, args=arguments, reach=reach, isByCode=True)
        usage = usage_of(given.get("usage"))
        if given["isError"]:
            return Outcome(error=whole_text(given), cause=given.get("cause", "unknown_tool"), usage=usage)
        return Outcome(whole_text(given), usage=usage)

    async def guards(self, names: Sequence[str]) -> Guards:
        """What the person has told Pi about these tools, and about `read` and `bash`."""
        return Guards(await self._link.request("gate.facts", {"names": names}), self._link.session)

    async def messages(self) -> list[JsonObject]:
        messages: list[JsonObject] = await self.request("conversation.messages")
        return messages

    async def append(self, messages: Sequence[JsonObject]) -> None:
        """Adds history, and starts no turn."""
        await self.request("conversation.append", messages=messages)

    async def context_files(self) -> list[JsonObject]:
        """The `path` and `content` of each file of instructions, such as AGENTS.md, that Pi has loaded for it."""
        files: list[JsonObject] = (await self.request("conversation.describe"))["agentsFiles"]
        return files

    async def context_usage(self) -> JsonObject | None:
        usage: JsonObject | None = (await self.request("conversation.describe")).get("usage")
        return usage

    async def rename(self, name: str) -> str:
        await self.request("conversation.name", name=name)
        return str((await self.request("conversation.describe")).get("name"))

    async def compact(self, instructions: str) -> JsonObject:
        summary: JsonObject = await self.request("conversation.compact", instructions=instructions)
        return summary

    async def take_reply(self) -> str | None:
        """The last reply, which print mode is about to print. Pi then leaves the output and the status to us."""
        last = await self.request("conversation.takeReply")
        if not last or last["role"] != "assistant":
            return None
        return "" if last["stopReason"] in ("error", "aborted", "length") else text_in(last)

    async def request(self, method: Method, **params: object) -> Any:
        if self._refusal:
            raise SandboxError(self._refusal)
        whose = {"conversation": self._number, "sandbox": self.sandbox and self.sandbox.id}
        return await self._link.request(method, whose | params)


def _original_of(folder: Path, agent_dir: Path) -> Path:
    """For a folder in a worktree, the same one in the person's checkout, whose trust it has."""
    from ..worktrees import access_at

    tree = access_at(agent_dir, folder)
    return tree.origin / folder.resolve().relative_to(tree.root) if tree else folder
