"""What forks cost in text and time, and how fast a task graph is scheduled: in real Pi, with a scripted model."""

from __future__ import annotations

import json
import sys
from os.path import commonprefix
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

from harness.project import Project

MOST_UNCACHED, MOST_FORK_MS, MOST_GRAPH_SECONDS, MOST_GROWTH = 1.1, 5, 2, 1.5
ROUNDS = 3
STUDY = """
let scholar = agent { system: "You study.", tools: [read] }
scholar@`Study this. ${"The parser reads a token. ".repeat(4000)}`?
"""
TEN_FORKS = STUDY + "par for n in range(0, 10) { scholar.fork()@`Question ${n}`? }.oks().length"
# A fork gets its conversation at its first query, so that query is set against its second.
TIMED_FORKS = (
    STUDY
    + """
let mut forks: array<Agent> = []
let start = now()
for _ in range(0, 100) { forks = [...forks, scholar.fork()] }
let made = now() - start
let mut opening: number = 0
for fork in forks {
  let before = now()
  fork@`First question`?
  let between = now()
  fork@`Second question`?
  opening += between - before - (now() - between)
}
[made, made + opening]
"""
)
# Each task needs two earlier ones, and has one step for the journal to write.
GRAPH = """
let tasks = range(0, SIZE).map(n => { id: `t${n}`, needs: n == 0 ? [] : [`t${n - 1}`, `t${(n / 2).floor()}`].unique() })
let start = now()
let done = par for task in tasks.reversed() key task.id after task.needs { now() }
[done.oks().length, now() - start]
"""


def value_of(project: Project, body: str) -> Any:
    project.model.requests.clear()
    project.write("job.theta", f"---\nmode: subagent\n---\n{body}")
    done = project.theta("run", "job.theta", "--quiet", "--format", "json")
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout)["value"]


def uncached_ratio(project: Project) -> float:
    """All the text that follows no earlier request's start, questions too, against the study's own request."""
    sent = [json.dumps([each.body.get("tools", []), *each.body["messages"]]) for each in project.model.requests]
    uncached = 0
    for number, request in enumerate(sent):
        starts = (commonprefix([request, earlier]) for earlier in sent[:number])  # noqa: RUF071 (texts, not paths)
        uncached += len(request) - max(map(len, starts), default=0)
    return uncached / len(sent[0])


def copies_of_study(project: Project, body: str) -> int:
    """How often the journal of a run holds it."""
    value_of(project, body)
    journal = max(project.agent_dir.glob("theta-runs/finished/*.jsonl"), key=lambda path: path.stat().st_mtime)
    return journal.read_text().count("The parser reads a token. ") // 4000


def graph_seconds(project: Project, size: int) -> float:
    runs = [value_of(project, GRAPH.replace("SIZE", str(size))) for _ in range(ROUNDS)]
    assert all(done == size for done, _ in runs)
    return median(ms for _, ms in runs) / 1000


def main() -> int:
    with TemporaryDirectory() as scratch, Project(Path(scratch)) as project:
        alone, forked = copies_of_study(project, STUDY + "1"), copies_of_study(project, TEN_FORKS)
        assert len(project.model.requests) == 11
        ratio = uncached_ratio(project)
        timings = [value_of(project, TIMED_FORKS) for _ in range(ROUNDS)]
        made, opened = (median(column) / 100 for column in zip(*timings, strict=True))
        small, large = graph_seconds(project, 5000), graph_seconds(project, 20_000)
    growth = large / small / 4
    print(f"Ten forks: {ratio:.3f} times the study as uncached text; the target is {MOST_UNCACHED}.")
    print(f"Copies of the study in the journal: {forked} with ten forks, and {alone} with none.")
    print(f"A fork: {made:.2f} ms, and {opened:.2f} ms with its conversation; the target is {MOST_FORK_MS} ms.")
    print(f"A graph of 5,000 tasks: {small:.2f} s; the target is {MOST_GRAPH_SECONDS} s.")
    print(f"One of 20,000: {large:.2f} s, which is {growth:.2f} times as much a task; the target is {MOST_GROWTH}.")
    is_fast = max(made, opened) < MOST_FORK_MS and small < MOST_GRAPH_SECONDS and growth <= MOST_GROWTH
    return int(not (is_fast and ratio <= MOST_UNCACHED and forked == alone))


if __name__ == "__main__":
    sys.exit(main())
