"""Runs Theta source in this process. The host answers turns from a list, and remembers what it was asked."""

import errno
from dataclasses import dataclass, field
from pathlib import Path
from textwrap import dedent

import anyio
from msgspec import structs

from theta_interp import host as hosts
from theta_interp.check.workspace import Workspace
from theta_interp.journal.events import outcome_of
from theta_interp.report import render
from theta_interp.run import run as run_module
from theta_interp.run.explaining import describe_failure
from theta_interp.run.text import display
from theta_interp.values import Ok

ROOT = Path("/project")


def answer(arguments):
    return {"ending": "answer", "answer": arguments}


@dataclass
class Host(hosts.Host):
    """A reply is a turn's text, its whole outcome, or an async function of the effect that gives either."""

    replies: list
    effects: list = field(default_factory=list)
    calls: list = field(default_factory=list)
    warnings: list = field(default_factory=list)
    ending: object = None

    async def perform(self, effect):
        self.effects.append(effect)
        return outcome_of(effect.request.kind, await self._fields(effect, effect.request.kind))

    async def _fields(self, effect, kind):
        if kind == "sleep":
            await anyio.sleep(effect.request.ms / 1000)
        if kind in ("sleep", "folder"):
            return {}
        reply = self.replies.pop(0) if len(self.replies) > 1 else self.replies[0]
        reply = await reply(effect) if callable(reply) else reply
        if isinstance(reply, str):
            return {"ending": "text", "text": reply} if kind == "turn" else {"value": reply}
        return reply

    async def within(self, limit, work):
        with anyio.move_on_after(limit.request.seconds) as scope:
            await work()
        return not scope.cancelled_caught

    async def call(self, call, run_here):
        self.calls.append(call)
        return await run_here()

    def warn(self, diagnostic):
        self.warnings.append(diagnostic.code)

    @property
    def turns(self):
        return [structs.asdict(effect.request) for effect in self.effects if effect.request.kind == "turn"]

    @property
    def prompts(self):
        return [turn["prompt"] for turn in self.turns]

    @property
    def shown(self):
        """The final value, or else the failure, as a person reads it."""
        if isinstance(self.ending, Ok):
            return display(self.ending.value)
        return describe_failure("main", self.ending, ROOT)


def checked(source, **others):
    """`a_theta="…"` is the file a.theta. Without frontmatter, main is in prompt mode and others in subagent mode."""
    files = {}
    for name, text in {"main_theta": source, **others}.items():
        text = dedent(text).lstrip("\n")
        if name.endswith("_theta") and not text.startswith("---"):
            text = f"---\nmode: {'prompt' if name == 'main_theta' else 'subagent'}\n---\n{text}"
        files[ROOT / ".".join(name.rsplit("_", 1))] = text.encode()

    def read(path):
        if path not in files:
            raise OSError(errno.ENOENT, "No such file")
        return files[path]

    module = Workspace(read=read).check(ROOT / "main.theta")
    assert not module.errors(), "\n".join(map(render, module.errors()))
    return module


def run(source, *replies, arguments=None, **others):
    host = Host(list(replies) or ["ok"])
    host.ending = anyio.run(run_module, checked(source, **others), arguments or {}, host, ROOT)
    return host


def shown(source, *replies, **others):
    return run(source, *replies, **others).shown
