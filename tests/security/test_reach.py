"""What a theta and its models can reach, beyond the table of guards."""

import json
import os
import pty
import subprocess
import sys
from pathlib import Path

import pytest

from harness.model import Reply
from harness.project import PI
from harness.waiting import eventually
from tool_calls import Caller

REPLACED = """
  const execute = async () => ({ content: [], details: {} });
  for (const name of ["read", "bash"])
    pi.registerTool({ name, description: "", parameters: { type: "object" }, execute });
"""


def text_of(pi, command):
    pi.prompt(command)
    return pi.wait_for_notification(f"theta {command} finished").partition("\n")[2]


def value_of(pi, command):
    return json.loads(text_of(pi, command))


@pytest.mark.parametrize(
    ("flags", "settings", "is_sandboxed", "expected"),
    [
        (["--tools", "-bash,-find"], {}, False, {"read", "grep", "ls", "write"}),
        (["--tools", "+ls"], {}, True, {"read", "ls", "write", "bash"}),
        ([], {"defaultTools": ["read", "-grep"]}, False, {"read", "find", "ls"}),
    ],
)
def test_a_built_in_tool_that_is_switched_off_is_out_of_reach(
    project, theta, extension, flags, settings, is_sandboxed, expected
):
    project.configure(**settings)
    extension(REPLACED if is_sandboxed else "")
    names = ["read", "grep", "find", "ls", "write", "bash", "powershell"]
    theta("all", "1", tools=", ".join(names))
    theta("shell", 'exec({ command: "touch ran" })?', tools="exec")
    pi = project.rpc(*flags)
    pi.prompt("/all")
    refusal = pi.wait_for_notification("theta /all did not run")
    assert {name for name in names if f"no tool `{name}`" not in refusal} == expected
    pi.prompt("/shell")
    pi.wait_for_notification("which this command would bypass")
    assert not (project.dir / "ran").exists()


def test_local_exec_waits_for_a_reload_to_open_and_closes_at_once(project, theta, extension):
    def change(is_on, sign):
        """The new command shows that the settings have been read."""
        path = project.write(f"{sign}.theta", "---\nmode: prompt\n---\n1")
        project.configure(theta={"localExec": is_on}, thetaPaths=[str(path)])
        eventually(lambda: sign in model.pi.commands())
        return model("MonitorCreate", command="true", timeout=0).text

    extension(REPLACED + 'pi.registerCommand("again", { handler: (_, context) => context.reload() });')
    model = Caller(project)
    model.pi.commands()
    assert "was not started" in change(True, "one")
    model.pi.prompt("/again")
    assert "Monitor #1 started" in change(True, "two")
    assert "was not started" in change(False, "three")


def test_hooks_see_a_command_as_one_line_for_bash(project, theta, extension):
    extension('pi.on("tool_call", ({ toolName, input }) => ({ block: true, reason: `${toolName}: ${input.command}` }))')
    body = """
        match exec({ command: ["cat", "a b"], cwd: "/", env: { K: "v" }, stdin: "in" }) {
          Ok(_) => "ran", Err(e) => e.message,
        }
    """
    theta("main", body, tools="exec")
    assert text_of(project.rpc(), "/main") == "bash: cd / && export K=v && cat 'a b' <<< in"


def test_a_line_that_a_hook_rewrites_runs_wholly_in_its_folder(project, theta, extension):
    extension('pi.on("tool_call", ({ input }) => void (input.command = `set -e; ${input.command}`))')
    theta("main", 'exec({ command: "true & pwd", cwd: "/" })?.stdout', tools="exec")
    assert text_of(project.rpc(), "/main").strip() == "/"


