"""Fits a tool's JSON Schema to Google's APIs, to which Pi passes it almost as it is.

They take no `$ref` with a keyword beside it, and no loop of `$ref`s that a value could not leave out. The fitted
schema only tells the model what to write; what it writes is held to the real one.
"""

from __future__ import annotations

from collections.abc import Iterator
from copy import deepcopy

from .link import Json


def fit(schema: Json) -> Json:
    root = deepcopy(schema)
    definitions = {f"#/$defs/{name}": definition for name, definition in root.get("$defs", {}).items()}

    def leads_to(target: str, start: Json) -> bool:
        seen: set[str] = set()
        waiting = [start]
        while waiting:
            for reference in {part.get("$ref", "") for part in _parts(waiting.pop(), only_required=True)} - seen:
                seen.add(reference)
                waiting.append(definitions.get(reference, {}))
        return target in seen

    for name, definition in definitions.items():
        for key, field in definition.get("properties", {}).items():
            if key in definition.get("required", ()) and leads_to(name, field):
                definition["required"].remove(key)
                _add_words(field, "Always give this.")
    for name, definition in definitions.items():  # a loop through arrays and unions alone has no field to relax
        for part in _parts(definition, only_required=True):
            if "$ref" in part and leads_to(name, part):
                _add_words(part, f"Another {part.pop('$ref').rpartition('/')[2]}.")
    for part in [part for each in (root, *definitions.values()) for part in _parts(each)]:
        if "$ref" in part and len(part) > 1:
            part["anyOf"] = [{"$ref": part.pop("$ref")}]
        if isinstance(part.get("const"), bool):  # Pi makes an `enum` of other constants; Google ignores this one
            part["type"] = "boolean"
            _add_words(part, "Always true." if part["const"] else "Always false.")
    return root


def _add_words(schema: Json, words: str) -> None:
    schema["description"] = f"{schema.get('description', '')} {words}".lstrip()


def _parts(schema: object, only_required: bool = False) -> Iterator[Json]:
    """The schema and those written inside it."""
    if not isinstance(schema, dict):
        return
    yield schema
    fields = schema.get("properties", {})
    kept = [fields[key] for key in fields if not only_required or key in schema.get("required", ())]
    for inner in (*kept, *schema.get("anyOf", ()), schema.get("items")):
        yield from _parts(inner, only_required)
