"""Runs thetas and `subagent fn`s, each as a call of its own."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import attrgetter

from .. import codes
from ..budget import Ledger
from ..check.model import Callee, Function, Module, SessionSettings
from ..check.types import NULL, UNKNOWN, VOID, Type, unwrapped
from ..check.workspace import Workspace
from ..effects import Fields
from ..effects.tools import Folder
from ..host import Call, CallSpec, StoppedError, UndeliveredError
from ..javascript import from_units, to_units
from ..panics import Ending, PanicError
from ..schema.validation import InvalidError
from ..schema.wire import to_wire
from ..slots import Slots
from ..source import Span, reason_of
from ..values import Err, Ok, Result, Value
from .explaining import describe
from .failures import call_failed, callee_failed, contained, downgraded, error
from .foresight import answer_tools
from .frame import NO_OPTIONS, Frame, Options, RunState
from .operations import member
from .parameters import bind_in_order, conform, with_defaults
from .text import joined, show

_PLAIN_SETTINGS = ("model", "thinking", "max_rounds", "repair_attempts", "repair_method", "context")
_values_of = attrgetter(*SessionSettings.__slots__)


@dataclass(frozen=True, slots=True)
class Invocation:
    """A theta or a `subagent fn`, with all that it is given."""

    theta: str  # see `CallSpec`
    module: Module
    function: Function | None
    arguments: dict[str, Value]
    params: dict[str, Value]
    settings: SessionSettings
    budget: Mapping[str, float]

    @property
    def name(self) -> str:
        return self.function.name if self.function else self.module.path.stem

    def spec(self, cwd: str, options: Options = NO_OPTIONS, caller: CallSpec | None = None) -> CallSpec:
        is_subagent = self.function is not None or self.module.header.mode == "subagent"
        # A call replaces what its function declares. Another file's frontmatter can still narrow it.
        asked = [options.sandbox, None if self.function and options.sandbox is not None else self.settings.sandbox]
        return CallSpec(
            theta=self.theta,
            source=str(self.module.path),
            function=self.function.name if self.function else None,
            arguments=to_wire(self.arguments, with_results=True),
            # A function has its caller's, which may be too large to convert for each call.
            params=caller.params if caller and self.function else to_wire(self.params, with_results=True),
            tools={name: tool.real_name for name, tool in (self.settings.tools or {}).items()},
            settings=plain_settings(self.settings),
            system=system_prompt(self.settings, self.params) if is_subagent else None,
            cwd=cwd,
            budget=dict(self.budget),
            written_cwd=options.cwd,
            queue=options.on,
            sandbox=[each for each in asked if each is not None],
        )

    async def run_here(self, run: RunState, call: Call, caller: Frame | None) -> Ending:
        if call.has_begun:  # a person has restarted it, or a worker has handed it back
            run.shortfalls.forget(call.place)
        call.has_begun = True
        body = self.module, self.function
        prefix, slots = f"{call.place}/" if call.place else "", caller.slots if caller else Slots()
        frame = Frame(run, call, self.params, self.settings, body, 0, prefix, slots=slots)
        if (body, None) not in run.answer_tools:
            run.answer_tools[body, None] = answer_tools(*body)
        call.answer_tools = run.answer_tools[body, None]
        if caller:
            frame.depth, frame.lanes = caller.next_depth(), caller.lanes
            frame.in_lane = caller.in_lane and not call.is_subagent
        return await contained(self._body(frame))

    async def _body(self, frame: Frame) -> Value:
        if written := frame.call.spec.written_cwd:
            if missing := (await frame.perform(Folder(written), frame.call.span)).error:
                raise PanicError(codes.MISSING_FOLDER, reason=missing)
        if self.function:
            return await frame.run.compiler.subagent(self.function)(frame, *self.arguments.values())
        return await frame.run.compiler.theta(self.module)(frame)


def plain_settings(settings: SessionSettings) -> Fields:
    return {name: getattr(settings, name) for name in _PLAIN_SETTINGS}


def inherited(declared: SessionSettings, is_in_library: bool, frame: Frame) -> SessionSettings | str:
    """The settings of a `subagent fn` or an agent: its caller's, but for those that it declares.

    A library can only narrow the tools of its caller. If it names one that the caller lacks, this gives that name.
    """
    pairs = zip(_values_of(declared), _values_of(frame.settings), strict=True)
    settings = SessionSettings(*[callers if own is None else own for own, callers in pairs])
    if is_in_library and declared.tools:
        allowed = frame.settings.tools or {}
        named = [name for name, tool in declared.tools.items() if tool.kind != "theta"]
        if missing := [name for name in named if name not in allowed]:
            return missing[0]
        settings.tools = declared.tools | {name: allowed[name] for name in named}
    return settings


def system_prompt(settings: SessionSettings, params: dict[str, Value]) -> str:
    def filled(path: tuple[str, ...]) -> str:
        try:
            return show(reduce(member, path, params))
        except PanicError:  # a `subagent fn` may name a parameter that its caller lacks
            return f"${{{'.'.join(path)}}}"

    if not settings.system:
        return ""
    return from_units(joined([part if isinstance(part, str) else filled(part) for part in settings.system]))


async def call_theta(
    frame: Frame, span: Span, callee: Callee, wanted: Type | None, arguments: Sequence[Value], options: Options
) -> Result:
    """`wanted` is the type of the result. With None, as for a plain `invoke`, the result is dropped."""
    frame.next_depth()
    module = _load(callee, frame, span)
    if isinstance(module, Err):
        return frame.watched(module)
    header = module.header
    if (options.cwd, options.system, options.on, options.sandbox) != (None,) * 4 and header.mode == "prompt":
        message = "a prompt-mode theta cannot be given `cwd`, `system`, `on` or `sandbox`"
        return _refused(frame, callee.written, message, span)
    try:
        params = with_defaults(module, bind_in_order(header.params, arguments), frame.run.compiler)
    except InvalidError as problem:
        return _refused(frame, callee.written, f"invalid arguments: {problem}", span)
    invocation = Invocation(str(module.path), module, None, params, params, header.settings, header.budget)
    return await _call(invocation, callee.written, wanted, frame, span, options)


async def call_subagent(
    frame: Frame, span: Span, function: Function, given: Sequence[Value], options: Options
) -> Result:
    frame.next_depth()
    settings = inherited(function.settings, function.module.is_library, frame)
    if isinstance(settings, str):
        message = f"`{function.name}` needs `{settings}`; add it to the calling theta's `tools:`"
        return _refused(frame, function.name, message, span)
    try:
        arguments = bind_in_order(function.parameters, given)
    except InvalidError as problem:
        return _refused(frame, function.name, f"invalid arguments: {problem}", span)
    declared = function.declared or UNKNOWN
    wanted = NULL if declared is VOID else unwrapped(declared)
    settings.sandbox = function.settings.sandbox
    invocation = Invocation(frame.call.spec.theta, function.module, function, arguments, frame.params, settings, {})
    return await _call(invocation, function.name, wanted, frame, span, options)


def _refused(caller: Frame, path: str, message: str, span: Span) -> Result:
    return caller.watched(call_failed(path, "validation", message, span))


def _load(callee: Callee, frame: Frame, span: Span) -> Module | Err:
    """A run keeps the code that it started with. A file that was missing or broken then gets another look."""
    module = callee.module
    if module is None or (module not in frame.run.sound and module.errors()):
        workspace = Workspace(frame.run.environment, frame.run.host.read)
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


async def _call(
    invocation: Invocation, path: str, wanted: Type | None, caller: Frame, span: Span, options: Options
) -> Result:
    """`path` is the callee as errors name it."""
    if options.cwd == "" or "\0" in (options.cwd or ""):
        return _refused(caller, path, "`cwd` must name a folder", span)
    cwd = os.path.normpath(caller.call.cwd / options.cwd) if options.cwd else caller.call.spec.cwd
    if options is not NO_OPTIONS:
        usual = invocation.settings
        chosen = replace(usual, model=options.model or usual.model, thinking=options.thinking or usual.thinking)
        if options.system is not None:
            chosen.system = [to_units(options.system)]
        invocation = replace(invocation, settings=chosen)

    async def run(frame: Frame) -> Result:
        spec, ledger = invocation.spec(cwd, options, frame.call.spec), Ledger(invocation.budget, frame.call.ledger)
        call = Call(frame.next_place(), invocation.name, span, frame.call, spec, ledger, frame.in_lane)
        try:
            ending = await frame.run.host.call(call, lambda: invocation.run_here(frame.run, call, frame))
        except StoppedError:
            return error("cancelled", f"{path} was stopped by the person", span)
        except UndeliveredError as failure:
            return call_failed(path, "internal_error", f"the remote call of {path} has failed: {failure}", span)
        if not isinstance(ending, Ok):
            frame.run.shortfalls.failed_calls.add(call.place)
        if isinstance(ending, PanicError):
            frame.run.shortfalls.panics[call.place] = ending, call
        return _result(ending, path, wanted, span)

    return caller.watched(await caller.timed(options.timeout, span, run))


def _result(ending: Ending, path: str, wanted: Type | None, span: Span) -> Result:
    if isinstance(ending, PanicError):
        return downgraded(ending, path, span)
    if isinstance(ending, Err):
        return callee_failed(path, ending, describe(ending.value), span)
    try:
        return Ok(None if wanted is None else conform(ending.value, wanted))
    except InvalidError as problem:
        return call_failed(path, "return_validation", f"invalid result: {problem}", span)
