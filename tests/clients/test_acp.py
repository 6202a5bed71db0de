"""Other vendors' agents, with a scripted one that can also misbehave. The tests share one Pi."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import psutil
import pytest

import theta_pi
from harness.project import Project
from harness.waiting import eventually, is_gone
from theta_bridge import orders

AGENT = str(Path(__file__).with_name("scripted_agent.py"))
GUARD = """
pi.on("tool_call", ({ input }) => {
  if (JSON.stringify(input).includes("forbidden")) return { block: true, reason: "the guard says no" };
});
"""


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with Project(tmp_path_factory.mktemp("acp")) as project:
        log = project.write(project.home / "state" / "log", "")

        def scripted(*fault, **more):
            return {"command": sys.executable, "args": ["-IS", AGENT, str(log), *fault], "state": ["~/state"], **more}

        agents = {
            "mock": scripted(),
            "gemini": scripted(mode="ask"),
            "no-fork": scripted("no-fork"),
            "logged-out": scripted("logged-out"),
            "impatient": scripted(silence=1),
            "mute": {"command": "sleep", "args": ["600"], "silence": 0.2},
            "chatty": {"command": "echo", "args": ["Usage: chatty"]},
            **{name: {"command": "no-such-program"} for name in ("claude", "codex", "opencode")},
        }
        project.configure(theta={"agents": agents})
        project.extension(GUARD)
        project.write(project.home / ".ssh" / "id", "a private key")
        with mock.patch.dict(os.environ, project.env | {"OTHER_API_KEY": "a secret"}):
            pi = project.enter_context(theta_pi.Pi(project.dir))
        yield project, pi, log


@pytest.fixture
def world(shared):
    project, pi, log = shared
    log.write_text("")
    events = []

    def run(body, *scripts, header="", model="acp/mock", on_event=id):
        """The theta has the prompts that hold the scripts as `prompts`."""
        text = f"---\nmode: subagent\nmodel: {model}\nparams:\n  prompts: array<string>\n{header}\n---\n{body}"
        prompts = [f"Please\nDO {json.dumps(script)}" for script in scripts]
        events.clear()

        def hear(event):
            events.append(event)
            on_event(event)

        return pi.run(project.write("main.theta", text), {"prompts": prompts}, on_event=hear)

    def ask(*script, **options):
        return run("@`${prompts[0]}`?", script, **options)

    def received(method=None):
        messages = map(json.loads, log.read_text().splitlines())
        return [each for each in messages if method in (None, each.get("method"))]

    def prompts():
        return ["".join(block["text"] for block in each["params"]["prompt"]) for each in received("session/prompt")]

    yield SimpleNamespace(project=project, events=events, pi=pi, run=run, ask=ask, received=received, prompts=prompts)
    eventually(lambda: all(is_gone(message["pid"]) for message in received()))


def bash(command):
    return ["ask", "execute", {"command": command}]


def test_an_agent_lasts_and_answers_through_a_tool(world):
    body = "let said = @`${prompts[0]}`?\nlet score: integer = @`${prompts[1]}`?\n[said, score]"
    wrong = [["cost", 0.25], ["call", "respond", {"value": "high"}]]
    outcome = world.run(body, [["cost", 0.5], ["say", "hello"]], wrong, header="system: Be brief.")
    assert outcome.value == ["hello", 7], outcome.error
    assert outcome.usage.cost == 0.75
    first, _, repair = world.prompts()
    assert "Be brief." in first and "integer" in repair
    assert len(world.received("initialize")) == len(world.received("session/new")) == 1
    assert world.received("session/set_mode")[0]["params"]["modeId"] == "ask"
    assert not world.project.model.requests


def test_text_is_never_a_command_of_the_agent(world):
    world.run("@`/logout\n${prompts[0]}`?", [["say", "ok"]])
    assert world.prompts()[0].startswith("The request is:\n/logout")


def test_requests_are_put_to_the_tools_and_the_guards(world):
    script = [bash("echo made > made.txt; echo ran"), bash("touch forbidden"), ["ask", "read", {"path": "made.txt"}]]
    outcome = world.ask(*script, ["ask", "fetch", {}], ["ask", "execute", {}], header="tools: [bash]")
    assert outcome.value == "ran" + "|reject_once" * 4, outcome.error
    assert (world.project.dir / "made.txt").exists() and not (world.project.dir / "forbidden").exists()
    journal = next(world.project.agent_dir.rglob(f"{outcome.id}.jsonl")).read_text()
    assert "the guard says no" in journal and world.received("session/prompt")[0]["params"]["sessionId"] in journal


def test_tools_that_it_lacks_are_served_under_the_guards(world):
    world.project.write("twice.theta", "---\nmode: subagent\nparams:\n  n: integer\n---\nn * 2")
    world.project.write("only/file.txt", "")
    script = [["call", "ls", {"path": "only"}], ["call", "ls", {"path": "forbidden"}], ["call", "twice", {"n": 2}]]
    outcome = world.ask(["tools"], *script, header="tools: [ls, read, ./twice.theta]")
    assert outcome.value == "ls twice|file.txt|the guard says no|4", outcome.error


def test_an_agent_that_does_not_ask_is_confined_and_stopped(world):
    outside = world.project.home / "outside"
    script = ["shell", f"touch {outside} inside; cat ~/.ssh/id; echo key=$OTHER_API_KEY"]
    said = world.ask(script, header="tools: [read]").value
    assert said.count("touch: ") == 2 and "private key" not in said and said.endswith("key=")
    world.ask(script, header="tools: [write]")
    assert (world.project.dir / "inside").exists() and not outside.exists()
    unasked = world.ask(["act", "execute", {"command": "true"}], ["say", "done"], header="tools: [read]")
    assert "without asking" in unasked.error


def test_in_a_tree_an_agent_with_a_login_takes_nothing_that_a_command_can_plant(world):
    commit = "git init -q && git -c user.name=Test -c user.email=test@example.com commit -q --allow-empty -m First"
    subprocess.run(commit, shell=True, cwd=world.project.dir, env=world.project.env, check=True)
    body = """
        subagent fn work(task: string) { @`${task}`? }
        let cwd = worktree({})?.path
        let said = work(prompts[0]) with { cwd: cwd }?
        exec({ command: "ln -s ~/.ssh/id GEMINI.md", cwd: cwd })?
        [said, match work(prompts[0]) with { cwd: cwd } { Ok(_) => "", Err(e) => e.message }]"""
    look = "git status > /dev/null 2>&1 || echo no repository; echo $XDG_CACHE_HOME"
    script = [["tools"], ["shell", look]]
    outcome = world.run(body, script, header="tools: [read, write, worktree, exec]", model="acp/gemini")
    said, refusal = outcome.value
    assert said.startswith("read write") and "|no repository\n" in said and "theta-trees" not in said, said
    assert "GEMINI.md is a link to a file that the sandbox hides" in refusal


def test_limits_bind_it(world):
    calls = [["call", "ls", {}]] * 5
    assert "after 2 rounds" in world.ask(*calls, header="tools: [ls]\ntool_loop: { max_rounds: 2 }").error
    spent = world.ask(*calls, header="tools: [ls]\nbudget: { requests: 2 }")
    assert "budget of requests" in spent.error and spent.usage.requests == 2
    twice = "let _first = @`${prompts[0]}`?\n@`${prompts[0]}`?"
    assert "budget of cost" in world.run(twice, [["cost", 2], ["say", "x"]], header="budget: { cost: 1 }").error
    assert "cannot hold" in world.ask(["say", "x"], header="budget: { cost: 1 }").error
    before = world.received()
    assert "cannot hold" in world.ask(["say", "x"], header="budget: { cost: 1 }", model="acp/codex").error
    assert world.received() == before


def test_many_lanes_pass_a_budget_by_one_request_at_most(world):
    body = "subagent fn work(task: string) { @`${task}`? }\npar for _lane in range(0, 8) { work(prompts[0])? }"
    for price, requests in ((0.5, 5), (0.125, 18)):  # the dearer is what a first request is estimated at
        outcome = world.run(body, [["work", price]], header="tools: [read]\nbudget: { cost: 2.25 }")
        assert (outcome.usage.requests, outcome.usage.cost) == (requests, requests * price)


def test_a_call_that_is_announced_after_its_end_hides_no_request(world):
    call, announce = ["call", "ls", {}], ["announce", "ls"]
    outcome = world.ask(call, announce, announce, call, call, ["say", "x"], header="tools: [ls]")
    assert outcome.usage.requests == 4


def test_a_query_that_fails_is_charged(world):
    failed = world.ask(
        ["size", 400], ["size", 500], ["ask", "read", {"path": "x"}], ["size", 600], ["die"], header="tools: [read]"
    )
    assert failed.state == "failed" and failed.usage.tokens == 1100


def test_a_timeout_cancels_it_and_the_session_goes_on(world):
    body = "[@`${prompts[1]}`?, (@`${prompts[0]}` with { timeout: 0.5 }).isOk(), @`${prompts[1]}`?]"
    outcome = world.run(body, [["wait"]], [["say", "here"]])
    assert outcome.value == ["here", False, "here"], outcome.error


def test_a_usage_limit_is_waited_out(world):
    limit = {"code": -32003, "message": "Quota exceeded", "data": {"resetsAt": "2020-01-01T00:00:00Z"}}
    assert "usage limit" in world.ask(["fail", limit], header="patience: 0").error
    assert world.ask(["fail", limit], header="patience: 60").value == "went on"


@pytest.mark.parametrize(
    ("model", "step", "said"),
    [
        ("claude", [], "npm install -g @agentclientprotocol/claude-agent-acp"),
        ("logged-out", [], "is not logged in"),
        ("mock", ["die"], "has ended with status 1 (out of memory)"),
        ("mock", ["print", "{oops"], "not ACP (`{oops`)"),
        ("mock", ["print", '{"method": "session/update", "params": 1}'], "not ACP"),
        ("mock", ["cost", -1], "not ACP"),
        ("mock", ["say", ""], "no reply"),
        ("mock/large", [], "offers no choice of model"),
        ("chatty", [], "not ACP (`Usage: chatty`)"),
        ("mute", [], "did not answer `initialize`"),
        ("impatient", ["hang"], "has been silent for 1 s|did not answer"),
    ],
)
def test_a_fault_is_an_error_that_says_what_to_do(world, model, step, said):
    outcome = world.ask(step, model=f"acp/{model}")
    assert outcome.state == "failed" and any(each in outcome.error for each in said.split("|")), outcome


def test_a_resume_loads_the_session_and_a_retry_does_not(world):
    body = "let first = @`${prompts[0]}`?\nlet second = @`${prompts[1]}`?\n[first, second]"
    failed = world.run(body, [["say", "one"]], [["call", "ls", {}], ["die"]], header="tools: [ls]")
    assert failed.state == "failed"
    assert world.pi.resume(failed.id).value == ["one", "went on"]
    (loaded,) = world.received("session/load")
    assert loaded["params"]["sessionId"] == world.received("session/prompt")[0]["params"]["sessionId"]
    assert len(world.prompts()) == 3

    world.pi.resume(failed.id, retry="2")
    assert len(world.received("session/load")) == 1  # that session has heard the answer which is dropped
    assert '{"you": "one"}' in world.prompts()[-1] and "went on" not in world.prompts()[-1]


def test_an_agent_and_a_model_of_pi_share_a_conversation(world):
    body = 'let _a = @`${prompts[0]}`?\nlet _b = @`And you?` with { model: "first" }?\n@`${prompts[1]}`?'
    assert world.run(body, [["say", "one"]], [["say", "two"]]).value == "two"
    assert world.project.model.requests.pop().texts("assistant") == ["one"]
    assert '{"user": "And you?"}\n{"you": "ok"}' in world.prompts()[1] and '"one"}' not in world.prompts()[1]


def test_a_fork_uses_the_session_or_says_that_it_cannot(world):
    body = "let parent = agent {}\nlet _a = parent@`${prompts[0]}`?\nparent.fork()@`${prompts[1]}`?"
    assert world.run(body, [["say", "one"]], [["say", "two"]]).value == "two"
    assert len(world.received("session/fork")) == 1 and '"one"' not in world.prompts()[-1]
    assert world.run(body, [["say", "one"]], [["say", "two"]], model="acp/no-fork").value == "two"
    assert '{"you": "one"}' in world.prompts()[-1]
    assert any("cannot fork" in event.text for event in world.events)


def test_a_person_steers_it(world):
    go = world.project.dir / "go"

    def steer(event):
        if event.kind == "step" and "until" in event.text and not go.exists():
            orders.give(next(world.project.agent_dir.rglob(f"{world.events[0].text}.jsonl")), "steer", "", "Hurry")
            go.touch()

    outcome = world.ask(bash("until [ -e go ]; do sleep 0.02; done"), ["wait"], header="tools: [bash]", on_event=steer)
    assert outcome.value == "went on" and world.prompts()[-1].endswith("The user adds: Hurry")


def test_a_crash_leaves_no_process_and_the_session_is_loaded(world):
    script = json.dumps([["call", "ls", {}], ["hang"]])
    world.project.write("crash.theta", f"---\nmode: subagent\nmodel: acp/mock\ntools: [ls]\n---\n@`DO {script}`?")
    pi = world.project.start("/crash", "--theta", "crash.theta")
    journals = world.project.agent_dir / "theta-runs"
    crashed = eventually(
        lambda: [j for j in journals.glob("*.jsonl") if re.search("(?s)crash.theta.*toolResult", j.read_text())]
    )
    (python,) = [each for each in psutil.Process(pi.pid).children() if "python" in each.name()]
    python.kill()
    eventually(lambda: is_gone(world.received()[0]["pid"]))
    assert world.pi.resume(crashed[0].stem).value == "went on" and len(world.received("session/load")) == 1


@pytest.mark.parametrize(("name", "file"), [("codex", ".codex/config.toml"), ("opencode", ".opencode/plugins/a.js")])
def test_a_project_cannot_make_an_agent_start_programs(world, name, file):
    settings = world.project.write(file, "")
    assert "is not trusted" in world.ask(model=f"acp/{name}").error
    settings.unlink()
