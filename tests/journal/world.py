"""A host with no Pi, whose replies depend on each conversation's history, and the means to run and resume on it."""

import random
from collections import defaultdict
from pathlib import Path
from textwrap import dedent
from zlib import crc32

import anyio

from theta_interp.budget import Usage
from theta_interp.check.model import Environment
from theta_interp.check.workspace import Workspace
from theta_interp.effects.turns import Rounds, text_in
from theta_interp.host import Host, SuspensionError
from theta_interp.journal import events, planning, resuming
from theta_interp.journal.events import outcome_of
from theta_interp.journal.journaling import JournalingHost
from theta_interp.journal.reading import open_questions, read
from theta_interp.journal.store import Store
from theta_interp.journal.writer import JournalWriter
from theta_interp.run import run
from theta_interp.values import Ok


class World(Host):
    """`outcomes` overrides what a prompt or a command gives. A prompt with "delegate" has the model call a theta."""

    def __init__(self, seed=0, **outcomes):
        self.done = []  # the place and the text of each effect
        self.root = None
        self._outcomes = outcomes
        self._random = random.Random(seed)
        self._histories = defaultdict(list)
        self._limits = {}

    async def call(self, call, run_here):
        self.root = self.root or call
        return await run_here()

    async def restore(self, call, steps, steering):
        said = (message for step in steps for message in step.messages() if message["role"] == "user")
        self._histories[call.owner] += map(text_in, said)

    async def perform(self, effect):
        return outcome_of(effect.request.kind, await self.fields(effect, effect.request.kind))

    async def fields(self, effect, kind):
        arguments = effect.request.call()[1]
        text = str(next(iter(arguments.values()))) if kind in ("turn", "tool", "ask_human") else kind
        for _ in range(self._random.randrange(4)):
            await anyio.lowlevel.checkpoint()
        self.done.append((effect.place, text))
        if text in self._outcomes:
            return self._outcomes[text]
        if text == "hang":
            self._limits[
                max((place for place in self._limits if effect.place.startswith(f"{place}/")), key=len)
            ].cancel()
            await anyio.sleep_forever()
        if kind == "ask_human":
            raise SuspensionError(questions=[effect.request])
        if kind == "turn":
            return await self._turn(effect, text)
        return {"value": {"now": 1_800_000_000_000, "sleep": None, "theta_progress": "ok"}.get(kind, f"<{text}>")}

    async def _turn(self, effect, prompt):
        if limit := effect.call.ledger.exhausted():
            return {"ending": "refused", "limit": limit}
        history, rounds = self._histories[effect.call.owner], effect.so_far or Rounds()
        unkept = [] if effect.so_far else [{"role": "user", "content": prompt}]
        history += [] if effect.so_far else [prompt]
        wanted = {"editing": ("bash", {"command": "touch x"}), "delegate": ("helper", {"topic": prompt[:3]})}
        calls = [
            {"type": "toolCall", "id": word, "name": name, "arguments": arguments}
            for word, (name, arguments) in wanted.items()
            if word in prompt
        ]

        def keep(*messages):
            effect.keep([*unkept, *messages], Usage())
            unkept.clear()
            rounds.add(messages[-1])

        if calls and not effect.so_far:
            keep({"role": "assistant", "content": calls})
        for call in reversed(rounds.open_calls):
            text = (await effect.serve(call))[0] if call.name == "helper" else ""
            keep({"role": "toolResult", "toolCallId": call.id, "content": text})
        effect.call.ledger.charge(Usage(1, 7))
        reply = f"{crc32(repr([history, [text_in(each) for each in rounds.results]]).encode()):x}"
        return {"ending": "text", "text": reply, "usage": {"requests": 1, "tokens": 7}, "messages": unkept}

    async def within(self, limit, work):
        with anyio.CancelScope() as self._limits[limit.place]:
            await work()
            return True
        return False

    @property
    def texts(self):
        return [text for _, text in self.done]


class Runs:
    def __init__(self, folder: Path):
        self.folder, self.store = folder, Store.of(folder)
        self.path = None

    def write(self, body, header="", name="main"):
        tools = "" if "tools:" in header else "tools: bash, read, ask_human, theta_progress\n"
        (self.folder / f"{name}.theta").write_text(f"---\nmode: subagent\n{tools}{header}\n---\n{dedent(body)}\n")

    def module(self):
        module = Workspace().check(self.folder / "main.theta")
        assert not module.errors(), [error.message for error in module.errors()]
        return module

    def start(self, world, **arguments):
        with self.store.start(self.folder / "main.theta", arguments, self.folder) as writer:
            self.path = writer.path
            return anyio.run(self._run, self.module(), arguments, JournalingHost(world, writer), writer)

    def plan(self, *retry):
        with read(self.path) as journal:
            return anyio.run(planning.plan, journal, self.module(), Environment(), None, retry)

    def resume(self, world, answer=None, module=None, retry=()):
        module = module or self.module()

        async def resume(writer, journal):
            given = None if answer is None else planning.Answer(open_questions(journal)[0], answer)
            plan = await planning.plan(journal, module, Environment(), given, retry)
            host = resuming.ResumingHost(world, writer, journal, plan, world.restore)
            return await self._run(module, journal.run.arguments, host, writer)

        with JournalWriter(self.path) as writer, read(self.path, is_ours=True) as journal:
            return anyio.run(resume, writer, journal)

    async def _run(self, module, arguments, host, writer):
        """The value, or the state of a run that has none."""
        try:
            ending = await run(module, arguments, host, self.folder)
        except SuspensionError:
            writer.write(events.Ended, state="waiting")
            return "waiting"
        writer.write(events.Ended, state="finished" if isinstance(ending, Ok) else "failed")
        return ending.value if isinstance(ending, Ok) else "failed"
