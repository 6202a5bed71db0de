"""Tells a person how a run has failed. The first line of each message is worded as in pi-theta."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

from ..host import Call
from ..panics import PanicError
from ..report import printable
from ..source import Span, short_path
from ..values import Err, Value
from .failures import UnansweredQuery
from .text import display

_REASONS = {
    "validation": "model failed schema after {attempts} respond-repair attempts",
    "model_tool": "tool {tool_name} failed — {message}",
    "context_overflow": "context overflow",
    "code_tool": "tool {tool_name} call failed ({cause}) — {message}",
    "tool_loop_exhausted": "tool-call loop exhausted after {rounds} rounds (last tool: {last_tool_name})",
    "invoke_infra": "invoke of {callee_path} failed ({cause})",
}
_MOST_FRAMES = 12
_MOST_CHARACTERS = 2000


def _leaf(error: Value) -> Value:
    while isinstance(error, dict) and error.get("kind") == "invoke_callee" and "inner" in error:
        error = error["inner"]
    return error


def _reason(error: Value) -> tuple[str, str]:
    """The reason, and the error's message if the reason does not hold it."""
    if not (isinstance(error, dict) and "kind" in error and "message" in error):
        return display(error), ""
    fields = defaultdict(str, {name: display(value) for name, value in error.items()})
    if fields["cause"] == "empty_template":
        return "rendered query template was empty — no provider turn was issued", ""
    template = _REASONS.get(fields["kind"], "{kind} — {message}")
    if fields["kind"] == "validation" and not isinstance(error, UnansweredQuery):
        template = "{kind} — {message}"  # from `parse_json` or `toNumber`, where no model is involved
    return template.format_map(fields), "" if "{message}" in template else fields["message"]


def reason_for(ending: Err | PanicError) -> str:
    if isinstance(ending, PanicError):
        return str(ending)
    return ": ".join(filter(None, _reason(_leaf(ending.value))))


def describe(error: Value) -> str:
    """An error on one line, with its innermost cause."""
    return " ".join(reason_for(Err(error))[:_MOST_CHARACTERS].split())


def panic_place(ending: Err | PanicError) -> str:
    """Where the panic behind a failure has happened, to follow its reason. It is empty if there is none."""
    cause: Err | Exception | None = ending
    while isinstance(cause, Err):
        cause = cause.cause
    if not (isinstance(cause, PanicError) and cause.sites):
        return ""
    lines = _trace(cause, cause.sites[0].span.source.path.parent)
    return f" ({'; '.join(line for line in lines if not line.startswith('help: '))})"


def describe_panic(panic: PanicError, call: Call, base: Path | None) -> str:
    """A panic that has ended only a lane or a callee, with its line and the calls that led there."""
    callers = []
    while call.parent:
        callers.append(f"in {call.name} ({call.span.describe(base)})")
        call = call.parent
    return "\n  ".join(map(printable, [f"A panic: {str(panic)[:_MOST_CHARACTERS]}", *_trace(panic, base, callers)]))


def logged(text: str, span: Span, base: Path | None) -> str:
    """The line that a `log` shows."""
    return f"{short_path(span.source.path, base)}:{span.line}: {text}"


def is_unanswered(ending: Err | PanicError) -> bool:
    """Whether it comes from a typed query that got no valid answer."""
    return isinstance(ending, Err) and isinstance(_leaf(ending.value), UnansweredQuery)


def is_cancellation(ending: Err) -> bool:
    return isinstance(ending.value, dict) and ending.value.get("kind") == "cancelled"


def describe_failure(name: str, ending: Err | PanicError, base: Path | None) -> str:
    """The reason, and below it the places in the source. Paths are shown from `base`."""
    if isinstance(ending, PanicError):
        headline, details = f"aborted: {ending}", _trace(ending, base)
    elif is_cancellation(ending):
        headline, details = "cancelled", []
    else:
        hops: list[Err] = []
        while isinstance(ending.cause, Err):
            hops.insert(0, ending)
            ending = ending.cause
        reason, message = _reason(_leaf(ending.value))
        headline = f"returned Err: {reason[:_MOST_CHARACTERS].rstrip()}" + "".join(
            f" from {display(hop.value['callee_path'])} invoked at {hop.span.describe(base)}"
            for hop in hops
            if hop.span
        )
        details = [message] if message else []
        if isinstance(ending.cause, PanicError):
            details += _trace(ending.cause, base)
        if ending.span:
            details.append(f"{'called at' if ending.cause else 'at'} {ending.span.describe(base)}")
    lines = [f"theta /{name} {headline}", *(f"  {detail}" for detail in details)]
    return "\n".join(printable(line[: 2 * _MOST_CHARACTERS]) for line in lines)


def _trace(panic: PanicError, base: Path | None, callers: Sequence[str] = ()) -> list[str]:
    lines = [f"at {site.span.describe(base)}" for site in panic.sites[:1]]
    for position, site in enumerate(panic.sites):
        if position and site.callee:
            lines.append(f"in fn {site.callee} ({site.span.describe(base)})")
        if site.interpolation:
            lines.append(f"in interpolation ${{{site.interpolation.text}}} ({site.interpolation.describe(base)})")
    counted = [(line, len(list(same))) for line, same in groupby([*lines, *callers])]
    lines = [line if times == 1 else f"{line}, {times} times" for line, times in counted]
    if len(lines) > _MOST_FRAMES:
        lines[_MOST_FRAMES - 2 : -1] = ["…"]
    return [*lines, f"help: {panic.hint}"] if panic.hint else lines
