"""The innermost host of a run, which performs each effect on the backend."""

from __future__ import annotations

import math
import os
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, assert_never, cast

import anyio
from msgspec.structs import replace

from theta_interp.diagnostics import Diagnostic, listing
from theta_interp.effects import AnyRequest, Outcome
from theta_interp.effects.agents import NewAgent, RaceOutcome
from theta_interp.effects.request import AnOutcome, invalid, label_of
from theta_interp.effects.tools import (
    AskHuman,
    Compact,
    ContextUsage,
    Exec,
    Folder,
    Now,
    Output,
    PiTool,
    Print,
    Progress,
    RunId,
    RunReport,
    SessionName,
    Sleep,
    Spent,
    TempDir,
    TimeoutOutcome,
    Totals,
)
from theta_interp.effects.trees import Merge, Worktree
from theta_interp.effects.turns import Turn, TurnOutcome
from theta_interp.host import Call, Effect, Host, Part, RunHere, RunLanes
from theta_interp.panics import Ending
from theta_interp.report import one_line, render, without_escapes
from theta_interp.run.explaining import logged
from theta_interp.run.failures import call_failed
from theta_interp.source import Span, reason_of
from theta_interp.values import Ok

from ..messages import Event
from .asking import Asker
from .backend import BackendError, Command
from .conversations import Conversations
from .outcomes import own_report
from .programs import Models, is_agent
from .run import Run
from .servers import Servers, run_command
from .throttle import Throttle
from .trees import RunTrees
from .turns import MeteredTurn

_MOST_PRINTED_BYTES = 65_536
_MENTION_PATIENCE = " (`patience: SECONDS` in the frontmatter, or `theta.patience`, waits this out)"


