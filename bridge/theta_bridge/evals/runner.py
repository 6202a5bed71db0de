"""Takes one run to its result: from the start, from its journal, or from what was kept."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import anyio
from msgspec.structs import replace

from theta_interp.budget import NOTHING, Ledger, Usage
from theta_interp.check.model import Environment
from theta_interp.journal.differences import DivergenceError
from theta_interp.journal.reading import Journal, read
from theta_interp.journal.rehearsal import Rehearsal
from theta_interp.journal.retrying import last_failures
from theta_interp.journal.writer import JournalError
from theta_interp.run.queries import REPAIR_OPENING
from theta_interp.schema.wire import to_wire
from theta_interp.values import Ok

from ..client import PiProcess
from ..messages import Event, ResumeRequest, RunOutcome, RunRequest
from .store import Result, RunFolder
from .thetas import Theta


class UnfinishedError(Exception):
    """The run has no result yet. The message says why, unless the whole eval was stopped."""


class Runner:
    """Any number of threads may use it at once."""

    def __init__(self, pi: PiProcess, budget: Mapping[str, float], may_redo: bool) -> None:
        self.ledger = Ledger(budget)  # of this command, without what earlier ones have spent
        self.why_stopped: str | None = None
        self.warnings: dict[str, None] = {}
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

    def result_of(
        self, theta: Theta, arguments: dict[str, Any], folder: RunFolder, workplace: Callable[[], Path | None]
    ) -> Result:
        """`workplace` gives the run's folder if that is not Pi's. It is called only if there is work to do."""
        kept = folder.result()
        if kept and not kept.is_providers_fault:
            return kept
        if self.why_stopped:
            raise UnfinishedError
        theta.insist_unchanged()
        cwd = workplace()
        result = self._go_on(theta, folder)
        if not result:
            if folder.journal():
                folder.clear()
                cwd = workplace()  # without what the earlier try has changed
            request = RunRequest(
                theta=str(theta.module.path),
                arguments=arguments,
                cwd=str(cwd) if cwd else None,
                conditions=replace(theta.conditions, model=theta.chosen_model),  # a role may come to mean another
                journals=str(folder.path),
            )
            result = _result(self._outcome(request, NOTHING), folder)
        folder.keep(result)
        return result

    def _go_on(self, theta: Theta, folder: RunFolder) -> Result | None:
        """None if there is no journal to build on."""
        path = folder.journal()
        if not path:
            return None
        try:
            with read(path) as journal:
                if journal.state == "finished":
                    return _replayed(theta, journal)
                if journal.end and journal.state == "failed" and not _is_providers_fault(journal):
                    return _summed_up(journal, None, journal.end.text)
                spent = journal.usage
        except (JournalError, DivergenceError):
            return None
        request = ResumeRequest(id=path.stem, redo=self._may_redo, journals=str(folder.path), command="theta eval …")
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
    """The run had finished, but the eval was killed before it heard of that."""
    ending = anyio.run(Rehearsal(journal).play, theta.module, Environment()).ending
    return _summed_up(journal, to_wire(ending.value, with_results=True), None) if isinstance(ending, Ok) else None


def _summed_up(journal: Journal, value: Any, error: str | None) -> Result:
    turns = [step for step in journal.root.walk() if step.kind == "turn"]
    return Result(
        id=journal.id,
        value=value,
        error=error,
        usage=journal.usage,
        seconds=round(journal.seconds, 4),
        repairs=sum(turn.label.startswith(REPAIR_OPENING) for turn in turns),
        is_providers_fault=error is not None and _is_providers_fault(journal),
    )


def _is_providers_fault(journal: Journal) -> bool:
    outcomes = [step.outcome for step in last_failures(journal.root) if step.kind == "turn"]
    return any(outcome and outcome.ending == "error" for outcome in outcomes)
