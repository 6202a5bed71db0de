"""Measures, in real Pi, what 25 waiting loops cost Python, and what a monitor that prints a gigabyte costs.

Run `scripts/benchmark idle_loops`. It fails if the loops use more than 10 ms of CPU a minute, if all of Python
uses more than a thousandth of a core, or if a flood adds more than 20 MB to Python or to Pi.
"""

from __future__ import annotations

import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import psutil

from harness.model import call
from harness.project import Project
from harness.rpc import RpcPi

IDLE_SECONDS = 65  # two looks at the wall clock fall in it
MOST_LOOP_MS, MOST_PYTHON_MS = 10, 60  # of CPU in a minute
MOST_GROWTH_MB = 20
TRIGGERS = ("45m", "5h", "3d", "0 0 1 1 *", "event build:done", "event tool_execution_end")
FLOODS = {
    "lines of 80 bytes": f"yes {'x' * 79}",
    "lines of 2 bytes": "yes",
    "one endless line": "cat /dev/zero",
    "progress lines": """yes '{"progress":{"current":1,"total":2}}'""",
}


def cpu_ms(python: psutil.Process) -> tuple[float, float]:
    """The main thread's and all threads'. From Linux's scheduler, as the usual counters move in steps of 10 ms."""
    threads = Path(f"/proc/{python.pid}/task").iterdir()
    used = {int(thread.name): int((thread / "schedstat").read_text().split()[0]) / 1e6 for thread in threads}
    return used[python.pid], sum(used.values())


def idle(pi: RpcPi, python: psutil.Process) -> bool:
    for number in range(25):
        pi.prompt(f"/loop {TRIGGERS[number % len(TRIGGERS)]} task {number}")
    pi.wait_for_notification("Loop #25 created")
    time.sleep(2)
    before = cpu_ms(python)
    time.sleep(IDLE_SECONDS)
    loops, whole = ((new - old) * 60 / IDLE_SECONDS for old, new in zip(before, cpu_ms(python), strict=True))
    print(
        f"25 idle loops: {loops:.1f} ms of CPU a minute in the thread that runs them, {whole:.1f} ms in all of Python"
    )
    return loops <= MOST_LOOP_MS and whole <= MOST_PYTHON_MS


def flood(project: Project, pi: RpcPi, python: psutil.Process, name: str) -> bool:
    processes, done = (python, python.parent()), project.dir / name
    command = f"{FLOODS[name]} | head -c 1000000000; touch '{name}'"
    project.model.on(name, call("MonitorCreate", command=command, timeout=0), "ok")
    before = [process.memory_info().rss for process in processes]
    growth, answers, start = [0.0, 0.0], [], time.monotonic()
    pi.prompt(name)
    while not done.exists():
        time.sleep(0.1)
        answers.append(answer_ms(pi))
        now = [(process.memory_info().rss - old) / 1e6 for process, old in zip(processes, before, strict=True)]
        growth = list(map(max, growth, now))
    print(
        f"1 GB, {name}: {time.monotonic() - start:.1f} s; Python +{growth[0]:.1f} MB, Pi +{growth[1]:.1f} MB; "
        f"a command answers in {median(answers):.1f} ms"
    )
    return max(growth) <= MOST_GROWTH_MB


def answer_ms(pi: RpcPi) -> float:
    """The time of a command that goes through Pi to Python and back."""
    pi.records.clear()
    start = time.perf_counter()
    pi.send("prompt", message="/loop 5m")
    while not any(record["type"] == "response" for record in pi.records):
        time.sleep(0.0002)
    return (time.perf_counter() - start) * 1000


def main() -> int:
    with TemporaryDirectory() as scratch, Project(Path(scratch)) as project:
        pi = project.rpc()
        pi.prompt("hello")
        pi.wait_for(lambda record: record["type"] == "agent_settled")
        (python,) = psutil.Process(pi.process.pid).children()
        print(f"no flood: a command answers in {median(answer_ms(pi) for _ in range(50)):.1f} ms")
        passed = [flood(project, pi, python, name) for name in FLOODS]
        passed.append(idle(pi, python))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
