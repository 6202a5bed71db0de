"""Tells from a provider's error whether it passes with time, can never pass, or needs a person.

A status alone does not say: 429 is sent for all three, and a spent allowance comes as 400, 403 or 429. So the words
are read first, and the status decides where they say nothing. docs/models.md has the table.
"""

from __future__ import annotations

import json
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime

from msgspec import Struct

from theta_interp.effects.turns import Failure, FailureKind

_MOST_READ, _MOST_SHOWN = 4000, 600  # characters


class ErrorFacts(Struct, rename="camel"):
    """What the shim knows of a request that failed."""

    text: str  # as Pi words it
    status: int | None = None  # of the response, which is 200 for an error inside a stream
    headers: Mapping[str, str] = {}
    is_overflow: bool = False  # these two are Pi's own reading of the text
    is_retryable: bool = False


def _any(*wordings: str) -> re.Pattern[str]:
    return re.compile("|".join(wordings))


# These are matched against `_plain_words`. They are phrases, since a bad request may quote a field named `billing`.

_TOO_LONG = _any(r"is longer than .{1,60} context length")  # with the model's name in it, which Pi does not know
_TOO_LARGE = _any(
    r"(request|prompt|input|message|payload) (is |was )?too (large|big|long)",
    r"(required|needed|not (yet )?(available|enabled|included)) for (long|1m) context",
    r"(long|1m) context .{0,40}(requires?|not (yet )?(available|enabled|included))",
    r"(single|one) request .{0,40}exceed|exceeds? .{0,40}per request",
)
_LIMIT = re.compile(r"\blimit(?::| of| is)? (\d[\d,]*\d)")
_NEED = re.compile(r"\b(?:requested|requires|needs):? ~?(\d[\d,]*\d)")
_NO_TOOLS = _any(
    r"(not|n't|endpoints found that) support (tools|tool use|tool call|function call)",  # Ollama, Bedrock, OpenRouter
    r"\b(tools|tool use|tool calling|function calling)\W* (is|are) not (supported|enabled)",  # Groq, Google
    r"requires +(enable auto tool choice|jinja)",  # vLLM, llama.cpp
)
_BAD_IMAGE = _any(
    r"(invalid|unsupported|(not|unable to|failed to) (process|decode|read)) (the )?(input )?image\b(?! url)",
    r"\bimage (exceeds|dimensions|is too|is not valid|does not match)",
)
_CONTENT = _any(r"flagged|moderation|guardrail|content (policy|filter)|injection|safety (check|system)|firewall")

_NOT_IN_PLAN = _any(
    r"\blimit:? 0(?!\.?\d)|quota value\W+0\b",  # Google, for a model that the tier lacks
    r"usage not included|upgrade to plus",  # Codex
    r"chat gpt usage limit \([\w ]+ plan\)\.$",  # Pi's words for the same: an allowance that is spent has a time
    r"not (included|available|supported) (in|on|for|with|under) [\w ']{0,30}(plan|subscription|tier|country|region)\b",
    r"(plan|subscription|tier) does(n't| not) (yet )?(include|support|allow|cover)",
    r"requires? an? [\w ]{0,20}(plan|subscription)\b|(plan|subscription|trial|package) (has |is )?(expired|ended)",
    r"end of your (free )?trial|only authori[sz]ed for",
    r"(country|region|territory|location) (is )?not supported",
)
_NO_MONEY = _any(
    r"\b(insufficient|not enough|no|out of|all( available| your)?) (\w+ )?(credits?|balance|funds)\b",
    r"\b(credits?|balance|funds) (\w+ ){0,3}(too low|exhausted|depleted|insufficient|not enough|empty|used up|run out)",
    r"(depleted|exhausted|used up) your (\w+ ){0,2}(credits|balance)|positive balance|n't have any credits",
    r"payment (is )?(required|failed|overdue|past due)|(unpaid|overdue) (invoice|balance|bill|payment)|arrear",
    r"(enable|set up|activate) billing|billing (\w+ ){0,3}(enabled|disabled|not active|inactive|closed)|billing error",
    r"(account|organi[sz]ation|project|workspace|api key)\b[^.]{0,90}\b"
    r"(suspended|deactivated|disabled|banned|not active)",
    "余额不足|欠费",
)
# Advice to pay comes with limits that pass too, so it counts only where no limit is named.
_PAY = _any(
    r"\b(add|buy|purchase|more) (an? |more )?(funds|credits?|payment)|top ?up|recharge",
    r"billing (details|hard limit)|good standing|upgrade to continue",
)
# OpenAI says this when the credit has gone. Google and Alibaba say it of limits that pass, and then name the limit.
_NO_QUOTA = _any(r"insufficient (user )?quota|exceeded your current quota")
_NAMED_LIMIT = _any(r"resource exhausted|for metric|quota id|allocated quota|(spend|usage) limit")
_NO_ACCESS = _any(
    r"\b(invalid|incorrect|missing|no|expired|revoked|bad) (x )?(api key|credentials|(access|auth|bearer) token)",
    r"\b(api key|credentials|(access|auth|security|refresh) token)[\w ]{0,30} (not valid|invalid|expired|revoked)",
    r"authentication (error|failed)|invalid grant|oauth .{0,20}failed|could not load (the default )?credentials",
    r"not have access to|n't have access to|must be verified",
)
_SHORT_PERIOD = _any(r"\bper (min|sec)|\b(tpm|rpm|rps|qps)\b|concurren")
_LONG_PERIOD = _any(r"(\bper|/) (hour|day|week|month)|\b(hourly|daily|weekly|monthly|today's|tpd|rpd)\b")
_ALLOWANCE = _any(
    r"\b(usage|spend|spending|key|credit|session|plan|hour|daily|weekly|monthly) (hard )?(limit|cap)s?\b",
    r"out of (extra )?(usage|budget|quota)|\ballowance\b|hit your (\w+ )?limit|exceeded (the |your )?budget",
    r"\b(quota|budget|usage|free tier)\b[^.,'`]{0,30}\b(exceeded|exhausted|reached|used up)",
    r"\b(exceeded|exhausted|used (up|all)) (of )?your [\w ]{0,20}(quota|usage|capacity|allocation)",
)
_RESETS = _any(r"\b(resets?|renews?|refreshe[sd]|regain access|resumes?) (at|on|in|after|tomorrow)\b")
_RATE_LIMIT = _any(r"rate ?limit(?! error)|too many requests|^throttling|rate increased too quickly|resource exhausted")
_BUSY = _any(r"overloaded|capacity|temporarily unavailable")
# Pi puts this in the place of every 429 of Codex. A plan or a time follows unless it is a mere rate limit.
_CODEX_429 = "You have hit your ChatGPT usage limit"


