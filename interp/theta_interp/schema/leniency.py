"""Mends JSON that is right but for its form. The type leads, so what should be a string is never touched."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress

from ..check.types import NULL, ArrayType, MapType, ObjectType, Shape, Type, shapes
from ..pace import paced
from ..values import Json
from .wire import MisfitError, from_wire, parse_json

_Mend = Callable[[Json, Type], Json]


def unquoted(given: Json, type_: Type) -> Json:
    """Models write numbers, booleans, arrays and objects as strings, at any depth."""
    if isinstance(given, str) and not _fits(given, type_):
        with suppress(ValueError):
            inner = parse_json(given.lower() if given in ("True", "False") else given)
            given = given if isinstance(inner, str) else inner
    return _best([_parts(given, shape, unquoted) for shape in shapes(type_)], given, type_)


def trimmed(given: Json, type_: Type) -> Json:
    """Other programs write fields that we have no use for, and leave out those that are null."""
    readings = []
    for shape in shapes(type_):
        reading = given
        if isinstance(given, dict) and isinstance(shape, ObjectType):
            kept = (field for field in shape.fields.values() if field.wire in given or NULL in shapes(field.type))
            reading = {field.wire: given.get(field.wire) for field in kept}
        readings.append(_parts(reading, shape, trimmed))
    return _best(readings, given, type_)


def _parts(given: Json, shape: Shape, mend: _Mend) -> Json:
    if isinstance(given, list) and isinstance(shape, ArrayType):
        return [mend(item, shape.element) for item in paced(given)]
    if isinstance(given, dict) and isinstance(shape, MapType):
        return {key: mend(item, shape.element) for key, item in paced(given.items())}
    if isinstance(given, dict) and isinstance(shape, ObjectType):
        types = {field.wire: field.type for field in shape.fields.values()}
        return {key: mend(item, types[key]) if key in types else item for key, item in given.items()}
    return given


def _best(readings: list[Json], given: Json, type_: Type) -> Json:
    """One reading for each member of a union. Where none fits, the error is about the first that was changed."""
    changed = [reading for reading in readings if reading is not given]
    if len(changed) < 2:
        return changed[0] if changed else given
    fitting = [reading for reading in changed if _fits(reading, type_)]
    return max(fitting, key=lambda reading: _kept(reading, given)) if fitting else changed[0]


def _kept(reading: Json, given: Json) -> int:
    return len(reading.keys() & given.keys()) if isinstance(reading, dict) and isinstance(given, dict) else 0


def _fits(given: Json, type_: Type) -> bool:
    try:
        from_wire(given, type_)
    except MisfitError:
        return False
    return True
