"""Runs a checked theta against a host."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

import anyio

from ..budget import Ledger
from ..check.model import Environment, Module
from ..host import Call, Host, InterruptionError
from ..limits import DEFAULT_MEMORY_MB
from ..pace import MemoryWatch
from ..source import Span
from ..values import Json
from .calls import enter, system_prompt
from .compiler import Compiler
from .deferring import Cleanup
from .failures import Ending
from .frame import Frame, Run
from .parameters import bind_by_name

__all__ = ["Cleanup", "Ending", "run"]


async def run(
    module: Module,
    arguments: Mapping[str, Json],
    host: Host,
    cwd: Path,
    environment: Environment = Environment(),  # noqa: B008
    default_budget: Mapping[str, float] | None = None,
    *,
    in_order: bool = False,
    cleanup: Cleanup | None = None,
    memory_mb: float = DEFAULT_MEMORY_MB,
) -> Ending:
    """`module` must have no errors. Raises `InvalidError` for wrong arguments, and the host's `InterruptionError`."""
    header, compiler = module.header, Compiler()
    params = bind_by_name(module, arguments, compiler)
    system = system_prompt(header.settings, params) if header.mode == "subagent" else None
    ledger = Ledger({**(default_budget or {}), **header.budget})
    call = Call("", module.path.stem, Span(module.source), None, cwd, system, ledger)
    cleanup = cleanup or Cleanup()
    frame = Frame(Run(host, compiler, environment, cleanup, in_order), call, params, header.settings, 0, "")
    endings: list[Ending | InterruptionError] = []

    async def carry_out() -> None:
        MemoryWatch.current.set(MemoryWatch(memory_mb))
        try:
            endings.append(await enter(frame, lambda frame: compiler.theta(module)(frame)))
        except InterruptionError as interruption:
            endings.append(interruption)
        finally:
            is_over.set()

    is_over = anyio.Event()
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(carry_out)
        try:
            await is_over.wait()
        except anyio.get_cancelled_exc_class():  # deferred code is shielded, and would not hear of it
            cleanup.end_within()
            raise
    if isinstance(endings[0], InterruptionError):
        raise endings[0]
    return endings[0]
