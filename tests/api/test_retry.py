"""`--retry`, and the advice with which a run ends."""

import re
import shlex
from collections import Counter

import pytest

from api.support import write
from harness.in_process import until
from harness.model import Reply, call

LANES = """
    subagent fn check(x: string): string { @`check ${x}`? }
    let mut all = @`begin`?
    for each in par for x in ["a", "b", "c"] { check(x)? } { all += match each { Ok(text) => text, Err(_) => "-" } }
    @`report ${all}`?
"""
BROKEN = Reply("bad request", status=400)


def echo(request):
    return request.prompt.split()[-1]


def asked(engine):
    """Since the last time."""
    prompts = sorted(request.prompt for request in engine.model.requests)
    engine.model.requests.clear()
    return prompts


def refusal(outcome):
    assert outcome.state == "refused"
    return outcome.text


def stop_when(condition):
    """For `meanwhile`."""

    async def stop(run):
        await until(lambda: condition(run))
        run.stop()

    return stop


def test_each_form_of_retry_on_a_finished_run(engine):
    engine.write(LANES)
    engine.model.on("check [ac]", BROKEN, BROKEN, echo)
    engine.model.on("", echo)
    first = engine.run()
    assert (first.state, first.value, first.failed_lanes) == ("finished", "begin-b-", 2)
    asked(engine)
    assert re.search("has finished.*--retry", refusal(engine.resume(first)))

    second = engine.resume(first, "failed")
    assert (second.id, second.value, second.failed_lanes) == (first.id, "beginabc", 0)
    assert asked(engine) == ["check a", "check c", "report beginabc"]
    assert re.search(r"keeps 2 steps \(\d requests, \$0.04\), and repeats 3 steps \(.*\$0.02\)", engine.events[0].text)
    assert "no such step" in refusal(engine.resume(first, "failed"))

    assert engine.resume(first, "2/1").value == "beginabc"
    assert asked(engine) == ["check b", "report beginabc"]
    assert "has no step `2/9`" in refusal(engine.resume(first, "2/9"))

    engine.write(LANES.replace('"c"]', '"d"]'))
    assert re.search(r"(?s)\+ check d.*--retry changed", refusal(engine.resume(first, "2/1")))
    assert asked(engine) == []
    assert engine.resume(first, "changed").value == "beginabd"
    assert engine.model.requests[-1].texts("user") == ["begin", "report beginabd"]
    assert asked(engine) == ["check d", "report beginabd"]


def test_a_failed_call_goes_on_from_its_last_round_and_what_followed_needs_consent(project, engine):
    body = """
        subagent fn work(): string { @`work`? }
        let result = (par for _ in [0] { work() ?? "nothing" })[0]?
        bash({ command: "echo " + result + " >> log" })?
        result
    """
    engine.write(body, "tools: bash")
    engine.model.on("work", call("bash", command="echo round >> log"), BROKEN, "something")
    first = engine.run()
    assert re.search(r"1 tool call.*\n.*echo nothing", refusal(engine.resume(first, "failed")))
    assert engine.resume(first, "failed", redo=True).value == "something"
    assert (project.dir / "log").read_text().split() == ["round", "nothing", "something"]


def test_the_advice_works_however_a_run_with_failed_lanes_ends(project):
    lanes = 'subagent fn check(x: string) { @`check ${x}`? }\nlet all = par for x in ["a", "b"] { check(x)? }\n'
    endings = {
        "finishes": "@`report`?",
        "at-once": "for each in all { each? }",
        "after-a-report": "@`report`?\nfor each in all { each? }",
        "own-error": '@`report`?\nmatch all[0] { Ok(_) => "", Err(_) => Err("incomplete")? }',
        "another-failure": "@`flaky`?",
    }
    folder = project.agent_dir / "theta"
    for name, ending in endings.items():
        write(project, f"{lanes}{ending}\n@`last`?", name=f"{folder}/{name}", mode="prompt")
    write(project, f'{lanes}"fine"', name=f"{folder}/helper")
    write(project, "@`delegate`?", "tools: ./helper.theta", f"{folder}/delegates")
    write(project, "@`one`?\n@`last`?", "budget: { requests: 1 }", f"{folder}/spends")
    is_broken, pi = True, project.rpc()
    project.model.on("check a|flaky", lambda request: BROKEN if is_broken else "fine")
    project.model.on("delegate", call("helper"), "done")

    def told_after(command):
        pi.records.clear()
        project.model.requests.clear()
        pi.prompt(command)
        return "\n".join(pi.notifications)

    for name in endings:
        is_broken = True
        told = told_after(f"/{name}")
        assert "1 of 2 lanes failed." in told
        is_broken = False
        assert f"/{name} finished" in told_after(re.search("/theta-resume .*", told)[0])
        assert "check b" not in project.model.prompts and project.model.prompts[-1] == "last"

    is_broken = True
    assert told_after("/delegates").endswith("the error.\n1 of 2 lanes failed.")  # the model has built on them
    command = re.search("Once the budget is raised, this continues: (.*)", told_after("/spends"))[1]
    write(project, "@`one`?\n@`last`?", "budget: { requests: 2 }", f"{folder}/spends")
    assert "/spends finished" in told_after(command) and project.model.prompts == ["last"]


