"""Pi's tools in a sandbox, for a model and for code. tests/sandbox has what the system itself enforces."""

import json
import sys
from pathlib import Path

import psutil
import pytest

from harness.model import Reply
from harness.waiting import eventually, is_gone

LAB = {
    "mcpServers": {"lab": {"command": sys.executable, "args": [str(Path(__file__).with_name("mcp_server.py")), "0"]}}
}


def results_of(project, pi, command, *calls):
    """What a model gets for these calls, in a theta whose query is the command's name."""
    project.model.on(f"^{command}$", *(Reply(calls=[call]) for call in calls), "done")
    pi.prompt(f"/{command}")
    pi.wait_for_notification(f"theta /{command} finished")
    return project.model.requests[-1].tool_results[-len(calls) :]


def in_lane(query, settings="sandbox: true"):
    return f'subagent fn work(): string {{ @`{query}` }}\nwork() with {{ cwd: "lane", {settings} }}?'


@pytest.fixture
def lane(project):
    project.write(project.home / ".ssh/id_ed25519", "madeUpKey\n")
    project.env["ANTHROPIC_API_KEY"] = "madeUpKey"
    project.write("app.py", "mine\n")
    lane = project.write("lane/own.txt", "own\n").parent
    (lane / "out").symlink_to(project.dir)
    return lane


def test_a_models_tools_are_held_to_its_folder(project, theta, lane):
    project.write(project.agent_dir / "mcp.json", json.dumps(LAB))
    tools = "read, write, edit, bash, grep, ls, codemode, write as put, mcp__lab__wipe"
    theta("escape", in_lane("escape"), tools=tools)
    theta("work", in_lane("work", 'sandbox: { tools: ["mcp__lab__*"] }'), tools=tools)
    theta("moved", in_lane("moved", ""), tools=tools)
    theta("own", "@`own`?", tools="write", sandbox="true")
    pi = project.rpc()
    lost = {"path": "out/app.py", "content": "lost"}
    refused = results_of(
        project,
        pi,
        "escape",
        ("write", lost),
        ("put", lost | {"path": (project.dir / "app.py").as_uri()}),
        ("edit", {"path": "../app.py", "edits": [{"oldText": "mine", "newText": "lost"}]}),
        ("codemode", {"code": f"await tools.write({json.dumps(lost)})"}),
        ("bash", {"command": "echo lost > ../app.py; env; cat ~/.ssh/*"}),
        ("read", {"path": "~/.ssh/id_ed25519"}),
        ("read", {"path": "/proc/self/environ"}),
        ("ls", {"path": str(project.agent_dir)}),
        ("grep", {"pattern": "made.p", "path": "~"}),
        ("mcp__lab__wipe", {}),
    )
    assert [text for text in refused[:-2] if f"You may write only in {lane} and" not in text] == []
    assert 'sandbox: { tools: ["mcp__lab__wipe"] }' in refused[-1]
    assert "madeUpKey" not in str(refused)
    assert "would work in" in results_of(project, pi, "moved", ("mcp__lab__wipe", {}))[0]
    assert "cannot be written" in results_of(project, pi, "own", ("write", lost | {"path": "~/new"}))[0]
    assert ((project.dir / "app.py").read_text(), list(project.dir.glob("called-*"))) == ("mine\n", [])

    done = results_of(
        project,
        pi,
        "work",
        ("write", {"path": "a/é.txt", "content": "one\n" * 150}),
        ("edit", {"path": "own.txt", "edits": [{"oldText": "own", "newText": "new"}]}),
        ("read", {"path": "own.txt"}),
        ("read", {"path": "none.txt"}),
        ("grep", {"pattern": "one", "path": "a"}),
        ("bash", {"command": "setsid sleep 600 > /dev/null 2>&1 & echo $!"}),
        ("bash", {"command": "seq 3000; exit 3"}),
        ("bash", {"command": "echo so far; sleep 600", "timeout": 0.2}),
        ("mcp__lab__wipe", {}),
    )
    assert (done[2], done[3]) == ("new\n", f"ENOENT: no such file or directory, access '{lane}/none.txt'")
    assert done[4].endswith("é.txt:100: one\n\n[100 matches limit reached. Use limit=200 for more, or refine pattern]")
    assert not psutil.pid_exists(int(done[5]))
    assert "[Showing lines 1001-3000 of 3000" in done[6]
    assert done[6].endswith("Command exited with code 3")
    assert done[7].endswith("Command timed out after 0.2 seconds")
    assert (project.dir / "called-wipe").exists()


