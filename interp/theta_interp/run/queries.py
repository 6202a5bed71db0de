"""Queries. A typed one offers a tool to answer through, insists on it, and has an invalid answer repaired."""

from __future__ import annotations

import json
from dataclasses import replace

from ..effects.turns import TurnOutcome
from ..javascript import from_units, to_units
from ..pace import patiently
from ..schema.validation import InvalidError, Issue
from ..source import Span
from ..values import Err, Ok, Result, Value
from .agents import frame_for
from .answers import Form
from .failures import UnansweredQuery, invalid
from .frame import Frame, Options
from .text import joined
from .turns import max_rounds, take_turn, turn_failed

DEFAULT_REPAIR_ATTEMPTS = 3
_REPAIR_OPENING = "Your previous response did not match the required schema."
_ROUNDS_SPENT = "Your rounds of tool calls are spent. If the work is not finished, let your answer say so."
_NOT_CALLED = "model did not call the forced respond tool"


async def ask(frame: Frame, span: Span, agent: Value, form: Form | None, parts: list[str], options: Options) -> Result:
    own, timeout = frame_for(agent, frame)
    return await query(
        own, span, form, parts, options if options.timeout is not None else replace(options, timeout=timeout)
    )


async def query(frame: Frame, span: Span, form: Form | None, parts: list[str], options: Options) -> Result:
    prompt = from_units(joined(parts))
    if not prompt.strip(" \t\n\v\f\r"):
        return frame.watched(invalid("rendered query template is empty", span, [], None, cause="empty_template"))

    async def take(frame: Frame) -> Result:
        if form:
            return await _ask_typed(frame, span, options, form, prompt)
        outcome = await take_turn(frame, span, options, prompt, images=options.images)
        return Ok(to_units(outcome.text)) if outcome.ending == "text" else turn_failed(outcome, frame, span)

    return frame.watched(await frame.timed(options.timeout, span, take))


async def _ask_typed(frame: Frame, span: Span, options: Options, form: Form, prompt: str) -> Result:
    method, most = frame.settings.repair_method, frame.settings.repair_attempts
    most = 0 if method == "none" else DEFAULT_REPAIR_ATTEMPTS if most is None else most
    attempts = 0
    raw: str | None
    while True:
        outcome = await _attempt(frame, span, options, form, prompt, is_repair=attempts > 0)
        if isinstance(outcome, Ok | Err):
            return outcome
        if outcome.ending == "answer":
            try:
                return Ok(await patiently(form.read_calls, [outcome.answer, *outcome.more_answers]))
            except InvalidError as error:
                problem, message = error, f"the answer does not fit its schema: {error}"
                raw = json.dumps(outcome.answer, separators=(",", ":"), ensure_ascii=False)
        elif outcome.ending in ("text", "exhausted"):
            problem, message, raw = _not_called(outcome, form), _NOT_CALLED, outcome.text or None
        else:
            return turn_failed(outcome, frame, span)
        if attempts == most:
            return Err(UnansweredQuery(invalid(message, span, problem.issues, raw, attempts).value), span)
        attempts += 1
        details = "" if method == "schema_repeat" else f" Validation errors: {problem}."
        prompt = f"{_REPAIR_OPENING}{details} {form.instruction}"


async def _attempt(
    frame: Frame, span: Span, options: Options, form: Form, prompt: str, is_repair: bool
) -> Result | TurnOutcome:
    """Lets the model work. If it then has not answered, one more turn offers nothing else to do."""
    images = () if is_repair else options.images
    if max_rounds(frame):
        outcome = await take_turn(frame, span, options, prompt, form.tool, images=images, is_repair=is_repair)
        if outcome.ending == "text" and (answer := form.read_prose(outcome.text, outcome.is_lenient)):
            return answer
        if outcome.ending not in ("text", "exhausted"):
            return outcome
        prompt, images, is_repair = form.instruction, (), False
        if outcome.rounds:
            if frame.settings.max_rounds is None:  # nobody chose the limit, so an answer now would hide half-done work
                return turn_failed(outcome, frame, span)
            frame.run.shortfalls.forced += 1
            prompt = f"{_ROUNDS_SPENT} {prompt}"
    elif not is_repair:
        prompt = f"{prompt}\n{form.instruction}"
    outcome = await take_turn(
        frame, span, options, prompt, form.tool, images=images, with_tools=False, force=True, is_repair=is_repair
    )
    if refuses_force(outcome):
        outcome = await take_turn(frame, span, options, form.instruction, form.tool, with_tools=False)
    return (outcome.ending == "text" and form.read_prose(outcome.text, outcome.is_lenient)) or outcome


def refuses_force(outcome: TurnOutcome) -> bool:
    return outcome.failure is not None and outcome.failure.kind in ("forced_tool_refused", "tools_unsupported")


def _not_called(outcome: TurnOutcome, form: Form) -> InvalidError:
    if outcome.ending == "text":
        message = "model returned plain text instead of calling the forced respond tool"
    else:
        message = f"model invoked tool '{outcome.last_tool}' instead of the forced respond tool '{form.tool['name']}'"
    return InvalidError([Issue("", "required", message)])
