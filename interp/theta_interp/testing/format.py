"""What a test file holds, and how its steps correspond to effects and outcomes."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct, to_builtins

from ..diagnostics import listing
from ..effects import REQUESTS, Fields, Outcome, Request
from ..effects.agents import Race
from ..effects.request import NO_DEFAULT
from ..effects.tools import Timeout
from ..effects.turns import DEFAULT_MAX_ROUNDS, Failure, Turn, TurnEnding, TurnOutcome
from ..journal.events import outcome_of
from ..panics import Ending, PanicError
from ..run.text import display
from ..schema.wire import MisfitError, to_wire
from ..source import reason_of
from ..values import Ok
from .yaml_text import Located, TextError, dump, load

VERSION = 2
SUFFIX = ".test.yaml"
_MOST_BYTES = 256 * 1024 * 1024
_ENDINGS = ("result", "error", "panic", "unfinished")
_ADVICE = {"str": "text; put it in quotes", "bool": "true or false", "object": "a mapping", "array": "a list"}


class _Top(Struct):
    version: int
    recorded: bool = False
    arguments: dict[str, Any] | None = None
    steps: list[Any] | None = None
    result: Any = None
    error: Any = None
    panic: str = ""
    unfinished: bool = False


# Each form of step has the keys that say what is asked, and in a subclass those that give the outcome.


class _Asked(Struct):
    query: str = ""
    system: str = ""
    context: bool = False
    images: list[str] = []
    tools: list[str] = []
    schema: str = ""
    force: bool = False
    max_rounds: int = 0
    model: str = ""
    thinking: str = ""
    agent: str = ""


class _Query(_Asked):
    reply: str = ""
    answer: Any = None
    more_answers: list[Any] = []
    error: str = ""
    ending: TurnEnding = "text"
    unfinished: bool = False
    limit: str = ""
    last_tool: str = ""
    api: str = ""
    retryable: bool = True
    failure: Failure | None = None


class _Called(Struct):
    tool: str
    arguments: dict[str, Any] = {}


class _Tool(_Called):
    value: Any = None
    error: str = ""
    cause: str = ""
    unfinished: bool = False


class _Limited(Struct):
    timeout: float = 0


class _Timeout(_Limited):
    expired: bool = False


class _Raced(Struct):
    race: int = 0  # the number of its lanes


class _Race(_Raced):
    winner: int | None = None  # counted from 0. Only its steps follow.


class _Stopped(Struct):
    """A call that a person stopped, by its name and its place."""

    stopped: str
    place: str | int = ""
    error: str = ""  # for a remote call that has failed instead: why


_FORMS: dict[str, type[Struct]] = {
    "query": _Query,
    "tool": _Tool,
    "timeout": _Timeout,
    "race": _Race,
    "stopped": _Stopped,
}
_ASKED: dict[str, type[Struct]] = {
    "query": _Asked,
    "tool": _Called,
    "timeout": _Limited,
    "race": _Raced,
    "stopped": _Stopped,
}


@dataclass(slots=True)
class Recording:
    arguments: Fields
    steps: list[Located]
    ending: Fields
    is_recorded: bool  # if not, it is written by hand, and only what it gives is compared
    version: int = VERSION


def read(path: Path) -> Recording:
    """Raises `TextError`."""
    try:
        if not path.is_file() or path.stat().st_size > _MOST_BYTES:
            raise TextError(f"a test must be a file of at most {_MOST_BYTES >> 20} MB", 1)
        return parse(path.read_text("utf-8-sig"))
    except OSError as error:
        raise TextError(f"it cannot be read: {reason_of(error)}", 1) from None
    except UnicodeDecodeError:
        raise TextError("it is not UTF-8; save it in that encoding", 1) from None


def parse(text: str) -> Recording:
    top = load(text)
    if not isinstance(top, Located) or "version" not in top:
        raise TextError(f"a test starts with `version: {VERSION}`", 1)
    if top["version"] not in range(1, VERSION + 1):
        raise TextError(f"it has format version {str(top['version'])[:20]}, and this Theta reads up to {VERSION}", 1)
    _check(top, _Top)
    ending, steps = {key: top[key] for key in _ENDINGS if key in top}, top.get("steps") or []
    if len(ending) != 1:
        raise TextError(f"a test says how the run ends, with one of {listing(_ENDINGS, 'or')}", top.line)
    for number, step in enumerate(steps, 1):
        if not isinstance(step, Located):
            raise TextError(f"step {number} must be a mapping, such as `reply: hello`", top.line)
        _check_step(step)
    return Recording(top.get("arguments") or {}, steps, ending, top.get("recorded", False), top["version"])


def _check_step(step: Located) -> None:
    form = form_of(step)
    _check(step, _FORMS[form])
    if form == "query" and not step.keys() & {"reply", "answer", "error", "ending", "unfinished"}:
        raise TextError("a query needs a `reply`, an `answer` or an `error`", step.line)
    has_default = (
        form == "tool"
        and REQUESTS.get("agent" if step["tool"] == "fork" else step["tool"], Request).default_in_test is not NO_DEFAULT
    )
    if form == "tool" and not has_default and not step.keys() & {"value", "error", "unfinished"}:
        raise TextError("a tool needs a `value` or an `error`", step.line)


def _check(mapping: Located, form: type[Struct]) -> None:
    if unknown := [key for key in mapping if key not in form.__struct_fields__]:
        raise TextError(
            f"`{unknown[0][:40]}` is not known here; the keys are {listing(form.__struct_fields__)}", mapping.line
        )
    try:
        msgspec.convert(mapping, form)
    except ValueError as error:
        raise TextError(explained(error), mapping.line) from None


def explained(error: Exception) -> str:
    """msgspec's words, for someone who writes YAML."""
    found = re.fullmatch(r"Expected `(\w+).*? - at `\$\.(.*)`", str(error))
    return f"`{found[2]}` must be {_ADVICE.get(found[1], 'a number')}" if found else str(error).replace("$.", "")


