"""A run goes on from inside a query, in real Pi."""

import json
import random
import re
import threading
import time
from collections import Counter
from zlib import crc32

import pytest

from api.support import start, theta, write
from harness.model import Reply, answer, call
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


@pytest.mark.parametrize(("seed", "mode"), [(0, "prompt")])
def test_a_run_that_is_killed_at_random_points_repeats_only_the_requests_in_flight(here, pi, seed, mode):
    write(here, NESTED, "tools: read, bash, ./helper.theta", mode=mode)
    write(here, "@`help ${topic}`?", "params:\n  topic: string\ntools: read", "helper")
    here.write("notes", "some notes")
    model, log, chance = here.model, here.dir / "log", random.Random(seed)
    model.on("", work)
    unbroken = pi.run("job.theta")
    assert unbroken.state == "finished", unbroken.error
    wanted, commands = set(map(history, model.requests)), Counter(log.read_text().split())
    assert len(wanted) == len(model.requests) == 70
    model.requests.clear()
    log.unlink()

    lives, command = [], ["run", "job.theta"]
    for point in [*sorted(chance.sample(range(1, len(wanted) - 8), 5)), None]:
        process, begun = start(here, *command), len(model.requests)
        if point:
            while len(set(map(history, model.requests))) < point or len(model.requests) == begun:
                assert process.poll() is None, process.stderr.read()
                time.sleep(0.002)
            time.sleep(chance.random() / 50)
            kill_tree(process.pid)
        output, problems = process.communicate(timeout=60)
        lives.append(list(map(history, model.requests[begun:])))
        command = ["resume", "--redo"]
    assert [request for life in lives for request in life if request not in wanted][:1] == []
    assert (process.returncode, output) == (0, f"{unbroken.value}\n"), problems

    seen = set()
    for life in lives:
        repeated = seen.intersection(life)
        assert len(life) == len(set(life)) and len(repeated) <= MOST_AT_ONCE
        # A request that another had built on was no longer in flight.
        assert not any(len(b) > len(a) and b[: len(a) - 1] == a[:-1] for a in repeated for b in seen)
        seen.update(life)
    again = Counter(log.read_text().split()) - commands
    assert set(log.read_text().split()) == set(commands) and again.total() <= MOST_AT_ONCE * (len(lives) - 1)


class Hold:
    """A step of the model's that never replies."""

    def __init__(self):
        self.reached = threading.Event()

    def __call__(self, request):
        self.reached.set()
        return Reply(delay=120)

    def wait(self):
        assert self.reached.wait(60)
        self.reached.clear()


def test_consent_is_only_for_the_changing_call_that_was_under_way(here):
    write(here, "@`work`?", "tools: bash")
    slow = "echo slow >> log; test -e go || sleep 60"
    both = Reply(calls=[("bash", {"command": slow}), ("bash", {"command": "echo quick >> log; echo was-quick"})])
    here.model.on("work", call("bash", command="echo first >> log"), both, hold := Hold(), "done")
    process = start(here, "run", "job.theta")
    eventually(lambda: any("was-quick\\n" in path.read_text() for path in here.agent_dir.glob("theta-runs/*.jsonl")))
    kill_tree(process.pid)
    here.write("go", "")
    status, _, refusal = theta("resume")
    assert status == 1 and "1 tool call may have had an effect" in refusal and "echo slow" in refusal

    process = start(here, *refusal.partition("To allow that: theta ")[2].split())
    hold.wait()
    kill_tree(process.pid)
    assert theta("resume")[:2] == (0, "done\n")
    assert Counter((here.dir / "log").read_text().split()) == {"first": 1, "quick": 1, "slow": 2}
    assert len(here.model.requests) == 4


def test_a_compaction_that_pi_made_survives(here):
    write(here, "@`one`?\n@`two`?\n@`three`?", "tools: read")
    here.write("notes", "some notes")
    here.configure(compaction={"keepRecentTokens": 1})
    here.model.on("^one", "long " * 1000)
    here.model.on("^two", Reply("full", tokens=127_000))
    here.model.on("^three", call("read", path="notes"), hold := Hold(), "done")
    here.model.on("", "the gist")
    process = start(here, "run", "job.theta")
    hold.wait()
    kill_tree(process.pid)
    cut_short, count = history(here.model.requests[-1]), len(here.model.requests)
    assert "the gist" in cut_short[0] and "long long" not in repr(cut_short)
    assert theta("resume")[:2] == (0, "done\n")
    assert list(map(history, here.model.requests[count:])) == [cut_short]


def test_a_query_in_the_persons_conversation_goes_on_in_the_same_session(here):
    folder = here.agent_dir / "theta"
    write(here, "@`one`?\n@`two`?", "tools: bash", f"{folder}/job", "prompt")
    model, hold = here.model, Hold()
    model.on(
        "two", call("bash", command="echo x >> log; echo ran"), hold, Reply("overloaded", status=503), hold, "done"
    )
    pi = here.rpc("--session-dir", "sessions")
    running = pi.send("prompt", message="/job")
    hold.wait()
    pi.ask("abort")
    pi.response(running)
    pi.prompt("/theta-resume")
    pi.wait_for_notification("overloaded")
    pi.send("prompt", message="/theta-resume")
    hold.wait()
    kill_tree(pi.process.pid)
    assert here.print("/theta-resume", "--session-dir", "sessions", "--continue").stdout == "done\n"
    assert [history(request) for request in model.requests[3:]] == [history(model.requests[2])] * 3
    assert (here.dir / "log").read_text() == "x\n"


def test_an_answer_reaches_the_model_though_pi_has_noted_its_call_as_aborted(here):
    folder = here.agent_dir / "theta"
    write(here, '@`prepare`? + ask_human({ question: "Deploy?" })?', "tools: ask_human", f"{folder}/gate")
    write(here, "@`use the gate`?", "tools: ./gate.theta", f"{folder}/job", "prompt")
    here.model.on("use the gate", call("gate"), "passed")
    pi = here.rpc()
    pi.send("prompt", message="/job")
    pi.answer_dialog("Deploy?", cancelled=True)
    pi.prompt(re.search(r"/theta-resume \w+", pi.wait_for_notification("waits for an answer"))[0] + " -go")
    assert "`gate` has since finished:\nok-go" in here.model.requests[-1].prompt
    assert len(here.model.requests) == 3
