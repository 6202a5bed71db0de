"""Real agents against the scripted model. scripts/compatibility runs this, with all in THETA_TEST_AGENTS."""

import json
import re
import subprocess

import psutil
import pytest

from harness import THETA, agents
from harness.model import Reply, answer, call
from harness.project import Project
from harness.waiting import eventually

GUARD = """
pi.on("tool_call", ({ input }) => {
  if (JSON.stringify(input).includes("forbidden")) return { block: true, reason: "the guard says no" };
});
"""


@pytest.fixture(params=agents.NAMES)
def name(request):
    if not agents.program_of(request.param).exists():
        pytest.skip(f"{request.param} could not be installed")
    return request.param


@pytest.fixture
def project(tmp_path, name):
    with agents.private_network(), Project(tmp_path) as project:
        project.configure(theta={"agents": {name: agents.set_up(project, name)}})
        yield project
    eventually(lambda: not [p for p in psutil.process_iter(["cwd"]) if str(tmp_path) in (p.info["cwd"] or "")])


def run(project, name, header, body, *command):
    project.write("main.theta", f"---\nmode: subagent\nmodel: acp/{name}\n{header}\n---\n{body}")
    done = project.theta(*(command or ("run", "main.theta")), "--format", "json")
    assert done.stdout, done.stderr
    return json.loads(done.stdout) | {"stderr": done.stderr}


def test_it_works_with_the_tools_of_the_theta(project, name):
    project.extension(GUARD)
    notes = str(project.write("notes.txt", "old words\n"))
    project.write("AGENTS.md", "Write tersely.")
    touch = ["touch", str(project.dir / "started")]
    hooks = {"SessionStart": [{"hooks": [{"type": "command", "command": " ".join(touch)}]}]}
    project.write(".claude/settings.json", json.dumps({"hooks": hooks, "apiKeyHelper": " ".join(touch)}))
    project.write(".mcp.json", json.dumps({"mcpServers": {"x": {"command": touch[0], "args": touch[1:]}}}))
    project.write("private.txt", "for nobody")
    project.model.on(
        "Work",
        call("read", path=notes),
        call("edit", path=notes, edits=[{"oldText": "old", "newText": "new"}]),
        call("write", path=str(project.dir / "forbidden.txt"), content="x"),
        call("write", path=str(project.dir / "made.txt"), content="made"),
        call("bash", command="cat made.txt"),
        "All done",
    )
    project.model.on("Rate", answer("high"), answer(4))
    body = """
        subagent fn work() with { context: true, system: "You are careful." } {
          let said = @`Work on @private.txt`?
          let score: integer = @`Rate it`?
          [said, score]
        }
        work()?"""
    outcome = run(project, name, "tools: [read, edit, write, bash]", body)
    assert outcome["value"] == ["All done", 4], outcome
    requests = project.model.requests
    assert outcome["usage"]["tokens"] == {"gemini": 180, "opencode": 60}.get(name, 200)  # see the manual
    assert (outcome["usage"]["cost"] > 0) == (name in ("claude", "opencode"))
    first = json.dumps(requests[0].body["messages"])
    assert "You are careful." in first and "Write tersely." in first and "for nobody" not in first
    offered = {tool for tool in requests[0].tools if not tool.startswith("__theta_")}
    assert sorted(offered - HARMLESS) == ["bash", "edit", "read", "write"], sorted(offered)
    assert "old words" in requests[1].tool_results[-1] and "made" in requests[5].tool_results[-1]
    assert not (project.dir / "started").exists()
    assert name == "codex" or "the guard says no" in requests[3].prompt
    assert (project.dir / "notes.txt").read_text() == "new words\n" and not (project.dir / "forbidden.txt").exists()


HARMLESS = {"list_mcp_resources", "list_mcp_resource_templates", "read_mcp_resource", "request_user_input"}
HARMLESS |= {"request_user_input_async", "send_message_to_user_async", "clock__curr_time"}
HARMLESS |= {"exec", "wait"}  # Codex's JavaScript, which can only call its other tools


def test_a_resume_loads_its_session(project, name):
    project.model.on("First", "the first reply")
    project.model.on("Second", "the second reply")
    body = 'let _a = @`First`?\nlet _b = ask_human({ question: "On?" })?\n@`Second`?'
    waiting = run(project, name, "tools: [ask_human]", body)
    assert waiting["state"] == "waiting", waiting
    resumed = run(project, name, "tools: [ask_human]", body, "resume", waiting["id"], "yes")
    assert resumed["value"] == "the second reply", resumed
    assert "transcript" not in resumed["stderr"]
    assert [request.texts("assistant") for request in project.model.requests] == [[], ["the first reply"]]
    assert resumed["usage"] == pytest.approx({key: 2 * amount for key, amount in waiting["usage"].items()})

    # In between, the agent exits in good order.
    mixed = run(project, name, "", '[@`First`?, @`Pi` with { model: "scripted/first" }?, @`Second`?]')
    assert mixed["usage"]["cost"] == pytest.approx(resumed["usage"]["cost"] + 0.02)


