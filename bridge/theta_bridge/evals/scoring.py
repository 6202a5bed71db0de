"""What a run's value is worth, by its case's `expected` or by a judge."""

from __future__ import annotations

import json
from typing import Any

from theta_interp.check.types import STRING
from theta_interp.diagnostics import listing

from .cases import Case
from .thetas import Theta


def matches(value: Any, expected: Any) -> bool:
    """An object, at any depth, may have more fields than are expected."""
    if isinstance(expected, dict):
        return isinstance(value, dict) and all(key in value and matches(value[key], expected[key]) for key in expected)
    if isinstance(expected, list):
        return isinstance(value, list) and len(value) == len(expected) and all(map(matches, value, expected))
    return bool(value == expected) and isinstance(value, bool) == isinstance(expected, bool)


def judge_arguments(judge: Theta, case: Case, value: Any) -> dict[str, Any]:
    """A judge gets what it declares. A string parameter gets any other value as JSON."""
    offered = {**case.arguments, "arguments": case.arguments, "output": value}
    if case.has_expected:
        offered["expected"] = case.expected
    arguments = {}
    for parameter in judge.module.header.params:
        if parameter.name in offered:
            given = offered[parameter.name]
            wants_text = parameter.type is STRING and not isinstance(given, str)
            arguments[parameter.name] = json.dumps(given, ensure_ascii=False) if wants_text else given
    return arguments


def what_judge_lacks(judge: Theta, case: Case) -> str | None:
    given = judge_arguments(judge, case, None)
    needed = [each.name for each in judge.module.header.params if each.default is None and each.name not in given]
    if needed:
        offer = "a judge is given `output`, `arguments`, and the case's `expected` and each argument by name"
        return f"the case has no {listing(needed, 'or')} for {judge.file}; {offer}"
    return None


def verdict_in(value: Any) -> tuple[float, str | None] | None:
    """The score and the reason in a judge's value. None if it has no score from 0 to 1."""
    score, reason = (value.get("score"), value.get("reason")) if isinstance(value, dict) else (value, None)
    if isinstance(score, int | float) and 0 <= score <= 1:
        return float(score), reason if isinstance(reason, str) else None
    return None
