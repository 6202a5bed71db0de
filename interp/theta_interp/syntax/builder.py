"""Builds a node as each rule of grammar.lark is reduced. A method has its rule's name and gets its children."""

from __future__ import annotations

from typing import Any, NamedTuple

from . import tree
from .tokens import Token

Children = list[Any]


class _Bracketed(NamedTuple):
    items: Children
    end: int


def _bracketed(children: Children) -> _Bracketed:
    return _Bracketed(children[1:-1], children[-1].end)


def _key(key: tree.Name | tree.Literal) -> tree.Name:
    return key if isinstance(key, tree.Name) else tree.Name(key.start, key.end, str(key.value))


class Builder:
    parameters = arguments = staticmethod(_bracketed)

    def module(self, statements: Children) -> tree.Block:
        return tree.Block(statements[0].start, statements[-1].end, statements) if statements else tree.Block(0, 0, [])

    def block(self, c: Children) -> tree.Block:
        return tree.Block(c[0].start, c[-1].end, c[1:-1])

    # Statements

    def let(self, c: Children) -> tree.Let:
        keyword, binder, value = c
        return tree.Let(keyword.start, (value or binder).end, binder, value)

    def assign(self, c: Children) -> tree.Assign:
        target, value = c
        return tree.Assign(target.start, value.end, target, "", value)

    def update(self, c: Children) -> tree.Assign:
        target, operator, value = c
        return tree.Assign(target.start, value.end, target, operator.text[0], value)

    def if_else(self, c: Children) -> tree.If:
        keyword, condition, then, _, otherwise = c
        return tree.If(keyword.start, (otherwise or then).end, condition, then, otherwise)

    def defer(self, c: Children) -> tree.Defer:
        return tree.Defer(c[0].start, c[1].end, c[1])

    def while_loop(self, c: Children) -> tree.While:
        keyword, condition, body = c
        return tree.While(keyword.start, body.end, condition, body)

    def loop_head(self, c: Children) -> Children:
        return c

    def for_loop(self, c: Children) -> tree.For:
        keyword, (item, index, _, items), body = c
        return tree.For(keyword.start, body.end, item, index, items, body)

    def jump(self, c: Children) -> tree.Jump:
        return tree.Jump(c[0].start, c[0].end, c[0].text)

    def return_value(self, c: Children) -> tree.Return:
        keyword, value = c
        return tree.Return(keyword.start, (value or keyword).end, value)

    def function(self, c: Children) -> tree.Function:
        subagent, keyword, name, parameters, returns, settings, body = c
        start = (subagent or keyword).start
        return tree.Function(start, body.end, name, parameters.items, returns, bool(subagent), settings, body)

    def schema(self, c: Children) -> tree.Schema:
        keyword, name, by, body = c
        return tree.Schema(keyword.start, body.end, name, by, False, body)

    def alias(self, c: Children) -> tree.Schema:
        keyword, name, by, target = c
        return tree.Schema(keyword.start, target.end, name, by, True, target)

    def enum(self, c: Children) -> tree.Enum:
        return tree.Enum(c[0].start, c[-1].end, c[1], c[3:-1])

    def variant(self, c: Children) -> tree.Variant:
        name, value = c
        return tree.Variant(name.start, (value or name).end, name, value)

    def import_names(self, c: Children) -> tree.Import:
        return tree.Import(c[0].start, c[-1].end, c[0].type == "EXPORT", c[2:-2], c[-1])

    def specifier(self, c: Children) -> tree.Specifier:
        name, _, alias = c
        return tree.Specifier(name.start, (alias or name).end, name, alias)

    def broken(self, c: Children) -> Any:
        return c[0].statement

    def binder(self, c: Children) -> tree.Binder:
        mut, name, annotation = c
        return tree.Binder((mut or name).start, (annotation or name).end, name, bool(mut), annotation)

    # Expressions

    def name(self, c: list[Token]) -> tree.Name:
        return tree.Name(c[0].start, c[0].end, c[0].text)

    def literal(self, c: list[Token]) -> tree.Literal:
        return tree.Literal(c[0].start, c[0].end, c[0].value, c[0].text.isdigit())

    def negative(self, c: Children) -> tree.Literal:
        minus, number = c
        return tree.Literal(minus.start, number.end, -number.value, number.text.isdigit())

    def ternary(self, c: Children) -> tree.Ternary:
        return tree.Ternary(c[0].start, c[2].end, *c)

    def binary(self, c: Children) -> tree.Binary:
        left, operator, right = c
        return tree.Binary(left.start, right.end, operator.text, left, right)

    def unary(self, c: Children) -> tree.Unary:
        operator, operand = c
        return tree.Unary(operator.start, operand.end, operator.text, operand)

    def group(self, c: Children) -> tree.Group:
        return tree.Group(c[0].start, c[2].end, c[1])

    def array(self, c: Children) -> tree.Array:
        return tree.Array(c[0].start, c[-1].end, c[1:-1])

    def object(self, c: Children) -> tree.Object:
        fields = [item for item in c if isinstance(item, tree.Field)]
        spreads = [item for item in c if isinstance(item, tree.Spread)]
        return tree.Object(c[0].start, c[-1].end, None, fields, spreads)

    def construct(self, c: Children) -> tree.Object:
        name, body = c
        return tree.Object(name.start, body.end, name, body.fields, body.spreads)

    def spread(self, c: Children) -> tree.Spread:
        return tree.Spread(c[0].start, c[1].end, c[1])

    def short_field(self, c: list[tree.Name]) -> tree.Field:
        (name,) = c
        return tree.Field(name.start, name.end, name, tree.Name(name.start, name.end, name.text))

    def short_lambda(self, c: Children) -> tree.Lambda:
        name, body = c
        return tree.Lambda(name.start, body.end, [tree.Binder(name.start, name.end, name)], body)

    def long_lambda(self, c: Children) -> tree.Lambda:
        opener, *parameters, _, body = c
        return tree.Lambda(opener.start, body.end, parameters, body)

    def if_value(self, c: Children) -> tree.IfValue:
        branches = self.if_else(c)
        return tree.IfValue(branches.start, branches.end, branches)

    def long_field(self, c: Children) -> tree.Field:
        key, value = c
        return tree.Field(key.start, value.end, _key(key), value)

    def call(self, c: Children) -> tree.Call:
        callee, annotation, arguments, options = c
        return tree.Call(callee.start, (options or arguments).end, callee, annotation, arguments.items, options)

    def method_call(self, c: Children) -> tree.MethodCall:
        target, name, arguments = c
        return tree.MethodCall(target.start, arguments.end, target, name, arguments.items)

    def member(self, c: Children) -> tree.Member:
        return tree.Member(c[0].start, c[1].end, *c)

    def index(self, c: Children) -> tree.Index:
        target, _, key, closer = c
        return tree.Index(target.start, closer.end, target, key)

    def try_result(self, c: Children) -> tree.Try:
        return tree.Try(c[0].start, c[1].end, c[0])

    def query(self, c: Children) -> tree.Query:
        at, annotation, template, options = c
        return tree.Query(at.start, (options or template).end, None, annotation, template.parts, options)

    def ask(self, c: Children) -> tree.Query:
        agent, _, annotation, template, options = c
        return tree.Query(agent.start, (options or template).end, agent, annotation, template.parts, options)

    def agent(self, c: Children) -> tree.Agent:
        return tree.Agent(c[0].start, c[-1].end, c[2:-1])

    def agent_setting(self, c: Children) -> tree.Entry:
        return self.setting_entry(c)

    def template(self, c: Children) -> tree.Template:
        parts = [tree.Text(p.start, p.end, str(p.value)) if isinstance(p, Token) else p for p in c[1:-1]]
        return tree.Template(c[0].start, c[-1].end, parts)

    def template_string(self, c: list[tree.Template]) -> tree.Template:
        return c[0]

    def hole(self, c: Children) -> Any:
        return c[1]

    type_argument = hole

    def match(self, c: Children) -> tree.Match:
        return tree.Match(c[0].start, c[-1].end, c[1], c[3:-1])

    def arm(self, c: Children) -> tree.Arm:
        pattern, guard, value = c
        if not isinstance(value, tree.Expression):
            value = tree.Block(value.start, value.end, [value], braces=False)
        return tree.Arm(pattern.start, value.end, pattern, guard, value)

    def par_for(self, c: Children) -> tree.ParFor:
        keyword, _, (item, index, _, items), (limit, key, after), body = c
        return tree.ParFor(keyword.start, body.end, item, index, items, limit, key, after, body, keyword.text == "race")

    def plain_loop(self, c: Children) -> Children:
        return [c[0], None, None]

    def max_first(self, c: Children) -> Children:
        return [c[0], *c[1]]

    def max_last(self, c: Children) -> Children:
        return [c[1], *c[0]]

    task_graph = loop_head

    # Patterns

    def binding_pattern(self, c: Children) -> tree.Binder:
        return self.binder([*c, None])

    def or_pattern(self, choices: Children) -> tree.OrPattern:
        return tree.OrPattern(choices[0].start, choices[-1].end, choices)

    def variant_pattern(self, c: Children) -> tree.VariantPattern:
        return tree.VariantPattern(c[0].start, c[1].end, *c)

    def result_pattern(self, c: Children) -> tree.ResultPattern:
        head, _, inner, closer = c
        at = closer.start
        inner = inner or tree.Binder(at, at, tree.Name(at, at, "_"))
        return tree.ResultPattern(head.start, closer.end, head, inner)

    def object_pattern(self, c: Children) -> tree.ObjectPattern:
        return tree.ObjectPattern((c[0] or c[1]).start, c[-1].end, c[0], c[2:-1])

    def field_pattern(self, c: Children) -> tree.FieldPattern:
        name, pattern = c
        pattern = pattern or tree.Binder(name.start, name.end, tree.Name(name.start, name.end, name.text))
        return tree.FieldPattern(name.start, pattern.end, name, pattern)

    def array_pattern(self, c: Children) -> tree.ArrayPattern:
        return tree.ArrayPattern(c[0].start, c[-1].end, c[1:-1])

    # Types

    def union_type(self, arms: Children) -> tree.UnionType:
        return tree.UnionType(arms[0].start, arms[-1].end, arms)

    def named_type(self, c: Children) -> tree.NamedType:
        return tree.NamedType(c[0].start, c[0].end, c[0], None)

    def generic_type(self, c: Children) -> tree.NamedType:
        return tree.NamedType(c[0].start, c[-1].end, c[0], c[2:-1])

    def object_type(self, c: Children) -> tree.ObjectType:
        return tree.ObjectType(c[0].start, c[-1].end, c[1:-1])

    def field_declaration(self, c: Children) -> tree.FieldDeclaration:
        name, mark, _, wire, late_mark, annotation = c
        return tree.FieldDeclaration(name.start, annotation.end, name, wire, annotation, bool(mark or late_mark))

    # Settings

    def setting_map(self, c: Children) -> tree.Mapping:
        return tree.Mapping(c[0].start, c[-1].end, c[1:-1])

    def setting_entry(self, c: Children) -> tree.Entry:
        name, value = c
        return tree.Entry(name.start, value.end, tree.Scalar(name.start, name.end, name.text, name.text), value)

    def setting_literal(self, c: list[tree.Literal]) -> tree.Scalar:
        value = c[0].value
        text = value if isinstance(value, str) else f"{value:g}" if isinstance(value, float) else str(value).lower()
        return tree.Scalar(c[0].start, c[0].end, "null" if value is None else text, value)

    def setting_words(self, c: Children) -> tree.Scalar:
        words = [token for token in c if token]
        text = " ".join(token.text for token in words)
        return tree.Scalar(words[0].start, words[-1].end, text, text)

    def setting_list(self, c: Children) -> tree.Sequence:
        return tree.Sequence(c[0].start, c[-1].end, c[1:-1])
