import json
import os
import subprocess
import sys
from contextlib import nullcontext

import pytest

from harness import THETA
from harness.in_process import InProcess
from theta_bridge import cli
from theta_bridge.cli import eval as eval_command


class WithoutPi:
    """Stands in for the Pi that an eval starts. A run is over before `start` returns, so nothing can stop it."""

    def __init__(self, project):
        self._project = project

    def run(self, request):
        return InProcess(self._project).take(request)

    def start(self, request, receive, wants_steps=False):
        receive(self.run(request))
        return lambda: None


@pytest.fixture
def evaluate(project, monkeypatch, capsys):
    """`theta eval` in this process, on the backend that needs no Pi."""
    monkeypatch.chdir(project.dir)
    project.env["THETA_DEBUG"] = "1"
    for name in os.environ.keys() - project.env.keys():  # so that it is the same for an eval that `start` starts
        monkeypatch.delenv(name)
    for name, value in project.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(eval_command, "started_pi", lambda flags: nullcontext(WithoutPi(project)))

    def evaluate(*arguments):
        monkeypatch.setattr(sys, "argv", ["theta", "eval", *map(str, arguments)])
        try:
            status = cli.main()
        except SystemExit as ending:
            status = ending.code
        return subprocess.CompletedProcess(arguments, status, *capsys.readouterr())

    return evaluate


@pytest.fixture
def report(evaluate):
    """The JSON of an eval, and its notes."""

    def report(*arguments, status=0):
        done = evaluate(*arguments, "--format", "json")
        assert done.returncode == status, done.stderr
        return json.loads(done.stdout), done.stderr

    return report


@pytest.fixture
def double(project):
    """A theta that asks for twice a number, and four cases for it."""
    head = "---\nmode: subagent\nmodel: scripted/first\nparams:\n  n: integer\n---\n"
    project.write("double.theta", head + "@<integer>`double ${n}`?\n")
    cases = [{"arguments": {"n": n}, "expected": 2 * n} for n in range(1, 5)]
    project.write("cases.jsonl", "".join(json.dumps(case) + "\n" for case in cases))
    return "double.theta", "cases.jsonl"


@pytest.fixture
def start(project):
    """`theta eval`, in the background."""

    def start(*arguments):
        command = [THETA, "eval", *arguments]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        process = project.enter_context(subprocess.Popen(command, cwd=project.dir, env=project.env, text=True, **pipes))
        project.callback(process.kill)
        return process

    return start
