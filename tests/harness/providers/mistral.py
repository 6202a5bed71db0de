"""Mistral's Chat Completions API."""

from __future__ import annotations

from itertools import pairwise

from ..model import Json
from . import chat
from .chat import events
from .common import need

__all__ = ["error", "events", "read"]


def read(body: Json) -> Json:
    roles = [message["role"] for message in body["messages"]]
    for earlier, later in pairwise(roles):
        need(earlier != "tool" or later in ("tool", "assistant"), f"Unexpected role '{later}' after role 'tool'")
    need(roles[-1] in ("user", "tool"), f"Expected last role User or Tool for serving but got {roles[-1]}")
    request = chat.read(body)
    return request | {"is_thinking": request["is_thinking"] or body.get("prompt_mode") == "reasoning"}


def error(status: int, message: str) -> Json:
    return {"object": "error", "message": message, "type": "invalid_request_error", "param": None, "code": None}
