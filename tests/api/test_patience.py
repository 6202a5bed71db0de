"""Waiting out a provider's limit or outage."""

import threading

import pytest

from harness.model import Reply, call
from harness.waiting import eventually

LANES = """
    subagent fn check(n: integer): string { @`check ${n}`? }
    let mut all = ""
    for each in par for n in range(0, 12) max 3 { check(n)? } { all += each? }
    all
"""
DOWN = Reply("overloaded", status=503)

WAIT = "waiting out scripted/first's rate limit until"


def wait_for_the_wait(project):
    eventually(lambda: WAIT in project.cli("trace").stdout)


@pytest.mark.parametrize(
    "limited",
    [
        Reply("Rate limit reached. Please try again in 1.2s.", status=429),
        Reply("Slow down.", status=429, headers=[("Retry-After", "2")]),
    ],
    ids=["in the message", "in a header"],
)
def test_one_request_probes_at_the_providers_time_and_the_rest_follow(shared, limited):
    together = threading.Barrier(3)

    def first(request):
        together.wait(90)
        return limited

    shared.model.on("check", first, first, first, Reply("Try again in 0.5s.", status=503), Reply("x", delay=0.1), "x")
    assert shared.run(LANES, "subagent", patience=60, budget={"requests": 12}) == "x" * 12
    assert "12 requests" in shared.pi.wait_for_notification("finished")
    times = [request.arrived for request in shared.model.requests]
    assert len(times) == 12 + 4
    assert times[3] - times[2] >= 1.2 and times[4] - times[3] >= 0.5 and times[5] - times[4] >= 0.1


def test_the_person_can_end_a_wait(shared):
    shared.theta("main", "@`work`?", patience=3600)
    shared.model.on("work", Reply("Rate limit reached. Please try again in 600s.", status=429))
    running = shared.pi.send("prompt", message="/main")
    wait_for_the_wait(shared.project)
    shared.pi.ask("abort")
    shared.pi.response(running)
    shared.pi.wait_for_notification("theta /main cancelled")
    assert len(shared.model.requests) == 1


def test_where_the_provider_names_no_time_the_probe_goes_after_a_second(engine):
    engine.write("@`work`?", "patience: 60")
    engine.model.on("work", DOWN, "done")
    done = engine.cli("run", "job.theta")
    assert done.stdout == "done\n" and "theta /job is waiting out scripted/first's outage until" in done.stderr
    failed, probe = engine.model.requests
    assert probe.arrived - failed.arrived >= 1


def test_without_patience_a_query_fails_and_the_message_names_it(project, engine):
    project.configure(theta={"patience": 60})
    engine.write("@`hurry`?", "patience: 0")
    engine.model.on("hurry", DOWN)
    assert "`patience: SECONDS`" in engine.run().text and len(engine.model.requests) == 1


def test_what_only_a_person_can_mend_suspends_the_run_at_once(engine):
    engine.write("@`log in`?", "patience: 60")
    engine.model.on("log in", Reply("bad key", status=401))
    outcome = engine.run()
    assert outcome.state == "waiting" and "mend its key or account: bad key" in outcome.summary()["error"]
    assert len(engine.model.requests) == 1


def test_a_run_is_suspended_when_patience_runs_out_and_goes_on_from_its_last_round(project, engine):
    project.configure(theta={"patience": 0.2})
    engine.write("@`work`?", "tools: bash")
    engine.model.on("work", call("bash", command="echo x >> log"), DOWN)
    waiting = engine.run()
    assert (waiting.state, waiting.question) == ("waiting", None)
    assert "scripted/first's outage has outlasted the patience of 0.2 s" in waiting.summary()["error"]

    engine.model.forget()
    assert engine.resume(waiting).value == "ok"
    assert [len(request.tool_results) for request in engine.model.requests] == [1]
    assert (project.dir / "log").read_text() == "x\n"


def test_a_wait_leaves_the_slots_to_other_runs(shared):
    shared.configure(theta={"maxRequests": 1})
    shared.theta("main", LANES, "subagent", patience=3600)
    shared.theta("other", "@`hello`?", "subagent")
    shared.model.on("check", Reply("Rate limit reached. Please try again in 600s.", status=429))
    waiting = shared.pi.send("prompt", message="/main")
    wait_for_the_wait(shared.project)
    assert "theta /other finished" in shared.command("/other")[-1]
    assert len(shared.model.requests) == 2
    shared.pi.ask("abort")
    shared.pi.response(waiting)
    shared.pi.wait_for_notification("theta /main cancelled")
