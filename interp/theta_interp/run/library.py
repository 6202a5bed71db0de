"""The standard library's methods and pure functions. check/builtins.py declares and describes them."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from heapq import merge
from itertools import chain, compress

from .. import codes, javascript
from ..check.builtins import FUNCTIONS, METHODS, Signature
from ..check.types import INTEGER, NUMBER, STRING, UNKNOWN, Type, Variant, describe
from ..containers import ARRAYS, Array, Map, Prefix, extended
from ..javascript import WHITE_SPACE, from_units, to_units
from ..limits import MAX_ARRAY_LENGTH
from ..pace import check, paced
from ..panics import PanicError
from ..schema.validation import Issue
from ..source import Span
from ..values import Err, Ok, Result, Value, as_result, equal, is_err, is_ok, kind_of
from . import explaining, formats, regex
from .failures import invalid, misuse, past_limit, wrong_kind
from .operations import elements
from .text import as_text, check_length, joined, show, summary, to_json

_INTEGER = re.compile(r"[+-]?[0-9]+")
_NUMBER = re.compile(r"[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]+)?")
_MOST_CHECKLIST = 1_000_000  # characters, as nothing can interrupt its parser
_SORTED_AT_ONCE = 200_000  # nothing can interrupt one of Python's sorts


def _check_count(count: float) -> None:
    if count > MAX_ARRAY_LENGTH:
        raise past_limit(f"an array would be longer than the limit of {MAX_ARRAY_LENGTH:,} elements")


def _slice(whole: Value, start: float, end: float | None = None) -> Value:
    return whole[int(start) : None if end is None else int(end)]


def _split(text: str, separator: str) -> list[str]:
    _check_count(text.count(separator))
    return text.split(separator) if separator else list(text)


def _checklist(markdown: str) -> str:
    if len(markdown) > _MOST_CHECKLIST:
        raise past_limit(f"a checklist is longer than the limit of {_MOST_CHECKLIST:,} characters")
    return from_units(markdown)


def _open_items(markdown: str) -> Value:
    from ..checklists import open_items  # slow to import

    return [{name: to_units(text) for name, text in item.items()} for item in open_items(_checklist(markdown))]


def _tick_items(markdown: str, ids: Array) -> str:
    from ..checklists import tick_items

    return to_units(tick_items(_checklist(markdown), [each for each in ids if isinstance(each, str)]))


def _landed_tasks(commits: str) -> Value:
    from ..landings import landings_in

    return [task for task, stands in landings_in(commits).items() if any(stands)]


def _tick_landed(markdown: str, commits: str, edits: str) -> str:
    from ..checklists import tick_landed

    return to_units(tick_landed(_checklist(markdown), commits, from_units(edits)))


def _lines(text: str) -> list[str]:
    *ended, last = _split(text, "\n")
    lines = [line.removesuffix("\r") for line in paced(ended)]
    return [*lines, last] if last else lines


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


def _join(items: Array, separator: str) -> str:
    texts = list(map(as_text, paced(items)))
    for text in paced(texts):
        if type(text) is not str:
            raise wrong_kind(f"`join` needs strings, and an element is {kind_of(text)}")
    return joined(texts, separator)


def _index_of(items: Array, wanted: Value) -> float:
    if type(wanted) is str and type(items) is list:
        return float(items.index(wanted)) if wanted in items else -1.0
    return float(next((at for at, item in enumerate(paced(items)) if equal(item, wanted)), -1))


def concat(items: Array, more: Array) -> Array:
    _check_count(len(items) + len(more))
    return extended(items, more)


def _sorted(items: Array) -> list[Value]:
    keys = list(map(as_text, paced(items)))
    kinds = set(map(type, paced(keys)))
    if not (kinds <= {str} or kinds <= {float}):
        raise misuse("`sorted` needs an array of numbers alone, or of strings alone")
    return _sorted_by(items, keys)


def _sorted_by(items: Array, keys: list[Value]) -> list[Value]:
    key = list(map(_sort_key, paced(keys))).__getitem__
    parts = (range(start, min(start + _SORTED_AT_ONCE, len(keys))) for start in range(0, len(keys), _SORTED_AT_ONCE))
    try:
        runs = [sorted(paced(part), key=key) for part in parts]
        return [items[position] for position in paced(runs[0] if len(runs) == 1 else merge(*runs, key=key))]
    except TypeError:
        raise misuse("`sortedBy` needs keys that are all of one kind") from None


def _sort_key(key: Value) -> Value:
    if type(key) in (str, bool):
        return key
    if type(key) is float:
        return key if key == key else math.inf
    if type(key) is Variant:
        return list(key.enum.variants).index(key.name)
    if type(key) in ARRAYS:
        return tuple(map(_sort_key, paced(key)))
    raise misuse(
        f"`sortedBy` needs a number, a string, a boolean, an enum value or an array of those, not {kind_of(key)}"
    )


def _identity(value: Value) -> Hashable:
    """Equal for values that are equal."""
    if isinstance(value, dict):
        check()
        return frozenset((name, _identity(item)) for name, item in value.items())
    if isinstance(value, ARRAYS):
        return list, *map(_identity, paced(value))
    if isinstance(value, Map | Ok | Err):
        return type(value).__name__, _identity(value.entries() if isinstance(value, Map) else value.value)
    return type(value).__name__, value if value == value else None


def _unique_by(items: Array, keys: Array) -> list[Value]:
    first: dict[Hashable, Value] = {}
    for item, key in zip(paced(items), keys, strict=True):
        first.setdefault(_identity(key), item)
    return list(first.values())


def _group_by(items: Array, keys: list[Value]) -> Map:
    groups: dict[str, list[Value]] = {}
    for item, key in zip(paced(items), map(as_text, keys), strict=True):
        if type(key) is not str:
            raise misuse(f"`groupBy` needs a string or an enum value as its key, not {kind_of(key)}")
        groups.setdefault(key, []).append(item)
    return Map(groups)


def _flat(arrays: Array) -> list[Value]:
    _check_count(sum(len(elements(each, "flat")) for each in paced(arrays)))
    return list(paced(chain.from_iterable(arrays)))


def _chunks(items: Array, size: float) -> list[Value]:
    if size < 1:
        raise misuse(f"`chunks` needs a size of 1 or more, not {summary(size)}")
    return [items[start : start + int(size)] for start in paced(range(0, len(items), int(size)))]


def _zip(items: Array, other: Array) -> list[Value]:
    if len(items) != len(other):
        reason = f"`zip` needs arrays of one length, not {len(items)} and {len(other)}"
        raise misuse(reason, "zip before `.oks()` or `.filter(…)`, which would pair the wrong elements")
    return [{"first": first, "second": second} for first, second in zip(paced(items), other, strict=True)]


def _to_map(entries: Array) -> Map:
    pairs = {}
    for entry in paced(entries):
        if not (isinstance(entry, dict) and type(key := as_text(entry.get("key"))) is str and "value" in entry):
            raise misuse(f"`toMap` needs `{{ key, value }}` with a string as the key, not {summary(entry)}")
        pairs[key] = entry["value"]
    return Map(pairs)


def _sum(items: Array) -> float:
    total = 0.0
    for item in paced(items):  # Python's `sum` rounds otherwise than `+`
        if type(item) is not float:
            raise misuse(f"`sum` needs numbers, and an element is {kind_of(item)}")
        total += item
    return total


def _oks(items: Array) -> list[Value]:
    return [result.value for result in map(as_result, paced(items)) if type(result) is Ok]


def _range(start: float, end: float) -> list[float]:
    _check_count(end - start)
    return list(map(float, paced(range(int(start), int(end)))))


def _extreme(choose: Callable[[Sequence[float]], float]) -> Callable[..., float]:
    return lambda *numbers: math.nan if any(map(math.isnan, numbers)) else choose(numbers)


_METHODS: dict[str, dict[str, Callable[..., Value]]] = {
    "string": {
        "toLowerCase": lambda text: to_units(from_units(text).lower()),
        "toUpperCase": lambda text: to_units(from_units(text).upper()),
        "trim": lambda text: text.strip(WHITE_SPACE),
        "trimStart": lambda text: text.lstrip(WHITE_SPACE),
        "trimEnd": lambda text: text.rstrip(WHITE_SPACE),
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
        "concat": concat,
        "append": lambda items, item: concat(items, [item]),
        "sorted": _sorted,
        "reversed": lambda items: items[:][::-1],
        "unique": lambda items: _unique_by(items, items),
        "flat": _flat,
        "chunks": _chunks,
        "zip": _zip,
        "toMap": _to_map,
        "sum": _sum,
        "oks": _oks,
        "errs": lambda items: [result.value for result in paced(items) if is_err(result)],
    },
    "map": {
        "get": Map.get,
        "has": Map.__contains__,
        "set": Map.set,
        "remove": Map.remove,
        "keys": lambda entries: list(entries.entries()),
        "values": lambda entries: list(entries.entries().values()),
        "entries": lambda entries: [{"key": key, "value": value} for key, value in paced(entries.entries().items())],
    },
    "boolean": {"toString": show},
    "enum": {"toString": show},
    "Result": {"isOk": is_ok, "isErr": is_err},
    "QueryError": {  # objects do not know their type
        "keys": list,
        "values": lambda fields: list(fields.values()),
        "has": dict.__contains__,
        "describe": lambda error: to_units(explaining.describe(error)),
    },
}
# Compiled code runs a lambda as a loop. These get the array and what the lambda gave, up to where the loop stopped.
AFTER_LAMBDA: dict[str, Callable[[Array, list[Value]], Value]] = {
    "map": lambda _, given: given,
    "filter": lambda items, given: list(compress(paced(items), given)),
    "flatMap": lambda _, given: _flat(given),
    "some": lambda _, given: given[-1:] == [True],
    "every": lambda _, given: given[-1:] != [False],
    "find": lambda items, given: items[len(given) - 1] if given[-1:] == [True] else None,
    "findIndex": lambda _, given: len(given) - 1.0 if given[-1:] == [True] else -1.0,
    "reduce": lambda _, given: given[0],
    "sortedBy": _sorted_by,
    "uniqueBy": _unique_by,
    "groupBy": _group_by,
}
_FUNCTIONS: dict[str, Callable[..., Value]] = {
    "range": _range,
    "min": _extreme(min),
    "max": _extreme(max),
    "to_json": to_json,
    "to_csv": partial(formats.write, "to_csv"),
    "to_yaml": partial(formats.write, "to_yaml"),
    "set_json": formats.set_json,
    "format_time": formats.format_time,
    "open_items": _open_items,
    "tick_items": _tick_items,
    "landed_tasks": _landed_tasks,
    "tick_landed": _tick_landed,
}
_RECEIVERS = {str: "string", float: "number", bool: "boolean", list: "array", Prefix: "array", Map: "map"}
_RECEIVERS |= {Variant: "enum", Ok: "Result", Err: "Result"}
# These take no noticeable time whatever they are given, or change a buffer and so must not be done twice.
QUICK = {"append", "concat", "set", "remove", "get", "has", "slice", "trim", "startsWith", "endsWith", "min", "max"}
QUICK |= {*_METHODS["number"], *_METHODS["Result"]}


def _admits(type_: Type, value: Value) -> bool:
    if type_ is INTEGER or type_ is NUMBER:
        return type(value) is float and (type_ is NUMBER or value.is_integer())
    return type_ is UNKNOWN or isinstance(value, str if type_ is STRING else ARRAYS)


def checked(signature: Signature, arguments: Sequence[Value]) -> list[Value]:
    """The arguments as the built-in takes them."""
    parameters, taken = signature.parameters or (), []
    is_short = len(arguments) < len(parameters) and not parameters[len(arguments)].optional
    if is_short or (len(arguments) > len(parameters) and not signature.variadic):
        raise wrong_kind(f"`{signature.name}` is given the wrong number of arguments", f"it is `{signature}`")
    for position, argument in enumerate(arguments):
        parameter = parameters[min(position, len(parameters) - 1)]
        taken.append(as_text(argument) if parameter.type is STRING else argument)
        if not _admits(parameter.type, taken[-1]):
            given = summary(argument) if type(argument) is float else kind_of(argument)
            raise wrong_kind(f"`{signature.name}` needs `{parameter.name}: {describe(parameter.type)}`, not {given}")
    return taken


def call_method(target: Value, name: str, *arguments: Value) -> Value:
    receiver = "QueryError" if isinstance(target, dict) else _RECEIVERS.get(type(target), "")
    if receiver and name in _METHODS[receiver]:
        return _METHODS[receiver][name](target, *checked(METHODS[receiver][name], arguments))
    if name == "describe" and not arguments:  # any value may be the error of a Result
        return to_units(explaining.describe(target))
    if receiver not in ("string", "array", "map", "QueryError"):
        raise PanicError(codes.NON_OBJECT_RECEIVER, read=f".{name}()", kind=kind_of(target))
    raise wrong_kind(f"{kind_of(target)} has no method `{name}`")


def set_key(target: Value, key: Value, value: Value) -> Value:
    """`call_method` for `set`, where checking the arguments would take most of a loop's time."""
    if type(target) is Map and type(key) is str:
        return target.set(key, value)
    return call_method(target, "set", key, value)


def call_function(name: str, *arguments: Value) -> Value:
    return _FUNCTIONS[name](*checked(FUNCTIONS[name], arguments))


def read_as(name: str, type_: Type, span: Span, text: Value) -> Result:
    return formats.read(name, type_, span, from_units(*checked(FUNCTIONS[name], [text])))
