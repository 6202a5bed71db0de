"""Stacks the hosts of a run: for a start, for a resume, and for a call that a worker makes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import anyio

from theta_interp.effects import Fields
from theta_interp.host import Host
from theta_interp.journal import events
from theta_interp.journal.journaling import JournalingHost
from theta_interp.journal.planning import Plan
from theta_interp.journal.reading import Journal
from theta_interp.journal.resuming import ResumingHost

from ..messages import Event
from .asking import Asker
from .controls import Controls
from .conversations import Conversations
from .host import BackendHost
from .patience import Patience
from .programs import Program
from .run import Run
from .spending import Spending
from .throttle import Throttle
from .trees import RunTrees

Dispatch = Callable[
    [Host, Run, Program, Throttle, RunTrees], Host
]  # gives a host that may send calls to other machines


@dataclass(slots=True)
class Shared:
    """What the runs of a session have in common."""

    dispatch: Dispatch | None = None
    runs: list[Run] = field(default_factory=list)  # those that are under way
    own_conversation: anyio.Lock = field(default_factory=anyio.Lock)  # one theta at a time speaks in the person's
    dialog: anyio.Lock = field(default_factory=anyio.Lock)
    slots: dict[int, anyio.Semaphore] = field(default_factory=dict)  # by the value of `theta.maxRequests`


class Past(NamedTuple):
    """What a run has done before, and how it is to go on."""

    journal: Journal
    plan: Plan


class Stack(NamedTuple):
    controls: Controls  # the outermost host
    journaling: JournalingHost | None
    conversations: Conversations
    throttle: Throttle


def stack_hosts(
    run: Run,
    shared: Shared,
    program: Program,
    trees: RunTrees,
    past: Past | None = None,
    answers: Sequence[Fields] = (),
    restrict: Callable[[Host], Host] | None = None,
) -> Stack:
    """Builds the hosts from the inside out: the backend's, a worker's limits, the journal, workers, the controls."""
    conversations, throttle = Conversations(run), _throttle(run, shared, program)
    asker = Asker(run, shared.dialog, answers)
    host: Host = BackendHost(run, program.models, conversations, throttle, asker, trees)
    if restrict:
        host = restrict(host)
    journaling: JournalingHost | None = None
    if run.writer and past:
        journaling = ResumingHost(host, run.writer, *past, conversations.restore, run.backend.session.id)
    elif run.writer:
        journaling = JournalingHost(host, run.writer)
    host = journaling or host
    if shared.dispatch and not restrict:
        host = shared.dispatch(host, run, program, throttle, trees)
    controls = Controls(host, run.status, conversations, throttle, asker, trees, journaling)
    return Stack(controls, journaling, conversations, throttle)


def _throttle(run: Run, shared: Shared, program: Program) -> Throttle:
    most = int(run.settings.max_requests)
    slots = shared.slots.setdefault(most, anyio.Semaphore(most)) if most else None
    own = program.module and program.module.header.patience
    seconds = run.settings.patience if own is None else own
    patience = Patience(seconds, run.status.waits, partial(_tell_of_wait, run)) if seconds else None
    return Throttle(Spending(program.models.prices, run.settings.prices, run.warn), slots, patience)


def _tell_of_wait(run: Run, wait: str, is_new: bool) -> None:
    if is_new:
        run.tell("wait", wait)
    if run.writer:
        run.writer.note(events.Waited, text=run.status.wait)
    if wait and run.client.wants_steps:  # it has no card, and would seem to hang
        run.client.hear(Event("note", f"theta /{run.name} is {wait}"))
