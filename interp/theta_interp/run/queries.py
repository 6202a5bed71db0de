"""Queries. A typed one offers a tool to answer through, insists on it, and has an invalid answer repaired."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property

from ..check.types import STRING, Type, shapes
from ..host import Fields
from ..javascript import from_units, to_units
from ..schema.lowering import answer_schema, is_enveloped, lower, slug
from ..schema.validation import InvalidError, Issue, validate
from ..schema.wire import parse_json
from ..source import Span
from ..values import Json, Ok, Result, Value
from .errors import invalid
from .frame import Frame, Options
from .text import joined, tidy
from .turns import http_status, max_rounds, take_turn, turn_failed

DEFAULT_REPAIR_ATTEMPTS = 3
_FENCED = re.compile(r"```(?:json)?\s(.*)```", re.DOTALL)
_NOT_CALLED = "model did not call the forced respond tool"


class Form:
    """The type of a query's answer, and the tool through which the model gives it."""

    def __init__(self, type_: Type) -> None:
        self.type = type_

    @cached_property
    def tool(self) -> Fields:
        schema = answer_schema(self.type)
        purpose = "Gives your final answer to the latest request. Call it once, when the work is done."
        return {
            "name": f"__theta_respond_{slug(lower(self.type))}",
            # Pi sends Anthropic no description at a schema's root.
            "description": f"{purpose}\n{schema.get('description', '')}".rstrip(),
            "parameters": schema,
        }

    @property
    def instruction(self) -> str:
        schema = json.dumps(self.tool["parameters"], indent=2, ensure_ascii=False)
        otherwise = or_as_json(self.tool["parameters"]["properties"])
        return f"Answer by calling `{self.tool['name']}`, with arguments that fit this schema:\n{schema}\n{otherwise}"

    def read_arguments(self, arguments: Json) -> Value:
        """Raises `InvalidError`."""
        try:
            return validate(self._payload(arguments), self.type)
        except InvalidError:
            if isinstance(arguments, dict):  # small models write a nested array or object as a string
                with suppress(InvalidError, ValueError):
                    return validate(self._payload({k: _unquoted(v) for k, v in arguments.items()}), self.type)
            raise

    def read_prose(self, text: str) -> Ok | None:
        """Prose counts as the answer if it is JSON of the type, or if the type is plain text."""
        is_text, readings = shapes(self.type) == (STRING,), []
        with suppress(ValueError):
            given = json_in(text)
            if is_enveloped(self.type) and isinstance(given, dict) and list(given) == ["value"]:
                readings.append(given["value"])
            if not is_text:  # a text keeps its quotes
                readings.append(given)
        for reading in readings:
            with suppress(InvalidError):
                return Ok(validate(reading, self.type))
        return Ok(to_units(text)) if is_text and text.strip() else None

    def _payload(self, arguments: Json) -> Json:
        is_wrapped = is_enveloped(self.type) and isinstance(arguments, dict) and "value" in arguments
        return arguments["value"] if is_wrapped else arguments


def or_as_json(keys: Iterable[str], outline: str = "%s") -> str:
    """A local model's chat template may drop the tools. Unless it is shown the keys, a small one copies the schema."""
    fields = ", ".join(f"{json.dumps(key, ensure_ascii=False)}: ..." for key in keys)
    return "If you cannot call it, reply with JSON alone, in the form " + outline % f"{{{fields}}}"


def json_in(prose: str) -> Json:
    """Reads a reply that is JSON, bare or in a code fence. Raises `ValueError`."""
    fenced = _FENCED.fullmatch(prose.strip())
    return parse_json(fenced[1] if fenced else prose)


def _unquoted(given: Json) -> Json:
    return parse_json(given) if isinstance(given, str) and given.startswith(("[", "{")) else given


async def query(frame: Frame, span: Span, form: Form | None, parts: list[str], options: Options) -> Result:
    prompt = from_units(tidy(joined(parts)))
    if not prompt.strip(" \t\n\v\f\r"):
        return invalid("rendered query template is empty", span, [], None, cause="empty_template")

    async def ask(frame: Frame) -> Result:
        if form:
            return await _ask_typed(frame, span, options, form, prompt)
        outcome = await take_turn(frame, span, options, prompt)
        return Ok(to_units(outcome["text"])) if outcome["ending"] == "text" else turn_failed(outcome, frame, span)

    return await frame.timed(options.timeout, span, ask)


async def _ask_typed(frame: Frame, span: Span, options: Options, form: Form, prompt: str) -> Result:
    method, most = frame.settings.repair_method, frame.settings.repair_attempts
    most = 0 if method == "none" else DEFAULT_REPAIR_ATTEMPTS if most is None else most
    attempts = 0
    raw: str | None
    while True:
        outcome = await _attempt(frame, span, options, form, prompt, is_repair=attempts > 0)
        if isinstance(outcome, Ok):
            return outcome
        if outcome["ending"] == "answer":
            try:
                return Ok(form.read_arguments(outcome["answer"]))
            except InvalidError as error:
                problem, message = error, f"the answer does not fit its schema: {error}"
                raw = json.dumps(outcome["answer"], separators=(",", ":"), ensure_ascii=False)
        elif outcome["ending"] in ("text", "exhausted"):
            problem, message, raw = _not_called(outcome, form), _NOT_CALLED, outcome.get("text") or None
        else:
            return turn_failed(outcome, frame, span)
        if attempts == most:
            return invalid(message, span, problem.issues, raw, attempts)
        attempts += 1
        details = "" if method == "schema_repeat" else f" Validation errors: {problem}."
        prompt = f"Your previous response did not match the required schema.{details} {form.instruction}"


async def _attempt(frame: Frame, span: Span, options: Options, form: Form, prompt: str, is_repair: bool) -> Ok | Fields:
    """Lets the model work. If it then has not answered, one more turn offers nothing else to do."""
    if max_rounds(frame):
        outcome = await take_turn(frame, span, options, prompt, form.tool)
        if outcome["ending"] == "text" and (answer := form.read_prose(outcome["text"])):
            return answer
        if outcome["ending"] not in ("text", "exhausted"):
            return outcome
        prompt = form.instruction
    elif not is_repair:
        prompt = f"{prompt}\n{form.instruction}"
    outcome = await take_turn(frame, span, options, prompt, form.tool, with_tools=False, force=True)
    if refuses_force(outcome):
        outcome = await take_turn(frame, span, options, form.instruction, form.tool, with_tools=False)
    return (outcome["ending"] == "text" and form.read_prose(outcome["text"])) or outcome


def refuses_force(outcome: Fields) -> bool:
    """Providers word it in many ways, but all of them call it a bad request."""
    message = outcome.get("error") or ""
    return outcome["ending"] == "error" and (http_status(message) in (400, 404, 422) or "tool_choice" in message)


def _not_called(outcome: Fields, form: Form) -> InvalidError:
    if outcome["ending"] == "text":
        message = "model returned plain text instead of calling the forced respond tool"
    else:
        message = (
            f"model invoked tool '{outcome['last_tool']}' instead of the forced respond tool '{form.tool['name']}'"
        )
    return InvalidError([Issue("", "required", message)])
