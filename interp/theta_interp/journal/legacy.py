"""Reads journals and recordings of earlier versions, and what a written test gives as words."""

from __future__ import annotations

import re

from ..effects import Fields
from ..effects.turns import DEFAULT_MAX_ROUNDS, Failure

FORMER_MAX_ROUNDS = 25  # of a turn that is exhausted, and does not say after how many. A forced answer followed it.
# "429 ...", "Throttling error: 429: ...", "my-provider API error (429): ...", or a code in a JSON body
_STATUS = re.compile(r'^(?:[\w ]{0,40}: |[^{\n]{0,80} API error \()?([45]\d\d)\b|"(?:code|status)\\?": ?([45]\d\d)\b')
_COUNT = re.compile(r"(?<![\w.-])\d(?:\d|,(?=\d{3}))+(?![\w-]|\.\d)")
_ITEMISED_COUNTS = re.compile(r"context length is (\d[\d,]*) tokens.{0,60}?(\d[\d,]*) tokens")


def failure_in(turn_outcome: Fields) -> Failure:
    """As version 1 read a provider's error, so that a program takes the way that it took then."""
    message = str(turn_outcome.get("error") or "")[:2000]
    if turn_outcome.get("ending") == "overflow":
        itemised = _ITEMISED_COUNTS.search(message)
        numbers = itemised.groups() if itemised else _COUNT.findall(_STATUS.sub("", message))
        counts = sorted({int(number.replace(",", "")) for number in numbers})
        return (
            Failure("overflow", tokens_limit=counts[0], tokens_used=counts[1])
            if len(counts) == 2
            else Failure("overflow")
        )
    found = _STATUS.search(message)
    status = int(found[1] or found[2]) if found else None
    retryable = status == 429 or status >= 500 if status else bool(turn_outcome.get("retryable", True))
    is_bad_request = status in (400, 404, 422) or "tool_choice" in message
    return Failure("forced_tool_refused" if is_bad_request else "other", status, retryable)


def blurred(asked: Fields) -> Fields:
    """A query, without that in which journals before version 3 and recordings of version 1 differ from today's.

    They dedented inserted text too, had another default for `max_rounds`, and marked no repair.
    """
    kept = {key: value for key, value in asked.items() if key != "is_repair"}
    if kept.get("max_rounds") in (FORMER_MAX_ROUNDS, DEFAULT_MAX_ROUNDS):
        del kept["max_rounds"]
    for key in kept.keys() & {"prompt", "query"}:
        kept[key] = "\n".join(line.lstrip(" \t") for line in kept[key].strip(" \t\n").split("\n") if line.strip(" \t"))
    return kept


def says_unanswered(call_failure: str | None) -> bool:
    return (call_failure or "").startswith("model failed schema")


def says_cut_short(call_failure: str | None) -> bool:
    return call_failure == "stopped"
