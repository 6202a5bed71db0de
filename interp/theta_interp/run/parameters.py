"""Holds what goes into and out of a theta or a `subagent fn` to its declared type."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from ..check.model import Module, Variable
from ..check.types import UNKNOWN, Field, ObjectType, Type
from ..schema.validation import InvalidError, Issue, validate
from ..schema.wire import MisfitError, to_wire
from ..values import Json, Value

if TYPE_CHECKING:
    from .compiler import Compiler


def parameters_type(parameters: Sequence[Variable]) -> ObjectType:
    """All the parameters as one object, in which those with a default may be left out."""
    return ObjectType("", {p.name: Field(p.name, p.type, p.name, optional=p.default is not None) for p in parameters})


def validate_arguments(arguments: Json, parameters: Sequence[Variable]) -> dict[str, Value]:
    """The limit on depth is for each argument, so the object around them does not count. Raises `InvalidError`."""
    return dict(validate(arguments, parameters_type(parameters), depth=0))


def conform(value: Value, type_: Type) -> Value:
    """The value as the other side reads it, by its wire names. Raises `InvalidError`."""
    return value if type_ is UNKNOWN else validate(_passed(value), type_)


def _passed(value: Value) -> Json:
    try:
        return to_wire(value, is_internal=True)
    except MisfitError:
        raise InvalidError([Issue("", "type", "must not hold a Result or an agent")]) from None


def bind_in_order(parameters: Sequence[Variable], arguments: Sequence[Value]) -> dict[str, Value]:
    """Raises `InvalidError`."""
    if len(arguments) == len(parameters):
        with suppress(InvalidError):  # what follows finds all the faults, and names their parameters
            return {each.name: conform(given, each.type) for each, given in zip(parameters, arguments, strict=True)}
    if len(arguments) > len(parameters):
        raise InvalidError([Issue("", "additionalProperties", f"takes {len(parameters)} arguments at most")])
    given = {parameter.name: argument for parameter, argument in zip(parameters, arguments, strict=False)}
    typed = [parameter for parameter in parameters if parameter.type is not UNKNOWN]
    return given | validate_arguments(_passed({p.name: given[p.name] for p in typed if p.name in given}), typed)


def bind_by_name(module: Module, arguments: Mapping[str, Json], compiler: Compiler) -> dict[str, Value]:
    """Takes plain JSON. Raises `InvalidError`."""
    return with_defaults(module, validate_arguments(arguments, module.header.params), compiler)


def with_defaults(module: Module, given: Mapping[str, Value], compiler: Compiler) -> dict[str, Value]:
    """A default is validated like any argument, which also makes a variant of its wire name."""
    missing = [parameter for parameter in module.header.params if parameter.name not in given]
    defaults = validate_arguments(_passed({p.name: compiler.default(module, p) for p in missing}), missing)
    return {p.name: given[p.name] if p.name in given else defaults[p.name] for p in module.header.params}
