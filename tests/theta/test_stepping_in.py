"""Steering, stopping, restarting and pausing a run: from Pi's real terminal UI, and from a shell."""

import json
import os
import re
import signal
import stat
import subprocess
import sys
from collections import Counter
from pathlib import Path

import anyio
import psutil
import pytest

from harness.in_process import until
from harness.model import answer, call, slowly
from harness.waiting import eventually
from theta_bridge.orders import OrderError, give
from theta_interp.journal.reading import read
from theta_interp.journal.store import Store

LANES = """
    subagent fn work(item: string): string { @`do ${item}`? }
    let results = par for item in range(0, 12).map(n => `item${n}`) { work(item)? }
    results.map(result => match result { Ok(text) => text, Err(error) => error.kind })
"""


def until_there_is(name):
    return call("bash", command=f"until [ -e {name} ]; do sleep 0.1; done")


def look_at(path, question):
    with read(path) as journal:
        return question(journal)


def test_steer_stop_and_restart_lanes_then_resume_after_a_kill(project, theta):
    def worker(request):
        item, *steering = request.texts("user")
        if request.tool_results:
            return " ".join([item.removeprefix("do "), *steering])
        return until_there_is("go") if item in ("do item1", "do item2", "do item3", "do item4") else call("ls")

    project.model.on("", worker)
    theta("twelve", LANES, "subagent", tools="bash, ls")
    pi = project.terminal(columns=80, rows=24)
    pi.enter("/twelve")
    lanes = (rf"work\(item{n}\) .*bash until" for n in range(1, 5))
    pi.wait_for("8/12  8 done  4 running", "/theta-runs", *lanes)
    pi.enter("/theta-runs")
    pi.wait_for(r"par for  8 done, 4 running of 12")

    pi.press("Down", "Down", "Down", "Enter")
    pi.wait_for(r"(?s)1/1  item1  work.*Prompt  do item1.*Call of bash .*until")
    pi.type("mBe brief, José!x")
    pi.press("BSpace", "Enter")
    pi.wait_for(r"Steered  Be brief, José! \(not heard yet\)")
    pi.press("Left", "Down", "s")
    pi.wait_for(r"Stop work\(item2\)\?")
    pi.press("y")
    pi.wait_for("✗ item2  work: stopped by the person")
    pi.press("Down", "r")
    pi.wait_for(r"Restart work\(item3\)\? It repeats what it has done")
    pi.press("n", "r", "y")
    pi.wait_for("item3  restarted  work: bash until")
    pi.press("f", "f")
    pi.wait_for(r"only failed · 1 of 1\n─+\n.*✗ item2 .*\n+─+\n")

    (pid,) = [each.pid for each in psutil.Process(pi.pid).children() if "python" in each.name()]
    for each in (pid, pi.pid):  # Python first, or it might note that Pi has gone
        os.kill(each, signal.SIGKILL)
    (path,) = Store.of(project.agent_dir).all()
    eventually(lambda: look_at(path, lambda journal: journal.state == "crashed"))
    with pytest.raises(OrderError, match="it is not under way"):
        give(path, "pause")
    project.write("go", "")
    resumed = project.cli("resume", "--redo", "--format", "json")
    outcome = json.loads(resumed.stdout)
    expected = [f"item{n}" for n in range(12)]
    expected[1:3] = "item1 Be brief, José!", "cancelled"
    assert outcome["value"] == expected, resumed.stderr
    begun = Counter(request.prompt for request in project.model.requests if not request.tool_results)
    assert begun == {f"do item{n}": 2 if n == 3 else 1 for n in range(12)}

    tree = project.cli("trace").stdout
    assert re.search(r"1/1 +✓ item1  work: do item1 .*\n +steered by the person: Be brief, José!", tree)
    assert re.search(r"1/2 +✗ item2 .*\n(.*\n)? +stopped by the person", tree)
    assert re.search(r"1/3 +✓ item3 .*\n +restarted by the person", tree)
    saved = project.cli("test", "--save", outcome["id"])
    assert "1 passed" in saved.stdout, saved.stdout + saved.stderr
    assert "item1 Be brief, José!" in (project.dir / "flows" / "twelve.test.yaml").read_text()


