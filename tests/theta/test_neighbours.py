"""A run shares Pi with the person and with other extensions."""

import re
import threading

import pytest

from harness.model import Reply, answer, call, slowly
from harness.project import Project
from harness.shared import SharedPi
from harness.waiting import eventually

NEIGHBOUR = """
    pi.registerCommand("again", { handler: (_, context) => context.reload() });
    pi.registerCommand("plan", { handler: async () => {
        pi.setActiveTools(pi.getActiveTools().filter((name) => name === "read"));
        pi.registerTool({ name: "late", description: "", parameters: { type: "object" }, execute() {} });
    } });
    let usual; // the tools, while they are being meddled with
    pi.registerCommand("meddle", { handler: async () => void (usual = pi.getActiveTools()) });
    pi.registerCommand("desist", { handler: async () => void (pi.setActiveTools(usual), (usual = undefined)) });
    pi.on("before_agent_start", () => void (usual && pi.setActiveTools(["read", "bash"])));
"""


@pytest.fixture(scope="module")
def shared_pi(tmp_path_factory):
    with Project(tmp_path_factory.mktemp("neighbours")) as project:
        project.extension(NEIGHBOUR)
        project.configure(retry={"enabled": False, "baseDelayMs": 5, "provider": {"maxRetries": 0}})
        yield SharedPi(project, "--session-dir", str(project.home / "sessions"))


def in_the_first_query(pi, model):
    pi.send("prompt", message="/main")
    eventually(lambda: model.requests)
    return pi


def held(gate, text):
    return lambda _: gate.wait(90) and text


def test_the_model_thinking_and_tools_come_back_after_every_ending(shared):
    shared.model.on("fails", Reply("no", status=500))
    shared.model.on("hangs", slowly(300, "late"))
    shared.model.on("typed", answer(1))
    pinned = {"model": "scripted/second", "thinking": "high", "tools": "ls"}
    for name, body in {"typed": "@<integer>`typed`", "fails": "@`fails`", "hangs": "@`hangs`"}.items():
        shared.theta(name, body, **pinned)
    pi = shared.pi

    def usual():
        pi.chat("plain")
        body, state = shared.model.requests[-1].body, pi.ask("get_state")
        return body["model"], list(shared.model.requests[-1].tools), state["thinkingLevel"]

    before = usual()
    for name in ("typed", "fails"):
        pi.prompt(f"/{name}")
        body = shared.model.requests[-1].body
        assert (body["model"], body["reasoning_effort"]) == ("second", "high")
        assert usual() == before
    running = pi.send("prompt", message="/hangs")
    eventually(lambda: "hangs" in shared.model.prompts)
    pi.ask("abort")
    pi.response(running)
    assert pi.notifications[-1].startswith("theta /hangs cancelled")
    assert usual() == before
    assert "second" not in (shared.project.agent_dir / "settings.json").read_text()


def test_a_command_waits_for_pi_and_for_another_theta(shared):
    gate = threading.Event()
    shared.model.on("person", held(gate, "for the person"))
    shared.model.on("^[ab][12]$", lambda request: request.prompt.upper())
    shared.theta("a", "@`a1`? + @`a2`?")
    shared.theta("b", "@`b1`? + @`b2`?")
    pi = shared.pi
    pi.prompt("person")
    pi.send("prompt", message="/a")
    pi.send("prompt", message="/b")
    pi.wait_for_notification("theta /b waits")
    gate.set()
    assert pi.wait_for_notification("/b finished").endswith("\nB1B2")
    assert shared.model.prompts == ["person", "a1", "a2", "b1", "b2"]


def test_a_query_never_takes_the_reply_to_another_message(shared):
    gate = threading.Event()
    shared.model.on("ours", held(gate, "for the theta"))
    shared.model.on("theirs", "for the person")
    shared.theta("main", "[@`ours`?, @`ours again`?]", tools="ls")
    pi = in_the_first_query(shared.pi, shared.model)
    pi.ask("follow_up", message="theirs")
    gate.set()
    assert pi.wait_for_notification("finished").endswith('\n["for the theta","for the theta"]')
    assert [(r.prompt, "bash" in r.tools) for r in shared.model.requests] == [
        ("ours", False),
        ("theirs", True),
        ("ours again", False),
    ]


def test_a_query_waits_through_retries_and_compaction(shared):
    shared.model.on("^flaky", Reply("overloaded", status=503), Reply("half", is_cut=True), "retried")
    shared.model.on("^long", Reply("prompt is too long: 9 tokens > 8 maximum", status=400), "ok")
    shared.model.on("^full", Reply("nearly full", tokens=127_000))
    shared.pi.ask("set_auto_retry", enabled=True)
    try:
        assert shared.run("[@`flaky`?, @`long`?, @`full`?, @`after`?]") == '["retried","ok","nearly full","ok"]'
    finally:
        shared.pi.ask("set_auto_retry", enabled=False)


def test_leaving_the_session_cancels_a_run_quietly(shared):
    shared.model.on("hangs", slowly(300, "late"))
    shared.theta("main", '@`hangs`?\nwrite({ path: "after", content: "" })', "subagent", tools="write")
    shared.theta("next", '"still here"')
    pi = shared.pi
    for command in ("new_session", "fork", "reload"):
        pi.chat("hello")
        running = pi.send("prompt", message="/main")
        eventually(lambda: shared.model.prompts[-1] == "hangs")
        if command == "reload":
            pi.prompt("/again")
        else:
            pi.ask(command, entryId=pi.ask("get_fork_messages")["messages"][0]["entryId"])
        pi.response(running)
        pi.prompt("/next")
    assert [text.split("\n")[-1] for text in pi.notifications] == ["still here"] * 3
    assert not (shared.project.dir / "after").exists()


