"""A run shares Pi with the person and with other extensions."""

import threading

import pytest

from harness.model import Reply, answer, slowly
from harness.waiting import eventually


def settle(pi, message):
    ended = sum(record["type"] == "agent_settled" for record in pi.records)
    pi.prompt(message)
    eventually(lambda: sum(record["type"] == "agent_settled" for record in pi.records) > ended)


def held(gate, text):
    return lambda _: gate.wait(30) and text


def test_the_model_thinking_and_tools_come_back_after_every_ending(project, theta):
    project.model.on("fails", Reply("no", status=500))
    project.model.on("hangs", slowly(60, "late"))
    project.model.on("typed", answer(1))
    pinned = {"model": "scripted/second", "thinking": "high", "tools": "ls"}
    for name, body in {"typed": "@<integer>`typed`", "fails": "@`fails`", "hangs": "@`hangs`"}.items():
        theta(name, body, **pinned)
    pi = project.rpc()

    def usual():
        settle(pi, "plain")
        body, state = project.model.requests[-1].body, pi.ask("get_state")
        return body["model"], list(project.model.requests[-1].tools), state["thinkingLevel"]

    before = usual()
    for name in ("typed", "fails"):
        pi.prompt(f"/{name}")
        body = project.model.requests[-1].body
        assert (body["model"], body["reasoning_effort"]) == ("second", "high")
        assert usual() == before
    running = pi.send("prompt", message="/hangs")
    eventually(lambda: "hangs" in project.model.prompts)
    pi.ask("abort")
    pi.response(running)
    assert "theta /hangs cancelled" in pi.notifications
    assert usual() == before
    assert "second" not in (project.agent_dir / "settings.json").read_text()


def test_a_command_waits_for_pi_and_for_another_theta(project, theta):
    gate = threading.Event()
    project.model.on("person", held(gate, "for the person"))
    project.model.on("^[ab][12]$", lambda request: request.prompt.upper())
    theta("a", "@`a1`? + @`a2`?")
    theta("b", "@`b1`? + @`b2`?")
    pi = project.rpc()
    pi.prompt("person")
    pi.send("prompt", message="/a")
    pi.send("prompt", message="/b")
    pi.wait_for_notification("theta /b waits")
    gate.set()
    assert pi.wait_for_notification("/b finished").endswith("\nB1B2")
    assert project.model.prompts == ["person", "a1", "a2", "b1", "b2"]


def test_a_query_never_takes_the_reply_to_another_message(project, theta):
    gate = threading.Event()
    project.model.on("ours", held(gate, "for the theta"))
    project.model.on("theirs", "for the person")
    theta("main", "[@`ours`?, @`ours again`?]", tools="ls")
    pi = project.rpc()
    pi.send("prompt", message="/main")
    eventually(lambda: project.model.requests)
    pi.ask("follow_up", message="theirs")
    gate.set()
    assert pi.wait_for_notification("finished").endswith('\n["for the theta","for the theta"]')
    assert [(r.prompt, "bash" in r.tools) for r in project.model.requests] == [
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


@pytest.mark.parametrize("command", ["new_session", "fork", "reload"])
def test_leaving_the_session_cancels_a_run_quietly(project, theta, extension, command):
    extension('pi.registerCommand("again", { handler: (_, context) => context.reload() })')
    project.model.on("hangs", slowly(60, "late"))
    theta("main", '@`hangs`?\nwrite({ path: "after", content: "" })', "subagent", tools="write")
    theta("next", '"still here"')
    pi = project.rpc("--session-dir", str(project.home / "sessions"))
    settle(pi, "hello")
    running = pi.send("prompt", message="/main")
    eventually(lambda: "hangs" in project.model.prompts)
    if command == "reload":
        pi.prompt("/again")
    else:
        pi.ask(command, entryId=pi.ask("get_fork_messages")["messages"][0]["entryId"])
    pi.response(running)
    pi.prompt("/next")
    assert [text.split("\n")[-1] for text in pi.notifications] == ["still here"]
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
