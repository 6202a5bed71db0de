"""Tools that Python gives to Pi."""

from __future__ import annotations

import json
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, Literal, TypeVar

from theta_interp.effects.turns import text_in

from ..sandbox import Sandbox
from .link import JsonObject, Link
from .pictures import Picture

_T = TypeVar("_T")


@dataclass(frozen=True, slots=True)
class ToolCall:
    id: str
    arguments: JsonObject
    cwd: Path  # of the conversation that makes the call, which may be a subagent's
    sandbox: Sandbox | None = None


@dataclass(frozen=True, slots=True)
class ToolResult:
    content: list[JsonObject]  # Pi's text and image parts, which the model gets
    details: Any = None  # for the card alone
    is_error: bool = False

    @classmethod
    def of(cls, text: str, details: Any = None, *, is_error: bool = False) -> ToolResult:
        return cls([{"type": "text", "text": text}], details, is_error)

    @classmethod
    def from_json(cls, given: JsonObject) -> ToolResult:
        return cls(given.get("content") or [], given.get("details"), bool(given.get("isError")))

    def to_json(self) -> JsonObject:
        details = {} if self.details is None else {"details": self.details}
        return {"content": self.content, **details, "isError": self.is_error}

    @property
    def text(self) -> str:
        return "\n".join(part["text"] for part in self.content if part.get("type") == "text")


@dataclass(frozen=True, slots=True)
class Card:
    """What to draw in the transcript: a call when `result` is None, and otherwise the result below it."""

    arguments: JsonObject
    result: ToolResult | None
    is_expanded: bool
    cwd: Path
    width: int


class Tools:
    def __init__(self, link: Link) -> None:
        self.withheld: set[str] = set()  # those that are for the person's own model, and that no theta may list
        self._link = link
        self._names: set[str] = set()

    def __iter__(self) -> Iterator[str]:
        """The names of the tools that Python serves."""
        return iter(self._names)

    def add(
        self,
        name: str,
        description: str,
        parameters: JsonObject,
        run: Callable[[ToolCall], Awaitable[ToolResult]],
        *,
        draw: Callable[[Card], Picture] | None = None,
        is_model_only: bool = False,
        **definition: object,
    ) -> None:
        """`definition` holds more fields of Pi's `ToolDefinition`. A `PiError` from `run` is the tool's error.

        A tool that `is_model_only` replaces Pi's own for models, while calls from code still get Pi's.
        """

        async def serve(given: JsonObject) -> JsonObject:
            call = ToolCall(given["id"], given["args"], Path(given["cwd"]), Sandbox.with_id(given.get("sandbox")))
            return (await run(call)).to_json()

        def picture(given: JsonObject) -> Picture | None:
            result = (
                ToolResult.from_json(given["result"] | {"isError": given["isError"]}) if "result" in given else None
            )
            card = Card(given.get("args") or {}, result, given["expanded"], Path(given["cwd"]), given["width"])
            return draw(card) if draw else None

        link = self._link
        declared = {"name": name, "label": name, "description": description, "parameters": parameters, **definition}
        methods = {"run": link.serve(f"tool/{name}", serve), "draw": draw and link.serve(f"card/{name}", picture)}
        self._names.add(name)
        registration = {**declared, **methods, "isModelOnly": is_model_only}
        link.start.tools.append(registration)
        link.notify("tool.add", registration)

    async def builtin(self, name: str, arguments: JsonObject, call: ToolCall) -> ToolResult:
        """Runs Pi's own tool with no hooks, for the `call` of one that stands in for it. Its failure is a `PiError`."""
        asked = {"name": name, "args": arguments, "cwd": str(call.cwd), "sandbox": call.sandbox and call.sandbox.id}
        return ToolResult.from_json(await self._link.request("gate.builtin", asked))

    async def with_file_locked(self, path: Path, work: Callable[[], Awaitable[_T]]) -> _T:
        """Does work in its turn in Pi's queue of changes to a file."""
        outcome: list[_T] = []

        async def then(_: JsonObject) -> None:
            outcome.append(await work())

        with self._link.serving(then=then) as prefix:
            await self._link.request("lockFile", {"path": str(path), "then": f"{prefix}/then"})
        return outcome[0]


def open_for_tool(path: Path, mode: Literal["rb", "r+b", "wb"], sandbox: Sandbox | None) -> BinaryIO:
    return sandbox.open(path, mode) if sandbox and sandbox.confines else open(path, mode)


def whole_text(result: JsonObject) -> str:
    """The text of a tool's result. Pi cuts a long one of an MCP server's, and keeps the server's own beside it."""
    original, details = result.get("structuredContent"), result.get("details")
    # A hook that changes the text takes the original away.
    if not (isinstance(details, dict) and details.get("fullOutputPath") and isinstance(original, dict)):
        return text_in(result)
    parts = [part.get("resource", part) for part in original.get("content") or ()]
    texts = [str(part.get("text", part.get("uri"))) for part in parts if "text" in part or "uri" in part]
    if not texts and "structuredContent" in original:
        return json.dumps(original["structuredContent"], indent=2, ensure_ascii=False)
    return "\n".join(texts) if texts else text_in(result)
