"""Runs a checked theta against a host."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import anyio

from ..budget import Ledger
from ..check.model import Environment, Module, SessionSettings
from ..check.workspace import Workspace
from ..host import Call, CallSpec, Host, InterruptionError
from ..javascript import to_units
from ..limits import DEFAULT_MEMORY_MB
from ..pace import MemoryWatch
from ..panics import Ending
from ..schema.wire import from_wire
from ..source import Span
from ..values import Json
from .calls import Invocation
from .compiler import Compiler
from .deferring import Cleanup
from .frame import RunState
from .parameters import bind_by_name
from .shortfalls import Shortfalls

__all__ = ["Cleanup", "Terms", "run", "run_call"]


@dataclass(frozen=True, slots=True)
class Terms:
    """What a run is held to, apart from its own frontmatter."""

    environment: Environment = field(default_factory=Environment)
    default_budget: Mapping[str, float] = field(default_factory=dict)  # for the limits that the theta does not set
    most_budget: Mapping[str, float] = field(default_factory=dict)  # whatever it sets
    memory_mb: float = DEFAULT_MEMORY_MB
    cleanup: Cleanup = field(default_factory=Cleanup)
    in_order: bool = False  # whether lanes run one after another
    shortfalls: Shortfalls = field(default_factory=Shortfalls)  # the run fills it in


async def run(
    module: Module, arguments: Mapping[str, Json], host: Host, cwd: Path, terms: Terms | None = None
) -> Ending:
    """`module` must have no errors. Raises `InvalidError` for wrong arguments, and the host's `InterruptionError`."""
    terms, header = terms or Terms(), module.header
    params = bind_by_name(module, arguments, Compiler())
    budget = {**terms.default_budget, **header.budget}
    budget |= {name: min(most, budget.get(name, most)) for name, most in terms.most_budget.items()}
    invocation = Invocation(str(module.path), module, None, params, params, header.settings, budget)
    return await _start(invocation, invocation.spec(str(cwd)), "", host, terms)


async def run_call(spec: CallSpec, place: str, workspace: Workspace, host: Host, terms: Terms | None = None) -> Ending:
    """Makes a call from its data alone. Its steps have the places that they would have had in the caller's run."""
    theta, module = workspace.check(Path(spec.theta)), workspace.check(Path(spec.source))
    function = {each.name: each for each in module.functions}[spec.function] if spec.function else None
    params = {each.name: from_wire(spec.params[each.name], each.type) for each in theta.header.params}
    arguments = {p.name: from_wire(spec.arguments[p.name], p.type) for p in function.parameters} if function else params
    known = {
        (tool.name, tool.real_name): tool for each in theta.reachable(invokes=False)[::-1] for tool in each.tools()
    }
    tools = {name: known[name, real_name] for name, real_name in spec.tools.items()}
    settings = SessionSettings(system=[to_units(spec.system or "")], tools=tools, **spec.settings)
    invocation = Invocation(spec.theta, module, function, arguments, params, settings, spec.budget)
    return await _start(invocation, spec, place, host, terms or Terms(workspace.environment))


async def _start(invocation: Invocation, spec: CallSpec, place: str, host: Host, terms: Terms) -> Ending:
    run = RunState(host, Compiler(), terms.environment, terms.cleanup, terms.shortfalls, terms.in_order)
    call = Call(place, invocation.name, Span(invocation.module.source), None, spec, Ledger(spec.budget))
    endings: list[Ending | InterruptionError] = []
    is_over = anyio.Event()

    async def carry_out() -> None:
        MemoryWatch.current.set(MemoryWatch(terms.memory_mb))
        try:
            endings.append(await host.call(call, lambda: invocation.run_here(run, call, None)))
        except InterruptionError as interruption:
            endings.append(interruption)
        finally:
            is_over.set()

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(carry_out)
        try:
            await is_over.wait()
        except anyio.get_cancelled_exc_class():  # deferred code is shielded, and would not hear of it
            terms.cleanup.end_within()
            raise
    if isinstance(endings[0], InterruptionError):
        raise endings[0]
    return endings[0]
