"""An extension that goes wrong lets no work past its guards, and its author is told where."""

import pytest

from harness.model import call
from harness.project import Project
from tool_calls import Caller

IMPORTS = "from theta_pi import *; from dataclasses import dataclass\n"
# Each file's text after the line of imports, and how its error starts.
BROKEN = {
    "syntax": ("option('who')\ndef f(:", "3: SyntaxError: invalid syntax"),
    "exits": ("@command\ndef lost(): ...\nraise SystemExit(3)", "4: SystemExit: 3"),
    "needs": ("import no_such_package", "2: ModuleNotFoundError: No module named 'no_such_package'. Install"),
    "beside": ("import good", "2: ModuleNotFoundError: No module named 'good'. Import a file beside"),
    "dependent": ("from . import good\n1 / 0", "3: ZeroDivisionError"),
    "speechless": ("class E(Exception): __str__ = None\nraise E", "3: E"),
    "library": ("import json\njson.loads('')", "3: JSONDecodeError"),
    "untyped": ("@command\ndef lost(): ...\n@tool\ndef f(x): 'Doc'", "4: The parameter `x` needs a type"),
    "undocumented": ("@tool\ndef f(): ...", "2: The tool f needs a docstring"),
    "starred": ("@tool\ndef f(*x: int): 'Doc'", "2: A tool's arguments are passed by name"),
    "opaque": ("@tool\ndef f(x: range): 'Doc'", "2: The type of `x` has no JSON Schema"),
    "unnamed": ("@tool\ndef f(x: 'Nope'): 'Doc'", "2: The type of `x` cannot be read"),
    "endless": ("@dataclass\nclass T: more: 'list[T]'\n@tool\ndef f(x: T): 'Doc'", "4: The type of `x` has no JSON"),
    "spaced": ("@tool(name='a b')\ndef f(): 'Doc'", "2: 'a b' cannot name a tool"),
    "misnamed": ("@tool('a')\ndef f(): 'Doc'", "2: TypeError: @tool goes on a function"),
    "event": ("@on('toolcall')\ndef f(): ...", "2: There is no event 'toolcall' to handle. Did you mean 'tool_call'?"),
    "greedy": ("@command\ndef f(a, b): ...", "2: f can take only the text"),
    "computed": ("flag('a' + 'b')", "2: Pi cannot learn of the flag 'ab'"),
}
UNRULY = """
    import asyncio, sys, threading, time
    from theta_pi import command, on, tool

    @tool
    def divide(by: int):
        "Divides."
        print("dividing")
        return 1 / by

    @tool
    async def leave(how: str):
        "Leaves."
        if how == "exit":
            sys.exit()
        if how == "task":
            asyncio.create_task(leave("exit"))
            return await asyncio.sleep(0.01, "still here")
        if how == "object":
            return object()
        raise asyncio.CancelledError

    @command
    def ask(ctx):
        return "taken for a yes" if ctx.confirm("Sure?") else "no"

    @command
    async def block(ctx):
        ctx.notify("blocking")
        while not (ctx.cwd / "freed").exists():
            time.sleep(0.01)

    @on("turn_start")
    def stumble():
        raise KeyError("turn")

    @on("tool_call")
    def guard(event):
        return {"bash": "no"}.get(event["toolName"])

    @command
    def good():
        return "the second"

    @command
    def spawn():
        threading.Thread(target=lambda: [][0]).start()
"""
WAKE = """
  const wake = () => pi.sendMessage({ customType: "note", content: "wake" }, { triggerTurn: true });
  pi.registerCommand("wake", { handler: async () => wake() });
"""
GOOD = """
    from theta_pi import command

    @command
    async def good(ctx):
        (ctx.cwd / "freed").touch()
        return "the first"
"""


