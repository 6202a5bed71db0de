"""The built-ins that read and write text in a format: JSON, other programs' files, and dates."""

from __future__ import annotations

import re
from datetime import UTC, datetime, timedelta, tzinfo

import msgspec

from ..check.types import Type, describe
from ..containers import Array
from ..javascript import from_units, to_units
from ..schema import wire
from ..schema.leniency import trimmed
from ..schema.validation import InvalidError, Issue, check_depth, validate
from ..source import Span
from ..values import Ok, Result, Value
from .failures import invalid, misuse
from .text import as_text, summary, to_json

_FIRST_INDENT = re.compile(r"\n([ \t]+)\S")
_MARGIN = re.compile(r"(?m)^ +")


def read(name: str, type_: Type, span: Span, raw: str) -> Result:
    """`parse_json`, `from_json`, `from_csv` and their like."""
    if name.endswith("_json"):
        return _read_json(name, type_, span, raw)
    from .. import data  # few runs need it

    try:
        return Ok(getattr(data, name)(raw, type_))
    except data.DataError as problem:
        return invalid(f"`{name}`: {problem}", span, problem.issues, raw)


def _read_json(name: str, type_: Type, span: Span, raw: str) -> Result:
    try:
        given = wire.parse_json(raw.removeprefix("\ufeff"))
        check_depth(given)
        return Ok(validate(trimmed(given, type_) if name == "from_json" else given, type_))
    except InvalidError as problem:
        message = f"the JSON is not a valid `{describe(type_)}`: {problem}"
        is_too_strict = any(issue.schema_keyword in ("additionalProperties", "required") for issue in problem.issues)
        if name == "parse_json" and is_too_strict:
            message += " (`from_json` drops unknown fields, and takes missing ones for null)"
        return invalid(message, span, problem.issues, raw)
    except ValueError as problem:
        return invalid(f"the text is not JSON: {problem}", span, [Issue("", "type", "must be JSON")], raw)


def write(name: str, value: Value) -> str:
    """`to_csv` and `to_yaml`."""
    from .. import data

    try:
        return to_units(getattr(data, name)(wire.to_wire(value)))
    except wire.MisfitError:
        raise misuse(f"`{name}` cannot write a Result or an agent", "take the values out, as with `.oks()`") from None
    except data.DataError as problem:
        raise misuse(f"`{name}`: {problem}") from None


def set_json(text: str, path: Array, value: Value) -> Result:
    """Replaces one part of a JSON text. The rest stays as it is written, with its indent."""
    raw = from_units(text).removeprefix("\ufeff")
    try:
        changed = _with_part(raw.encode(), [wire.to_wire(as_text(step)) for step in path], to_json(value))
    except (msgspec.DecodeError, ValueError, RecursionError) as problem:
        return invalid(f"`set_json`: {problem}", None, [Issue("", "type", str(problem))], raw)
    indent = _FIRST_INDENT.search(raw)
    laid_out = msgspec.json.format(changed, indent=1 if indent else -1).decode()
    if indent:
        laid_out = _MARGIN.sub(lambda margin: indent[1] * len(margin[0]), laid_out)
    laid_out += "\n" * raw.endswith("\n")
    return Ok(to_units(laid_out.replace("\n", "\r\n") if "\r\n" in raw else laid_out))


def _with_part(whole: bytes | msgspec.Raw, path: list[object], part: str) -> bytes:
    if not path:
        return from_units(part).encode()
    step, *rest = path
    if isinstance(step, str):
        fields = msgspec.json.decode(whole, type=dict[str, msgspec.Raw])
        fields[step] = msgspec.Raw(_with_part(fields.get(step, b"{}"), rest, part))
        return msgspec.json.encode(fields)
    items = msgspec.json.decode(whole, type=list[msgspec.Raw])
    if type(step) is not int or not 0 <= step <= len(items):
        raise ValueError(f"`{step}` is no position in an array of {len(items)}")
    items[step : step + 1] = [msgspec.Raw(_with_part(items[step] if step < len(items) else b"{}", rest, part))]
    return msgspec.json.encode(items)


def format_time(ms: float, form: str, zone: str | None = None) -> str:
    """The zone is never the machine's, so a resumed run and a recorded test give the same text anywhere."""
    from zoneinfo import ZoneInfo

    if "%" not in form:
        raise misuse(f"`format_time` needs strftime's codes, and `{summary(form)}` has none", 'a date is `"%F"`')
    try:
        place: tzinfo = UTC if zone is None else ZoneInfo(zone)
    except (KeyError, ValueError, OSError):
        raise misuse(f"there is no time zone `{summary(zone)}`", 'give a name such as "Europe/Berlin"') from None
    try:
        moment = (datetime.fromtimestamp(0, UTC) + timedelta(milliseconds=ms)).astimezone(place)
        # The C library works `%s` out in the machine's zone.
        form = re.sub("%.", lambda code: str(int(ms // 1000)) if code[0] == "%s" else code[0], from_units(form))
        return to_units(moment.strftime(form))
    except (OverflowError, ValueError):
        raise misuse(f"`format_time` cannot show {summary(ms)}", "it takes milliseconds since 1970") from None
