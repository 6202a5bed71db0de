"""Variants, judges, and runs that get no score."""

import re
from pathlib import Path

import pytest

from harness.model import Reply, answer, slowly
from theta_bridge.evals.scoring import matches, verdict_in

BOTH = ("--model", "scripted/first", "--model", "scripted/second")


def number_in(request):
    return int(request.texts("user")[0].split()[1])


def doubled(request):
    return answer(2 * number_in(request))


def test_two_models_are_compared_case_by_case(project, double, evaluate, report):
    def reply(request):
        n = number_in(request)
        if request.body["model"] == "second" or n == 1:
            return slowly(0.05, doubled)
        is_repair = len(request.texts("user")) > 1
        return answer({2: 4 if is_repair else "four", 3: 7, 4: "never"}[n])

    project.model.on("double", reply)
    found, _ = report(*double, *BOTH, "--repeat", "2", "--jobs", "3")
    first, second = found["variants"]
    figures = [
        [each[key] for key in ("file", "model", "score", "failures", "repairs", "cost")] for each in (first, second)
    ]
    assert figures == [
        ["double.theta", "scripted/first", 0.5, 2, 8, 0.32],
        ["double.theta", "scripted/second", 1, 0, 0, 0.16],
    ]
    assert [run["value"] for run in first["runs"]] == [2, 2, 4, 4, 7, 7, None, None]
    assert first["interval"] == pytest.approx([0.15, 0.85], abs=0.001)  # of 4 cases, and not of 8 runs
    assert (found["best"], found["comparisons"][0]["p_value"]) == ("scripted/second", 0.5)
    assert (len(project.model.requests), project.model.most_at_once <= 3) == (24, True)

    done = evaluate(*double, *BOTH, "--repeat", "2", "--min-score", "0.6")
    assert (done.returncode, len(project.model.requests)) == (1, 24)
    text = re.sub(" +", " ", done.stdout)
    assert "scripted/first 0.50 0.15 to 0.85 2 8 $0.32" in text
    assert (
        " Case Expected scripted/second scripted/first\n line 3 6 1.00 6 0.00 7\n line 4 8 1.00 8 0.00 failed\n" in text
    )
    assert text.endswith("better on 2 cases, worse on 0.\nThat could be chance (p = 0.500).\n")
    assert "Kept 16 runs" in done.stderr
    assert "scripted/first scores 0.5, which is under --min-score 0.6" in done.stderr

    kept = Path(second["runs"][0]["journal"]).parents[1] / "result.json"
    kept.write_text('{"version": 2}')
    assert "has format version 2" in report(*double, "--model", "second", status=1)[1]
    assert (kept.read_text(), len(project.model.requests)) == ('{"version": 2}', 24)
    report(*double, "--model", "second", "--fresh")
    assert len(project.model.requests) == 28


def test_files_are_variants_and_what_has_changed_runs_again(project, double, report):
    project.model.on("double", doubled)
    head = "---\nmode: prompt\nparams:\n  n: integer\n---\n"
    project.write("other.theta", head + 'import { ask } from "./ask.thetalib"\nask(n)?')
    library = "subagent fn ask(n: integer): integer {{ @`double ${{{}}}` }}"
    project.write("ask.thetalib", library.format("n"))
    command = ("other.theta", *double, "--model", "fast", "--min-score", "0.25")

    def scores():
        project.model.requests.clear()
        return [each["score"] for each in report(*command)[0]["variants"]], len(project.model.requests)

    assert scores() == ([1, 1], 8)
    project.write("ask.thetalib", library.format("1"))
    assert scores() == ([0.25, 1], 4)
    project.configure(theta={"models": {"fast": "scripted/second"}})
    assert scores() == ([0.25, 1], 8)
    assert {request.body["model"] for request in project.model.requests} == {"second"}


def test_nothing_is_asked_while_anything_is_known_to_be_wrong(project, double, evaluate):
    project.write("misfit.jsonl", '{"arguments": {"n": 1}}\n{"arguments": {"n": "x"}}\n')
    project.write("judge.theta", "---\nmode: prompt\nparams:\n  rubric: string\n---\n1")
    for arguments, message in [
        (("double.theta", "misfit.jsonl", "--judge", "judge.theta"), r"line 1: .*no `rubric`(.|\n)*line 2: .*/n must"),
        ((*double, "--model", "first", "--model", "third"), "`third` does not name exactly one"),
        ((*double, "--model", "fast", "--model", "smart"), "`fast` and `smart` are both scripted/first"),
        ((*double, "--html", "no/page.html"), "there is no folder no"),
        ((*double, "--repeat", "30000"), "120,000 runs"),
        ((*double, "--budget", "euros=1"), "--budget: it takes dollars"),
    ]:
        done = evaluate(*arguments)
        assert (done.returncode > 0, done.stdout) == (True, "")
        assert re.search(message, done.stderr), done.stderr
    assert project.model.requests == []


