"""Works out what a resume keeps and what it repeats. It writes nothing, and has no effect."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..budget import NOTHING, Usage
from ..check.model import Environment, Module
from ..effects import Request
from ..effects.turns import Turn
from ..panics import Ending
from ..values import Ok
from .reading import Journal
from .rehearsal import Rehearsal
from .retrying import Risk, causes_of, followers, is_last, last_failures, risks_of, risks_of_going_on
from .steps import HOLDERS, Step
from .writer import JournalError


@dataclass(slots=True)
class Tally:
    steps: int = 0
    usage: Usage = NOTHING


@dataclass(slots=True)
class Plan:
    answered: Step | None = None  # the question that has its answer now
    retry: list[str] = field(default_factory=list)  # the places of the failures that go on from what they had
    void: list[str] = field(default_factory=list)  # the places of the steps that start afresh
    risks: list[Risk] = field(default_factory=list)  # tool calls that may be repeated, for the person to consent to
    cleanups: list[Step] = field(default_factory=list)  # each `defer` that has run too early, which needs consent too
    kept: Tally = field(default_factory=Tally)
    repeated: Tally = field(default_factory=Tally)
    results: dict[str, Ending] = field(default_factory=dict)  # see `Rehearsal`
    mended: dict[str, Request[Any]] = field(default_factory=dict)  # by place; see `Rehearsal`
    is_stuck: bool = False  # the run can only end as it did


class Answer(NamedTuple):
    question: Step
    text: str


async def plan(
    journal: Journal,
    module: Module,
    environment: Environment,
    answer: Answer | None = None,
    choices: Iterable[str] = (),
    lost: Iterable[str] = (),
) -> Plan:
    """Each of `choices` is "failed", "changed" or a place. `lost` has the merges whose commits are gone.

    The journal's tree is left as the resumed run will find it. Raises `DivergenceError` and `JournalError`.
    """
    planner, choices, before = _Planner(journal, module, environment), list(choices), _tally(journal)
    if answer is not None:
        planner.answer(answer)
    await planner.rehearse()
    await planner.rewind([journal.steps[place] for place in lost if place in journal.steps], [])
    if "changed" in choices:
        mended = [step for step in planner.turned_back() if step in planner.rehearsal.mended]
        await planner.rewind(mended, list(planner.rehearsal.changed))
    if places := [choice for choice in choices if choice not in ("failed", "changed")]:
        await planner.rewind([], [_step_at(journal, place) for place in places])
    if "failed" in choices:
        await planner.retry_failed()
    elif answer is None:
        await planner.retry_what_ended_it()
    planner.rehearsal.raise_if_changed()

    result = planner.conclude()
    if result.answered and not (result.answered.place in journal.steps and result.answered.outcome):
        raise JournalError(
            "what led to the question runs again, so your answer might not fit. Nothing was done. "
            "Leave the answer out, and give it when the question comes again"
        )
    result.kept = _tally(journal)
    result.repeated = Tally(max(0, before.steps - result.kept.steps), before.usage - result.kept.usage)
    return result


class _Planner:
    def __init__(self, journal: Journal, module: Module, environment: Environment) -> None:
        self.rehearsal = Rehearsal(journal)
        self._journal, self._module, self._environment = journal, module, environment
        self._plan = Plan()

    async def rehearse(self) -> None:
        self.rehearsal = await Rehearsal(self._journal).play(self._module, self._environment)

    def answer(self, answer: Answer) -> None:
        question = self._plan.answered = answer.question
        question.ended, question.finish_line = self._journal.seconds, lambda: {"outcome": {"value": answer.text}}

    async def rewind(self, retry: list[Step], afresh: list[Step]) -> None:
        if retry or afresh:
            self._void([*afresh, *followers([*retry, *afresh])])
            places = [step.place for step in retry if step.place in self._journal.steps]
            self._plan.retry += places
            self._plan.risks += [risk for step in retry if _starts_afresh(step) for risk in risks_of(step)]
            self._journal.rewind(places, ())
            await self.rehearse()

    def turned_back(self) -> list[Step]:
        places = (each.place for each in self.rehearsal.shortfalls.turned_back.values())
        return [self._journal.steps[place] for place in places if place in self._journal.steps]

    async def retry_failed(self) -> None:
        steps, has_failed = self._journal.steps, not isinstance(self.rehearsal.ending, Ok | None)
        failed = [steps[place] for place in self.rehearsal.failed if place in steps]
        failed = [step for step in failed if not any(each.kind == Turn.kind for each in step.holders())]
        # Outside a lane, the program has handled a failure unless the run has ended of it.
        failed = [step for step in failed if _is_in_lane(step) or (has_failed and is_last(step))]
        retry, afresh = causes_of(failed, self.turned_back())
        if not (retry or afresh or isinstance(self.rehearsal.ending, Ok)):
            retry = last_failures(self._journal.root)
        await self.rewind(retry, afresh)

    async def retry_what_ended_it(self) -> None:
        """Mending the program is preferred to trying again, so this is only for what would still fail."""
        state, rehearsal = self._journal.state, self.rehearsal
        failures = last_failures(self._journal.root) if state != "finished" else []
        if rehearsal.changed or not isinstance(rehearsal.ending, Ok | None):  # a step that failed may have been mended
            await self.rewind(failures, [])
        elif rehearsal.ending is None and state != "failed":
            # The run was cut short before it could fail of them. Only Ctrl+C or Esc says that a tool is worth a retry.
            failed = set(rehearsal.failed)
            in_lanes = [
                step for step in failures if any(h.kind == "lane" and h.place in failed for h in step.holders())
            ]
            unintended = [step for step in in_lanes if step.cause != "stopped"]
            await self.rewind([step for step in unintended if state == "cancelled" or step.kind == Turn.kind], [])

    def conclude(self) -> Plan:
        result, journal, rehearsal = self._plan, self._journal, self.rehearsal
        result.cleanups, result.results = rehearsal.cleanups, rehearsal.results
        result.mended = {
            step.place: request for step, request in rehearsal.mended.items() if step.kind in ("worktree", "merge")
        }
        result.void += [step.place for step in rehearsal.cleanups]
        journal.rewind((), result.void)
        self._void(rehearsal.outdated)
        for step in journal.under_way():
            result.risks += risks_of_going_on(step) if step.rounds() else risks_of(step)
        result.risks = list(dict.fromkeys(result.risks))
        fails = not isinstance(rehearsal.ending, Ok | None)
        is_over = journal.state == "finished" and rehearsal.ending is not None and not (result.retry or result.void)
        journal.rewind(rehearsal.unsettled, ())
        result.is_stuck = is_over or (fails and journal.state == "failed" and not result.void)
        return result

    def _void(self, steps: list[Step]) -> None:
        for step in steps:
            if step.place in self._journal.steps:
                self._plan.void.append(step.place)
                self._plan.risks += risks_of(step)
                self._journal.rewind((), [step.place])


def _is_in_lane(step: Step) -> bool:
    return any(each.kind == "lane" for each in (step, *step.holders()))


def _starts_afresh(step: Step) -> bool:
    if step.cause == "undelivered":
        return True
    return step.kind == Turn.kind and not (step.outcome and step.outcome.can_go_on)


def _step_at(journal: Journal, place: str) -> Step:
    """A model has built on what it called, so for a step beneath a turn it is that turn."""
    if not place or place not in journal.steps:
        wanted = f"`failed`, `changed` or a place that `theta trace {journal.id}` shows"
        raise JournalError(f"run {journal.id} has no step `{place[:40]}`; --retry takes {wanted}")
    step = journal.steps[place]
    turns = [holder for holder in step.holders() if holder.kind == Turn.kind]
    return turns[-1] if turns else step


def _tally(journal: Journal) -> Tally:
    steps = journal.steps.values()
    done = sum(step.kind not in HOLDERS and step.ended is not None for step in steps)
    return Tally(done, sum((step.usage for step in steps if step.finish_line or step.round_lines), NOTHING))
