"""The state of checking one body: the names in reach, and what encloses the code at hand."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Literal

from .. import codes
from ..diagnostics import Code, Diagnostic
from ..syntax import tree
from .model import Function, Module, Surroundings, Symbol, Variable, VariableKind
from .naming import check_value_name
from .relations import fits, overlaps, widen
from .types import (
    INTEGER,
    NUMBER,
    UNKNOWN,
    ArrayType,
    LiteralType,
    MapType,
    ObjectType,
    Primitive,
    ResultType,
    Type,
    bounded,
    is_certain,
    parts_of,
    quoted,
    shape_of,
    shapes,
    stated,
)

if TYPE_CHECKING:
    from .workspace import Workspace


class Scope:
    def __init__(self, module: Module, workspace: Workspace, function: Function | None = None) -> None:
        self.module = module
        self.workspace = workspace
        self.report = module.report
        self.function = function
        self.locals: list[dict[str, Symbol]] = [{param.name: param for param in module.header.params}, {}]
        self.depth = 0  # of the tree
        self.lane = 0  # enclosing `par for` bodies
        self.loops = 0  # enclosing loops, within the innermost `par for`
        self.enclosure: Literal["a lambda", "a `defer`", ""] = ""  # which no jump may leave
        self.defers = 0  # enclosing blocks that have one
        self.statement: tree.Statement | None = None  # the innermost
        self.is_constant = False  # it is the value of a `let`; see constants.py
        self.in_race = False
        self.in_defer = False
        self.in_condition = False  # of a `while`
        self.in_template = False  # of a query
        self.in_literal = False  # in a tool's argument or a default, where an object may leave more out
        self.returns: list[tuple[tree.Expression, Type]] = []
        self.has_try = False
        self.non_null: frozenset[tuple[object, ...]] = frozenset()  # see narrowing.py

    def find(self, name: str) -> Symbol | None:
        for names in reversed(self.locals):
            if name in names:
                return names[name]
        return self.module.names.get(name)

    def nearest_first(self) -> Iterator[str]:
        for names in (*reversed(self.locals), self.module.names):
            yield from reversed(names)

    def surroundings(self, expected: Type | None) -> Surroundings:
        visible = {name: symbol for names in (self.module.names, *self.locals) for name, symbol in names.items()}
        return Surroundings(visible, expected)

    @contextmanager
    def nested(self) -> Iterator[None]:
        self.locals.append({})
        yield
        self.locals.pop()

    def within(self, **state: object) -> _Within:
        """Sets some of the attributes for the length of a `with`."""
        return _Within(self, state)

    def note_effect(self) -> None:
        if self.function:
            self.function.has_effects = True

    def guard(self, node: tree.Expression, actual: Type, expected: Type) -> None:
        """Has a value checked while running, if nothing is known of it and compiled code will trust its type.

        An object that was built with no schema is given the shape of its new place.
        """
        is_empty = isinstance(node, tree.Array) and not node.items
        if UNKNOWN not in shapes(expected) and not is_empty and _has_unknown(actual):
            self.module.guards[node] = expected
        if actual is not expected and _has_bare_object(actual) and any(map(_is_more_than_fields, parts_of(expected))):
            self.module.reshapes[node] = expected

    def bind(self, binder: tree.Binder, kind: VariableKind, type_: Type) -> None:
        name = binder.name.text
        if kind != "pattern binding" or not name[0].isupper():
            check_value_name(binder.name, kind, self.report)
        if binder.mutable and kind != "variable":
            self.report(codes.MUT_ON_IMMUTABLE_CONTEXT, binder, kind=kind, name=name)
        elif binder.mutable and name == "_":
            self.report(codes.MUT_ON_DISCARD, binder)
        if name != "_":
            span = self.module.source.span(binder.name)
            variable = Variable(name, kind, bounded(type_), span, binder.mutable, lane=self.lane)
            self.locals[-1][name] = self.module.referents[binder.name] = variable

    def require(
        self, node: tree.Expression, actual: Type, expected: Type, code: Code, narrows: bool = False, **details: object
    ) -> Diagnostic | None:
        """Reports a value of the wrong type: as an error if that is certain, as a warning if it can never be right.

        With `narrows`, a `number` where an `integer` belongs has a code of its own.
        """
        if actual is expected:
            return None
        certain = is_certain(actual) and is_certain(expected) and not fits(actual, expected)
        if not certain and overlaps(actual, expected):
            return None
        wanted = shapes(expected)
        if narrows and certain and _only_narrows(actual, expected):
            return self.report(codes.INTEGER_NARROWING, node)
        words = [shape.value for shape in wanted if isinstance(shape, LiteralType) and isinstance(shape.value, str)]
        shown = actual if words else widen(actual)
        found = self.mistake(code, node, certain, actual=quoted(shown), expected=quoted(expected), **details)
        if isinstance(node, tree.Literal) and isinstance(node.value, str):
            found.suggest(node.value, words)
        return offer_try(found, node, actual)

    @contextmanager
    def elements_as(self, code: Code) -> Iterator[None]:
        """Where a type is no sink in pi-theta, a wrong element is a fault of the whole value, and has its code."""
        reported = len(self.report.found)
        yield
        for found in self.report.found[reported:]:
            if found.code == codes.ARRAY_ELEMENT_TYPE_MISMATCH.name:
                found.code = code.name

    def mistake(self, code: Code, node: tree.Node, certain: bool, /, **details: object) -> Diagnostic:
        found = self.report(code, node, **details)
        if not certain:
            found.severity = "warning"
        return found


class _Within:
    """A class, because a check enters one at every call, and `contextmanager` costs more."""

    __slots__ = ("_scope", "_state")

    def __init__(self, scope: Scope, state: dict[str, object]) -> None:
        self._scope = scope
        self._state = state

    def __enter__(self) -> None:
        self._swap()

    def __exit__(self, *error: object) -> None:
        self._swap()

    def _swap(self) -> None:
        for name, value in self._state.items():
            self._state[name] = getattr(self._scope, name)
            setattr(self._scope, name, value)


def _has_unknown(type_: Type) -> bool:
    if isinstance(stated(type_), Primitive):
        return stated(type_) is UNKNOWN
    plain = [shape for shape in shapes(type_) if not (isinstance(shape, ObjectType) and shape.name)]
    return any(UNKNOWN in parts_of(shape) for shape in plain)


def _has_bare_object(type_: Type) -> bool:
    if isinstance(stated(type_), Primitive | LiteralType):
        return False
    return any(isinstance(part, ObjectType) and part.is_literal for part in parts_of(type_))


def _is_more_than_fields(type_: Type) -> bool:
    if isinstance(type_, ObjectType):
        return any(field.optional or field.wire != field.name for field in type_.fields.values())
    return isinstance(type_, MapType)


def _only_narrows(actual: Type, expected: Type) -> bool:
    match shape_of(actual), shape_of(expected):
        case ArrayType(element=given), ArrayType(element=wanted):
            return (shape_of(given), shape_of(wanted)) == (NUMBER, INTEGER)
    return shape_of(expected) is INTEGER and fits(actual, NUMBER)


def offer_try(found: Diagnostic, node: tree.Node, actual: Type) -> Diagnostic:
    """A Result where its value belongs most likely lacks a `?`."""
    if isinstance(shape_of(actual), ResultType):
        found.hint = "add `?` to take the value out of the Result"
        found.fix("Add `?`", node.end, node.end, "?")
    return found
