"""What a first query to another vendor's agent costs, against a scripted model that answers at once.

Each sample is a run with one query in a Pi that is up, after one that has let the agent set its files up. CPU and
memory are those of the processes that the query has started, when its request arrives.
"""

from __future__ import annotations

import json
import os
import sys
import time
from contextlib import suppress
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from unittest import mock

import psutil

import theta_pi
from harness import agents
from harness.model import Request
from harness.project import Project
from harness.waiting import eventually

SAMPLES = 3


def descendants() -> set[psutil.Process]:
    return {*psutil.Process().children(recursive=True)}


def measure(name: str, project: Project) -> list[float]:
    project.configure(theta={"agents": {name: agents.set_up(project, name)}})
    theta = project.write("ask.theta", f"---\nmode: subagent\nmodel: acp/{name}\ntools: read, edit, bash\n---\n@`Hi`?")
    samples: list[list[float]] = []

    def note(request: Request) -> str:
        cpu = memory = 0.0
        for process in descendants() - before:
            with suppress(psutil.NoSuchProcess):
                cpu += sum(process.cpu_times()[:2])
                memory += process.memory_info().rss / 1e6
        samples.append([cpu, memory, len(json.dumps(request.body["wire"])) / 1000])
        return "ok"

    project.model.on("Hi", note)
    with mock.patch.dict(os.environ, project.env, clear=True), theta_pi.Pi(project.dir) as pi:
        before = descendants()
        for _ in range(SAMPLES + 1):
            started = time.monotonic()
            outcome = pi.run(theta)
            assert outcome.value == "ok", outcome.error
            samples[-1].append(time.monotonic() - started)
            eventually(lambda: len(descendants() - before) <= 1)  # the supervisor stays
    return [median(column) for column in zip(*samples[1:], strict=True)]


def main() -> None:
    for name in filter(agents.install, sys.argv[1:] or agents.PACKAGES):
        with agents.private_network(), TemporaryDirectory() as scratch, Project(Path(scratch)) as project:
            cpu, memory, size, seconds = measure(name, project)
        print(f"{name:9} {seconds:4.1f} s, {cpu:4.1f} s of CPU, {memory:4.0f} MB, a request of {size:3.0f} kB")


if __name__ == "__main__":
    main()