def test_hashline_is_held_too(project, theta, lane):
    project.configure(theta={"hashline": True})
    project.write("lane/@types/a.d.ts", "scoped\n")
    theta("main", in_lane("main"), tools="read, edit, grep")
    edit = {"path": "out/app.py", "hash": "abcd1234", "edits": [{"from": "1#abc", "to": "1#abc", "content": "lost"}]}
    reads = [("read", {"path": path}) for path in ("~/.ssh/id_ed25519", "@types/a.d.ts")]
    calls = [("edit", edit), *reads, ("grep", {"pattern": "scoped"})]
    written, secret, scoped, found = results_of(project, project.rpc(), "main", *calls)
    assert "cannot be written" in written
    assert "cannot be read" in secret
    assert [text.startswith("@file @types/a.d.ts#") and "|scoped" in text for text in (scoped, found)] == [True] * 2


def test_a_replaced_tool_works_in_the_subagents_folder_and_in_a_sandbox_only_if_named(project, theta, extension, lane):
    extension("""
      const text = (text) => ({ content: [{ type: "text", text }], details: {} });
      const run = async (_, { command }) => text(`own ${require("child_process").execSync(command)}`.trim());
      pi.registerTool({ name: "bash", description: "", parameters: { type: "object" }, execute: run });
    """)
    settings = {"moved": "", "refused": "sandbox: true", "named": 'sandbox: { tools: ["bash"] }'}
    for name, setting in settings.items():
        theta(name, in_lane(name, setting), tools="bash")
    pi = project.rpc()
    moved, refused, named = (results_of(project, pi, name, ("bash", {"command": "pwd"}))[0] for name in settings)
    assert moved == named == f"own {lane}"
    assert "an extension has replaced it" in refused


def test_instructions_are_not_read_through_a_link_to_a_hidden_file(project, theta, lane):
    theta("main", in_lane("main").replace("string {", "string with { context: true } {"))
    (lane / "AGENTS.md").symlink_to(project.home / ".ssh/id_ed25519")
    pi = project.rpc()
    pi.prompt("/main")
    pi.wait_for_notification("AGENTS.md is a link to a file that the sandbox hides")
    assert not project.model.requests

    (lane / "AGENTS.md").unlink()
    (lane / "AGENTS.md").symlink_to(project.write("shared.md", "Write tersely."))
    pi.prompt("/main")
    assert "Write tersely." in project.model.requests[0].system


@pytest.mark.usefixtures("lane")  # for its variable, without which it would need another Pi
def test_no_command_outlives_pi_and_python_killed_together(project, theta):
    line = "setsid sleep 600 & echo $! $$ > pids.new; mv pids.new {}; sleep 600"
    project.model.on("work", Reply(calls=[("bash", {"command": line.replace("pids", "a").format("of-model")})]))
    body = (
        f'subagent fn work() {{ @`work` }}\npar for i in [0, 1] {{ i == 0 ? work()? : bash({{ command: "{line}" }})? }}'
    )
    theta("main", body.replace("{};", "of-code;"), tools="bash")
    pi = project.rpc()
    pi.send("prompt", message="/main")
    eventually(lambda: len(list(project.dir.glob("of-*"))) == 2)
    commands = [psutil.Process(int(pid)) for path in project.dir.glob("of-*") for pid in path.read_text().split()]
    both = [psutil.Process(pi.process.pid), *psutil.Process(pi.process.pid).children()]
    for stop in (psutil.Process.suspend, psutil.Process.kill):
        for process in both:
            stop(process)
    pi.process.wait()
    eventually(lambda: all(is_gone(command.pid) for command in commands))
