"""Fills in the `T` and `U` of a built-in's signature, as far as one call of it tells them."""

from __future__ import annotations

import re
from dataclasses import replace

from theta_interp.check.builtins import ELEMENT, GIVEN, LAMBDAS, Signature
from theta_interp.check.members import element_of, substitute
from theta_interp.check.model import Module
from theta_interp.check.relations import widen
from theta_interp.check.types import UNKNOWN, ArrayType, Primitive, ResultType, Type, describe, shape_of, stated
from theta_interp.syntax import tree


def for_receiver(signature: Signature, receiver: Type) -> Signature:
    return _filled(signature, {ELEMENT: element_of(receiver)})


def for_call(signature: Signature, call: tree.Call | tree.MethodCall, module: Module) -> Signature:
    known = _told_by(signature.returns, module.types.get(call, UNKNOWN))
    if isinstance(call, tree.MethodCall) and known.get(ELEMENT, UNKNOWN) is UNKNOWN:
        known[ELEMENT] = element_of(module.types.get(call.target, UNKNOWN))
    if isinstance(call, tree.MethodCall) and known.get(GIVEN) is UNKNOWN:  # the call may have a mistake yet
        for parameter, argument in zip(signature.parameters or (), call.arguments, strict=False):
            if parameter.type is GIVEN:
                known[GIVEN] = widen(module.types.get(argument, UNKNOWN))
    return _filled(signature, known)


def _told_by(declared: Type, actual: Type) -> dict[Type, Type]:
    """The type that stands in `actual` where `declared` has `T` or `U`."""
    match declared, shape_of(actual):
        case ArrayType(element=inner), ArrayType(element=given):
            return _told_by(inner, given)
        case ResultType(ok=inner), ResultType(ok=given):
            return _told_by(inner, given)
    return {declared: actual} if declared in (ELEMENT, GIVEN) else {}


def _filled(signature: Signature, known: dict[Type, Type]) -> Signature:
    """A type with its letters filled in. One whose type is not known stays."""
    known = {letter: stated(type_) for letter, type_ in known.items() if type_ is not UNKNOWN}
    element, given = known.get(ELEMENT, ELEMENT), known.get(GIVEN, GIVEN)

    def fill(type_: Type) -> Type:
        if type_ not in LAMBDAS:
            return substitute(type_, element, given)
        # A lambda's type is only a text.
        spelling = {describe(ELEMENT): describe(element), describe(GIVEN): describe(given)}
        return Primitive(re.sub(r"\w+", lambda word: spelling.get(word[0], word[0]), describe(type_)))

    if signature.parameters is None:
        return signature
    parameters = tuple(replace(each, type=fill(each.type)) for each in signature.parameters)
    return replace(signature, parameters=parameters, returns=fill(signature.returns))
