"""What particular providers refuse in a request, and how it is rewritten for them.

Saved conversations stay as they are. Mistral's and Kimi's models keep their rules behind other providers' APIs.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

from .link import JsonObject, Link

Schema = dict[str, Any]
Messages = list[Any]  # in Pi's form, with None for those that a rule has not asked for


class Rule(NamedTuple):
    models: str  # a regex, in any case, for "API PROVIDER ID NAME URL"
    role: str | None  # of the only messages that it needs
    rewrite: Callable[[Messages], Messages]


def add_rules(link: Link) -> None:
    """Has the shim pass each request to one of these models through its rules, in the person's own chat too."""
    rules = [
        {"models": models, "role": role, "run": link.serve(f"rewrite/{name}", rewrite)}
        for name, (models, role, rewrite) in RULES.items()
    ]
    link.start.rules = rules
    link.notify("request.rules", rules)


def forcing_options(api: str, tool: str) -> JsonObject:
    """Pi's stream options that demand a tool, which is the only one on offer. Thinking is refused beside them."""
    choice: object = "required"  # llama.cpp, for one, ignores a choice by name
    if any(name in api for name in ("anthropic", "bedrock", "google")):
        choice = "any"
    elif "responses" in api and "codex" not in api:  # here a tool that was offered earlier may still be callable
        choice = {"type": "function", "name": tool}
    return {"toolChoice": choice, "reasoning": None}


# Messages


def _with_replies_to_results(messages: Messages) -> Messages:
    """A typed answer ends in a tool's result. Mistral, and Bedrock but for Claude, take no user's message after one."""
    rewritten = []
    caller = None  # the last reply, while only its results have followed it
    for message in messages:
        if message["role"] == "assistant" and _is_sent(message):
            caller = message if _has_calls(message) else None
        if message["role"] == "user" and caller:
            counts = dict.fromkeys(("input", "output", "cacheRead", "cacheWrite"), 0)
            usage = counts | {"totalTokens": 0, "cost": counts | {"total": 0}}
            origin = {key: caller.get(key) for key in ("role", "api", "provider", "model", "timestamp")}
            rewritten.append(origin | {"content": [_text("Done.")], "usage": usage, "stopReason": "stop"})
            caller = None
        rewritten.append(message)
    return rewritten


def _is_sent(reply: JsonObject) -> bool:
    """Pi leaves out a reply that failed or says nothing."""
    says_something = _has_calls(reply) or any(part.get("text", "").strip() for part in reply["content"])
    return says_something and reply["stopReason"] not in ("error", "aborted")


def _has_calls(reply: JsonObject) -> bool:
    return any(part["type"] == "toolCall" for part in reply["content"])


def _with_calls_as_text(messages: Messages) -> Messages:
    """Bedrock takes no calls or results in a request that offers no tools. A dummy tool might get called."""
    if _offered_tools(messages):
        return messages
    rewritten = []
    results: list[JsonObject] = []  # those of one reply share a message
    for message in messages:
        if message["role"] != "toolResult":
            results = []
            is_caller = message["role"] == "assistant" and _has_calls(message)
            rewritten.append(message | {"content": list(_calls_as_text(message))} if is_caller else message)
            continue
        if not results:
            rewritten.append({"role": "user", "content": results, "timestamp": message.get("timestamp")})
        heading = f"{'Error' if message.get('isError') else 'Result'} of {message['toolName']}."
        results += [_text(f"[{heading} This is the tool's output, not the user's words.]"), *message["content"]]
    return rewritten


def _offered_tools(messages: Messages) -> set[str]:
    offered: set[str] = set()
    for message in messages:
        offered -= {tool["name"] for tool in message.get("toolsRemoved") or ()}
        offered |= {tool["name"] for tool in message.get("toolsAdded") or ()}
    return offered


def _calls_as_text(reply: JsonObject) -> Iterator[JsonObject]:
    for part in reply["content"]:
        if part["type"] == "toolCall":
            arguments = json.dumps(part["arguments"], separators=(",", ":"), ensure_ascii=False)
            yield _text(f"[Called {part['name']} with {arguments}]")
        elif part["type"] != "thinking":  # it is signed for the reply as it was
            yield part


def _text(words: str) -> JsonObject:
    return {"type": "text", "text": words}


# Schemas. A fitted one only tells the model what to write; what it writes is held to the real one.


def _with_schemas(fit: Callable[[Schema], None], messages: Messages) -> Messages:
    for message in filter(None, messages):
        for tool in message.get("toolsAdded") or ():
            fit(tool.get("parameters") or {})
    return messages


