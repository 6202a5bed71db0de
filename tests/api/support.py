import subprocess
from textwrap import dedent

from harness import THETA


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
