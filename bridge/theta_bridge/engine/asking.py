"""Asks the person the questions of `ask_human`, in a dialog, and takes their answers from elsewhere too."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import anyio

from theta_interp.diagnostics import listing
from theta_interp.effects import Fields, Outcome
from theta_interp.effects.request import invalid
from theta_interp.effects.tools import AskHuman
from theta_interp.host import Effect, SuspensionError

from ..messages import Event
from .run import Run

_KEEPS_SLOT_SECONDS = 60  # a person who is there answers sooner, and `max` then holds as it is written


@dataclass(slots=True)
class _Question:
    request: AskHuman
    answer: str | None = None
    settled: anyio.Event = field(default_factory=anyio.Event)  # it is answered, or put off
    dialog: anyio.CancelScope = field(default_factory=anyio.CancelScope)
    wait: anyio.CancelScope = field(default_factory=anyio.CancelScope)

    def settle(self, answer: str) -> None:
        self.answer = answer
        self.settled.set()
        self.wait.cancel()


class Asker:
    """Asks the questions of one run. Once the person puts one off, the others get no dialog."""

    def __init__(self, run: Run, dialog: anyio.Lock, prepared: Sequence[Fields] = ()) -> None:
        """Pi shows one `dialog` at a time. A `prepared` answer has a `value`, and may name its `question`."""
        self._run, self._dialog, self._prepared = run, dialog, list(prepared)
        self._open: dict[str, _Question] = {}  # by place
        self._is_put_off = False

    async def ask(
        self, effect: Effect[Any], request: AskHuman, untimed: Callable[[], AbstractContextManager[None]]
    ) -> Outcome[str]:
        """Waits for the answer while other lanes work, and suspends the run once none can.

        `untimed` stops the lane's timeouts, for a question that is put off.
        """
        if not request.question.strip():
            return invalid("`question` is blank")
        if request.choices == []:
            return invalid("`choices` is empty")
        if (answer := self._take_prepared(request)) is not None:
            return Outcome(answer)
        question = self._open[effect.place] = _Question(request)
        self._run.status.questions[effect.place] = request.question
        self._run.client.hear(Event("question", request.question, effect.place))
        self._run.tell("question", request.question, effect.place)
        self._run.backend.start_soon(partial(self._show, question, effect.call.name))
        try:
            with anyio.move_on_after(_KEEPS_SLOT_SECONDS):
                await question.settled.wait()
            if question.answer is None:
                with untimed():
                    await _wait_aside(question, effect)
            return Outcome(question.answer)
        finally:
            question.dialog.cancel()
            del self._open[effect.place], self._run.status.questions[effect.place]

    def answer(self, place: str, text: str) -> str | None:
        """Answers a question that is open, or says why not."""
        question = self._open.get(place)
        if not question or question.answer is not None:
            return f"no question is open at `{place[:40]}`"
        if problem := refusal(text, question.request.choices):
            return problem
        question.settle(text)
        question.dialog.cancel()
        return None

    async def _show(self, question: _Question, asker: str) -> None:
        client, request = self._run.client, question.request
        try:
            with question.dialog:
                async with self._dialog:
                    while not self._is_put_off and question.answer is None:
                        answer = await client.ask(f"{asker} asks: {request.question}", request.choices)
                        if not isinstance(answer, str):
                            self._is_put_off = True
                        elif problem := refusal(answer, request.choices):
                            client.hear(Event("warning", problem))
                        else:
                            question.settle(answer)
        finally:
            question.settled.set()

    def _take_prepared(self, request: AskHuman) -> str | None:
        fitting = [each for each in self._prepared if not refusal(each["value"], request.choices)]
        if not fitting:
            return None
        best = next((each for each in fitting if each.get("question") == request.question), fitting[0])
        self._prepared.remove(best)
        return str(best["value"])


async def _wait_aside(question: _Question, effect: Effect[Any]) -> None:
    async with effect.slots.aside():
        with question.wait:
            await question.settled.wait()
            await effect.slots.until_run_is_idle()
        if question.answer is None:
            raise SuspensionError(questions=[question.request])


def refusal(answer: str, choices: list[str] | None) -> str | None:
    if choices is None or answer in choices:
        return None
    return f"the answer must be {listing(choices, 'or')}, and `{answer[:80]}` is not"
