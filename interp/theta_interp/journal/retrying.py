"""Which finished steps a failed run tries again, and which steps may do harm when they are repeated."""

from __future__ import annotations

from collections.abc import Iterator

from .steps import HOLDERS, Step

_READ_ONLY = ("read", "grep", "find", "ls")
_INERT = ("now", "sleep", "folder", "context_usage", "theta_print", "theta_progress")
_NO_VALID_ANSWER = "model failed schema"  # how `reason_for` starts the failure of a typed query


def last_failures(step: Step) -> list[Step]:
    """The failures after which the run achieved nothing more, with the inert steps that follow them.

    In each lane that is its last step, if that failed, and any failed turns directly before it. Something that the
    program has built on is never among them.
    """
    found: list[Step] = []
    inert: list[Step] = []
    for each in _backwards(step):
        if each.kind == "par":
            in_lanes = [] if found else [failure for lane in each.in_order() for failure in last_failures(lane)]
            return found or (in_lanes and inert + in_lanes)
        has_failed = each.failure or (each.kind == "turn" and _gave_no_valid_answer(each))
        if each.kind in _INERT and not has_failed:
            inert.append(each)
        elif has_failed and (each.kind == "turn" or not found):
            found += [*inert, each]
            inert.clear()
        else:
            break
    return found


def _backwards(holder: Step) -> Iterator[Step]:
    for step in reversed(holder.in_order()):
        if step.kind in HOLDERS and step.kind != "par" and not step.is_closed:
            yield from _backwards(step)
        else:
            yield step


def _gave_no_valid_answer(turn: Step) -> bool:
    """The last repair of a typed query is a sound turn in itself. Only its call's failure tells."""
    step = turn
    while (holder := step.parent) and holder.children[max(holder.children)] is step:
        if holder.kind == "call":
            return (holder.failure or "").startswith(_NO_VALID_ANSWER)
        step = holder
    return False


def risks_of(step: Step) -> Iterator[tuple[Step, str]]:
    """The tool calls that may have changed something, and that could be made again if the step is repeated."""
    for each in step.walk():
        if each.kind == "exec" or (each.kind == "tool" and each.name not in _READ_ONLY):
            yield each, f"{each.name} {each.label}"
        yield from ((each, f"{name} {label} (by the model)") for name, label in each.uses if name not in _READ_ONLY)
