"""Holds JSON to a type, and says what is wrong with it."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple

from ..check.types import Type
from ..limits import MAX_ISSUES, MAX_JSON_DEPTH
from ..pace import check, paced
from ..values import Json, Value
from .lowering import lower
from .wire import MisfitError, from_wire

if TYPE_CHECKING:
    from jsonschema import ValidationError


class Issue(NamedTuple):
    """The fields are in the order by which issues are sorted."""

    path: str  # a JSON pointer
    schema_keyword: str
    message: str


class InvalidError(Exception):
    def __init__(self, issues: Iterable[Issue]) -> None:
        self.issues = sorted(set(issues))
        super().__init__("; ".join(f"{issue.path} {issue.message}".lstrip() for issue in self.issues))


def validate(given: Json, type_: Type, depth: int = 1) -> Value:
    """The value that the JSON stands for. Raises `InvalidError`."""
    check_depth(given, depth)
    try:
        return from_wire(given, type_)
    except MisfitError:
        errors = _validator()(lower(type_)).iter_errors(given)
        raise InvalidError(islice(_issues(errors), MAX_ISSUES)) from None


@cache
def _validator() -> Any:
    from jsonschema import Draft202012Validator, validators  # a tenth of a second, which valid answers do not need

    def paced_type(*arguments: Any) -> Any:
        check()
        return Draft202012Validator.VALIDATORS["type"](*arguments)

    return validators.extend(Draft202012Validator, {"type": paced_type})  # type: ignore[no-untyped-call]


def check_depth(given: Json, depth: int = 1) -> None:
    if (path := _too_deep(given, depth)) is not None:
        raise InvalidError([Issue(_pointer(path), "maxDepth", f"JSON document depth exceeds {MAX_JSON_DEPTH}")])


def _too_deep(given: Json, depth: int) -> list[str | int] | None:
    if depth > MAX_JSON_DEPTH:
        return []
    if not isinstance(given, dict | list):
        return None
    for key, item in paced(given.items() if isinstance(given, dict) else enumerate(given)):
        if (path := _too_deep(item, depth + 1)) is not None:
            return [key, *path]
    return None


def _pointer(path: Iterable[str | int]) -> str:
    return "".join("/" + str(step).replace("~", "~0").replace("/", "~1") for step in path)


def _issues(errors: Iterable[ValidationError]) -> Iterator[Issue]:
    for error in errors:
        path = _pointer(error.absolute_path)
        yield from (Issue(path, str(error.validator), message) for message in _messages(error))
        yield from _issues(error.context or ())


def _messages(error: ValidationError) -> list[str]:
    """jsonschema's own messages quote the whole value, in Python's notation."""
    wanted: Json = error.validator_value
    given: Json = error.instance
    schema: Json = error.schema
    match error.validator:
        case "type":
            return [f"must be {wanted if isinstance(wanted, str) else ' or '.join(wanted)}"]
        case "required":
            return [f"must have required property '{name}'" for name in wanted if name not in given]
        case "additionalProperties":
            return [f"must not have the property '{name}'" for name in given if name not in schema["properties"]]
        case "enum":
            return [f"must be one of {json.dumps(wanted, ensure_ascii=False)[1:-1]}"]
        case "const":
            return [f"must be {json.dumps(wanted, ensure_ascii=False)}"]
        case "anyOf":
            return ["must match a schema in anyOf"]
    return ["cannot be given as JSON"]
