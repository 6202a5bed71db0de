"""ChatGPT's backend for Codex: the Responses API, by server-sent events. Pi falls back to them from a websocket."""

from __future__ import annotations

import json
import time
from base64 import b64encode

from ..model import Json
from . import responses
from .common import need
from .responses import events

__all__ = ["SPENT", "TOKEN", "error", "events", "read"]

_CLAIMS = {"https://api.openai.com/auth": {"chatgpt_account_id": "nobody"}}
TOKEN = f"none.{b64encode(json.dumps(_CLAIMS).encode()).decode()}.none"  # Pi reads the account from it
SPENT = "The usage limit has been reached"  # as the text of a 429, which then names a plan and a time


def read(body: Json) -> Json:
    need(body.get("store") is False, "Store must be set to false")
    need(body.get("stream") is True, "Stream must be set to true")
    return responses.read(body | {"tool_choice": None} if body.get("tool_choice") == "auto" else body)


def error(status: int, message: str) -> Json:
    if message != SPENT:
        return responses.error(status, message)
    in_an_hour = int(time.time()) + 3600
    return {"error": {"type": "usage_limit_reached", "message": SPENT, "plan_type": "plus", "resets_at": in_an_hour}}
