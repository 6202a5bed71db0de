"""A tool's parameters: from annotations to JSON Schema, and from JSON arguments to Python values."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import suppress
from inspect import Parameter, unwrap
from pathlib import Path, PurePath
from types import SimpleNamespace
from typing import Annotated, Any, get_args, get_origin, get_type_hints

import msgspec

from theta_bridge.pi import PiError
from theta_bridge.pi.link import JsonObject

from .extension import Mistake

_JSON_TYPES = {str: "string", int: "integer", bool: "boolean", type(None): "null"}


class Parameters:
    def __init__(self, function: Callable[..., Any], parameters: Iterable[Parameter]) -> None:
        self._parameters = {each.name: each.replace(annotation=_type_of(each, function)) for each in parameters}
        self.schema = {
            "type": "object",
            "properties": {name: _schema_of(each) for name, each in self._parameters.items()},
            "required": [name for name, each in self._parameters.items() if each.default is each.empty],
            "additionalProperties": False,
        }

    def convert(self, arguments: JsonObject, cwd: Path) -> dict[str, object]:
        """Pi has validated the arguments, but a `tool_call` handler may have changed them since."""

        def path(_: type, given: str | PurePath) -> Path:
            return cwd / Path(given).expanduser()

        values: dict[str, object] = {}
        for name, parameter in self._parameters.items():
            try:
                if name in arguments:
                    values[name] = msgspec.convert(arguments[name], parameter.annotation, dec_hook=path)
                elif isinstance(parameter.default, PurePath):
                    values[name] = path(Path, parameter.default)
            except (msgspec.ValidationError, RuntimeError) as error:
                raise PiError(f"The argument `{name}` is not valid: {error}") from None
        return values


def to_json(value: object) -> str:
    def unknown(value: object) -> str:
        if isinstance(value, PurePath):
            return str(value)
        raise TypeError(f"JSON has no form for {type(value).__name__}")

    return msgspec.json.encode(value, enc_hook=unknown).decode()


def _type_of(parameter: Parameter, function: Callable[..., Any]) -> Any:
    if parameter.kind not in (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY):
        raise Mistake(f"A tool's arguments are passed by name, which `{parameter.name}` does not allow.")
    if parameter.annotation is parameter.empty:
        raise Mistake(f"The parameter `{parameter.name}` needs a type, as in `{parameter.name}: str`.")
    # One by one, because the other annotations may name what only a type checker imports.
    alone = SimpleNamespace(__annotations__={parameter.name: parameter.annotation})
    try:
        return get_type_hints(alone, unwrap(function).__globals__, include_extras=True)[parameter.name]
    except Exception as error:
        raise Mistake(f"The type of `{parameter.name}` cannot be read: {error}.") from None


def _schema_of(parameter: Parameter) -> JsonObject:
    def path(kind: type) -> JsonObject:
        if kind is not Path:
            raise NotImplementedError
        return {"type": "string"}

    try:
        nested = msgspec.json.schema(parameter.annotation, schema_hook=path)
        schema = _inlined(nested, nested.pop("$defs", {}))
    except (TypeError, NameError, RecursionError) as error:
        cause = "it contains itself" if isinstance(error, RecursionError) else str(error).partition(". ")[0]
        raise Mistake(
            f"The type of `{parameter.name}` has no JSON Schema ({cause}). "
            "Use str, int, float, bool, Path, Literal, Enum, list, dict, a dataclass or a TypedDict."
        ) from None
    if get_origin(parameter.annotation) is Annotated:
        if notes := [note for note in get_args(parameter.annotation)[1:] if isinstance(note, str)]:
            schema["description"] = " ".join(notes)
    if parameter.default is not parameter.empty and parameter.default is not None:
        with suppress(TypeError):
            schema["default"] = msgspec.json.decode(to_json(parameter.default))
    return schema


def _inlined(schema: JsonObject, definitions: JsonObject) -> JsonObject:
    """With no `$ref`, and a `type` for every `enum`: Theta's checker and some providers need both."""
    schema = dict(schema)
    if reference := schema.pop("$ref", None):
        return _inlined(definitions[reference.rpartition("/")[2]] | schema, definitions)
    for key, value in schema.items():
        if key == "properties":
            schema[key] = {name: _inlined(part, definitions) for name, part in value.items()}
        elif key in ("anyOf", "prefixItems"):
            schema[key] = [_inlined(part, definitions) for part in value]
        elif key in ("items", "additionalProperties") and isinstance(value, dict):
            schema[key] = _inlined(value, definitions)
    if kinds := sorted({_JSON_TYPES[type(value)] for value in schema.get("enum", ())}):
        schema["type"] = kinds[0] if len(kinds) == 1 else kinds
    return schema