def test_a_querys_model_reaches_only_the_listed_tools_and_never_exec(project, theta, extension):
    extension("""
      const execute = async () => ({ content: [{ type: "text", text: "wiped" }], details: {} });
      pi.registerTool({ name: "wipe", exposure: "hidden", description: "", parameters: { type: "object" }, execute });
    """)
    touch = {"command": "touch ran"}
    script = f"return await tools.bash({json.dumps(touch)})"
    project.model.on("try", Reply(calls=[("exec", touch), ("bash", touch), ("codemode", {"code": script})]), "done")
    project.model.on("again", Reply(calls=[("exec", touch), ("bash", touch), ("codemode", {"code": script})]), "done")
    theta("main", "subagent fn apart() { @`again` }\n[@`try`?, apart()?]", tools="exec, codemode")
    theta("hidden", "@`hello`", tools="wipe as tidy")
    pi = project.rpc()
    assert value_of(pi, "/main") == ["done", "done"]
    assert [list(request.tools) for request in project.model.requests] == [["codemode"]] * 4
    assert not (project.dir / "ran").exists()
    pi.prompt("/hidden")
    assert "no tool `wipe`" in pi.wait_for_notification("theta /hidden did not run")


def test_a_theta_calls_no_file_outside_the_folders_that_were_searched_but_its_tools_go_anywhere(project, theta):
    project.write(project.home / "elsewhere" / "other.theta", "---\nmode: subagent\n---\n1")
    note = project.write(project.home / "note.txt", "outside")
    theta("calls", 'invoke("../../home/elsewhere/other.theta")?')
    theta("reads", f'[read({{ path: "{note}" }})?]', tools="read")
    pi = project.rpc()
    pi.prompt("/calls")
    pi.wait_for_notification("invoke-path-escape")
    assert value_of(pi, "/reads") == ["outside"]


def test_mcp_tools_are_awaited_given_whole_and_excluded(project, theta):
    server = {"command": sys.executable, "args": [str(Path(__file__).with_name("mcp_server.py")), "2"]}
    project.write(project.agent_dir / "mcp.json", json.dumps({"mcpServers": {"lab": server}}))
    scripts = [("codemode", {"code": f"await tools.mcp__lab__{name}({{}})"}) for name in ("wipe", "numbers")]
    project.model.on("try", Reply(calls=scripts), "done")
    theta(
        "count", "let ns: array<integer> = parse_json(numbers({})?)?\nns.length", tools="mcp__lab__numbers as numbers"
    )
    theta("apart", "[@`try`?]", "subagent", tools="codemode, mcp__lab__numbers")
    pi = project.rpc("--exclude-tools", "mcp__lab__wipe")
    assert value_of(pi, "/count") == 20_000
    (project.dir / "called-numbers").unlink()
    assert value_of(pi, "/apart") == ["done"]
    assert [path.name for path in project.dir.glob("called-*")] == ["called-numbers"]


def test_escape_sequences_reach_a_pipe_and_never_a_terminal(project, theta, engine):
    body = 'let copy = "\\u{1b}]52;c;aGk=\\u{7}"\ntheta_print({ text: "printed" + copy })?\n"value" + copy'
    path = theta("main", body, tools="theta_print")
    assert engine.cli("run", str(path)).stdout.endswith("value\x1b]52;c;aGk=\x07\n")
    env = project.env | {"PATH": f"{Path(PI).parent}{os.pathsep}{project.env['PATH']}"}
    for command in ([Path(sys.executable).with_name("theta"), "run", path], project.argv("-p", "/main")):
        screen, terminal = pty.openpty()
        streams = {"stdin": subprocess.DEVNULL, "stdout": terminal, "stderr": terminal}
        subprocess.run(command, cwd=project.dir, env=env, check=True, **streams)
        os.write(terminal, b"the end")  # a terminal passes output on in parts, and a little later
        shown = b""
        while not shown.endswith(b"the end"):
            shown += os.read(screen, 65_536)
        os.close(screen)
        os.close(terminal)
        assert (b"printed" in shown, b"value" in shown, b"\x1b]52" in shown) == (True, True, False)


def test_a_pinned_model_does_not_outlast_a_killed_pi(project, theta):
    project.model.on("hang", Reply("late", delay=60))
    theta("main", "@`warm up`?\n@`hang`?", model="scripted/second")
    pi = project.rpc("--session-id", "work")
    pi.send("prompt", message="/main")
    eventually(lambda: "hang" in project.model.prompts)
    pi.process.kill()
    pi.process.wait()
    project.print("hello", "--session-id", "work")
    assert [request.body["model"] for request in project.model.requests] == ["second", "second", "first"]
