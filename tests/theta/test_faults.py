"""When the model or a process fails, the person is told, Pi stays usable, and no process is left."""

import json
import shlex
import signal

import psutil
import pytest

from harness.model import Reply, call, slowly
from harness.project import PI, Project
from harness.shared import SharedPi
from harness.waiting import eventually, is_gone

# Waits on the model, on two commands and on an endless loop, which starts late so as not to slow the rest.
BUSY = """
    subagent fn asks() { @`hangs` }
    subagent fn runs() { @`runs` }
    fn works() {
      exec({ command: "until test -s bash.pid; do sleep 0.05; done" })?
      par for spins in [true, false] {
        while spins { let _ = 1 }
        exec({ command: "trap '' TERM; echo $$ > exec.pid; sleep 300" })
      }
    }
    par for n in range(0, 3) { match n { 0 => asks(), 1 => runs(), _ => works() } }
"""


@pytest.fixture(scope="module")
def shared_pi(tmp_path_factory):
    with Project(tmp_path_factory.mktemp("faults")) as project:
        shared = SharedPi(project)
        project.configure(compaction={"enabled": False})
        project.flow("busy", BUSY, tools="bash, exec")
        yield shared


def script_commands(project):
    """Has the model keep BUSY waiting. Gives a function that waits for its two commands, and gives their pids."""
    project.model.on("hangs", slowly(300, "late"))
    project.model.on("runs", call("bash", command="echo $$ > bash.pid; exec sleep 300"))
    files = [project.write(name, "") for name in ("bash.pid", "exec.pid")]
    return lambda: [int(eventually(file.read_text)) for file in files]


@pytest.fixture
def busy(project, theta):
    theta("busy", BUSY, tools="bash, exec")
    return script_commands(project)


def python_of(process):
    return next(child for child in psutil.Process(process.pid).children() if "theta_bridge" in child.cmdline())


def test_every_way_in_which_a_reply_can_fail(shared):
    replies = {
        "cut": Reply("half a", is_cut=True),
        "limited": Reply("slow down", status=429),
        "broken": Reply("oops", status=500),
        "long": Reply("and so on", finish="length"),
        "filtered": Reply("", finish="content_filter"),
        "overflows": Reply("This model's maximum context length is 8 tokens. You gave 9 tokens.", status=400),
        "empty": Reply(""),
    }
    for prompt, reply in replies.items():
        shared.model.on(f"^{prompt}$", reply)
    body = f"""
        fn all() {{
          let mut kinds: array<string> = []
          for prompt in {json.dumps([*replies, "usable"])} {{
            kinds = kinds.append(match @`${{prompt}}` {{ Ok(text) => text, Err(e) => e.kind }})
          }}
          kinds
        }}
        subagent fn apart() {{ all() }}
        [all(), apart()?]
    """
    kinds = ["transport", "transport", "transport", "context_overflow", "transport", "context_overflow", "", "ok"]
    assert json.loads(shared.run(body)) == [kinds, kinds]


def test_abort_stops_everything(shared):
    pi, busy = shared.pi, script_commands(shared.project)
    running = pi.send("prompt", message="/busy")
    commands = busy()
    pi.ask("abort")
    pi.response(running)
    assert pi.wait_for_notification("theta /busy").startswith("theta /busy cancelled")
    eventually(lambda: all(map(is_gone, commands)))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_stops_everything(project, busy, number):
    pi = project.start("/busy")
    processes = [*busy(), python_of(pi).pid]
    pi.send_signal(number)
    _, stderr = pi.communicate(timeout=90)
    assert (pi.returncode, stderr.split("\n")[0]) == (128 + number, "theta /busy cancelled")
    eventually(lambda: all(map(is_gone, processes)))


def test_python_and_its_commands_end_when_pi_is_killed(project, busy):
    pi = project.start("/busy")
    of_pi, of_python = busy()
    python = python_of(pi).pid
    pi.kill()
    psutil.Process(of_pi).kill()  # Pi's own child, which only a living Pi could have ended
    eventually(lambda: is_gone(python) and is_gone(of_python))


@pytest.mark.parametrize(
    ("number", "words"), [(signal.SIGKILL, "ended with SIGKILL"), (signal.SIGSTOP, "stopped answering")]
)
def test_pi_outlives_python(shared, number, words):
    pi, busy = shared.pi, script_commands(shared.project)
    running = pi.send("prompt", message="/busy")
    processes = [*busy(), (python := python_of(pi.process)).pid]
    python.send_signal(number)
    if number == signal.SIGSTOP:
        pi.ask("abort")
    pi.response(running)
    pi.wait_for_notification(words)
    eventually(lambda: all(map(is_gone, processes)))
    assert shared.run("@`hello`") == "ok"


def test_a_theta_can_start_another_pi(shared):
    shared.theta("inner", '"from " + @`hello`?', "subagent")
    command = json.dumps(shlex.join([PI, "--no-session", "-p", "/inner"]), ensure_ascii=False)
    assert shared.run(f"bash({{ command: {command} }})", tools="bash").strip() == "from ok"
