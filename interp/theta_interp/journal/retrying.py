"""Which finished steps a resumed run tries again, and which steps may do harm when they are repeated."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import dropwhile
from typing import NamedTuple

from ..effects.request import READ_ONLY_TOOLS, label_of
from ..effects.turns import Turn, calls_in
from .steps import HOLDERS, Step


class Risk(NamedTuple):
    step: Step
    what: str


def last_failures(holder: Step) -> list[Step]:
    """The failures after which nothing more was achieved: the first of them, or that of each lane.

    That is the last finished step, if it failed, or the first of the failed turns directly before it. Something that
    the program has built on is never among them.
    """
    first: Step | None = None
    for step in _backwards(holder):
        if step.kind == "par":
            return [first] if first else [failure for lane in step.in_order() for failure in last_failures(lane)]
        has_failed = step.failure or (step.kind == Turn.kind and _gave_no_valid_answer(step))
        if has_failed and (step.kind == Turn.kind or not first):
            first = step
        elif has_failed or not (step.ended is None or _is_inert(step)):
            break
    return [first] if first else []


def _is_inert(step: Step) -> bool:
    return step.traits is not None and step.traits.is_inert


def _backwards(holder: Step) -> Iterator[Step]:
    for step in reversed(holder.in_order()):
        if step.kind not in HOLDERS or step.kind == "par" or step.is_closed or step.winner is not None:
            yield step
        elif step.kind != "defer":
            yield from _backwards(step)


def _gave_no_valid_answer(turn: Step) -> bool:
    """The last repair of a typed query is a sound turn in itself. Only its call's failure tells."""
    step = turn
    for holder in turn.holders():
        if not all(_is_inert(each) for each in holder.children.values() if each.number > step.number):
            return False
        if holder.kind == "call":
            return holder.cause == "unanswered"
        step = holder
    return False


def failed_lanes(holder: Step) -> list[Step]:
    """Those beneath a turn or an expired timeout do not count, since its outcome stands for them."""
    steps = holder.walk(lambda step: step.kind in HOLDERS and not step.is_closed)
    return sorted((step for step in steps if step.kind == "lane" and step.failure), key=lambda step: step.position)


def causes_of(failed: Iterable[Step], turned_back: Iterable[Step]) -> tuple[list[Step], list[Step]]:
    """For lanes and calls that have failed, innermost first: the steps to try again, and those to start afresh.

    One that failed by its own judgement, with no failed step to blame, starts afresh. A merge that was
    `turned_back` is such a step, so the work before it is kept.
    """
    retry: dict[Step, None] = {}
    afresh: list[Step] = []
    explained: set[Step] = set()
    merges = {merge: set(merge.holders()) for merge in turned_back}
    for holder in failed:
        if holder in explained:
            continue
        own = [merge for merge, holders in merges.items() if holder in holders]
        found = [holder] if holder.is_closed else last_failures(holder) or own
        retry |= dict.fromkeys(found)
        if not found:
            afresh.append(holder)
        for merge in own:
            del merges[merge]
        explained.update(holder.holders())
    return [*retry, *merges], afresh


def is_last(step: Step) -> bool:
    """Whether the program has done nothing of weight since a step."""
    return all(each.kind == "defer" or _is_inert(each) for each in followers([step]))


def followers(steps: Iterable[Step]) -> list[Step]:
    """All that came after these steps, and so may have built on them. Other lanes did only if they come `after` one."""
    affected = {each for step in steps for each in (step, *step.holders())}
    found = []
    for holder in [each for each in affected if each.kind not in ("par", Turn.kind)]:
        # A `defer` has its number from where it stands, and runs later. `children` has the order in which they ran.
        since = list(dropwhile(lambda step: step not in affected, holder.children.values()))
        found += [step for step in since[1:] if step.kind != "defer" or step.number > since[0].number]
    for loop in [each for each in affected if each.graph]:
        found += _dependents(loop, {lane.number for lane in loop.children.values() if lane in affected})
    return sorted(found, key=lambda step: step.position)


def _dependents(loop: Step, positions: set[int]) -> list[Step]:
    """The lanes of a task graph that come after any of these, at any distance."""
    assert loop.graph
    needed_by: defaultdict[int, list[int]] = defaultdict(list)
    for position, needs in enumerate(loop.graph.after):
        for needed in needs:
            needed_by[needed].append(position)
    found: set[int] = set()
    pending = list(positions)
    while pending:
        new = set(needed_by[pending.pop()]) - found
        found |= new
        pending += new
    return [loop.children[position] for position in found if position in loop.children]


def risks_of(step: Step) -> Iterator[Risk]:
    """The tool calls that may have changed something, and that could be made again if the step starts afresh."""
    for each in step.walk():
        if each.ended is None and each.traits and each.traits.completes_itself:
            continue
        if each.is_risky:
            yield Risk(each, f"{each.name} {each.label}")
        elif each.kind == Turn.kind:
            calls = [
                (part.get("name"), part.get("arguments")) for message in each.messages() for part in calls_in(message)
            ]
            yield from _by_model(each, each.uses or _of_pi(each, calls))


def risks_of_going_on(turn: Step) -> Iterator[Risk]:
    """Of a turn that goes on from its last round, only the calls that were under way are made again."""
    rounds = turn.rounds()
    assert rounds
    return _by_model(turn, _of_pi(turn, [(call.name, call.arguments) for call in rounds.open_calls]))


def _of_pi(turn: Step, calls: list[tuple[object, object]]) -> list[tuple[str, str]]:
    """What the run serves has steps of its own."""
    tools = turn.request.tools if calls else {}
    return [(tools[name], label_of(arguments)) for name, arguments in calls if isinstance(name, str) and name in tools]


def _by_model(turn: Step, uses: Iterable[tuple[str, str]]) -> Iterator[Risk]:
    return (Risk(turn, f"{name} {label} (by the model)") for name, label in uses if name not in READ_ONLY_TOOLS)
