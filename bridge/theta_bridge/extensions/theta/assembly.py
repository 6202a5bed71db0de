"""Puts the engine together for Pi, with the parts that it is handed."""

from __future__ import annotations

from collections.abc import Callable

from theta_bridge.acp.backend import AgentBackend
from theta_bridge.engine.programs import Loader, Program
from theta_bridge.engine.run import Run
from theta_bridge.engine.runner import Engine
from theta_bridge.engine.stack import Shared
from theta_bridge.engine.throttle import Throttle
from theta_bridge.engine.trees import RunTrees
from theta_bridge.pi import Pi
from theta_interp.host import Host


def engine_for(pi: Pi, loader: Callable[[], Loader]) -> Engine:
    engine = Engine(AgentBackend(pi, lambda: loader().settings.values), loader, Shared(_with_workers))
    pi.on_second_escape.append(engine.end_cleanups)
    return engine


def _with_workers(host: Host, run: Run, program: Program, throttle: Throttle, trees: RunTrees) -> Host:
    # A worker has guards and tools of its own, which would give a model's program more than it has here.
    if "address" not in run.settings.temporal or run.conditions.is_delegated:
        return host
    from theta_bridge.workers.remote import RemoteHost  # few runs need it

    return RemoteHost(host, run, program, throttle, trees)
