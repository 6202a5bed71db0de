"""Budgets, timeouts, the cap on requests and the limits that protect other runs, in real Pi."""

import json
import signal

import psutil
import pytest

from harness.model import Reply, call, slowly
from harness.project import Project
from harness.shared import SharedPi
from harness.waiting import eventually, is_gone

COUNT = """
    subagent fn ask() { @`work` }
    let mut kinds: array<string> = []
    for r in par for n in range(0, LANES) { ask() } {
      kinds = kinds.append(match r { Ok(t) => t, Err(e) => e.inner.kind })
    }
    kinds.sorted()
"""
TOOLS = """
    const add = (name, execute) => pi.registerTool({ name, description: "", parameters: { type: "object" }, execute });
    const result = (text) => ({ content: [{ type: "text", text: String(text) }], details: {} });
    const parts = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };
    add("pay", async () => ({ ...result("paid"), usage: { ...parts, totalTokens: 0, cost: { ...parts, total: 5 } } }));
    // The conversations that outlive a garbage collection.
    add("census", async (_id, _args, _signal, _update, { sessionManager }) =>
        result(require("node:v8").queryObjects(sessionManager.constructor, { format: "count" })));
"""


@pytest.fixture(scope="module")
def shared_pi(tmp_path_factory):
    with Project(tmp_path_factory.mktemp("limits")) as project:
        project.extension(TOOLS)
        project.configure(retry={"enabled": True, "maxRetries": 8, "baseDelayMs": 5, "provider": {"maxRetries": 0}})
        yield SharedPi(project)


def count(shared, lanes, **settings):
    """What each of that many subagents comes to."""
    shared.theta("main", COUNT.replace("LANES", str(lanes)), **settings)
    shared.pi.prompt("/main")
    return json.loads(shared.pi.wait_for_notification("theta /main finished").partition("\n")[2])


def once_there_are(number, model):
    """A reply that is held until that many requests have been in flight at once."""
    return lambda _: eventually(lambda: model.most_at_once >= number) and "done"


def test_the_budget_of_requests_is_exact_in_the_middle_of_tool_loops(shared):
    shared.model.on("work", call("ls"))
    assert count(shared, 6, tools="ls", budget="{ requests: 10 }") == ["budget_exhausted"] * 6
    assert len(shared.model.requests) == 10


def value_despite_the_budget(shared, body, mode):
    shared.theta("main", body, mode)
    *_, ending, advice = shared.command("/main")
    assert ending.startswith("theta /main finished") and advice == "1 query got no answer, since the budget was spent."
    return ending.partition("\n")[2]


@pytest.mark.parametrize("limit", [{"tokens": 50}, {"cost": 0.05}])
def test_a_budget_from_settings_covers_callees(shared, limit):
    shared.configure(theta={"budget": limit})
    shared.theta("worker", "while true { @`work`? }", "subagent", budget="{ requests: 100 }")
    body = 'match invoke("./worker.theta") { Ok(_) => "", Err(e) => e.inner.limit }'
    assert [value_despite_the_budget(shared, body, "prompt")] == list(limit)
    assert len(shared.model.requests) == 3


def test_a_callee_has_a_budget_of_its_own(shared):
    shared.theta("worker", "while true { sleep(20)\n@`work`? }", "subagent", budget="{ seconds: 0.05 }")
    body = 'match invoke("./worker.theta") { Ok(_) => "", Err(e) => e.inner.limit } + @`more`?'
    assert value_despite_the_budget(shared, body, "subagent") == "secondsok"


def test_the_cap_on_requests_holds_across_nested_fan_outs(shared):
    shared.configure(theta={"maxRequests": 2})
    shared.model.on("lead", lambda request: call("team") if request.is_new_prompt else request.tool_results[-1])
    shared.model.on("work", slowly(0.05, once_there_are(2, shared.model)))
    shared.theta("team", COUNT.replace("LANES", "3"), "subagent")
    body = "subagent fn lead() { @`lead` }\nlet all = par for n in range(0, 4) { lead() }\nall[3]?"
    assert json.loads(shared.run(body, tools="./team.theta")) == ["done"] * 3
    assert (shared.model.most_at_once, len(shared.model.requests)) == (2, 20)


def test_a_fan_out_that_meets_429s_retries_as_pi_is_set_to(shared):
    shared.model.on("work", *[Reply("rate limit", status=429)] * 8, "done")
    assert count(shared, 8) == ["done"] * 8


