"""Runs a checked theta against a host."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from ..budget import Ledger
from ..check.model import Environment, Module
from ..host import Call, Host
from ..source import Span
from ..values import Json
from .boundary import Ending
from .calls import enter, system_prompt
from .compiler import Compiler
from .frame import Frame, Run
from .parameters import bind_by_name

__all__ = ["Ending", "run"]


async def run(
    module: Module,
    arguments: Mapping[str, Json],
    host: Host,
    cwd: Path,
    environment: Environment = Environment(),  # noqa: B008
    default_budget: Mapping[str, float] | None = None,
    *,
    in_order: bool = False,
) -> Ending:
    """`module` must have no errors. Raises `InvalidError` for wrong arguments, and the host's `InterruptionError`."""
    header, compiler = module.header, Compiler()
    params = bind_by_name(module, arguments, compiler)
    system = system_prompt(header.settings, params) if header.mode == "subagent" else None
    ledger = Ledger({**(default_budget or {}), **header.budget})
    call = Call("", module.path.stem, Span(module.source), None, cwd, system, ledger)
    frame = Frame(Run(host, compiler, environment, in_order), call, params, header.settings, 0, "")
    return await enter(frame, lambda frame: compiler.theta(module)(frame))
