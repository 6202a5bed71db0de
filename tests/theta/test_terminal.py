"""Pi's real terminal UI. The tests share one Pi, and each begins with an empty screen."""

import json
import re
import threading
from itertools import count

import psutil
import pytest

from api.support import start
from harness.model import Reply, call, slowly
from harness.project import Project
from harness.waiting import eventually, is_gone

EXTENSION = r"""
    pi.registerCommand("blank", { handler: async (mark, { ui }) => ui.notify("\n".repeat(60) + mark, "warning") });
    pi.on("tool_call", async ({ toolName }, { ui }) =>
        toolName === "find" ? { block: !(await ui.confirm("Allow it?", "")) } : undefined);
"""
_marks = count()


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    with Project(tmp_path_factory.mktemp("terminal")) as project:
        project.extension(EXTENSION)
        project.configure(thetaPaths=[str(project.dir / "flows")], doubleEscapeAction="none")
        (project.dir / "flows").mkdir()
        yield project


@pytest.fixture(scope="module")
def idle():
    """The Pi that the last test has left in order, if there is one."""
    return []


@pytest.fixture
def pi(project, idle, request):
    pi, failures = idle.pop() if idle else project.terminal(), request.session.testsfailed
    pi.resize(100, 40)
    mark = f"mark {next(_marks)}"
    pi.enter(f"/blank {mark}")
    pi.wait_for(rf"\A\s*{mark}\n")
    yield pi
    if request.session.testsfailed > failures:
        pi.close()
    else:
        idle.append(pi)
    for path in (project.dir / "flows").iterdir():
        path.unlink()
    project.model.forget()


@pytest.fixture
def theta(project, pi):
    """Writes a theta, and waits until it is a command."""

    def theta(name, *arguments, **settings):
        project.flow(name, *arguments, **settings)
        pi.enter("/thetas")
        pi.wait_for(rf"/{name} +flows/{name}\.theta")

    return theta


def test_the_card_stays_readable_and_escape_stops_the_run(project, pi, theta):
    project.model.on("item 0$", call("bash", command="sleep 300 # \x1b[2J" + "x" * 200))
    project.model.on("item", slowly(300, "late"))
    body = """
        subagent fn work(n: integer) { @`item ${n}` }
        @`warm up`?
        theta_progress({ message: "sorting", scope: "stage", done: 1, total: 4 })?
        par for n in range(0, 64) { work(n) }
    """
    theta("wide", body, "subagent", tools="bash, theta_progress")
    pi.resize(80, 24)
    pi.enter("/wide")
    pi.wait_for(
        r"θ /wide  \w+s · 2 requests · 40 tokens · \$0.04",
        r"wide.theta:8  par for n in range\(0, 64\)",
        r"█{3}░{9} 1/4  stage: sorting",
        r"0/64  64 running\n(?s:.*)▸ work\(0\) +\w+s  bash sleep 300",
        "and 58 more",
    )

    pi.enter("/wide")
    pi.wait_for(r"(?s)θ /wide.*64 running.*θ /wide.*64 running", r"\A(?:[^θ]*)θ /wide(.*\n){10}.*and 6\d more\n")
    eventually(lambda: len(project.model.requests) == 2 * 65)  # or they would arrive in the next test

    pi.enter("/theta-status min")
    pi.wait_until_gone("64 running")
    pi.wait_for("θ /wide")
    pi.press("Escape")
    pi.wait_for("theta /wide cancelled")
    pi.wait_until_gone("θ /wide")
    pi.enter("/theta-status tree")


def test_escape_stops_an_endless_loop(pi, theta):
    theta("spin", "while true { let _ = 1 }")
    pi.enter("/spin")
    pi.wait_for("θ /spin")
    pi.press("Escape")
    pi.wait_for("theta /spin cancelled")


def test_escape_stops_a_turn_and_its_loop(project, pi, theta):
    project.model.on("hangs", slowly(300, "late"))
    theta("asks", "while true { let _ = @`hangs` }")
    pi.enter("/asks")
    eventually(lambda: project.model.requests)
    pi.press("Escape")
    pi.wait_for("theta /asks cancelled")
    assert project.model.prompts == ["hangs"]