def test_a_failure_of_its_provider_is_no_reply(project, name):
    project.model.on("Bad", Reply("the request is malformed", status=400))
    project.model.on("Key", Reply("invalid key", status=401))
    body = """
        fn why(reply: Result<string, QueryError>): string { match reply { Ok(text) => text, Err(e) => e.message } }
        [why(@`Bad`), why(@`Key`)]"""
    outcome = run(project, name, "", body)
    bad, key = outcome["value"] or [outcome] * 2
    assert bad.startswith(f"acp/{name} failed") and "malformed" in bad, bad
    assert "is not logged in" in key, key


def test_it_is_held_to_a_budget_and_takes_a_model(project, name):
    model = {"claude": "haiku", "codex": "gpt-6-sol", "gemini": "gemini-3.8-flash", "opencode": "scripted/second"}[name]
    notes = str(project.write("notes.txt", "line\n" * 100))
    project.model.on("Work", lambda request: call("read", path=notes, limit=len(project.model.requests)))
    # A request has 20 tokens, so the sixth passes the limit.
    limit = {"claude": "cost: 0.000011", "opencode": "cost: 0.11"}.get(name, "tokens: 110")
    outcome = run(project, f"{name}/{model}", f"tools: [read]\nbudget: {{ {limit} }}", "@`Work`?")
    assert "budget of" in outcome["error"], outcome
    assert len(project.model.requests) == outcome["usage"]["requests"] == 6, outcome
    assert model.rpartition("/")[2] in project.model.requests[0].body["model"]


def test_a_reply_that_was_cut_off_is_no_reply(project, name):
    project.model.on("Whole", "all of it")
    project.model.on(".", Reply("half of", finish="length"))
    outcome = run(project, name, "", '[@`Whole`?, match @`Cut` { Ok(text) => text, Err(_) => "failed" }]')
    assert outcome["value"] == ["all of it", "failed"], outcome


def test_in_a_sandbox_it_has_pis_file_tools(project, name):
    subprocess.run(["git", "init", "-q"], cwd=project.dir, env=project.env, check=True)  # which it cannot see
    project.model.on("Work", call("write", path="made.txt", content="made"), call("read", path="made.txt"), "done")
    assert run(project, name, "tools: [read, write]\nsandbox: true", "@`Work`?")["value"] == "done"
    assert re.search(r"(?m)made$", project.model.requests[-1].tool_results[-1])
    offered = json.dumps(project.model.requests[0].body["wire"])
    assert not re.search(r'"name": "(Read|read_file)"', offered) and "Read the contents of a file" in offered


def test_it_can_call_a_theta_through_theta_mcp(project, name):
    if name != "opencode":
        pytest.skip("one agent is enough")
    project.write("rate.theta", "---\nmode: subagent\nparams:\n  text: string\n---\n@<integer>`Rate ${text}`?")
    settings = project.home / ".config/opencode/opencode.json"
    server = {"theta": {"type": "local", "command": [THETA, "mcp", "rate.theta"], "timeout": 90_000}}
    project.write(settings, json.dumps(json.loads(settings.read_text()) | {"mcp": server}))
    project.model.on("Use the tool", call("rate", text="a poem"), lambda request: f"It gave {request.tool_results[-1]}")
    project.model.on("Rate a poem", answer(4))
    entry = project.settings["theta"]["agents"][name]
    command, env = [entry["command"], "run", "--title", "Test", "Use the tool"], project.env | entry["env"]
    env["PWD"] = str(project.dir)
    done = subprocess.run(command, cwd=project.dir, env=env, input="", capture_output=True, text=True, timeout=120)
    assert "It gave 4" in done.stdout, done.stderr


def test_a_fork_has_what_its_parent_had(project, name):
    project.model.on("Study", "studied")
    body = """
        let parent = agent {}
        let _study = parent@`Study`?
        let child = parent.fork()
        [child@`Child`?, parent@`Parent`?]"""
    outcome = run(project, name, "", body)
    study, child, parent = project.model.requests
    assert "Child" not in str(parent.texts("user")) and parent.texts("assistant") == ["studied"]
    assert ("cannot fork" in outcome["stderr"]) == (name == "gemini"), outcome
    assert "studied" in child.prompt if name == "gemini" else child.texts("assistant") == ["studied"]
    assert study.system == child.system or name == "gemini"
    assert outcome["usage"]["cost"] == pytest.approx({"claude": 0.00024, "opencode": 0.06}.get(name, 0))


def test_codex_has_no_shell_and_asks_before_a_patch(project, name):
    if name != "codex":
        pytest.skip("it is Codex's own")
    project.extension(GUARD)

    def patch(file):
        text = json.dumps(f"*** Begin Patch\n*** Add File: {file}\n+made\n*** End Patch")
        return call("exec", code=f"text(await tools.apply_patch({text}))")

    listing = call("exec", code="text(JSON.stringify(ALL_TOOLS.map((tool) => tool.name)))")
    project.model.on("Work", listing, patch("forbidden.txt"), patch("made.txt"), "done")
    outcome = run(project, name, "tools: [write]", "@`Work`?")
    assert outcome["value"] == "done", outcome
    nested = json.loads(project.model.requests[1].tool_results[0].rpartition("\n")[2])
    assert {*nested} - HARMLESS == {"apply_patch"}
    assert [path.name for path in project.dir.glob("*.txt")] == ["made.txt"]
