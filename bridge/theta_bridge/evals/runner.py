"""Takes one run to its result: from the start, from its journal, or from what was kept."""

from __future__ import annotations

import threading
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import anyio
from msgspec.structs import replace

from theta_interp.budget import NOTHING, Ledger, Usage
from theta_interp.check.model import Environment
from theta_interp.effects.turns import Turn
from theta_interp.journal.differences import DivergenceError
from theta_interp.journal.outages import providers_faults
from theta_interp.journal.reading import Journal, read
from theta_interp.journal.rehearsal import Rehearsal
from theta_interp.journal.retrying import last_failures, risks_of, risks_of_going_on
from theta_interp.journal.writer import JournalError
from theta_interp.schema.wire import to_wire
from theta_interp.values import Ok

from ..client import PiProcess
from ..messages import Event, ResumeRequest, RunOutcome, RunRequest
from .inputs import Inputs
from .store import Result, RunFolder
from .thetas import Theta


class UnfinishedError(Exception):
    """The run has no result yet. The message says why, unless the whole eval was stopped."""


class Runner:
    """Makes an eval's runs in one Pi, under one budget. Any number of threads may use it at once."""

    def __init__(self, pi: PiProcess, budget: Mapping[str, float], may_redo: bool) -> None:
        self.ledger = Ledger(budget)  # of this command, without what earlier ones have spent
        self.why_stopped: str | None = None
        self.warnings: dict[str, None] = {}
        self.changes: Counter[str] = Counter()  # the kept runs that were discarded, by what had changed
        self._pi, self._may_redo = pi, may_redo
        self._stops: set[Callable[[], None]] = set()
        self._lock = threading.Lock()

    def stop(self, reason: str) -> None:
        """Stops the runs under way, and starts no more."""
        with self._lock:
            self.why_stopped = self.why_stopped or reason
            stops = list(self._stops)
        for stop in stops:
            stop()

    def warn(self, text: str) -> None:
        self.warnings[text] = None

    def kept(self, theta: Theta, inputs: Inputs, folder: RunFolder) -> Result | None:
        """The result of an earlier eval, if it still holds. A run whose inputs have changed is discarded."""
        if not folder.path.exists():
            return None
        result, has_no_inputs = folder.result(), not folder.inputs.exists()
        if change := inputs.change_for(folder):
            if not (result or self._may_redo) and (risk := _cut_short_in(folder)):
                raise UnfinishedError(
                    f"`{risk}` was cut short, and would run again. To allow that: theta eval … --redo"
                )
            with self._lock:
                self.changes[change] += 1
            folder.clear()
            return None
        if result and has_no_inputs and (path := folder.journal()):  # its release overlooked failed lanes
            with suppress(JournalError, DivergenceError), read(path) as journal:
                replayed = None if result.error else _replayed(theta, journal)
                result = _summed_up(journal, result.value, replayed.error if replayed else result.error)
                folder.keep(result)
        return None if not result or result.is_providers_fault else result

    def run(
        self,
        theta: Theta,
        arguments: dict[str, Any],
        inputs: Inputs,
        folder: RunFolder,
        workplace: Callable[[], Path | None],
    ) -> Result:
        """Makes the run, or goes on with it. `workplace` gives the run's folder if that is not Pi's."""
        if self.why_stopped:
            raise UnfinishedError
        theta.insist_unchanged()
        cwd = workplace()
        try:
            inputs.begin(folder)
            result = self._go_on(theta, folder)
            if not result:
                if folder.journal():
                    folder.clear()
                    cwd = workplace()  # without what the earlier try has changed
                    inputs.begin(folder)
                request = RunRequest(
                    theta=str(theta.module.path),
                    arguments=arguments,
                    cwd=str(cwd) if cwd else None,
                    conditions=replace(theta.conditions, model=theta.chosen_model),  # a role may come to mean another
                    journals=str(folder.path),
                )
                result = _result(self._outcome(request, NOTHING), folder)
        finally:
            inputs.end(folder)
        folder.keep(result)
        return result

    def _go_on(self, theta: Theta, folder: RunFolder) -> Result | None:
        """None if there is no journal to build on."""
        path = folder.journal()
        if not path:
            return None
        try:
            with read(path) as journal:
                faults = providers_faults(journal)
                if journal.state == "finished" and not faults:
                    return _replayed(theta, journal)
                if journal.end and journal.state == "failed" and not faults:
                    return _summed_up(journal, None, journal.end.text)
                holders = (holder for fault in faults for holder in fault.holders())
                if any(holder.kind == Turn.kind or holder.is_closed for holder in holders):
                    return None  # a model has heard of it, or it has decided a race
                tried_anyway = last_failures(journal.root) if journal.state == "failed" else []
                retry = [fault.place for fault in faults if fault not in tried_anyway]
                spent = journal.usage
        except (JournalError, DivergenceError):
            return None
        request = ResumeRequest(
            id=path.stem, redo=self._may_redo, retry=retry, journals=str(folder.path), command="theta eval …"
        )
        return _result(self._outcome(request, spent), folder)

    def _outcome(self, request: RunRequest | ResumeRequest, counted: Usage) -> RunOutcome:
        """`counted` is what the run had spent before."""
        inbox: SimpleQueue[Event | RunOutcome] = SimpleQueue()
        with self._lock:
            if limit := self.ledger.exhausted():
                self.why_stopped = self.why_stopped or spent_budget(limit)
            if self.why_stopped:
                raise UnfinishedError
            stop = self._pi.start(request, inbox.put, wants_steps=bool(self.ledger.limits))
            self._stops.add(stop)
        is_stopping = False
        while isinstance(message := inbox.get(), Event):
            if message.kind == "warning":
                self.warn(message.text)
            elif message.kind == "step" and not is_stopping:
                limit = self.ledger.exhausted()  # before this step, so that a run may end on the last of the budget
                counted = self._charge(message.usage, counted)
                if limit:
                    self.why_stopped, is_stopping = self.why_stopped or spent_budget(limit), True
                    stop()
        self._charge(message.usage, counted)
        with self._lock:
            self._stops.remove(stop)
        if message.state == "cancelled" and self.why_stopped:
            raise UnfinishedError
        return message

    def _charge(self, total: Usage, counted: Usage) -> Usage:
        more = total - counted
        with self._lock:
            self.ledger.charge(more)
        return counted + more


