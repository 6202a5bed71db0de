"""`/theta-runs`: the runs, their lanes, and one subagent's transcript, with the keys that act on them.

It reads journals and gives orders as `theta trace` and `theta stop` do, so a run of another process is like our own.
"""

from __future__ import annotations

import math
from contextlib import ExitStack
from functools import partial

import anyio

from theta_bridge.columns import wrapped
from theta_bridge.engine.asking import refusal
from theta_bridge.messages import ResumeRequest
from theta_bridge.orders import Action, OrderError, give
from theta_bridge.pi import Pi, PiError
from theta_bridge.pi.pictures import Line, Picture, lines_of, styled
from theta_interp.journal.reading import Journal, read
from theta_interp.journal.steps import Step
from theta_interp.journal.writer import JournalError

from ..launcher import Launcher
from .lanes import Lanes
from .prompts import Confirmation, Field
from .runs import RunList
from .transcript import Transcript

_PLACE = {"anchor": "top-left", "width": "100%", "maxHeight": "100%"}
_BINDINGS = {
    "tui.select.up": "up",
    "tui.select.down": "down",
    "tui.select.pageUp": "pageUp",
    "tui.select.pageDown": "pageDown",
    "tui.select.confirm": "enter",
    "tui.select.cancel": "escape",
}
_MOVES = {"up": -1, "k": -1, "down": 1, "j": 1, "home": -math.inf, "g": -math.inf, "end": math.inf, "G": math.inf}
_PAGES = {"pageUp": -1, "pageDown": 1, "space": 1}
_ORDERS: dict[str, Action] = {"m": "steer", "s": "stop", "r": "restart"}
_REFRESH_SECONDS, _MESSAGE_SECONDS = 0.3, 5
_AFTER_A_STOP = {
    "call": "Its caller gets a `cancelled` error, and goes on.",
    "turn": "Its query gives a `cancelled` error, and the program goes on.",
}


async def inspect(pi: Pi, launcher: Launcher, run_id: str) -> ResumeRequest | None:
    """Shows the inspector until it is closed. Gives the resume that an answer to a suspended run calls for."""
    if pi.session.mode != "tui":
        raise PiError("/theta-runs needs Pi's interactive terminal. Elsewhere, use `theta trace` and `theta stop`.")
    typed, keys = anyio.create_memory_object_stream[tuple[str, str]](math.inf)

    def press(key: str, bindings: list[str]) -> None:
        typed.send_nowait((_BINDINGS[bindings[0]] if bindings else key, key))

    with typed, keys, Inspector(launcher, RunList(launcher.store, pi.session)) as inspector:
        try:
            await inspector.begin(run_id)
        except JournalError as error:
            raise PiError(str(error)) from None
        async with pi.ui.overlay(inspector.draw, press, _PLACE, list(_BINDINGS)) as redraw:
            while not inspector.is_closed:
                key = ("", "")
                with anyio.move_on_after(_REFRESH_SECONDS):
                    key = await keys.receive()
                await inspector.press(*key)
                redraw()
    return inspector.resume