def test_subagents_count_in_the_totals_and_keep_logs_beside_the_session(shared):
    def totals():
        stats, logs = shared.pi.ask("get_session_stats"), (shared.project.home / "sessions").glob("*/*.jsonl")
        return stats["tokens"]["total"], stats["cost"], len(list(logs))

    tokens, cost, logs = totals()
    shared.run("subagent fn ask() { @`apart` }\nask()?\nask()?\n@`here`")
    assert totals() == (tokens + 60, pytest.approx(cost + 0.06, abs=0.001), logs + 2)
    shared.pi.chat("and now?")
    heard = shared.model.requests[-1].texts("user")
    assert heard[-2:] == ["here", "and now?"] and "apart" not in heard


@pytest.mark.parametrize("fails", [False, True])
def test_a_steering_message_waits_for_the_query(shared, fails):
    gate = threading.Event()
    last = Reply("no", status=400) if fails else "for the theta"
    shared.model.on("ours", held(gate, call("ls", path=".")), last)
    shared.model.on("theirs", "for the person")
    shared.theta("main", "match @`ours` { Ok(text) => text, Err(e) => e.kind }", tools="ls")
    pi = in_the_first_query(shared.pi, shared.model)
    pi.ask("steer", message="theirs")
    gate.set()
    assert pi.wait_for_notification("finished").endswith("\ntransport" if fails else "\nfor the theta")
    assert [request.prompt for request in shared.model.requests] == ["ours", "ours", "theirs"]


def test_a_query_that_the_persons_compaction_breaks_off_is_asked_again(shared):
    shared.model.on("^ours", slowly(300, "late"), "in time")
    shared.theta("main", "@`first`?\n@`ours`")
    pi = shared.pi
    pi.send("prompt", message="/main")
    eventually(lambda: "ours" in shared.model.prompts)
    assert pi.ask("compact")["summary"]
    assert pi.wait_for_notification("theta /main").endswith("\nin time")


def test_an_extension_that_sets_the_tools_before_each_prompt_does_not_widen_a_query(shared):
    shared.pi.prompt("/meddle")
    shared.run("@`ours`", tools="ls")
    shared.pi.prompt("/desist")
    assert list(shared.model.requests[0].tools) == ["ls"]


def test_what_is_changed_during_a_query_stays_and_leaves_the_query_alone(shared):
    gate = threading.Event()
    shared.model.on("ours", held(gate, call("ls", path=".")), answer(1))
    shared.theta("main", "@<integer>`ours`", tools="ls", model="scripted/second", thinking="high")
    shared.theta("apart", "@`apart`", "subagent")
    pi = in_the_first_query(shared.pi, shared.model)
    pi.prompt("/plan")
    pi.prompt("/apart")
    pi.ask("set_thinking_level", level="low")
    pi.ask("set_model", provider="scripted", modelId="first")
    gate.set()
    assert pi.wait_for_notification("/main finished").endswith("\n1")
    pi.chat("plain")
    first, apart, second, plain = shared.model.requests
    assert list(second.tools) == list(first.tools)
    assert apart.body["model"] == "first"
    assert list(plain.tools) == ["read", "late"]
    shared.quit()  # its tools are no longer the usual ones


def test_a_run_waits_for_an_mcp_tool_which_can_call_only_the_other_listed_tools(project, extension):
    extension("""
        const execute = async (_id, _args, _signal, _update, context) =>
            (await context.executeTool("read", { path: "x" })).result;
        const tool = { name: "mcp__slow__get", description: "", parameters: { type: "object" }, execute };
        pi.on("session_start", () => void setTimeout(() => pi.registerTool(tool), 1500));
    """)
    project.write("x", "inner")
    shared = SharedPi(project)
    assert shared.run("mcp__slow__get({})", tools="mcp__slow__get, read") == "inner"
    assert shared.run("mcp__slow__get({})", tools="mcp__slow__get") == "Tool read is not available here"


def test_exec_bypasses_a_replaced_bash_only_while_it_is_set_to(project, extension):
    extension('pi.registerTool({ name: "bash", description: "", parameters: { type: "object" }, execute() {} })')
    project.configure(theta={"localExec": True})
    shared = SharedPi(project)
    body = 'match exec({ command: "printf %s $PI_MODEL" }) { Ok(done) => done.stdout, Err(e) => e.message }'
    assert shared.run(body, tools="exec") == "first"
    shared.configure(theta={})
    assert "this command would bypass" in shared.run(body, tools="exec")


def test_a_command_for_a_theta_that_was_not_loaded_never_reaches_the_model(project):
    for name in ("a/twin", "b/twin", ".pi/theta/own"):
        project.write(f"{name}.theta", "---\nmode: prompt\n---\n1")
    done = project.print("/twin", "--theta", "a:b:typo", "--no-approve", "/other x", "/own")  # three prompts
    reasons = dict(re.findall(r"theta /(\w+) did not run: (.*)", done.stderr))
    assert "twin.theta" in reasons["twin"] and "typo does not exist" in reasons["other"]
    assert "does not trust this project" in reasons["own"]
    assert (done.returncode, project.model.requests) == (1, [])
