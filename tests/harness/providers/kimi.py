"""Moonshot's API for Kimi: OpenAI's Chat Completions, with a narrower JSON Schema."""

from __future__ import annotations

from ..model import Json
from . import chat
from .chat import error, events
from .common import need, subschemas

__all__ = ["error", "events", "read"]

_INVALID = "tools.function.parameters is not a valid moonshot flavored json schema"


def read(body: Json) -> Json:
    # Tools that are added in mid-conversation come in system messages.
    added = [each for message in body["messages"] for each in message.get("tools", ())]
    request = chat.read(body | {"tools": body.get("tools", []) + added} if added else body)
    for each in request["tools"]:
        for schema in subschemas(each["function"]["parameters"]):
            need({"type", "anyOf", "$ref"} & {*schema}, f"{_INVALID}: type is not defined")
            need("$ref" not in schema or len(schema) == 1, f"{_INVALID}: conflicting keywords after $ref expansion")
            need(not {"type", "anyOf"} <= {*schema}, f"{_INVALID}: type should be defined in anyOf items")
    return request