def classify(facts: ErrorFacts, is_forced: bool = False) -> Failure:
    """`is_forced` says that the request demanded a tool. Refusals of that have many wordings, so any bad one counts."""
    text = facts.text[:_MOST_READ]
    status, wait = _status(text, facts.status), _wait_in_text(text)
    if wait is None:
        wait = _wait_in_headers(facts.headers)
    kind = _kind(facts, _plain_words(text), status, wait, is_forced)
    used, limit = _token_counts(text) if kind == "overflow" else (None, None)
    return Failure(
        kind=kind,
        status=status,
        retryable=kind in ("rate_limit", "outage"),
        retry_after=wait,
        tokens_used=used,
        tokens_limit=limit,
        message=_own_words(text),
    )


def _plain_words(text: str) -> str:
    """The text in lower case, with no links, and with codes such as `insufficient_quota` spelt as words."""
    text = re.sub(r"https?://[^\s\"\\]+|\\+[nt]", " ", text).replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[_-]", " ", text).lower().strip()


def _kind(facts: ErrorFacts, words: str, status: int | None, wait: float | None, is_forced: bool) -> FailureKind:
    is_server_error = status is not None and status >= 500
    is_about_a_period = _SHORT_PERIOD.search(words) or _LONG_PERIOD.search(words)
    # Pi takes "too many tokens" for an overflow, even if they are those of a day.
    if (facts.is_overflow or _TOO_LONG.search(words)) and status != 402:
        if status == 413 or "context" in words or not (status == 429 or is_about_a_period):
            return "overflow"
    if _NO_TOOLS.search(words):
        return "tools_unsupported"
    if _needs_a_person(words, status, passes=wait is not None or bool(_RESETS.search(words))):
        return "account"
    if not is_server_error and _can_never_fit(words):
        return "too_large"
    if not is_server_error and (limit := _limit(facts.text, words, status)):
        return limit
    is_bad_request = status in (400, 404, 422) or (status is None and words.startswith("validation error:"))
    if is_bad_request and _BAD_IMAGE.search(words):
        return "image"
    is_busy = not is_bad_request and _BUSY.search(words)
    if is_server_error or status in (408, 409) or (status is None and facts.is_retryable) or is_busy:
        return "forced_tool_refused" if is_forced and "tool choice" in words else "outage"
    if _NO_ACCESS.search(words) or (status == 403 and not _CONTENT.search(words)):
        return "account"
    return "forced_tool_refused" if is_forced and (is_bad_request or "tool choice" in words) else "other"


def _needs_a_person(words: str, status: int | None, passes: bool) -> bool:
    """`passes` says that the provider names a time at which the trouble is over."""
    if status == 401 or (_NOT_IN_PLAN.search(words) and (status or 0) < 500):
        return not _TOO_LARGE.search(words)
    if passes:
        return False
    if status == 402 or _NO_MONEY.search(words) or (_NO_QUOTA.search(words) and not _NAMED_LIMIT.search(words)):
        return True
    limits = (_SHORT_PERIOD, _LONG_PERIOD, _RATE_LIMIT, _ALLOWANCE, _NAMED_LIMIT, _TOO_LARGE)
    return bool(_PAY.search(words)) and not any(limit.search(words) for limit in limits)


def _can_never_fit(words: str) -> bool:
    limit, need = _LIMIT.search(words), _NEED.search(words)
    if limit and need:
        return int(need[1].replace(",", "")) > int(limit[1].replace(",", ""))
    return bool(_TOO_LARGE.search(words))


