"""Every method that Python can ask of the shim. node-shim/protocol.ts has their parameters, and a test holds both."""

from typing import Any, Literal, TypedDict

PROTOCOL = 3

Method = Literal[
    "api", "dialog", "environment", "stdout", "exitCode", "lockFile", "folders.watch",
    "command.add", "command.remove", "command.refresh", "command.run",
    "shortcut.add", "tool.add", "tool.await", "event.listen", "event.watch", "bus.listen", "request.rules",
    "gate.call", "gate.builtin", "gate.admit", "gate.review", "gate.facts", "gate.output",
    "conversation.open", "conversation.close", "conversation.turn", "conversation.steer", "conversation.start",
    "conversation.idle", "conversation.recall", "conversation.messages", "conversation.append", "conversation.describe",
    "conversation.name", "conversation.compact", "conversation.takeReply",
    "entry.declare", "view.refresh", "view.widget", "view.overlay",
]  # fmt: skip


class TurnRequest(TypedDict):
    """The parameters of `conversation.turn`, which protocol.ts explains."""

    callbacks: str
    prompt: str | None
    tools: dict[str, str]
    served: list[dict[str, Any]]
    unhooked: list[dict[str, Any]]
    model: str | None
    thinking: str | None
    isGated: bool
