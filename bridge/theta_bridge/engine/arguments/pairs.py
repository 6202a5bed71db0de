"""Arguments written as `name=value`, which need no model."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from contextlib import suppress

from theta_interp.check.header import takes_raw_text
from theta_interp.check.model import Module, Variable
from theta_interp.check.types import BOOLEAN, NULL, ArrayType, EnumType, LiteralType, Type, describe, shapes
from theta_interp.schema.validation import InvalidError, validate
from theta_interp.schema.wire import parse_json
from theta_interp.values import Json

_NAME = re.compile(r"\s*(\w+)=")
_QUOTED = re.compile(r"""("(?:[^"\\]|\\.)*"|'[^']*')(?=\s|$)""", re.DOTALL)
_BARE = re.compile(r"\S*")


class BindingError(Exception):
    """Says why a command's text gives no arguments. It follows `theta /name: `."""


def split_pairs(text: str, parameters: list[Variable]) -> list[tuple[str, str]] | None:
    """None unless the text is nothing but pairs with the names of these parameters."""
    pairs, position, end = [], 0, len(text.rstrip())
    while position < end:
        name = _NAME.match(text, position)
        if not name or not any(parameter.name == name[1] for parameter in parameters):
            return None
        position = _end_of_value(text, name.end())
        pairs.append((name[1], text[name.end() : position]))
    return pairs


def _end_of_value(text: str, start: int) -> int:
    if text.startswith(("[", "{"), start):
        with suppress(ValueError, RecursionError):
            end = json.JSONDecoder().raw_decode(text, start)[1]
            if not text[end : end + 1].strip():
                return end
    found = _QUOTED.match(text, start) or _BARE.match(text, start)
    return found.end() if found else start


def bind_pairs(pairs: list[tuple[str, str]], parameters: list[Variable]) -> dict[str, Json]:
    types = {parameter.name: parameter.type for parameter in parameters}
    arguments: dict[str, Json] = {}
    for name, written in pairs:
        if name in arguments:
            raise BindingError(f"`{name}` is given twice")
        arguments[name] = _value(name, written, types[name])
    if missing := [p for p in parameters if p.default is None and p.name not in arguments]:
        wanted = " ".join(f"{parameter.name}=<{describe(parameter.type)}>" for parameter in missing)
        raise BindingError(f"argument binding needs more info — give {wanted}")
    return arguments


def _value(name: str, written: str, type_: Type) -> Json:
    for reading in _readings(written, type_):
        with suppress(InvalidError):
            validate(reading, type_)
            return reading
    choices = (
        f" ({', '.join(words)})"
        if any(isinstance(s, EnumType) for s in shapes(type_)) and (words := _words(type_))
        else ""
    )
    raise BindingError(f"`{name}` must be of type `{describe(type_)}`{choices}, and `{written[:80]}` is not")


def _readings(written: str, type_: Type) -> Iterator[Json]:
    """What the text may mean, the likeliest first."""
    if _QUOTED.fullmatch(written):
        try:
            text = json.loads(written, strict=False) if written[0] == '"' else written[1:-1]
        except ValueError:  # a backslash that is no escape, as in a regular expression
            text = written[1:-1].replace('\\"', '"')
        yield text
    else:
        text = written
    with suppress(ValueError):
        yield parse_json(text)
    yield text
    for shape in shapes(type_):
        if isinstance(shape, EnumType) and text in shape.variants:
            yield shape.variants[text].wire
        elif (
            isinstance(shape, ArrayType)
            and not text.startswith("[")
            and ArrayType not in map(type, shapes(shape.element))
        ):
            with suppress(BindingError):
                yield [_value("", item.strip(), shape.element) for item in text.split(",") if text]


def _words(type_: Type) -> list[str]:
    """The values of a type that can be listed."""
    words: list[str] = []
    for shape in shapes(type_):
        if isinstance(shape, EnumType):
            words += (variant.wire for variant in shape.variants.values())
        elif isinstance(shape, LiteralType):
            words.append(shape.value if isinstance(shape.value, str) else describe(shape))
        elif shape is BOOLEAN or shape is NULL:
            words += ["null"] if shape is NULL else ["true", "false"]
    return words


def completions(module: Module, text: str) -> list[tuple[str, str, str]]:
    """Offers what may follow the typed text: each as the whole new text, its label and its description."""
    parameters = module.header.params
    word = "" if not text or text[-1].isspace() else text.split()[-1]
    before = text.removesuffix(word)
    pairs = split_pairs(before, parameters)
    if pairs is None or takes_raw_text(module.header):
        return []
    name, equals, start = word.partition("=")
    unused = [parameter for parameter in parameters if parameter.name not in dict(pairs)]
    if not equals:
        return [(f"{before}{p.name}=", f"{p.name}=", describe(p.type)) for p in unused if p.name.startswith(name)]
    words = [
        each for p in unused if p.name == name for each in _words(p.type) if each.startswith(start) and each != start
    ]
    return [(f"{before}{name}={w if _BARE.fullmatch(w) else json.dumps(w)}", w, "") for w in words]
