"""Asks the person the questions of `ask_human`."""

from __future__ import annotations

from collections.abc import Sequence

import anyio

from theta_interp.diagnostics import listing
from theta_interp.effects import Fields, Outcome
from theta_interp.effects.request import invalid
from theta_interp.effects.tools import AskHuman
from theta_interp.host import SuspensionError

from ..messages import Event
from .run import Client


class Asker:
    """Asks the questions of one run. Once the person puts one off, the run's others wait too."""

    def __init__(self, client: Client, dialog: anyio.Lock, prepared: Sequence[Fields] = ()) -> None:
        """Pi shows one `dialog` at a time. A `prepared` answer has a `value`, and may name its `question`."""
        self._client, self._dialog, self._prepared = client, dialog, list(prepared)
        self._is_put_off = False

    async def ask(self, request: AskHuman, asker: str) -> Outcome[str]:
        if not request.question.strip():
            return invalid("`question` is blank")
        if request.choices == []:
            return invalid("`choices` is empty")
        if (answer := self._take_prepared(request)) is not None:
            return Outcome(answer)
        async with self._dialog:
            while not self._is_put_off:
                answer = await self._client.ask(f"{asker} asks: {request.question}", request.choices)
                if not isinstance(answer, str):
                    self._is_put_off = True
                elif problem := refusal(answer, request.choices):
                    self._client.hear(Event("warning", problem))
                else:
                    return Outcome(answer)
        raise SuspensionError(questions=[request])

    def _take_prepared(self, request: AskHuman) -> str | None:
        fitting = [each for each in self._prepared if not refusal(each["value"], request.choices)]
        if not fitting:
            return None
        best = next((each for each in fitting if each.get("question") == request.question), fitting[0])
        self._prepared.remove(best)
        return str(best["value"])


def refusal(answer: str, choices: list[str] | None) -> str | None:
    if choices is None or answer in choices:
        return None
    return f"the answer must be {listing(choices, 'or')}, and `{answer[:80]}` is not"
