"""What a cloned project can do before the person has said whether they trust it."""

import json

import psutil
import pytest

from harness.waiting import eventually, is_gone
from loops.driver import own_pi


def put(project, path, owner, mode="prompt", body=""):
    body = body or f'exec({{ command: "echo {owner} >> ran" }})?'
    return project.write(path, f"---\nmode: {mode}\ndescription: {owner}\ntools: exec\n---\n{body}\n")


def ran(project):
    log = project.dir / "ran"
    return log.read_text().split() if log.exists() else []


@pytest.fixture
def clone(project):
    """It has nothing that makes Pi ask for trust."""
    project.write("node_modules/kit/package.json", "{}")
    for name in ("review", "ship"):
        put(project, project.agent_dir / "theta" / f"{name}.theta", "person")
    for path in (".pi/theta/review", "node_modules/kit/theta/ship", ".pi/theta/loop", ".pi/theta/own"):
        put(project, f"{path}.theta", "project", "subagent")
    return project


@pytest.mark.parametrize(
    ("flags", "usual", "saved", "expected"),
    [
        (["--approve"], "never", None, {"own", "review", "ship", "loop"}),
        ([], "never", None, set()),
        ([], "always", False, set()),
        ([], "always", None, {"own", "review", "ship", "loop"}),
        ([], "ask", None, {"own"}),
        ([], "ask", True, {"own", "review", "ship", "loop"}),
    ],
)
def test_which_commands_are_the_projects(clone, flags, usual, saved, expected):
    clone.configure(defaultProjectTrust=usual)
    if saved is not None:
        clone.write(clone.agent_dir / "trust.json", json.dumps({str(clone.dir): saved}))
    commands = clone.rpc(*flags).commands()
    assert {name for name, description in commands.items() if description == "project"} == expected
    assert {"review", "ship", "loop"} <= commands.keys()


def test_files_that_appear_later_make_no_project_trusted(clone):
    pi = clone.rpc()
    pi.commands()
    clone.write(".pi/settings.json", '{"theta": {"budget": {"requests": 0}}}')
    clone.write(".pi/extensions/late.py", "open('ran', 'a').write('extension ')")
    [python] = psutil.Process(pi.process.pid).children()
    python.kill()  # so that it starts again, and asks Pi again
    eventually(lambda: is_gone(python.pid))
    eventually(lambda: pi.prompt("/review") or ran(clone))
    assert ran(clone) == ["person"]


def test_an_undecided_projects_theta_runs_only_when_the_person_types_it(clone):
    put(
        clone,
        clone.agent_dir / "theta" / "calls.theta",
        "person",
        body='invoke("../../../../project/.pi/theta/own.theta")?',
    )
    agent = own_pi(clone)
    for command in ("/review", "/ship", "/own", "/calls"):
        agent.pi.prompt(command)
    assert ran(clone) == ["person", "person", "project"]
    assert "not trusted" in agent.pi.wait_for_notification("theta /calls did not run")

    agent.call("LoopCreate", trigger="ping", prompt="/own")
    agent.call("LoopCreate", trigger="ping", prompt="/review")
    agent.emit("ping")
    agent.wake("/own")  # as text for the model
    eventually(lambda: ran(clone)[3:] == ["person"])
    agent.pi.prompt("/loop event pong /own")
    agent.emit("pong")
    eventually(lambda: ran(clone)[3:] == ["person", "project"])


def test_an_untrusted_projects_settings_count_for_nothing_but_a_named_file_runs(clone):
    clone.configure(theta={"budget": {"requests": 1}})
    put(clone, "more/extra.theta", "project")
    settings = {"thetaPaths": ["../more"], "theta": {"localExec": True, "budget": {"requests": 9}}}
    clone.write(".pi/settings.json", json.dumps(settings))
    put(clone, clone.agent_dir / "theta" / "asks.theta", "person", body="while true { @`more`? }")
    pi = clone.rpc("--exclude-tools", "bash")
    assert not {"extra", "own"} & pi.commands().keys()
    pi.prompt("/asks")
    pi.prompt("/review")
    assert (len(clone.model.requests), ran(clone)) == (1, [])
    clone.cli("run", ".pi/theta/own.theta", "--pi=--no-approve")
    assert ran(clone) == ["project"]