class BackendHost(Host):
    def __init__(
        self, run: Run, models: Models, conversations: Conversations, throttle: Throttle, asker: Asker, trees: RunTrees
    ) -> None:
        self._run, self._client, self._status, self._conditions = run, run.client, run.status, run.conditions
        self._models, self._conversations, self._throttle = models, conversations, throttle
        self._asker, self._trees = asker, trees
        self._servers = Servers(run, conversations)
        self._timeouts: dict[str, anyio.CancelScope] = {}  # by place

    async def perform(self, effect: Effect[AnOutcome]) -> AnOutcome:
        request = cast(AnyRequest, effect.request)
        if not isinstance(request, Folder | NewAgent):
            name, arguments = request.call()
            self._note(effect, f"{'asks:' if isinstance(request, Turn) else name} {label_of(arguments)}")
        await self._trees.prepare(effect, self._conversations.of)
        try:
            outcome = await self._perform(effect, request)
        except BackendError as error:
            outcome = (
                TurnOutcome(ending="error", error=str(error))
                if isinstance(request, Turn)
                else Outcome(error=str(error))
            )
        if not isinstance(request, Turn):
            effect.call.ledger.charge(outcome.usage)
        return cast(AnOutcome, outcome)

    async def _perform(self, effect: Effect[Any], request: AnyRequest) -> Outcome[Any]:
        call = effect.call
        match request:
            case Turn():
                return await self._turn(effect, request)
            case PiTool():
                return await self._conversations.of(call).call_tool(
                    request.name, request.arguments, list(call.spec.tools.values())
                )
            case Exec():
                return await self._exec(effect, request)
            case Worktree() | Merge():
                conversation = self._conversations.of(call)
                return await self._trees.perform(effect, request, conversation, lambda doing: self._note(effect, doing))
            case AskHuman():
                with self._throttle.waiting():
                    return await self._asker.ask(effect, request, partial(self._untimed, effect))
            case Print():
                return self._print(effect, request)
            case Progress():
                return self._progress(effect, request)
            case Compact():
                return await self._conversations.of(call).compact((request.instructions or "").strip())
            case ContextUsage():
                return await self._conversations.of(call).context_usage()
            case SessionName():
                if not request.name.strip():
                    return invalid("the name is blank")
                return Outcome(await self._conversations.of(call).rename(request.name))
            case Folder():
                return _folder_of(call)
            case NewAgent():
                self._conversations.add_agent(call)
                return _folder_of(call)
            case Now():
                return Outcome(time.time_ns() // 1_000_000)
            case Spent():
                usage = call.ledger.root.usage
                return Outcome(Totals(usage.requests, usage.tokens, usage.cost))
            case RunId():
                return Outcome(self._run.own_id)
            case TempDir():
                return self._temp_dir(call)
            case RunReport():
                return await anyio.to_thread.run_sync(own_report, self._run)
            case Sleep():
                with self._throttle.waiting():
                    await anyio.sleep(request.ms / 1000)
                return Outcome()
            case _:
                assert_never(request)

    async def within(self, limit: Effect[TimeoutOutcome], work: Callable[[], Awaitable[None]]) -> bool:
        with anyio.move_on_after(limit.request.call()[1]["seconds"]) as scope:
            self._timeouts[limit.place] = scope
            try:
                await work()
            finally:
                del self._timeouts[limit.place]
        return not scope.cancelled_caught

    @contextmanager
    def _untimed(self, effect: Effect[Any]) -> Iterator[None]:
        """Stops the clocks of the timeouts that lie between an effect and its lane."""
        around = (
            scope
            for place, scope in self._timeouts.items()
            if len(place) > len(effect.lane) and effect.place.startswith(f"{place}/")
        )
        left = {scope: scope.deadline - anyio.current_time() for scope in around}
        for scope in left:
            scope.deadline = math.inf
        try:
            yield
        finally:
            for scope, seconds in left.items():
                scope.deadline = anyio.current_time() + seconds

    async def call(self, call: Call, run_here: RunHere) -> Ending:
        self._status.begin(call)
        ending: Ending | None = None
        try:
            refusal = None if call.is_replayed else self._refusal(call)
            ending = call_failed(call.name, "load_failure", refusal, call.span) if refusal else await run_here()
            return ending
        finally:
            self._status.end(call, None if ending is None else isinstance(ending, Ok))
            await self._conversations.close(call)

    def _refusal(self, call: Call) -> str | None:
        """Why a call or an agent cannot work here, which is known before any request."""
        tools, sandboxes = call.spec.tools.values(), self._conversations.sandboxes
        if self._conditions.tools is not None:  # a callee that was missing or broken at the start has not been seen
            listed = {name for name in tools if not os.path.isabs(name)}  # a path is a theta
            if beyond := listed - {*self._conditions.tools}:
                return f"it may not use {listing(sorted(beyond))} here"
        sandbox, owner = sandboxes.of(call), self._conversations.owner_of(call)
        if sandbox and sandbox.confines and owner and sandboxes.of(owner) is not sandbox:
            return "it speaks in its caller's conversation, so it cannot have another `sandbox`; use `mode: subagent`"
        return sandbox.refusal(tools) if sandbox else None

    async def race(self, race: Effect[RaceOutcome], run_lanes: RunLanes) -> int | None:
        loop, winner = f"{race.place}/1", None
        try:
            winner = await run_lanes(None)
        finally:
            self._status.end_race(loop, winner is not None)
        if winner is not None:
            await self._trees.discard_losers(loop, f"{loop}/{winner}")
        return winner

    async def part(self, part: Part, run_here: RunHere) -> Ending:
        if part.kind != "lane":
            return await run_here()
        self._status.enter(part)
        ending = None
        try:
            ending = await run_here()
            return ending
        finally:
            self._status.leave(part, None if ending is None else isinstance(ending, Ok) and not part.turned_back)
            await self._conversations.close_agents_in(part.place)
            if ending is not None:
                await self._trees.end_lane(part.place)

    def warn(self, diagnostic: Diagnostic) -> None:
        place = diagnostic.span.describe()
        if place not in self._status.warned:
            self._status.warned.add(place)
            self._client.hear(Event("warning", render(diagnostic, self._run.backend.session.cwd)))

    async def _turn(self, effect: Effect[TurnOutcome], turn: Turn) -> TurnOutcome:
        reference = self._conditions.model or turn.model
        model = reference and self._models.find(reference)
        if reference and not model:
            return TurnOutcome(ending="error", error=f"`{reference}` does not name exactly one available model")
        allowed = self._conditions.models
        if model and allowed is not None and model not in allowed and not self._conditions.model:
            return TurnOutcome(ending="error", error=f"this run may not use `{model}`, only {listing(allowed, 'or')}")
        owner = self._conversations.owner_of(effect.call)
        if not owner:
            if is_agent(model):
                advice = "use `mode: subagent`, a `subagent fn` or an `agent`"
                return TurnOutcome(ending="error", error=f"`{model}` cannot speak in Pi's own conversation; {advice}")
            self._conversations.has_used_own = True
        metered = MeteredTurn(effect, self._throttle, lambda doing: self._note(effect, doing), self._run.warn)
        if owner and owner.is_agent:
            outcome = await self._ask(owner, effect, metered, replace(turn, model=model))
        else:
            outcome = await metered.take(self._conversations.of(effect.call), replace(turn, model=model))
        if outcome.ending == "exhausted":
            outcome.rounds = turn.max_rounds
        if outcome.error and outcome.failure and outcome.failure.may_pass:
            outcome.error += _MENTION_PATIENCE
        return outcome

    async def _ask(self, agent: Call, effect: Effect[TurnOutcome], metered: MeteredTurn, turn: Turn) -> TurnOutcome:
        if refusal := _folder_of(agent).error or self._refusal(agent):
            return TurnOutcome(ending="error", error=f"the agent `{agent.name}` cannot work: {refusal}")
        conversations = self._conversations
        conversations.asking[effect.place] = agent, metered
        self._status.begin_asking(agent, label_of({"prompt": turn.prompt}))
        try:
            metered.history = await conversations.begin_turn(agent, goes_on=effect.so_far is not None)
            return await metered.take(conversations.of(agent), turn)
        finally:
            self._status.end(agent, None)
            del conversations.asking[effect.place]

    async def _exec(self, effect: Effect[Outcome[Output]], request: Exec) -> Outcome[Output]:
        if not request.command:
            return invalid("`command` is empty")
        if request.timeout is not None and request.timeout <= 0:
            return invalid("`timeout` must be more than 0 seconds")
        cwd = Path(os.path.normpath(effect.call.cwd / (request.cwd or "")))
        if not os.path.isdir(cwd):
            return Outcome(error=f"there is no folder {cwd}")
        command = Command(request.command, cwd, request.stdin or "", request.env or {}, request.timeout)
        if request.background:
            return await self._servers.start(effect, command)
        return await run_command(self._conversations, effect, command)

    async def stop_server(self, place: str) -> None:
        await self._servers.stop(place)

    def _temp_dir(self, call: Call) -> Outcome[str]:
        """A confined call could not write to the run's folder, so it gets one that lasts as long as its sandbox."""
        folder, sandbox = self._run.temp, self._conversations.sandboxes.of(call)
        if sandbox and sandbox.confines:
            folder = sandbox.policy.tree.cache / "temp" if sandbox.policy.tree else sandbox.temp
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            return Outcome(error=f"the folder {folder} cannot be made: {reason_of(error)}")
        return Outcome(str(folder))

    def log(self, text: str, span: Span, place: str) -> None:
        self._client.hear(Event("note", without_escapes(logged(text, span, self._run.backend.session.cwd)), place))

    def _print(self, effect: Effect[Any], request: Print) -> Outcome[str]:
        given = request.text.encode(errors="replace")
        if len(given) > _MOST_PRINTED_BYTES:
            return invalid(f"`text` is longer than {_MOST_PRINTED_BYTES:,} bytes")
        if _is_top_level(effect.call):
            self._status.last_printed = request.text
            self._client.hear(Event("print", without_escapes(given.decode()), effect.place))
        return Outcome("ok")

    def _progress(self, effect: Effect[Any], request: Progress) -> Outcome[str]:
        shortened = replace(
            request, message=one_line(request.message, 200), scope=request.scope and one_line(request.scope, 64)
        )
        report = shortened.call()[1]
        self._status.report(report)
        if _is_top_level(effect.call):
            self._client.hear(Event("progress", shortened.message, effect.place, effect.call.ledger.root.usage, report))
        return Outcome("ok")

    def _note(self, effect: Effect[Any], doing: str) -> None:
        self._status.note(effect.call, doing, effect.span)
        if self._client.wants_steps:
            text = f"{effect.call.name}: {self._status.doing}"
            self._client.hear(Event("step", text, effect.place, effect.call.ledger.root.usage))


def _folder_of(call: Call) -> Outcome[None]:
    return Outcome() if os.path.isdir(call.cwd) else Outcome(error=f"there is no folder {call.cwd}")


def _is_top_level(call: Call) -> bool:
    return call.owner is None or call.owner.parent is None
