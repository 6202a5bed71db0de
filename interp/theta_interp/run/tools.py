"""Calls of tools: by code, and by the model where the tool is Theta's to run."""

from __future__ import annotations

import math
import os
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Any

import msgspec

from .. import codes
from ..check.builtins import FUNCTIONS, Signature
from ..check.calls import argument_type
from ..check.model import Callee, Tool
from ..check.types import UNKNOWN, Type
from ..effects import REQUESTS, Fields, Outcome, Request
from ..effects.request import label_of
from ..effects.tools import Exec, Now, Output, PiTool, RunId, RunReport, Sleep, Spent, TempDir
from ..effects.trees import Merge
from ..pace import breathe
from ..schema.leniency import unquoted
from ..schema.lowering import lower
from ..schema.validation import InvalidError, check_depth, validate
from ..schema.wire import MisfitError, from_wire, to_wire
from ..source import Span
from ..values import Ok, Result, Value
from .calls import call_theta
from .deferring import Deferrals
from .explaining import reason_for
from .failures import UnhandledError, error, tool_failed
from .frame import NO_OPTIONS, Frame, Options
from .library import checked
from .parameters import bind_by_name, parameters_type
from .shortfalls import TurnedBack
from .text import display

_MOST_OUTPUT = 800  # characters of each stream of a failed command
_MOST_LOGGED = 10_000  # characters


async def call_tool(
    frame: Frame,
    span: Span,
    name: str,
    arguments: Sequence[Value],
    options: Options = NO_OPTIONS,
    block: Deferrals | None = None,
) -> Result:
    """The name is looked up now: a `subagent fn` may have fewer tools than its file, and a library has its caller's."""
    tool = (frame.settings.tools or {}).get(name)

    def refused(cause: str, reason: str) -> Result:
        return frame.watched(tool_failed(tool.name if tool else name, cause, reason, span))

    if tool is None:
        return refused("unknown_tool", f"it is not in the `tools` of `{frame.call.name}`; add it there")
    if isinstance(tool.target, Callee):
        return await call_theta(frame, span, tool.target, UNKNOWN, arguments, options)
    if tool.kind == "session" and frame.in_lane:
        return refused("execution", "a `par for` lane has no conversation of its own")
    try:
        request = _request(tool, tool.target, arguments)
    except (InvalidError, MisfitError) as problem:
        return refused("validation", str(problem) or "an argument holds a Result")
    if isinstance(request, Merge) and any(lane.rpartition("/")[0] in frame.run.races for lane in frame.lanes):
        return refused("validation", f"{codes.MERGE_IN_RACE.message}; {codes.MERGE_IN_RACE.hint}")
    result = await _perform(frame, span, tool, request, block)
    # A merge has an account of its own.
    is_watched = request.is_risky() and not isinstance(request, Merge)
    return frame.watched(result) if is_watched else result


async def _perform(frame: Frame, span: Span, tool: Tool, request: Request[Any], block: Deferrals | None) -> Result:
    await breathe()
    effect = frame.effect(request, span)
    if isinstance(request, Exec) and request.background:
        if not block:
            return tool_failed(tool.name, "validation", "write `background: true` in the call itself", span)
        block.servers.append(effect.place)
    outcome = await frame.run.host.perform(effect)
    if isinstance(request, Exec) and (request.check or request.background) and outcome.value and outcome.value.code:
        return tool_failed(tool.name, "execution", _failure_of(request, outcome.value), span)
    if isinstance(request, Merge):
        _note_merge(frame, effect.place, request, outcome)
    if outcome.error is None:
        return Ok(_value_in(outcome))
    if outcome.cause == "timeout":
        return error("timeout", outcome.error, span, seconds=getattr(request, "timeout", 0))
    return tool_failed(tool.name, outcome.cause, outcome.error, span)


def _failure_of(request: Exec, output: Output) -> str:
    """Test runners explain themselves on stdout, and most other programs on stderr."""
    texts = (text.strip() for text in (output.stdout, output.stderr))
    ends = [f"…{text[-_MOST_OUTPUT:]}" if len(text) > _MOST_OUTPUT else text for text in texts if text]
    return "\n".join([f"`{label_of({'command': request.command})}` ended with status {output.code}", *ends])


