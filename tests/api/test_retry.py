"""`--retry`, and the advice with which a run ends, in real Pi."""

import re
import signal
from collections import Counter

import pytest

from api.support import start, theta, write
from harness.model import Reply, call
from harness.waiting import eventually
from theta_pi import ThetaError

LANES = """
    subagent fn check(x: string): string { @`check ${x}`? }
    let mut all = @`begin`?
    for each in par for x in ["a", "b", "c"] { check(x)? } { all += match each { Ok(text) => text, Err(_) => "-" } }
    @`report ${all}`?
"""
BROKEN = Reply("bad request", status=400)


def echo(request):
    return request.prompt.split()[-1]


def asked(project):
    """Since the last time."""
    prompts = sorted(request.prompt for request in project.model.requests)
    project.model.requests.clear()
    return prompts


def test_each_form_of_retry_on_a_finished_run(here, pi):
    write(here, LANES)
    here.model.on("check [ac]", BROKEN, BROKEN, echo)
    here.model.on("", echo)
    first = pi.run("job.theta")
    assert (first.state, first.value, first.failed_lanes) == ("finished", "begin-b-", 2)
    asked(here)
    with pytest.raises(ThetaError, match=r"has finished.*--retry"):
        pi.resume(first.id)

    events = []
    second = pi.resume(first.id, retry="failed", on_event=events.append)
    assert (second.id, second.value, second.failed_lanes) == (first.id, "beginabc", 0)
    assert asked(here) == ["check a", "check c", "report beginabc"]
    assert re.search(r"keeps 2 steps \(\d requests, \$0.04\), and repeats 3 steps \(.*\$0.02\)", events[0].text)
    with pytest.raises(ThetaError, match="no such step"):
        pi.resume(first.id, retry="failed")

    assert pi.resume(first.id, retry="2/1").value == "beginabc"
    assert asked(here) == ["check b", "report beginabc"]
    with pytest.raises(ThetaError, match="has no step `2/9`"):
        pi.resume(first.id, retry="2/9")

    write(here, LANES.replace('"c"]', '"d"]'))
    with pytest.raises(ThetaError, match=r"(?s)\+ check d.*--retry changed"):
        pi.resume(first.id, retry="2/1")
    assert asked(here) == []
    assert pi.resume(first.id, retry="changed").value == "beginabd"
    assert here.model.requests[-1].texts("user") == ["begin", "report beginabd"]
    assert asked(here) == ["check d", "report beginabd"]


def test_a_failed_call_goes_on_from_its_last_round_and_what_followed_needs_consent(here, pi):
    body = """
        subagent fn work(): string { @`work`? }
        let result = (par for _ in [0] { work() ?? "nothing" })[0]?
        bash({ command: "echo " + result + " >> log" })?
        result
    """
    write(here, body, "tools: bash")
    here.model.on("work", call("bash", command="echo round >> log"), BROKEN, "something")
    first = pi.run("job.theta")
    with pytest.raises(ThetaError, match=r"1 tool call.*\n.*echo nothing"):
        pi.resume(first.id, retry="failed")
    assert pi.resume(first.id, retry="failed", redo=True).value == "something"
    assert (here.dir / "log").read_text().split() == ["round", "nothing", "something"]


def test_the_advice_works_however_a_run_with_failed_lanes_ends(here):
    lanes = 'subagent fn check(x: string) { @`check ${x}`? }\nlet all = par for x in ["a", "b"] { check(x)? }\n'
    endings = {
        "finishes": "@`report`?",
        "at-once": "for each in all { each? }",
        "after-a-report": "@`report`?\nfor each in all { each? }",
        "own-error": '@`report`?\nmatch all[0] { Ok(_) => "", Err(_) => Err("incomplete")? }',
        "another-failure": "@`flaky`?",
    }
    folder = here.agent_dir / "theta"
    for name, ending in endings.items():
        write(here, f"{lanes}{ending}\n@`last`?", name=f"{folder}/{name}", mode="prompt")
    write(here, f'{lanes}"fine"', name=f"{folder}/helper")
    write(here, "@`delegate`?", "tools: ./helper.theta", f"{folder}/delegates")
    write(here, "@`one`?\n@`last`?", "budget: { requests: 1 }", f"{folder}/spends")
    is_broken, pi = True, here.rpc()
    here.model.on("check a|flaky", lambda request: BROKEN if is_broken else "fine")
    here.model.on("delegate", call("helper"), "done")

    def told_after(command):
        pi.records.clear()
        here.model.requests.clear()
        pi.prompt(command)
        return "\n".join(pi.notifications)

    for name in endings:
        is_broken = True
        told = told_after(f"/{name}")
        assert "1 of 2 lanes failed." in told
        is_broken = False
        assert f"/{name} finished" in told_after(re.search("/theta-resume .*", told)[0])
        assert "check b" not in here.model.prompts and here.model.prompts[-1] == "last"

    is_broken = True
    assert told_after("/delegates").endswith("the error.\n1 of 2 lanes failed.")  # the model has built on them
    command = re.search("Once the budget is raised, this continues: (.*)", told_after("/spends"))[1]
    write(here, "@`one`?\n@`last`?", "budget: { requests: 2 }", f"{folder}/spends")
    assert "/spends finished" in told_after(command) and here.model.prompts == ["last"]


