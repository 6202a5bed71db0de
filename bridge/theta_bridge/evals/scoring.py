"""What a run's value is worth, by its case's `expected` or by a judge."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence

from theta_interp.check.types import (
    BOOLEAN,
    JSON,
    NUMBER,
    STRING,
    UNKNOWN,
    ArrayType,
    ObjectType,
    Type,
    parts_of,
    union,
)
from theta_interp.data.faults import UnfitError
from theta_interp.diagnostics import listing
from theta_interp.values import Json

from .cases import EXPECTED, Case
from .thetas import Theta

_TYPES_OF_VALUES: dict[type, Type] = {str: STRING, bool: BOOLEAN, int: NUMBER, float: NUMBER}


def expected_of(case: Case, variant: Theta, value: Json = None) -> Json:
    """The expected value, read by the variant's type. Where the checker knows none, that of its value serves."""
    is_untyped = any(part is JSON or part is UNKNOWN for part in parts_of(variant.gives))
    try:
        return case.expected_as(_type_of(value) if is_untyped else variant.gives)
    except UnfitError:  # this variant cannot give it
        return case.expected_as(JSON)


def _type_of(value: Json) -> Type:
    if isinstance(value, dict):
        return ObjectType.of("", **{key: _type_of(item) for key, item in value.items()})
    if isinstance(value, list):
        return ArrayType(union(map(_type_of, value)))
    return _TYPES_OF_VALUES.get(type(value), JSON)


def matches(value: Json, expected: Json) -> bool:
    """An object, at any depth, may have more fields than are expected. A final line break does not count."""
    if isinstance(expected, dict):
        if not (expected and isinstance(value, dict)):
            return bool(value == expected)
        return all(key in value and matches(value[key], expected[key]) for key in expected)
    if isinstance(expected, list):
        return isinstance(value, list) and len(value) == len(expected) and all(map(matches, value, expected))
    if isinstance(expected, str) and isinstance(value, str):
        return value.rstrip("\r\n") == expected.rstrip("\r\n")
    return bool(value == expected) and isinstance(value, bool) == isinstance(expected, bool)


def judge_arguments(judge: Theta, case: Case, variant: Theta, value: Json) -> dict[str, Json]:
    """A judge gets what it declares. A string parameter gets any other value as JSON. Raises `UnfitError`."""
    arguments = case.arguments_for(variant.parameters)
    others = [each for each in judge.parameters if each.name not in (*arguments, EXPECTED, "output", "arguments")]
    offered = {**case.arguments_for(others), **arguments, "arguments": arguments, "output": value}
    given = {}
    for parameter in judge.parameters:
        if parameter.name == EXPECTED and case.has_expected:
            is_whole = parameter.type is STRING and not isinstance(case.given_expected, dict | list | None)
            offered[EXPECTED] = case.expected_as(parameter.type if is_whole or parameter.type is not STRING else JSON)
        if parameter.name in offered:
            part = offered[parameter.name]
            wants_text = parameter.type is STRING and not isinstance(part, str)
            given[parameter.name] = json.dumps(part, ensure_ascii=False) if wants_text else part
    return given


def problems_with(case: Case, variants: Sequence[Theta], judge: Theta | None) -> Iterator[str]:
    """What is known, before any run, to keep the case from being run or scored."""
    try:
        for variant in variants:
            if misfit := variant.misfit(case.arguments_for(variant.parameters)):
                yield misfit
        case.expected_as(JSON)
        given = judge_arguments(judge, case, variants[0], None) if judge else {}
    except UnfitError as misfit:
        yield misfit.describe()
        return
    if judge:
        if needed := [each.name for each in judge.parameters if each.default is None and each.name not in given]:
            offer = "a judge is given `output`, `arguments`, `expected`, and each argument and column by name"
            yield f"the case has no {listing(needed, 'or')} for {judge.file}; {offer}"
    elif case.has_expected:
        misfits = [_why_never_given(case, variant) for variant in variants]
        if all(misfits):
            yield f"{misfits[0]}, so no run could score; mend it, or give --expected-pattern or --judge"


def _why_never_given(case: Case, variant: Theta) -> str | None:
    try:
        case.expected_as(variant.gives)
    except UnfitError as misfit:
        return misfit.describe()
    return None


def verdict_in(value: Json) -> tuple[float, str | None] | None:
    """The score and the reason in a judge's value. None if it has no score from 0 to 1."""
    score, reason = (value.get("score"), value.get("reason")) if isinstance(value, dict) else (value, None)
    if isinstance(score, int | float) and 0 <= score <= 1:
        return float(score), reason if isinstance(reason, str) else None
    return None
