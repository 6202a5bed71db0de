"""One turn with an agent. It runs its own loop, so we count its replies and hold it back where it calls a tool."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import anyio
import msgspec
from anyio.abc import TaskGroup

from theta_interp.effects import Fields
from theta_interp.effects.turns import ANSWER_PREFIX, Failure, Turn, TurnEnding, TurnOutcome
from theta_interp.report import one_line

from ..engine.backend import Observer
from ..pi.backend import PiConversation
from . import wire
from .errors import AgentError, error_in
from .history import transcript
from .permissions import ACTING_KINDS, is_served, pi_calls
from .process import AgentProcess, Question
from .record import TurnRecord, result_message
from .tools import run_tool, tool_result

# The seconds after which an agent that has been told to stop is killed: at the turn's end, and within it.
_STOP_SECONDS, _INTERRUPT_SECONDS = 3, 30
_HOLD_SECONDS = _INTERRUPT_SECONDS / 2
_UNCOUNTED_ROUNDS = 10  # agents report their spending when a prompt ends, so under a budget we end it at least so often
_REMINDER_CHARACTERS = 200
_ENDINGS: dict[str, TurnEnding] = {"end_turn": "text", "max_tokens": "length"}


@dataclass(slots=True)
class _Served:
    """A served tool has run."""

    id: str
    question: Question
    result: Fields


class AgentTurn:
    def __init__(
        self,
        process: AgentProcess,
        guards: PiConversation,
        turn: Turn,
        observer: Observer,
        record: TurnRecord,
        steering: list[str],
    ) -> None:
        self.record = record
        self.rounds = 0
        self.is_sent = False  # whether the agent has been prompted
        self._process, self._guards, self._turn, self._observer = process, guards, turn, observer
        self._steering, self._is_unknown = steering, process.terms.agent.own_tools is None
        self._ending: TurnEnding | None = None  # that we have decided on
        self._answers: list[Any] = []
        self._last_tool: str | None = None
        self._deadline: float | None = None  # for the response to a prompt that we have cancelled
        self._held: list[tuple[Question, Fields]] = []  # our answers that wait for that response
        self._untold: list[Fields] = []  # results, and reasons for refusals, that the agent has not heard
        self._is_interrupted = False  # the prompt has been cancelled, and another is to follow
        self._counted_rounds = 0  # those before this prompt
        self._is_broken = False  # Codex has said that its text is an error

        self._uses: dict[str, wire.ToolUse] = {}  # the calls that the agent has announced, and not finished
        self._own: dict[str, list[str]] = {}  # our ids for the calls of its own tools
        self._serving: set[str] = set()  # the calls of served tools that are under way
        self._served = 0  # those that have arrived, and that the agent has yet to report as finished
        # ACP does not say where a reply ends. Calls that are announced before the first result belong to one.
        self._unbegun, self._has_result = 0, False

    async def take(self, blocks: Sequence[Fields], prompt: str | None) -> TurnOutcome:
        """`prompt` is what the history gets of `blocks`, or None if it has that. Raises `AgentError`."""
        if not await self._permit():
            return TurnOutcome(ending="refused")
        failure = None
        try:
            if prompt is not None:
                self.record.user(prompt)
            while True:
                told = self._take_steering()
                ending = await self._prompt([*blocks, *[{"type": "text", "text": told}] * bool(told)])
                text = self.record.text.strip("\n")
                is_stuck = bool(self._untold) and not (text or self._answers)  # it has stopped at a refusal
                if text or self.record.is_requesting:
                    self.record.reply()
                if self._ending or not (self._steering or is_stuck or self._is_interrupted):
                    return self._outcome(ending, text)
                reminder = one_line(self._turn.prompt, _REMINDER_CHARACTERS)
                blocks = [{"type": "text", "text": f"{transcript(self._untold)}Go on with the request: {reminder}"}]
                self._untold, self._answers = [], []
                self.record.charge()
                if not await self._permit():
                    return self._outcome("refused", text)
        except AgentError as error:
            failure = error.failure
            for id_ in list(self.record.open_calls):
                self.record.result(id_, tool_result("The agent failed before this call had ended", True))
            if self._answers and failure:  # only the request after the answer has failed
                return self._outcome("answer", "")
            raise
        finally:
            await self._stop()
            self.record.end_prompt(None)
            self.record.charge(failure)

    def _outcome(self, ending: TurnEnding, text: str) -> TurnOutcome:
        if self._answers:
            return TurnOutcome(ending="answer", answer=self._answers[0], more_answers=self._answers[1:])
        ending = self._ending or ending
        return TurnOutcome(ending=ending, text=text, last_tool=self._last_tool if ending == "exhausted" else None)

    def _take_steering(self) -> str:
        texts, self._steering[:] = self._steering[:], []
        for text in texts:
            self.record.user(text)
        return "".join(f"\n\nThe user adds: {text}" for text in texts)

    async def _prompt(self, blocks: Sequence[Fields]) -> TurnEnding:
        """Sends a prompt, and takes what the agent does, in order, until it responds."""
        self._deadline, heard = None, len(self.record.messages)
        self._is_interrupted, self._counted_rounds = False, self.rounds
        self._serving.clear()
        self._process.prompt(blocks)
        self.is_sent = True
        try:
            async with anyio.create_task_group() as tasks:
                response = await self._follow(tasks)
                tasks.cancel_scope.cancel()
        except ExceptionGroup as group:
            raise group.exceptions[0] from None
        finally:
            while self._held:
                question, answer = self._held.pop()
                question.reply(answer)
        for id_ in list(self.record.open_calls):
            self.record.result(id_, tool_result("The agent's turn ended before this call did", True))
        self.record.end_prompt(response.usage)
        agent = self._process.terms.agent
        if self._is_broken:
            raise error_in(self.record.text, agent)
        has_given_up = response.stop_reason == "cancelled" and self._untold  # as some agents do at a refusal
        if self._deadline or has_given_up:
            return "aborted"
        reason = response.stop_reason
        if reason == "end_turn" and not self._answers:
            reason = self._process.last_reply().stop_reason or reason
        if reason not in _ENDINGS:
            raise AgentError(f"stopped with the reason `{reason[:40]}`")
        has_worked = len(self.record.messages) > heard and not agent.hides_failures
        if reason == "end_turn" and not (self.record.text or self._answers or has_worked):
            raise AgentError(f"ended its turn with no reply; check that `{agent.command}` works by itself")
        return _ENDINGS[reason]

    async def _follow(self, tasks: TaskGroup) -> wire.PromptResponse:
        while not isinstance(event := await self._next_event(), wire.PromptResponse):
            await self._take(event, tasks)
        return event

    async def _next_event(self) -> object:
        silence = self._process.terms.agent.silence
        with anyio.move_on_after(None if self._serving else silence) as wait:
            wait.deadline = self._deadline or wait.deadline
            return await self._process.events.receive()
        await self._process.aclose()
        if self._deadline:
            return wire.PromptResponse("cancelled")
        failure = Failure("outage", retryable=True)  # some agents retry in silence, so patience should wait on
        advice = "if it needs longer, raise its `silence` in `theta.agents`"
        raise AgentError(f"has been silent for {silence:g} s, and was stopped; {advice}", failure)

    async def _take(self, event: object, tasks: TaskGroup) -> None:
        match event:
            case AgentError():
                raise event
            case Question(asked=wire.PermissionRequest() as request):
                outcome = await self._decide(request)
                self._reply(event, {"outcome": outcome}, _HOLD_SECONDS * self._process.terms.agent.cancels_at_once)
            case Question(asked=(name, arguments)):
                self._serve(event, name, arguments, tasks)
            case _Served():
                self._serving.discard(event.id)
                await self._end_call(event.id, event.result, is_served=True)
                self.record.has_lost_request = bool(self._deadline) and self._process.terms.agent.loses_interrupted
                # One that we do not know may not look at a cancellation until it has the result.
                self._reply(event.question, event.result, 1 if self._is_unknown else _HOLD_SECONDS)
            case dict():
                try:
                    await self._take_update(event)
                except msgspec.ValidationError as error:
                    raise AgentError(f"sent an update that is not ACP ({error}); update it") from None

    def _reply(self, question: Question, answer: Fields, seconds: float) -> None:
        """Answers the agent. If we have cancelled its prompt, the answer waits for its response, or for `seconds`.

        An agent that had the answer at once could send a request before it saw the cancellation.
        """
        if self._deadline:
            self._held.append((question, answer))
            asyncio.get_running_loop().call_later(seconds, question.reply, answer)
        else:
            question.reply(answer)

    async def _take_update(self, update: Fields) -> None:
        match update:
            case {"sessionUpdate": "agent_message_chunk"}:
                self.record.add_text(msgspec.convert(update, wire.Chunk))
            case {"sessionUpdate": "tool_call" | "tool_call_update"}:
                use = self._merge(msgspec.convert(update, wire.ToolUse))
                if use.status in ("completed", "failed"):
                    await self._finish(use)
            case {"sessionUpdate": "usage_update"}:
                self.record.add_context(msgspec.convert(update, wire.UsageUpdate))
            case {"sessionUpdate": "token_usage", "usage": usage}:
                self.record.add_tokens(msgspec.convert(usage, wire.Tokens))
            case {"_meta": {"codex": {"threadStatus": {"type": "systemError"}}}}:  # it then ends as if all were well
                self._is_broken, self.record.text = True, ""

    # The agent's own tools

    def _merge(self, newer: wire.ToolUse) -> wire.ToolUse:
        if newer.tool_call_id not in self._uses:
            self.record.end_preamble()
            # A served call comes by another way, and may even have ended before its announcement arrives.
            is_late = is_served(newer) and self._served > sum(map(is_served, self._uses.values()))
            self._unbegun += not (self._has_result or is_late)
        use = self._uses.setdefault(newer.tool_call_id, newer)
        use.update(newer)
        return use

    async def _decide(self, request: wire.PermissionRequest) -> Fields:
        """Puts a request for permission to the theta's `tools`, and to Pi's guards."""
        use = self._merge(request.tool_call)
        if self._deadline:
            return {"outcome": "cancelled"}
        reason = None
        if not (is_served(use) or use.kind == "think"):
            ids = self._own.get(use.tool_call_id) or self._begin_own(use)
            if reason := await self._refusal(use):
                self._untold.append(
                    result_message(ids[0], self.record.open_calls.get(ids[0], ""), tool_result(reason, True))
                )
                for id_ in ids:
                    await self._end_call(id_, tool_result(reason, True))
        kinds = ("reject_once", "reject_always") if reason else ("allow_once",)  # after `allow_always`, it stops asking
        option = next((each for kind in kinds for each in request.options if each.kind == kind), None)
        if self._deadline or not option:
            return {"outcome": "cancelled"}
        return {"outcome": "selected", "optionId": option.option_id}

    async def _refusal(self, use: wire.ToolUse) -> str | None:
        listed, terms = list(self._turn.tools.values()), self._process.terms
        calls = pi_calls(use, terms.folder, listed)
        for name, arguments in calls:
            if name not in listed:
                return f"Tool {name} is not available here"
            if name not in terms.own_tools:
                return f"Use the tool `{name}` of the MCP server `theta` for that"
            if reason := await self._guards.judge(name, arguments):
                return reason
        return None if calls else f"Tool {_name_of(use)} is not available here"

    def _begin_own(self, use: wire.ToolUse) -> list[str]:
        shown = {real: name for name, real in self._turn.tools.items()}
        calls = pi_calls(use, self._process.terms.folder, shown) or [(_name_of(use), use.input)]
        self._own[use.tool_call_id] = self._begin([(shown.get(name, name), arguments) for name, arguments in calls])
        return self._own[use.tool_call_id]

    async def _finish(self, use: wire.ToolUse) -> None:
        del self._uses[use.tool_call_id]
        if is_served(use) and self._served:
            self._served -= 1
            return
        is_unasked = use.tool_call_id not in self._own
        if is_unasked and self._deadline:
            return
        for id_ in self._begin_own(use) if is_unasked else self._own[use.tool_call_id]:
            await self._end_call(id_, tool_result(use.output, use.status == "failed"))
        has_acted = is_unasked and use.status == "completed" and use.kind in ACTING_KINDS and not is_served(use)
        if has_acted and (reason := await self._refusal(use)):
            await self._process.aclose()
            advice = "give it a `mode` in which it asks, in `theta.agents`"
            self._answers = []
            raise AgentError(f"was stopped, since it used `{_name_of(use)}` without asking ({reason}); {advice}")

    # Served tools

    def _serve(self, question: Question, name: str, arguments: Any, tasks: TaskGroup) -> None:
        self._served += 1
        if self._deadline:
            question.reply(tool_result("The turn is over", True))
            return
        (id_,) = self._begin([(name, arguments)])
        if self._turn.answer and name == self._turn.answer["name"]:
            self._answers.append(arguments)
        self._serving.add(id_)

        async def run() -> None:
            result = tool_result("The agent has cancelled this call", True)
            with anyio.CancelScope() as scope:
                question.answer.add_done_callback(lambda _: scope.cancel())
                result = await run_tool(self._turn, self._guards, self._observer, id_, name, arguments)
            self._process.post.send_nowait(_Served(id_, question, result))

        tasks.start_soon(run)

    # Replies

    def _begin(self, calls: Sequence[tuple[str, Any]]) -> list[str]:
        self.rounds += self.record.is_requesting
        self._unbegun = max(0, self._unbegun - 1)
        self._last_tool = calls[-1][0]
        return self.record.reply(calls)

    async def _end_call(self, id_: str, result: Fields, is_served: bool = False) -> None:
        """Takes a result. After the last of a reply, the agent sends its next request, unless we cancel it."""
        if id_ not in self.record.open_calls:
            return
        is_answer = self.record.open_calls[id_].startswith(ANSWER_PREFIX)
        if result["isError"] and not is_answer:  # as in Pi, an answer beside a failed call does not count
            self._answers = []
        self._has_result = True
        is_last = len(self.record.open_calls) == 1 and not self._unbegun and not self._deadline
        is_exhausted = self.rounds >= self._turn.max_rounds + (len(self._answers) == 1)
        must_interrupt = is_last and self._must_interrupt()
        is_stopped = must_interrupt or (is_last and (is_exhausted or self._must_end_at_answer()))
        message = self.record.result(id_, result, is_told=not (is_served and is_stopped))
        if is_served and is_stopped:
            self._untold.append(message)
        if is_stopped and (is_exhausted or not must_interrupt):
            self._ending = "exhausted"
        self._is_interrupted |= is_stopped
        if is_stopped or (is_last and not await self._permit()):
            self._deadline = anyio.current_time() + _INTERRUPT_SECONDS
            await self._process.cancel()

    def _must_interrupt(self) -> bool:
        # ACP has no way to give the reason for a refusal. The agents that we know take an interruption well.
        has_refusal = self._untold and not self._is_unknown
        return bool(self._steering or has_refusal or (not self._answers and self._must_report()))

    def _must_end_at_answer(self) -> bool:
        """Whether to spare the request with which an agent ends its turn after an answer."""
        return len(self._answers) > 1 or (bool(self._answers) and self._must_report())

    def _must_report(self) -> bool:
        """Whether the budget needs the agent's own figures before its next request."""
        if not self._observer.limits().keys() & {"cost", "tokens"}:
            return False
        has_room, rounds = self.record.hold(True), self.rounds - self._counted_rounds
        has_figures = rounds > 1 or not self._process.terms.agent.loses_interrupted
        return has_figures and (not has_room or rounds >= _UNCOUNTED_ROUNDS)

    async def _permit(self) -> bool:
        self._unbegun, self._has_result = 0, False
        if not await self.record.permit():
            self._ending = "refused"
        return self.record.is_requesting

    async def _stop(self) -> None:
        """Ends a prompt that is still under way, and takes what it has cost. An agent that will not stop is killed."""
        process = self._process
        with anyio.move_on_after(_STOP_SECONDS, shield=True):
            if process.is_prompted and process.is_alive:
                await process.cancel()
            while process.is_prompted or process.events.statistics().current_buffer_used:
                event = await process.events.receive()
                if isinstance(event, wire.PromptResponse):
                    self.record.end_prompt(event.usage)
                elif isinstance(event, Question):
                    event.answer.cancel()
        if process.is_prompted:
            await process.aclose()


def _name_of(use: wire.ToolUse) -> str:
    return (use.name or use.title or use.kind or "unknown")[:80]
