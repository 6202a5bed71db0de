"""What an extension can do, in one real Pi."""

import json
import re
import shutil

import pytest

import theta_pi
from harness import ROOT
from harness.project import Project
from harness.waiting import eventually
from tool_calls import Caller

KIT = '''
    from __future__ import annotations

    import asyncio, enum, threading, time
    from dataclasses import dataclass
    from pathlib import Path
    from typing import Annotated, Literal

    import theta_pi as pi
    from theta_pi import Context, ToolError, command, flag, on, tool

    from ._words import GREETING

    LOUD = flag("loud", "Shout")
    WHO = pi.option("who", default="nobody")
    WHERE = pi.option("where", default="here")
    meeting = threading.Barrier(2)

    @tool
    def plan(
        goal: Annotated[str, "What to reach"], steps: list[Step], pace: Literal["fast", "slow"] = "slow",
        budget: float | None = None, folder: Path = Path("out"), *, where: Context,
    ):
        """Plans a trip.

        At length.
        """
        return {"first": steps[0].mode.name, "pace": pace, "budget": budget, "folder": folder, "cwd": where.cwd}

    class Mode(enum.Enum):
        WALK = "walk"

    @dataclass
    class Step:
        mode: Mode
        title: str = ""

    @tool(name="meet")
    def wait_for_another():
        "Ends only if two calls run at once."
        meeting.wait(20)

    @tool
    async def sleep(ctx):
        "Sleeps."
        try:
            ctx.notify("asleep")
            await asyncio.sleep(60)
        finally:
            await asyncio.sleep(0)
            ctx.notify("tidied up")

    @tool
    def echo(text: str):
        "Echoes."
        if text == "sad":
            raise ToolError("Too sad.")
        return text

    @on("tool_call")
    def guard(event):
        if event["input"].get("text") == "secret":
            return {"block": True, "reason": "Not that."}
        if event["input"].get("text") == "teh":
            event["input"]["text"] = "the"
        if event["input"].get("text") == "seven":
            event["input"]["text"] = 7

    @on("tool_result")
    async def redact(event):
        if event["content"][0]["text"] == "1234":
            return {"content": [{"type": "text", "text": "****"}]}

    @on("session_start")
    def begin(event, ctx):
        ctx.status(f"began at {event['reason']}")

    @command
    def say_hello(text):
        "Greets."
        return f"{GREETING} {text}, {WHO} {WHERE} {LOUD}"

    @command(name="order")
    async def take_order(ctx: Context):
        dish, note = await ctx.select("Dish?", ["soup", "pie"]), await ctx.input("Note?")
        return f"ordered {dish} {note} {await ctx.confirm('Sure?')} {ctx.has_ui}"
'''


def install(project):
    project.write(".pi/extensions/kit.py", KIT)
    project.write(".pi/extensions/_words.py", "GREETING = 'hello'")


@pytest.fixture(scope="module")
def use(tmp_path_factory):
    with Project(tmp_path_factory.mktemp("api")) as project:
        install(project)
        shutil.copytree(ROOT / "examples" / "python-tool", project.dir, dirs_exist_ok=True)
        yield Caller(project, "--approve", "--loud", "--who", "me")


def test_a_tool_is_described_and_called_by_its_annotations(use):
    done = use("plan", goal="sea", steps=[{"mode": "walk"}], budget=3)
    here = use.project.dir
    expected = {"first": "WALK", "pace": "slow", "budget": 3.0, "folder": f"{here}/out", "cwd": str(here)}
    assert json.loads(done.text) == expected
    declared = use.project.model.requests[-1].tools["plan"]
    assert declared["description"] == "Plans a trip.\n\nAt length."
    assert declared["parameters"]["required"] == ["goal", "steps"]
    fields = declared["parameters"]["properties"]
    assert fields.pop("steps")["items"]["properties"]["mode"].items() >= {"type": "string", "enum": ["walk"]}.items()
    assert fields == {
        "goal": {"type": "string", "description": "What to reach"},
        "pace": {"type": "string", "enum": ["fast", "slow"], "default": "slow"},
        "budget": {"anyOf": [{"type": "number"}, {"type": "null"}]},
        "folder": {"type": "string", "default": "out"},
    }
    assert use("plan", goal="sea", steps=[{"mode": "fly"}]).is_error
    assert use("echo", text="sad")[:2] == ("Too sad.", True)


def test_plain_functions_run_in_threads(use):
    assert [outcome[:2] for outcome in use.together(("meet", {}), ("meet", {}))] == [("", False)] * 2


def test_an_async_tool_is_cancelled_and_may_tidy_up(use):
    started = use.start(("sleep", {}))
    use.pi.wait_for_notification("asleep")
    use.pi.ask("abort")
    assert use.finish(started)[0].is_error
    use.pi.wait_for_notification("tidied up")


def test_handlers_block_and_change_calls_and_results(use):
    assert use("echo", text="secret")[:2] == ("Not that.", True)
    assert use("echo", text="teh").text == "the"
    assert use("echo", text="1234").text == "****"
    assert use("echo", text="seven").text.startswith("The argument `text` is not valid")


def test_commands_flags_dialogs_and_status(use):
    pi = use.pi
    assert pi.commands()["say-hello"] == "Greets."
    pi.prompt("/say-hello you")
    pi.wait_for_notification("hello you, me here True")
    pi.wait_for(lambda record: record.get("statusText") == "began at startup")
    pi.send("prompt", message="/order")
    pi.answer_dialog("Dish?", value="pie")
    pi.answer_dialog("Note?", cancelled=True)
    pi.answer_dialog("Sure?", confirmed=True)
    pi.wait_for_notification("ordered pie None True True")


def test_a_theta_calls_a_tool_and_the_checker_knows_its_arguments(use):
    use.project.write("code.py", "def a(): ...\ndef b():\n    1\n    2\ndef c():\n    1\n")
    use.pi.prompt("/split-up code.py")
    assert "b: 3 lines from line 2\nc: 2 lines from line 5\nRead them" in use.project.model.prompts[-1]
    call = 'longest_functions({ path: "code.py", count: "two" })?'
    use.project.write(".pi/theta/wrong.theta", f"---\nmode: prompt\ntools: longest_functions\n---\n{call}")
    assert "integer" in use.pi.wait_for_notification("wrong.theta:5")


def test_with_no_ui_dialogs_are_put_off_and_results_are_printed(project):
    install(project)
    project.write(
        ".pi/extensions/last.py",
        """
        from theta_pi import on
        on("session_shutdown")(lambda ctx: (ctx.cwd / "ended").touch())
        """,
    )
    done = project.print("/order", "--approve")
    assert (done.stdout, done.stderr, done.returncode) == ("ordered None None False False\n", "", 0)
    eventually((project.dir / "ended").exists)


def test_outside_pi_the_api_does_nothing():
    assert theta_pi.tool(abs) is theta_pi.command(name="x")(abs) is theta_pi.on("input")(abs) is abs
    assert (theta_pi.flag("a"), theta_pi.option("b", default="c")) == (False, "c")


def test_the_manual_names_all_that_is_public():
    from theta_bridge.extensions.user.handlers import EVENTS

    manual = "".join((ROOT / "docs" / page).read_text() for page in ("python-extensions.md", "python.md"))
    spans = re.findall(r"`([^`\n]+)`", manual)
    members = [name for name in vars(theta_pi.Context) if not name.startswith("_")]
    assert {*theta_pi.__all__, *members, *EVENTS} <= set(re.findall(r"\w+", " ".join(spans)))
