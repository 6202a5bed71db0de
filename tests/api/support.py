import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from textwrap import dedent

import psutil

from harness.waiting import eventually, is_gone

THETA = str(Path(sys.executable).with_name("theta"))


def write(project, body, header="", name="job", mode="subagent"):
    return project.write(f"{name}.theta", f"---\nmode: {mode}\n{header}\n---\n{dedent(body)}")


def start(project, *arguments):
    """The `theta` command, in the background."""
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    process = project.enter_context(subprocess.Popen([THETA, *arguments], text=True, **pipes))
    project.callback(process.kill)
    return process


def theta(*arguments, stdin=b""):
    """The status, stdout and stderr of the `theta` command."""
    done = subprocess.run([THETA, *arguments], input=stdin, capture_output=True, timeout=120)
    return done.returncode, done.stdout.decode(), done.stderr.decode()


def kill(process):
    """With all that it has started, at once, as in a power cut."""
    family = [parent := psutil.Process(process.pid), *parent.children(recursive=True)]
    for number in (signal.SIGSTOP, signal.SIGKILL):
        for member in family:
            with suppress(psutil.NoSuchProcess):
                member.send_signal(number)
    eventually(lambda: all(is_gone(member.pid) for member in family))
