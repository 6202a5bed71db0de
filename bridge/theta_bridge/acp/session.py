"""A conversation's dealings with one agent: the process that it needs, the session that it has, and its prompts."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import anyio
from msgspec import structs

from theta_interp.effects import Fields, Outcome
from theta_interp.effects.tools import Fullness
from theta_interp.effects.turns import Rounds, Turn, TurnEnding, TurnOutcome, text_in
from theta_interp.source import reason_of

from ..engine.backend import BackendError, MainBackend, Observer
from ..pi.backend import PiConversation
from ..sandbox import Policy, Sandbox, derive
from ..settings import Values
from .agents import Agent, split_reference
from .errors import AgentError
from .estimate import Estimate
from .history import Mark, Sessions, last_mark, transcript
from .process import AgentProcess, Terms
from .record import TurnRecord, result_message
from .tools import how_to_answer, run_tool, tool_result
from .turn import AgentTurn

_GO_ON = "Your work on this request was interrupted. Go on from where you were.\n\n"
_CHARACTERS_A_TOKEN = 3
_PI_TOOLS = frozenset({"read", "edit", "write", "bash", "grep", "find"})  # those that ACP has a kind for


class AgentSession:
    def __init__(
        self,
        agent: Agent,
        backend: MainBackend,
        settings: Callable[[], Values],
        inner: PiConversation,
        system: str,
        has_context: bool,
        steering: list[str],
    ) -> None:
        self.agent, self._settings, self._estimate = agent, settings, Estimate()
        self._backend, self._inner, self._system, self._has_context = backend, inner, system, has_context
        self._steering, self._sessions = steering, Sessions(backend.session.agent_dir)
        self._process: AgentProcess | None = None
        self._own = _PI_TOOLS if agent.own_tools is None else agent.own_tools
        self._busy = anyio.Lock()

    async def turn(
        self,
        inner: PiConversation,
        turn: Turn,
        observer: Observer,
        so_far: Rounds | None,
        answer_tools: Sequence[Fields],
    ) -> TurnOutcome:
        """`inner` is the conversation as the caller has it, which may be in a narrower sandbox."""
        async with self._busy:
            if inner.workplace != self._inner.workplace:
                await self.aclose()
            self._inner = inner
            try:
                self._admit_budget(turn, observer, self.agent.unreported)
                if so_far and (outcome := await self._catch_up(turn, observer, so_far)):
                    return outcome
                return await self._take(turn, observer, so_far, answer_tools)
            except OSError as error:
                raise BackendError(f"acp/{self.agent.name} cannot use {error.filename}: {reason_of(error)}") from None
            except AgentError as error:
                failure = error.failure
                if not failure:
                    await self.aclose()
                ending: TurnEnding = "overflow" if failure and failure.kind == "overflow" else "error"
                return TurnOutcome(ending=ending, error=f"acp/{self.agent.name} {error}", api="acp", failure=failure)

    def _admit_budget(self, turn: Turn, observer: Observer, unreported: Sequence[str]) -> None:
        price = self._settings().prices.get(turn.model or "")
        needed = {"tokens": "tokens", "cost": "cost" if price is None else "tokens" if price else None}
        for limit in observer.limits():
            if needed.get(limit) in unreported:
                advice = "bind it with `requests` and `seconds`"
                advice += f", or give `{turn.model}` a price in `theta.prices`" if needed[limit] == "cost" else ""
                raise AgentError(f"does not report its {needed[limit]}, so a budget of `{limit}` cannot hold; {advice}")

    async def _catch_up(self, turn: Turn, observer: Observer, so_far: Rounds) -> TurnOutcome | None:
        """Makes the calls that were under way when the turn was broken off. Gives the outcome, if that ends it."""
        if open_calls := so_far.open_calls:
            results = list(so_far.results)
            for call in open_calls:
                if call.name in turn.tools and call.name in self._own:  # only the agent knows the call in full
                    result = tool_result("This call was interrupted, and may have had its effect", True)
                else:
                    result = await run_tool(turn, self._inner, observer, call.id, call.name, call.arguments)
                results.append(result_message(call.id, call.name, result))
                observer.heard(results[-1])
            await self._inner.append(results)
        if answers := [call.arguments for call in so_far.calls if turn.answer and call.name == turn.answer["name"]]:
            return TurnOutcome(ending="answer", answer=answers[0], api="acp")
        if so_far.reply and not so_far.calls and not turn.answer:
            return TurnOutcome(ending="text", text=text_in(so_far.reply), api="acp")
        return None

    async def _take(
        self, turn: Turn, observer: Observer, so_far: Rounds | None, answer_tools: Sequence[Fields]
    ) -> TurnOutcome:
        terms = await self._terms(turn, observer, answer_tools)
        history = await self._inner.messages()
        process, mark, unheard = await self._open(terms, history, observer)
        await process.options.set_model(split_reference(turn.model)[1])
        await process.options.set_thinking(turn.thinking)
        blocks = [_prompt(turn, process, unheard, so_far is not None), *await self._images(turn, process)]
        self._estimate.size += len(blocks[0]["text"]) // _CHARACTERS_A_TOKEN
        is_in_history = so_far is not None and any(text_in(message) == turn.prompt for message in history)
        is_priced = turn.model in self._settings().prices
        record = TurnRecord(observer, process, turn.model or "", mark, is_priced, self._estimate)
        taken = AgentTurn(process, self._inner, turn, observer, record, self._steering)
        taken.rounds = so_far.count if so_far else 0
        self._sessions.note(mark, process.charged)  # now too, for a resume after a crash
        try:
            outcome = await taken.take(blocks, None if is_in_history else turn.prompt)
        finally:
            process.system = "" if taken.is_sent else process.system
            self._sessions.note(mark if taken.is_sent else structs.replace(mark, turn=mark.turn - 1), process.charged)
            with anyio.move_on_after(5, shield=True):
                await self._inner.append(record.messages)
        if outcome.ending in ("text", "answer"):
            is_reported = {"cost": process.cost is not None, "tokens": record.has_tokens}
            unreported = [limit for limit in is_reported if not is_reported[limit]]
            self._admit_budget(turn, observer, unreported if self.agent.own_tools is None else ())
            if "cost" in self.agent.unreported and not is_priced:
                observer.warn(
                    f"{turn.model} reports no cost, so it counts as $0. Give its price, or 0, in `theta.prices`."
                )
        outcome.api = "acp"
        return outcome

    # The process

    async def _terms(self, turn: Turn, observer: Observer, answer_tools: Sequence[Fields]) -> Terms:
        """Decides which tools the agent has of its own, and which we serve."""
        listed, lane = list(turn.tools.values()), self._inner.workplace.sandbox
        plain = self._own & {*await self._inner.plain_tools(listed)} & {*turn.tools}
        is_known = self.agent.own_tools is not None
        # Its own tools open a path after it has been judged, so a command could swap in a link to the agent's login.
        is_apart = is_known and lane is not None and lane.confines
        # After one of its own tools it sends its next request at once, whereas we can hold a served result back.
        is_budgeted = is_known and bool(observer.limits().keys() - {"seconds"})
        if is_apart or is_budgeted:
            plain = frozenset()
        declared = {tool["name"]: tool for tool in await self._inner.declarations(listed)}
        served = [declared[real] | {"name": name} for name, real in turn.tools.items() if real in declared]
        served = [tool for tool in served if tool["name"] not in plain or self.agent.may_lack_own]
        answers = {tool["name"]: tool for tool in (*filter(None, [turn.answer]), *answer_tools)}
        policy = self._policy(lane.policy if lane else None, is_writing=bool(plain & {"edit", "write", "bash"}))
        agent = self.agent
        if is_apart:  # it must run nothing from the tree's cache, or that the tree's git config names
            policy, agent = replace(policy, tree=None), replace(agent, env={**agent.env, "GIT_DIR": os.devnull})
        system = await self._instructions() if self._has_context else []
        return Terms(
            agent,
            self._inner.workplace.folder,
            policy,
            frozenset(plain),
            [*served, *turn.served, *answers.values()],
            "\n\n".join(filter(str.strip, [*system, self._system])),
        )

    async def _instructions(self) -> list[str]:
        files = await self._inner.context_files()
        return [f"Instructions from {file['path']}:\n{file['content']}" for file in files]

    def _policy(self, lane: Policy | None, is_writing: bool) -> Policy:
        """An agent is confined outside a tree too, since nothing else holds it to the theta's `tools`."""
        policy = lane or derive(None, [True], self._inner.workplace.folder, None)
        assert policy
        if not policy.network and self.agent.own_tools is None:
            raise AgentError("needs the network for its model, so `network: false` could not bind its own tools")
        policy = replace(policy, network=True) if is_writing else replace(policy, network=True, folder=None, write=())
        if reason := Sandbox(policy, self._backend.session.agent_dir).refusal(["bash"]):
            raise AgentError(f"cannot be confined: {reason}")
        return policy

    def _admit_project(self) -> None:
        """Refuses settings in the project that could make the agent start programs, unless the person has them too."""
        session, workplace = self._backend.session, self._inner.workplace
        if workplace.sandbox:
            workplace.sandbox.check_links(workplace.folder, self.agent.context_files)
        for pattern in self.agent.project_files:
            trusted = [path.read_bytes() for path in _project_files(session.cwd, pattern) if session.trust == "yes"]
            for path in _project_files(workplace.folder, pattern):
                if path.read_bytes() not in trusted:
                    reason = "it differs from the project's own" if session.trust == "yes" else "see Pi's --approve"
                    raise AgentError(
                        f"would load {path}, which could make it start programs, and is not trusted; {reason}"
                    )

    async def _start(self, terms: Terms) -> AgentProcess:
        await self.aclose()
        self._admit_project()
        self._process = process = AgentProcess(terms, self._backend.session.agent_dir, self._sessions.folder)
        self._backend.start_soon(process.live)
        await process.initialize()
        return process

    async def _open(
        self, terms: Terms, history: Sequence[Fields], observer: Observer
    ) -> tuple[AgentProcess, Mark, Sequence[Fields]]:
        """Gives a process with a session, the mark for this turn, and the messages that the session has not heard."""
        mark, unheard = last_mark(history, self.agent.name)
        process = self._process
        if mark and self._sessions.state(mark).turns != mark.turn:
            mark = None
        is_own = mark is not None and mark.conversation == self._inner.id
        if not (mark and is_own and process and process.session_id == mark.session and _serves(process, terms)):
            process = await self._start(terms)
            if mark and not await self._reopen(process, mark, is_own, observer):
                mark = None
                if process.session_id or not process.is_alive:
                    process = await self._start(terms)
            if not mark:
                await process.open("session/new")
        turn = mark.turn + 1 if mark and is_own else 1
        return process, Mark(self.agent.name, process.session_id, turn, self._inner.id), unheard if mark else history

    async def _reopen(self, process: AgentProcess, mark: Mark, is_own: bool, observer: Observer) -> bool:
        """Loads or forks a session. Where the agent cannot, the person is told."""
        can, verb = process.capabilities, "load" if is_own else "fork"
        method = "fork" if not is_own else "load" if can.load_session else "resume"
        reason = ""
        if method == "load" or can.has(method):
            state = self._sessions.state(mark)
            try:
                await process.open(f"session/{method}", mark.session, state.cost)
                return self._sessions.state(mark) == state  # or its parent has gone on meanwhile
            except AgentError as error:
                if error.failure and error.failure.status == 401:
                    raise
                reason = f" (it {error})"
        observer.warn(f"acp/{self.agent.name} cannot {verb} a session{reason}, so a new one is sent a transcript")
        return False

    async def _images(self, turn: Turn, process: AgentProcess) -> list[Fields]:
        """They are read with Pi's `read`, so its guards bind them."""
        if turn.images and not (process.capabilities.prompt_capabilities or {}).get("image"):
            raise AgentError("cannot see images; choose another `model`")
        images = []
        for path in turn.images:
            result, _ = await self._inner.call_for_model("read", {"path": path}, [])
            if not (image := next((part for part in result["content"] if part.get("type") == "image"), None)):
                reason = text_in(result) if result["isError"] else "it is not a PNG, JPEG, GIF or WebP file"
                raise BackendError(f"the image {path} cannot be used: {reason}")
            images.append(image)
        return images

    def context_usage(self) -> Outcome[Fullness]:
        fullness = self._process and self._process.fullness
        if not (fullness and fullness.size):
            return Outcome(error=f"acp/{self.agent.name} has not reported it")
        return Outcome(Fullness(fullness.used, fullness.size, 100 * fullness.used / fullness.size))

    def close(self) -> None:
        if self._process:
            self._process.close()

    async def aclose(self) -> None:
        if self._process:
            await self._process.aclose()


def _serves(process: AgentProcess, terms: Terms) -> bool:
    """Whether a process has all the tools that a turn needs. Agents do not agree on how to be told of new ones."""
    has = process.terms
    has_tools = terms.own_tools <= has.own_tools and all(tool in has.served for tool in terms.served)
    return process.is_alive and has_tools and {*terms.policy.writable} <= {*has.policy.writable}


def _prompt(turn: Turn, process: AgentProcess, unheard: Sequence[Fields], goes_on: bool) -> Fields:
    system = process.system and f"Follow these instructions throughout our conversation:\n{process.system}\n\n"
    text = system + transcript(unheard) + _GO_ON * goes_on + turn.prompt
    if text.lstrip().startswith(("/", "!", "$")):  # an agent would take it for a command of its own, such as /logout
        text = f"The request is:\n{text}"
    if turn.answer:
        text += f"\n\n{how_to_answer(turn)}"
    return {"type": "text", "text": text}


def _project_files(folder: Path, pattern: str) -> list[Path]:
    """Gives those in a folder and above it. What is in the home folder is the person's own."""
    folders = (each for each in (folder, *folder.parents) if each != Path.home())
    return [path for each in folders for path in each.glob(pattern) if path.is_file()]