@pytest.fixture(scope="module")
def use(tmp_path_factory):
    with Project(tmp_path_factory.mktemp("faults")) as project:
        project.write(".pi/extensions/unruly.py", UNRULY)
        project.write(".pi/extensions/good.py", GOOD)
        use = Caller(project, "--approve")
        yield use
        assert "Traceback" not in str(use.pi.records)


def test_a_mistake_is_shown_with_its_place_and_stops_all_work(project):
    for name, (text, _) in BROKEN.items():
        project.write(f".pi/extensions/{name}.py", IMPORTS + text)
    project.write(".pi/extensions/good.py", GOOD)
    project.write(".pi/theta/job.theta", "---\nmode: subagent\n---\n@`work`?")
    project.extension(WAKE)
    pi = project.rpc("--approve", "--who", "me")
    assert {"good", "lost", "job", "loop"} & pi.commands().keys() == {"good"}
    for name, (_, start) in BROKEN.items():
        assert pi.wait_for_notification(f"/{name}.py is not loaded").startswith(f".pi/extensions/{name}.py:{start}")
    for prompt in ("hello", "/job"):
        pi.prompt(prompt)
    refusal = "Nothing runs while .pi/extensions/beside.py is not loaded"
    assert (sum(text.startswith(refusal) for text in pi.notifications), project.model.requests) == (2, [])

    project.model.on("wake", call("bash", command="touch slipped"), "done")
    pi.prompt("/wake")
    pi.wait_for(lambda record: record["type"] == "agent_end")
    shell = pi.send("bash", command="touch slipped")
    assert not pi.wait_for(lambda record: record.get("id") == shell)["success"]
    assert refusal in project.model.requests[-1].tool_results[0]
    assert not (project.dir / "slipped").exists() and "Traceback" not in str(pi.records)


def test_a_run_from_a_shell_fails_while_an_extension_is_not_loaded(project, capfd):
    project.write(project.agent_dir / "extensions/guard.py", "import no_such_package")
    done = project.cli("run", str(project.flow("job", "@`work`?")))
    assert (done.returncode, project.model.requests) == (1, [])
    said = capfd.readouterr().err
    assert "guard.py:1: ModuleNotFoundError" in said and "Nothing runs while" in said


def test_a_tool_that_raises_prints_or_exits(use):
    assert use("divide", by=0)[:2] == (".pi/extensions/unruly.py:8: ZeroDivisionError: division by zero", True)
    use.pi.wait_for_notification(".pi/extensions/unruly.py:7: dividing")
    assert use("leave", how="exit").text.endswith("unruly.py:14: SystemExit")
    assert use("leave", how="task").text == "still here"
    assert use("leave", how="cancel").text.endswith("unruly.py:20: CancelledError")
    assert "unruly.py:10: leave must return text or JSON data" in use("leave", how="object").text
    assert use("divide", by=2).text == "0.5"


def test_a_thread_that_raises(use):
    use.pi.prompt("/spawn")
    use.pi.wait_for_notification("unruly.py:46: IndexError")


def test_a_failed_guard_blocks_and_any_other_handler_is_reported_once(use):
    refused = use("bash", command="touch slipped")
    assert "unruly.py:36: A handler returns a dict or None" in refused.text
    assert not (use.project.dir / "slipped").exists()
    assert sum("unruly.py:34: KeyError: 'turn'" in text for text in use.pi.notifications) == 1


def test_a_dialog_in_a_plain_function_is_not_taken_for_a_yes(use):
    use.pi.prompt("/ask")
    use.pi.wait_for_notification("unruly.py:24: A dialog must be awaited")


def test_a_name_stays_with_the_first_and_blocking_holds_up_no_other(use):
    use.pi.wait_for_notification("The command /good is left out, because .pi/extensions/good.py:3 has that name")
    blocked = use.pi.send("prompt", message="/block")
    use.pi.wait_for_notification("blocking")
    use.pi.prompt("/good")
    use.pi.wait_for_notification("the first")
    use.pi.response(blocked)
