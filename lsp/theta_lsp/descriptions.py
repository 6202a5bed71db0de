"""How the things that names mean are shown: as the Theta that would declare them, with their docs."""

from __future__ import annotations

import json
import re
from typing import NamedTuple, assert_never

from theta_interp.check.builtins import Signature
from theta_interp.check.calls import argument_type
from theta_interp.check.error_types import result_of
from theta_interp.check.model import Callee, Function, Module, Referent, Tool, Unresolved, Variable
from theta_interp.check.types import (
    UNKNOWN,
    AliasType,
    EnumType,
    Field,
    ObjectType,
    Type,
    Variant,
    describe,
    without_null,
)


class Prototype(NamedTuple):
    """Something that is called. With `by_name`, the parameters are the fields of its one argument."""

    name: str
    parameters: list[str]
    returns: Type
    doc: str
    by_name: bool = False
    variadic: bool = False

    def __str__(self) -> str:
        listed = ", ".join([*self.parameters, "…"] if self.variadic else self.parameters)
        return _typed(f"{self.name}({{ {listed} }})" if self.by_name else f"{self.name}({listed})", self.returns)


def prototype(referent: Referent) -> Prototype | None:
    match referent:
        case Function():
            # With `?` in its body, a plain `fn` gives a Result of what it declares.
            is_as_declared = referent.declared and not referent.wraps
            returns = referent.declared if is_as_declared or referent.node.subagent else referent.gives
            parameters = [_typed(each.name, each.type) for each in referent.parameters]
            return Prototype(referent.name, parameters, returns or referent.gives, referent.doc)
        case Tool(target=Callee(module=module)):
            return theta_prototype(referent.name, module)
        case Tool(target=Signature() as signature):
            if referent.kind != "session" and (argument := argument_type(signature)):
                fields = [_field(each) for each in argument.fields.values()]
                return Prototype(referent.name, fields, signature.returns, signature.doc, by_name=True)
            return _built_in(referent.name, signature)
        case Signature(parameters=tuple()):
            return _built_in(referent.name, referent)
    return None


def theta_prototype(name: str, module: Module | None) -> Prototype:
    if module is None:
        return Prototype(name, [], UNKNOWN, "", variadic=True)
    parameters = [_parameter(each) for each in module.header.params]
    return Prototype(name, parameters, result_of(module.gives), module.header.description)


def _built_in(name: str, signature: Signature) -> Prototype:
    parameters = [_field(each) for each in signature.parameters or ()]
    return Prototype(name, parameters, signature.returns, signature.doc, variadic=signature.variadic)


def declaration(referent: Referent) -> str:
    match referent:
        case Variable(kind="variable"):
            keywords = "let mut" if referent.mutable else "let"
            return f"{keywords} {_typed(referent.name, referent.type)}"
        case Variable():
            return _parameter(referent)
        case Function():
            keywords = "subagent fn" if referent.node.subagent else "fn"
            return f"{keywords} {prototype(referent)}"
        case Tool() | Signature():
            return str(prototype(referent) or referent)
        case ObjectType():
            return _braced(f"schema {referent.name}", [_field(each) for each in referent.fields.values()])
        case EnumType():
            return _braced(f"enum {referent.name}", [_variant(each) for each in referent.variants.values()])
        case AliasType():
            return f"schema {referent.name} = {describe(referent.target)}"
        case Field():
            return _field(referent)
        case Variant():
            return f"{referent.enum.name}.{_variant(referent)}"
        case Unresolved():
            return referent.name
        case _:
            assert_never(referent)


def doc_of(referent: Referent) -> str:
    if isinstance(referent, Variable | Unresolved):
        return ""
    if isinstance(referent, Tool):
        return found.doc if (found := prototype(referent)) else ""
    return referent.doc


def code_block(code: str, language: str = "theta") -> str:
    """The fence is longer than any run of backticks in the code, so that the code stays code."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
    return f"{fence}{language}\n{code}\n{fence}"


def _typed(name: str, type_: Type) -> str:
    return name if type_ is UNKNOWN else f"{name}: {describe(type_)}"


def _parameter(variable: Variable) -> str:
    default = f" = {variable.span.source.span(variable.default).text}" if variable.default else ""
    return _typed(variable.name, variable.type) + default


def _field(field: Field) -> str:
    wire = f" as {json.dumps(field.wire, ensure_ascii=False)}" if field.wire != field.name else ""
    mark = "?" if field.optional else ""
    type_ = without_null(field.type) if field.null_if_absent else field.type  # as it is declared
    return _typed(f"{field.name}{mark}{wire}", type_)


def _variant(variant: Variant) -> str:
    wire = f" = {json.dumps(variant.wire, ensure_ascii=False)}" if variant.wire != variant.name else ""
    return variant.name + wire


def _braced(head: str, items: list[str]) -> str:
    return "\n".join([f"{head} {{", *(f"  {item}," for item in items), "}"])
