"""Runs thetas and `subagent fn`s, each as a call of its own."""

from __future__ import annotations

import os
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from pathlib import Path

from ..budget import Ledger
from ..check.model import Callee, Function, Module, Settings
from ..check.types import NULL, UNKNOWN, VOID, Type, unwrapped
from ..check.workspace import Workspace
from ..host import Call
from ..javascript import from_units, to_units
from ..schema.validation import InvalidError
from ..source import Span, reason_of
from ..values import Err, Ok, Result, Value
from .explaining import describe, reason_for
from .failures import Ending, PanicError, call_failed, callee_failed, contained, downgraded
from .frame import Frame, Options
from .operations import member
from .parameters import bind_in_order, conform, with_defaults
from .text import joined, show

Body = Callable[[Frame], Awaitable[Value]]


async def enter(frame: Frame, body: Body) -> Ending:
    """Runs the body of the frame's call, and tells the host of its beginning and end."""
    failure: str | None = "stopped"
    frame.run.host.begin(frame.call)
    try:
        ending = await contained(body(frame))
        failure = None if isinstance(ending, Ok) else reason_for(ending)
        return ending
    finally:
        frame.run.host.end(frame.call, failure)


def system_prompt(settings: Settings, params: dict[str, Value]) -> str:
    def filled(path: tuple[str, ...]) -> str:
        try:
            return show(reduce(member, path, params))
        except PanicError:  # a `subagent fn` may name a parameter that its caller lacks
            return f"${{{'.'.join(path)}}}"

    return from_units(joined([part if isinstance(part, str) else filled(part) for part in settings.system or ()]))


async def call_theta(
    frame: Frame, span: Span, callee: Callee, wanted: Type | None, arguments: Sequence[Value], options: Options
) -> Result:
    """`wanted` is the type of the result. With None, as for a plain `invoke`, the result is dropped."""
    frame.next_depth()
    module = _load(callee, frame, span)
    if isinstance(module, Err):
        return module
    header = module.header
    if (options.cwd, options.system) != (None, None) and header.mode == "prompt":
        return call_failed(
            callee.written, "validation", "a prompt-mode theta cannot be given a `cwd` or a `system`", span
        )
    try:
        params = with_defaults(module, bind_in_order(header.params, arguments), frame.run.compiler)
    except InvalidError as problem:
        return call_failed(callee.written, "validation", f"invalid arguments: {problem}", span)
    body = frame.run.compiler.theta(module)
    callable_ = _Callable(module.path.stem, callee.written, body, header.settings, params, wanted, header.budget)
    return await callable_.call(frame, span, options, is_subagent=header.mode == "subagent")


async def call_subagent(
    frame: Frame,
    span: Span,
    function: Function,
    body: Callable[..., Awaitable[Value]],
    given: Sequence[Value],
    options: Options,
) -> Result:
    frame.next_depth()
    own = {name: value for name in Settings.__slots__ if (value := getattr(function.settings, name)) is not None}
    if function.module.is_library and function.settings.tools:
        # A library can only narrow what its caller may use.
        allowed = frame.settings.tools or {}
        named = {name: tool for name, tool in function.settings.tools.items() if tool.kind != "theta"}
        if missing := [name for name in named if name not in allowed]:
            message = f"`{function.name}` needs `{missing[0]}`; add it to the calling theta's `tools:`"
            return call_failed(function.name, "validation", message, span)
        own["tools"] = function.settings.tools | {name: allowed[name] for name in named}
    try:
        arguments = bind_in_order(function.parameters, given).values()
    except InvalidError as problem:
        return call_failed(function.name, "validation", f"invalid arguments: {problem}", span)
    declared = function.declared or UNKNOWN
    wanted = NULL if declared is VOID else unwrapped(declared)
    settings = replace(frame.settings, **own)
    callable_ = _Callable(
        function.name, function.name, lambda f: body(f, *arguments), settings, frame.params, wanted, {}
    )
    return await callable_.call(frame, span, options, is_subagent=True)


def _load(callee: Callee, frame: Frame, span: Span) -> Module | Err:
    """A run keeps the code that it started with. A file that was missing or broken then gets another look."""
    module = callee.module
    if module is None or (module not in frame.run.sound and module.errors()):
        workspace = Workspace(frame.run.environment)
        if not workspace.is_inside_roots(callee.path):
            untrusted = "its project is not trusted; use /trust, or `pi --approve`"
            reason = untrusted if workspace.is_untrusted(callee.path) else "it is outside the folders that hold thetas"
            return call_failed(callee.written, "load_failure", reason, span)
        try:
            module = workspace.check(callee.path)
        except OSError as error:
            return call_failed(callee.written, "load_failure", f"it cannot be read: {reason_of(error)}", span)
        if errors := module.errors():
            message = f"{errors[0].span.describe(frame.call.cwd)}: {errors[0].message}"
            return call_failed(callee.written, "parse_failure", message, span)
    else:
        frame.run.sound.add(module)
    return module


@dataclass(frozen=True, slots=True)
class _Callable:
    name: str
    path: str  # as errors name it
    body: Body
    settings: Settings
    params: dict[str, Value]
    wanted: Type | None
    budget: dict[str, float]

    async def call(self, caller: Frame, span: Span, options: Options, is_subagent: bool) -> Result:
        if options.cwd == "" or "\0" in (options.cwd or ""):
            return call_failed(self.path, "validation", "`cwd` must name a folder", span)
        cwd = Path(os.path.normpath(caller.call.cwd / options.cwd)) if options.cwd else caller.call.cwd
        settings = self.settings
        settings = replace(
            settings, model=options.model or settings.model, thinking=options.thinking or settings.thinking
        )
        settings.system = settings.system if options.system is None else [to_units(options.system)]
        system = system_prompt(settings, self.params) if is_subagent else None

        async def run(frame: Frame) -> Result:
            place = frame.next_place()
            call = Call(place, self.name, span, frame.call, cwd, system, Ledger(self.budget, frame.call.ledger))
            own = Frame(frame.run, call, self.params, settings, frame.next_depth(), f"{place}/")
            own.in_lane, own.lane_depth = frame.in_lane and not is_subagent, frame.lane_depth
            if options.cwd and (problem := (await own.perform("folder", {"path": options.cwd}, span)).get("error")):
                return call_failed(self.path, "internal_error", problem, span)
            return self._result(await enter(own, self.body), span)

        return await caller.timed(options.timeout, span, run)

    def _result(self, ending: Ending, span: Span) -> Result:
        if isinstance(ending, PanicError):
            return downgraded(ending, self.path, span)
        if isinstance(ending, Err):
            return callee_failed(self.path, ending, describe(ending.value), span)
        try:
            return Ok(None if self.wanted is None else conform(ending.value, self.wanted))
        except InvalidError as problem:
            return call_failed(self.path, "return_validation", f"invalid result: {problem}", span)
