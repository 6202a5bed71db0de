"""One turn with the model, and the errors that it can end in."""

from __future__ import annotations

from collections.abc import Sequence

from ..effects import Fields
from ..effects.turns import DEFAULT_MAX_ROUNDS, Failure, ModelCall, Turn, TurnOutcome
from ..journal.legacy import FORMER_MAX_ROUNDS
from ..pace import breathe
from ..panics import PanicError
from ..slots import Slots
from ..source import Span
from ..values import Err
from . import tools
from .failures import error, tool_failed
from .frame import Frame, Options


def max_rounds(frame: Frame) -> int:
    return DEFAULT_MAX_ROUNDS if frame.settings.max_rounds is None else frame.settings.max_rounds


async def take_turn(
    frame: Frame,
    span: Span,
    options: Options,
    prompt: str,
    answer: Fields | None = None,
    *,
    images: Sequence[str] = (),
    with_tools: bool = True,
    force: bool = False,
    is_repair: bool = False,
) -> TurnOutcome:
    if frame.run.cleanup.is_stopping:
        return TurnOutcome(ending="aborted")
    rounds, owner = max_rounds(frame) if with_tools else 0, frame.call.owner
    offered = {name: tool for name, tool in (frame.settings.tools or {}).items() if rounds and tool.is_offered}
    request = Turn(
        prompt,
        tools={name: tool.real_name for name, tool in offered.items() if tool.kind == "pi"},
        served=[tools.declaration(tool) for tool in offered.values() if tool.kind != "pi"],
        answer=answer,
        force=force,
        is_repair=is_repair,
        agent=owner.place if owner and owner.is_agent else "",
        agent_name=owner.name if owner and owner.is_agent else "",
        max_rounds=rounds,
        model=options.model or frame.settings.model,
        thinking=options.thinking or frame.settings.thinking,
        images=list(images),
        system=owner.spec.system if owner else None,
        context=bool(owner and owner.spec.settings["context"]),
    )
    effect = frame.effect(request, span)

    async def serve(call: ModelCall) -> tuple[str, bool]:
        own = frame.below(f"{effect.place}/{call.number}")
        own.slots = Slots()  # the lane goes on with the turn's other calls, so it keeps its slot
        try:
            return await tools.serve(own, span, offered[call.name], call.arguments)
        except PanicError as panic:
            if panic.ends_run:
                raise
            return str(panic), True

    effect.serve = serve
    await breathe()
    return await frame.run.host.perform(effect)


def turn_failed(outcome: TurnOutcome, frame: Frame, span: Span) -> Err:
    """The error for a turn that gave neither text nor an answer."""
    failure, text = outcome.failure or Failure(), outcome.text or None
    match outcome.ending:
        case "exhausted":
            own = frame.settings.max_rounds
            rounds = outcome.rounds or (FORMER_MAX_ROUNDS if own is None else own)
            message = f"still calling tools after {rounds} rounds"
            return error(
                "tool_loop_exhausted", message, span, rounds=rounds, last_tool_name=outcome.last_tool, raw_response=text
            )
        case "refused":
            frame.run.shortfalls.refused += 1
            return error("budget_exhausted", str(outcome.problem()), span, limit=outcome.limit)
        case "aborted":
            return error("cancelled", "the turn was aborted", span)
        case "overflow" | "length":
            counts = {"tokens_used": failure.tokens_used, "tokens_limit": failure.tokens_limit}
            return error(
                "context_overflow",
                outcome.error or "the reply was cut off by length",
                span,
                **counts,
                raw_response=text,
            )
    if failure.kind == "image":
        return tool_failed("read", "execution", outcome.error or failure.message, span)
    details = {"http_status": failure.status, "provider": outcome.api, "retryable": failure.retryable}
    return error("transport", outcome.error or "the provider gave no reply", span, **details)
