"""What a test file holds, and how its steps correspond to effects and outcomes."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...diagnostics import listing
from ...host import Effect, Fields
from ...run import Ending
from ...run.failures import PanicError
from ...run.text import display
from ...run.turns import DEFAULT_MAX_ROUNDS
from ...schema.wire import MisfitError, to_wire
from ...source import reason_of
from ...values import Ok
from ..journaling import request_of
from .yaml_text import Located, TextError, dump, load

VERSION = 1
SUFFIX = ".test.yaml"
_MOST_BYTES = 256 * 1024 * 1024
_NUMBER, _ANY = (int, float), object
_ENDINGS: dict[str, Any] = {"result": _ANY, "error": _ANY, "panic": str, "unfinished": bool}
_TOP: dict[str, Any] = {"version": int, "recorded": bool, "arguments": dict, "steps": list, **_ENDINGS}
# For each form of step: the keys that say what is asked, and those that give the outcome.
_ASKED: dict[str, dict[str, Any]] = {
    "query": {"query": str, "system": str, "tools": list, "schema": str, "force": bool}
    | {"max_rounds": int, "model": str, "thinking": str},
    "tool": {"tool": str, "arguments": dict},
    "timeout": {"timeout": _NUMBER},
}
_GIVEN: dict[str, dict[str, Any]] = {
    "query": {"reply": str, "answer": _ANY, "error": str, "ending": str, "unfinished": bool}
    | {"limit": str, "last_tool": str, "api": str, "retryable": bool},
    "tool": {"value": _ANY, "error": str, "cause": str, "unfinished": bool},
    "timeout": {"expired": bool},
}
_ALL = {form: _ASKED[form] | _GIVEN[form] for form in _ASKED}
_TURN_ENDINGS = ("text", "answer", "error", "exhausted", "refused", "aborted", "overflow", "length")
_TYPE_NAMES = {str: "text; put it in quotes", bool: "true or false", dict: "a mapping", list: "a list"}
_SUCCESSES = {"theta_print": "ok", "theta_progress": "ok", "sleep": None, "folder": None}


@dataclass(slots=True)
class Recording:
    arguments: Fields
    steps: list[Located]
    ending: Fields
    is_recorded: bool  # if not, it is written by hand, and only what it gives is compared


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
    if top["version"] != VERSION:
        raise TextError(f"it has format version {str(top['version'])[:20]}, and this Theta reads {VERSION}", 1)
    top.update({key: empty for key, empty in (("arguments", {}), ("steps", [])) if top.get(key) is None})
    _check_keys(top, _TOP)
    ending = {key: top[key] for key in _ENDINGS if key in top}
    if len(ending) != 1:
        raise TextError(f"a test says how the run ends, with one of {listing(_ENDINGS, 'or')}", top.line)
    for number, step in enumerate(top["steps"], 1):
        if not isinstance(step, Located):
            raise TextError(f"step {number} must be a mapping, such as `reply: hello`", top.line)
        _check_step(step)
    return Recording(top["arguments"], top["steps"], ending, top.get("recorded", False))


def _check_step(step: Located) -> None:
    form = form_of(step)
    _check_keys(step, _ALL[form])
    if form == "query" and not step.keys() & {"reply", "answer", "error", "ending", "unfinished"}:
        raise TextError("a query needs a `reply`, an `answer` or an `error`", step.line)
    if step.get("ending", "text") not in _TURN_ENDINGS:
        raise TextError(f"`ending` must be {listing(_TURN_ENDINGS, 'or')}", step.line)
    if form == "tool" and step["tool"] not in _SUCCESSES and not step.keys() & {"value", "error", "unfinished"}:
        raise TextError("a tool needs a `value` or an `error`", step.line)


def _check_keys(mapping: Located, types: dict[str, Any]) -> None:
    for key, value in mapping.items():
        if key not in types:
            raise TextError(f"`{key[:40]}` is not known here; the keys are {listing(types)}", mapping.line)
        if not isinstance(value, types[key]):
            raise TextError(f"`{key}` must be {_TYPE_NAMES.get(types[key], 'a number')}", mapping.line)


def text_of(arguments: Fields, steps: list[Fields], ending: Fields) -> str:
    return dump({"version": VERSION, "recorded": True, "arguments": arguments, "steps": steps, **ending})


def form_of(step: Fields) -> str:
    return "tool" if "tool" in step else "timeout" if "timeout" in step or "expired" in step else "query"


def asked_in(step: Fields) -> Fields:
    keys = _ASKED[form_of(step)]
    return {key: value for key, value in step.items() if key in keys}


def asked_by(effect: Effect) -> Fields:
    request = request_of(effect)
    if effect.kind == "timeout":
        return {"timeout": to_wire(request["seconds"])}
    if effect.kind != "turn":
        name, arguments = (request["name"], request["arguments"]) if effect.kind == "tool" else (effect.kind, request)
        return {"tool": name, "arguments": arguments} if arguments else {"tool": name}
    tools = [name if name == real else f"{real} as {name}" for name, real in request["tools"].items()]
    answer = request["answer"]
    details: Fields = {
        "system": request.get("system"),
        "tools": tools + [tool["name"] for tool in request["served"]],
        "schema": answer and json.dumps(answer["parameters"], ensure_ascii=False),
        **{key: request[key] for key in ("force", "model", "thinking")},
        "max_rounds": request["max_rounds"] != DEFAULT_MAX_ROUNDS and request["max_rounds"],
    }
    return {"query": request["prompt"], **{key: value for key, value in details.items() if value}}


def given_by(kind: str, outcome: Fields) -> Fields:
    """The keys of a step that stand for an outcome."""
    if kind != "turn":
        is_plain_success = kind in _SUCCESSES and "error" not in outcome
        return {} if is_plain_success else {key: outcome[key] for key in _GIVEN["tool"] if key in outcome}
    if outcome["ending"] in ("text", "answer"):
        return {"reply": outcome.get("text", "")} if outcome["ending"] == "text" else {"answer": outcome.get("answer")}
    details = {"reply": outcome.get("text")} | {k: outcome.get(k) for k in ("error", "limit", "last_tool", "api")}
    retryable = {"retryable": outcome["retryable"]} if "retryable" in outcome else {}
    return {"ending": outcome["ending"], **{key: value for key, value in details.items() if value}, **retryable}


def outcome_in(step: Fields, effect: Effect) -> Fields:
    if effect.kind == "turn":
        ending = "answer" if "answer" in step else "error" if "error" in step else "text"
        return {"ending": ending, "text": step.get("reply", ""), "answer": None, "limit": "requests", **step}
    if "error" in step:
        return step
    value = step.get("value", _SUCCESSES.get(effect.kind))
    is_exec = effect.kind == "exec" and isinstance(value, dict)
    return {"value": {"code": 0, "stdout": "", "stderr": "", **step["value"]} if is_exec else value}


def may_be_left_out(effect: Effect) -> bool:
    """Of a test that is written by hand."""
    return effect.kind in _SUCCESSES or effect.kind == "timeout"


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
