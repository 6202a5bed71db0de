"""Waiting out a provider's limit or outage, in real Pi."""

import asyncio
import json
import threading

import pytest

import theta_pi
from api.support import start, write
from harness.model import Reply, call
from harness.waiting import eventually

LANES = """
    subagent fn check(n: integer): string { @`check ${n}`? }
    let mut all = ""
    for each in par for n in range(0, 12) max 3 { check(n)? } { all += each? }
    all
"""
DOWN = Reply("overloaded", status=503)


@pytest.mark.parametrize(
    "limited",
    [
        Reply("Rate limit reached. Please try again in 1.2s.", status=429),
        Reply("Slow down.", status=429, headers=[("Retry-After", "2")]),
    ],
    ids=["in the message", "in a header"],
)
def test_one_request_probes_at_the_providers_time_and_the_rest_follow(here, pi, limited):
    write(here, LANES, "patience: 60\nbudget: { requests: 12 }")
    together = threading.Barrier(3)

    def first(request):
        together.wait(30)
        return limited

    here.model.on("check", first, first, first, DOWN, Reply("x", delay=0.1), "x")
    events = []
    outcome = pi.run("job.theta", on_event=events.append)
    assert any("waiting out scripted/first's rate limit until" in event.text for event in events)
    assert (outcome.value, outcome.usage.requests) == ("x" * 12, 12), outcome.error
    times = [request.arrived for request in here.model.requests]
    assert len(times) == 12 + 4
    assert times[3] - times[2] >= 1.2 and times[4] - times[3] >= 1 and times[5] - times[4] >= 0.1


def test_a_run_is_suspended_when_patience_runs_out_and_fails_without_it(here):
    here.configure(theta={"patience": 0.2})
    here.model.on("work", call("bash", command="echo x >> log"), DOWN, "done")
    here.model.on("hurry", DOWN)
    here.model.on("log in", Reply("bad key", status=401))
    with theta_pi.Pi() as pi:
        assert "`patience: SECONDS`" in pi.run(write(here, "@`hurry`?", "patience: 0")).error
        hopeless = pi.run(write(here, "@`log in`?"))
        assert hopeless.state == "waiting" and "mend its key or account: bad key" in hopeless.error

        waiting = pi.run(write(here, "@`work`?", "tools: bash"))
        assert (waiting.state, waiting.question) == ("waiting", None)
        assert "scripted/first's outage has outlasted the patience of 0.2 s" in waiting.error
        write(here, "@`work`?", "tools: bash\npatience: 60")
        assert pi.resume(waiting.id).value == "done"
    assert len(here.model.requests) == 2 + 3 and (here.dir / "log").read_text() == "x\n"


def test_a_wait_shows_wherever_the_run_is_watched_for_as_long_as_it_lasts(here):
    write(here, '@`work`?\nexec({ command: "touch done; sleep 300" })?', "tools: exec\npatience: 600")
    is_back = threading.Event()
    here.model.on("work", lambda _: "ok" if is_back.is_set() else Reply("Try again in 1s.", status=429))
    wait = "waiting out scripted/first's rate limit until"
    pi = here.terminal("--theta", str(here.dir))
    pi.enter("/job")
    pi.wait_for(wait)
    eventually(lambda: wait in here.theta("trace").stdout)
    follower = start(here, "trace", "--follow")
    assert any(f"! {wait}" in line for line in follower.stdout)
    pi.enter(f"/theta-runs {json.loads(here.theta('trace', '--format', 'json').stdout)['id']}")
    pi.wait_for(f"running.*\n.*\n.*{wait}")

    is_back.set()
    eventually((here.dir / "done").exists)
    trace = json.loads(here.theta("trace", "--format", "json").stdout)
    assert (trace["state"], trace["wait"]) == ("running", "")
    pi.wait_until_gone(wait)


def test_a_wait_leaves_the_slots_to_other_providers(here):
    path = here.agent_dir / "models.json"
    scripted = json.loads(path.read_text())["providers"]["scripted"]
    path.write_text(json.dumps({"providers": {"scripted": scripted, "other": scripted}}))
    here.configure(theta={"maxRequests": 1})
    here.model.on("check", Reply("Rate limit reached. Please try again in 600s.", status=429))
    write(here, LANES, "patience: 3600")
    write(here, "@`hello`?", name="other")

    async def both(pi):
        events = []
        waiting = asyncio.create_task(pi.run_async("job.theta", on_event=events.append))
        await asyncio.to_thread(eventually, lambda: any("waiting out" in event.text for event in events))
        outcome = await asyncio.wait_for(pi.run_async("other.theta", model="other/first"), 30)
        assert not waiting.done()
        return outcome

    with theta_pi.Pi() as pi:
        assert asyncio.run(both(pi)).value == "ok"
    assert len(here.model.requests) == 2


def test_the_card_says_what_it_waits_for_and_esc_ends_the_wait(here):
    here.write(here.agent_dir / "theta" / "job.theta", "---\nmode: prompt\npatience: 3600\n---\n@`work`?")
    here.model.on("work", Reply("Rate limit reached. Please try again in 600s.", status=429))
    pi = here.terminal()
    pi.enter("/job")
    pi.wait_for(r"waiting out scripted/first's rate limit until \d\d:\d\d")
    pi.press("Escape")
    pi.wait_for("theta /job cancelled")
    assert len(here.model.requests) == 1
