"""JSON-RPC lines to and from an agent, and the parts of ACP's messages that we read."""

from __future__ import annotations

import asyncio
import json
from contextlib import suppress
from typing import Annotated, Any

import anyio
from msgspec import Meta, Struct, field

from theta_interp.effects import Fields
from theta_interp.report import one_line

MOST_LINE_BYTES = 64 << 20
_BANNER_SECONDS = 10  # that a program has to say something in the protocol, after it has printed something else


class Lines:
    """A transport for the SDK. Its own passes over a line that it cannot read, which could be a part of the reply."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.rubbish = ""  # the line that has ended the connection
        self.has_ended = anyio.Event()
        self._reader, self._writer = reader, writer
        self._has_spoken = False

    async def send(self, message: Fields) -> None:
        text = json.dumps(message, ensure_ascii=False, separators=(",", ":"))
        self._writer.write(text.encode(errors="replace") + b"\n")
        await self._writer.drain()

    async def receive(self) -> Fields | None:
        with anyio.CancelScope() as banner, suppress(OSError):
            while line := await self._read_line():
                with suppress(ValueError, RecursionError):
                    if _is_json_rpc(message := json.loads(line, parse_constant=int)):  # so NaN is refused
                        self._has_spoken, self.rubbish = True, ""
                        return dict(message)
                if line.strip():
                    self.rubbish = self.rubbish or one_line(line[:1000].decode(errors="replace"), 200)
                    if self._has_spoken:
                        break
                    banner.deadline = min(banner.deadline, anyio.current_time() + _BANNER_SECONDS)
                    await anyio.lowlevel.checkpoint()
        self.has_ended.set()
        return None

    async def _read_line(self) -> bytes:
        try:
            return await self._reader.readline()
        except ValueError:
            self.rubbish = f"a line of more than {MOST_LINE_BYTES >> 20} MB"
            return b""

    async def close(self) -> None:
        self._writer.close()


def _is_json_rpc(message: object) -> bool:
    if not isinstance(message, dict):
        return False
    return ("method" in message or "id" in message) and isinstance(message.get("error") or {}, dict)


_Count = Annotated[int, Meta(ge=0, le=10**12)]


class _Message(Struct, rename="camel"):
    pass


class Content(_Message):
    """A block of content, or a part of a tool call's: one of those again, or a diff."""

    type: str = ""
    text: str = ""
    content: Content | None = None
    path: str = ""
    old_text: str | None = None
    new_text: str = ""


class Location(_Message):
    path: str


class ToolUse(_Message):
    """A call of the agent's, as an update or a request for permission has it. A field that is empty is unchanged."""

    tool_call_id: str
    name: str | None = None
    title: str | None = None
    kind: str | None = None
    status: str | None = None
    content: list[Content] | None = None
    locations: list[Location] | None = None
    raw_input: Any = None
    raw_output: Any = None

    def update(self, newer: ToolUse) -> None:
        for name in self.__struct_fields__:
            old, new = getattr(self, name), getattr(newer, name)
            setattr(self, name, old | new if isinstance(old, dict) and isinstance(new, dict) else new or old)

    @property
    def input(self) -> Fields:
        return self.raw_input if isinstance(self.raw_input, dict) else {}

    @property
    def output(self) -> str:
        if isinstance(self.raw_output, str):
            return self.raw_output
        return "\n".join(part.content.text for part in self.content or () if part.content)


class PermissionOption(_Message):
    option_id: str
    kind: str


class PermissionRequest(_Message):
    tool_call: ToolUse
    options: list[PermissionOption]


class Chunk(_Message):
    content: Content
    message_id: str | None = None
    meta: Fields | None = field(default=None, name="_meta")


class Cost(_Message):
    amount: Annotated[float, Meta(ge=0, le=1e9)]  # of the whole session so far
    currency: str


class UsageUpdate(_Message):
    used: _Count
    size: _Count
    cost: Cost | None = None


class Tokens(_Message):
    total_tokens: _Count
    output_tokens: _Count | None = None
    cached_read_tokens: _Count | None = None


class PromptResponse(_Message):
    stop_reason: str
    usage: Tokens | None = None


class Choice(_Message):
    """A value of a session's option, or a group of them."""

    value: str = ""
    options: list[Choice] = []


class ConfigOption(_Message):
    id: str
    category: str | None = None
    current_value: Any = None
    options: list[Choice] = []

    @property
    def values(self) -> list[str]:
        return [choice.value for group in self.options for choice in group.options or [group]]


class Mode(_Message):
    id: str


class Modes(_Message):
    available_modes: list[Mode] = []


class Models(_Message):
    current_model_id: str = ""


class SessionResponse(_Message):
    session_id: str = ""
    config_options: list[ConfigOption] | None = None
    modes: Modes | None = None
    models: Models | None = None  # from agents that have no option for the model


class Capabilities(_Message):
    load_session: bool | None = None
    prompt_capabilities: Fields | None = None
    session_capabilities: Fields | None = None

    def has(self, name: str) -> bool:
        return (self.session_capabilities or {}).get(name) is not None


class InitializeResponse(_Message):
    protocol_version: int
    agent_capabilities: Capabilities | None = None
