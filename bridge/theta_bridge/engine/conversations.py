"""The conversations of a run: opened when they are first needed, and given their history back after a resume."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import chain

from theta_interp.effects import Fields
from theta_interp.effects.turns import calls_in
from theta_interp.host import Call
from theta_interp.journal.steps import Step

from .backend import Conversation, Workplace
from .confinement import Sandboxes
from .run import Run
from .turns import MeteredTurn

_MOST_OPEN_AGENTS = 128  # beyond these, the one that was asked longest ago is closed, until it is asked again


class Conversations:
    def __init__(self, run: Run) -> None:
        self.has_used_own = False  # the person's
        self.sandboxes = Sandboxes(run)
        self.asking: dict[str, tuple[Call, MeteredTurn]] = {}  # the agents' turns that are under way, by place
        self._run = run
        self._private: dict[Call, Conversation] = {}
        self._open_agents: dict[Call, None] = {}  # of those, the agents that have their history, the latest asked last
        self._histories: dict[Call, list[list[Fields]]] = {}  # of the agents, turn by turn. Forks share the turns.

    def of(self, call: Call) -> Conversation:
        run, sandbox = self._run, self.sandboxes.of(call)
        owner = self.owner_of(call)
        if not owner:
            return run.backend.confined(sandbox) if sandbox else run.backend.conversation
        if owner not in self._private:
            has_context = not owner.is_subagent or bool(owner.spec.settings["context"])
            id_, system = f"{run.id or ''}/{owner.place}", owner.spec.system or ""
            workplace = Workplace(owner.cwd, self.sandboxes.of(owner))
            self._private[owner] = run.backend.open(id_, workplace, system, has_context)
        return self._private[owner]

    def owner_of(self, call: Call) -> Call | None:
        """The call whose private conversation another speaks in, or None for the person's."""
        return call.owner or (self._run.status.root if self._run.conditions.is_isolated else None)

    def add_agent(self, agent: Call) -> None:
        self._histories[agent] = list(self._histories.get(agent.forked_from, ())) if agent.forked_from else []

    async def begin_turn(self, agent: Call, goes_on: bool) -> list[Fields]:
        """Gives an agent's conversation its history, if it lacks that, and gives the list for the turn's messages."""
        history = await self._wake(agent)
        if not goes_on:
            history.append([])
        return history[-1]

    async def close(self, call: Call) -> None:
        """Ends what a call has open, and what the agents that it made have."""
        agents = [agent for agent in self._histories if agent.parent is call]
        for agent in agents:
            del self._histories[agent]
        await self._release([call, *agents])

    async def close_agents_in(self, lane: str) -> None:
        """Ends the processes of the agents that a lane has made. One that is asked later gets a new conversation."""
        await self._release([agent for agent in self._open_agents if agent.place.startswith(f"{lane}/")])

    async def restore(self, call: Call, steps: Sequence[Step], steering: Sequence[str]) -> None:
        backend, owner = self._run.backend, self.owner_of(call)
        if owner and owner.is_agent:
            history = await self._wake(owner)
            history.extend(step.messages() for step in steps)
        conversation = self.of(call)
        for text in steering:
            conversation.steer(text)
        if owner:
            await conversation.append(_messages(steps))
            return
        # The person's conversation may have them still: it is the same session, or a fork of it.
        self.has_used_own = True
        present = set(_identities(await conversation.messages()))
        messages = _messages([step for step in steps if step.session != backend.session.id or not present])
        identified = zip(messages, _identities(messages), strict=True)
        if missing := [message for message, identity in identified if identity not in present]:
            await conversation.append(missing)

    async def _wake(self, agent: Call) -> list[list[Fields]]:
        history = self._histories.setdefault(agent, [])
        if agent not in self._open_agents and history:
            await self.of(agent).append(list(chain.from_iterable(map(_in_order, history))))
        self._open_agents.pop(agent, None)
        self._open_agents[agent] = None
        if len(self._open_agents) > _MOST_OPEN_AGENTS:
            busy = {each for each, _ in self.asking.values()}
            self._close_conversation(
                next(each for each in self._open_agents if each is agent or each not in busy), agent
            )
        return history

    async def _release(self, calls: Sequence[Call]) -> None:
        for call in calls:
            self._close_conversation(call)
        for call in calls:
            await self.sandboxes.close(call)

    def _close_conversation(self, call: Call, unless: Call | None = None) -> None:
        if call is not unless:
            self._open_agents.pop(call, None)
            if conversation := self._private.pop(call, None):
                conversation.close()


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
            summary = {"summary": done.summary, "tokensBefore": done.tokens_before, "kept": len(last_turn)}
            own = [{"role": "compactionSummary", **summary}]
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
