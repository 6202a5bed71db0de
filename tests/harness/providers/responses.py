"""OpenAI's Responses API."""

from __future__ import annotations

import json
from collections.abc import Iterator

from ..model import Json, Reply
from .chat import error
from .common import FILTERED, check_choice, check_pairs, need, new_id, tool

__all__ = ["error", "events", "read"]


def read(body: Json) -> Json:
    declared = {each["name"]: each for each in body.get("tools", ())}
    messages, calls, results = [], [], []
    withdrawn: set[str] = set()
    for item in body["input"]:
        match item.get("type", "message"):
            case "message":
                messages.append(item)
                if "no longer available" in str(item["content"]):  # Pi's notice, which a model heeds unless forced
                    withdrawn |= {line.removeprefix("- ") for line in item["content"].splitlines()}
            case "function_call":
                calls.append(item["call_id"])
            case "function_call_output":
                results.append(item["call_id"])
                messages.append({"role": "tool", "content": item["output"]})
            case "additional_tools":  # these cannot be taken back
                declared |= {each["name"]: each for each in item["tools"]}
                withdrawn -= {each["name"] for each in item["tools"]}
    check_pairs(calls, results)
    tools = [tool(name, each["description"], each["parameters"]) for name, each in declared.items()]
    if choice := body.get("tool_choice"):
        need(choice == "required" or (isinstance(choice, dict) and "name" in choice), "invalid tool_choice")
        check_choice(None if choice == "required" else choice["name"], tools)
        tools = [each for each in tools if choice == "required" or each["function"]["name"] == choice["name"]]
    else:
        tools = [each for each in tools if each["function"]["name"] not in withdrawn]
    is_thinking = body.get("reasoning", {}).get("effort", "none") != "none"
    return {"messages": messages, "tools": tools, "is_forced": bool(choice), "is_thinking": is_thinking}


def events(reply: Reply, is_thinking: bool) -> Iterator[Json]:
    items: list[Json] = []
    if is_thinking:
        items.append({"type": "reasoning", "id": new_id("rs"), "summary": [], "encrypted_content": "c2ln"})
    if reply.text:
        items.append({"type": "message", "id": new_id("msg"), "content": [{"type": "output_text", "text": reply.text}]})
    for name, given in reply.calls:
        ids = {"id": new_id("fc"), "call_id": new_id("call")}
        items.append({"type": "function_call", "name": name, "arguments": json.dumps(given), **ids})
    for index, item in enumerate(items):
        yield {"type": "response.output_item.added", "output_index": index, "item": item}
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    reason = {"length": "max_output_tokens", FILTERED: FILTERED}.get(reply.finish)
    status = "incomplete" if reason else "completed"
    response = {"status": status, "incomplete_details": {"reason": reason}, "usage": {"input_tokens": reply.tokens}}
    yield {"type": f"response.{status}", "response": response}
