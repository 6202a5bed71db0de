"""Gives a resumed run's conversations their history back."""

from __future__ import annotations

from collections.abc import Sequence

from theta_interp.host import Call
from theta_interp.journal.steps import Step

from ....pi import Pi
from ....pi.link import Json
from ..running.host import PiHost


async def restore(pi: Pi, host: PiHost, call: Call, steps: Sequence[Step]) -> None:
    conversation = host.conversation(call)
    if call.speaker:
        await conversation.append(_messages(steps))
        return
    # The user's conversation may have them still: it is the same session, or a fork of it.
    host.has_spoken = True
    await conversation.until_idle()
    present = {_identity(message) for message in await conversation.messages()}
    elsewhere = [step for step in steps if step.session != pi.session.id or not present]
    if missing := [message for message in _messages(elsewhere) if _identity(message) not in present]:
        await conversation.append(missing)


def _messages(steps: Sequence[Step]) -> list[Json]:
    """After a `compact`, its summary and the last turn stand for what came before."""
    messages: list[Json] = []
    last_turn: list[Json] = []
    for step in steps:
        outcome = step.outcome
        if step.kind == "turn":
            messages += (last_turn := outcome.get("messages", []))
        elif isinstance(done := outcome.get("value"), dict):
            text = f"This is a summary of the conversation so far:\n\n{done.get('summary')}"
            messages = [{"role": "user", "content": text, "timestamp": 0}, *last_turn]
    return messages


def _identity(message: Json) -> str:
    return f"{message.get('role')} {message.get('timestamp')} {message.get('toolCallId')}"