def test_a_judge_scores_with_its_own_model_and_its_failure_is_no_score(project, double, report):
    head = "---\nmode: subagent\nparams:\n  n: integer\n  output: string\n  expected: json\n---\n"
    project.write("judge.theta", head + '{ score: @<number>`grade ${n}: ${output} ${expected}`?, reason: "so so" }')
    project.model.on("double", doubled)
    project.model.on("grade 4: 8 8", answer(80), answer(1))
    project.model.on("grade", answer(0.5))
    command = (*double, "--model", "second", "--judge", "judge.theta")
    found, said = report(*command, status=1)
    assert (found["complete"], len(found["cases"]), found["variants"][0]["score"]) == (False, 3, 0.5)
    assert "No score for 1 run, the first at line 4: the judge failed" in said
    found, _ = report(*command)
    variant = found["variants"][0]
    assert (variant["score"], variant["cost"], found["judge_cost"]) == (0.625, 0.08, 0.08)
    assert variant["runs"][0]["reason"] == "so so"
    asked = sorted((request.prompt[0], request.body["model"]) for request in project.model.requests)
    assert asked == [("d", "second")] * 4 + [("g", "first")] * 5


VOTES = """
subagent fn ask(vote: integer, n: integer): string { @`vote ${vote} on ${n}` }
let votes = par for vote in range(0, 2) { ask(vote, n)? }
votes.oks().length
"""


@pytest.mark.parametrize("status", [429, 401, 400])
def test_a_providers_fault_in_any_lane_leaves_no_score_and_no_winner(project, engine, double, evaluate, report, status):
    engine.write(VOTES, "params:\n  n: integer")
    project.write("cases.csv", "n,expected\n1,2\n2,2\n")
    project.model.on("vote 1 on 2", Reply("its own words", status=status), "ok")
    command = ("job.theta", "cases.csv", *BOTH, "--jobs", "1")
    found, said = report(*command, status=1)
    assert (found["complete"], found["best"], found["comparisons"], len(found["cases"])) == (False, None, [], 1)
    assert f"No score for 1 run, the first at line 3: a request failed: {status} its own words" in said
    project.model.requests.clear()
    found, _ = report(*command)
    assert ([each["score"] for each in found["variants"]], project.model.prompts) == ([1, 1], ["vote 1 on 2"])


def test_a_race_that_a_fault_has_decided_is_run_again(project, engine, report):
    engine.write('race for name in ["a", "b"] max 1 { agent {}@`${name}`? }?')
    project.write("cases.csv", "expected\nby a\n")
    project.model.on("a", Reply("down", status=503), "by a")
    report("job.theta", "cases.csv", status=1)
    assert report("job.theta", "cases.csv")[0]["variants"][0]["score"] == 1


def test_budgets(project, double, report):
    project.model.on("double 2", Reply("down", status=503), doubled)
    project.model.on("double", doubled)
    found, said = report(*double, "--jobs", "1", "--budget", "requests=3", status=1)
    assert [run["score"] for run in found["variants"][0]["runs"]] == [1, 1]
    assert "the budget of requests is spent" in said
    assert report(*double, "--jobs", "1")[0]["variants"][0]["score"] == 1
    assert list(map(number_in, project.model.requests)) == [1, 2, 3, 2, 4]

    project.write("endless.theta", "---\nmode: subagent\nparams:\n  n: integer\n---\nwhile true { @`more`? }")
    found, _ = report("endless.theta", double[1], "--run-budget", "requests=2")
    assert (found["variants"][0]["failures"], found["variants"][0]["requests"]) == (4, 8)


def test_a_run_that_drops_a_failure_has_failed(project, engine, report):
    engine.write("let lanes = par for x in [1, 2] { [x][n] }\nlanes.length", "params:\n  n: integer")
    project.write("cases.csv", "n,expected\n0,2\n5,2\n")
    (variant,) = report("job.theta", "cases.csv")[0]["variants"]
    assert ([run["score"] for run in variant["runs"]], variant["failures"]) == ([1, 0], 1)
    assert variant["runs"][1]["error"] == "every lane has failed"


def test_no_variant_scores_on_the_files_of_another(project, engine, report):
    engine.write('exec({ command: "touch out.txt" })?.code', "tools: exec", "good")
    engine.write("0", name="lazy")
    engine.write('exec({ command: "test -f out.txt" })?.code == 0', "tools: exec", "judge")
    project.write("cases.jsonl", "{}")
    for _ in range(2):
        found, said = report("good.theta", "lazy.theta", "cases.jsonl", "--judge", "judge.theta", status=1)
        assert found["best"] is None and "the judge cannot tell which run wrote out.txt" in said


def test_what_matches():
    assert matches({"a": [{"b": 1.0, "c": 2}], "d": "x\r\n"}, {"a": [{"b": 1}], "d": "x"})
    for value, expected in [
        (1, True),
        (False, 0),
        ([1, 2], [1]),
        ({}, {"a": None}),
        ([], {}),
        ({"a": 1}, {}),
        ("A", "a"),
        (" a", "a"),
    ]:
        assert not matches(value, expected)


def test_what_a_judge_may_give():
    given = (0.5, True, {"score": 0, "reason": "no"})
    assert list(map(verdict_in, given)) == [(0.5, None), (1, None), (0, "no")]
    assert [verdict_in(value) for value in (7, -0.1, "1", None, {"grade": 1})] == [None] * 5
