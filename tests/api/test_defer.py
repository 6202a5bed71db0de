"""What a stopped run has deferred, in real Pi."""

import re
import signal

import pytest

from api.support import start, write
from harness.model import Reply
from harness.waiting import eventually, is_gone

ENDLESS = 'defer { exec({ command: "echo $$ > pid; exec sleep 300" })? }\n@`work`?'


def cleaner(project):
    """The id of the deferred command's process, once it runs."""
    path = project.dir / "pid"
    return int(eventually(lambda: path.exists() and path.read_text()))


@pytest.fixture(autouse=True)
def endless_cleanup(project):
    """Gives `defer` ten minutes for its ten seconds, so that only the person can end it."""
    patch = "from theta_interp import limits\nlimits.CLEANUP_SECONDS = 600"
    project.env["PYTHONPATH"] = str(project.write(project.home / "sitecustomize.py", patch).parent)


def test_a_second_ctrl_c_ends_it_and_a_resume_then_needs_consent(project, engine):
    write(project, ENDLESS.replace("exec sleep", "test -e go || exec sleep"), "tools: exec")
    project.model.on("work", Reply(delay=120), "done")
    process = start(project, "run", "job.theta")
    eventually(lambda: project.model.requests)
    process.send_signal(signal.SIGINT)
    pid = cleaner(project)
    process.send_signal(signal.SIGINT)
    assert process.wait(90) == 130
    assert is_gone(pid)

    run = process.stderr.read().split()[-1]
    assert re.search(r"A `defer` has run already.*\n.*job.theta:5", engine.cli("resume", run).stderr)
    project.write("go", "")
    assert engine.cli("resume", run, "--redo").stdout == "done\n" and cleaner(project) != pid


def test_esc_gives_it_time_and_a_second_esc_ends_it(project):
    slow = ENDLESS.replace("echo $$", "sleep 5.5; echo $$")  # the shim ends a Python that is silent for five seconds
    write(project, slow, "tools: exec", f"{project.agent_dir}/theta/job")
    project.model.on("work", Reply(delay=120))
    pi = project.terminal()
    pi.enter("/job")
    eventually(lambda: project.model.requests)
    pi.press("Escape")
    pid = cleaner(project)
    pi.press("Escape")
    eventually(lambda: is_gone(pid), pi.screen)
    assert "Python" not in pi.wait_for("theta /job cancelled")
