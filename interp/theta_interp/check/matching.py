"""Checks `match`: its patterns, its arms, and whether they cover the subject."""

from __future__ import annotations

from collections.abc import Sequence
from typing import assert_never

from .. import codes
from ..diagnostics import listing
from ..syntax import tree
from . import calls, expressions, narrowing, operators, statements
from .annotations import find_type
from .error_types import ADDED_VARIANTS, result_of
from .model import Variable
from .objects import field_of, is_own_alias
from .relations import dominant, fits, join, overlaps, widen
from .scope import Scope
from .types import (
    BOOLEAN,
    NULL,
    NUMBER,
    UNKNOWN,
    ArrayType,
    EnumType,
    LiteralType,
    MapType,
    ObjectType,
    ResultType,
    Shape,
    Type,
    describe,
    is_certain,
    literal,
    quoted,
    shape_of,
    shapes,
    uncertain,
    union,
    unwrapped,
    without_null,
)


def infer_match(node: tree.Match, scope: Scope, expected: Type | None, is_used: bool = True) -> Type:
    if scope.in_template:
        advice = "match first, and insert the result's variable"
        scope.report(codes.UNSUPPORTED_FEATURE, node, feature="`match` inside `${…}`", advice=advice)
    subject = expressions.infer(node.subject, scope)
    if calls.wraps_subject(node, scope.module) and not isinstance(shape_of(subject), ResultType):
        subject = result_of(UNKNOWN if any(isinstance(s, ResultType) for s in shapes(subject)) else subject)
    types: dict[tree.Expression, Type] = {}  # of the arms that have a value
    options, rest = set(shapes(subject)), subject
    patterns_are_sound = True
    for arm in node.arms:
        with scope.nested():
            reported = len(scope.report.found)
            if not (isinstance(arm.pattern, tree.Literal) and literal(arm.pattern.value) in options):
                _bind(arm.pattern, rest if isinstance(arm.pattern, tree.Binder) else subject, scope)
                if len(scope.report.found) == reported and not _can_match(arm.pattern, subject):
                    _report_unreachable(arm.pattern, subject, scope)
            patterns_are_sound = patterns_are_sound and len(scope.report.found) == reported
            if arm.guard:
                operators.check_condition(arm.guard, scope)
            elif isinstance(arm.pattern, tree.Literal) and arm.pattern.value is None:
                rest = without_null(subject)
            with scope.within(non_null=narrowing.non_null_if(arm.guard, True, scope) if arm.guard else scope.non_null):
                type_ = _infer_arm(arm.value, scope, expected, is_used)
            if not tree.leaves(arm.value):
                types[arm.value] = type_
    unguarded = [arm.pattern for arm in node.arms if not arm.guard]
    if patterns_are_sound and (missing := _uncovered(unguarded, subject)):
        place = tree.Node(node.start, node.subject.end)
        scope.report(codes.NON_EXHAUSTIVE_MATCH, place, missing=listing(missing[:8]))
        scope.module.missing_arms[node] = missing
    fits_sink = expected is not None and all(_suits(type_, expected) for type_ in types.values())
    return join(types.values()) if fits_sink or not is_used or _arms_agree(types, scope) else UNKNOWN


def _infer_arm(value: tree.Expression, scope: Scope, expected: Type | None, is_used: bool) -> Type:
    if isinstance(value, tree.IfValue) and not is_used:
        return statements.infer_if(value.branches, scope, expected, is_used=False)
    if not isinstance(value, tree.Block) or value.tail:
        return expressions.infer_part(value, scope, expected)
    if not value.statements and expected and isinstance(shape_of(unwrapped(expected)), MapType):
        return expressions.infer(value, scope, expected)
    return statements.infer_branch(value, scope, expected)


def _suits(type_: Type, sink: Type) -> bool:
    """Under `?`, or as a function's value, the sink is for what an `Ok` holds."""
    return not (is_certain(type_) and is_certain(sink)) or fits(type_, sink) or fits(type_, unwrapped(sink))


def _arms_agree(types: dict[tree.Expression, Type], scope: Scope) -> bool:
    """An arm may always give null."""
    certain = [(value, widen(type_)) for value, type_ in types.items() if is_certain(type_) and type_ is not NULL]
    if not certain or dominant(type_ for _, type_ in certain):
        return True
    first, expected = certain[0]
    value, actual = next((each for each in certain if dominant([expected, each[1]]) is None), certain[-1])
    found = scope.report(codes.MATCH_ARM_TYPE_MISMATCH, value, actual=quoted(actual), expected=quoted(expected))
    found.see(scope.module.source.span(first), f"this gives {quoted(expected)}")
    return False


