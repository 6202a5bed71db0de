"""What the engine relies on in a backend. Each test runs on Pi, on the in-process backend, and on a real ACP agent."""

import os
from unittest import mock

import pytest

from harness import agents
from harness.in_process import InProcess
from harness.model import Reply, answer, call
from harness.project import Project
from theta_bridge.client import PiProcess
from theta_bridge.messages import Conditions

ASK = "subagent fn ask(text: string): string { @`${text}` }\n"


class OnPi(InProcess):
    def __init__(self, project):
        super().__init__(project)
        with mock.patch.dict(os.environ, project.env, clear=True):
            self._pi = project.enter_context(PiProcess(project.dir))

    def take(self, request, meanwhile=None):
        self.events = []
        return self._pi.run(request, self.events.append)


class OnAgent(OnPi):
    """Another vendor's agent, which has a system prompt and a loop of its own."""

    def __init__(self, project, name):
        self.name = name
        project.configure(theta={"agents": {name: agents.set_up(project, name)}})
        super().__init__(project)

    def run(self):
        return super().run(conditions=Conditions(model=f"acp/{self.name}"))


@pytest.fixture(scope="module", params=[InProcess, OnPi, *agents.NAMES])
def backend(request, tmp_path_factory):
    name = request.param
    if name in agents.NAMES and not agents.program_of(name).exists():
        pytest.skip(f"{name} could not be installed")
    with agents.private_network(), Project(tmp_path_factory.mktemp("contract")) as project:
        yield OnAgent(project, name) if name in agents.NAMES else name(project)


@pytest.fixture
def engine(backend):
    backend.model.forget()
    return backend


def history(request):
    """The prompts, without the sentences that are added for an agent."""
    return "+".join(line for text in request.texts("user") for line in text.splitlines() if line.isalpha())


def test_a_conversation_keeps_its_history_and_a_subagent_has_its_own(engine):
    engine.write(ASK + '[@`a`?, ask("b")?, @`c`?]', "system: Be brief.")
    engine.model.on("(?m)^[ac]$", history)
    engine.model.on("b", lambda request: answer(history(request)))
    outcome = engine.run()
    assert outcome.value == ["a", "b", "a+c"]
    if isinstance(engine, OnAgent):  # it speaks once more after an answer
        assert outcome.usage.requests == 4 and "Be brief." in str(engine.model.requests[0].body)
        return
    assert (outcome.usage.requests, outcome.usage.tokens) == (3, 60)
    assert outcome.usage.cost == pytest.approx(0.06)
    assert engine.model.requests[0].system == "Be brief."


def test_a_model_calls_tools_and_thetas_and_only_those_that_are_listed(engine):
    engine.write("n * 2", "params:\n  n: integer", name="double")
    engine.write("@<integer>`work`?", "tools: read, ./double.theta")
    engine.project.write("notes", "21")
    steps = (
        call("read", path=str(engine.project.dir / "notes")),
        call("double", n=21),
        call("bash", command="touch x"),
        answer(42),
    )
    engine.model.on("work", *steps)
    assert engine.run().value == 42
    read, doubled = engine.model.requests[-1].tool_results[:2]
    assert "21" in read and "42" in doubled if isinstance(engine, OnAgent) else (read, doubled) == ("21", "42")
    assert not (engine.project.dir / "x").exists()


def test_an_answer_is_forced_and_repaired(engine):
    engine.write("@<integer>`count`?")
    engine.model.on("count", "no idea", answer("many"), answer(3))
    assert engine.run().value == 3
    forced = [bool(request.body.get("tool_choice")) for request in engine.model.requests]
    assert forced == [False, not isinstance(engine, OnAgent), False]


def test_a_turn_ends_when_its_rounds_or_its_budget_are_spent(engine):
    engine.model.on("work", call("read", path=str(engine.project.dir / "job.theta")))
    for header, kind in (
        ("tool_loop: { max_rounds: 2 }", "tool_loop_exhausted"),
        ("budget: { requests: 2 }", "budget_exhausted"),
    ):
        engine.write('match @`work` { Ok(_) => "", Err(e) => e.kind }', f"tools: read\n{header}")
        outcome = engine.run()
        assert (outcome.value, outcome.usage.requests) == (kind, 2)


@pytest.mark.parametrize(("status", "retryable"), [(400, False), (401, False), (429, True), (503, True)])
def test_a_providers_refusal_has_its_status_and_its_words(engine, status, retryable):
    engine.write("match @`a` { Err(e) => [e.http_status, e.retryable, e.message], _ => [] }")
    engine.model.on("a", Reply("Not today.", status=status))
    *facts, message = engine.run().value
    if isinstance(engine, OnAgent):  # it passes on what it likes of the rest
        assert facts[1] == retryable, message
        return
    assert (facts, "Not today." in message) == ([status, retryable], True)


def test_a_turn_goes_on_from_its_last_round_with_its_history(engine):
    engine.write("@`first`?\n@`work`?", "tools: bash")
    failed = None

    def until_it_has_failed(request):  # Claude Code sends a refused request once more by itself
        return history(request) if failed else Reply("down", status=400)

    engine.model.on("work", call("bash", command="echo x >> once; echo made"), until_it_has_failed)
    failed = engine.run()
    assert engine.resume(failed).value == "first+work" + "+work" * isinstance(engine, OnAgent)
    (result,) = engine.model.requests[-1].tool_results
    assert "made" in result
    assert (engine.project.dir / "once").read_text() == "x\n"


def test_code_runs_tools_and_commands_in_its_calls_folder(engine):
    work = """
        subagent fn work(): json {
          write({ path: "a", content: "one" })?
          [read({ path: "a" })?, exec({ command: "cat a - ; echo $K >&2; exit 2", stdin: "two", env: { K: "v" } })?]
        }
        let late = match exec({ command: "sleep 60", timeout: 0.05 }) { Err(e) => e.kind, _ => "" }
        [work() with { cwd: "sub" }?, late, read({ path: "a" }).isErr()]
    """
    engine.write(work, "tools: read, write, exec")
    (engine.project.dir / "sub").mkdir()
    assert engine.run().value == [["one", {"code": 2, "stdout": "onetwo", "stderr": "v\n"}], "timeout", True]


def test_a_timeout_ends_a_request(engine):
    engine.write('[match @`slow` with { timeout: 0.1 } { Err(e) => e.kind, _ => "" }, @`next`?]')
    engine.model.on("slow", Reply("late", delay=60))
    assert engine.run().value == ["timeout", "ok"]


def test_a_forks_first_request_begins_as_its_parents_last(engine):
    body = """
        let scholar = agent { system: "You study.", tools: [read] }
        scholar@`study`?
        [scholar.fork()@<integer>`count`?, scholar@`more`?]
    """
    engine.write(body)
    engine.model.on("(?m)^study$", call("read", path=str(engine.project.dir / "job.theta")), "read it")
    engine.model.on("count", answer(2))
    assert engine.run().value == [2, "ok"]
    if isinstance(engine, OnAgent):  # its bytes are its own
        assert "read it" in str(engine.model.requests[2].body) and history(engine.model.requests[3]) == "study+more"
        return
    _, last, forked, later = (request.body for request in engine.model.requests)
    assert forked["messages"][: len(last["messages"])] == last["messages"]
    assert forked["messages"][:-1] == later["messages"][:-1]
    assert {**forked, "messages": []} == {**last, "messages": []}
