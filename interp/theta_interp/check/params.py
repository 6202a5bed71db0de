"""Reads `params:`, whose values are Theta text inside YAML: `type` or `type = default`."""

from __future__ import annotations

from .. import codes
from ..diagnostics import Reporter
from ..syntax import tree
from ..syntax.lexer import Lexer
from ..syntax.tokens import NAME, Token
from .annotations import resolve_type
from .model import Module, Variable
from .naming import check_value_name
from .settings import follow, is_null, place_in
from .types import UNKNOWN


def read_params(field: tree.Entry, module: Module) -> list[Variable]:
    mapping = follow(field.value)
    if not isinstance(mapping, tree.Mapping):
        found = module.report(codes.PARAMS_NULL, field)
        if not is_null(mapping):  # pi-theta runs this as a theta without parameters
            found.reword(hint="write one `name: type` a line below it").severity = "warning"
        return []
    params: list[Variable] = []
    for entry in mapping.entries:
        place = place_in(entry.key, 0, len(entry.key.text), module)
        name = tree.Name(place.start, place.end, entry.key.text)
        param = module.referents[name] = Variable(name.text, "`params:` field", UNKNOWN, module.source.span(name))
        if NAME.fullmatch(name.text):
            check_value_name(name, "parameter", module.report)
        else:
            module.report(codes.PARAMS_KEY_NOT_IDENTIFIER, name, name=name.text)
        mistakes = len(module.report.found)
        _read_value(entry, param, module)
        if params and params[-1].default and not param.default and len(module.report.found) == mistakes:
            module.report(codes.NON_TRAILING_DEFAULT, name, name=name.text).see(params[-1].span, "this has a default")
        params.append(param)
    return params


def _read_value(entry: tree.Entry, param: Variable, module: Module) -> None:
    from ..syntax.parser import parse_expression, parse_type  # slow to import, and a kept tree has not needed it

    scratch = Reporter(module.source)  # what is wrong with a parameter is all said by one message
    tokens = _tokens(entry, module, scratch)
    equal = next((at for at, token in enumerate(tokens) if token.type == "_EQUAL"), len(tokens))
    if equal == 0 or any(equal == len(tokens) or found.span.start < tokens[equal].start for found in scratch.found):
        module.report(codes.PARAMS_TYPE_NOT_EXPRESSION, entry, name=param.name)
        return
    annotation = parse_type(tokens[:equal], scratch, codes.PARAMS_TYPE_NOT_EXPRESSION, name=param.name)
    if annotation is None:
        module.report.found.append(scratch.found[-1])
        return
    param.type = resolve_type(annotation, module, in_schema=True)
    if scratch.found and scratch.found[0].code == codes.UNSUPPORTED_FEATURE.name:  # a number such as `0x10`
        module.report(codes.DEFAULT_NOT_LITERAL, scratch.found[0].span).reword(hint=scratch.found[0].hint)
    elif scratch.found:
        module.report.found.append(scratch.found[0])
    elif equal == len(tokens) - 1:
        module.report(codes.DEFAULT_WITHOUT_LITERAL, entry, name=param.name)
    elif equal < len(tokens):
        default = parse_expression(tokens[equal + 1 :], scratch)
        culprit = _not_literal(default) if default and not scratch.found else entry.value
        if culprit:
            module.report(codes.DEFAULT_NOT_LITERAL, culprit)
        else:
            param.default = default


def _tokens(entry: tree.Entry, module: Module, report: Reporter) -> list[Token]:
    value = entry.value
    if isinstance(value, tree.Mapping) and value.flow:  # YAML reads an inline object type as a mapping
        return Lexer(module.source.span(value).text, report, shift=value.start).tokens
    if not isinstance(value, tree.Scalar) or ":" not in module.source.text[entry.key.end : value.start]:
        return []
    text = "null" if value.value is None else value.text
    return Lexer(text, report, shift=place_in(value, 0, len(text), module).start).tokens


def _not_literal(node: tree.Expression) -> tree.Node | None:
    match node:
        case tree.Literal() | tree.Block(statements=[]) | tree.Unary(operator="-", operand=tree.Literal(value=float())):
            return None
        case tree.Member(target=tree.Name(text=name)) if name[0].isupper():
            return None
        case tree.Array():
            return next(filter(None, map(_not_literal, node.items)), None)
        case tree.Object(spreads=[]):
            return next(filter(None, (_not_literal(field.value) for field in node.fields)), None)
    return node
