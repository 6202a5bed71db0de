import html
import json
import re
import signal
from pathlib import Path

import pytest

from harness import ROOT
from harness.browser import find_browser
from harness.model import Reply, answer, slowly
from harness.waiting import eventually

BOTH = ("--model", "scripted/first", "--model", "scripted/second")


def number_in(request):
    return int(request.texts("user")[0].split()[1])


def doubled(request):
    return answer(2 * number_in(request))


def report(project, *arguments, status=0):
    done = project.theta("eval", *arguments, "--format", "json")
    assert done.returncode == status, done.stderr
    return json.loads(done.stdout), done.stderr


def test_two_models_are_compared_case_by_case(project, double):
    def reply(request):
        n = number_in(request)
        if request.body["model"] == "second" or n == 1:
            return slowly(0.05, doubled)
        is_repair = len(request.texts("user")) > 1
        return answer({2: 4 if is_repair else "four", 3: 7, 4: "never"}[n])

    project.model.on("double", reply)
    found, _ = report(project, *double, *BOTH, "--repeat", "2", "--jobs", "3")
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

    done = project.theta("eval", *double, *BOTH, "--repeat", "2", "--min-score", "0.6")
    assert (done.returncode, len(project.model.requests)) == (1, 24)
    text = re.sub(" +", " ", done.stdout)
    assert "scripted/first 0.50 0.15 to 0.85 2 8 $0.32" in text
    assert " line 3 1.00 6 0.00 7\n line 4 1.00 8 0.00 failed\n" in text
    assert text.endswith("better on 2 cases, worse on 0.\nThat could be chance (p = 0.500).\n")
    assert "Kept 16 runs" in done.stderr
    assert "scripted/first scores 0.5, which is under --min-score 0.6" in done.stderr

    kept = Path(second["runs"][0]["journal"]).parents[1] / "result.json"
    kept.write_text('{"version": 2}')
    assert "has format version 2" in report(project, *double, "--model", "second", status=1)[1]
    assert (kept.read_text(), len(project.model.requests)) == ('{"version": 2}', 24)
    report(project, *double, "--model", "second", "--fresh")
    assert len(project.model.requests) == 28


def test_files_are_variants_and_what_has_changed_runs_again(project, double):
    project.model.on("double", doubled)
    head = "---\nmode: prompt\nparams:\n  n: integer\n---\n"
    project.write("other.theta", head + 'import { ask } from "./ask.thetalib"\nask(n)?')
    library = "subagent fn ask(n: integer): integer {{ @`double ${{{}}}` }}"
    project.write("ask.thetalib", library.format("n"))
    command = ("other.theta", *double, "--model", "fast", "--min-score", "0.25")

    def scores():
        project.model.requests.clear()
        return [each["score"] for each in report(project, *command)[0]["variants"]], len(project.model.requests)

    assert scores() == ([1, 1], 8)
    project.write("ask.thetalib", library.format("1"))
    assert scores() == ([0.25, 1], 4)
    project.configure(theta={"models": {"fast": "scripted/second"}})
    assert scores() == ([0.25, 1], 8)
    assert {request.body["model"] for request in project.model.requests} == {"second"}


def test_nothing_is_asked_while_anything_is_known_to_be_wrong(project, double):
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
        done = project.theta("eval", *arguments)
        assert (done.returncode > 0, done.stdout) == (True, "")
        assert re.search(message, done.stderr), done.stderr
    assert project.model.requests == []


def test_a_judge_scores_with_its_own_model_and_its_failure_is_no_score(project, double):
    head = "---\nmode: subagent\nparams:\n  n: integer\n  output: string\n  expected: json\n---\n"
    project.write("judge.theta", head + '{ score: @<number>`grade ${n}: ${output} ${expected}`?, reason: "so so" }')
    project.model.on("double", doubled)
    project.model.on("grade 4: 8 8", answer(80), answer(1))
    project.model.on("grade", answer(0.5))
    command = (*double, "--model", "second", "--judge", "judge.theta")
    found, said = report(project, *command, status=1)
    assert (found["complete"], len(found["cases"]), found["variants"][0]["score"]) == (False, 3, 0.5)
    assert "No score for 1 run, the first at line 4: the judge failed" in said
    found, _ = report(project, *command)
    variant = found["variants"][0]
    assert (variant["score"], variant["cost"], found["judge_cost"]) == (0.625, 0.08, 0.08)
    assert variant["runs"][0]["reason"] == "so so"
    asked = sorted((request.prompt[0], request.body["model"]) for request in project.model.requests)
    assert asked == [("d", "second")] * 4 + [("g", "first")] * 5


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_eval_goes_on_and_repeats_nothing(project, double, start, ending):
    project.write("double.theta", "---\nmode: prompt\nparams:\n  n: integer\n---\n@`a ${n}`?\n@`b ${n}`?\n2 * n")
    project.model.on("b 3", slowly(60, "late"), "ok")
    process = start(*double, "--jobs", "1")
    eventually(lambda: "b 3" in project.model.prompts)
    if ending == signal.SIGINT:
        assert "another `theta eval` is running" in project.theta("eval", *double).stderr
    process.send_signal(ending)
    table, said = process.communicate()
    if ending == signal.SIGINT:
        assert (process.returncode, table.startswith("2 cases (incomplete)")) == (130, True)
        assert "2 of 4 runs scored. The same command goes on from there." in said
    # As if it was killed after one run's end, and while it wrote another's result.
    lost, torn = project.agent_dir.glob("theta-evals/*/*/result.json")
    lost.unlink()
    torn.write_text('{"version": 1, "val')
    found, _ = report(project, *double, "--jobs", "1")
    assert [run["value"] for run in found["variants"][0]["runs"]] == [2, 4, 6, 8]
    assert project.model.prompts == ["a 1", "b 1", "a 2", "b 2", "a 3", "b 3", "b 3", "a 4", "b 4"]
    assert project.model.requests[6].texts("user") == ["a 3", "b 3"]


