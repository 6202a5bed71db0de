"""What the journal adds to an effect and to a round, how it grows, how fast it replays, and what a run adds to a Pi."""

from __future__ import annotations

import gc
import os
import tracemalloc
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter, process_time
from typing import Any

import anyio

import theta_pi
from harness.project import PI, Project
from theta_interp.budget import NOTHING, Usage
from theta_interp.check.model import Environment, Module
from theta_interp.check.workspace import Workspace
from theta_interp.effects import Fields, Outcome
from theta_interp.effects.turns import Turn, TurnOutcome
from theta_interp.host import Call, Effect, Host
from theta_interp.journal.journaling import JournalingHost
from theta_interp.journal.planning import plan
from theta_interp.journal.reading import read
from theta_interp.journal.resuming import ResumingHost
from theta_interp.journal.steps import Step
from theta_interp.journal.store import Store
from theta_interp.journal.writer import JournalWriter
from theta_interp.run import run
from theta_interp.testing.format import parse
from theta_interp.testing.replay import replay
from theta_interp.testing.transcribe import transcribe

EFFECTS, REPEATS, HELD_RUNS = 10_000, 5, 50
HEADER = "---\nmode: subagent\ntools: read\n---\n"
PROGRAMS = {
    "tool calls": f'for n in range(0, {EFFECTS}) {{ read({{ path: "file" + n.toString() }})? }}',
    "subagents, one query each": "subagent fn f(n: integer) { @`Look at ${n}`? }\n"
    f"for n in range(0, {EFFECTS}) {{ f(n)? }}",
}
TEXT = "All work and no play makes a dull program. " * 5
SPENT = Usage(1, 65, 0.0015)


def message(role: str, *content: Fields, **more: object) -> Fields:
    return {"role": role, "content": list(content), "timestamp": 1_800_000_000_000, **more}


def reply(*content: Fields) -> Fields:
    cost = dict.fromkeys(("input", "output", "cacheRead", "cacheWrite", "total"), 0.0015)
    usage = {"input": 15, "output": 50, "cacheRead": 0, "cacheWrite": 0, "totalTokens": 65, "cost": cost}
    return message("assistant", *content, usage=usage)


class Instant(Host):
    """Answers at once, with messages of the shape that Pi gives. Each query first has `rounds` of one tool call."""

    def __init__(self, rounds: int = 0) -> None:
        self._rounds = rounds

    async def perform(self, effect: Effect[Any]) -> Any:
        if not isinstance(effect.request, Turn):
            return Outcome(TEXT)
        text = {"type": "text", "text": TEXT}
        unkept = [message("user", {"type": "text", "text": effect.request.prompt})]
        for number in range(self._rounds):
            call = {"type": "toolCall", "id": f"call_{number}", "name": "read", "arguments": {"path": "file"}}
            asking, result = reply(text, call), message("toolResult", text, toolCallId=call["id"], toolName="read")
            if effect.keep:
                effect.keep([*unkept, asking], SPENT)
                effect.keep([result], NOTHING)
            unkept = []
        return TurnOutcome(ending="text", text=TEXT, messages=[*unkept, reply(text)], usage=SPENT)


class Weighing(Instant):
    def __init__(self) -> None:
        super().__init__()
        self.sizes: list[int] = []

    async def perform(self, effect: Effect[Any]) -> Any:
        if effect.place.partition("/")[0] in ("100", str(EFFECTS)):
            gc.collect()
            self.sizes.append(tracemalloc.get_traced_memory()[0])
        return await super().perform(effect)


async def seconds(work: Callable[[], Awaitable[object]]) -> float:
    """The processor's time, the kernel's too. Nothing here waits, so on an idle machine the clock shows the same."""
    times = []
    for _ in range(REPEATS):
        started = process_time()
        await work()
        times.append(process_time() - started)
    return median(times)


async def measure(module: Module, folder: Path) -> None:
    paths: list[Path] = []

    async def journaled(host: Instant | None = None) -> None:
        with Store(folder).start(module.path, {}, folder) as writer:
            paths.append(writer.path)
            await run(module, {}, JournalingHost(host or Instant(), writer), folder)

    async def restore(call: Call, steps: Sequence[Step], steering: Sequence[str]) -> None:
        raise AssertionError("a run that only replays needs no conversation")

    async def resumed() -> None:
        with JournalWriter(paths[0]) as writer, read(paths[0], is_ours=True) as journal:
            planned = await plan(journal, module, Environment())
            await run(module, {}, ResumingHost(Instant(), writer, journal, planned, restore), folder)

    bare = await seconds(lambda: run(module, {}, Instant(), folder))
    print(f"  with no journal     {bare:.2f} s")
    print(f"  added to an effect  {(await seconds(journaled) - bare) / EFFECTS * 1000:.3f} ms")
    print(f"  on disk, an effect  {paths[0].stat().st_size / EFFECTS:,.0f} bytes")
    print(f"  resume              {await seconds(resumed):.2f} s")
    with read(paths[0]) as journal:
        text = await transcribe(journal, module)
    print(f"  replay as a test    {await seconds(lambda: replay(module, parse(text))):.2f} s")
    tracemalloc.start()
    await journaled(weighing := Weighing())
    tracemalloc.stop()
    print(f"  growth of memory    {weighing.sizes[1] - weighing.sizes[0]:,} bytes")


async def measure_rounds(module: Module, folder: Path, rounds: int) -> None:
    sizes = []

    async def journaled() -> None:
        with Store(folder).start(module.path, {}, folder) as writer:
            await run(module, {}, JournalingHost(Instant(rounds), writer), folder)
            sizes.append(writer.path.stat().st_size)

    added = await seconds(journaled) - await seconds(lambda: run(module, {}, Instant(rounds), folder))
    print(f"  {rounds:>6,} rounds       {added / rounds * 1000:.3f} ms and {sizes[0] / rounds:,.0f} bytes each")


def measure_held_pi(folder: Path) -> None:
    """By the clock, since three processes share the work. The scripted model's own time is part of it."""
    with Project(folder) as project:
        os.environ.update(project.env, PATH=f"{Path(PI).parent}{os.pathsep}{os.environ['PATH']}")
        with theta_pi.Pi(project.dir) as pi:
            for title, program in {"with no effect": "1 + 1", "with one query": "@`Hello`?"}.items():
                path, times = project.write("one.theta", HEADER + program), []
                for _ in range(HELD_RUNS):
                    started = perf_counter()
                    outcome = pi.run(path)
                    times.append(perf_counter() - started)
                    assert outcome.state == "finished", outcome.error
                print(f"  {title}      {median(times) * 1000:.1f} ms")


def checked(folder: Path, program: str) -> Module:
    path = folder / "many.theta"
    path.write_text(HEADER + program)
    return Workspace().check(path)


def main() -> None:
    with TemporaryDirectory() as name:
        folder = Path(name)
        for title, program in PROGRAMS.items():
            print(f"{EFFECTS:,} {title}")
            anyio.run(measure, checked(folder, program), folder)
        print("What a round adds to the journal of one query")
        for rounds in (100, 1000, 10_000):
            anyio.run(measure_rounds, checked(folder, "@`Work`?"), folder, rounds)
        print("Each further run in a Pi that is held open")
        measure_held_pi(folder)


if __name__ == "__main__":
    main()
