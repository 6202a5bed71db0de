"""A run shares Pi with the person and with other extensions."""

import threading

import pytest

from harness.model import Reply, answer, call, slowly
from harness.shared import SharedPi
from harness.waiting import eventually


def settle(pi, message):
    ended = sum(record["type"] == "agent_settled" for record in pi.records)
    pi.prompt(message)
    eventually(lambda: sum(record["type"] == "agent_settled" for record in pi.records) > ended)


def in_the_first_query(pi, model):
    pi.send("prompt", message="/main")
    eventually(lambda: model.requests)
    return pi


def held(gate, text):
    return lambda _: gate.wait(30) and text


def test_the_model_thinking_and_tools_come_back_after_every_ending(shared):
    shared.model.on("fails", Reply("no", status=500))
    shared.model.on("hangs", slowly(60, "late"))
    shared.model.on("typed", answer(1))
    pinned = {"model": "scripted/second", "thinking": "high", "tools": "ls"}
    for name, body in {"typed": "@<integer>`typed`", "fails": "@`fails`", "hangs": "@`hangs`"}.items():
        shared.theta(name, body, **pinned)
    pi = shared.pi

    def usual():
        settle(pi, "plain")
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


def test_a_query_waits_through_retries_and_compaction(project, theta):
    project.configure(
        retry={"enabled": True, "baseDelayMs": 5, "provider": {"maxRetries": 0}}, compaction={"keepRecentTokens": 1}
    )
    project.model.on("^flaky", Reply("overloaded", status=503), Reply("half", is_cut=True), "retried")
    project.model.on("^long", Reply("prompt is too long: 9 tokens > 8 maximum", status=400), "ok")
    project.model.on("^full", Reply("nearly full", tokens=127_000))
    theta("main", "[@`flaky`?, @`long`?, @`full`?, @`after`?]")
    assert project.print("/main").stdout == 'ok\n["retried","ok","nearly full","ok"]\n'


def test_leaving_the_session_cancels_a_run_quietly(project, theta, extension):
    extension('pi.registerCommand("again", { handler: (_, context) => context.reload() })')
    project.model.on("hangs", slowly(60, "late"))
    theta("main", '@`hangs`?\nwrite({ path: "after", content: "" })', "subagent", tools="write")
    theta("next", '"still here"')
    pi = project.rpc("--session-dir", str(project.home / "sessions"))
    for command in ("new_session", "fork", "reload"):
        settle(pi, "hello")
        running = pi.send("prompt", message="/main")
        eventually(lambda: project.model.prompts[-1] == "hangs")
        if command == "reload":
            pi.prompt("/again")
        else:
            pi.ask(command, entryId=pi.ask("get_fork_messages")["messages"][0]["entryId"])
        pi.response(running)
        pi.prompt("/next")
    assert [text.split("\n")[-1] for text in pi.notifications] == ["still here"] * 3
    assert not (project.dir / "after").exists()


def test_subagents_count_in_the_totals_and_keep_logs_beside_the_session(project, theta):
    theta("main", "subagent fn ask() { @`apart` }\nask()?\nask()?\n@`here`")
    pi = project.rpc("--session-dir", str(project.home / "sessions"))
    pi.prompt("/main")
    stats = pi.ask("get_session_stats")
    assert (stats["tokens"]["total"], round(stats["cost"], 3)) == (60, 0.06)
    assert len(list((project.home / "sessions").glob("*/*.jsonl"))) == 2
    settle(pi, "and now?")
    assert project.model.requests[-1].texts("user") == ["here", "and now?"]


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
    shared.model.on("^ours", slowly(60, "late"), "in time")
    shared.theta("main", "@`first`?\n@`ours`")
    pi = shared.pi
    pi.send("prompt", message="/main")
    eventually(lambda: "ours" in shared.model.prompts)
    assert pi.ask("compact")["summary"]
    assert pi.wait_for_notification("theta /main").endswith("\nin time")