def spent_budget(limit: str) -> str:
    return f"the budget of {limit} is spent"


def _result(outcome: RunOutcome, folder: RunFolder) -> Result:
    path = folder.journal()
    if not (outcome.id and path) or outcome.is_lost:
        raise UnfinishedError(outcome.text or "the run has no journal")
    error = None if outcome.state == "finished" else outcome.text
    if outcome.question is not None:
        error = f"nobody is there to answer its question: {outcome.question}"
    with read(path, is_ours=True) as journal:
        result = _summed_up(journal, outcome.value, error)
    result.is_providers_fault |= outcome.state == "waiting" and outcome.question is None
    return result


def _replayed(theta: Theta, journal: Journal) -> Result | None:
    """The result of a run that has finished, from its journal alone."""
    rehearsal = anyio.run(Rehearsal(journal).play, theta.module, Environment())
    if not isinstance(rehearsal.ending, Ok):
        return None
    return _summed_up(journal, to_wire(rehearsal.ending.value, with_results=True), rehearsal.shortfalls.describe())


def _summed_up(journal: Journal, value: Any, error: str | None) -> Result:
    turns = [step for step in journal.root.walk() if step.kind == Turn.kind]
    faults = providers_faults(journal)
    return Result(
        id=journal.id,
        value=value,
        error=faults[0].failure if faults else error or (journal.end and journal.end.shortfall) or None,
        usage=journal.usage,
        seconds=round(journal.seconds, 4),
        repairs=sum(turn.request.is_repair for turn in turns),
        is_providers_fault=bool(faults),
    )


def _cut_short_in(folder: RunFolder) -> str | None:
    """A tool call that may have had an effect, and whose end is not known."""
    with suppress(JournalError):
        if path := folder.journal():
            with read(path) as journal:
                for step in journal.under_way():
                    for risk in risks_of_going_on(step) if step.rounds() else risks_of(step):
                        return risk.what
    return None
