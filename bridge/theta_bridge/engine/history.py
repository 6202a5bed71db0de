"""Gives a resumed run's conversations their history back."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from theta_interp.effects.turns import calls_in
from theta_interp.host import Call
from theta_interp.journal.steps import Step

from ..pi import Pi
from ..pi.link import JsonObject
from .host import PiHost


async def restore(pi: Pi, host: PiHost, call: Call, steps: Sequence[Step], steering: Sequence[str]) -> None:
    conversation = host.conversation(call)
    for text in steering:
        conversation.steer(text)
    if conversation is not pi.conversation:
        await conversation.append(_messages(steps))
        return
    # The user's conversation may have them still: it is the same session, or a fork of it.
    host.has_spoken = True
    await conversation.until_idle()
    present = set(_identities(await conversation.messages()))
    messages = _messages([step for step in steps if step.session != pi.session.id or not present])
    if missing := [
        each for each, identity in zip(messages, _identities(messages), strict=True) if identity not in present
    ]:
        await conversation.append(missing)


def _messages(steps: Sequence[Step]) -> list[JsonObject]:
    messages: list[JsonObject] = []
    last_turn: list[JsonObject] = []
    for step in steps:
        own = _in_order(step.messages())
        if step.kind == "turn":
            last_turn = own
            rounds = None if step.is_closed else step.rounds()
            if rounds and rounds.open_calls:  # the turn adds all the results of that reply, in order, when it goes on
                del own[len(own) - len(rounds.results) :]
        elif not own and step.outcome and (done := step.outcome.value):  # version 1 kept only a compaction's summary
            own = [
                {
                    "role": "compactionSummary",
                    "summary": done.summary,
                    "tokensBefore": done.tokens_before,
                    "kept": len(last_turn),
                }
            ]
        messages += own
    return messages


def _in_order(messages: list[JsonObject]) -> list[JsonObject]:
    """The journal has the results of a reply's calls as they came, and a provider wants them as they were asked for."""
    keys, anchor, calls = [], 0, list[object]()
    for position, message in enumerate(messages):
        if message.get("role") != "toolResult":
            anchor, calls = position, [call.get("id") for call in calls_in(message)]
        keys.append((anchor, calls.index(message["toolCallId"]) if message.get("toolCallId") in calls else -1))
    return [message for _, message in sorted(zip(keys, messages, strict=True), key=lambda pair: pair[0])]


def _identities(messages: list[JsonObject]) -> Iterator[tuple[object, ...]]:
    """A result has the time of the reply that asked for it, since Pi and the journal each stamp their own."""
    stamp = None
    for message in messages:
        stamp = stamp if message.get("role") == "toolResult" else message.get("summary") or message.get("timestamp")
        yield message.get("role"), stamp, message.get("toolCallId")
