"""One turn with the model, and the errors that it can end in."""

from __future__ import annotations

import re

import anyio

from ..check.builtins import Signature
from ..host import Fields, InterruptionError
from ..pace import breathe
from ..source import Span
from ..values import Err
from . import tools
from .failures import PanicError, error
from .frame import Frame, Options

DEFAULT_MAX_ROUNDS = 25
# "429 ...", "Throttling error: 429: ...", "my-provider API error (429): ...", or a code in a JSON body
_STATUS = re.compile(r'^(?:[\w ]{0,40}: |[^{\n]{0,80} API error \()?([45]\d\d)\b|"(?:code|status)\\?": ?([45]\d\d)\b')
_COUNT = re.compile(r"(?<![\w.-])\d(?:\d|,(?=\d{3}))+(?![\w-]|\.\d)")
_ITEMISED_COUNTS = re.compile(r"context length is (\d[\d,]*) tokens.{0,60}?(\d[\d,]*) tokens")


def max_rounds(frame: Frame) -> int:
    return DEFAULT_MAX_ROUNDS if frame.settings.max_rounds is None else frame.settings.max_rounds


async def take_turn(
    frame: Frame,
    span: Span,
    options: Options,
    prompt: str,
    answer: Fields | None = None,
    *,
    with_tools: bool = True,
    force: bool = False,
) -> Fields:
    if frame.run.cleanup.is_stopping:
        return {"ending": "aborted"}
    rounds = max_rounds(frame) if with_tools else 0
    offered = {name: tool for name, tool in (frame.settings.tools or {}).items() if rounds and tool.is_offered}
    of_pi = {name: t.target.name for name, t in offered.items() if t.kind == "pi" and isinstance(t.target, Signature)}
    request = {
        "prompt": prompt,
        "tools": of_pi,
        "served": [tools.declaration(tool) for name, tool in offered.items() if name not in of_pi],
        "answer": answer,
        "force": force,
        "max_rounds": rounds,
        "model": options.model or frame.settings.model,
        "thinking": options.thinking or frame.settings.thinking,
    }
    effect = frame.effect("turn", request, span)
    served = frame.below(effect.place)
    interruptions: list[InterruptionError] = []

    async def serve(name: str, arguments: Fields) -> tuple[str, bool]:
        """The host runs this in a task of its own, so an interruption has to be carried over."""
        try:
            return await tools.serve(served.below(served.next_place()), span, offered[name], arguments)
        except PanicError as panic:
            return str(panic), True
        except InterruptionError as interruption:
            interruptions.append(interruption)
            turn.cancel()
            await anyio.sleep_forever()  # until the turn's end cancels this, so that the model hears nothing
            raise

    effect.serve = serve
    await breathe()
    with anyio.CancelScope() as turn:
        return await frame.run.host.perform(effect)
    raise interruptions[0]


def http_status(message: str) -> int | None:
    """Pi keeps only the text of a provider's error."""
    found = _STATUS.search(message[:2000])
    return int(found[1] or found[2]) if found else None


def _token_counts(message: str) -> tuple[int, int] | tuple[None, None]:
    """How many were needed, and how many fit. Wordings differ, but most name just these two numbers."""
    itemised = _ITEMISED_COUNTS.search(message)
    numbers = itemised.groups() if itemised else _COUNT.findall(_STATUS.sub("", message))
    counts = {int(number.replace(",", "")) for number in numbers}
    return (max(counts), min(counts)) if len(counts) == 2 else (None, None)


def turn_failed(outcome: Fields, frame: Frame, span: Span) -> Err:
    """The error for a turn that gave neither text nor an answer."""
    message, text = outcome.get("error") or "", outcome.get("text") or None
    match outcome["ending"]:
        case "exhausted":
            details = {"rounds": max_rounds(frame), "last_tool_name": outcome.get("last_tool"), "raw_response": text}
            return error(
                "tool_loop_exhausted", f"still calling tools after {details['rounds']} rounds", span, **details
            )
        case "refused":
            return error("budget_exhausted", f"the budget of {outcome['limit']} is spent", span, limit=outcome["limit"])
        case "aborted":
            return error("cancelled", "the turn was aborted", span)
        case "overflow" | "length":
            used, limit = _token_counts(message[:2000])
            counts = {"tokens_used": used, "tokens_limit": limit}
            return error(
                "context_overflow", message or "the reply was cut off by length", span, **counts, raw_response=text
            )
    status = http_status(message)
    retryable = status == 429 or status >= 500 if status else outcome.get("retryable", True)
    details = {"http_status": status, "provider": outcome.get("api", ""), "retryable": retryable}
    return error("transport", message or "the provider gave no reply", span, **details)
