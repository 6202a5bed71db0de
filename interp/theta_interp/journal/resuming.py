"""Continues a run: the program starts from the top, and the journal answers for all that has been done."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from ..check.model import Environment, Module
from ..host import Call, Effect, Fields, Host
from ..values import Ok
from .differences import DivergenceError, same
from .journaling import JournalingHost
from .reading import Journal
from .rehearsal import Rehearsal
from .retrying import last_failures, risks_of
from .steps import Step
from .writer import Writer

# Gives the conversation that a call speaks in the turns and compactions that it has had.
Restore = Callable[[Call, Sequence[Step]], Awaitable[None]]
_NEEDS_HISTORY = ("turn", "compact", "context_usage")


class Plan(NamedTuple):
    answered: Step | None  # the question that has its answer now
    retry: list[str]  # the places of the failures that get another try
    risks: list[tuple[Step, str]]  # tool calls that may be repeated, for the person to consent to
    is_stuck: bool  # the run can only fail again


async def plan(journal: Journal, module: Module, environment: Environment, answer: str | None = None) -> Plan:
    """Writes nothing, and has no effect. `answer` is for the first open question. Raises `DivergenceError`."""
    retry = last_failures(journal.root) if journal.state in ("failed", "cancelled") else []
    answered = None if answer is None else open_questions(journal)[0]
    if answered:
        answered.ended, answered.finish_line = journal.seconds, lambda: {"outcome": {"value": answer}}
    if retry:
        with suppress(DivergenceError):  # the step that failed may be the one that was mended
            if isinstance(await Rehearsal(journal).play(module, environment), Ok | None):
                return Plan(answered, [], _risks(journal), is_stuck=False)
    journal.reopen(places := [step.place for step in retry])
    fails = not isinstance(await Rehearsal(journal).play(module, environment), Ok | None)
    return Plan(answered, places, _risks(journal), is_stuck=fails and journal.state == "failed")


def _risks(journal: Journal) -> list[tuple[Step, str]]:
    return [risk for step in journal.under_way() for risk in risks_of(step)]


def open_questions(journal: Journal) -> list[Step]:
    return [step for _, step in _questions(journal) if step.ended is None]


def _questions(journal: Journal) -> Iterator[tuple[Step, Step]]:
    """Each effect that is under way, with the question that it is, or those that were asked on its behalf."""
    for step in journal.under_way():
        yield from ((step, each) for each in step.walk(lambda each: not each.is_closed) if each.kind == "ask_human")


class ResumingHost(JournalingHost):
    def __init__(
        self, inner: Host, writer: Writer, journal: Journal, plan: Plan, restore: Restore, session: str = ""
    ) -> None:
        super().__init__(inner, writer)
        self._journal, self._restore = journal, restore
        self._history: defaultdict[Call | None, list[Step]] = defaultdict(list)  # by speaker; not yet restored
        # A turn that is taken again may come to the same question, though at another place.
        self._answers = [(turn.place, step) for turn, step in _questions(journal) if step.ended is not None]
        writer.cut(journal.size)
        if plan.answered:
            writer.write("finish", place=plan.answered.place, outcome=plan.answered.outcome)
        writer.write("resume", session=session, retry=plan.retry)
        journal.catch_up()

    async def perform(self, effect: Effect) -> Fields:
        if step := self._closed(effect):
            self._account(step, effect.call)
            return step.outcome
        if effect.kind == "ask_human" and (outcome := self._earlier_answer(effect)):
            self._start(effect)
            self._writer.write("finish", place=effect.place, outcome=outcome)
            return outcome
        if effect.kind in _NEEDS_HISTORY:
            await self.restore_history(effect.call)
        return await super().perform(effect)

    async def within(self, limit: Effect, work: Callable[[], Awaitable[None]]) -> bool:
        if step := self._closed(limit):
            self._account(step, limit.call)
            return False
        if (step := self._journal.steps.get(limit.place)) and step.kind == "timeout" and step.ended is not None:
            await work()
            return True
        return await super().within(limit, work)

    def begin(self, call: Call) -> None:
        if self._returned(call):
            self._inner.begin(call)
        else:
            super().begin(call)

    def end(self, call: Call, failure: str | None) -> None:
        self._history.pop(call, None)
        if (step := self._returned(call)) and step.failure == failure:
            self._inner.end(call, failure)
        else:
            super().end(call, failure)

    async def restore_history(self, call: Call) -> None:
        """This waits until it is needed, so that a subagent which has finished never gets a conversation."""
        if steps := self._history.pop(call.speaker, None):
            await self._restore(call, steps)

    def _closed(self, effect: Effect) -> Step | None:
        """The rehearsal has compared each of these with what the program asks."""
        step = self._journal.steps.get(effect.place)
        return step if step and step.is_closed else None

    def _earlier_answer(self, effect: Effect) -> Fields | None:
        for turn, question in self._answers:
            if effect.place.startswith(f"{turn}/") and same(question.request, effect.request):
                self._answers.remove((turn, question))
                return question.outcome
        return None

    def _returned(self, call: Call) -> Step | None:
        step = self._journal.steps.get(call.place)
        return step if step and step.kind == "call" and step.ended is not None and step.failure != "stopped" else None

    def _account(self, step: Step, call: Call) -> None:
        """Does for a step, and for all that it stands for, what doing it did to the budget and the conversation."""
        for each in step.walk():
            if each.kind == "turn":
                call.ledger.charge(each.usage.requests, each.usage.tokens, each.usage.cost)
        for each in step.walk(lambda each: not each.is_subagent):
            if each.kind in ("turn", "compact") and each.is_closed:
                self._history[call.speaker].append(each)