def test_a_detached_run_is_followed_paused_and_stopped_from_elsewhere(project, theta):
    project.model.on("item0", until_there_is("go"), slowly(300, "late"))
    project.model.on("item[12]$", slowly(300, "late"))
    file = theta("twelve", LANES, "subagent", tools="bash")
    started = project.theta("run", "--detach", str(file))
    run_id = started.stdout.strip()
    project.callback(project.cli, "stop", run_id)
    assert re.fullmatch(r"[0-9a-f]{10}", run_id) and started.returncode == 0, started.stderr
    pipe = project.agent_dir / "theta-runs" / f"{run_id}.orders"
    assert pipe.stat().st_mode == stat.S_IFIFO | 0o600
    pipe.write_text('nonsense\n{"action": "stop", "place": "", "text": "", "sender": "0"}\n')  # nobody waits for it

    command = [Path(sys.executable).with_name("theta"), "trace", "--follow", run_id]
    follower = project.enter_context(subprocess.Popen(command, env=project.env, stdout=subprocess.PIPE, text=True))
    project.callback(follower.kill)
    assert follower.stdout.readline().startswith(f"Run {run_id}: running")

    pi = project.terminal()
    pi.enter("/theta-runs")
    pi.wait_for(r"(?s)9 done, 3 running.*item0  work: bash until")
    eventually(lambda: len(project.model.requests) == 12)
    pi.press("p")
    pi.wait_for(f"run {run_id}  paused")
    project.write("go", "")
    pi.press("Down", "Down", "Enter")
    pi.wait_for("Result of bash")

    assert project.cli("stop", run_id, "1/1/1/1").stdout == "Stopped work(item1) at 1/1/1.\n"
    eventually(lambda: "✗ item1 " in project.cli("trace", run_id).stdout)  # its lane ends a moment after it
    for place, reason in (("1/1", "is not running"), ("1", "is no subagent"), ("9", "has no step `9`")):
        refused = project.cli("stop", run_id, place)
        assert refused.returncode == 1 and reason in refused.stderr
    assert len(project.model.requests) == 12
    pi.press("p")
    eventually(lambda: len(project.model.requests) == 13)

    assert project.cli("stop", run_id[:5]).stdout.startswith(f"Stopped run {run_id}.")
    assert not pipe.exists() and "its state is `cancelled`" in project.cli("stop", run_id).stderr
    followed = follower.stdout.read()
    assert re.search(rf"(?s)! paused by.*1/1/1 +! stopped by.*! unpaused by.*Run {run_id}: cancelled", followed)
    assert follower.wait() == 1
    pi.wait_for("unfinished · ")
    pi.press("r")
    pi.wait_for(f"To run this step again: /theta-resume {run_id} --retry 1/0")

    project.model.forget()
    resumed = project.theta("resume", "--detach", "--format", "json")
    assert resumed.stdout == f'{{"id": "{run_id}", "state": "running"}}\n'
    assert project.cli("trace", "--follow").returncode == 0
    pi.press("Left", "Left")
    pi.wait_for(rf"{run_id}  finished +/twelve")


async def order(run, *words):
    return await anyio.to_thread.run_sync(give, run.writer.path, *words)


async def until_tools_run(run, number):
    with read(run.writer.path) as journal:
        await until(lambda: journal.refresh() or sum(bool(step.rounds()) for step in journal.under_way()) == number)


def test_orders_reach_nested_and_typed_subagents_of_a_resumed_run(engine):
    def scorer(request):
        return answer(len(request.texts("user"))) if request.tool_results else until_there_is("go")

    engine.model.on("", scorer)
    engine.project.configure(theta={"maxRequests": 2})
    body = """
        subagent fn score(team: string, n: integer): integer { @<integer>`score ${team}${n}`? }
        subagent fn team(name: string) {
          let scores = par for n in [0, 1] { score(name, n)? }
          scores.map(each => match each { Ok(n) => n, Err(_) => 0 })
        }
        let teams = par for name in ["a", "b", "c"] { team(name)? }
        teams.map(each => match each { Ok(scores) => scores, Err(_) => [] })
    """
    engine.write(body, "tools: bash")

    async def stop_some(run):
        await until_tools_run(run, 6)
        assert await order(run, "stop", "1/2") == "1/2/1"
        assert await order(run, "stop", "1/1/1/1/0") == "1/1/1/1/0/1"
        await until_tools_run(run, 3)
        for place, reason in (("1/1/1/1/0", "no subagent is"), ("1", "several subagents are")):
            with pytest.raises(OrderError, match=reason):
                await order(run, "stop", place)
        await order(run, "stop")

    async def restart_and_steer(run):
        await until(lambda: len(run.status.subagents) == 5)  # the journal has had their tool calls since the first try
        await order(run, "restart", "1/0")
        await until(lambda: sum(prompt.startswith("score a") for prompt in engine.model.prompts) == 4)
        await order(run, "steer", "1/0/1/1/1", "Think again.")
        engine.project.write("go", "")

    first = engine.run(meanwhile=stop_some)
    assert first.state == "cancelled"
    assert engine.resume(first, redo=True, meanwhile=restart_and_steer).value == [[1, 2], [0, 1], []]
    saved = engine.project.cli("test", "--save", first.id)
    assert "1 passed" in saved.stdout, saved.stdout + saved.stderr


@pytest.mark.parametrize(("action", "value", "prompts"), [("stop", "cancelled", 1), ("restart", "done", 2)])
def test_an_order_holds_if_the_run_is_cancelled_before_the_subagent_has_wound_down(engine, action, value, prompts):
    engine.model.on("", lambda request: "done" if request.tool_results else until_there_is("go"))
    body = """
        subagent fn work(): string {
          defer { let _ = bash({ command: "touch tidying; until [ -e tidy ]; do sleep 0.1; done" }) }
          @`work`?
        }
        match work() { Ok(text) => text, Err(error) => error.kind }
    """
    engine.write(body, "tools: bash")

    async def step_in(run):
        await until_tools_run(run, 1)
        await order(run, action, "1")
        await until((engine.project.dir / "tidying").exists)
        await order(run, "stop")
        engine.project.write("tidy", "")

    first = engine.run(meanwhile=step_in)
    engine.project.write("go", "")
    assert (first.state, engine.resume(first, redo=True).value) == ("cancelled", value)
    assert engine.model.prompts == ["work"] * prompts


def test_a_run_that_cannot_be_detached_says_why(project, theta):
    project.configure(theta={"journal": False})
    refused = project.cli("run", "--detach", str(theta("endless", "while true { let _ = 1 }")))
    assert (refused.returncode, refused.stdout) == (1, "") and "needs a journal" in refused.stderr