def text_of(arguments: Fields, steps: list[Fields], ending: Fields) -> str:
    return dump({"version": VERSION, "recorded": True, "arguments": arguments, "steps": steps, **ending})


def form_of(step: Fields) -> str:
    forms = {
        "tool": "tool",
        "timeout": "timeout",
        "stopped": "stopped",
        "expired": "timeout",
        "race": "race",
        "winner": "race",
    }
    return next((form for key, form in forms.items() if key in step), "query")


def asked_in(step: Fields) -> Fields:
    keys = _ASKED[form_of(step)].__struct_fields__
    return {key: value for key, value in step.items() if key in keys}


def asked_by(request: Request[Any]) -> Fields:
    if isinstance(request, Timeout):
        return {"timeout": request.seconds}
    if isinstance(request, Race):
        return {"race": request.lanes}
    if not isinstance(request, Turn):
        name, arguments = request.call()
        return {"tool": name, "arguments": arguments} if arguments else {"tool": name}
    tools = [name if name == real else f"{real} as {name}" for name, real in request.tools.items()]
    details: Fields = {
        "agent": request.agent_name,
        "system": request.system,
        "context": request.context,
        "images": request.images,
        "tools": tools + [tool["name"] for tool in request.served],
        "schema": request.answer and json.dumps(request.answer["parameters"], ensure_ascii=False),
        "force": request.force,
        "model": request.model,
        "thinking": request.thinking,
        "max_rounds": request.max_rounds != DEFAULT_MAX_ROUNDS and request.max_rounds,
    }
    return {"query": request.prompt, **{key: value for key, value in details.items() if value}}


def given_by(request: Request[Any], outcome: Outcome[Any]) -> Fields:
    """The keys of a step that stand for an outcome."""
    if not isinstance(outcome, TurnOutcome):
        if outcome.error is not None:
            return {"error": outcome.error, "cause": outcome.cause}
        return {} if outcome.value == request.default_in_test else {"value": to_builtins(outcome.value)}
    if outcome.ending == "text":
        return {"reply": outcome.text}
    kept = (
        ("more_answers",) if outcome.ending == "answer" else ("ending", "error", "limit", "last_tool", "api", "failure")
    )
    fields = to_builtins(outcome)
    details = {key: fields[key] for key in kept if fields.get(key) not in (None, "")}
    if outcome.ending == "answer":
        return {"answer": outcome.answer, **details}
    return {**details, "reply": outcome.text} if outcome.text else details


def outcome_in(step: Fields, request: Request[Any]) -> Any:
    """Raises `ValueError` for a value that the effect cannot give."""
    if isinstance(request, Turn):
        ending = "answer" if "answer" in step else "error" if "error" in step else "text"
        return outcome_of(request.kind, {"ending": ending, "text": step.get("reply", ""), "limit": "requests", **step})
    if "error" in step:
        return outcome_of(request.kind, {**step, "value": None})
    return outcome_of(
        request.kind, {"value": step["value"] if "value" in step else to_builtins(request.default_in_test)}
    )


def ending_of(ending: Ending | None) -> Fields:
    if ending is None:
        return {"unfinished": True}
    if isinstance(ending, PanicError):
        return {"panic": str(ending)}
    try:
        value = to_wire(ending.value)
    except MisfitError:  # a Result inside it has no JSON
        value = display(ending.value)
    return {"result" if isinstance(ending, Ok) else "error": value}
