"""What the sandbox adds to a command, in real Pi.

A subagent runs `true` many times, with `sandbox: true` and without. The second row gives each command a subagent, and
so a sandbox, of its own. Times are from the journal's first line to its last.
"""

from __future__ import annotations

import json
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from harness.project import Project

COMMANDS, SAMPLES = 100, 5
TARGET_MS = 15

HEADER = "---\nmode: subagent\ntools: bash\n---\n"
WORK = 'subagent fn work(n: integer) {\n  for i in range(0, n) { bash({ command: "true" })? }\n}\n'
ROWS = {
    "a command in a running sandbox": f"work({COMMANDS}) with {{ SETTINGS }}?",
    "a command in a new sandbox": f"for i in range(0, {COMMANDS}) {{ work(1) with {{ SETTINGS }}? }}",
}


def milliseconds(project: Project, body: str, settings: str) -> float:
    path = project.write("main.theta", HEADER + WORK + body.replace("SETTINGS", settings))
    done = project.theta("run", str(path))
    assert done.returncode == 0, done.stderr
    latest = max((project.agent_dir / "theta-runs").rglob("*.jsonl"), key=lambda path: path.stat().st_mtime)
    first, *_, last = (json.loads(line)["time"] for line in latest.read_text().splitlines())
    return float(last - first) * 1000 / COMMANDS


def main() -> int:
    worst = 0.0
    with TemporaryDirectory() as scratch, Project(Path(scratch)) as project:
        for name, body in ROWS.items():
            both = ('cwd: "."', "sandbox: true")
            pairs = [[milliseconds(project, body, settings) for settings in both] for _ in range(SAMPLES)]
            plain, confined = map(median, zip(*pairs, strict=True))
            print(f"{name}: {confined:.1f} ms, {plain:.1f} ms with none, {confined - plain:+.1f} ms")
            worst = max(worst, confined - plain)
    print(f"target: at most {TARGET_MS} ms more")
    return int(worst > TARGET_MS)


if __name__ == "__main__":
    sys.exit(main())
