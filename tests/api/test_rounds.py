"""A run goes on from inside a query, in real Pi."""

import json
import random
import re
import threading
import time
from collections import Counter
from itertools import chain
from zlib import crc32

from api.support import kill_python, start, write
from harness.model import Gate, Model, Reply, answer, call
from harness.waiting import eventually, kill_tree

NESTED = """
    subagent fn dig(spot: string): string {
      let found = @`dig ${spot}`?
      @<string>`weigh ${spot} ${found}`?
    }
    subagent fn survey(area: string): string {
      let mut all = @`plan ${area}`?
      for each in par for spot in ["1", "2"] { dig(area + spot)? } { all += each? }
      @`report ${area} ${all}`?
    }
    let mut all = @`begin`?
    for each in par for area in ["a", "b"] { survey(area)? } { all += each? }
    @`end ${all}`?
"""
MOST_AT_ONCE = 4


def history(request):
    """All that the model is shown, but for the ids of calls."""
    calls = [each["function"] for message in request.body["messages"] for each in message.get("tool_calls") or ()]
    return (*request.texts("user", "assistant", "tool"), json.dumps(calls))


def work(request):
    """Rounds of reading, changing and delegating, and then a reply that depends on all that was said."""
    roles = [message["role"] for message in request.body["messages"]]
    rounds = roles[::-1][: roles[::-1].index("user")].count("assistant")
    digest = f"{crc32(repr(history(request)).encode()):x}"
    if request.prompt.startswith("help"):
        return digest if rounds else call("read", path="notes")
    if rounds == 0:
        return Reply(digest, [("bash", {"command": f"echo {digest} | tee -a log"}), ("read", {"path": "notes"})])
    if rounds == 1:
        return Reply(digest, [("helper", {"topic": digest}), ("read", {"path": "missing"})])
    return answer(digest) if request.prompt.startswith("weigh") else digest


def live_until(project, command, point, earlier, pause):
    """Runs a command with a model of its own, and kills it a `pause` after the run has made `point` different requests.

    Gives what it has asked. The replies stop soon after the point, so a slow kill does not let the run finish.
    """
    model, seen, is_due = Model(), set(earlier), threading.Event()
    project.callback(model.close)

    def reply(request):
        seen.add(history(request))
        if len(seen) >= point:
            is_due.set()
        return Reply(delay=120) if len(seen) > point + MOST_AT_ONCE else work(request)

    model.on("", reply)
    listed = project.agent_dir / "models.json"
    usual = listed.read_text()
    listed.write_text(usual.replace(project.model.url, model.url))
    process = start(project, *command)
    eventually(lambda: is_due.is_set() or process.poll() is not None, pause=0.002)
    assert process.poll() is None, process.stderr.read()
    time.sleep(pause)
    kill_tree(process.pid)
    listed.write_text(usual)
    return list(map(history, model.requests))


def test_a_run_that_is_killed_at_random_points_repeats_only_the_requests_in_flight(project):
    folder = project.agent_dir / "theta"
    job = write(project, NESTED, "tools: read, bash, ./helper.theta", f"{folder}/job", "prompt")
    write(project, "@`help ${topic}`?", "params:\n  topic: string\ntools: read", f"{folder}/helper")
    project.write("notes", "some notes")
    model, log, chance = project.model, project.dir / "log", random.Random(0)
    model.on("", work)
    pi = project.rpc()
    pi.prompt("/job")
    unbroken = pi.wait_for_notification("theta /job finished").partition("\n")[2]
    wanted, commands = set(map(history, model.requests)), Counter(log.read_text().split())
    assert len(wanted) == len(model.requests) == 70
    model.requests.clear()
    log.unlink()
    pi.ask("new_session")

    lives = []
    for half in range(2):
        command = ["resume", "--redo"] if lives else ["run", str(job)]
        point = 30 * half + chance.randrange(2, 25)
        lives.append(live_until(project, command, point, chain(*lives), chance.random() / 50))
    pi.records.clear()
    pi.prompt("/theta-resume --redo")
    lives.append(list(map(history, model.requests)))
    assert set(chain(*lives)) == wanted
    assert pi.wait_for_notification("theta /job finished").partition("\n")[2] == unbroken

    seen = set()
    for life in lives:
        repeated = seen.intersection(life)
        assert len(life) == len(set(life)) and len(repeated) <= MOST_AT_ONCE
        # A request that another had built on was no longer in flight.
        assert not any(len(b) > len(a) and b[: len(a) - 1] == a[:-1] for a in repeated for b in seen)
        seen.update(life)
    again = Counter(log.read_text().split()) - commands
    assert set(log.read_text().split()) == set(commands) and again.total() <= MOST_AT_ONCE * (len(lives) - 1)


