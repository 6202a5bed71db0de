"""Has a model turn a command's free text into a theta's parameters."""

from __future__ import annotations

from contextlib import closing

from theta_interp.check.model import Module, Variable
from theta_interp.check.types import describe
from theta_interp.effects import Fields
from theta_interp.effects.turns import ANSWER_PREFIX, Turn, TurnOutcome, text_in
from theta_interp.run.answers import json_in, or_as_json, without_thoughts
from theta_interp.run.parameters import parameters_type, validate_arguments
from theta_interp.run.queries import refuses_force
from theta_interp.schema.leniency import unquoted
from theta_interp.schema.lowering import lower, slug
from theta_interp.schema.validation import InvalidError

from ..backend import MainBackend, Workplace
from .pairs import BindingError

_CONTEXT_TURNS, _CONTEXT_CHARACTERS = 20, 32_000  # about 8,000 tokens
_REFUSALS = {"needs_info": "argument binding needs more info", "ambiguous": "ambiguous arguments"}
_INSTRUCTIONS = """\
Someone has typed a command. Work out its arguments from their words, and report them by calling the tool once.
- Use kind "ok" with `args` when every required parameter is clear. Leave out a parameter that has a default unless \
they gave a value for it. Never make a value up.
- Use kind "needs_info" when a required value is missing, and "ambiguous" when their words could mean several things. \
Then say what is wrong in `message`, in one short sentence."""


async def bind_by_model(
    backend: MainBackend, module: Module, params: list[Variable], text: str, model: str | None
) -> Fields:
    """A failed request and a malformed answer are each tried once more."""
    tool, system = _tool(params), _system_prompt(module, params)
    is_in_context = module.header.bind_context == "session" and module.header.mode == "prompt"
    context = _recent(await backend.conversation.messages()) if is_in_context else ""
    prompt = f"{context}The arguments, as typed:\n{text}"
    retries, force = {"error": 1, "malformed": 1}, True
    while True:
        with closing(backend.open("binder", Workplace(backend.session.cwd), system, False)) as conversation:
            outcome = await conversation.turn(
                Turn(prompt, answer=tool, force=force, max_rounds=1, model=model, thinking="off")
            )
        if (arguments := _read(outcome, params)) is not None:
            return arguments
        fault = "error" if outcome.ending in ("error", "overflow", "aborted") else "malformed"
        if force and refuses_force(outcome):
            force = False
        elif retries[fault]:
            retries[fault] -= 1
        elif fault == "error":
            raise BindingError(f"argument binder unavailable ({outcome.api}: {outcome.error})")
        else:
            raise BindingError("argument binding failed — could not parse arguments")


def _tool(params: list[Variable]) -> Fields:
    arguments = lower(parameters_type(params))
    definitions = {"$defs": arguments.pop("$defs")} if "$defs" in arguments else {}
    properties = {
        "kind": {"type": "string", "enum": ["ok", *_REFUSALS]},
        "args": arguments,
        "message": {"type": "string"},
    }
    schema = {"type": "object", "properties": properties, "required": ["kind"], **definitions}
    return {
        "name": f"{ANSWER_PREFIX}bind_{slug(schema)}",
        "description": "Reports the arguments.",
        "parameters": schema,
    }


def _system_prompt(module: Module, params: list[Variable]) -> str:
    header = module.header
    about = {"Command": f"/{module.path.stem}", "Purpose": header.description, "Usage": header.argument_hint}
    lines = [f"{label}: {text}" for label, text in about.items() if text]
    for parameter in params:
        need = f"default {module.source.span(parameter.default).text}" if parameter.default else "required"
        lines.append(f"Parameter {parameter.name}: {describe(parameter.type)} ({need})")
    otherwise = or_as_json([parameter.name for parameter in params], '{"kind": "ok", "args": %s}')
    return "\n".join([_INSTRUCTIONS, "", *lines, "", otherwise])


def _recent(messages: list[Fields]) -> str:
    """The newest whole turns that fit."""
    turns: list[str] = []
    for message in messages:
        text = text_in(message)
        if message["role"] == "user":
            turns.append("")
        if turns and text and message["role"] != "system":
            turns[-1] += f"[{message['role']}]: {text}\n"
    turns = turns[-_CONTEXT_TURNS:]
    while sum(map(len, turns)) > _CONTEXT_CHARACTERS:
        del turns[0]
    return f"The conversation so far:\n{''.join(turns)}\n" if turns else ""


def _read(outcome: TurnOutcome, params: list[Variable]) -> Fields | None:
    """None for an answer that is not in the form asked for."""
    given = outcome.answer
    if outcome.ending == "text":
        found = json_in(without_thoughts(outcome.text))
        given = found[0] if found and found.count(found[0]) == len(found) else None
    if isinstance(given, dict) and len(given) == 1 and "kind" not in given:  # some models wrap it once more
        (given,) = given.values()
    if not isinstance(given, dict):
        return None
    kind, message = str(given.get("kind")), " ".join(str(given.get("message") or "").split())
    arguments = unquoted(given.get("args", {}), parameters_type(params))
    if kind in _REFUSALS and message:
        raise BindingError(f"{_REFUSALS[kind]} — {message}")
    if kind != "ok" or not isinstance(arguments, dict):
        return None
    try:
        validate_arguments(arguments, params)
    except InvalidError as problem:
        raise BindingError(f"argument binding produced invalid args — {problem}") from None
    return arguments
