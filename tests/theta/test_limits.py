"""Budgets, timeouts, the cap on requests and the limits that protect other runs, in real Pi."""

import json
import signal

import psutil
import pytest

from harness.model import Reply, call, slowly
from harness.waiting import eventually, is_gone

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
    project.model.on("work", call("bash", command="echo $$ > pid; sleep 300"))
    body = """
        subagent fn slow() { @`work` }
        subagent fn busy() { while true { let _ = 1 } }
        fn kind(r): string { match r { Ok(_) => "ok", Err(e) => e.kind } }
        let mut seconds = 0.5
        let mut ending = ""
        while read({ path: "pid" })? == "" {
          ending = kind(slow() with { timeout: seconds })
          seconds = seconds * 2
        }
        [ending, kind(busy() with { timeout: 0.1 }), @`next`?]
    """
    theta("main", body, "subagent", tools="bash, read")
    pid = project.write("pid", "")
    pi = project.rpc()
    pi.prompt("/main")
    assert pi.notifications[-1].endswith('\n["timeout","timeout","ok"]')
    eventually(lambda: is_gone(int(pid.read_text())))  # while Pi lives


def test_sixty_four_subagents_are_in_flight_at_once(project, theta):
    def when_all_have_come(_):
        eventually(lambda: project.model.most_at_once == 64)
        return "done"

    project.model.on("work", when_all_have_come)
    theta("main", COUNT.replace("LANES", "70"))
    assert json.loads(project.print("/main").stdout) == ["done"] * 70
    assert project.model.most_at_once == 64


def test_what_tools_spend_counts_in_the_budget(project, theta, extension):
    extension("""
        const parts = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };
        const usage = { ...parts, totalTokens: 0, cost: { ...parts, total: 5 } };
        const execute = async () => ({ content: [{ type: "text", text: "paid" }], details: {}, usage });
        pi.registerTool({ name: "pay", description: "", parameters: { type: "object" }, execute });
    """)
    project.model.on("^pay", call("pay"))
    project.model.on("^buy", call("buy"))
    ways = {"code": ("pay", "pay({})?\n@`after`?"), "model": ("pay", "@`pay`?"), "renamed": ("pay as buy", "@`buy`?")}
    for name, (tools, body) in ways.items():
        theta(name, body, "subagent", tools=tools, budget="{ cost: 1 }")
    pi = project.rpc()
    for name in ways:
        pi.prompt(f"/{name}")
        assert "budget" in pi.wait_for_notification(f"theta /{name} returned Err")
    assert [request.prompt for request in project.model.requests] == ["pay", "buy"]


def test_a_broken_settings_file_keeps_its_budget(project, theta):
    project.configure(theta={"budget": {"requests": 2}})
    theta("main", "for n in range(0, 5) { @`work`? }")
    pi = project.rpc()
    pi.commands()
    project.write(project.agent_dir / "settings.json", '{"theta": {')
    pi.wait_for_notification("settings-invalid-json")
    pi.prompt("/main")
    assert len(project.model.requests) == 2


GREEDY = {
    "calls": ("fn again(): integer { again() + 1 }\nagain()", "nested too deeply"),
    "lanes": ("fn again(): integer { (par for n in [1, 2] { again() })[0]? }\nagain()", "par for"),
    "memory": (
        'let mut all: array<string> = []\nwhile true { all = all.append("x".repeat(10000 + all.length)) }',
        "more than its 100 MB",
    ),
    "value": ("fn any(x) { x }\nlet mut deep = any(1)\nfor n in range(0, 200000) { deep = any([deep]) }\ndeep", "deep"),
}
SLOW_BUILT_INS = """
    subagent fn search() { "ab".repeat(3000000).matchAll("(a)(b)").length }
    fn doubled(n: integer, x) { n == 0 ? x : doubled(n - 1, [x, x]) }
    subagent fn compare() { doubled(60, 1) == doubled(60, 1) }
    fn kind(r): string { match r { Ok(_) => "ok", Err(e) => e.kind } }
    [kind(search() with { timeout: 0.1 }), kind(compare() with { timeout: 0.1 })]
"""


def test_a_run_that_takes_too_much_ends_alone(project, theta):
    project.configure(theta={"memoryMb": 100})
    theta("bystander", 'exec({ command: "until test -e go; do sleep 0.1; done" })?.code', "subagent", tools="exec")
    for name, (body, _) in GREEDY.items():
        theta(name, body, "subagent")
    theta("limited", SLOW_BUILT_INS, "subagent")
    pi = project.rpc()
    bystander = pi.send("prompt", message="/bystander")
    for name, (_, reason) in GREEDY.items():
        pi.prompt(f"/{name}")
        assert reason in pi.wait_for_notification(f"theta /{name} ").partition("\n")[0]
    pi.prompt("/limited")
    assert pi.wait_for_notification("theta /limited ").endswith('["timeout","timeout"]')
    project.write("go", "")
    pi.response(bystander)
    assert pi.wait_for_notification("theta /bystander finished").endswith("\n0")


def test_stopping_a_long_built_in_leaves_python_alive(project, theta):
    body = 'let text = "ab".repeat(30000000)\ntheta_print({ text: "begun" })?\ntext.matchAll("(a)(b)").length'
    theta("main", body, "subagent", tools="theta_print")
    pi = project.rpc()
    running = pi.send("prompt", message="/main")
    pi.wait_for_notification("begun")
    [python] = psutil.Process(pi.process.pid).children()
    pi.ask("abort")
    pi.response(running)
    pi.wait_for_notification("theta /main cancelled")
    assert not is_gone(python.pid)


def test_after_sigterm_no_subagent_sends_another_request(project, theta):
    def after_the_signal(_):
        eventually(lambda: is_gone(int(eventually(pid.read_text))))
        return call("ls")

    project.model.on("work", after_the_signal)
    body = """
        subagent fn ask() { while true { let _ = @`work` } }
        par for n in range(0, 9) {
          if n == 0 { let _ = exec({ command: "sleep 300 & echo $! > pid; wait" }) } else { let _ = ask() }
        }
    """
    theta("main", body, "subagent", tools="ls, exec")
    pid = project.write("pid", "")
    pi = project.rpc()
    pi.send("prompt", message="/main")
    eventually(pid.read_text)
    eventually(lambda: len(project.model.requests) == 8)
    pi.process.send_signal(signal.SIGTERM)
    pi.process.wait(20)
    assert len(project.model.requests) == 8


def test_pi_does_not_keep_the_conversations_of_finished_subagents(project, theta, extension):
    extension("""
      pi.registerTool({
        name: "census", label: "census", description: "Counts the sessions that outlive a collection",
        parameters: { type: "object", properties: {} },
        execute: async () => {
          const { AgentSession } = await import("@earendil-works/pi-coding-agent");
          const { queryObjects } = await import("node:v8");
          return { content: [{ type: "text", text: String(queryObjects(AgentSession, { format: "count" })) }] };
        },
      })""")
    body = "subagent fn ask() { @`work` }\nfor _ in range(0, 30) { ask()? }\ncensus({})?"
    theta("main", body, tools="census")
    assert 1 <= int(project.print("/main").stdout) <= 3  # the person's own, and any that is just closing
