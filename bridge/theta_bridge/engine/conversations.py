"""The conversations of a run: opened when they are first needed, and given their history back after a resume."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from theta_interp.effects import Fields
from theta_interp.effects.turns import calls_in
from theta_interp.host import Call
from theta_interp.journal.steps import Step

from .backend import Conversation, Workplace
from .run import Run


class Conversations:
    def __init__(self, run: Run) -> None:
        self.has_used_own = False  # the person's
        self._run = run
        self._private: dict[Call, Conversation] = {}

    def of(self, call: Call) -> Conversation:
        run = self._run
        owner = call.owner or (run.status.root if run.conditions.is_isolated else None)
        if not owner:
            return run.backend.conversation
        if owner not in self._private:
            has_context = not owner.is_subagent or bool(owner.spec.settings["context"])
            id_, system = f"{run.id or ''}/{owner.place}", owner.spec.system or ""
            self._private[owner] = run.backend.open(id_, Workplace(owner.cwd), system, has_context)
        return self._private[owner]

    def close(self, call: Call) -> None:
        if conversation := self._private.pop(call, None):
            conversation.close()

    async def restore(self, call: Call, steps: Sequence[Step], steering: Sequence[str]) -> None:
        conversation, backend = self.of(call), self._run.backend
        for text in steering:
            conversation.steer(text)
        if conversation is not backend.conversation:
            await conversation.append(_messages(steps))
            return
        # The person's conversation may have them still: it is the same session, or a fork of it.
        self.has_used_own = True
        present = set(_identities(await conversation.messages()))
        messages = _messages([step for step in steps if step.session != backend.session.id or not present])
        identified = zip(messages, _identities(messages), strict=True)
        if missing := [message for message, identity in identified if identity not in present]:
            await conversation.append(missing)


def _messages(steps: Sequence[Step]) -> list[Fields]:
    messages: list[Fields] = []
    last_turn: list[Fields] = []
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


def _in_order(messages: list[Fields]) -> list[Fields]:
    """The journal has the results of a reply's calls as they came, and a provider wants them as they were asked for."""
    keys, anchor, calls = [], 0, list[object]()
    for position, message in enumerate(messages):
        if message.get("role") != "toolResult":
            anchor, calls = position, [call.get("id") for call in calls_in(message)]
        keys.append((anchor, calls.index(message["toolCallId"]) if message.get("toolCallId") in calls else -1))
    return [message for _, message in sorted(zip(keys, messages, strict=True), key=lambda pair: pair[0])]


def _identities(messages: list[Fields]) -> Iterator[tuple[object, ...]]:
    """A result has the time of the reply that asked for it, since Pi and the journal each stamp their own."""
    stamp = None
    for message in messages:
        stamp = stamp if message.get("role") == "toolResult" else message.get("summary") or message.get("timestamp")
        yield message.get("role"), stamp, message.get("toolCallId")
