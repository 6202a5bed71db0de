"""`theta mcp`, with the official SDK as its client."""

import json
import re
from contextlib import asynccontextmanager

import anyio
import psutil
import pytest
from mcp import Client, StdioServerParameters
from mcp_types import ElicitResult

from harness import THETA
from harness.model import answer, slowly
from harness.waiting import eventually, is_gone, kill_tree
from theta_bridge.mcp import runs
from theta_bridge.mcp.server import server_for

THETAS = {
    "rate": """
        description: Rates a text.
        mode: subagent
        params:
          text: string
          most: integer = 5
        ---
        schema Rating { score: integer }
        let rating: Rating = @`Rate ${text} up to ${most}`?
        rating
        """,
    "greet": """
        mode: prompt
        ---
        let _ = @`Greet`?
        """,
    "fail": """
        mode: subagent
        tools: [read]
        ---
        defer { read({ path: "deferred.txt" })? }
        read({ path: "missing.txt.s3cr3t-Zq81hf72kd" })?
        """,
    "lanes": """
        mode: subagent
        tools: [read]
        ---
        let _texts = par for name in ["missing.txt"] { read({ path: name })? }
        "all done"
        """,
    "ship": """
        mode: subagent
        tools: [ask_human]
        ---
        ask_human({ question: "Ship it?", choices: ["yes", "no"] })?
        """,
    "slow": """
        mode: subagent
        ---
        @`Take your time`?
        """,
}


@pytest.fixture
def folder(project):
    for name, text in THETAS.items():
        project.write(project.agent_dir / "theta" / f"{name}.theta", f"\n        ---{text}")
    return project.agent_dir / "theta"


@asynccontextmanager
async def connected(project):
    server = StdioServerParameters(command=THETA, args=["mcp"], env=project.env, cwd=project.dir)
    async with Client(server) as client:
        yield client


def text_of(result):
    return "\n".join(block.text for block in result.content)


def pis():
    (server,) = (each for each in psutil.Process().children() if "mcp" in (each.as_dict(["cmdline"])["cmdline"] or ()))
    return server.children()


async def until(probe):
    return await anyio.to_thread.run_sync(eventually, probe)


