"""Agents that last, and their forks."""

import anyio
import pytest

from harness.in_process import until
from harness.model import Reply, answer, call
from theta_bridge import orders

NO_CREDIT = Reply("no credit", status=402)  # which suspends a patient run at once, whatever the clock does
STUDY = """
    let scholar = agent { system: "You study.", tools: [read] }
    scholar@`study`?
    let answers = par for question in ["x", "y"] { scholar.fork()@`${question}`? }
    [...answers.oks(), scholar@`z`?]
"""


def history(request):
    return "+".join(request.texts("user"))


def test_agents_keep_their_own_conversations_and_settings(engine):
    body = """
        schema Review { approved: boolean }
        fn opinion(who: Agent): Result<Review, QueryError> { who@`b` }
        let role = "review"
        let team = [agent { tools: [read], model: "second" }, agent { system: `You ${role}.`, tools: [] }]
        team[0]@`a`?
        [opinion(team[1])?.approved, team[0]@`c`?, team[1]@`d`?, @`e`?]
    """
    engine.write(body, "tools: write", mode="prompt")
    engine.model.on("^b", answer({"approved": True}))
    engine.model.on("[acde]", history)
    value = engine.run().value
    assert (value[:2], value[2].endswith("+d"), value[3]) == ([True, "a+c"], True, "e")
    first, second = engine.model.requests[:2]
    assert (first.body["model"], "read" in first.tools, second.system, "write" in second.tools) == (
        "second",
        True,
        "You review.",
        False,
    )
    assert engine.backend.open_conversations == []


def test_an_agent_costs_nothing_until_it_is_asked(engine):
    engine.write("let all = range(0, 50).map(_ => agent {}.fork())\nall.length")
    assert (engine.run().value, engine.model.requests) == (50, [])


def test_forks_start_from_one_study_which_the_journal_holds_once(engine):
    engine.write(STUDY)
    engine.project.write("book", "a long book")
    engine.model.on("study", call("read", path="book"), "read it")
    engine.model.on("[xyz]", history)
    outcome = engine.run()
    assert outcome.value == ["study+x", "study+y", "study+z"]
    assert [request.tool_results for request in engine.model.requests[2:]] == [["a long book"]] * 3
    assert engine.journal(outcome).read_text().count("a long book") == 1


def test_a_resume_restores_a_fork_in_the_middle_of_a_query(engine):
    engine.write(STUDY, "patience: 60")
    engine.project.write("book", "page")
    engine.model.on("^y", call("read", path="book"), NO_CREDIT, history)
    engine.model.on("[xz]", history)
    waiting = engine.run()
    paid = len(engine.model.requests)
    assert engine.resume(waiting).value == ["study+x", "study+y", "study+z"]
    assert [(request.prompt, request.tool_results) for request in engine.model.requests[paid:]] == [
        ("y", ["page"]),
        ("z", []),
    ]


def test_a_fork_of_a_resumed_turn_has_all_of_it(engine):
    engine.write("let a = agent { tools: [read] }\na@`first`?\na@`work`?\na.fork()@`next`?", "patience: 60")
    engine.project.write("book", "page")
    engine.model.on("work", call("read", path="book"), NO_CREDIT, "done")
    engine.resume(engine.run())
    last = engine.model.requests[-1]
    assert (last.texts("user", "tool"), last.texts("assistant")) == (
        ["first", "work", "page", "next"],
        ["ok", "", "done"],
    )


def test_a_retry_repeats_what_was_built_on_the_query(engine):
    engine.write(STUDY)
    outcome = engine.run()
    engine.model.requests.clear()
    engine.resume(outcome, "3/1")
    assert engine.model.prompts == ["y", "z"]
    engine.model.requests.clear()
    engine.resume(outcome, "2")
    assert sorted(engine.model.prompts) == ["study", "x", "y", "z"]


def test_renaming_an_agent_keeps_its_work_and_asking_another_does_not(engine):
    body = 'let a = agent {}\nlet b = agent {}\na@`one`?\nask_human({ question: "On?" })?\nb@`two`?'
    engine.write(body, "tools: ask_human")
    waiting = engine.run()
    engine.write(body.replace("a@", "b@"), "tools: ask_human")
    assert "has changed" in engine.resume(waiting, answer="yes").text
    engine.write(body.replace("let a", "let first").replace("a@", "first@"), "tools: ask_human")
    assert (engine.resume(waiting, answer="yes").status, engine.model.prompts) == (0, ["one", "two"])


def test_an_agent_that_a_lane_gives_is_asked_afterwards(engine):
    body = """
        let team = par for name in ["a", "b"] {
          let member = agent {}
          member@`${name}`?
          member
        }
        (par for member in team.oks() { member@`more`? }).oks()
    """
    engine.write(body)
    engine.model.on("more", history)
    assert engine.run().value == ["a+more", "b+more"]


def test_the_budget_binds_an_agent_and_its_forks(engine):
    body = "let a = agent {}\n[a@`first`, a.fork()@`next`, a@`last`].errs().map(e => e.kind)"
    engine.write(body, "budget: { requests: 2 }")
    assert engine.run().value == ["budget_exhausted"]


def test_an_agents_timeout_holds_for_its_forks_unless_a_query_has_its_own(engine):
    queries = "[a@`slow`, a.fork()@`slow`, a@`steady` with { timeout: 60 }]"
    engine.write(f"let a = agent {{ timeout: 0.05 }}\n{queries}.map(r => match r {{ Ok(t) => t, Err(e) => e.kind }})")
    engine.model.on("steady", Reply("done", delay=0.1))
    engine.model.on("slow", Reply("late", delay=60))
    assert engine.run().value == ["timeout", "timeout", "done"]


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("let t = [agent {}]\npar for n in [0, 1] { t[0]@`a`? }", "is asked in one lane"),
        ("let t = [agent {}]\npar for n in [0, 1] { (n == 0 ? t[0] : t[0].fork())@`a`? }", "is asked in one lane"),
        ('agent { cwd: "nowhere" }', "there is no folder"),
        ("fn hide(x) { x }\n`${hide(agent {})}`", "cannot be text or JSON"),
        ("fn hide(x) { x }\nhide(1)@`a`?", "only an agent can be asked"),
    ],
)
def test_what_the_checker_cannot_see_is_a_panic(engine, body, words):
    engine.write(body)
    assert words in engine.run().text


def test_a_person_steers_and_stops_an_agent(engine):
    engine.write('par for name in ["a", "b"] { agent {}@`${name}`? }')
    go = engine.project.dir / "go"
    engine.model.on("^[ab]", lambda _: anyio.run(until, go.exists) or "first")
    engine.model.on("louder", history)

    async def step_in(run):
        await until(lambda: len(engine.model.requests) == 2)
        await anyio.to_thread.run_sync(orders.give, run.writer.path, "steer", "1/0", "louder")
        await anyio.to_thread.run_sync(orders.give, run.writer.path, "stop", "1/1")
        go.touch()

    steered, stopped = engine.run(meanwhile=step_in).value
    assert (steered, stopped["Err"]["kind"]) == ({"Ok": "a+louder"}, "cancelled")
