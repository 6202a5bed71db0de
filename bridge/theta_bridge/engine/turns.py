"""Holds each request of a turn to a pause, the run's patience, the cap on requests in flight, and the budget."""

from __future__ import annotations

from collections.abc import Callable

import anyio
from msgspec.structs import replace

from theta_interp.budget import NOTHING, Usage
from theta_interp.effects import Fields
from theta_interp.effects.request import label_of
from theta_interp.effects.turns import ANSWER_PREFIX, Failure, Rounds, Turn, TurnOutcome, calls_in, text_in
from theta_interp.host import Effect, InterruptionError
from theta_interp.panics import PanicError

from .backend import NO_TOKENS, BackendError, Conversation, Observer, Tokens
from .patience import refusal_of
from .spending import Request
from .throttle import Throttle

_ONE_REQUEST = Usage(requests=1)


class MeteredTurn(Observer):
    """One turn under its run's throttle.

    A slot is held for one request, never while a tool runs, so a subagent that waits for another cannot block it.
    """

    def __init__(
        self, effect: Effect[TurnOutcome], throttle: Throttle, doing: Callable[[str], None], warn: Callable[[str], None]
    ) -> None:
        self._effect, self._throttle, self._doing, self._warn = effect, throttle, doing, warn
        self._ledger, self._patience, self._spending = effect.call.ledger, throttle.patience, throttle.spending
        self._rounds = effect.so_far or Rounds()
        self._has_begun = effect.so_far is not None
        self._scope = anyio.CancelScope()
        self._fatal: InterruptionError | PanicError | None = None
        self._slots = self._permitted = self._characters = 0
        self._share = NOTHING  # of the budget, for the request in flight
        self._unreported = NOTHING  # held too, for a backend that reports its spending late
        self._unpaid: Request | None = None  # in flight under a budget, and with no usage reported yet
        self._is_over = False
        self.history: list[Fields] = []  # to which it adds each message
        self._model = ""  # of the latest request
        self._limit: str | None = None
        self._messages: list[Fields] = []  # these two are yet to be kept
        self._usage = NOTHING

    async def take(self, conversation: Conversation, turn: Turn) -> TurnOutcome:
        if not self._has_begun and (limit := self._ledger.exhausted()):
            return TurnOutcome(ending="refused", limit=limit)
        self._characters = len(turn.prompt) + len(turn.system or "")
        try:
            with self._scope:
                outcome = await self._until_answered(conversation, turn)
                outcome = replace(outcome, limit=self._limit, messages=self._messages, usage=self._usage)
                self._messages, self._usage, self._unpaid = [], NOTHING, None
                return outcome
        finally:
            if self._unpaid:  # by a lost race, a timeout or a person
                self._charge(self._spending.stopped(self._unpaid, self._ledger))
            self._is_over = True
            self.hold(None)
            self._let_go()
            self._keep()
        if self._fatal:
            raise self._fatal
        return TurnOutcome(ending="aborted")

    def stop(self) -> None:
        """Ends the turn, whose query then fails as `cancelled`."""
        self._scope.cancel()

    async def _until_answered(self, conversation: Conversation, turn: Turn) -> TurnOutcome:
        while True:
            throttle = self._throttle
            is_troubled = self._patience is not None and bool(self._patience.troubles)
            self.is_gated = bool(throttle.slots or throttle.unpaused or is_troubled or self._ledger.left())
            try:
                so_far = self._rounds if self._has_begun else None
                outcome = await conversation.turn(turn, self, so_far, self._effect.call.answer_tools)
            except BackendError as error:
                return TurnOutcome(ending="error", error=str(error))
            failure = outcome.failure
            if failure and failure.needs_person and self._patience:
                raise refusal_of(self._model or turn.model or "the model", failure)
            if not (failure and failure.may_pass and self._patience):
                return outcome
            self._has_begun = True

    def limits(self) -> dict[str, float]:
        return self._ledger.left()

    def warn(self, text: str) -> None:
        self._warn(text)

    async def permit(self, model: str) -> bool:
        try:
            with self._throttle.waiting():
                await self._until_free(model)
                if self._throttle.allowance:
                    await self._throttle.allowance(self._ledger, self._share)
        except InterruptionError as suspension:
            await self._end_with(suspension)
        self._limit = self._ledger.exhausted()
        if self._limit or self._is_over:
            self._let_go()
            return False
        self._permitted += 1
        self._unpaid = None if self._share is NOTHING else self._request(model)
        self._charge(_ONE_REQUEST)  # now, so that no other lane can take the last one too
        return True

    async def _until_free(self, model: str) -> None:
        """Takes all that a request needs. Whatever has to be waited for, nothing else is held meanwhile."""
        throttle, patience = self._throttle, self._patience
        while True:
            self._let_go()
            while throttle.unpaused:
                await throttle.unpaused.wait()
            if patience:
                await patience.until_open(model, self)
            if throttle.slots:
                await throttle.slots.acquire()
                self._slots += 1
            if throttle.unpaused or (patience and patience.holds_back(model, self)):
                continue
            if self._unreported is not NOTHING:  # that has this request in it, and a turn that holds must not wait
                return
            share = self._spending.try_to_hold(self._request(model), self._ledger)
            if share is not None:
                self._share = share
                return
            self._let_go()
            await self._spending.released()

    def hold(self, unreported: Usage | None) -> bool:
        self._spending.release(self._unreported, self._ledger)
        self._unreported = unreported or NOTHING
        if unreported:
            self._ledger.hold(unreported)
        return not self._ledger.is_spoken_for()

    def spent(self, usage: Usage, model: str | None, failure: Failure | None, tokens: Tokens = NO_TOKENS) -> None:
        if model is None:
            self._charge(usage)
            return
        self._model = model
        if usage.tokens or failure:
            self._unpaid = None
        is_waited_out = self._patience and failure and (failure.may_pass or failure.needs_person)
        requests = 0 if is_waited_out else 1  # waiting costs no budget
        if self._permitted:  # it was charged when it was permitted
            self._permitted -= 1
            requests -= 1
        usage = self._spending.priced(usage, self._request(model), tokens, self._ledger)
        self._charge(replace(usage, requests=requests))
        if self._patience:
            self._patience.note(model, failure, self)
        self._let_go()

    def _request(self, model: str) -> Request:
        span = self._effect.span
        return Request(model, (span.source, span.start), self._characters)

    def heard(self, message: Fields) -> None:
        """A reply that ends the turn is kept with the outcome, so a turn of one request has no rounds."""
        self._rounds.add(message)
        if calls_in(message):  # the reply is whole
            self._unpaid = None
        self.history.append(message)
        self._characters += len(text_in(message)) if message.get("role") == "toolResult" else 0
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
        self.hold(None)  # or the theta that is called could wait for its caller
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
            self._patience.withdraw(self)
        self._spending.release(self._share, self._ledger)
        self._share = NOTHING
        while self._throttle.slots and self._slots:
            self._slots -= 1
            self._throttle.slots.release()

    def _charge(self, usage: Usage) -> None:
        self._ledger.charge(usage)
        self._usage += usage
