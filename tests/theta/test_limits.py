"""Budgets, timeouts and the cap on requests, in real Pi."""

import json

import pytest

from harness.model import Reply, call, slowly
from harness.waiting import eventually

COUNT = """
    subagent fn ask() { @`work` }
    let mut kinds: array<string> = []
    for r in par for n in range(0, LANES) { ask() } {
      kinds = kinds.append(match r { Ok(t) => t, Err(e) => e.inner.kind })
    }
    kinds.sorted()
"""


def test_the_budget_of_requests_is_exact_in_the_middle_of_tool_loops(project, theta):
    project.model.on("work", call("ls"))
    theta("main", COUNT.replace("LANES", "6"), tools="ls", budget="{ requests: 10 }")
    assert json.loads(project.print("/main").stdout) == ["budget_exhausted"] * 6
    assert len(project.model.requests) == 10


@pytest.mark.parametrize("limit", [{"tokens": 50}, {"cost": 0.05}])
def test_a_budget_from_settings_covers_callees(project, theta, limit):
    project.configure(theta={"budget": limit})
    theta("worker", "while true { @`work`? }", "subagent", budget="{ requests: 100 }")
    theta("main", 'match invoke("./worker.theta") { Ok(_) => "", Err(e) => e.inner.limit }')
    assert project.print("/main").stdout.split() == list(limit)
    assert len(project.model.requests) == 3


def test_a_callee_has_a_budget_of_its_own(project, theta):
    theta("worker", "while true { sleep(20)\n@`work`? }", "subagent", budget="{ seconds: 0.2 }")
    theta("main", 'match invoke("./worker.theta") { Ok(_) => "", Err(e) => e.inner.limit } + @`more`?', "subagent")
    assert project.print("/main").stdout == "secondsok\n"


def test_the_cap_on_requests_holds_across_nested_fan_outs(project, theta):
    project.configure(theta={"maxRequests": 2})
    project.model.on("lead", lambda request: call("team") if request.is_new_prompt else request.tool_results[-1])
    project.model.on("work", slowly(0.05, "done"))
    theta("team", COUNT.replace("LANES", "3"), "subagent")
    body = "subagent fn lead() { @`lead` }\nlet all = par for n in range(0, 4) { lead() }\nall[3]?"
    theta("main", body, tools="./team.theta")
    assert json.loads(project.print("/main").stdout) == ["done"] * 3
    assert (project.model.most_at_once, len(project.model.requests)) == (2, 20)


def test_a_fan_out_that_meets_429s_retries_as_pi_is_set_to(project, theta):
    project.configure(retry={"enabled": True, "maxRetries": 8, "baseDelayMs": 5, "provider": {"maxRetries": 0}})
    project.model.on("work", *[Reply("rate limit", status=429)] * 8, "done")
    theta("main", COUNT.replace("LANES", "8"))
    assert json.loads(project.print("/main").stdout) == ["done"] * 8


def test_a_timeout_stops_a_subagent_and_its_command(project, theta):
    project.model.on("work", call("bash", command="sleep 3; touch late"))
    body = """
        subagent fn slow() { @`work` }
        subagent fn busy() { while true { let _ = 1 } }
        fn kind(r): string { match r { Ok(_) => "ok", Err(e) => e.kind } }
        let kinds = [kind(slow() with { timeout: 0.5 }), kind(busy() with { timeout: 0.1 }), @`next`?]
        sleep(3000)
        kinds
    """
    theta("main", body, "subagent", tools="bash")
    assert project.print("/main").stdout == '["timeout","timeout","ok"]\n'
    assert not (project.dir / "late").exists()


def test_sixty_four_subagents_are_in_flight_at_once(project, theta):
    def when_all_have_come(_):
        eventually(lambda: project.model.most_at_once == 64)
        return "done"

    project.model.on("work", when_all_have_come)
    theta("main", COUNT.replace("LANES", "70"))
    assert json.loads(project.print("/main").stdout) == ["done"] * 70
    assert project.model.most_at_once == 64
