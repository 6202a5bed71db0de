"""How types relate: whether one fits another, whether they can meet at all, and what they have in common."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from .types import (
    AGENT,
    INTEGER,
    JSON,
    NUMBER,
    STRING,
    UNKNOWN,
    AliasType,
    ArrayType,
    EnumType,
    LiteralType,
    MapType,
    ObjectType,
    Primitive,
    ResultType,
    Shape,
    Type,
    as_certain_as,
    base_of,
    is_certain,
    shapes,
    stated,
    uncertain,
    union,
)

_Assumed = set[tuple[int, int]]  # pairs with an alias that are being compared, which ends recursion


def fits(actual: Type, expected: Type, assumed: _Assumed | None = None) -> bool:
    """Whether every `actual` value may go where `expected` is declared.

    As in pi-theta, a literal type counts as its base here, and an enum as a string. `overlaps` is exact about them.
    """
    if isinstance(actual, LiteralType):
        actual = actual.base
    if actual is expected:
        return True
    assumed = set() if assumed is None else assumed
    if isinstance(actual, Primitive) and isinstance(expected, Primitive):  # most calls
        return _fits(actual, expected, assumed)
    if _met_before(actual, expected, assumed):
        return True
    wanted = set(map(base_of, shapes(expected)))
    if all(shape in wanted or any(_fits(shape, w, assumed) for w in wanted) for shape in map(base_of, shapes(actual))):
        return True
    assumed.discard((id(actual), id(expected)))
    return False


def _fits(actual: Shape, expected: Shape, assumed: _Assumed) -> bool:
    if actual is UNKNOWN or expected is UNKNOWN or (actual is INTEGER and expected is NUMBER):
        return True
    if expected is JSON:
        return not isinstance(actual, ResultType) and actual is not AGENT
    if isinstance(actual, Primitive):
        return False
    if isinstance(actual, EnumType):
        return expected is STRING or _is_same_enum(actual, expected)
    if isinstance(actual, ObjectType) and isinstance(expected, ObjectType) and (actual.name or expected.name):
        if actual.is_literal and all(each.wire == each.name for each in expected.fields.values()):
            return _parts_agree(actual, expected, lambda a, b: fits(a, b, assumed))
        # Named schemas are told apart by name, and two files may each declare the same one.
        return actual.name == expected.name and actual.fields.keys() == expected.fields.keys()
    return _parts_agree(actual, expected, lambda a, b: fits(a, b, assumed))


def _is_same_enum(left: Shape, right: Shape) -> bool:
    """A theta and its callee may each declare it."""
    if not (isinstance(left, EnumType) and isinstance(right, EnumType) and left.name == right.name):
        return False
    return {each.wire for each in left.variants.values()} == {each.wire for each in right.variants.values()}


def overlaps(left: Type, right: Type, assumed: _Assumed | None = None) -> bool:
    """Whether some value could serve as both. Schemas with the same fields do, since values do not know their type."""
    if left is right or stated(widen(left)) is right:
        return True
    assumed = set() if assumed is None else assumed
    if _met_before(left, right, assumed):
        return True
    others = shapes(right)
    return any(a in others or any(_overlaps(a, b, assumed) for b in others) for a in shapes(left))


def _overlaps(left: Shape, right: Shape, assumed: _Assumed) -> bool:
    if left is UNKNOWN or right is UNKNOWN:
        return True
    if JSON in (left, right):
        return not (isinstance(left, ResultType) or isinstance(right, ResultType) or AGENT in (left, right))
    if {type(left), type(right)} == {ObjectType, MapType}:  # the same JSON
        return True
    if isinstance(left, LiteralType) and isinstance(right, LiteralType):
        return False
    left, right = base_of(left), base_of(right)
    if left is right or (left in (INTEGER, NUMBER) and right in (INTEGER, NUMBER)):
        return True
    if isinstance(left, EnumType) or isinstance(right, EnumType):
        return STRING in (left, right) or _is_same_enum(left, right)
    if isinstance(left, ObjectType) and isinstance(right, ObjectType):
        return _required(left) <= right.fields.keys() and _required(right) <= left.fields.keys()
    if isinstance(left, ResultType) and isinstance(right, ResultType):
        return overlaps(left.ok, right.ok, assumed)
    return _parts_agree(left, right, lambda a, b: overlaps(a, b, assumed))


def _required(schema: ObjectType) -> set[str]:
    return {field.name for field in schema.fields.values() if not field.optional}


def _met_before(left: Type, right: Type, assumed: _Assumed) -> bool:
    if not (isinstance(left, AliasType) or isinstance(right, AliasType)):
        return False
    before = len(assumed)
    assumed.add((id(left), id(right)))
    return len(assumed) == before


def _parts_agree(left: Shape, right: Shape, agree: Callable[[Type, Type], bool]) -> bool:
    match left, right:
        case (ArrayType(one), ArrayType(other)) | (MapType(one), MapType(other)):
            return agree(one, other)
        case ResultType(), ResultType():
            return agree(left.ok, right.ok) and agree(left.error, right.error)
        case ObjectType(), ObjectType():
            same_names = left.fields.keys() == right.fields.keys()
            return same_names and all(agree(f.type, right.fields[name].type) for name, f in left.fields.items())
    return False


def widen(type_: Type) -> Type:
    """The type of a variable that starts with such a value: `"a"` gives `string`."""
    plain = stated(type_)
    return as_certain_as(type_, plain.base) if isinstance(plain, LiteralType) else type_


def dominant(types: Iterable[Type]) -> Type | None:
    """The one of the types that all others fit, if there is one."""
    candidates = list(dict.fromkeys(types))
    best = candidates[0]
    for candidate in candidates[1:]:
        if fits(best, candidate) and (not fits(candidate, best) or _is_vague(best)):
            best = candidate
    return best if all(fits(candidate, best) for candidate in candidates) else None


def _is_vague(type_: Type) -> bool:
    match stated(type_):
        case ArrayType(element=part) | MapType(element=part) | ResultType(ok=part):
            return _is_vague(part)
    return type_ is UNKNOWN


def join(types: Iterable[Type]) -> Type:
    """The type of a value that is any one of these."""
    widened = list(dict.fromkeys(map(widen, types)))
    everything = union(widened)
    if len(widened) < 2 or everything is UNKNOWN:
        return everything
    if len(results := [s for s in shapes(everything) if isinstance(s, ResultType)]) == len(shapes(everything)):
        # `Ok(…)` and `Err(…)` each say nothing of the other side.
        ok = join(result.ok for result in results if result.ok is not UNKNOWN)
        return uncertain(ResultType(ok, join(result.error for result in results)))
    if not is_certain(everything) and any(isinstance(s, (LiteralType, EnumType)) for s in shapes(everything)):
        return everything
    best = dominant(widened)
    return everything if best is None else as_certain_as(everything, best)
