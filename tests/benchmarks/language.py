"""Times the array methods, maps and appends on 100,000 elements.

Run `scripts/benchmark language`. It fails if one takes half a second. Each figure is the best of three whole runs,
with compiling and with building the input.
"""

from __future__ import annotations

import sys
from pathlib import Path
from time import process_time

import anyio

from theta_interp.check.workspace import Workspace
from theta_interp.host import Host
from theta_interp.run import run
from theta_interp.values import Ok

SIZE = 100_000
MOST_SECONDS = 0.5
ROUNDS = 3

HEAD = f"""\
---
mode: prompt
---
schema Row {{ id: integer, rank: integer }}
schema Basket {{ items: array<integer> }}
let size = {SIZE}
"""
# 7919 and the size share no factor, so the ranks are the ids in another order.
ROWS = "let rows = range(0, size).map(id => Row { id, rank: id * 7919 % size })\n"

# Each program, with the value that shows it did the work.
PROGRAMS = {
    "map": (ROWS + "rows.map(row => Row { ...row, rank: row.id + 1 })[size - 1].rank", SIZE),
    "filter": (ROWS + "rows.filter(row => row.rank % 2 == 0).length", SIZE // 2),
    "sortedBy": (ROWS + "rows.sortedBy(row => row.rank)[7919].id", 1),
    "set on a map": (
        """
        let mut seen: map<string, integer> = {}
        for n in range(0, size) { seen = seen.set(`key ${n}`, n) }
        seen.length
        """,
        SIZE,
    ),
    "append through a fn": (
        """
        fn add(items: array<integer>, n: integer): array<integer> { items.append(n) }
        let mut items: array<integer> = []
        for n in range(0, size) { items = add(items, n) }
        items.length
        """,
        SIZE,
    ),
    "append through a field": (
        """
        let mut basket = Basket { items: [] }
        for n in range(0, size) { basket = Basket { items: basket.items.append(n) } }
        basket.items.length
        """,
        SIZE,
    ),
}


def seconds_to_run(source: str, expected: int) -> float:
    module = Workspace(read=lambda _: (HEAD + source).encode()).check(Path("benchmark.theta").absolute())
    if errors := module.errors():
        sys.exit(f"the program has an error: {errors[0].message}")
    start = process_time()
    ending = anyio.run(run, module, {}, Host(), Path.cwd())
    elapsed = process_time() - start
    if not isinstance(ending, Ok) or ending.value != expected:
        sys.exit(f"the program gave {ending}, not {expected}")
    return elapsed


def main() -> int:
    missed = False
    for name, (source, expected) in PROGRAMS.items():
        seconds = min(seconds_to_run(source, expected) for _ in range(ROUNDS))
        print(f"{name:<24}{seconds * 1000:>6.0f} ms")
        missed |= seconds >= MOST_SECONDS
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
