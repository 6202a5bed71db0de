"""What the journal adds to an effect, how fast effects replay, and whether memory grows with the run."""

from __future__ import annotations

import gc
import tracemalloc
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import process_time

import anyio

from theta_interp.check.model import Environment, Module
from theta_interp.check.workspace import Workspace
from theta_interp.host import Call, Effect, Fields
from theta_interp.journal import resuming
from theta_interp.journal.journaling import JournalingHost
from theta_interp.journal.reading import read
from theta_interp.testing.format import parse
from theta_interp.testing.replay import replay
from theta_interp.testing.transcribe import transcribe
from theta_interp.journal.rehearsal import QuietHost
from theta_interp.journal.steps import Step
from theta_interp.journal.store import Store
from theta_interp.journal.writer import JournalWriter
from theta_interp.run import run

EFFECTS, ROUNDS = 10_000, 5
HEADER = "---\nmode: subagent\ntools: read\n---\n"
PROGRAMS = {
    "tool calls": f'for n in range(0, {EFFECTS}) {{ read({{ path: "file" + n.toString() }})? }}',
    "subagents, one query each": "subagent fn f(n: integer) { @`Look at ${n}`? }\n"
    f"for n in range(0, {EFFECTS}) {{ f(n)? }}",
}
TEXT = "All work and no play makes a dull program. " * 5


class Instant(QuietHost):
    """Answers at once, with outcomes of the shape that Pi gives."""

    async def perform(self, effect: Effect) -> Fields:
        if effect.kind == "tool":
            return {"value": TEXT}
        cost = dict.fromkeys(("input", "output", "cacheRead", "cacheWrite", "total"), 0.0015)
        usage = {"input": 15, "output": 50, "cacheRead": 0, "cacheWrite": 0, "totalTokens": 65, "cost": cost}
        messages = [
            {"role": "user", "content": [{"type": "text", "text": effect.request["prompt"]}], "timestamp": 1},
            {"role": "assistant", "content": [{"type": "text", "text": TEXT}], "usage": usage, "timestamp": 2},
        ]
        spent = {"requests": 1, "tokens": 65, "cost": 0.0015}
        return {"ending": "text", "text": TEXT, "answer": None, "error": "", "messages": messages, "usage": spent}

    async def within(self, limit: Effect, work: Callable[[], Awaitable[None]]) -> bool:
        await work()
        return True


class Weighing(Instant):
    def __init__(self) -> None:
        self.sizes: list[int] = []

    async def perform(self, effect: Effect) -> Fields:
        if effect.place.partition("/")[0] in ("100", str(EFFECTS)):
            gc.collect()
            self.sizes.append(tracemalloc.get_traced_memory()[0])
        return await super().perform(effect)


async def seconds(work: Callable[[], Awaitable[object]]) -> float:
    """The processor's time, the kernel's too. Nothing here waits, so on an idle machine the clock shows the same."""
    times = []
    for _ in range(ROUNDS):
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

    async def restore(call: Call, steps: Sequence[Step]) -> None:
        raise AssertionError("a run that only replays needs no conversation")

    async def resumed() -> None:
        with JournalWriter(paths[0]) as writer, read(paths[0], is_ours=True) as journal:
            plan = await resuming.plan(journal, module, Environment())
            await run(module, {}, resuming.ResumingHost(Instant(), writer, journal, plan, restore), folder)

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


def main() -> None:
    for title, program in PROGRAMS.items():
        with TemporaryDirectory() as folder:
            (path := Path(folder, "many.theta")).write_text(HEADER + program)
            print(f"{EFFECTS:,} {title}")
            anyio.run(measure, Workspace().check(path), Path(folder))


if __name__ == "__main__":
    main()