def test_a_timeout_stops_a_subagent_and_its_command(shared):
    shared.model.on("work", call("bash", command="echo $$ > pid; sleep 300"))
    body = """
        subagent fn slow() { @`work` }
        subagent fn busy() { while true { let _ = 1 } }
        fn kind(r): string { match r { Ok(_) => "ok", Err(e) => e.kind } }
        let mut seconds = 0.1
        let mut ending = ""
        while read({ path: "pid" })? == "" {
          ending = kind(slow() with { timeout: seconds })
          seconds = seconds * 2
        }
        [ending, kind(busy() with { timeout: 0.1 }), @`next`?]
    """
    pid = shared.project.write("pid", "")
    assert shared.run(body, "subagent", tools="bash, read") == '["timeout","timeout","ok"]'
    eventually(lambda: is_gone(int(pid.read_text())))  # while Pi lives


def test_sixty_four_subagents_are_in_flight_at_once(shared):
    shared.model.on("work", once_there_are(64, shared.model))
    assert count(shared, 70) == ["done"] * 70
    assert shared.model.most_at_once == 64


@pytest.mark.parametrize(
    ("tools", "body", "prompts"),
    [("pay", "pay({})?\n@`after`?", []), ("pay", "@`pay`?", ["pay"]), ("pay as buy", "@`buy`?", ["buy"])],
    ids=["code", "model", "renamed"],
)
def test_what_tools_spend_counts_in_the_budget(shared, tools, body, prompts):
    shared.model.on("^(pay|buy)", lambda request: call(request.prompt))
    shared.theta("main", body, "subagent", tools=tools, budget="{ cost: 1 }")
    shared.pi.prompt("/main")
    assert "budget" in shared.pi.wait_for_notification("theta /main returned Err")
    assert [request.prompt for request in shared.model.requests] == prompts


def test_a_broken_settings_file_keeps_its_budget(shared):
    shared.theta("main", "for n in range(0, 5) { @`work`? }")
    shared.configure(theta={"budget": {"requests": 2}})
    shared.project.write(shared.project.agent_dir / "settings.json", '{"theta": {')
    shared.pi.wait_for_notification("settings-invalid-json")
    shared.pi.prompt("/main")
    assert len(shared.model.requests) == 2


GREEDY = [
    ("fn again(): integer { again() + 1 }\nagain()", "nested too deeply"),
    ("fn again(): integer { (par for n in [1, 2] { again() })[0]? }\nagain()", "par for"),
    (
        'let mut all: array<string> = []\nwhile true { all = all.append("x".repeat(10000 + all.length)) }',
        "more than its 100 MB",
    ),
    ("fn any(x) { x }\nlet mut deep = any(1)\nfor n in range(0, 200000) { deep = any([deep]) }\ndeep", "deep"),
]
SLOW_BUILT_INS = """
    subagent fn search() { "ab".repeat(3000000).matchAll("(a)(b)").length }
    fn doubled(n: integer, x) { n == 0 ? x : doubled(n - 1, [x, x]) }
    subagent fn compare() { doubled(60, 1) == doubled(60, 1) }
    fn kind(r): string { match r { Ok(_) => "ok", Err(e) => e.kind } }
    [kind(search() with { timeout: 0.1 }), kind(compare() with { timeout: 0.1 })]
"""


def test_a_run_that_takes_too_much_ends_alone(shared):
    shared.configure(theta={"memoryMb": 100})
    waits = 'exec({ command: "touch begun; until test -e go; do sleep 0.1; done" })?.code'
    shared.theta("bystander", waits, "subagent", tools="exec")
    pi = shared.pi
    bystander = pi.send("prompt", message="/bystander")
    eventually((shared.project.dir / "begun").exists)
    for body, reason in GREEDY:
        shared.theta("main", body, "subagent")
        assert any(reason in note.partition("\n")[0] for note in shared.command("/main") if "theta /main " in note)
    assert shared.run(SLOW_BUILT_INS, "subagent") == '["timeout","timeout"]'
    shared.project.write("go", "")
    pi.response(bystander)
    assert pi.wait_for_notification("theta /bystander finished").endswith("\n0")


def test_stopping_a_long_built_in_leaves_python_alive(shared):
    body = 'let text = "ab".repeat(30000000)\ntheta_print({ text: "begun" })?\ntext.matchAll("(a)(b)").length'
    shared.theta("main", body, "subagent", tools="theta_print")
    pi = shared.pi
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
    pi.process.wait(90)
    assert len(project.model.requests) == 8


def test_pi_does_not_keep_the_conversations_of_finished_subagents(shared):
    body = "subagent fn ask() { @`work` }\nfor _ in range(0, 30) { ask()? }\ncensus({})?"
    assert 1 <= int(shared.run(body, tools="census")) <= 3  # the person's own, and any that is just closing
