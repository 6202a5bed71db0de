"""Anthropic's Messages API."""

from __future__ import annotations

import json
from collections.abc import Iterator

from ..model import Json, Reply
from .common import FILTERED, check_choice, check_pairs, need, new_id, tool

_ERRORS = {401: "authentication_error", 429: "rate_limit_error", 500: "api_error", 529: "overloaded_error"}


def read(body: Json) -> Json:
    declared = {each["name"]: each for each in body.get("tools", ()) if not each.get("defer_loading")}
    messages, calls, results = [], [], []
    for message in [{"role": "system", "content": body.get("system", [])}, *body["messages"]]:
        content = message["content"]
        for block in [{"type": "text", "text": content}] if isinstance(content, str) else content:
            match block["type"]:
                case "text":
                    need(block["text"].strip(), "text content blocks must contain non-whitespace text")
                    messages.append({"role": message["role"], "content": block["text"]})
                case "thinking":
                    need(block.get("signature"), "invalid signature in thinking block")
                case "tool_use":
                    calls.append(block["id"])
                case "tool_result":
                    results.append(block["tool_use_id"])
                    messages.append({"role": "tool", "content": block["content"]})
                case "tool_addition":
                    declared[block["tool"]["definition"]["name"]] = block["tool"]["definition"]
                case "tool_removal":
                    need(declared.pop(block["tool"]["name"], None), "tool_removal of a tool that is not there")
    check_pairs(calls, results)
    tools = [tool(name, each["description"], each["input_schema"]) for name, each in declared.items()]
    is_thinking = body.get("thinking", {}).get("type") in ("enabled", "adaptive")
    if choice := body.get("tool_choice"):
        need(isinstance(choice, dict) and choice["type"] in ("any", "tool"), "tool_choice: unknown type")
        need(not is_thinking, "Thinking may not be enabled when tool_choice forces tool use.")
        check_choice(choice.get("name"), tools)
    return {"messages": messages, "tools": tools, "is_forced": bool(choice), "is_thinking": is_thinking}


def events(reply: Reply, is_thinking: bool) -> Iterator[Json]:
    blocks: list[tuple[Json, Json]] = []
    if is_thinking:
        blocks.append(({"type": "thinking", "thinking": "Hm."}, {"type": "signature_delta", "signature": "c2ln"}))
    if reply.text:
        blocks.append(({"type": "text", "text": ""}, {"type": "text_delta", "text": reply.text}))
    for name, given in reply.calls:
        start = {"type": "tool_use", "id": new_id("toolu"), "name": name, "input": {}}
        blocks.append((start, {"type": "input_json_delta", "partial_json": json.dumps(given)}))
    yield {"type": "message_start", "message": {"id": new_id("msg"), "usage": {"input_tokens": reply.tokens}}}
    for index, (start, delta) in enumerate(blocks):
        yield {"type": "content_block_start", "index": index, "content_block": start}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    natural = "tool_use" if reply.calls else "end_turn"
    reason = {"length": "max_tokens", FILTERED: "refusal"}.get(reply.finish, natural)
    yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": 0}}
    yield {"type": "message_stop"}


def error(status: int, message: str) -> Json:
    details = {"type": _ERRORS.get(status, "invalid_request_error"), "message": message}
    return {"type": "error", "error": details, "request_id": "req_011CS500x429"}
