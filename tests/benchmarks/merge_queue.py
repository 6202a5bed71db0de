"""How many checks lanes wait for, when they all finish at once.

As with any real test suite, a check takes longer than the lanes need to make their commits.
"""

from __future__ import annotations

import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import anyio

from theta_bridge.worktrees import Process
from theta_bridge.worktrees.lifecycle import Trees
from theta_bridge.worktrees.local import run_locally
from theta_interp.effects.tools import Output
from theta_interp.effects.trees import Merge, Worktree

# The number of lanes, those that break the check, and the most checks that they may take.
CASES = [(16, [], 3), *((16, [bad], 9) for bad in (0, 7, 15)), (200, [], None), (200, [99], None)]
CASES += [(200, list(range(5, 200, 20)), None)]
START = "git init -qb main; git config user.name Theta; git config user.email theta@example.com; git commit -qm Start"


async def count_checks(folder: Path, lanes: int, bad: list[int]) -> int:
    repository, trees, checks = folder / "repository", Trees(folder / "trees" / "run", print), 0
    repository.mkdir()
    subprocess.run(f"{START} --allow-empty", shell=True, cwd=repository, check=True)
    statuses, slots, waiting = {}, anyio.Semaphore(8), set()

    async def run(process: Process) -> Output:
        nonlocal checks
        checks += process.is_programs
        while process.is_programs and len(waiting) < lanes:
            await anyio.sleep(0.1)
        async with slots:
            return await run_locally(replace(process, access=None))  # a sandbox changes no count

    async def merge(number: int, path: str) -> None:
        Path(path, f"{'bad' if number in bad else 'good'}-{number}").touch()
        request = Merge(path, "Change", "! ls bad-*")
        merged = await trees.merge(run, repository, request, str(number), lambda doing: waiting.add(number))
        statuses[number] = merged.status

    paths = [(await trees.create(run, repository, Worktree())).path for _ in range(lanes)]
    async with anyio.create_task_group() as tasks:
        for number, path in enumerate(paths):
            tasks.start_soon(merge, number, path)
    assert sorted(number for number, status in statuses.items() if status != "merged") == bad
    return checks


def main() -> int:
    has_missed = False
    for lanes, bad, most in CASES:
        if sys.argv[1:] and str(lanes) not in sys.argv[1:]:
            continue
        with TemporaryDirectory() as scratch:
            checks = anyio.run(count_checks, Path(scratch).resolve(), lanes, bad)
        has_missed |= most is not None and checks > most
        verdict = "" if most is None else f"  (target: at most {most}, {'met' if checks <= most else 'MISSED'})"
        where = f" (lane {bad[0] + 1})" if len(bad) == 1 else ""
        print(f"{lanes:3} lanes, {len(bad):2} bad{where:11} {checks:3} checks{verdict}", flush=True)
    return int(has_missed)


if __name__ == "__main__":
    sys.exit(main())
