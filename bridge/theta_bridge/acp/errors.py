"""Failures of an agent, and what a person can do about them."""

from __future__ import annotations

import re
import time
from contextlib import suppress
from datetime import datetime

from acp import RequestError

from theta_interp.effects.turns import Failure
from theta_interp.report import one_line

from ..pi.failures import ErrorFacts, classify
from .agents import Agent

_AUTH_REQUIRED, _QUOTA_EXCEEDED, _OVERLOADED = -32000, -32003, -32004
_STATUS = re.compile(r"(?:status |API Error: |rejected \()([45]\d\d)\b")
_UNREACHABLE = re.compile(
    r"(?i)stream disconnected|connection error|(cannot|unable to) connect|fetch failed|high demand"
)
_BAD_KEY = re.compile(r"(?i)(invalid|incorrect) (x-)?(api[ _-]?)?key|api[ _-]?key is missing|unauthorized")
_MOST_CHARACTERS = 600


class AgentError(Exception):
    """A turn cannot go on. The message is for the person, and follows the agent's name."""

    def __init__(self, message: str, failure: Failure | None = None) -> None:
        super().__init__(message)
        self.failure = failure


def error_from(error: RequestError, agent: Agent, status: int | None) -> AgentError:
    """Reads the error with which an agent has answered a request. `status` is its provider's, if that is known."""
    data = error.data if isinstance(error.data, dict) else {"details": error.data}
    details = (data.get(key) for key in ("message", "details"))
    text = ": ".join([str(error), *(each for each in details if isinstance(each, str) and each not in str(error))])
    text = text.removeprefix("Internal error: ")
    if error.code == _QUOTA_EXCEEDED or data.get("codexErrorInfo") == "usageLimitExceeded":
        wait = classify(ErrorFacts(text, 429)).retry_after
        with suppress(KeyError, ValueError):
            wait = max(0, datetime.fromisoformat(str(data["resetsAt"])).timestamp() - time.time())
        return AgentError(
            f"has reached a usage limit: {one_line(text, _MOST_CHARACTERS)}", Failure("usage_limit", retry_after=wait)
        )
    statuses = {_AUTH_REQUIRED: 401, _OVERLOADED: 529}
    is_status = isinstance(error.code, int) and 400 <= error.code < 600  # as Gemini gives it
    return error_in(text, agent, error.code if is_status else statuses.get(error.code, status))


def error_in(text: str, agent: Agent, status: int | None = None) -> AgentError:
    """Reads what an agent has passed on from its provider."""
    named = _STATUS.search(text)
    status = status or (401 if _BAD_KEY.search(text) else None)
    facts = ErrorFacts(text, int(named[1]) if named else status, is_retryable=bool(_UNREACHABLE.search(text)))
    failure, shown = classify(facts), one_line(text, _MOST_CHARACTERS)
    if failure.status == 401:
        advice = (
            f"run `{agent.login}`"
            if agent.login
            else "log in as its manual says, and list its `state` in `theta.agents`"
        )
        return AgentError(f"is not logged in ({shown}); {advice}", failure)
    return AgentError(f"failed: {shown}", failure)
