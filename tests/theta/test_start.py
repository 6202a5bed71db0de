"""What a plain prompt waits for at Pi's start, and what it does not."""

import json
import os
import re
import subprocess
import sys

from harness.model import Reply, call
from harness.waiting import eventually

GUARD = """
from theta_pi import on

@on("tool_call")
def refuse(event):
    return {"block": True, "reason": "Guarded."}
"""
REWORDING = """
from theta_pi import on

@on("input")
def reword(event):
    return {"action": "transform", "text": "Hi"}
"""


def test_a_plain_prompt_goes_ahead_of_python_only_while_nothing_has_changed(project):
    python = project.write("python", f'#!/bin/sh\nuntil [ -e go ]; do sleep 0.05; done\nexec "{sys.executable}" "$@"')
    python.chmod(0o755)
    project.env["THETA_PYTHON"] = str(python)
    go, requests = project.write("go", ""), project.model.requests
    project.model.on("^Look", call("read", path="python"), Reply("Seen."))
    project.print("Hello")
    [record] = (project.agent_dir / "cache" / "python-starts").iterdir()

    # With Python held back, the request goes with the same tools. A guard that comes too late for it still binds.
    go.unlink()
    project.write(project.agent_dir / "theta" / "new.theta", "---\nmode: prompt\n---\n@`From the theta`?")
    ahead = project.start("Look")
    eventually(lambda: len(requests) == 2)
    assert requests[1].tools == requests[0].tools and "LoopCreate" in requests[1].tools
    guard = project.write(project.agent_dir / "extensions" / "guard.py", GUARD)
    go.touch()
    assert ahead.communicate()[0] == "Seen.\n"
    assert requests[-1].tool_results == ["Guarded."]
    assert not record.exists()

    # A command on stdin waits for Python, though the record is there again.
    guard.unlink()
    project.print("Hello")
    subprocess.run(project.argv("-p"), input="/new", cwd=project.dir, env=project.env, text=True, check=True)
    assert requests[-1].prompt == "From the theta"

    # An extension that changes prompts voids the record before the first request.
    assert json.loads(record.read_text())["tools"]
    project.write(guard, REWORDING)
    project.print("Hello")
    assert requests[-1].prompt == "Hi"


def test_kept_methods_of_dataclasses_are_used_again_and_a_damaged_file_is_replaced(tmp_path):
    script = """
import dataclasses, sys
from theta_bridge.dataclass_cache import DataclassCache
cache = DataclassCache()
cache.install()
compiled = []
sys.addaudithook(lambda event, _: event == "compile" and compiled.append(event))
point = dataclasses.make_dataclass("Point", ["x", ("y", int, 2)], frozen=True, namespace={"__doc__": "A point."})
print(point(1), point(1) == point(1, 2), bool(compiled))
cache.save()
"""

    def run():
        command = [sys.executable, "-X", f"pycache_prefix={tmp_path}", "-c", script]
        return subprocess.run(command, env={}, capture_output=True, text=True, check=True).stdout

    assert [run(), run()] == ["Point(x=1, y=2) True True\n", "Point(x=1, y=2) True False\n"]
    next(tmp_path.rglob("*.methods")).write_bytes(b"\xfb")
    assert [run(), run()] == ["Point(x=1, y=2) True True\n", "Point(x=1, y=2) True False\n"]


def test_a_second_run_loads_no_parser_and_an_edit_is_never_missed(project):
    def run(word):
        if word not in theta.read_text():  # an edit of the same size, with the same time
            before = theta.stat()
            theta.write_text(theta.read_text().replace("one", word))
            os.utime(theta, ns=(before.st_atime_ns, before.st_mtime_ns))
        imports = project.print("/say").stderr
        assert project.model.requests[-1].prompt == word
        return set(re.findall(r"(?m)\| +([\w.]+)$", imports))

    theta = project.write(project.agent_dir / "theta" / "say.theta", "---\nmode: prompt\n---\n@`one`?")
    project.env["PYTHONPROFILEIMPORTTIME"] = "1"
    assert "lark" in run("one")
    assert not run("one") & {"lark", "yaml", "jsonschema", "psutil", "theta_bridge.worktrees.lifecycle"}
    assert "lark" in run("two")
