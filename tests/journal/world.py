"""A host with no Pi, whose replies depend on each conversation's history, and the means to run and resume on it."""

import random
from collections import defaultdict
from pathlib import Path
from textwrap import dedent
from zlib import crc32

import anyio

from theta_interp.check.model import Environment
from theta_interp.check.workspace import Workspace
from theta_interp.host import SuspensionError
from theta_interp.journal import resuming
from theta_interp.journal.journaling import JournalingHost
from theta_interp.journal.reading import read
from theta_interp.journal.rehearsal import QuietHost
from theta_interp.journal.store import Store
from theta_interp.journal.writer import Writer
from theta_interp.run import run
from theta_interp.values import Ok


class World(QuietHost):
    """`outcomes` overrides what a prompt or a command gives. A prompt with "delegate" has the model call a theta."""

    def __init__(self, seed=0, **outcomes):
        self.done = []  # the place and the text of each effect
        self.root = None
        self._outcomes = outcomes
        self._random = random.Random(seed)
        self._histories = defaultdict(list)
        self._limits = {}

    def begin(self, call):
        self.root = self.root or call

    async def restore(self, call, steps):
        self._histories[call.speaker] += [message["text"] for step in steps for message in step.outcome["messages"]]

    async def perform(self, effect):
        request = effect.request
        text = str(
            request.get("prompt")
            or request.get("question")
            or next(iter(request.get("arguments", {}).values()), effect.kind)
        )
        for _ in range(self._random.randrange(4)):
            await anyio.lowlevel.checkpoint()
        self.done.append((effect.place, text))
        if text in self._outcomes:
            return {"messages": [], **self._outcomes[text]}
        if text == "hang":
            self._limits[
                max((place for place in self._limits if effect.place.startswith(f"{place}/")), key=len)
            ].cancel()
            await anyio.sleep_forever()
        if effect.kind == "ask_human":
            raise SuspensionError
        if effect.kind == "turn":
            return await self._turn(effect, text)
        return {"value": 1_800_000_000_000 if effect.kind == "now" else None if effect.kind == "sleep" else f"<{text}>"}

    async def _turn(self, effect, prompt):
        if limit := effect.call.ledger.exhausted():
            return {"ending": "refused", "limit": limit, "messages": []}
        if "editing" in prompt:
            effect.on_tool("bash", {"command": "touch x"})
        served = (await effect.serve("helper", {"topic": prompt[:3]}))[0] if "delegate" in prompt else ""
        history = self._histories[effect.call.speaker]
        history.append(prompt)
        effect.call.ledger.charge(1, 7)
        reply = f"{crc32(repr([history, served]).encode()):x}"
        usage = {"requests": 1, "tokens": 7, "cost": 0.0}
        return {"ending": "text", "text": reply, "usage": usage, "messages": [{"text": prompt}]}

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

    def plan(self):
        with read(self.path) as journal:
            return anyio.run(resuming.plan, journal, self.module(), Environment())

    def resume(self, world, answer=None, module=None):
        module = module or self.module()

        async def resume(writer, journal):
            plan = await resuming.plan(journal, module, Environment(), answer)
            host = resuming.ResumingHost(world, writer, journal, plan, world.restore)
            return await self._run(module, journal.run.arguments, host, writer)

        with Writer(self.path) as writer, read(self.path, is_ours=True) as journal:
            return anyio.run(resume, writer, journal)

    async def _run(self, module, arguments, host, writer):
        """The value, or the state of a run that has none."""
        try:
            ending = await run(module, arguments, host, self.folder)
        except SuspensionError:
            writer.write("end", state="waiting")
            return "waiting"
        writer.write("end", state="finished" if isinstance(ending, Ok) else "failed")
        return ending.value if isinstance(ending, Ok) else "failed"
