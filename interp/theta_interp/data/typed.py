"""Makes JSON of a type from what a parser gives. The type decides how text is read, and what it lacks is dropped."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from ..check.types import (
    BOOLEAN,
    INTEGER,
    JSON,
    NULL,
    NUMBER,
    STRING,
    UNKNOWN,
    ArrayType,
    EnumType,
    LiteralType,
    MapType,
    ObjectType,
    Shape,
    Type,
    base_of,
    quoted,
    shapes,
)
from ..diagnostics import listing
from ..pace import check, paced
from ..schema.validation import InvalidError, check_depth
from ..schema.wire import parse_json
from ..values import Json
from .faults import UnfitError
from .scalars import BOOLEANS, program_number

Parsed = Any  # JSON, in which a scalar may also be `Bare` or `Unreadable`
Read = Callable[[Parsed], Json]

_PLAINLY_NO_TEXT = re.compile(r"-?(?:0|[1-9][0-9]{0,14})(?:\.[0-9]+)?|true|false")
_LARGEST_EXACT = 2**53 - 1


@dataclass(slots=True)
class Bare:
    """A scalar without quotes, such as 1.10. It is `text` where a string is wanted, and otherwise `value`."""

    text: str
    value: Json


@dataclass(slots=True)
class Unreadable:
    """A part that is a fault only if the type has a use for it."""

    reason: str


class Reader:
    """Each type is turned into a function once, since a file may have millions of values of it."""

    def __init__(self, number: Callable[[str, bool], float | None] = program_number, *, has_only_text: bool) -> None:
        """`has_only_text` is for a format in which nothing tells a string from another value, such as CSV."""
        self._number, self._has_only_text = number, has_only_text
        self._made: dict[Type, Read] = {}

    def of(self, type_: Type) -> Read:
        """The function raises `UnfitError`."""
        if type_ not in self._made:
            self._made[type_] = lambda given: self._made[type_](given)  # for a type that holds itself
            members = shapes(type_)
            self._made[type_] = self._of_shape(members[0]) if len(members) == 1 else self._of_union(type_)
        return self._made[type_]

    def _of_shape(self, shape: Shape) -> Read:
        if shape in (JSON, UNKNOWN):
            return _untyped
        if shape is STRING:
            return _text
        if shape in (NUMBER, INTEGER):
            return partial(self._as_number, shape)
        if isinstance(shape, ArrayType):
            return partial(self._as_array, shape, self.of(shape.element))
        if isinstance(shape, MapType):
            return partial(self._as_map, shape, self.of(shape.element))
        if isinstance(shape, ObjectType):
            fields = [(field.wire, field, self.of(field.type)) for field in shape.fields.values()]
            return partial(self._as_object, shape, fields)
        if isinstance(shape, EnumType):
            return partial(_choice, [variant.wire for variant in shape.variants.values()], _text)
        if isinstance(shape, LiteralType):
            return partial(_choice, [shape.value], self.of(shape.base))
        return _boolean if shape is BOOLEAN else partial(_null, shape)

    def _of_union(self, union: Type) -> Read:
        members = shapes(union)
        texts = [self.of(shape) for shape in members if base_of(shape) is STRING or isinstance(shape, EnumType)]
        others = [self.of(shape) for shape in members if self.of(shape) not in texts]
        not_null = [self.of(shape) for shape in members if shape is not NULL]

        def read(given: Parsed) -> Json:
            if NULL in members and (given is None or (type(given) is Bare and given.value is None)):
                return None
            is_text = type(given) is str and not (self._has_only_text and _PLAINLY_NO_TEXT.fullmatch(given))
            readings, misfits = [], {}
            for member in texts + others if is_text else others + texts:
                try:
                    readings.append(member(given))
                except UnfitError as misfit:
                    misfits[member] = misfit
                if readings and not isinstance(given, dict):
                    return readings[0]
            if readings:  # as for JSON, the member that keeps the most fields
                return max(readings, key=lambda reading: len(reading.keys() & given.keys()))
            nearest = max((misfits[member] for member in not_null), key=lambda misfit: len(misfit.steps))
            raise nearest if nearest.steps or len(not_null) == 1 else _unfit(given, union)

        return read

    def _as_number(self, shape: Shape, given: Parsed) -> Json:
        number = given.value if type(given) is Bare else given
        if type(number) is str:
            number = self._number(number.strip(), shape is INTEGER)
        if type(number) not in (int, float) or (shape is INTEGER and number % 1):
            raise _unfit(given, shape)
        if shape is INTEGER and abs(number) > _LARGEST_EXACT:
            raise UnfitError(f"is {_shown(given)}, which is too large to be held exactly; read it as a `string`")
        return number

    def _as_array(self, shape: Shape, read: Read, given: Parsed) -> Json:
        items = []
        for item in paced(self._container(given, list, shape)):
            try:
                items.append(read(item))
            except UnfitError as misfit:
                raise misfit.within(len(items)) from None
        return items

    def _as_map(self, shape: Shape, read: Read, given: Parsed) -> Json:
        entries = {}
        for key, item in paced(self._container(given, dict, shape).items()):
            try:
                entries[key] = read(item)
            except UnfitError as misfit:
                raise misfit.within(key) from None
        return entries

    def _as_object(self, shape: Shape, fields: list[tuple[str, Any, Read]], given: Parsed) -> Json:
        check()
        given, kept = self._container(given, dict, shape), {}
        for wire, field, read in fields:
            key = wire if wire in given else key_for(wire, given)
            if key is not None:
                try:
                    kept[wire] = read(given[key])
                except UnfitError as misfit:
                    raise misfit.within(key) from None
            elif NULL in shapes(field.type):
                kept[wire] = None
            elif not field.optional:
                raise UnfitError(f"has no `{wire}`", "required")
        return kept

    def _container(self, given: Parsed, kind: type, shape: Shape) -> Any:
        container = self.as_json(given) if type(given) is str else given
        if not isinstance(container, kind):
            raise _unfit(given, shape)
        return container

    def as_json(self, text: str) -> Parsed:
        """A cell of a table holds an array or an object as JSON. Any other text stays as it is."""
        with suppress(ValueError, InvalidError):
            if self._has_only_text:
                check_depth(parsed := parse_json(text))
                return parsed
        return text


def key_for(wire: str, keys: Mapping[str, object]) -> str | None:
    """The field `runs_on` also reads the key `runs-on`."""
    return next((key for key in (wire, wire.replace("_", "-")) if key in keys), None)


def _untyped(given: Parsed) -> Json:
    if isinstance(given, list | dict):
        parts = {}
        for step, item in paced(given.items() if isinstance(given, dict) else enumerate(given)):
            try:
                parts[step] = _untyped(item)
            except UnfitError as misfit:
                raise misfit.within(step) from None
        return parts if isinstance(given, dict) else list(parts.values())
    if type(given) is Unreadable:
        raise UnfitError(given.reason)
    return given.value if type(given) is Bare else given


def _text(given: Parsed) -> Json:
    if type(given) is str:
        return given
    if type(given) is Bare:
        return given.text
    raise _unfit(given, STRING)


def _boolean(given: Parsed) -> Json:
    value = given.value if type(given) is Bare else given
    value = BOOLEANS.get(value.strip().lower()) if type(value) is str else value
    if type(value) is not bool:
        raise _unfit(given, BOOLEAN)
    return value


def _null(shape: Shape, given: Parsed) -> Json:
    if given is None or (type(given) is str and given.strip().lower() in ("", "null")):
        return None
    raise _unfit(given, shape)


def _choice(choices: list[Any], read: Read, given: Parsed) -> Json:
    if (value := read(given)) in choices:
        return value
    allowed = listing([str(choice) for choice in choices[:20]], "or")
    raise UnfitError(f"must be {allowed}, and is {_shown(given)}", "enum")


def _unfit(given: Parsed, wanted: Type) -> UnfitError:
    return UnfitError(
        given.reason if type(given) is Unreadable else f"must be {quoted(wanted)}, and is {_shown(given)}"
    )


def _shown(given: Parsed) -> str:
    if isinstance(given, list | dict):
        return "a list" if isinstance(given, list) else "a mapping"
    if type(given) is Bare:
        return given.text[:60] or "empty"
    if isinstance(given, str) and len(given) > 60:
        given = f"{given[:30]}…{given[-30:]}"
    return "empty" if given is None else json.dumps(given, ensure_ascii=False)