def test_one_resume_is_enough_after_failed_lanes_and_ctrl_c(here):
    write(here, LANES)
    here.model.on("check a", BROKEN, echo)
    here.model.on("check c", Reply(delay=120), echo)
    here.model.on("", echo)
    process = start(here, "run", "job.theta")
    journals = here.agent_dir / "theta-runs"
    eventually(lambda: sum(path.read_text().count('"return"') for path in journals.glob("*.jsonl")) == 4)
    eventually(lambda: "check c" in here.model.prompts)
    process.send_signal(signal.SIGINT)
    report = process.communicate(timeout=60)[1]
    assert process.returncode == 130
    assert theta(*re.search("To continue: theta (.*)", report)[1].split())[:2] == (0, "beginabc\n")
    assert Counter(here.model.prompts) == {"begin": 1, "check a": 2, "check b": 1, "check c": 2, "report beginabc": 1}


@pytest.mark.parametrize("choice", ["1", "changed"])
def test_an_answer_is_refused_if_its_question_would_come_again(here, pi, choice):
    body = '@`draft`?\nask_human({ question: "Ship?" })?'
    write(here, body, "tools: ask_human")
    waiting = pi.run("job.theta")
    write(here, body if choice == "1" else body.replace("draft", "redraft"), "tools: ask_human")
    with pytest.raises(ThetaError, match="Leave the answer out"):
        pi.resume(waiting.id, retry=choice, answer="yes")
    assert pi.resume(waiting.id, retry=[choice]).question == "Ship?"
    assert (pi.resume(waiting.id, answer="yes").value, len(here.model.requests)) == ("yes", 2)


def test_an_answer_goes_with_the_retry_of_another_lane(here, pi):
    body = """
        subagent fn work(): string { @`work`? }
        par for n in [0, 1] { n == 0 ? work()? : ask_human({ question: "Ship?" })? }
    """
    write(here, body, "tools: ask_human")
    here.model.on("work", BROKEN, "done")
    waiting = pi.run("job.theta")
    assert pi.resume(waiting.id, retry="failed", answer="yes").value == [{"Ok": "done"}, {"Ok": "yes"}]


def test_failed_lanes_say_why_and_the_advice_works_from_any_folder(here, monkeypatch):
    lanes = "subagent fn check(n: integer): string { @`check`? }\n(par for n in [0, 1, 2] max 1 { check(n)? }).length"
    write(here, lanes, "budget: { requests: 1 }")
    log = theta("run", "job.theta", "--quiet")[2]
    _, advice, cause = log.splitlines()
    assert advice.startswith("2 of 3 lanes failed. Once the budget is raised, this runs them again: theta resume")
    assert re.match("The first, at 1/1: .*budget", cause)

    write(here, lanes, "budget: { requests: 3 }")
    monkeypatch.chdir(here.home)
    assert theta(*advice.split(": theta ")[1].split())[:2] == (0, "3\n")
    assert len(here.model.requests) == 3


def test_a_run_that_is_stopped_counts_its_unfinished_lanes_too(here):
    write(here, LANES.replace('"c"] {', '"c", "d"] max 1 {'))
    here.model.on("check a", BROKEN)
    here.model.on("check c", Reply(delay=120))
    process = start(here, "run", "job.theta")
    eventually(lambda: "check c" in here.model.prompts)
    process.send_signal(signal.SIGINT)
    assert "1 of 4 lanes failed." in process.communicate(timeout=60)[1]