def test_consent_is_only_for_the_changing_call_that_was_under_way(project, engine):
    def is_only_slow_left():
        journal = "".join(path.read_text() for path in project.agent_dir.glob("theta-runs/*.jsonl"))
        return "was-quick\\n" in journal and "slow" in log.read_text()

    write(project, "@`work`?", "tools: bash")
    log, slow = project.dir / "log", "echo slow >> log; test -e go || sleep 300"
    both = Reply(calls=[("bash", {"command": slow}), ("bash", {"command": "echo quick >> log; echo was-quick"})])
    project.model.on("work", call("bash", command="echo first >> log"), both, gate := Gate(), "done")
    process = start(project, "run", "job.theta")
    eventually(is_only_slow_left)
    kill_tree(process.pid)
    project.write("go", "")
    refused = engine.cli("resume")
    assert refused.returncode == 1 and re.search("1 tool call may have had an effect.*\n.*echo slow", refused.stderr)

    process = start(project, *refused.stderr.partition("To allow that: theta ")[2].split())
    gate.wait()
    kill_tree(process.pid)
    assert engine.cli("resume").stdout == "done\n"
    assert Counter(log.read_text().split()) == {"first": 1, "quick": 1, "slow": 2}
    assert len(project.model.requests) == 4


def test_a_compaction_that_pi_made_survives(shared):
    shared.theta("main", "@`one`?\n@`two`?\n@`three`?", "subagent", tools="read")
    shared.project.write("notes", "some notes")
    model = shared.model
    model.on("^one", "long " * 1000)
    model.on("^two", Reply("full", tokens=127_000))
    model.on("^three", call("read", path="notes"), gate := Gate(), "done")
    model.on("", "the gist")
    shared.pi.send("prompt", message="/main")
    gate.wait()
    kill_python(shared.pi)
    cut_short, count = history(model.requests[-1]), len(model.requests)
    assert "the gist" in cut_short[0] and "long long" not in repr(cut_short)
    assert shared.command("/theta-resume")[-1].endswith("\ndone")
    assert list(map(history, model.requests[count:])) == [cut_short]


def test_a_query_in_the_persons_conversation_goes_on_in_the_same_session(project):
    write(project, "@`one`?\n@`two`?", "tools: bash", f"{project.agent_dir}/theta/job", "prompt")
    model, first, second = project.model, Gate(), Gate()
    ran = call("bash", command="echo x >> log; echo ran")
    model.on("two", ran, first, Reply("overloaded", status=503), second, "done")
    pi = project.rpc("--session-dir", "sessions")
    running = pi.send("prompt", message="/job")
    first.wait()
    pi.ask("abort")
    pi.response(running)
    pi.prompt("/theta-resume")
    pi.wait_for_notification("overloaded")
    pi.send("prompt", message="/theta-resume")
    second.wait()
    kill_tree(pi.process.pid)
    assert project.print("/theta-resume", "--session-dir", "sessions", "--continue").stdout == "done\n"
    assert [history(request) for request in model.requests[3:]] == [history(model.requests[2])] * 3
    assert (project.dir / "log").read_text() == "x\n"


def test_an_answer_reaches_the_model_though_pi_has_noted_its_call_as_aborted(shared):
    shared.theta("gate", '@`prepare`? + ask_human({ question: "Deploy?" })?', "subagent", tools="ask_human")
    shared.theta("main", "@`use the gate`?", tools="./gate.theta")
    shared.model.on("use the gate", call("gate"), "passed")
    pi = shared.pi
    running = pi.send("prompt", message="/main")
    pi.answer_dialog("Deploy?", cancelled=True)
    pi.response(running)
    pi.prompt(re.search(r"/theta-resume \w+", pi.wait_for_notification("waits for an answer"))[0] + " -go")
    assert "`gate` has since finished:\nok-go" in shared.model.requests[-1].prompt
    assert len(shared.model.requests) == 3
