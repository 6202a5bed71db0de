"""A budget holds among many lanes, across retries, and for a model with no price."""

import threading

import pytest

from harness.model import Reply
from theta_bridge.messages import Conditions

ASK = "subagent fn ask(i: integer): string { @`ask ${i}` }\n"
LANES = ASK + "(par for i in range(0, 200) { ask(i)? }).errs().length"


@pytest.mark.parametrize(("budget", "requests"), [("cost: 5", 5), ("tokens: 190", 10), ("cost: 70.5", 71)])
def test_many_lanes_pass_a_budget_by_one_request_at_most(engine, budget, requests):
    engine.write(LANES, f"budget: {{ {budget} }}")
    engine.price(first=1)
    engine.model.on("ask", Reply("ok", delay=0.01))
    assert (engine.run().value, len(engine.model.requests)) == (200 - requests, requests)


def test_a_cheap_query_says_nothing_of_what_the_lanes_will_cost(engine):
    engine.write("@`plan`?\n" + LANES, "budget: { tokens: 20000 }")
    engine.model.on("plan", Reply("ok", tokens=4))
    engine.model.on("ask", Reply("ok", delay=0.01, tokens=5000))
    assert engine.run().usage.requests == 5


def test_a_run_that_is_far_from_its_limit_sends_all_requests_at_once(engine):
    everyone = threading.Barrier(64, timeout=60)
    engine.write(LANES.replace("200", "64"), "budget: { cost: 20 }")
    engine.price(first=15 * 20 / 1e6)
    engine.model.on("ask", lambda _: str(everyone.wait()))
    assert engine.run().value == 0


def test_what_a_retry_replaces_was_still_paid(engine):
    rejecting = 'subagent fn ask(i: integer): string {\n  @`ask ${i}`?\n  Err("rejected")\n}\n'
    engine.write(rejecting + "par for i in range(0, 4) max 1 { ask(i)? }", "budget: { cost: 5 }")
    engine.price(first=1)
    outcome = engine.run()
    for _ in range(2):
        outcome = engine.resume(outcome, "failed")
    assert (round(outcome.usage.cost), len(engine.model.requests)) == (5, 5)


def test_a_callees_own_budget_counts_what_it_paid_before_a_resume(engine):
    engine.write(
        '@`a`?\nask_human({ question: "On?" })?\n@`b`?\n@`c`?', "tools: ask_human\nbudget: { requests: 2 }", "inner"
    )
    engine.write('invoke("./inner.theta")?')
    assert "budget of requests" in engine.resume(engine.run(), answer="yes").text
    assert engine.model.prompts == ["a", "b"]


@pytest.mark.parametrize(
    ("prices", "requests", "warnings"),
    [({}, 3, 1), ({"scripted/first": 0}, 9, 0), ({"scripted/first": {"input": 10}}, 2, 0)],
)
def test_a_budget_binds_a_model_with_no_price(engine, prices, requests, warnings):
    engine.write("for i in range(0, 9) { @`ask ${i}`? }", "budget: { cost: 0.0003 }")
    engine.price(first=None)
    engine.project.configure(theta={"prices": prices})
    engine.run()
    assert (len(engine.model.requests), len(engine.said("warning"))) == (requests, warnings)


def test_a_model_with_no_price_costs_nothing_without_a_budget(engine):
    engine.write("@`ask`?")
    engine.price(first=None)
    assert (engine.run().usage.cost, engine.said("warning")) == (0, [])


def test_a_models_endless_program_is_stopped_again_when_it_is_resumed(engine):
    engine.write("while true { let _ = 1 }")
    engine.project.configure(theta={"runBudget": {"seconds": 0.05}})
    first = engine.run(conditions=Conditions(is_delegated=True, budget={"seconds": 0.01}))
    assert "its time was up after 0.01 s" in first.text
    assert "its time was up after 0.05 s" in engine.resume(first).text


def test_the_requests_that_a_race_stops_count_too(engine):
    engine.write(ASK + "race for i in range(0, 5) { ask(i)? }?", "budget: { tokens: 100000 }")
    engine.model.on("ask 0", Reply("ok", tokens=4000))
    engine.model.on("ask", Reply("late", delay=60))
    assert engine.run().usage.tokens == 4000 + 4 * 3000  # a quarter of a reply's tokens are output


def test_the_last_note_tells_of_a_spent_budget_that_the_program_has_handled(engine):
    engine.write('range(0, 5).map(i => @`ask ${i}` ?? "").length', "budget: { requests: 3 }")
    assert engine.run().advice == "2 queries got no answer, since the budget was spent."


def test_a_warning_is_kept_for_the_outcome_and_the_report(engine):
    engine.write("@`ask`?", "budget: { cost: 5 }")
    engine.price(first=0)
    outcome = engine.run()
    assert "has no price" in outcome.summary()["warnings"][0]
    assert "has no price" in engine.cli("report", outcome.id).stdout
