"""What `theta eval` adds to its runs: 1,000 of them in real Pi, against a scripted model that answers at once."""

from __future__ import annotations

import argparse
import json
import resource
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from harness.model import answer
from harness.project import Project

MOST_SECONDS_A_RUN = 0.02


def timed(project: Project, cases: int, *flags: str) -> tuple[float, float]:
    """The seconds of the whole command, by the clock and on the processor. The model's are in the first alone."""
    lines = (json.dumps({"arguments": {"n": n}, "expected": 1}) for n in range(cases))
    project.write("cases.jsonl", "\n".join(lines))
    started, before = time.perf_counter(), processor_seconds()
    done = project.theta("eval", "worker.theta", "cases.jsonl", "--format", "json", *flags)
    seconds = time.perf_counter() - started, processor_seconds() - before
    assert done.returncode == 0, done.stderr
    variant = json.loads(done.stdout)["variants"][0]
    assert (variant["score"], len(variant["runs"])) == (1, cases)
    return seconds


def processor_seconds() -> float:
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def measure(mode: str, runs: int) -> dict[str, tuple[float, float]]:
    with TemporaryDirectory() as scratch, Project(Path(scratch)) as project:
        project.write("worker.theta", f"---\nmode: {mode}\nparams:\n  n: integer\n---\n@<integer>`number ${{n}}`?\n")
        project.model.on("^number", answer(1))
        timed(project, 1)  # fills Pi's caches
        seconds = {
            "1 run": timed(project, 1, "--fresh"),
            f"{runs:,} runs": timed(project, runs, "--fresh"),
            f"{runs:,} kept runs": timed(project, runs),
        }
        assert len(project.model.requests) == runs + 2
        return seconds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--mode", choices=("subagent", "prompt"), default="subagent")
    arguments = parser.parse_args()
    rounds = [measure(arguments.mode, arguments.runs) for _ in range(arguments.rounds)]
    for name in rounds[0]:
        clock, processor = (median(each[name][column] for each in rounds) for column in (0, 1))
        print(f"{name:>16}  {clock:6.2f} s by the clock  {processor:6.2f} s on the processor")
    added = median(each[f"{arguments.runs:,} runs"][0] - each["1 run"][0] for each in rounds)
    most = arguments.runs * MOST_SECONDS_A_RUN
    print(f"The runs add {added:.1f} s; the target is under {most:g} s.")
    return int(added >= most)


if __name__ == "__main__":
    sys.exit(main())
