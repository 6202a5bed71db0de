import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from harness.project import PI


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
        env = project.env | {"PATH": f"{Path(PI).parent}{os.pathsep}{project.env['PATH']}"}
        command = [str(Path(sys.executable).with_name("theta")), "eval", *arguments]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        process = project.enter_context(subprocess.Popen(command, cwd=project.dir, env=env, text=True, **pipes))
        project.callback(process.kill)
        return process

    return start