def test_what_is_changed_during_a_query_stays_and_leaves_the_query_alone(project, theta, extension):
    extension("""
        pi.registerCommand("plan", { handler: async () => {
            pi.setActiveTools(pi.getActiveTools().filter((name) => name === "read"));
            pi.registerTool({ name: "late", description: "", parameters: { type: "object" }, execute() {} });
        } });
    """)
    gate = threading.Event()
    project.model.on("ours", held(gate, call("ls", path=".")), answer(1))
    theta("main", "@<integer>`ours`", tools="ls", model="scripted/second", thinking="high")
    theta("apart", "@`apart`", "subagent")
    pi = in_the_first_query(project.rpc(), project.model)
    pi.prompt("/plan")
    pi.prompt("/apart")
    pi.ask("set_thinking_level", level="low")
    pi.ask("set_model", provider="scripted", modelId="first")
    gate.set()
    assert pi.wait_for_notification("/main finished").endswith("\n1")
    settle(pi, "plain")
    first, apart, second, plain = project.model.requests
    assert list(second.tools) == list(first.tools)
    assert apart.body["model"] == "first"
    assert list(plain.tools) == ["read", "late"]


def test_an_extension_that_sets_the_tools_before_each_prompt_does_not_widen_a_query(project, theta, extension):
    extension('pi.on("before_agent_start", () => pi.setActiveTools(["read", "bash"]))')
    theta("main", "@`ours`", tools="ls")
    project.print("/main")
    assert list(project.model.requests[0].tools) == ["ls"]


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


def test_exec_does_not_bypass_a_replaced_or_missing_bash(project, theta, extension):
    theta("main", 'exec({ command: "echo ran $PI_MODEL" })?.stdout', tools="exec")
    assert "this command would bypass" in project.print("/main", "--tools", "read").stderr
    extension('pi.registerTool({ name: "bash", description: "", parameters: { type: "object" }, execute() {} })')
    assert "this command would bypass" in project.print("/main").stderr
    project.configure(theta={"localExec": True})
    assert project.print("/main").stdout == "ran first\n"


def test_a_command_for_a_theta_that_was_not_loaded_never_reaches_the_model(project):
    for folder in "ab":
        project.write(f"{folder}/twin.theta", "---\nmode: prompt\n---\n1")
    for prompt, folders, reason in [("/twin", "a:b", "twin.theta"), ("/twin x", "typo", "typo does not exist")]:
        done = project.print(prompt, "--theta", folders)
        assert done.returncode == 1
        assert reason in done.stderr.partition("theta /twin did not run: ")[2]
    project.write(".pi/theta/own.theta", "---\nmode: prompt\n---\n1")
    assert "does not trust this project" in project.print("/own", "--no-approve").stderr
    assert not project.model.requests


def test_esc_stops_the_persons_own_work_first(project, theta):
    project.model.on("chat", slowly(60, "late"))
    theta("main", "sleep(60000)", "subagent")
    pi = project.terminal()
    pi.enter("/main")
    pi.wait_for("Esc stops")
    pi.enter("!echo sta''rted; sleep 60")
    pi.wait_for("started")
    pi.press("Escape")
    pi.wait_for(r"\(cancelled\)")
    pi.enter("chat")
    eventually(lambda: project.model.requests)
    pi.press("Escape")
    assert "theta /main cancelled" not in pi.wait_for("aborted")
    eventually(lambda: pi.press("Escape") or "theta /main cancelled" in pi.screen())


def test_esc_gets_through_a_stream_of_dialogs(project, theta, extension):
    extension('pi.on("tool_call", async (_, { ui }) => ({ block: !(await ui.confirm("Allow it?", "")) }))')
    theta("main", 'while true { let _ = ls({ path: "." }) }', tools="ls")
    pi = project.terminal()
    pi.enter("/main")
    pi.wait_for("Allow it?")
    eventually(lambda: pi.press("Escape") or "theta /main cancelled" in pi.screen())


def test_a_new_folder_under_a_glob_is_watched_and_a_built_in_command_comes_back(project):
    project.configure(thetaPaths=[f"{project.dir}/flows/**/*.theta"])
    (project.dir / "flows" / "old").mkdir(parents=True)
    pi = project.rpc()
    usual = pi.commands()["thetas"]
    path = project.write("flows/old/new/thetas.theta", "---\nmode: prompt\ndescription: Mine\n---\n1")
    eventually(lambda: pi.commands()["thetas"] == "Mine")
    path.unlink()
    eventually(lambda: pi.commands().get("thetas") == usual)