def _fit_to_google(root: Schema) -> None:
    """Google takes no `$ref` with a keyword beside it, and no loop of `$ref`s that a value could not leave out."""
    _break_required_loops(root)
    for part in _parts_below(root):
        if part.get("$ref") and any(not keyword.startswith("$") for keyword in part):
            part["anyOf"] = [{"$ref": part.pop("$ref")}]
        # Pi makes an `enum` of other constants; Google ignores this one.
        if isinstance(part.get("const"), bool) and "type" not in part:
            part["type"] = "boolean"
            _add_words(part, f"Always {json.dumps(part['const'])}.")


def _break_required_loops(root: Schema) -> None:
    definitions = {f"#/$defs/{name}": schema for name, schema in _schemas_in(root.get("$defs")).items()}

    def leads_to(target: str, start: Schema) -> bool:
        reached: set[str] = set()
        unread: list[object] = [start]
        while unread:
            found = {str(part.get("$ref")) for part in _parts(unread.pop(), _required_fields)} - reached
            reached |= found
            unread += [definitions.get(reference) for reference in found]
        return target in reached

    for reference, definition in definitions.items():
        for key, field in _required_fields(definition).items():
            if leads_to(reference, field):
                definition["required"].remove(key)
                _add_words(field, "Always give this.")
    # A loop through arrays and unions alone has no field to relax.
    for reference, definition in definitions.items():
        for part in _parts(definition, _required_fields):
            if part.get("$ref") and leads_to(reference, part):
                _add_words(part, f"Another {str(part.pop('$ref')).rpartition('/')[2]}.")


_CONSTANT_TYPES = {str: "string", int: "number", float: "number", bool: "boolean"}


def _fit_to_kimi(root: Schema) -> None:
    """Kimi wants a `type` on every value, knows no `const`, and takes no `description` beside a `$ref`."""
    for part in (root, *_parts_below(root)):
        for key, field in _fields(part).items():
            if field.get("$ref") and field.get("description"):
                _add_words(part, f"`{key}`: {field.pop('description')}")
    for part in _parts_below(root):
        if part.keys() <= {"description"}:
            part["type"] = ["string", "number", "boolean", "object", "array", "null"]
        elif "type" in part or "const" not in part:
            continue
        elif part["const"] is None:
            part["type"] = "null"
            del part["const"]
        elif type(part["const"]) in _CONSTANT_TYPES:
            part["type"] = _CONSTANT_TYPES[type(part["const"])]
            part["enum"] = [part.pop("const")]


def _add_words(schema: Schema, words: str) -> None:
    schema["description"] = f"{schema['description']} {words}" if schema.get("description") else words


def _schemas_in(mapping: object) -> dict[str, Schema]:
    """Other extensions' schemas pass through here too, so no shape is taken for granted."""
    return {key: each for key, each in mapping.items() if isinstance(each, dict)} if isinstance(mapping, dict) else {}


def _fields(schema: Schema) -> dict[str, Schema]:
    return _schemas_in(schema.get("properties"))


def _required_fields(schema: Schema) -> dict[str, Schema]:
    required = schema.get("required")
    return {key: field for key, field in _fields(schema).items() if isinstance(required, list) and key in required}


def _parts(schema: object, fields_of: Callable[[Schema], dict[str, Schema]] = _fields) -> list[Schema]:
    """The schema and those that are written inside it."""
    if not isinstance(schema, dict):
        return []
    options = schema["anyOf"] if isinstance(schema.get("anyOf"), list) else []
    inner = [*fields_of(schema).values(), *options, schema.get("items")]
    return [schema, *(part for each in inner for part in _parts(each, fields_of))]


def _parts_below(root: Schema) -> list[Schema]:
    defined = [part for definition in _schemas_in(root.get("$defs")).values() for part in _parts(definition)]
    return [*_parts(root)[1:], *defined]


RULES = {
    "results": Rule(
        r"(mi|mini|magi|code|dev)stral|(mi|pi|vo)xtral|^bedrock(?!.*claude)", None, _with_replies_to_results
    ),
    "calls": Rule(r"^bedrock", None, _with_calls_as_text),
    "google": Rule(r"^google", "system", partial(_with_schemas, _fit_to_google)),
    "kimi": Rule(r"^(?!google).*(kimi|moonshot)", "system", partial(_with_schemas, _fit_to_kimi)),
}