def test_a_command_that_was_cut_short_is_repeated_only_with_consent(project, start):
    command = "echo >> log; test -e go || sleep 60"
    project.write("a.theta", f'---\nmode: prompt\ntools: exec\n---\nexec({{ command: "{command}" }})?.code')
    project.write("cases.yaml", "- expected: 0")
    process = start("a.theta", "cases.yaml")
    eventually((project.dir / "log").exists)
    process.terminate()
    process.communicate()
    project.write("go", "")
    _, said = report(project, "a.theta", "cases.yaml", status=1)
    assert ("To allow that: theta eval … --redo" in said, (project.dir / "log").read_text()) == (True, "\n")
    assert report(project, "a.theta", "cases.yaml", "--redo")[0]["variants"][0]["score"] == 1


def test_budgets_and_a_providers_failure(project, double):
    project.model.on("double 2", Reply("down", status=503), doubled)
    project.model.on("double", doubled)
    found, said = report(project, *double, "--jobs", "1", "--budget", "requests=3", status=1)
    assert [run["score"] for run in found["variants"][0]["runs"]] == [1, 0, 1]
    assert "1 run scored 0 because a request failed" in said
    assert "the budget of requests is spent" in said
    assert report(project, *double, "--jobs", "1")[0]["variants"][0]["score"] == 1
    assert list(map(number_in, project.model.requests)) == [1, 2, 3, 2, 4]

    project.write("endless.theta", "---\nmode: subagent\nparams:\n  n: integer\n---\nwhile true { @`more`? }")
    found, _ = report(project, "endless.theta", double[1], "--run-budget", "requests=2")
    assert (found["variants"][0]["failures"], found["variants"][0]["requests"]) == (4, 8)
    assert "the budget of cost is spent" in report(project, "endless.theta", double[1], "--budget", "0.1", status=1)[1]


@pytest.fixture
def example(project):
    """The page of the example's eval, and its runs. One model always says billing; the other writes markup."""
    markup = "</script><img src=x>\x1b[2J"
    project.model.on("", lambda request: "Billing." if request.body["model"] == "first" else markup)
    files = [str(ROOT / "examples" / "triage" / name) for name in ("triage.theta", "cases.jsonl")]
    found, _ = report(project, *files, *BOTH, "--html", "page.html")
    assert [each["score"] for each in found["variants"]] == pytest.approx([1 / 3, 0])
    return project.dir / "page.html", [run for each in found["variants"] for run in each["runs"]]


def test_the_page_plots_the_variants_and_holds_each_trace_as_text(example):
    page, runs = example[0].read_text(), example[1]
    assert (page.count("<circle"), page.count("</script>"), "<img" in page) == (2, 2, False)
    traces = json.loads(re.search('id="data">(.*?)</script>', page)[1])["traces"]
    assert set(re.findall('href="#(.*?)"', page)) == set(traces) == {run["id"] for run in runs}
    assert "<img src=x>" in json.dumps(traces[runs[-1]["id"]])


@pytest.mark.skipif(not find_browser(), reason="there is no browser")
def test_the_page_opens_a_trace_in_a_browser(example, tmp_path):
    page, runs = example
    shown = html.unescape(find_browser().render(f"{page.as_uri()}#{runs[0]['id']}", tmp_path))
    frame = re.search(r'(?s)<dialog[^>]* open="">.*?<iframe(.*?)</iframe>', shown)[1]
    assert ("charged twice" in frame, "a week late" in frame) == (True, False)
