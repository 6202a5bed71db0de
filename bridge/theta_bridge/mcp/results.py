"""What a tool call gives the client."""

from __future__ import annotations

import json
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import mcp_types as types

from theta_interp.secrets import Secrets

from ..messages import RunOutcome
from .runs import Run, last_reply_of, questions_of

_Texts = TypeVar("_Texts", str, list[str])


def masked(texts: _Texts) -> _Texts:
    """Hides secrets in what a run says beside its value, since the client passes that to a model."""
    return cast(_Texts, _secrets().mask(texts)) if texts else texts


@cache
def _secrets() -> Secrets:
    return Secrets.of(Path.cwd())


def result_of(run: Run, outcome: RunOutcome) -> types.CallToolResult:
    """A run that has not wholly succeeded is an error, so that no client takes it for done."""
    content = [text_block(text) for text in (*masked(run.printed), text_of(run, outcome)) if text]
    value = outcome.value if isinstance(outcome.value, dict) else {"value": outcome.value}
    structured = value if outcome.state == "finished" else None
    return types.CallToolResult(content=[*content], structured_content=structured, is_error=outcome.status != 0)


def text_of(run: Run, outcome: RunOutcome) -> str:
    if outcome.question is not None and outcome.id:
        return waiting_text(outcome.id)
    if outcome.state != "finished":
        return masked(outcome.report) + (f"\nThe run's id is {outcome.id}." if outcome.id else "")
    text = outcome.text or (last_reply_of(run.id) if run.id else "")
    if outcome.status:
        failures = masked(outcome.report or outcome.shortfall)
        return f"Run {outcome.id or outcome.name} has ended with failures. {failures}\nIts value: {text}"
    return "\n".join(filter(None, [text, masked(outcome.report)]))


def waiting_text(run_id: str) -> str:
    questions = json.dumps([question._asdict() for question in questions_of(run_id)], ensure_ascii=False)
    return f"Run {run_id} waits for your user's answer. Ask them, and give it to theta_answer.\n{questions}"


def status_result(status: dict[str, Any], is_stopping: bool) -> types.CallToolResult:
    """A run that has ended without success is an error, except to the call that asked for its stop."""
    as_wanted = status["state"] in ("running", "waiting", "finished") or (
        is_stopping and status["state"] == "cancelled"
    )
    has_failed = not as_wanted or bool(status["shortfall"])
    text = json.dumps(status, ensure_ascii=False)
    return types.CallToolResult(content=[text_block(text)], structured_content=status, is_error=has_failed)


def text_block(text: str) -> types.TextContent:
    return types.TextContent(text=text.encode(errors="replace").decode())
