"""What the stand-ins share."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from functools import cache
from itertools import count

from jsonschema import Draft202012Validator

from ..model import Json

FILTERED = "content_filter"  # as a reply's `finish`; each API has its own word for it
_ids = count(1)


class RefusedError(Exception):
    """A bad request."""


def need(condition: object, refusal: str) -> None:
    if not condition:
        raise RefusedError(refusal)


def new_id(prefix: str) -> str:
    return f"{prefix}_{next(_ids)}"


def subschemas(schema: Json) -> Iterator[Json]:
    yield schema
    inner = [*schema.get("properties", {}).values(), *schema.get("$defs", {}).values(), *schema.get("anyOf", ())]
    for each in inner + ([schema["items"]] if "items" in schema else []):
        yield from subschemas(each)


@cache
def _is_json_schema(text: str) -> bool:
    return bool(Draft202012Validator(Draft202012Validator.META_SCHEMA).is_valid(json.loads(text)))


def tool(name: str, description: str, schema: Json) -> Json:
    """A tool in the Chat API's shape, if it keeps the rules that all the APIs have."""
    need(re.fullmatch(r"[A-Za-z_][\w-]{0,63}", name, re.ASCII), f"invalid tool name {name}")
    need(_is_json_schema(json.dumps(schema)), f"{name}: not JSON Schema")
    need(schema.get("type") == "object", f"{name}: the schema must be of type object")
    need(not {"anyOf", "oneOf", "allOf", "enum", "not"} & {*schema}, f"{name}: no combination at the top level")
    for each in subschemas(schema):
        need(each.get("type") != "array" or "items" in each, f"{name}: array schema missing items")
        if "$ref" in each:
            need(each["$ref"].removeprefix("#/$defs/") in schema.get("$defs", ()), f"{name}: dangling {each['$ref']}")
    return {"type": "function", "function": {"name": name, "description": description, "parameters": schema}}


def check_choice(name: str | None, tools: list[Json]) -> None:
    need(tools, "tool_choice is only allowed when tools are specified")
    need(name is None or name in [each["function"]["name"] for each in tools], f"tool_choice: no tool {name}")


def check_pairs(calls: list[str], results: list[str]) -> None:
    need(sorted(calls) == sorted(results), "every tool call needs one result, and every result a call")
