"""The engine on a backend that needs no Pi, with the same scripted model. tests/engine/test_contract.py holds it to Pi.

engine = InProcess(project)
outcome = engine.run("job.theta", n=1)
done = engine.cli("run", "job.theta", "n=1")
"""

from __future__ import annotations

import json
import subprocess
from collections.abc import Awaitable, Callable
from copy import copy
from dataclasses import dataclass
from functools import partial
from io import BytesIO, TextIOWrapper
from itertools import count
from pathlib import Path
from tempfile import TemporaryFile
from textwrap import dedent
from unittest.mock import patch

import anyio

from theta_bridge.client import PiProcess
from theta_bridge.engine.backend import BackendError, Observer, Tokens, Workplace
from theta_bridge.engine.programs import Models, Program
from theta_bridge.engine.run import Client
from theta_bridge.engine.runner import Engine
from theta_bridge.engine.stack import Shared
from theta_bridge.messages import Conditions, ResumeRequest, RunOutcome, RunRequest
from theta_bridge.settings import Settings, read_settings
from theta_interp.budget import Usage
from theta_interp.check.lints import UNUSED_CODES
from theta_interp.check.model import Environment, diagnostics_of
from theta_interp.check.workspace import Workspace
from theta_interp.effects import Outcome
from theta_interp.effects.tools import Compaction, CompactOutcome, Fullness, Output
from theta_interp.effects.turns import Failure, Rounds, TurnOutcome, calls_in, text_in
from theta_interp.journal.store import Store

from .model import Request

_FAILURES = {401: "account", 402: "account", 429: "rate_limit", 500: "outage", 503: "outage"}
_stamps = count(1)


def _message(role, text, **more):
    return {"role": role, "content": [{"type": "text", "text": text}], "timestamp": next(_stamps), **more}


