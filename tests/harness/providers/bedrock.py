"""Amazon Bedrock's ConverseStream API."""

from __future__ import annotations

import json
import struct
import zlib
from collections.abc import Iterator

from ..model import Json, Reply
from .common import FILTERED, check_pairs, need, new_id, tool

_ERRORS = {401: "UnrecognizedClientException", 429: "ThrottlingException", 503: "ServiceUnavailableException"}
_STRING = 7  # the type of a header's value in AWS's event streams


def read(body: Json) -> Json:
    is_claude = "claude" in body["model"]
    messages, calls, results = [], [], []
    for message in [{"role": "system", "content": body.get("system", [])}, *body["messages"]]:
        for block in message["content"]:
            if "text" in block:
                need(block["text"].strip(), "text content blocks must be non-empty")
                follows_result = message["role"] == "user" and messages and messages[-1]["role"] == "tool"
                need(is_claude or not follows_result, "Conversation blocks and tool result blocks cannot share a turn.")
                messages.append({"role": message["role"], "content": block["text"]})
            elif "toolUse" in block:
                calls.append(block["toolUse"]["toolUseId"])
            elif "toolResult" in block:
                results.append(block["toolResult"]["toolUseId"])
                messages.append({"role": "tool", "content": block["toolResult"]["content"]})
    check_pairs(calls, results)
    config = body.get("toolConfig", {})
    need(config or not calls, "The toolConfig field must be defined when using toolUse and toolResult content blocks.")
    declared = [each["toolSpec"] for each in config.get("tools", ())]
    tools = [tool(each["name"], each["description"], each["inputSchema"]["json"]) for each in declared]
    is_thinking = "thinking" in body.get("additionalModelRequestFields", {})
    is_forced = "any" in config.get("toolChoice", {})
    if is_forced:
        need(is_claude, "This model doesn't support the toolConfig.toolChoice.any field.")
        need(not is_thinking, "Thinking may not be enabled when tool_choice forces tool use.")
    return {"messages": messages, "tools": tools, "is_forced": is_forced, "is_thinking": is_thinking}


def events(reply: Reply, is_thinking: bool) -> Iterator[Json]:
    blocks: list[tuple[Json | None, list[Json]]] = []
    if is_thinking:
        blocks.append((None, [{"reasoningContent": {"text": "Hm."}}, {"reasoningContent": {"signature": "c2ln"}}]))
    if reply.text:
        blocks.append((None, [{"text": reply.text}]))
    for name, given in reply.calls:
        use = {"toolUseId": new_id("tooluse"), "name": name}
        blocks.append(({"toolUse": use}, [{"toolUse": {"input": json.dumps(given)}}]))
    yield {"messageStart": {"role": "assistant"}}
    for index, (start, deltas) in enumerate(blocks):
        if start:
            yield {"contentBlockStart": {"contentBlockIndex": index, "start": start}}
        for delta in deltas:
            yield {"contentBlockDelta": {"contentBlockIndex": index, "delta": delta}}
        yield {"contentBlockStop": {"contentBlockIndex": index}}
    if not reply.is_cut:
        natural = "tool_use" if reply.calls else "end_turn"
        reason = {"length": "max_tokens", FILTERED: "content_filtered"}.get(reply.finish, natural)
        yield {"messageStop": {"stopReason": reason}}
    yield {"metadata": {"usage": {"inputTokens": reply.tokens, "outputTokens": 0, "totalTokens": reply.tokens}}}


def frame(event: Json) -> bytes:
    """An event in AWS's binary framing: two lengths, the headers and the payload, with two checksums."""
    [(name, payload)] = event.items()
    headers = b""
    for key, value in {":message-type": "event", ":event-type": name, ":content-type": "application/json"}.items():
        headers += bytes([len(key)]) + key.encode() + struct.pack(">BH", _STRING, len(value)) + value.encode()
    content = headers + json.dumps(payload).encode()
    lengths = struct.pack(">II", len(content) + 16, len(headers))
    return _with_checksum(_with_checksum(lengths) + content)


def _with_checksum(data: bytes) -> bytes:
    return data + struct.pack(">I", zlib.crc32(data))


def error(status: int, message: str) -> Json:
    return {"__type": _ERRORS.get(status, "ValidationException"), "message": message}