def test_thetas_are_tools_of_one_pi(project, folder):
    project.write(".pi/theta/unvetted.theta", '---\nmode: subagent\n---\n"x"')
    project.write(folder / "broken.theta", "---\nmode: subagent\n---\nlet =")
    project.env["SHOP_SECRET"] = "s3cr3t-Zq81hf72kd"
    project.model.on("Rate", answer({"score": 4}))
    project.model.on("Greet", "Hello there")
    project.model.on("Take your time", slowly(600, "late"), slowly(600, "late"), "at last")
    reports = []

    async def note(progress, total, message):
        reports.append((progress, message))

    async def main():
        async with connected(project) as client:
            tools = {tool.name: tool for tool in (await client.list_tools()).tools}
            assert {name for name in tools if not name.startswith("theta_")} == {*THETAS}
            assert tools["rate"].description == "Rates a text."
            assert tools["rate"].input_schema["required"] == ["text"]
            assert tools["rate"].input_schema["properties"]["most"]["type"] == "integer"
            (pi,) = pis()

            rated = await client.call_tool("rate", {"text": "a poem"}, progress_callback=note)
            assert (rated.is_error, rated.structured_content) == (False, {"score": 4})
            assert json.loads(text_of(rated)) == {"score": 4}
            assert text_of(await client.call_tool("greet")) == "Hello there"

            for name, arguments, said in (
                ("rate", {"text": 1}, "do not fit"),
                ("unvetted", {}, "there is no theta `unvetted`"),
                ("fail", {}, r"(?s)deferred.txt.*missing.txt.MASKED_SHOP_SECRET.*The run's id is [0-9a-f]{10}"),
                ("lanes", {}, "has ended with failures"),
                ("theta_status", {"id": "nothing"}, "there is no run"),
                ("theta_status", {"id": 1}, "do not fit theta_status"),
            ):
                result = await client.call_tool(name, arguments)
                assert result.is_error and re.search(said, text_of(result)), result

            # This client cannot ask its user, so the run waits.
            waiting = await client.call_tool("ship")
            assert waiting.is_error and "Ship it?" in text_of(waiting)
            run = re.search("[0-9a-f]{10}", text_of(waiting))[0]
            status = (await client.call_tool("theta_status", {"id": run})).structured_content
            assert (status["state"], status["questions"][0]["choices"]) == ("waiting", ["yes", "no"])
            assert not (await client.call_tool("theta_stop", {"id": run})).is_error
            assert (await client.call_tool("theta_answer", {"id": run, "answer": "maybe"})).is_error
            answered = await client.call_tool("theta_answer", {"id": run, "answer": "yes", "wait": 90})
            assert (answered.structured_content["state"], answered.structured_content["value"]) == ("finished", "yes")

            async with anyio.create_task_group() as tasks:
                tasks.start_soon(lambda: client.call_tool("slow", progress_callback=note))
                await until(lambda: any("Take your time" in (message or "") for _, message in reports))
                await until(lambda: "Take your time" in project.model.prompts)
                tasks.cancel_scope.cancel()
            journals = project.agent_dir / "theta-runs"
            await until(lambda: any('"state":"cancelled"' in path.read_text() for path in journals.glob("*.jsonl")))

            run = {"id": (await client.call_tool("theta_start", {"theta": "slow"})).structured_content["id"]}
            await until(lambda: project.model.prompts.count("Take your time") == 2)
            assert (await client.call_tool("theta_status", run)).structured_content["state"] == "running"
            for tool, is_error in (("theta_stop", False), ("theta_status", True)):
                stopped = await client.call_tool(tool, run)
                assert (stopped.structured_content["state"], stopped.is_error) == ("cancelled", is_error)
            assert pis() == [pi]

            kill_tree(pi.pid)
            await client.list_tools()
            resumed = await client.call_tool("theta_resume", run | {"wait": 90})
            assert resumed.structured_content["value"] == "at last"
            return pis()

    (last,) = anyio.run(main)
    eventually(lambda: is_gone(last.pid))


class WithoutPi:
    """Stands in for the server's Pi."""

    def __init__(self, engine):
        self._engine = engine

    def start(self, request, receive, wants_steps):
        outcome = self._engine.take(request)
        for message in (*self._engine.events, outcome):
            receive(message)
        return lambda: None


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_a_question_goes_to_a_client_that_can_ask(project, engine, folder, monkeypatch, mode):
    monkeypatch.setenv("PI_CODING_AGENT_DIR", str(project.agent_dir))
    monkeypatch.setattr(runs, "PiProcess", lambda cwd, flags: WithoutPi(engine))
    replies = [ElicitResult(action="accept", content={"answer": "no"}), ElicitResult(action="decline")]

    async def ask(_, params):
        assert (params.message, params.requested_schema["properties"]["answer"]["enum"]) == ("Ship it?", ["yes", "no"])
        return replies.pop(0)

    async def main():
        server = server_for(runs.Runs([], print), lambda: [folder / "ship.theta"], None)
        async with Client(server, elicitation_callback=ask, mode=mode) as client:
            assert (await client.call_tool("ship")).structured_content == {"value": "no"}
            assert "theta_answer" in text_of(await client.call_tool("ship"))

    anyio.run(main)


def test_the_files_and_folders_that_are_named_are_served(project, folder, monkeypatch):
    served = []

    async def serve(named, flags, model):
        served.extend(path.stem for path in named())

    monkeypatch.setattr("theta_bridge.mcp.server.serve", serve)
    project.write("own.theta", "1")
    assert project.cli("mcp", "own.theta", str(folder)).returncode == 0
    assert sorted(served) == sorted(["own", *THETAS])


def test_a_wrong_path_is_refused_at_once(project):
    done = project.cli("mcp", "missing")
    assert (done.returncode, done.stderr) == (1, "theta: there is no file or folder missing\n")
