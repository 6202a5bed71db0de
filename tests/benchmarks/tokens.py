"""What the package adds to the text that a provider is paid to read, in characters.

Run `scripts/benchmark tokens`. It fails if a ratio is over its target.
"""

from __future__ import annotations

import json
import sys
from os.path import commonprefix
from pathlib import Path
from tempfile import TemporaryDirectory

from harness.model import Request, answer
from harness.project import Project

CHAT_TARGET, UNCACHED_TARGET = 1.35, 1.3
TRIAGE = """
schema Triage { area: string, is_bug: boolean }
for n in range(0, 6) {
  let report = `Report ${n}: ${"The export stops halfway. ".repeat(700)}`
  let _triage: Triage = @`Triage this. ${report}`?
  let _days: integer = @`Estimate the days that it needs.`?
  @`Write a reply.`?
}
"""


def sent_text(request: Request) -> str:
    """In the order in which a provider caches it."""
    return json.dumps([request.body.get("tools", []), *request.body["messages"]])


def requests_for(project: Project, prompt: str, *flags: str) -> list[str]:
    project.model.requests.clear()
    done = project.print(prompt, *flags)
    assert done.returncode == 0, done.stderr
    return [sent_text(request) for request in project.model.requests]


def uncached_ratio(project: Project, mode: str) -> float:
    """The longest request is the floor, since each part of it has to be read once."""
    project.write("triage.theta", f"---\nmode: {mode}\ntools: read\n---{TRIAGE}")
    project.model.on("Triage", answer({"area": "export", "is_bug": True}))
    project.model.on("Estimate", answer(2))
    requests = requests_for(project, "/triage", "--theta", str(project.dir))
    uncached = 0
    for number, request in enumerate(requests):
        starts = (commonprefix([request, earlier]) for earlier in requests[:number])  # noqa: RUF071 (texts, not paths)
        uncached += len(request) - max(map(len, starts), default=0)
    return uncached / max(map(len, requests))


def chat_ratio(project: Project) -> float:
    (with_package,) = requests_for(project, "Hello")
    project.configure(packages=[])
    (alone,) = requests_for(project, "Hello")
    return len(with_package) / len(alone)


def main() -> int:
    with TemporaryDirectory() as folder, Project(Path(folder)) as project:
        rows = [
            ("uncached text in prompt mode", uncached_ratio(project, "prompt"), UNCACHED_TARGET),
            ("uncached text in subagent mode", uncached_ratio(project, "subagent"), UNCACHED_TARGET),
            ("a plain chat request", chat_ratio(project), CHAT_TARGET),
        ]
    for title, ratio, target in rows:
        print(f"{title}: {ratio:.2f} times (target {target})")
    return int(any(ratio > target for _, ratio, target in rows))


if __name__ == "__main__":
    sys.exit(main())
