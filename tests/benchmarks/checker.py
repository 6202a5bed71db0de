"""Times the parser and the checker on generated programs of 1,000 to 50,000 lines.

Run `scripts/benchmark checker`. It fails below 10,000 lines a second, or if ten times the lines take more than
twelve times as long.
"""

from __future__ import annotations

import gc
import sys
from itertools import count
from pathlib import Path
from statistics import mean
from time import process_time

from theta_interp.check.workspace import Workspace

LEAST_LINES_A_SECOND = 10_000
MOST_GROWTH = 12
SIZES = (10_000, 50_000)
ROUNDS = 3

HEAD = """\
---
mode: prompt
params:
  topic: string
tools: read, exec
---
enum Risk { Low, High }
"""
SECTION = """\

/// What the review of part # found.
schema Finding# {
  title: string,
  risk: Risk,
  lines as "lineNumbers": array<integer>,
  verdict: "keep" | "change",
}

subagent fn review#(path: string, rounds: integer): Finding# {
  let text = read({ path: path, limit: rounds * 100 })?
  let finding: Finding# = @`
    Review ${path} for ${topic}, in at most ${rounds} rounds:
    ${text.trim()}
  `?
  finding
}

fn score#(finding: Finding#): number {
  let mut total = 0.5
  for line, i in finding.lines {
    if finding.risk == Risk.High && line > 10 {
      total += line / (i + 1)
    } else if finding.verdict != "keep" {
      total -= 1
    }
  }
  total
}

// The files are reviewed four at a time.
let paths# = exec({ command: ["git", "ls-files", "part#"] })?.stdout.lines()
for outcome in par for path in paths# max 4 { review#(path, 3)? } {
  let note = match outcome {
    Ok(finding) => finding.title + ": " + score#(finding).toFixed(1),
    Err(QueryError { kind: "timeout" }) => "too slow",
    Err(error) => error.message,
  }
  @`Add this to the report: ${note}`?
}
"""
_runs = count()


def program(lines: int) -> bytes:
    sections = lines // SECTION.count("\n")
    return (HEAD + "".join(SECTION.replace("#", str(n)) for n in range(sections))).encode()


def seconds_to_check(data: bytes) -> float:
    path = Path(f"run-{next(_runs)}.theta")  # a new name each time, so that no parsed file is reused
    gc.collect()
    gc.freeze()  # what earlier runs left in the cache is no work of this one
    start = process_time()
    found = Workspace(read=lambda _: data).diagnostics([path])
    elapsed = process_time() - start
    if found:
        sys.exit(f"the generated program is not clean: {found[0].message}")
    return elapsed


def main() -> int:
    missed = False
    for size in SIZES:
        small, large = program(size // 10), program(size)
        # Ten small runs last as long as a large one, so other work on the machine disturbs both alike.
        rounds = [(mean(seconds_to_check(small) for _ in range(10)), seconds_to_check(large)) for _ in range(ROUNDS)]
        speeds = []
        for data, times in zip((small, large), zip(*rounds, strict=True), strict=True):
            lines = data.count(b"\n")
            speeds.append(lines / min(times))
            print(f"{lines:>7,} lines {min(times) * 1000:>7.0f} ms {speeds[-1]:>8,.0f} lines/s")
        growth = 10 * speeds[0] / speeds[1]
        print(f"Ten times the lines take {growth:.1f} times as long.")
        missed |= min(speeds) < LEAST_LINES_A_SECOND or growth > MOST_GROWTH
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
