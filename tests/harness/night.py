"""A night's work on the sample backlog: a repository with a bare remote, a stand-in for `gh`, and scripted agents."""

from __future__ import annotations

import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

from . import ROOT
from .model import Reply, Request, Step, answer, call
from .project import Project

CHECK = "python3 -m unittest -q"
PROGRAM = ".pi/theta/backlog.theta"

# It keeps each call as a line of JSON, has one pull request at most, and takes its issues from a file.
_GH = """\
import json, pathlib, sys
folder, words = pathlib.Path(__file__).parent, sys.argv[1:]
log = folder / "calls"
earlier = [json.loads(line)["words"][:2] for line in log.read_text().splitlines()]
with log.open("a") as calls:
    print(json.dumps({"words": words, "stdin": sys.stdin.read() if "-" in words else ""}), file=calls)
if words[:2] == ["issue", "list"]:
    print((folder / "issues").read_text())
elif words[:2] == ["pr", "list"]:
    print('[{"number":1}]' if ["pr", "create"] in earlier else "[]")
else:
    print("https://example.com/shop/pull/1")
"""


def _edit(path: str, old: str, new: str) -> Reply:
    return call("edit", path=path, edits=[{"oldText": old, "newText": new}])


def says(text: str, outcome: str = "done") -> Reply:
    return answer({"outcome": outcome, "text": text})


# For each task, all that its agent replies.
_SCRIPTS: dict[str, list[Step]] = {
    "Show prices": [
        call("write", path="prices.py", content='def shown(cents):\n    return f"{cents / 100:.2f}"\n'),
        _edit("TODO.md", "- [ ] Round", "- [x] Round"),  # which is not its to tick
        says("I added `prices.shown`."),
    ],
    "Ship smaller": [
        says("From what amount should shipping be free?", "question"),
        _edit("basket.py", "= 5000", "= 4000"),
        _edit("test_basket.py", "4999", "3999"),
        says("Shipping is free from 40.00, and the test has the new limit."),
    ],
    "Accept a line": [
        _edit("basket.py", "price * quantity for price, quantity in", "line[0] for line in"),
        says("A line may now be a price alone."),
        _edit("basket.py", "line[0] for", "line[0] * (line[1:] or [1])[0] for"),
        says("I had dropped the quantities. They count again."),
    ],
    "Round totals": [
        _edit(
            "basket.py",
            "def shipping",
            "_exact = total\ntotal = lambda lines: round(_exact(lines) / 5) * 5\n\n\ndef shipping",
        ),
        says("Totals are rounded."),
        says("`test_total` expects 602, which no rounding to five can give.", "gave_up"),
    ],
}


def scripted_agent(request: Request) -> Step:
    """Replies as the agent of the task that its conversation began with. It repeats its last reply."""
    replies = next(replies for task, replies in _SCRIPTS.items() if task in request.texts("user")[0])
    return replies[min(len(request.texts("assistant")), len(replies) - 1)]


class Night:
    def __init__(self, project: Project) -> None:
        self.project, self.remote = project, project.home / "remote.git"
        self._gh, self._notices = project.home / "gh", project.home / "notices"
        shutil.copytree(ROOT / "examples" / "sample-backlog", project.dir, dirs_exist_ok=True)
        script = project.write(self._gh / "gh.py", _GH)  # a `#!` line cannot name a Python with a space in its path
        command = shlex.join([sys.executable, "-S", str(script)])
        project.write(self._gh / "gh", f'#!/bin/sh\nexec {command} "$@"\n').chmod(0o755)
        for log in (self._gh / "calls", self._notices):
            log.touch()
        project.env["PATH"] = f"{self._gh}{os.pathsep}{project.env['PATH']}"
        project.configure(theta={"notify": {"command": ["sh", "-c", 'cat >> "$0"', str(self._notices)]}})
        project.cli("new", "backlog", "--from", "backlog").check_returncode()
        self.git("init", "--quiet", "--bare", "--initial-branch=main", str(self.remote))
        self.git("init", "--quiet", "--initial-branch=main")
        self.identify()
        self.git("remote", "add", "origin", str(self.remote))
        self.git("add", ".")
        self.git("commit", "--quiet", "--message=Start")
        self.git("push", "--quiet", "origin", "main")

    def git(self, *words: str) -> str:
        folder, env = self.project.dir, self.project.env
        return subprocess.run(["git", *words], cwd=folder, env=env, check=True, capture_output=True, text=True).stdout

    def identify(self) -> None:
        self.git("config", "user.name", "Theta")
        self.git("config", "user.email", "theta@example.com")

    def open_issues(self, *issues: dict[str, object]) -> None:
        (self._gh / "issues").write_text(json.dumps(issues))

    def notices(self, event: str) -> list[dict[str, Any]]:
        return [notice for notice in _lines_of(self._notices) if notice["event"] == event]

    def pull_requests(self) -> list[tuple[str, str]]:
        """Each time that one was opened or updated: `create` or `edit`, and its body."""
        return [(each["words"][1], each["stdin"]) for each in _lines_of(self._gh / "calls") if each["stdin"]]


def _lines_of(log: Path) -> list[Any]:
    return [json.loads(line) for line in log.read_text().splitlines(keepends=True) if line.endswith("\n")]