class Conversation:
    def __init__(self, backend, id_, workplace, system=""):
        self.id, self.workplace = id_, workplace
        self._backend, self._system = backend, system
        self._history, self._steering = [], []

    async def turn(self, turn, observer=None, so_far=None, answer_tools=()):
        observer, model = observer or Observer(), turn.model or "scripted/first"
        rounds = Rounds()
        if so_far:
            rounds.count, rounds.reply, rounds.calls = so_far.count, so_far.reply, so_far.calls
        else:
            self._add(_message("user", self._prompt(turn, answer_tools)), observer, rounds)
        results = {result["toolCallId"]: result for result in so_far.results} if so_far else {}
        is_first = True
        while True:
            if rounds.reply:
                if outcome := await self._finish_round(turn, observer, rounds, results):
                    return outcome
                results = {}
            while self._steering:
                self._add(_message("user", self._steering.pop(0)), observer, rounds)
            if (observer.is_gated or not is_first) and not await observer.permit(model):
                return TurnOutcome(ending="refused")
            is_first = False
            reply = await self._ask(model, turn, answer_tools)
            if reply.status != 200:
                kind = _FAILURES.get(reply.status, "other")
                failure = Failure(kind, reply.status, kind in ("rate_limit", "outage"), message=reply.text)
                observer.spent(Usage(), model, failure)
                return TurnOutcome(ending="error", error=f"{reply.status} {reply.text}", failure=failure)
            tokens = Tokens(reply.tokens - reply.tokens // 4, reply.tokens // 4)
            price = self._backend.prices[model]
            cost = (tokens.input * price["input"] + tokens.output * price["output"]) / 1e6
            observer.spent(Usage(0, reply.tokens, cost), model, None, tokens)
            said = _message("assistant", reply.text)
            for name, arguments in reply.calls:
                said["content"].append(
                    {"type": "toolCall", "id": f"c{next(_stamps)}", "name": name, "arguments": arguments}
                )
            self._add(said, observer, rounds)

    @staticmethod
    def _prompt(turn, answer_tools):
        is_unnamed = turn.answer and answer_tools and turn.max_rounds and turn.answer["name"] not in turn.prompt
        return f"{turn.prompt}\n\nAnswer by calling `{turn.answer['name']}`." if is_unnamed else turn.prompt

    async def _finish_round(self, turn, observer, rounds, known):
        """Makes the calls of the latest reply. Gives the turn's outcome, if that ends it."""
        calls, text, answers = rounds.calls, text_in(rounds.reply), []
        present = {message.get("toolCallId") for message in self._history}
        for call in calls:
            is_answer = turn.answer and call.name == turn.answer["name"]
            answers += [call.arguments] if is_answer else []
            if call.id in known:
                self._history += [] if call.id in present else [known[call.id]]
                continue
            result, is_error = ("Received.", False) if is_answer else await self._call(turn, observer, call)
            self._add(
                _message("toolResult", result, toolCallId=call.id, toolName=call.name, isError=is_error),
                observer,
                rounds,
            )
        if answers or not calls:
            ending = (
                TurnOutcome(ending="answer", answer=answers[0]) if answers else TurnOutcome(ending="text", text=text)
            )
            return None if self._steering else ending
        if rounds.count >= turn.max_rounds:
            return TurnOutcome(ending="exhausted", text=text, last_tool=calls[-1].name)
        return None

    async def _call(self, turn, observer, call):
        if any(tool["name"] == call.name for tool in turn.served):
            return await observer.serve(call.id)
        if call.name not in turn.tools:
            return f"Tool {call.name} not found", True
        outcome = await self.call_tool(turn.tools[call.name], call.arguments, ())
        return outcome.value or outcome.error, outcome.error is not None

    def _add(self, message, observer, rounds):
        self._history.append(message)
        rounds.add(message)
        observer.heard(message)

    async def _ask(self, model, turn, answer_tools):
        answers = list(answer_tools) if answer_tools and turn.max_rounds else [turn.answer] if turn.answer else []
        tools = [*({"name": name, "description": ""} for name in turn.tools), *turn.served, *answers]
        messages = [{"role": "system", "content": self._system}] if self._system else []
        for message in self._history:
            role = {"toolResult": "tool", "compactionSummary": "user"}.get(message["role"], message["role"])
            calls = [
                {"function": {"name": each["name"], "arguments": json.dumps(each["arguments"])}}
                for each in calls_in(message)
            ]
            messages.append({"role": role, "content": message.get("summary") or text_in(message), "tool_calls": calls})
        body = {"model": model.partition("/")[2], "messages": messages, "tools": [{"function": tool} for tool in tools]}
        body |= {"tool_choice": "required"} if turn.force else {}
        reply = self._backend.model.receive(Request(body))  # here, as threads would start in any order
        return await anyio.to_thread.run_sync(reply, abandon_on_cancel=True, limiter=anyio.CapacityLimiter(1))

    def steer(self, text):
        self._steering.append(text)

    async def call_tool(self, name, arguments, reach):
        folder = self.workplace.folder
        try:
            if name == "read":
                return Outcome((folder / arguments["path"]).read_text())
            if name == "write":
                (folder / arguments["path"]).parent.mkdir(parents=True, exist_ok=True)
                (folder / arguments["path"]).write_text(arguments["content"])
                return Outcome("Written.")
        except OSError as error:
            return Outcome(error=str(error))
        if name != "bash":
            return Outcome(error=f"there is no tool {name}", cause="unknown_tool")
        done = await anyio.run_process(arguments["command"], cwd=folder, stderr=subprocess.STDOUT, check=False)
        text = done.stdout.decode() or "(no output)"
        return (
            Outcome(error=f"{text}\n\nCommand exited with code {done.returncode}") if done.returncode else Outcome(text)
        )

    async def run(self, command, *, is_read=True):
        env = self._backend.env | dict(command.env)
        command.on_start()
        try:
            # A file, since a pipe breaks if the command ends before it reads, as `git commit` does when a hook refuses.
            with anyio.fail_after(command.timeout), TemporaryFile() as stdin:
                stdin.write(command.stdin.encode())
                stdin.seek(0)
                done = await anyio.run_process(command.words, stdin=stdin, cwd=command.cwd, env=env, check=False)
        except FileNotFoundError as error:
            raise BackendError(f"cannot run {error.filename}") from None
        return Output(done.returncode, done.stdout.decode(errors="replace"), done.stderr.decode(errors="replace"))

    async def messages(self):
        return list(self._history)

    async def append(self, messages):
        for message in messages:
            is_summary = message["role"] == "compactionSummary"
            self._history = [message] if is_summary else [*self._history, message]

    async def compact(self, instructions):
        summary = {
            "role": "compactionSummary",
            "summary": f"{len(self._history)} messages",
            "tokensBefore": 1,
            "kept": 0,
        }
        await self.append([summary])
        return CompactOutcome(Compaction(summary["summary"], 1, 1), messages=[summary])

    async def context_usage(self):
        return Outcome(Fullness(len(self._history), 1000, len(self._history) / 10))

    async def rename(self, name):
        return name

    def close(self):
        self._backend.open_conversations.remove(self)


@dataclass
class Session:
    cwd: Path
    agent_dir: Path
    id: str = "session"
    trust: str = "yes"
    has_ui: bool = False


class Backend:
    is_gone = False

    def __init__(self, project, tasks, cwd=None):
        cwd = cwd or project.dir
        self.session, self.model, self.env = Session(cwd, project.agent_dir), project.model, project.env
        self.conversation = Conversation(self, "own", Workplace(cwd))
        self.open_conversations = []
        self.start_soon = tasks.start_soon
        listed = json.loads((project.agent_dir / "models.json").read_text())["providers"]["scripted"]["models"]
        self.prices = {f"scripted/{model['id']}": model.get("cost", {"input": 0, "output": 0}) for model in listed}

    def open(self, id_, workplace, system, has_context):
        self.open_conversations.append(Conversation(self, id_, workplace, system))
        return self.open_conversations[-1]

    def show_status(self, key, text):
        pass

    async def take_reply(self):
        return None


class Loader:
    roots = ()

    def __init__(self, backend):
        self.settings, self._prices = read_settings(backend.session, Settings()), backend.prices

    async def load(self, path, more_roots=(), any_model=False):
        known = {"models": list(self._prices), "model": "scripted/first", "prices": self._prices}
        environment = Environment()
        module = Workspace(environment).check(path)
        errors = module.errors()
        problems = errors or [each for each in diagnostics_of([module]) if each.code not in UNUSED_CODES]
        return Program(None if errors else module, problems, environment, Models.of(known, self.settings.values))


class Listener(Client):
    def __init__(self, on_run):
        self.events, self._on_run = [], on_run

    def hear(self, event):
        self.events.append(event)

    def watch(self, run):
        if self._on_run:
            run.backend.start_soon(self._on_run, run)


class _EngineAsPi(PiProcess):
    """What the `theta` command starts in Pi's place. A run has ended when `start` returns."""

    def __init__(self, engine, cwd, flags, **_):
        self._engine, self._cwd = engine, cwd or Path.cwd()

    def start(self, request, receive, wants_steps=False):
        outcome = self._engine.take(request, cwd=self._cwd, wants_steps=wants_steps)
        for message in (*self._engine.events, outcome):
            receive(message)
        return lambda: None

    def close(self):
        pass


class InProcess:
    """Each run has a backend of its own, as `theta run` has a Pi. `meanwhile` is an async function of the `Run`."""

    def __init__(self, project):
        self.project, self.model = project, project.model
        self.events, self.backend = [], None  # of the latest run

    def write(self, body, header="", name="job", mode="subagent"):
        return self.project.write(f"{name}.theta", f"---\nmode: {mode}\n{header}\n---\n{dedent(body)}")

    def run(self, file="job.theta", /, *, meanwhile=None, conditions=None, **arguments) -> RunOutcome:
        theta = str(self.project.dir / file)
        return self.take(RunRequest(theta=theta, arguments=arguments, conditions=conditions or Conditions()), meanwhile)

    def resume(self, outcome, *retry, meanwhile=None, **more) -> RunOutcome:
        return self.take(ResumeRequest(id=outcome.id, retry=list(retry), **more), meanwhile)

    def take(
        self, request, meanwhile: Callable[..., Awaitable[None]] | None = None, *, cwd=None, wants_steps=False
    ) -> RunOutcome:
        client = Listener(meanwhile)
        client.wants_steps = wants_steps

        async def main():
            async with anyio.create_task_group() as tasks:
                self.backend = backend = Backend(self.project, tasks, cwd)
                with anyio.fail_after(120):
                    outcome = await Engine(backend, lambda: Loader(backend), Shared()).run(request, client)
                tasks.cancel_scope.cancel()
            return outcome

        self.events = client.events
        return anyio.run(main)

    def cli(self, *arguments, stdin=b"", cwd=None) -> subprocess.CompletedProcess[str]:
        """The `theta` command in this process, with this engine in place of the Pi that it would start."""
        project = copy(self.project)
        project.dir = cwd or project.dir
        with (
            patch("theta_bridge.cli.running.PiProcess", partial(_EngineAsPi, self)),
            patch("sys.stdin", TextIOWrapper(BytesIO(stdin))),
        ):
            return project.cli(*arguments)

    def journal(self, outcome) -> Path:
        return Store.of(self.project.agent_dir).find(outcome.id)

    def said(self, kind) -> list[str]:
        return [event.text for event in self.events if event.kind == kind]

    def price(self, **dollars_a_request):
        """Prices models by what the scripted model's usual reply costs. With None, a model has no price."""
        path = self.project.agent_dir / "models.json"
        listed = json.loads(path.read_text())
        for model in listed["providers"]["scripted"]["models"]:
            if model["id"] in dollars_a_request:
                each = (dollars_a_request[model["id"]] or 0) * 1e6 / 20
                model["cost"] = {"input": each, "output": each, "cacheRead": 0, "cacheWrite": 0}
        path.write_text(json.dumps(listed))


async def until(condition):
    """For `meanwhile`, which must not block the event loop."""
    while not condition():
        await anyio.sleep(0.005)
