"""Times Theta in real Pi against a scripted model. docs/performance.md explains the figures."""

from __future__ import annotations

import argparse
import re
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import psutil

from harness import ROOT
from harness.model import answer, slowly
from harness.project import Project
from harness.waiting import eventually

WORKER = "---\nmode: subagent\n---\n@<integer>`number`\n"
BYSTANDER = "---\nmode: subagent\n---\n" + "".join(
    f"schema Row{n} {{ size: integer }}\nfn size{n}(row: Row{n}): integer {{\n  row.size + {n}\n}}\n" for n in range(25)
)


@dataclass(frozen=True)
class Workload:
    body: str  # leaves its result in `n`
    result: int
    files: int = 1
    delay: float = 0  # of each answer of a worker, all of which are awaited at once
    floor: str = ""  # the arguments of /floor that do the same work
    tools: list[str] = field(default_factory=list)


def repeat(times: int, step: str, **more: object) -> Workload:
    return Workload(f"while n < {times} {{\n  {step}\n}}", times, **more)  # type: ignore[arg-type]


FAN_OUT = "for outcome in par for _ in range(0, 64) { worker() } {\n  n += outcome?\n}"
READ = 'n += read({ path: "x" })?.length'
FIB = "fn fib(k: integer): integer { k < 2 ? k : fib(k - 1) + fib(k - 2) }\nn = fib(24)"
WORKLOADS = {
    **{f"start-{files}": Workload("", 0, files) for files in (0, 1, 200, 2000)},
    **{f"queries-{n}": repeat(n, "@`word`?\n  n += 1", floor=f"word {n}") for n in (100, 1000)},
    "typed-50": repeat(50, "n += @<integer>`number`?", floor="number 50"),
    **{f"subagents-{n}": repeat(n, "n += worker()?", tools=["./worker.theta"]) for n in (20, 64, 640)},
    "fan-out-64": Workload(FAN_OUT, 64, delay=1, tools=["./worker.theta"]),
    **{f"tool-calls-{n}": repeat(n, READ, floor=f"read {n}", tools=["read"]) for n in (1000, 10000)},
    "nothing": Workload("n = 0", 0, floor="word 0"),
    "fib-24": Workload(FIB, 46368),
    "loop-1m": repeat(1_000_000, "n += n % 2 == 0 ? 1 : 3 - 2"),
}


def prepare(project: Project, work: Workload) -> None:
    project.model.on("^number", slowly(work.delay, answer(1)))
    project.write("x", "x")
    del project.env["THETA_PYTHON"]  # so that Python starts as it does after `pi install`
    head = f"---\nmode: prompt\ntools: [{', '.join(work.tools)}]\n---\n"
    files = {"main": f"{head}let mut n = 0\n@`start`?\n{work.body}\n@`result ${{n}}`?\n"}
    files |= {f"other-{n}": f"{BYSTANDER}{n}\n" for n in range(1, work.files)}
    files |= {"worker": WORKER} if "./worker.theta" in work.tools else {}
    for name, text in files.items() if work.files else ():
        project.write(f"flows/{name}.theta", text)


def megabytes(pid: int) -> float:
    """The proportional set size of a process and its descendants."""
    with suppress(psutil.Error):
        root = psutil.Process(pid)
        return sum(each.memory_full_info().pss for each in [root, *root.children(recursive=True)]) / 2**20
    return 0


def once(work: Workload, how: str) -> float:
    """`how` is "print", "terminal", "memory", "floor" or "bare". Gives seconds, or megabytes for "memory"."""
    with TemporaryDirectory(ignore_cleanup_errors=True) as scratch, Project(Path(scratch)) as project:
        prepare(project, work)
        prompt, flags = ("/main", ["--theta", "flows"]) if work.files else ("result 0", [])
        if how in ("floor", "bare"):
            project.configure(packages=[])
            prompt = f"/floor {work.floor}" if how == "floor" and work.body else "result 0"
            flags = ["--extension", str(ROOT / "tests/benchmarks" / "floor.ts")] * (how == "floor")
        if not work.body:  # a start is timed as people meet it: not for the first time
            project.print(prompt, *flags)
            project.model.requests.clear()
        launched, peak, requests = time.monotonic(), 0.0, project.model.requests
        if how == "terminal":
            project.terminal(*flags).enter(prompt)
            eventually(lambda: requests and requests[-1].prompt.startswith("result"), seconds=600)
        elif how == "memory":
            pi = project.start(prompt, *flags)
            while pi.poll() is None:
                peak = max(peak, megabytes(pi.pid))
                time.sleep(0.05)
        else:
            project.print(prompt, *flags, timeout=600)
        assert requests[-1].prompt == f"result {work.result}", "a wrong result does not count"
        if how == "memory":
            return peak
        return requests[-1].arrived - requests[0].arrived - work.delay if work.body else requests[0].arrived - launched


def plain_loop() -> float:
    started, n = time.perf_counter(), 0
    while n < 1_000_000:
        n += 1 if n % 2 == 0 else 3 - 2
    return time.perf_counter() - started


def measure(name: str, runs: int) -> str:
    work = WORKLOADS[name]
    ways: dict[str, Callable[[], float]] = {"pi -p": lambda: once(work, "print")}
    ways |= {"terminal": lambda: once(work, "terminal")} if work.body else {"Pi alone": lambda: once(work, "bare")}
    ways |= {"floor": lambda: once(work, "floor")} if work.floor or not work.body else {}
    ways |= {"plain Python": plain_loop} if name == "loop-1m" else {}
    memory = once(work, "memory")  # this also warms the caches
    rounds = [{way: run() for way, run in ways.items()} for _ in range(runs)]
    times = (f"{way} {median(each[way] for each in rounds) * 1000:,.0f} ms" for way in ways)
    return f"{name:17} {memory:4.0f} MB   {'   '.join(times)}"


def memory_over_time(subagents: int = 10_000) -> str:
    with TemporaryDirectory(ignore_cleanup_errors=True) as scratch, Project(Path(scratch)) as project:
        prepare(project, repeat(subagents, "n += worker()?", tools=["./worker.theta"]))
        pi, samples = project.start("/main", "--theta", "flows"), []
        for tenth in range(1, 10):
            eventually(lambda: len(project.model.requests) >= tenth * subagents // 10, seconds=600)  # noqa: B023
            samples.append(f"{megabytes(pi.pid):.0f}")
    return f"MB after each 1,000 of {subagents:,} subagents: {' '.join(samples)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-k", default="", help="a regular expression for the workloads to run, or `memory`")
    parser.add_argument("--runs", type=int, default=5)
    arguments = parser.parse_args()
    for name in WORKLOADS:
        if re.search(arguments.k, name):
            print(measure(name, arguments.runs), flush=True)
    if re.search(arguments.k, "memory"):
        print(memory_over_time())


if __name__ == "__main__":
    main()
