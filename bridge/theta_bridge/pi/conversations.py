"""Conversations with a model: the user's own, and private ones inside Pi's process."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from . import google_schemas
from .link import Json, Link
from .tools import ToolResult


@dataclass(frozen=True, slots=True)
class Turn:
    """A prompt, and the terms on which the model answers it. Afterwards the conversation has its own again."""

    prompt: str
    tools: Mapping[str, str] = field(default_factory=dict)  # Pi's tools, by the name that the model sees
    served: Sequence[Json] = ()  # declarations of tools that `Observer.serve` runs
    answer: Json | None = None  # the declaration of a tool whose call ends the turn
    force: bool = False  # whether the model must call `answer`
    max_rounds: int = 1
    model: str | None = None
    thinking: str | None = None
    wants_messages: bool = False


@dataclass(frozen=True, slots=True)
class Observer:
    """What a turn calls back while it runs."""

    serve: Callable[[str, Json], Awaitable[ToolResult]] | None = None
    permit: Callable[[], Awaitable[bool]] | None = None  # asked before each request to the model
    spent: Callable[[Json], object] | None = None  # gets Pi's `Usage` after each
    called: Callable[[str, Json], object] | None = None  # hears of each tool call


class Conversation:
    def __init__(self, link: Link, number: int = 0) -> None:
        """The user's conversation has the number 0."""
        self._link, self._number = link, number

    @classmethod
    def open(cls, link: Link, cwd: Path, system: str) -> Conversation:
        """A private conversation. Other extensions' tools and tool hooks are in it; nothing else of the user's is.

        If Pi cannot open it, its first use fails.
        """
        number = next(link.ids)
        system = system if system.strip() else ""  # Anthropic refuses a blank one; Pi leaves an empty one out
        link.notify("conversation.open", {"conversation": number, "cwd": str(cwd), "system": system})
        return cls(link, number)

    def close(self) -> None:
        self._link.notify("conversation.close", {"conversation": self._number})

    async def turn(self, turn: Turn, observer: Observer = Observer()) -> Json:
        """Waits until the conversation is free, and runs a turn. The outcome is described in node-shim/turn.ts."""

        async def serve(call: Json) -> Json:
            assert observer.serve
            return (await observer.serve(call["name"], call["args"])).to_json()

        def spent(request: Json) -> None:
            if self._number and request["usage"]["totalTokens"]:
                self._link.tell("pi", "appendUsage", {"kind": "subagent", **request})
            if observer.spent:
                observer.spent(request["usage"])

        with self._link.serving(
            tool=serve,
            permit=lambda _: observer.permit and observer.permit(),
            spent=spent,
            google=google_schemas.fit,
            called=lambda call: observer.called and observer.called(call["name"], call["args"]),
        ) as prefix:
            outcome: Json = await self._request(
                "conversation.turn",
                callbacks=prefix,
                prompt=turn.prompt,
                tools=turn.tools,
                served=turn.served,
                answer=turn.answer,
                force=turn.force,
                maxRounds=turn.max_rounds,
                model=turn.model,
                thinking=turn.thinking,
                gated=observer.permit is not None,
                wantsMessages=turn.wants_messages,
            )
        return outcome

    async def start(self, message: Json, tools: Sequence[str] | None = None) -> bool:
        """Starts a run with one of Pi's custom messages, unless that would get in the way of other work.

        A handler of `agent_settled` may call this. With `tools`, the run can call those and no others.
        """
        return bool(await self._request("conversation.start", message=message, tools=tools))

    async def until_idle(self) -> None:
        await self._request("conversation.idle")

    async def recall(self, kind: str) -> Any:
        """The data of the session's newest custom entry of that kind, or None."""
        entry = await self._request("conversation.recall", type=kind)
        return entry and entry.get("data")

    async def call_tool(self, name: str, arguments: object) -> tuple[ToolResult, bool] | None:
        """Runs a tool with all hooks, and leaves no trace. Also tells whether the arguments were valid.

        None when Pi has no such tool.
        """
        given = await self._request("tool.call", name=name, args=arguments)
        return given and (ToolResult.from_json(given), given["isValid"])

    async def permit_tool(self, name: str, arguments: Json) -> Json:
        """Shows a call to the hooks without making it. Gives `block` and `reason`, and `args` as they left them."""
        verdict: Json = await self._request("tool.permit", name=name, args=arguments)
        return verdict

    async def variables(self) -> dict[str, str | None]:
        """Those that Pi's `bash` sets for a command of this conversation."""
        return dict(await self._request("conversation.variables"))

    async def messages(self) -> list[Json]:
        messages: list[Json] = await self._request("conversation.messages")
        return messages

    async def append(self, messages: Sequence[Json]) -> None:
        """Adds history, and starts no turn."""
        await self._request("conversation.append", messages=messages)

    async def context_usage(self) -> Json | None:
        usage: Json | None = await self._request("conversation.usage")
        return usage

    async def rename(self, name: str) -> str:
        return str(await self._request("conversation.name", name=name))

    async def compact(self, instructions: str) -> Json:
        summary: Json = await self._request("conversation.compact", instructions=instructions)
        return summary

    async def take_reply(self) -> str | None:
        """The last reply, which print mode is about to print. Pi then leaves the output and the status to us."""
        reply: str | None = await self._request("conversation.takeReply")
        return reply

    async def _request(self, method: str, **params: object) -> Any:
        return await self._link.request(method, {"conversation": self._number, **params})
