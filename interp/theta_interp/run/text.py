"""Values as text: in templates, as JSON, and in messages."""

from __future__ import annotations

import math
import re
from itertools import islice
from json.encoder import encode_basestring
from os.path import commonprefix

from .. import codes
from ..check.types import Variant
from ..containers import ARRAYS, Map, Prefix
from ..javascript import from_units, number_to_string, slices_of, to_units, without_exponent
from ..limits import MAX_STRING_LENGTH
from ..pace import paced
from ..panics import PanicError
from ..values import Agent, Err, Ok, Value, wire_fields
from .failures import misuse, past_limit

_LONE_SURROGATE = re.compile("[\ud800-\udbff](?![\udc00-\udfff])|(?<![\ud800-\udbff])[\udc00-\udfff]")
_SUMMARY_LENGTH = 80


def check_length(length: float) -> None:
    if length > MAX_STRING_LENGTH:
        raise past_limit(f"a string would be longer than the limit of {MAX_STRING_LENGTH:,} characters")


def joined(parts: list[str], separator: str = "") -> str:
    check_length(sum(map(len, parts)) + len(separator) * (len(parts) - 1))
    return separator.join(parts)


def as_text(value: Value) -> Value:
    """An enum value may stand where a string is wanted, and is its wire name there."""
    return to_units(value.wire) if type(value) is Variant else value


def show(value: Value) -> str:
    """A value as `${…}` inserts it."""
    kind = type(value)
    if kind is str:
        return value  # type: ignore[no-any-return]
    if kind is float:
        return without_exponent(value)
    return to_units(value.wire) if kind is Variant else to_json(value)


def to_json(value: Value, indent: float = 0) -> str:
    if not 0 <= indent <= 10:
        raise misuse(f"`to_json` indents by 0 to 10 spaces, not {summary(indent)}")
    return _indented(value, " " * int(indent), "\n") if indent else _json(value, {})


def _indented(value: Value, step: str, margin: str) -> str:
    inner = margin + step
    if type(value) in ARRAYS and len(value):
        brackets, lines = "[]", [_indented(item, step, inner) for item in paced(value)]
    elif isinstance(value, dict | Map) and wire_fields(value):
        fields = paced(wire_fields(value).items())
        brackets, lines = "{}", [f"{to_json(to_units(name))}: {_indented(item, step, inner)}" for name, item in fields]
    else:
        return to_json(value)
    return f"{brackets[0]}{inner}{joined(lines, f',{inner}')}{margin}{brackets[1]}"


def _json(value: Value, written: dict[int, str]) -> str:
    """`written` makes a value that holds one part many times over reach the limit quickly."""
    kind = type(value)
    if kind is str or kind is Variant:
        quoted = encode_basestring(value if kind is str else to_units(value.wire))
        if quoted.isascii():
            return quoted
        return "".join(_LONE_SURROGATE.sub(lambda found: f"\\u{ord(found[0]):x}", part) for part in slices_of(quoted))
    if kind is float:
        return number_to_string(value) if math.isfinite(value) else "null"
    if value is None or kind is bool:
        return "null" if value is None else "true" if value else "false"
    if kind is Ok or kind is Err:
        raise PanicError(codes.INTERPOLATED_RESULT)
    if kind is Agent:
        raise PanicError(codes.AGENT_AS_DATA, what="text or JSON")
    if id(value) not in written:
        if kind in ARRAYS:
            written[id(value)] = f"[{joined([_json(item, written) for item in paced(value)], ',')}]"
        else:
            named = paced(list(wire_fields(value).items()))
            fields = [f"{_json(to_units(name), written)}:{_json(item, written)}" for name, item in named]
            written[id(value)] = f"{{{joined(fields, ',')}}}"
    return written[id(value)]


def display(value: Value) -> str:
    """Any value for a person to read, a Result too."""
    if isinstance(value, Ok | Err):
        return f"{type(value).__name__}({display(value.value)})"
    if isinstance(value, Agent):
        return f"<agent {value.name}>"
    try:
        return from_units(show(value))
    except PanicError as panic:
        if panic.code not in (codes.INTERPOLATED_RESULT, codes.AGENT_AS_DATA):
            return "(too large to show)"
    if isinstance(value, ARRAYS):
        return f"[{', '.join(map(display, value))}]"
    fields = value.entries() if isinstance(value, Map) else value
    return f"{{{', '.join(f'{name}: {display(item)}' for name, item in fields.items())}}}"


def summary(value: Value) -> str:
    """A value for the message of a panic."""
    if isinstance(value, Ok | Err):
        return f"{type(value).__name__}({summary(value.value)})"
    text = display(value)
    is_long = type(value) is str and len(text) > _SUMMARY_LENGTH
    return (text[: _SUMMARY_LENGTH - 3] + "..." if is_long else text).replace("\r", " ").replace("\n", " ")


def label_for(*values: Value) -> str:
    """A few words by which to tell a lane or a call from its siblings. It takes plain JSON too."""
    return ", ".join(_first_words(value) for value in values[:4])[:_SUMMARY_LENGTH]


def _first_words(value: Value, room: int = 2) -> str:
    if isinstance(value, dict):
        names = (value[key] for key in ("title", "subject", "name") if isinstance(value.get(key), str))
        value = next(names, value)
    if isinstance(value, dict | list | Prefix):
        parts = islice(value.values() if isinstance(value, dict) else value, 3 if room else 0)
        return " ".join(_first_words(part, room - 1) for part in parts)
    if isinstance(value, Map | Ok | Err):
        return "…"
    text = value if isinstance(value, str) else display(float(value) if type(value) is int else value)
    return " ".join(from_units(to_units(text[:_SUMMARY_LENGTH]), "replace").split())


def tidy(template: str) -> str:
    """Drops the line break at each end of a template, and the indent that its lines share."""
    lines = template.removeprefix("\n").removesuffix("\n").split("\n")
    if "\n" not in template:
        return template
    lines = [line if line.strip(" \t") else "" for line in lines]
    margin = len(commonprefix([line[: len(line) - len(line.lstrip(" \t"))] for line in lines if line]))  # noqa: RUF071
    return "\n".join(line[margin:] for line in lines)
