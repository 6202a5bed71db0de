"""Google's Gemini API. Its limits on JSON Schema are those that `@google/genai` gives for `responseJsonSchema`."""

from __future__ import annotations

from collections.abc import Iterator

from ..model import Json, Reply
from .common import FILTERED, check_choice, check_pairs, need, subschemas, tool

_STATUSES = {401: "UNAUTHENTICATED", 429: "RESOURCE_EXHAUSTED", 500: "INTERNAL", 503: "UNAVAILABLE"}


def read(body: Json) -> Json:
    system = [body["systemInstruction"] | {"role": "system"}] if "systemInstruction" in body else []
    messages, calls, results = [], [], []
    for content in system + body["contents"]:
        need(content["parts"], "contents.parts must not be empty")
        for part in content["parts"]:
            if "functionCall" in part:
                calls.append(part["functionCall"]["name"])
            elif "functionResponse" in part:
                results.append(part["functionResponse"]["name"])
                messages.append({"role": "tool", "content": "".join(part["functionResponse"]["response"].values())})
            else:
                messages.append({"role": content["role"].replace("model", "assistant"), "content": part["text"]})
    check_pairs(calls, results)
    declared = [each for group in body.get("tools", ()) for each in group["functionDeclarations"]]
    tools = [tool(each["name"], each["description"], _checked(each["parametersJsonSchema"])) for each in declared]
    if is_forced := body.get("toolConfig", {}).get("functionCallingConfig", {}).get("mode") == "ANY":
        check_choice(None, tools)
    is_thinking = bool(body["generationConfig"].get("thinkingConfig", {}).get("includeThoughts"))
    return {"messages": messages, "tools": tools, "is_forced": is_forced, "is_thinking": is_thinking}


def _checked(root: Json) -> Json:
    def follow(schema: Json, within: tuple[str, ...]) -> None:
        if name := schema.get("$ref", "").removeprefix("#/$defs/"):
            need(name not in within, f"a ref loop of required fields was found at $defs.{name}")
            follow(root["$defs"][name], (*within, name))
        inner = [schema["properties"][key] for key in schema.get("required", ())] + schema.get("anyOf", [])
        for each in inner + ([schema["items"]] if "items" in schema else []):
            follow(each, within)

    for schema in subschemas(root):
        need("$ref" not in schema or all(key.startswith("$") for key in schema), "$ref must stand alone")
        need(all(isinstance(value, str | int | float) for value in schema.get("enum", ())), "invalid enum")
        follow(schema, ())
    return root


def events(reply: Reply, is_thinking: bool) -> Iterator[Json]:
    parts: list[Json] = [{"text": "Hm.", "thought": True}] * is_thinking + [{"text": reply.text}] * bool(reply.text)
    parts += [
        {"functionCall": {"name": name, "args": given}, "thoughtSignature": "c2ln"} for name, given in reply.calls
    ]
    yield {"candidates": [{"content": {"role": "model", "parts": parts}}]}
    reason = {"length": "MAX_TOKENS", FILTERED: "SAFETY"}.get(reply.finish, "STOP")
    yield {"candidates": [{"finishReason": reason}], "usageMetadata": {"totalTokenCount": reply.tokens}}


def error(status: int, message: str) -> Json:
    return {"error": {"code": status, "message": message, "status": _STATUSES.get(status, "INVALID_ARGUMENT")}}