def _bind(pattern: tree.Pattern, subject: Type, scope: Scope) -> None:
    options = shapes(subject)
    match pattern:
        case tree.Literal():
            pass
        case tree.Binder(name=name):
            if name.text[0].isupper() and name.text not in ("Ok", "Err"):
                scope.report(codes.CAPITALISED_PATTERN_HEAD, name, name=name.text)
            elif name.text[0].isupper():
                scope.report(
                    codes.RESERVED_KEYWORD_AS_IDENTIFIER, name, name=name.text
                ).hint = f"write `{name.text}(_)`"
            scope.bind(pattern, "pattern binding", uncertain(subject))
        case tree.ResultPattern(head=head):
            if head.text not in ("Ok", "Err"):
                found = scope.report(codes.CAPITALISED_PATTERN_HEAD, head, name=f"{head.text}(…)")
                found.hint = "only `Ok` and `Err` hold a value in parentheses"
            _bind(pattern.inner, union(_side(pattern, s) for s in options if isinstance(s, ResultType)), scope)
        case tree.ArrayPattern():
            for item in pattern.items:
                _bind(item, union(shape.element for shape in options if isinstance(shape, ArrayType)), scope)
        case tree.ObjectPattern():
            _bind_fields(pattern, subject, scope)
        case tree.VariantPattern():
            expressions.infer(tree.Member(pattern.start, pattern.end, pattern.enum, pattern.name), scope)
            if isinstance(scope.find(pattern.enum.text), Variable):
                scope.report(codes.CAPITALISED_PATTERN_HEAD, pattern, name=scope.module.source.span(pattern).text)
        case tree.OrPattern():
            for choice in pattern.choices:
                _bind(choice, subject, scope)
            if named := [
                each for each in tree.walk(pattern) if isinstance(each, tree.Binder) and each.name.text != "_"
            ]:
                advice = "write `_` here, or one arm for each pattern"
                scope.report(
                    codes.UNSUPPORTED_FEATURE, named[0], feature="variables in patterns with `|`", advice=advice
                )
        case _:
            assert_never(pattern)


def _side(pattern: tree.ResultPattern, result: ResultType) -> Type:
    return result.error if pattern.head.text == "Err" else result.ok


def _bind_fields(pattern: tree.ObjectPattern, subject: Type, scope: Scope) -> None:
    named = find_type(pattern.head, scope.module, "schema") if pattern.head else subject
    schemas = [shape for shape in shapes(named) if isinstance(shape, ObjectType)]
    # A pattern matches by its fields alone, so its literals say which variants the other fields come from.
    likely = [schema for schema in schemas if _can_match(pattern, schema)] or schemas
    if pattern.head and pattern.fields and is_own_alias(named, scope) and UNKNOWN not in shapes(named):
        first = pattern.fields[0].name
        found = scope.report(codes.EXTRA_OBJECT_FIELD, first, schema=pattern.head.text, name=first.text, fields="")
        found.hint = f"it is an alias; match on {listing((each.name for each in likely if each.name), 'or')} instead"
    for given in pattern.fields:
        name = given.name.text
        fields = [schema.fields[name] for schema in likely if name in schema.fields]
        if pattern.head and isinstance(named, ObjectType):
            _check_field(given, named, scope)
        elif fields:
            scope.module.referents[given.name] = fields[0]
        elif schemas:
            known = list({field: None for schema in schemas for field in schema.fields})
            found = scope.report(
                codes.UNKNOWN_FIELD, given.name, type=quoted(named), name=name, fields=listing(known[:12])
            )
            found.suggest(name, known)
        _bind(given.pattern, union(field.type for field in fields), scope)


def _check_field(given: tree.FieldPattern, schema: ObjectType, scope: Scope) -> None:
    is_own = schema.span is not None and schema.span.source is scope.module.source  # pi-theta judges no others
    field, value = field_of(schema, given.name, scope, is_own), given.pattern
    if field and is_own and isinstance(value, tree.Literal):
        actual = NUMBER if isinstance(value.value, float) and not value.whole else literal(value.value)
        code = codes.OBJECT_FIELD_TYPE_MISMATCH
        if not fits(actual, field.type) and not any(isinstance(shape, EnumType) for shape in shapes(field.type)):
            if found := scope.require(value, actual, field.type, code, narrows=True, name=field.name):
                found.see(field.span)


