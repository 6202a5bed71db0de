"""Gives Pi the functions that are marked `@tool`."""

from __future__ import annotations

from collections.abc import Callable
from inspect import getdoc, signature
from typing import Any

from theta_bridge.pi import PiError
from theta_bridge.pi.tools import ToolCall, ToolResult

from .context import context_for, takes_context
from .extension import Extension, Mistake
from .parameters import Parameters, to_json


def prepare_tool(extension: Extension, name: str, function: Callable[..., Any]) -> Callable[[], None]:
    """Checks the function, and gives what registers it."""
    description = getdoc(function)
    if not description:
        raise Mistake(f"The tool {name} needs a docstring, which tells the model what it does.")
    declared = signature(function).parameters.values()
    parameters = Parameters(function, [each for each in declared if not takes_context(each)])

    async def run(call: ToolCall) -> ToolResult:
        context = {each.name: context_for(extension, call.cwd) for each in declared if takes_context(each)}
        result = await extension.call(function, **parameters.convert(call.arguments, call.cwd), **context)
        try:
            return ToolResult.of(result if isinstance(result, str) else "" if result is None else to_json(result))
        except (TypeError, ValueError, RecursionError) as error:
            raise PiError(f"{extension.place_of(function)}: {name} must return text or JSON data: {error}.") from None

    summary = description.partition("\n")[0]
    return lambda: extension.pi.tools.add(name, description, parameters.schema, run, promptSnippet=summary)