def _note_merge(frame: Frame, place: str, request: Merge, outcome: Outcome[Any]) -> None:
    turned_back, tree = frame.run.shortfalls.turned_back, os.path.normpath(frame.call.cwd / request.tree)
    if problem := Merge.problem_in(outcome):
        turned_back[tree] = TurnedBack(place, frame.lane, problem)
    elif outcome.value and outcome.value.status == "merged":  # an agent that undoes its work has not mended it
        turned_back.pop(tree, None)


def _request(tool: Tool, signature: Signature, arguments: Sequence[Value]) -> Request[Any]:
    if tool.kind == "session":
        return REQUESTS[signature.name](*map(to_wire, checked(signature, arguments)))
    fields: Fields = to_wire(arguments[0]) if arguments else {}
    if tool.kind == "pi":
        check_depth(fields)  # the rest is Pi's to judge
        return PiTool(signature.name, fields)
    fields = {name: given for name, given in fields.items() if given is not None}
    if isinstance(words := fields.get("command"), list):  # as in `["gh", "issue", "view", number]`
        fields["command"] = [display(from_wire(word)) if type(word) in (int, float) else word for word in words]
    validate(fields, _parameters(tool))
    return REQUESTS[signature.name](**fields)


def _value_in(outcome: Outcome[Any]) -> Value:
    return from_wire(msgspec.to_builtins(outcome.value))


async def _ask_host(request: Request[Any], frame: Frame, span: Span) -> Value:
    outcome = await frame.perform(request, span)
    if outcome.error is not None:
        raise UnhandledError(tool_failed(request.kind, outcome.cause, outcome.error, span))
    return _value_in(outcome)


async def _log(frame: Frame, span: Span, value: Value) -> None:
    text = display(value)
    shown = f"{text[:_MOST_LOGGED]}…" if len(text) > _MOST_LOGGED else text
    frame.run.host.log(shown, span, frame.prefix.removesuffix("/"))


async def _run_report(frame: Frame, span: Span) -> Result:
    outcome = await frame.perform(RunReport(), span)
    return tool_failed(RunReport.kind, outcome.cause, outcome.error, span) if outcome.error else Ok(_value_in(outcome))


async def _sleep(frame: Frame, span: Span, ms: Value) -> None:
    checked(FUNCTIONS["sleep"], [ms])
    await frame.perform(Sleep(0 if math.isnan(ms) else to_wire(min(max(ms, 0.0), 2.0**52))), span)


BUILT_IN: dict[str, Callable[..., Awaitable[Value]]] = {
    **{request.kind: partial(_ask_host, request) for request in (Now(), Spent(), RunId(), TempDir())},
    "log": _log,
    "sleep": _sleep,
    "run_report": _run_report,
}


def declaration(tool: Tool) -> Fields:
    """How a model is told of a tool that `serve` runs."""
    if isinstance(tool.target, Callee):
        description = tool.target.module.header.description if tool.target.module else ""
    else:
        description = tool.target.doc
    return {"name": tool.name, "description": description, "parameters": lower(_parameters(tool))}


async def serve(frame: Frame, span: Span, tool: Tool, arguments: Fields) -> tuple[str, bool]:
    """Runs a tool for the model. Gives the text for it, and whether that is an error."""
    try:
        check_depth(arguments, 0)
        arguments = unquoted(arguments, _parameters(tool))  # as Pi's validation of the call has taken them
        if isinstance(tool.target, Callee) and tool.target.module:
            values = bind_by_name(tool.target.module, arguments, frame.run.compiler).values()
            result = await call_tool(frame, span, tool.name, list(values))
        else:
            result = await call_tool(frame, span, tool.name, [from_wire(arguments)])
    except InvalidError as problem:
        return f"Invalid arguments: {problem}", True
    if isinstance(result, Ok):
        return display(result.value), False
    result.is_seen = True  # the model has it
    return reason_for(result), True


def _parameters(tool: Tool) -> Type:
    if isinstance(tool.target, Callee):
        return parameters_type(tool.target.module.header.params if tool.target.module else [])
    return argument_type(tool.target) or UNKNOWN
