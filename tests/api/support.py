import subprocess
from textwrap import dedent

import psutil

from harness import THETA
from harness.waiting import eventually


def write(project, body, header="", name="job", mode="subagent"):
    return project.write(f"{name}.theta", f"---\nmode: {mode}\n{header}\n---\n{dedent(body)}")


def start(project, *arguments):
    """The `theta` command, in the background."""
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    process = subprocess.Popen([THETA, *arguments], cwd=project.dir, env=project.env, text=True, **pipes)
    project.enter_context(process)
    project.callback(process.kill)
    return process


def theta(project, *arguments, stdin):
    """The status, stdout and stderr of the `theta` command, with those bytes piped to it."""
    done = subprocess.run(
        [THETA, *arguments], cwd=project.dir, env=project.env, input=stdin, capture_output=True, timeout=120
    )
    return done.returncode, done.stdout.decode(), done.stderr.decode()


def python_of(pi):
    (python,) = (each for each in psutil.Process(pi.process.pid).children() if "theta_bridge" in each.cmdline())
    return python


def kill_python(pi):
    """Returns once Pi has reaped it, from when on a request starts a new one."""
    python = python_of(pi)
    python.kill()
    eventually(lambda: not python.is_running())