def test_escape_stops_a_wait_for_a_provider(project, pi, theta):
    project.model.on("limited", Reply("Too many requests", status=429))
    theta("waits", "@`limited`?", "subagent", patience=600)
    pi.enter("/waits")
    pi.wait_for(r"θ /waits.*\n  waiting out scripted/first's rate limit until \d\d:\d\d")
    pi.press("Escape")
    pi.wait_for("theta /waits cancelled")


def test_a_wait_shows_wherever_the_run_is_watched_for_as_long_as_it_lasts(project, pi, theta):
    def trace():
        return json.loads(project.cli("trace", "--format", "json").stdout)

    theta("patient", '@`work`?\nexec({ command: "touch done; sleep 300" })?', "subagent", tools="exec", patience=600)
    wait, is_back = "waiting out scripted/first's rate limit until", threading.Event()
    project.model.on("work", lambda _: "ok" if is_back.is_set() else Reply("Try again in 1s.", status=429))
    pi.enter("/patient")
    pi.wait_for(rf"{wait} \d\d:\d\d")
    eventually(lambda: wait in project.cli("trace").stdout)
    follower = start(project, "trace", "--follow")
    assert any(f"! {wait}" in line for line in follower.stdout)
    pi.enter(f"/theta-runs {trace()['id']}")
    pi.wait_for(f"running.*\n.*\n.*{wait}")

    is_back.set()
    eventually((project.dir / "done").exists)
    assert (trace()["state"], trace()["wait"]) == ("running", "")
    pi.wait_until_gone(wait)
    pi.press("q")
    pi.wait_until_gone("q close")
    pi.press("Escape")
    pi.wait_for("theta /patient cancelled")


def test_escape_stops_the_persons_own_work_first(project, pi, theta):
    project.model.on("chat", slowly(300, "late"))
    theta("sleeps", "sleep(300000)", "subagent")
    pi.enter("/sleeps")
    pi.wait_for("Esc stops")
    pi.enter("!echo sta''rted; sleep 300")
    pi.wait_for("started")
    pi.press("Escape")
    pi.wait_for(r"\(cancelled\)")
    pi.enter("chat")
    eventually(lambda: "chat" in project.model.prompts)
    pi.press("Escape")
    pi.wait_for("aborted")
    pi.enter("/theta-runs")
    pi.wait_for(r"θ /sleeps  run \w+  running")
    pi.press("q")
    pi.wait_until_gone("q close")
    pi.press("Escape")
    pi.wait_for("theta /sleeps cancelled")


def test_escape_gets_through_a_stream_of_dialogs(pi, theta):
    theta("finds", 'while true { let _ = find({ pattern: "x" }) }', tools="find")
    pi.enter("/finds")
    pi.wait_for("Allow it?")
    # This form of Esc cannot be taken, with the key after it, for Alt and that key.
    eventually(lambda: pi.type("\x1b[27u") or "theta /finds cancelled" in pi.screen(), pi.screen)
    pi.wait_until_gone("Allow it")


def test_completion_and_the_final_value(pi, theta):
    settings = {"description": "Sorts things", "argument-hint": "<order>", "params": "{ order: Order, dry: boolean }"}
    theta("sort", 'enum Order { Rising = "rising", Falling = "falling" }\n[to_json(order), "\\u{1b}[2J"]', **settings)
    pi.type("/sor")
    pi.wait_for("<order> — Sorts things")
    pi.type("t d")
    pi.wait_for(r"dry= +boolean")
    pi.type("ry=true order=f")
    pi.wait_for("→ falling")  # and not the list for `order=`, which begins with `rising`
    pi.press("Tab")
    pi.wait_for("/sort dry=true order=falling")
    pi.press("Enter")
    pi.wait_for("theta /sort finished", re.escape(r'["\"falling\"","\u001b[2J"]'))


def test_new_thetas_are_offered_at_once_and_may_displace_a_command(project, pi):
    project.flow("theta-report", "1")
    project.flow("later", "1", description="Made meanwhile")
    project.flow("broken", "let x = (")
    pi.wait_for("broken.theta:4:")
    pi.type("/late")
    pi.wait_for("Made meanwhile")
    pi.press("C-u")
    pi.enter("/theta-report")
    pi.wait_for("theta /theta-report finished")