def _limit(text: str, words: str, status: int | None) -> FailureKind | None:
    """The kind of a limit that passes with time, if the error is one."""
    is_long = _LONG_PERIOD.search(words)
    is_rate = status == 429 or (status in (None, 400, 403) and _RATE_LIMIT.search(words))
    if text == f"{_CODEX_429}.":
        return "rate_limit"
    if _SHORT_PERIOD.search(words) and not is_long and (is_rate or _ALLOWANCE.search(words)):
        return "rate_limit"
    if status == 402 or _ALLOWANCE.search(words) or (is_long and (is_rate or "limit" in words)):
        return "usage_limit"
    if _NO_MONEY.search(words) or _NO_QUOTA.search(words):  # with a time, or it would need a person
        return "rate_limit" if _RATE_LIMIT.search(words) else "usage_limit"
    return "rate_limit" if is_rate else None


# "429 ...", "Throttling error: 429: ...", "my-provider API error (429): ...", or a code in a JSON body
_STATUS = re.compile(r'^(?:[\w ]{0,40}: |[^{\n]{0,80} API error \()?([45]\d\d)\b|"(?:code|status)\\?": ?([45]\d\d)\b')


def _status(text: str, of_response: int | None) -> int | None:
    if of_response is not None and of_response >= 400:
        return of_response
    if text.startswith(_CODEX_429):
        return 429
    found = _STATUS.search(text)
    return int(found[1] or found[2]) if found else None


# "Try again in ~12 min", "retry after 20 seconds", "try again in 1m2.5s", "Resets in 2d 3h", `"retryDelay": "34s"`
_WAIT = re.compile(
    r"(?:(?:try again|retry|resets?) (?:in|after)|wait|retryDelay\W+|^Server requested) ?~?((?:[\d.]+ ?[a-z]+,? ?)+)",
    re.I,
)
_DURATION = re.compile(r"(\d+(?:\.\d+)?) ?(ms|milli|[smhd])(?:ec|econd|second|in|inute|r|our|ay)?s?(?![a-z])", re.I)
_SECONDS_IN = {"ms": 0.001, "milli": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
# "You will regain access on 2026-05-01 at 00:00 UTC". A time with no zone would be a guess.
_MOMENT = re.compile(r"(?:access|resets?|again) (?:on|at) (\d{4}-\d\d-\d\d)(?:T| at | )(\d\d:\d\d)[:\d.]* ?(?:UTC|Z)")


def _wait_in_text(text: str) -> float | None:
    if (phrase := _WAIT.search(text)) and (durations := _DURATION.findall(phrase[1])):
        return sum(float(amount) * _SECONDS_IN[unit.lower()] for amount, unit in durations)
    if moment := _MOMENT.search(text):
        with suppress(ValueError):
            return _until(datetime.fromisoformat(f"{moment[1]}T{moment[2]}").replace(tzinfo=UTC))
    return None


def _wait_in_headers(headers: Mapping[str, str]) -> float | None:
    """`Retry-After` has seconds or a date. OpenAI and Azure add a header in milliseconds."""
    from email.utils import parsedate_to_datetime

    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"\d{1,12}(\.\d+)?", headers.get(name, "")):
            return float(headers[name]) * unit
    try:
        return _until(parsedate_to_datetime(headers.get("retry-after", "")))
    except ValueError:
        return None


def _until(moment: datetime) -> float:
    return max(0, moment.timestamp() - time.time())


_COUNT = re.compile(r"(?<![\w.-])\d(?:\d|,(?=\d{3}))+(?![\w-]|\.\d)")
_ITEMISED_COUNTS = re.compile(r"context length is (\d[\d,]*) tokens.{0,60}?(\d[\d,]*) tokens")


def _token_counts(text: str) -> tuple[int, int] | tuple[None, None]:
    """How many were needed, and how many fit. Wordings differ, but most name just these two numbers."""
    itemised = _ITEMISED_COUNTS.search(text)
    numbers = itemised.groups() if itemised else _COUNT.findall(_STATUS.sub("", text))
    counts = {int(number.replace(",", "")) for number in numbers}
    return (max(counts), min(counts)) if len(counts) == 2 else (None, None)


def _own_words(text: str) -> str:
    """The provider's message on one line, out of the JSON that it came in, which gateways nest."""
    while (start := text.find("{")) >= 0:
        try:
            body, _ = json.JSONDecoder().raw_decode(text, start)
        except (ValueError, RecursionError):
            break
        error = body["error"] if isinstance(body.get("error"), dict) else body
        relayed = error["metadata"].get("raw") if isinstance(error.get("metadata"), dict) else None  # by OpenRouter
        messages = (relayed, error.get("message"), error.get("error"), error.get("detail"))
        if not (inner := next((each for each in messages if isinstance(each, str) and each.strip()), None)):
            break
        text = inner
    line = " ".join(text.split())
    return line if len(line) <= _MOST_SHOWN else f"{line[: _MOST_SHOWN - 1]}…"
