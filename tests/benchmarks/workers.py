"""Measures remote calls, with a real Temporal server, real workers and a scripted model, all on this machine.

Run `scripts/benchmark workers`. It fails if a call with no files adds 150 ms, if four workers do less than 3.5 times
the work of one, or if 1,000 lanes are not in flight at once.
"""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from queue import SimpleQueue
from statistics import median
from tempfile import TemporaryDirectory

import psutil

from harness.cluster import Cluster, Process, has_server
from harness.model import slowly
from harness.project import Project
from harness.waiting import eventually
from theta_bridge.client import PiProcess
from theta_bridge.messages import Conditions, Event, RunOutcome, RunRequest

MOST_ADDED_MS, LEAST_GAIN, LANES = 150, 3.5, 1000
SLOTS, MODEL_SECONDS, FILES = 2, 8, 1000
PROGRAM = """
    ---
    mode: subagent
    tools: exec
    params:
      prompt: string
      calls: integer
      width: integer
    ---
    subagent fn work(prompt: string, n: integer): string {
      if prompt == "Change" {
        exec({ command: `echo ${n} >> file-${n}` })?
      }
      @`${prompt}`?
    }
    let times = par for n in range(0, calls) max width {
      let start = now()
      work(prompt, n)?
      now() - start
    }
    times.map(time => time ?? -1)
"""


class Bench:
    def __init__(self, project: Project, pi: PiProcess, server: Process, workers: list[Process]) -> None:
        self.project, self.pi, self.workers = project, pi, workers
        self._server = server
        others = [process.popen.pid for process in (server, *workers)]
        (self._caller,) = (each for each in psutil.Process().children() if each.pid not in others)  # Pi

    def request(self, queue: str | None, prompt: str, calls: int, width: int) -> RunRequest:
        arguments = {"prompt": prompt, "calls": calls, "width": width}
        theta = str(self.project.dir / "bench.theta")
        return RunRequest(theta=theta, arguments=arguments, conditions=Conditions(queue=queue))

    def run(self, queue: str | None, prompt: str, calls: int, width: int = LANES) -> RunOutcome:
        return checked(self.pi.run(self.request(queue, prompt, calls, width)))

    @contextmanager
    def cpu(self, title: str, units: float) -> Iterator[None]:
        parties = {
            "server": [psutil.Process(self._server.popen.pid)],
            "caller": [self._caller],
            "workers": [psutil.Process(worker.popen.pid) for worker in self.workers],
        }
        before = {name: cpu_ms(processes) for name, processes in parties.items()}
        yield
        used = (f"{name} {(cpu_ms(processes) - before[name]) / units:.1f} ms" for name, processes in parties.items())
        print(f"CPU for {title}: {', '.join(used)}")


def cpu_ms(roots: list[psutil.Process]) -> float:
    """With that of the processes which they have started."""
    return 1000 * sum(sum(each.cpu_times()[:4]) for root in roots for each in (root, *root.children(recursive=True)))


def checked(outcome: RunOutcome) -> RunOutcome:
    assert outcome.state == "finished" and not outcome.failed_lanes, outcome.report
    return outcome


def added_ms(bench: Bench, prompt: str, calls: int) -> float:
    bench.run("one", prompt, 3, 1)
    here = median(bench.run(None, prompt, calls, 1).value)
    with bench.cpu("each call, one at a time", calls):
        there = median(bench.run("one", prompt, calls, 1).value)
    print(f"  a call takes {here:.0f} ms here and {there:.0f} ms on a worker: {there - here:.0f} ms more")
    return float(there - here)


def gain(bench: Bench) -> float:
    calls = 4 * SLOTS * 2
    bench.run("four", "Hello", calls)
    one, four = (bench.run(queue, "Think", calls).seconds for queue in ("one", "four"))
    print(f"{calls} calls of {MODEL_SECONDS} s: {one:.1f} s on one worker, {four:.1f} s on four ({one / four:.2f}x)")
    return one / four


def lanes_in_flight(bench: Bench) -> None:
    """The model answers nobody until every call has been sent."""
    release, inbox = threading.Event(), SimpleQueue[Event | RunOutcome]()
    bench.project.model.on("Hold", lambda _: release.wait(600) and "ok")
    with bench.cpu(f"each of {LANES:,} calls in flight", LANES):
        bench.pi.start(bench.request("four", "Hold", LANES, LANES), inbox.put)
        start = inbox.get()
        journal = bench.project.agent_dir / "theta-runs" / f"{start.text}.jsonl"
        eventually(lambda: journal.read_text().count('"event":"sent"') >= LANES + 4 * SLOTS, seconds=300)
        release.set()
        while not isinstance(outcome := inbox.get(), RunOutcome):
            pass
    print(f"  {checked(outcome).seconds:.1f} s in all: {LANES / outcome.seconds:.0f} calls a second")


def main() -> int:
    if not has_server():
        print("Temporal's `temporal` command is not installed; `scripts/demo --workers` installs it.", file=sys.stderr)
        return 1
    print(f"The load is {os.getloadavg()[0]:.1f}, on {os.cpu_count()} cores. Each worker has {SLOTS} slots.")
    with TemporaryDirectory() as scratch, Project(Path(scratch)) as project, Cluster(Path(scratch, "all")) as cluster:
        project.write("bench.theta", PROGRAM)
        project.model.on("Think", slowly(MODEL_SECONDS, "ok"))
        project.model.on("Ponder", slowly(20, "ok"))
        server = cluster.start_server()
        cluster.join(project)
        os.environ.update(project.env)
        with PiProcess(project.dir) as pi:
            bench = Bench(project, pi, server, [])
            bench.workers += cluster.start_workers(project, "one", "only", flags=("--slots", str(SLOTS)))
            added = added_ms(bench, "Hello", 50)
            bench.workers += cluster.start_workers(project, "four", *"abcd", flags=("--slots", str(SLOTS)))
            times = gain(bench)
            with bench.cpu("each second that a call runs", 20 * 4 * SLOTS):
                bench.run("four", "Ponder", 4 * SLOTS)
            lanes_in_flight(bench)
        print(f"With a repository of {FILES:,} files, of which each call changes one:")
        for number in range(FILES):
            project.write(f"file-{number}", f"{number}\n" * 500)
        cluster.share_files(project)
        with PiProcess(project.dir) as pi:
            added_ms(Bench(project, pi, server, bench.workers), "Change", 10)
        assert (project.dir / "file-9").read_text().count("9") == 502  # once here, and once on the worker
    return 0 if added < MOST_ADDED_MS and times >= LEAST_GAIN else 1


if __name__ == "__main__":
    sys.exit(main())
