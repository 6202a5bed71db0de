"""The standard library's methods and pure functions. check/builtins.py declares and describes them."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Hashable, Sequence
from sys import getrefcount

from .. import codes, javascript
from ..check.builtins import FUNCTIONS, METHODS, Signature
from ..check.types import INTEGER, NUMBER, STRING, UNKNOWN, Type, describe
from ..javascript import WHITE_SPACE, from_units, to_units
from ..limits import MAX_ARRAY_LENGTH
from ..schema import wire
from ..schema.validation import InvalidError, Issue, validate
from ..source import Span
from ..values import Err, Ok, Result, Value, equal, kind_of
from . import regex
from .errors import invalid
from .panics import KEEP_LESS, PanicError, misuse
from .text import check_length, joined, plain, summary, to_json

_INTEGER = re.compile(r"[+-]?[0-9]+")
_NUMBER = re.compile(r"[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]+)?")


def _check_count(count: float) -> None:
    if count > MAX_ARRAY_LENGTH:
        raise misuse(f"an array would be longer than the limit of {MAX_ARRAY_LENGTH:,} elements", KEEP_LESS)


def _slice(whole: Value, start: float, end: float | None = None) -> Value:
    return whole[int(start) : None if end is None else int(end)]


def _split(text: str, separator: str) -> list[str]:
    _check_count(text.count(separator))
    return text.split(separator) if separator else list(text)


def _lines(text: str) -> list[str]:
    *ended, last = _split(text, "\n")
    return [line.removesuffix("\r") for line in ended] + [last] * bool(last)


def _replace(text: str, old: str, new: str) -> str:
    if not old:
        return text
    check_length(len(text) + text.count(old) * (len(new) - len(old)))
    return text.replace(old, new)


def _repeat(text: str, count: float) -> str:
    if count < 0:
        raise misuse(f"`repeat` cannot take the count {summary(count)}")
    check_length(len(text) * count)
    return text and text * int(count)


def _padding(text: str, length: float, fill: str = " ") -> str:
    if not fill or length <= len(text):
        return ""
    check_length(length)
    missing = int(length) - len(text)
    return (fill * (missing // len(fill) + 1))[:missing]


def _read_number(text: str, form: re.Pattern[str], kind: str) -> Result:
    digits = text.strip(WHITE_SPACE)
    if form.fullmatch(digits) and abs(number := float(digits)) < (2**53 if form is _INTEGER else math.inf):
        return Ok(number)
    issue = Issue("", "type", f"must be {kind}")
    return invalid(f'"{summary(text)}" is not a valid {kind}', None, [issue], from_units(text))


def _to_fixed(number: float, digits: float = 0) -> str:
    if not 0 <= digits <= 100:
        raise misuse(f"`toFixed` takes 0 to 100 digits, not {summary(digits)}")
    return javascript.to_fixed(number, int(digits))


def _join(items: list[Value], separator: str) -> str:
    items = list(map(plain, items))
    for item in items:
        if type(item) is not str:
            raise misuse(f"`join` needs strings, and an element is {kind_of(item)}")
    return joined(items, separator)


def _index_of(items: list[Value], wanted: Value) -> float:
    if type(wanted) is str:
        return float(items.index(wanted)) if wanted in items else -1.0
    return float(next((at for at, item in enumerate(items) if equal(item, wanted)), -1))


def _concat(items: list[Value], more: list[Value]) -> list[Value]:
    _check_count(len(items) + len(more))
    return items + more


def _sorted(items: list[Value]) -> list[Value]:
    kinds = set(map(type, map(plain, items)))
    if not (kinds <= {str} or kinds <= {float}):
        raise misuse("`sorted` needs an array of numbers alone, or of strings alone")
    return sorted((item for item in items if item == item), key=plain) + [item for item in items if item != item]


def _identity(value: Value) -> Hashable:
    """Equal for values that are equal."""
    if isinstance(value, dict):
        return frozenset((name, _identity(item)) for name, item in value.items())
    if isinstance(value, list):
        return list, *map(_identity, value)
    return (
        kind_of(value),
        type(value) is Ok,
        _identity(value.value) if isinstance(value, Ok | Err) else value if value == value else None,
    )


def _unique(items: list[Value]) -> list[Value]:
    first: dict[Hashable, Value] = {}
    for item in items:
        first.setdefault(_identity(item), item)
    return list(first.values())


def _range(start: float, end: float) -> list[float]:
    _check_count(end - start)
    return list(map(float, range(int(start), int(end))))


def _extreme(choose: Callable[[Sequence[float]], float]) -> Callable[..., float]:
    return lambda *numbers: math.nan if any(map(math.isnan, numbers)) else choose(numbers)


_METHODS: dict[str, dict[str, Callable[..., Value]]] = {
    "string": {
        "toLowerCase": lambda text: to_units(from_units(text).lower()),
        "toUpperCase": lambda text: to_units(from_units(text).upper()),
        "trim": lambda text: text.strip(WHITE_SPACE),
        "startsWith": str.startswith,
        "endsWith": str.endswith,
        "includes": str.__contains__,
        "split": _split,
        "replace": _replace,
        "slice": _slice,
        "indexOf": lambda text, part, start=0: float(text.find(part, int(min(max(start, 0), len(text))))),
        "repeat": _repeat,
        "padStart": lambda text, *how: _padding(text, *how) + text,
        "padEnd": lambda text, *how: text + _padding(text, *how),
        "lines": _lines,
        "toInteger": lambda text: _read_number(text, _INTEGER, "integer"),
        "toNumber": lambda text: _read_number(text, _NUMBER, "number"),
        "toString": str,
        "search": regex.search,
        "match": regex.first_match,
        "matchAll": regex.all_matches,
        "replaceMatches": regex.replace_matches,
    },
    "number": {
        "toString": javascript.number_to_string,
        "toFixed": _to_fixed,
        "floor": javascript.floor,
        "ceil": javascript.ceil,
        "round": javascript.round_half_up,
        "abs": abs,
    },
    "array": {
        "join": _join,
        "includes": lambda items, wanted: _index_of(items, wanted) >= 0,
        "indexOf": _index_of,
        "slice": _slice,
        "concat": _concat,
        "append": lambda items, item: _concat(items, [item]),
        "sorted": _sorted,
        "reversed": lambda items: items[::-1],
        "unique": _unique,
    },
    "object": {"keys": list, "values": lambda fields: list(fields.values()), "has": dict.__contains__},
}
_FUNCTIONS: dict[str, Callable[..., Value]] = {
    "range": _range,
    "min": _extreme(min),
    "max": _extreme(max),
    "to_json": to_json,
}
_RECEIVERS = {str: "string", float: "number", list: "array"}


def _admits(type_: Type, value: Value) -> bool:
    if type_ is INTEGER or type_ is NUMBER:
        return type(value) is float and (type_ is NUMBER or value.is_integer())
    return type_ is UNKNOWN or type(value) is (str if type_ is STRING else list)


def checked(signature: Signature, arguments: Sequence[Value]) -> list[Value]:
    """The arguments as the built-in takes them."""
    parameters, taken = signature.parameters or (), []
    is_short = len(arguments) < len(parameters) and not parameters[len(arguments)].optional
    if is_short or (len(arguments) > len(parameters) and not signature.variadic):
        raise misuse(f"`{signature.name}` is given the wrong number of arguments", f"it is `{signature}`")
    for position, argument in enumerate(arguments):
        parameter = parameters[min(position, len(parameters) - 1)]
        taken.append(plain(argument) if parameter.type is STRING else argument)
        if not _admits(parameter.type, taken[-1]):
            given = summary(argument) if type(argument) is float else kind_of(argument)
            raise misuse(f"`{signature.name}` needs `{parameter.name}: {describe(parameter.type)}`, not {given}")
    return taken


def call_method(target: Value, name: str, *arguments: Value) -> Value:
    receiver = "object" if isinstance(target, dict) else _RECEIVERS.get(type(target), "")
    if receiver and name in _METHODS[receiver]:
        return _METHODS[receiver][name](target, *checked(METHODS[receiver][name], arguments))
    if receiver in ("", "number"):
        raise PanicError(codes.NON_OBJECT_RECEIVER, read=f".{name}()", kind=kind_of(target))
    raise misuse(f"{kind_of(target)} has no method `{name}`")


def call_function(name: str, *arguments: Value) -> Value:
    return _FUNCTIONS[name](*checked(FUNCTIONS[name], arguments))


def parse_json(type_: Type, span: Span, text: Value) -> Result:
    raw = from_units(*checked(FUNCTIONS["parse_json"], [text]))
    try:
        return Ok(validate(wire.parse_json(raw.removeprefix("\ufeff")), type_))
    except InvalidError as problem:
        return invalid(f"the JSON is not a valid `{describe(type_)}`: {problem}", span, problem.issues, raw)
    except ValueError as problem:
        return invalid(f"the text is not JSON: {problem}", span, [Issue("", "type", "must be JSON")], raw)


def grow(items: Value, name: str, added: Value) -> Value:
    """`xs = xs.append(x)` and `xs = xs.concat(ys)`. An array that `xs` alone refers to is changed in place."""
    if getrefcount(items) > _SOLE_OWNER or type(items) is not list or (name == "concat" and type(added) is not list):
        return call_method(items, name, added)
    more = added if name == "concat" else (added,)
    _check_count(len(items) + len(more))
    items.extend(more)
    return items


def _references_of_a_sole_owner() -> int:
    """The count depends on the version of Python, so it is taken from a call like that of `grow`."""

    def probe(items: Value) -> int:
        return getrefcount(items)

    variable: list[Value] = []
    return probe(variable)


_SOLE_OWNER = _references_of_a_sole_owner()
