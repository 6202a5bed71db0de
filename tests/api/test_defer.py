"""What a stopped run has deferred, in real Pi."""

import signal

import pytest

from api.support import start, write
from harness.model import Reply
from harness.waiting import eventually, is_gone
from theta_pi import ThetaError

ENDLESS = 'defer { exec({ command: "echo $$ > pid; exec sleep 100" })? }\n@`work`?'


def cleaner(project):
    """The id of the deferred command's process, once it runs."""
    path = project.dir / "pid"
    return int(eventually(lambda: path.exists() and path.read_text()))


def test_a_second_ctrl_c_ends_it_and_a_resume_then_needs_consent(here, pi):
    write(here, ENDLESS.replace("exec sleep", "test -e go || exec sleep"), "tools: exec")
    here.model.on("work", Reply(delay=120), "done")
    process = start(here, "run", "job.theta")
    eventually(lambda: here.model.requests)
    process.send_signal(signal.SIGINT)
    pid = cleaner(here)
    process.send_signal(signal.SIGINT)
    assert process.wait(8) == 130  # before its ten seconds are over
    assert is_gone(pid)

    run = process.stderr.read().split()[-1]
    with pytest.raises(ThetaError, match=r"A `defer` has run already.*\n.*job.theta:5"):
        pi.resume(run)
    here.write("go", "")
    assert pi.resume(run, redo=True).value == "done" and cleaner(here) != pid


def test_esc_gives_it_time_and_a_second_esc_ends_it(here):
    slow = ENDLESS.replace("echo $$", "sleep 2.5; echo $$")  # longer than a silent Python is borne with
    here.write(here.agent_dir / "theta" / "job.theta", f"---\nmode: subagent\ntools: exec\n---\n{slow}")
    here.model.on("work", Reply(delay=120))
    pi = here.terminal()
    pi.enter("/job")
    eventually(lambda: here.model.requests)
    pi.press("Escape")
    pid = cleaner(here)
    pi.press("Escape")
    eventually(lambda: is_gone(pid), pi.screen)
    assert "Python" not in pi.wait_for("theta /job cancelled")
