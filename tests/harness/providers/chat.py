"""OpenAI's Chat Completions API."""

from __future__ import annotations

import json
from collections.abc import Iterator

from ..model import Json, Reply
from .common import check_choice, check_pairs, need, new_id, tool


def read(body: Json) -> Json:
    messages = body["messages"]
    need(body.get("tools") != [], "tools must not be an empty array")
    tools = [tool(f["name"], f["description"], f["parameters"]) for f in (t["function"] for t in body.get("tools", ()))]
    check_pairs(
        [call["id"] for message in messages for call in message.get("tool_calls", ())],
        [message["tool_call_id"] for message in messages if message["role"] == "tool"],
    )
    if choice := body.get("tool_choice"):
        need(choice == "required" or (isinstance(choice, dict) and "function" in choice), "invalid tool_choice")
        check_choice(None if choice == "required" else choice["function"]["name"], tools)
    is_thinking = body.get("reasoning_effort", "none") != "none"
    return {"messages": messages, "tools": tools, "is_forced": bool(choice), "is_thinking": is_thinking}


def events(reply: Reply, is_thinking: bool) -> Iterator[Json]:
    calls = [
        {"index": index, "id": new_id("call"), "function": {"name": name, "arguments": json.dumps(given)}}
        for index, (name, given) in enumerate(reply.calls)
    ]
    yield {"choices": [{"delta": {"content": reply.text, "tool_calls": calls or None}}]}
    reason = reply.finish or ("tool_calls" if calls else "stop")
    yield {"choices": [{"delta": {}, "finish_reason": reason}], "usage": {"prompt_tokens": reply.tokens}}


def error(status: int, message: str) -> Json:
    kind = "server_error" if status >= 500 else "invalid_request_error"
    return {"error": {"message": message, "type": kind, "param": None, "code": None}}