def _can_match(pattern: tree.Pattern, subject: Type) -> bool:
    return isinstance(pattern, tree.Binder) or any(_can_match_shape(pattern, shape) for shape in shapes(subject))


def _can_match_shape(pattern: tree.Pattern, shape: Shape) -> bool:
    match pattern, shape:
        case tree.Literal(), _:
            return not isinstance(shape, EnumType) and overlaps(literal(pattern.value), shape)
        case tree.OrPattern(), _:
            return any(_can_match_shape(choice, shape) for choice in pattern.choices)
        case tree.VariantPattern(), EnumType():
            return pattern.name.text in shape.variants
        case tree.ResultPattern(), ResultType():
            return _can_match(pattern.inner, _side(pattern, shape))
        case tree.ArrayPattern(), ArrayType():
            return all(_can_match(item, shape.element) for item in pattern.items)
        case tree.ObjectPattern(), ObjectType(fields=fields):
            return all(
                f.name.text in fields and _can_match(f.pattern, fields[f.name.text].type) for f in pattern.fields
            )
    return shape is UNKNOWN or isinstance(pattern, tree.Binder)


def _report_unreachable(pattern: tree.Pattern, subject: Type, scope: Scope) -> None:
    """Only where the author is likely to be surprised: a literal outside a union, or a pattern on the wrong side of
    a Result."""
    options = shapes(subject)
    if any(isinstance(shape, EnumType) for shape in options):
        advice = "an enum's value equals no string; match its variant, as in `Size.Small`"
    elif isinstance(pattern, tree.ResultPattern) and not any(isinstance(shape, ResultType) for shape in options):
        advice = "the value is not a Result"
    elif not isinstance(pattern, tree.ResultPattern) and isinstance(shape_of(subject), ResultType):
        advice = "match on `Ok(…)` and `Err(…)`, or add `?` to the value"
    elif isinstance(pattern, tree.Literal) and not any(isinstance(shape, LiteralType) for shape in options):
        return
    else:
        advice = "check its names and literals"
    if not isinstance(subject, LiteralType):
        found = scope.report(codes.UNREACHABLE_ARM, pattern, actual=quoted(subject), advice=advice)
        if isinstance(pattern, tree.Literal):
            found.suggest(str(pattern.value), (str(shape.value) for shape in options if isinstance(shape, LiteralType)))


def patterns_for(subject: Type) -> list[str]:
    """The patterns that together cover a type, for an editor to offer."""
    return _uncovered([], subject)


def _uncovered(patterns: Sequence[tree.Pattern], subject: Type) -> list[str]:
    """A pattern for each variant that no arm can match. Types with endless values are left alone."""
    patterns = [each for p in patterns for each in (p.choices if isinstance(p, tree.OrPattern) else [p])]
    if any(isinstance(pattern, tree.Binder) for pattern in patterns) or isinstance(subject, LiteralType):
        return []
    options = [each for shape in shapes(subject) for each in _values_of(shape)]
    listed = {literal(pattern.value) for pattern in patterns if isinstance(pattern, tree.Literal)}
    missing: list[str] = []
    for shape in (each for each in options if each not in listed):
        if isinstance(shape, ResultType):
            for head, side in (("Ok", shape.ok), ("Err", shape.error)):
                inner = [p.inner for p in patterns if isinstance(p, tree.ResultPattern) and p.head.text == head]
                missing += [f"{head}({each})" for each in (_uncovered(inner, side) if inner else ["_"])]
        elif isinstance(shape, EnumType):
            named = {pattern.name.text for pattern in patterns if isinstance(pattern, tree.VariantPattern)}
            missing += [
                f"{shape.name}.{name}" for name in shape.variants if name not in named and (named or not patterns)
            ]
        elif len(options) == 1 or shape in ADDED_VARIANTS or any(_can_match_shape(p, shape) for p in patterns):
            continue
        elif isinstance(shape, ObjectType):
            tags = [f"{f.name}: {describe(f.type)}" for f in shape.fields.values() if isinstance(f.type, LiteralType)]
            missing.append(f"{shape.name} {{ {tags[0] if tags else next(iter(shape.fields), '')} }}".lstrip())
        elif isinstance(shape, LiteralType) or shape is NULL:
            missing.append(describe(shape))
    return missing


def _values_of(shape: Shape) -> tuple[Shape, ...]:
    return (LiteralType(True, BOOLEAN), LiteralType(False, BOOLEAN)) if shape is BOOLEAN else (shape,)
