"""Every method that Python can ask of the shim. node-shim/protocol.ts has their parameters, and a test holds both."""

from typing import Literal

PROTOCOL = 2

Method = Literal[
    "api", "dialog", "environment", "stdout", "exitCode", "processGroup", "lockFile", "folders.watch",
    "command.add", "command.remove", "command.refresh", "command.run",
    "tool.add", "event.listen", "event.watch", "bus.listen",
    "gate.call", "gate.builtin", "gate.admit", "gate.review",
    "conversation.open", "conversation.close", "conversation.turn", "conversation.steer", "conversation.start",
    "conversation.idle", "conversation.recall", "conversation.messages", "conversation.append", "conversation.usage",
    "conversation.name", "conversation.compact", "conversation.takeReply",
    "entry.declare", "view.refresh", "view.widget", "view.overlay",
]  # fmt: skip
