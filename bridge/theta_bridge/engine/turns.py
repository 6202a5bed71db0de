"""Holds each request of a turn to a pause, the run's patience, the cap on requests in flight, and the budget."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

import anyio
from msgspec.structs import replace

from theta_interp.budget import NOTHING, Ledger, Usage
from theta_interp.effects import Fields
from theta_interp.effects.request import label_of
from theta_interp.effects.turns import ANSWER_PREFIX, Failure, Rounds, Turn, TurnOutcome, calls_in
from theta_interp.host import Effect, InterruptionError
from theta_interp.run.failures import PanicError

from .backend import NO_TOKENS, BackendError, Conversation, Observer, Tokens
from .patience import Patience

_ONE_REQUEST = Usage(requests=1)


@dataclass(slots=True)
class Throttle:
    """All that can hold back a run's requests, apart from its budget."""

    slots: anyio.Semaphore | None
    patience: Patience | None
    unpaused: anyio.Event | None = None  # while the run is paused
    allowance: Callable[[Ledger], Awaitable[None]] | None = None  # on a worker: waits for a share of the run's budget


class MeteredTurn(Observer):
    """A slot is held for one request, never while a tool runs, so a subagent that waits for another cannot block it."""

    def __init__(self, effect: Effect[TurnOutcome], throttle: Throttle, doing: Callable[[str], None]) -> None:
        self._effect, self._throttle, self._doing = effect, throttle, doing
        self._ledger, self._patience = effect.call.ledger, throttle.patience
        self._rounds = effect.so_far or Rounds()
        self._has_begun = effect.so_far is not None
        self._scope = anyio.CancelScope()
        self._fatal: InterruptionError | PanicError | None = None
        self._held = self._permitted = 0
        self._is_over = False
        self._limit: str | None = None
        self._messages: list[Fields] = []  # these two are yet to be kept
        self._usage = NOTHING

    async def take(self, conversation: Conversation, turn: Turn) -> TurnOutcome:
        if not self._has_begun and (limit := self._ledger.exhausted()):
            return TurnOutcome(ending="refused", limit=limit)
        try:
            with self._scope:
                outcome = await self._until_answered(conversation, turn)
                outcome = replace(outcome, limit=self._limit, messages=self._messages, usage=self._usage)
                self._messages, self._usage = [], NOTHING
                return outcome
        finally:
            self._is_over = True
            self._let_go()
            self._keep()
        assert self._fatal
        raise self._fatal

    async def _until_answered(self, conversation: Conversation, turn: Turn) -> TurnOutcome:
        while True:
            throttle = self._throttle
            is_troubled = self._patience is not None and bool(self._patience.providers.troubles)
            self.is_gated = bool(throttle.slots or throttle.unpaused or is_troubled or self._ledger.left())
            try:
                so_far = self._rounds if self._has_begun else None
                outcome = await conversation.turn(turn, self, so_far, self._effect.call.answer_tools)
            except BackendError as error:
                return TurnOutcome(ending="error", error=str(error))
            if not (outcome.failure and outcome.failure.may_pass and self._patience):
                return outcome
            self._has_begun = True

    def limits(self) -> dict[str, float]:
        return self._ledger.left()

    async def permit(self, provider: str) -> bool:
        throttle = self._throttle
        try:
            while True:
                while throttle.unpaused:
                    await throttle.unpaused.wait()
                if self._patience:
                    await self._patience.until_open(provider, self)
                if throttle.slots:
                    await throttle.slots.acquire()
                    self._held += 1
                is_held_back = self._patience and self._patience.providers.holds_back(provider, self)
                if not (throttle.unpaused or is_held_back):
                    break
                self._let_go()  # the pause or the trouble came while it waited, and others need the slot
            if throttle.allowance:
                await throttle.allowance(self._ledger.root)
        except InterruptionError as suspension:
            await self._end_with(suspension)
        self._limit = self._ledger.exhausted()
        if self._limit or self._is_over:
            self._let_go()
            return False
        self._permitted += 1
        self._charge(_ONE_REQUEST)  # now, so that no other lane can take the last one too
        return True

    def spent(self, usage: Usage, provider: str | None, failure: Failure | None, tokens: Tokens = NO_TOKENS) -> None:
        if provider is not None:
            requests = 0 if self._patience and failure and failure.may_pass else 1  # waiting costs no budget
            if self._permitted:  # it was charged when it was permitted
                self._permitted -= 1
                requests -= 1
            usage = replace(usage, requests=requests)
            if self._patience:
                self._patience.providers.note(provider, failure, self)
            self._let_go()
        self._charge(usage)

    def heard(self, message: Fields) -> None:
        """A reply that ends the turn is kept with the outcome, so a turn of one request has no rounds."""
        self._rounds.add(message)
        self._messages.append(message)
        for call in calls_in(message)[-1:]:
            name = str(call.get("name"))
            self._doing("answers" if name.startswith(ANSWER_PREFIX) else f"{name} {label_of(call.get('arguments'))}")
        has_work = any(not call.name.startswith(ANSWER_PREFIX) for call in self._rounds.calls)
        if has_work or message.get("role") == "compactionSummary" or self._rounds.count > 1:
            self._keep()
        if self._fatal:
            raise BackendError(str(self._fatal))

    async def serve(self, call_id: str) -> tuple[str, bool]:
        assert self._effect.serve
        try:
            text, is_error = await self._effect.serve(next(call for call in self._rounds.calls if call.id == call_id))
        except (InterruptionError, PanicError) as fatal:
            await self._end_with(fatal)
        return text, is_error

    async def _end_with(self, fatal: InterruptionError | PanicError) -> None:
        """Pi's callbacks run in tasks of their own, so what ends the run has to be carried over."""
        self._fatal = self._fatal or fatal
        self._scope.cancel()
        await anyio.sleep_forever()  # until the turn's end cancels this, so that the model hears nothing

    def _keep(self) -> None:
        messages, usage = self._messages, self._usage
        self._messages, self._usage = [], NOTHING
        if self._effect.keep and (messages or usage != NOTHING):
            try:
                self._effect.keep(messages, usage)
            except InterruptionError as failure:
                self._fatal = self._fatal or failure
                self._scope.cancel()

    def _let_go(self) -> None:
        if self._patience:
            self._patience.providers.withdraw(self)
        while self._throttle.slots and self._held:
            self._held -= 1
            self._throttle.slots.release()

    def _charge(self, usage: Usage) -> None:
        self._ledger.charge(usage)
        self._usage += usage
