"""Makes and forks agents, and gives the frame in which one is asked."""

from __future__ import annotations

import os
from dataclasses import dataclass, field, replace

from msgspec.structs import replace as respecified

from .. import codes
from ..check.model import SessionSettings
from ..effects.agents import NewAgent
from ..host import Call, Effect
from ..javascript import to_units
from ..pace import breathe
from ..panics import PanicError
from ..source import Span
from ..syntax import tree
from ..values import Agent, Value, kind_of
from .calls import inherited, plain_settings, system_prompt
from .failures import misuse
from .foresight import answer_tools
from .frame import Frame, Options


@dataclass(slots=True)
class _State:
    """What an agent is. Its `call` stands for it before the hosts, though no code runs in that."""

    call: Call
    settings: SessionSettings
    timeout: float | None
    # For each loop: the only lane that has used it, or "" for several; and whether it has been asked there.
    users: dict[str, tuple[str, bool]] = field(default_factory=dict)


async def new_agent(
    frame: Frame,
    span: Span,
    node: tree.Agent,
    declared: SessionSettings,
    is_in_library: bool,
    name: str,
    options: Options,
) -> Agent:
    """What the agent does not say of itself, it takes from its maker, as a `subagent fn` does."""
    settings = inherited(declared, is_in_library, frame)
    if isinstance(settings, str):
        raise misuse(f"this agent needs `{settings}`", "add it to the calling theta's `tools:`")
    if options.system is not None:
        settings.system = [to_units(options.system)]
    if (frame.body, node) not in frame.run.answer_tools:
        frame.run.answer_tools[frame.body, node] = answer_tools(*frame.body, node)
    template = replace(frame.call, answer_tools=frame.run.answer_tools[frame.body, node])
    template.spec = respecified(template.spec, sandbox=[] if options.sandbox is None else [options.sandbox])
    return await _make(frame, span, name, template, settings, options, None)


async def fork(frame: Frame, span: Span, name: str, parent: Value, options: Options) -> Agent:
    parent = _used(parent, frame, is_asked=False)
    options = options if options.timeout is not None else replace(options, timeout=parent.timeout)
    return await _make(frame, span, name or parent.call.name, parent.call, parent.settings, options, parent.call)


def frame_for(agent: Value, frame: Frame) -> tuple[Frame, float | None]:
    """The frame for a query to an agent, whose steps are numbered among the asker's, and the agent's timeout."""
    agent = _used(agent, frame, is_asked=True)
    return replace(frame, call=agent.call, settings=agent.settings, in_lane=False, _deeper=None), agent.timeout


async def _make(
    frame: Frame, span: Span, name: str, like: Call, usual: SessionSettings, options: Options, parent: Call | None
) -> Agent:
    if options.cwd == "" or "\0" in (options.cwd or ""):
        raise misuse("`cwd` must name a folder")
    settings = replace(usual, model=options.model or usual.model, thinking=options.thinking or usual.thinking)
    spec = respecified(
        like.spec,
        arguments={},
        tools={key: tool.real_name for key, tool in (settings.tools or {}).items()},
        settings=plain_settings(settings),
        system=system_prompt(settings, frame.params),
        cwd=os.path.normpath(frame.call.cwd / options.cwd) if options.cwd else like.spec.cwd,
        queue=None,
    )
    await breathe()
    call = Call(frame.next_place(), name, span, frame.call, spec, frame.call.ledger, answer_tools=like.answer_tools)
    call.is_agent, call.forked_from = True, parent
    request = NewAgent(name, parent.place if parent else None, options.cwd)
    outcome = await frame.run.host.perform(Effect(request, call.place, span, call, frame.lane))
    if outcome.error:
        raise PanicError(codes.MISSING_FOLDER, reason=outcome.error)
    return Agent(name, _State(call, settings, options.timeout))


def _used(value: Value, frame: Frame, is_asked: bool) -> _State:
    """Refuses a use whose outcome would depend on which lane comes first. Any number of lanes may fork one agent."""
    if not (isinstance(value, Agent) and isinstance(agent := value.state, _State)):
        raise misuse(f"only an agent can be {'asked' if is_asked else 'forked'}, and this is {kind_of(value)}")
    if agent.call.parent is not frame.call:
        raise PanicError(codes.AGENT_OUT_OF_REACH, name=agent.call.name)
    for lane in frame.lanes:
        loop = lane.rpartition("/")[0]
        user, was_asked = agent.users.get(loop, (lane, False))
        if user != lane and (is_asked or was_asked):
            panic = PanicError(codes.SHARED_AGENT, name=agent.call.name)
            panic.ends_run = True  # which of the two lanes finds that out is chance
            raise panic
        agent.users[loop] = lane if user == lane else "", is_asked or was_asked
    return agent