class Inspector(ExitStack):
    """The screens and their keys. As a context manager, it closes the journal of the run that is open."""

    def __init__(self, launcher: Launcher, runs: RunList) -> None:
        super().__init__()
        self.is_closed = False
        self.resume: ResumeRequest | None = None
        self._launcher, self._store, self._runs = launcher, launcher.store, runs
        self._lanes: Lanes | None = None
        self._transcript: Transcript | None = None
        self._prompt: Field | Confirmation | None = None
        self._message, self._message_until = ("", "muted"), 0.0
        self._page = 1

    @property
    def _screen(self) -> RunList | Lanes | Transcript:
        return self._transcript or self._lanes or self._runs

    async def begin(self, run_id: str) -> None:
        """Opens the run with that id, or else the only one that is under way."""
        await self._runs.refresh()
        running = [run.id for run in self._runs.all if run.state == "running"]
        if run_id or len(running) == 1:
            await self._open(run_id or running[0])

    async def press(self, key: str, typed: str) -> None:
        """Handles a key. `key` follows the person's bindings, and `typed` does not. Both are empty on a timer."""
        try:
            if key:
                self._message_until = 0
                await (self._type(self._prompt, key, typed) if self._prompt else self._obey(key))
            await (self._lanes or self._runs).refresh()
        except (JournalError, OrderError, PiError) as error:
            self._say(str(error), "error")

    async def _type(self, prompt: Field | Confirmation, key: str, typed: str) -> None:
        """Gives a key to the prompt. A field whose text is refused stays open, so that the words are not lost."""
        self._prompt = prompt if isinstance(prompt, Field) else None
        if not await prompt.press(key, typed):
            self._prompt = None

    async def _obey(self, key: str) -> None:
        if key in _MOVES or key in _PAGES:
            self._screen.move(_MOVES.get(key) or _PAGES[key] * self._page)
        elif key in ("enter", "right"):
            await self._go_in()
        elif key in ("left", "backspace") or (key == "escape" and self._transcript):
            self._go_back()
        elif key in ("escape", "q"):  # Esc does not go back twice: a third in a second would stop every run
            self.is_closed = True
        elif self._lanes:
            await self._act(key, self._lanes)

    async def _go_in(self) -> None:
        if self._transcript:
            self._transcript.toggle_length()
        elif self._lanes:
            self._transcript = Transcript(self._lanes, self._lanes.selected)
        elif self._runs.selected:
            await self._open(self._runs.selected)

    def _go_back(self) -> None:
        if self._transcript:
            self._transcript = None
        else:
            self._lanes = None
            self.close()

    async def _open(self, run_id: str) -> None:
        journal = await anyio.to_thread.run_sync(lambda: self.enter_context(read(self._store.find(run_id))))
        self._lanes = Lanes(journal)
        self._runs.select(journal.id)

    async def _act(self, key: str, lanes: Lanes) -> None:
        journal = lanes.journal
        step = journal.steps.get(self._transcript.place if self._transcript else lanes.selected)
        if key == "f" and not self._transcript:
            lanes.next_filter()
        elif key == "/" and not self._transcript:
            self._prompt = Field("Find", changed=lanes.find)
        elif key == "a":
            self._prompt = self._answer_field(lanes, step)
        elif key in ("p", "b", *_ORDERS) and journal.state != "running":
            raise OrderError(f"This run is not running. {_advice(journal, step)}")
        elif key == "b":
            self._launcher.send_to_background(journal.id)
            self.is_closed = True
        elif key == "p" and journal.is_paused:
            await self._order(journal, "unpause", "", "The run goes on.")
        elif key == "p":
            await self._order(journal, "pause", "", "Paused: no new request starts. Press p to go on.")
        elif key in _ORDERS:
            target = step and lanes.survey.target_of(step, is_stop=key == "s")
            if not target:
                raise OrderError("Select a subagent or an agent that is at work.")
            self._prompt = self._prompt_for(journal, _ORDERS[key], target, lanes.survey.name_of(target))

    def _answer_field(self, lanes: Lanes, step: Step | None) -> Field:
        """The field for the open question of the selected step, or else for the run's first."""
        journal, questions = lanes.journal, lanes.questions
        if not questions:
            raise OrderError("This run has no open question.")
        question = next((each for each in questions if step and step in each.holders()), questions[0])
        text, choices = question.request.question, question.request.choices

        async def send(answer: str) -> None:
            if problem := refusal(answer, choices):
                raise OrderError(problem)
            if journal.state == "running":
                await self._order(journal, "answer", question.place, "The run has your answer.", answer)
            else:
                self.resume = ResumeRequest(
                    id=journal.id, answer=answer, answer_place=question.place, waits_for_lock=True
                )
                self.is_closed = True

        return Field("Answer" + (f" ({', '.join(choices)})" if choices else ""), send, about=text)

    def _prompt_for(self, journal: Journal, action: Action, target: Step, name: str) -> Field | Confirmation:
        """The prompt for an order to this very step, even if its lane has gone on to another by then."""
        order = partial(self._order, journal, action, target.place)
        if action == "steer":
            if not (target.agent or any(each.is_subagent for each in (target, *target.holders()))):
                raise OrderError(f"{name} is no subagent, so it cannot be steered.")
            return Field(f"Tell {name}", partial(order, f"{name} hears it before its next reply."))
        if action == "stop":
            result = _AFTER_A_STOP.get(target.kind, "It counts as failed.") if target.place else "It can be resumed."
            return Confirmation(f"Stop {name}? {result}", partial(order, f"Stopped {name}."))
        if target.agent:
            raise OrderError("An agent cannot be restarted. Steer it, or stop its query.")
        if not target.place:
            raise OrderError("That is the run itself. Select one of its subagents.")
        result = "It repeats what it has done, even tool calls that changed something. Nothing is undone first."
        return Confirmation(f"Restart {name}? {result}", partial(order, f"Restarted {name}."))

    async def _order(self, journal: Journal, action: Action, place: str, done: str, text: str = "") -> None:
        await anyio.to_thread.run_sync(lambda: give(self._store.find(journal.id), action, place, text))
        self._say(done, "success")

    def _say(self, text: str, color: str) -> None:
        self._message, self._message_until = (text, color), anyio.current_time() + _MESSAGE_SECONDS

    def draw(self, columns: int, rows: int) -> Picture:
        screen = self._screen
        rule: Line = [styled("─" * columns, "border")]
        head = [*screen.heading(columns), rule]
        foot = [rule, *self._foot(columns, screen.hints)]
        self._page = max(1, rows - len(head) - len(foot))
        body = screen.body(columns, self._page)
        return {"lines": [*head, *body, *([] for _ in range(self._page - len(body))), *foot][-rows:]}

    def _foot(self, columns: int, hints: str) -> list[Line]:
        text, color = self._message if anyio.current_time() < self._message_until else ("", "muted")
        message = lines_of("\n".join(wrapped(text, columns)[:3]), color)
        if self._prompt:
            return [*(message if text else ()), *self._prompt.lines(columns)]
        return [*message, [styled(hints, "dim")]]


def _advice(journal: Journal, step: Step | None) -> str:
    command = f"/theta-resume {journal.id}"
    if step and step.place:
        return f"To run this step again: {command} --retry {step.place}"
    return "" if journal.state == "finished" else f"To continue: {command}"