def test_one_resume_is_enough_after_failed_lanes_and_a_stop(engine):
    def has_only_c_left(run):
        return run.writer.path.read_text().count('"return"') == 4 and "check c" in engine.model.prompts

    engine.write(LANES)
    engine.model.on("check a", BROKEN, echo)
    engine.model.on("check c", Reply(delay=120), echo)
    engine.model.on("", echo)
    report = engine.run(meanwhile=stop_when(has_only_c_left)).report
    done = engine.cli(*re.search("To continue: theta (.*)", report)[1].split())
    assert (done.returncode, done.stdout) == (0, "beginabc\n")
    assert Counter(engine.model.prompts) == {"begin": 1, "check a": 2, "check b": 1, "check c": 2, "report beginabc": 1}


@pytest.mark.parametrize("choice", ["1", "changed"])
def test_an_answer_is_refused_if_its_question_would_come_again(engine, choice):
    body = '@`draft`?\nask_human({ question: "Ship?" })?'
    engine.write(body, "tools: ask_human")
    waiting = engine.run()
    engine.write(body if choice == "1" else body.replace("draft", "redraft"), "tools: ask_human")
    assert "Leave the answer out" in refusal(engine.resume(waiting, choice, answer="yes"))
    assert engine.resume(waiting, choice).question == "Ship?"
    assert (engine.resume(waiting, answer="yes").value, len(engine.model.requests)) == ("yes", 2)


def test_an_answer_goes_with_the_retry_of_another_lane(engine):
    body = """
        subagent fn work(): string { @`work`? }
        par for n in [0, 1] { n == 0 ? work()? : ask_human({ question: "Ship?" })? }
    """
    engine.write(body, "tools: ask_human")
    engine.model.on("work", BROKEN, "done")
    assert engine.resume(engine.run(), "failed", answer="yes").value == [{"Ok": "done"}, {"Ok": "yes"}]


@pytest.mark.parametrize("answer", ["yes", "it's $HOME", "-x", "3"])
@pytest.mark.parametrize(("command", "places", "lane"), [("answer", ["1/1"], 1), ("resume", [], 0)])
def test_the_advice_to_consent_keeps_the_answer_and_its_question(project, engine, command, places, lane, answer):
    body = """
        par for n in [0, 1, 2] {
          n == 2 ? bash({ command: "test -e begun || { touch begun; exec sleep 300; }" })? : ask(n)?
        }
        fn ask(n: integer) { write({ path: `${n}.txt`, content: ask_human({ question: "Well?" })? })? }
    """
    engine.write(body, "tools: ask_human, bash, write")
    is_busy = (project.dir / "begun").exists
    stopped = engine.run(meanwhile=stop_when(lambda run: len(run.status.questions) == 2 and is_busy()))
    refused = engine.cli(command, stopped.id, *places, "--", answer)
    assert refused.returncode == 1 and "1 tool call may have had an effect" in refused.stderr
    assert engine.cli(*shlex.split(refused.stderr.partition("To allow that: theta ")[2])).returncode == 75
    assert {path.name: path.read_text() for path in project.dir.glob("*.txt")} == {f"{lane}.txt": answer}


def test_failed_lanes_say_why_and_the_advice_works_from_any_folder(project, engine):
    lanes = "subagent fn check(n: integer): string { @`check`? }\n(par for n in [0, 1, 2] max 1 { check(n)? }).length"
    engine.write(lanes, "budget: { requests: 1 }")
    _, advice, cause = engine.cli("run", "job.theta", "--quiet").stderr.splitlines()
    assert advice.startswith("2 of 3 lanes failed. Once the budget is raised, this runs them again: theta resume")
    assert re.match("The first, at 1/1: .*budget", cause)

    engine.write(lanes, "budget: { requests: 3 }")
    done = engine.cli(*advice.split(": theta ")[1].split(), cwd=project.home)
    assert (done.returncode, done.stdout, len(engine.model.requests)) == (0, "3\n", 3)


def test_a_run_that_is_stopped_counts_its_unfinished_lanes_too(engine):
    engine.write(LANES.replace('"c"] {', '"c", "d"] max 1 {'))
    engine.model.on("check a", BROKEN)
    engine.model.on("check c", Reply(delay=120))
    stopped = engine.run(meanwhile=stop_when(lambda _: "check c" in engine.model.prompts))
    assert "1 of 4 lanes failed." in stopped.report
