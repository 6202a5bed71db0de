"""`ask_human`."""

from __future__ import annotations

from collections.abc import Sequence

import anyio

from theta_interp.diagnostics import listing
from theta_interp.host import Effect, Fields, SuspensionError

from ....pi import Pi


class Asker:
    """Asks the questions of one run. Once the person puts one off, the run's others wait too."""

    def __init__(self, pi: Pi, dialog: anyio.Lock, prepared: Sequence[Fields] = ()) -> None:
        """Pi shows one `dialog` at a time. A `prepared` answer has a `value`, and may name its `question`."""
        self._pi, self._dialog, self._prepared = pi, dialog, list(prepared)
        self._is_put_off = not pi.session.has_ui

    async def ask(self, effect: Effect) -> Fields:
        question, choices = effect.request["question"], effect.request.get("choices")
        if not question.strip() or choices == []:
            return {"error": "`choices` is empty" if question.strip() else "`question` is blank", "cause": "validation"}
        if (answer := self._take_prepared(question, choices)) is not None:
            return {"value": answer}
        async with self._dialog:
            while not self._is_put_off:
                title = f"{effect.call.name} asks: {question}"
                answer = await (self._pi.ui.select(title, choices) if choices else self._pi.ui.input(title))
                if not isinstance(answer, str):
                    self._is_put_off = True
                elif problem := refusal(answer, choices):
                    self._pi.ui.notify(problem, "warning")
                else:
                    return {"value": answer}
        raise SuspensionError

    def _take_prepared(self, question: str, choices: list[str] | None) -> str | None:
        fitting = [each for each in self._prepared if not refusal(each["value"], choices)]
        if not fitting:
            return None
        best = next((each for each in fitting if each.get("question") == question), fitting[0])
        self._prepared.remove(best)
        return str(best["value"])


def refusal(answer: str, choices: list[str] | None) -> str | None:
    if choices is None or answer in choices:
        return None
    return f"the answer must be {listing(choices, 'or')}, and `{answer[:80]}` is not"
