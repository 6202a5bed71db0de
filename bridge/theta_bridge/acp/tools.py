"""Runs the tools that we serve to an agent."""

from __future__ import annotations

from typing import Any

from theta_interp.effects import Fields
from theta_interp.effects.turns import ANSWER_PREFIX, Turn

from ..engine.backend import BackendError, Observer
from ..pi.backend import PiConversation

# A turn that was cancelled here would leave the agent's history saying that the user has refused the answer.
RECEIVED = "Received. Call no more tools, and end your turn with the one word: done"


def tool_result(text: str, is_error: bool) -> Fields:
    return {"content": [{"type": "text", "text": text}], "isError": is_error}


async def run_tool(
    turn: Turn, guards: PiConversation, observer: Observer, id_: str, name: str, arguments: Any
) -> Fields:
    """Runs one of the turn's tools, for a call that the observer has just heard."""
    try:
        if turn.answer and name == turn.answer["name"]:
            return tool_result(RECEIVED, False)
        if name.startswith(ANSWER_PREFIX):
            return tool_result(f"That tool is for another request. {how_to_answer(turn)}", True)
        if any(tool["name"] == name for tool in turn.served):
            return tool_result(*await observer.serve(id_))
        if name not in turn.tools:
            return tool_result(f"Tool {name} is not available here", True)
        result, usage = await guards.call_for_model(turn.tools[name], arguments, list(turn.tools.values()))
    except BackendError as error:
        return tool_result(str(error), True)
    observer.spent(usage, None, None)
    return result


def how_to_answer(turn: Turn) -> str:
    return f"Answer by calling the tool `{turn.answer['name']}`." if turn.answer else "Answer in plain text."
