"""Continues a run: the program starts from the top, and the journal answers for all that has been done."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Any

import anyio

from ..effects.agents import NewAgent, RaceOutcome
from ..effects.request import AnOutcome
from ..effects.tools import AskHuman, Exec, Timeout, TimeoutOutcome
from ..host import Call, Effect, Host, Part, RunHere, RunLanes
from ..panics import Ending
from ..source import Span
from . import events
from .journaling import JournalingHost
from .planning import Plan
from .reading import Journal
from .steps import Step
from .writer import VERSION, JournalError, JournalWriter

_MOST_START_SECONDS = 10  # that a restarted server gets, if it had run so long before
# Gives the conversation that a call speaks in the turns and compactions that it has had, and what it has yet to hear.
Restore = Callable[[Call, Sequence[Step], Sequence[str]], Awaitable[None]]


class ResumingHost(JournalingHost):
    def __init__(
        self, inner: Host, writer: JournalWriter, journal: Journal, plan: Plan, restore: Restore, session: str = ""
    ) -> None:
        super().__init__(inner, writer)
        self.journal, self._restore, self._results = journal, restore, plan.results
        self._history: defaultdict[Call | None, list[Step]] = defaultdict(list)  # by owner; not yet restored
        # A turn of version 1 has no rounds, and starts again. It may come to the same question at another place.
        restarted = [turn for turn in journal.under_way() if not turn.rounds()]
        self._answers = [(turn.place, step) for turn in restarted for step in turn.walk() if _is_answered(step)]
        self._shown = Counter((log.place, log.text) for log in journal.logs)
        self._servers: dict[str, Effect[Any]] = {}  # that the journal has started, and that do not run yet; by place
        self._restarting = anyio.Lock(fast_acquire=True)
        writer.cut(journal.size)
        if plan.answered:
            self._finish(plan.answered.place, plan.answered.outcome)
        writer.write(events.Resumed, version=VERSION, session=session, retry=plan.retry, void=plan.void)
        journal.catch_up()

    async def perform(self, effect: Effect[AnOutcome]) -> AnOutcome:
        step = self.journal.steps.get(effect.place)
        if isinstance(effect.request, NewAgent) and (parent := effect.call.forked_from):
            self._history[effect.call] = list(self._history.get(parent, ()))
        if step and step.is_closed:  # the rehearsal has compared it with what the program asks
            self._remember(step, effect.call)
            if isinstance(effect.request, Exec) and effect.request.background and not step.failure:
                self._servers[effect.place] = effect
            return step.outcome  # type: ignore[no-any-return]
        if question := self._asked_before(effect):
            self._start(effect)
            self._finish(effect.place, question.outcome)
            return question.outcome  # type: ignore[no-any-return]
        if step and (rounds := step.rounds()):
            effect.so_far = rounds
            self._history[effect.call.owner].append(step)
        if effect.request.needs_history:
            await self.restore_history(effect.call)
        if self._servers and not effect.request.is_inert:
            await self._restart_servers(effect.place)
        return await super().perform(effect)

    async def _restart_servers(self, place: str) -> None:
        """Starts the servers of the blocks around a new step. The code that waited for them is not run again."""
        async with self._restarting:
            for own, server in list(self._servers.items()):
                if place.startswith(own[: own.rfind("/") + 1]):
                    outcome = await self.inner.perform(server)
                    if problem := Exec.problem_in(outcome):
                        said = outcome.value.stderr[-500:] if outcome.value else ""
                        where = server.span.describe(server.call.cwd)
                        raise JournalError(f"the background command at {where} did not start again: {problem} {said}")
                    await anyio.sleep(min(self.journal.seconds - self.journal.steps[own].started, _MOST_START_SECONDS))
                    self._servers.pop(own, None)

    async def stop_server(self, place: str) -> None:
        self._servers.pop(place, None)
        await super().stop_server(place)

    def log(self, text: str, span: Span, place: str) -> None:
        if self._shown[place, text]:
            self._shown[place, text] -= 1
        else:
            super().log(text, span, place)

    async def within(self, limit: Effect[TimeoutOutcome], work: Callable[[], Awaitable[None]]) -> bool:
        step = self.journal.steps.get(limit.place)
        if step and step.is_closed:
            self._remember(step, limit.call)
            return False
        if step and step.kind == Timeout.kind and step.ended is not None:
            await work()
            return True
        return await super().within(limit, work)

    async def race(self, race: Effect[RaceOutcome], run_lanes: RunLanes) -> int | None:
        step = self.journal.steps.get(race.place)
        if step and step.kind == "race" and step.ended is not None:
            return await run_lanes(step.winner)
        return await super().race(race, run_lanes)

    async def call(self, call: Call, run_here: RunHere) -> Ending:
        step = self.journal.steps.get(call.place)
        # All that was ever paid counts from the start: what is kept, and what a retry has replaced.
        call.ledger.usage = self.journal.paid.pop(call.place, call.ledger.usage)
        if step and step.is_closed:
            raise step.why_closed()
        call.is_replayed = _has_returned(step) and call.parent is not None
        if step and call.is_replayed and (result := self._results.pop(call.place, None)):
            return await self.inner.call(call, partial(_known, result))
        try:
            return await (self.inner.call if call.is_replayed else super().call)(call, run_here)
        finally:
            self._history.pop(call, None)

    async def part(self, part: Part, run_here: RunHere) -> Ending:
        async def enter_again() -> Ending:
            self._write_parts_around(part.place)  # it may start no new step, and its end must be written all the same
            return await run_here()

        step = self.journal.steps.get(part.place)
        if _has_returned(step):
            return await self.inner.part(part, run_here)
        return await super().part(part, enter_again if step else run_here)

    def control(self, action: events.Action, place: str = "", text: str = "") -> None:
        super().control(action, place, text)
        if action == "restart":
            self.journal.rewind((), [place])

    async def restore_history(self, call: Call) -> None:
        """This waits until it is needed, so that a subagent which has finished never gets a conversation."""
        steps = self._history.pop(call.owner, [])
        steering: Sequence[str] = ()
        if owner := call.owner and self.journal.steps.get(call.owner.place):
            steering, owner.steering = owner.steering, ()
        if steps or steering:
            await self._restore(call, steps, steering)

    def _asked_before(self, effect: Effect[Any]) -> Step | None:
        for turn, question in self._answers:
            if effect.place.startswith(f"{turn}/") and question.request == effect.request:
                self._answers.remove((turn, question))
                return question
        return None

    def _remember(self, step: Step, call: Call) -> None:
        """Notes what a step, and all that it stands for, has added to its conversation."""
        agent = call.owner.place if call.owner and call.owner.is_agent else ""
        for each in step.walk(lambda each: not each.is_subagent):
            if each.traits and each.traits.adds_history and each.agent == agent:
                self._history[call.owner].append(each)


async def _known(result: Ending) -> Ending:
    """The rehearsal has just run the call's code, so a second time would only cost."""
    return result


def _is_answered(step: Step) -> bool:
    return step.kind == AskHuman.kind and step.ended is not None


def _has_returned(step: Step | None) -> bool:
    return step is not None and step.ended is not None and step.cause != "cut_short"
