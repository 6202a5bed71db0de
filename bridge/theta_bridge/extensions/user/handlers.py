"""Gives Pi the functions that are marked `@command` or `@on`."""

from __future__ import annotations

import json
from collections.abc import Awaitable, Callable
from difflib import get_close_matches
from inspect import Parameter, getdoc, signature
from pathlib import Path
from typing import Any

from theta_bridge.pi import PiError
from theta_bridge.pi.link import JsonObject

from .context import context_for, takes_context
from .extension import Extension, Mistake

# Pi's events, less `project_trust`, which comes too early, and `before_provider_headers`, which works by mutation.
EVENTS = (
    *("session_start", "session_shutdown", "session_info_changed", "session_before_switch", "session_before_fork"),
    *("session_before_compact", "session_compact", "session_compact_failed", "session_before_tree", "session_tree"),
    *("input", "user_bash", "before_agent_start", "agent_start", "agent_end", "agent_before_settle", "agent_settled"),
    *("turn_start", "turn_end", "message_start", "message_update", "message_end", "context", "context_with_system"),
    *("tool_call", "tool_result", "tool_execution_start", "tool_execution_update", "tool_execution_end"),
    *("before_provider_request", "after_provider_response", "provider_stream_event", "cache_warming_decision"),
    *("model_select", "thinking_level_select", "ui_prompt_start", "ui_prompt_end", "resources_discover"),
)
_GUARDS = ("tool_call", "user_bash")  # when one of these fails, Pi refuses what it was asked about


def prepare_command(extension: Extension, name: str, function: Callable[..., Any]) -> Callable[[], None]:
    """Checks the function, and gives what registers it."""
    pi, call = extension.pi, _caller(extension, function, "the text after the command's name")

    async def run(text: str) -> None:
        if (result := await call(text, pi.session.cwd)) is None:
            return
        if pi.session.mode == "print":
            pi.ui.print(f"{result}\n")
        else:
            pi.ui.notify(str(result))

    return lambda: pi.commands.add(name, run, (getdoc(function) or "").partition("\n")[0])


def prepare_handler(
    extension: Extension, name: str, function: Callable[..., Any]
) -> Callable[[], Awaitable[None] | None]:
    """Checks the function, and gives what registers it."""
    if name not in EVENTS:
        like = "".join(f" Did you mean {close!r}?" for close in get_close_matches(name, EVENTS, 1))
        raise Mistake(f"There is no event {name!r} to handle.{like}")
    pi, call = extension.pi, _caller(extension, function, "the event")
    reported: set[str] = set()  # some events come many times a second

    async def handle(event: JsonObject, cwd: Path) -> JsonObject | None:
        try:
            return _checked(await call(event, cwd), event, extension.place_of(function))
        except PiError as error:
            if name in _GUARDS:
                raise
            if str(error) not in reported:
                reported.add(str(error))
                pi.ui.notify(str(error), "error")
            return None

    async def fire(**event: str) -> None:
        await handle({"type": name, **event}, pi.session.cwd)

    # Python starts during Pi's `session_start` and stops during its `session_shutdown`, so it would hear neither.
    if name == "session_start":
        return lambda: fire(reason=pi.session.reason)
    if name == "session_shutdown":
        return lambda: pi.on_shutdown.append(fire)
    return lambda: pi.events.on(name, handle)


def _checked(result: object, event: JsonObject, place: str) -> JsonObject | None:
    if result is not None and not isinstance(result, dict):
        raise PiError(f"{place}: A handler returns a dict or None, and this one returned {type(result).__name__}.")
    try:
        json.dumps([result, event.get("input")], allow_nan=False)
    except (TypeError, ValueError) as error:
        raise PiError(f"{place}: A handler can give Pi only JSON data: {error}.") from None
    return result


def _caller(extension: Extension, function: Callable[..., Any], what: str) -> Callable[[object, Path], Awaitable[Any]]:
    """Calls a function that may take one value, a context, both or neither."""
    positional = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
    declared = signature(function).parameters.values()
    contexts = [each.name for each in declared if takes_context(each)]
    others = [each for each in declared if each.name not in contexts]
    if len(others) > 1 or any(each.kind not in positional for each in others):
        raise Mistake(f"{function.__name__} can take only {what}, and a Context.")

    def call(value: object, cwd: Path) -> Awaitable[Any]:
        given = {each.name: context_for(extension, cwd) if each.name in contexts else value for each in declared}
        by_place = [given.pop(each.name) for each in declared if each.kind in positional]
        return extension.call(function, *by_place, **given)

    return call
