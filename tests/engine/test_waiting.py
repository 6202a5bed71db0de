"""Waiting for a provider, and for a person."""

import anyio

from harness.in_process import until
from harness.model import Reply
from theta_bridge import orders

ASK = "subagent fn ask(i: integer): string { @`ask ${i}` }\n"
QUESTIONS = (
    ASK
    + """
(par for i in range(0, 4) max 1 {
  let word = i < 2 ? ask_human({ question: `q${i}`, choices: ["a", "b"] })? : ""
  word + ask(i)?
}).oks()
"""
)


def test_one_models_limit_holds_no_other_model(engine):
    lanes = 'par for i in range(0, 6) max 2 { ask(i) with { model: i == 0 ? "second" : "first" }? }'
    engine.write(ASK + lanes, "patience: 0.2")
    engine.model.on("ask 0", Reply("Slow down, friend.", status=429))
    outcome = engine.run()
    assert (outcome.status, len(set(engine.model.prompts))) == (75, 6)
    assert "scripted/second's rate limit" in outcome.text and "Slow down, friend." in outcome.text
    assert "Slow down, friend." in engine.journal(outcome).read_text()
    engine.model.forget()
    assert (engine.resume(outcome).status, engine.model.prompts) == (0, ["ask 0"])


def test_what_only_a_person_can_mend_suspends_at_once(engine):
    engine.write(
        ASK + "(par for i in range(0, 5) max 1 { ask(i)? }).oks().length", "patience: 3600\nbudget: { requests: 5 }"
    )
    engine.model.on("ask", Reply("No credit. Add some.", status=402), "ok")
    outcome = engine.run()
    assert (outcome.status, len(engine.model.requests), "Add some." in outcome.text) == (75, 1, True)
    assert engine.resume(outcome).value == 5


def test_without_patience_a_refused_key_fails_the_query(engine):
    engine.write("@`ask`?")
    engine.model.on("ask", Reply("Wrong key.", status=401))
    outcome = engine.run()
    assert (outcome.status, "Wrong key." in outcome.text, "patience" in outcome.text) == (1, True, False)


def test_a_question_gives_its_slot_up_and_any_open_one_can_be_answered(engine):
    engine.write(QUESTIONS, "tools: ask_human")
    outcome = engine.run()
    assert (outcome.question, engine.model.prompts) == ("q0", ["ask 2", "ask 3"])
    outcome = engine.resume(outcome, answer="b", answer_place="1/1/1")
    assert engine.resume(outcome, answer="a").value == ["aok", "bok", "ok", "ok"]


def test_an_answer_lets_its_lane_go_on_while_others_work_and_max_still_holds(engine):
    engine.write(QUESTIONS, "tools: ask_human")
    go = engine.project.dir / "go"
    engine.model.on("ask 2", lambda _: anyio.run(until, go.exists) or "slow")

    async def answer(run):
        await until(lambda: "ask 2" in engine.model.prompts)
        for place in ("1/0/1", "1/1/1"):
            await anyio.to_thread.run_sync(orders.give, run.writer.path, "answer", place, "a")
        go.touch()

    assert engine.run(meanwhile=answer).value == ["aok", "aok", "slow", "ok"]
    assert (engine.model.prompts, engine.model.most_at_once) == (["ask 2", "ask 0", "ask 1", "ask 3"], 1)


def test_a_question_that_is_put_off_stops_its_lanes_timeout(engine):
    asking = 'subagent fn check(): string { ask_human({ question: "q" })? }\n'
    lanes = "par for i in [0, 1] { i == 0 ? check() with { timeout: 0.5 }? : ask(i)? }"
    engine.write(ASK + asking + lanes, "tools: ask_human")
    engine.model.on("ask", Reply("ok", delay=0.8))
    assert engine.run().question == "q"


def test_a_suspension_finishes_what_is_under_way_and_repeats_nothing(engine):
    lanes = 'par for i in range(0, 3) max 2 {\n  sleep(300 * i)\n  ask(i)? + exec({ command: "echo" })?.stdout\n}'
    engine.write(ASK + lanes, "tools: exec")
    go = engine.project.dir / "go"
    engine.model.on("ask 0", lambda _: anyio.run(until, go.exists) or "kept")

    async def suspend(run):
        await until(lambda: engine.model.requests)
        await anyio.to_thread.run_sync(orders.give, run.writer.path, "suspend", "", "it moves")
        go.touch()

    outcome = engine.run(meanwhile=suspend)
    assert outcome.state == "waiting"
    assert engine.resume(outcome).status == 0
    assert sorted(engine.model.prompts) == ["ask 0", "ask 1", "ask 2"]