def test_a_change_that_leaves_the_commands_alone_leaves_the_completions_open(project, pi, theta):
    theta("other", "1")
    theta("shuffle", "dry", params="{ dry: boolean }")
    pi.type("/shuffle d")
    pi.wait_for(r"dry= +boolean")
    project.flow("other", "let x = (")
    pi.wait_for("other.theta:4:")
    pi.press("Tab")
    pi.wait_for("/shuffle dry=")
    pi.press("C-u")


def test_a_question_rings_and_its_dialog_closes_when_it_is_answered_from_elsewhere(project, pi, theta):
    theta("ship", 'ask_human({ question: "Ship it?" })? + "!"', "subagent", tools="ask_human")
    pi.forget_bell()
    assert not pi.has_rung
    pi.enter("/ship")
    pi.wait_for(r"(?s)Esc puts the question off.*1 open question in /theta-runs: Ship it.*ship asks: Ship it")
    eventually(lambda: pi.has_rung)
    (pipe,) = project.agent_dir.glob("theta-runs/*.orders")
    assert project.cli("answer", pipe.stem, "Yes").returncode == 0
    pi.wait_for("Yes!")
    pi.wait_until_gone("Ship it")


def test_a_waiting_run_is_shown_and_answered(project, pi, theta):
    body = """
        subagent fn approve(what: string): string {
          ask_human({ question: "Ship " + what + "?", choices: ["ship it", "hold"] })?
        }
        let name = @`name it`?
        let verdict = approve(name)?
        @`they said ${verdict}`?
        bash({ command: "touch started; test -e go || sleep 300" })?
        "all done"
    """
    theta("job", body, "subagent", tools="bash, ask_human")
    pi.enter("/job")
    pi.wait_for("approve asks: Ship ok", "→ ship it")
    pi.press("Escape")
    pi.wait_for("waits for an answer")
    pi.enter("/monitors")
    pi.wait_for(r"/job · Ship ok\? · suspended")
    pi.press("q")
    pi.wait_until_gone("THETAS")
    pi.enter("/theta-resume")
    pi.wait_for("approve asks: Ship ok", "→ ship it")
    pi.press("Down", "Enter")
    eventually((project.dir / "started").exists)
    pi.press("Escape")
    pi.wait_for(r"theta /job cancelled\s+To continue: /theta-resume")
    project.write("go", "")
    pi.enter("/theta-resume")
    pi.wait_for(r"Repeat what was cut short[\s\S]*bash touch started")
    pi.press("Enter")
    pi.wait_for("all done")
    assert project.model.prompts == ["name it", "they said hold"]


def test_failed_lanes_and_a_lost_race_never_look_like_a_success(project, pi, theta):
    project.model.on("fail", Reply("no", status=400))
    body = """
        schema Task { id: string, say: string }
        race for word in ["win"] { agent {}@`${word}`? }?
        let _ = race for word in ["fail"] { agent {}@`${word}`? }
        let tasks = [Task { id: "a", say: "fail" }, Task { id: "b", say: "wait" }]
        let unread = par for task in tasks key task.id after [] { agent {}@`${task.say}`? }
        "all done"
    """
    gate = threading.Event()
    project.model.on("wait", lambda _: gate.wait(300) and "ok")
    theta("short", body, "subagent")
    pi.enter("/short")
    pi.wait_for(r"short.theta:8  let unread = par for.*\n  ▒{6}░{6} 1/2  1 failed  1 running *\n   ▸ agent \(wait\)")
    pi.enter("/theta-runs")
    pi.wait_for("✓ race for  won by win", "✗ race for  1 failed of 1", "✗ a  agent")
    gate.set()
    pi.wait_for(r"run \w+  fell short", "It finished, but ", "! /short", "! par for  1 done, 1 failed of 2")
    pi.press("Left")
    pi.wait_for("fell short /short")
    pi.press("q")
    pi.wait_until_gone("q close")


def test_a_run_that_is_stopped_on_its_way_to_the_background_stays_stopped(project, pi, theta):
    project.model.on("slow", slowly(300, "late"), "ok")
    theta("leaves", "@`slow`?", "subagent")
    pi.enter("/leaves")
    eventually(lambda: project.model.requests)
    pi.press("C-M-b")
    pi.wait_for("moves to the background")
    (second,) = [each for each in psutil.Process(pi.pid).children(recursive=True) if each.name() == "pi"]
    pi.press("Escape")
    pi.wait_for("theta /leaves cancelled")
    eventually(lambda: is_gone(second.pid))
    assert project.model.prompts == ["slow"]
