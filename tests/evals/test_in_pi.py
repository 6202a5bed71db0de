"""Evals that are stopped, which takes a real Pi."""

import json
import signal

import pytest

from harness.model import slowly
from harness.waiting import eventually


def report_in_pi(project, *arguments, status=0):
    done = project.theta("eval", *arguments, "--format", "json")
    assert done.returncode == status, done.stderr
    return json.loads(done.stdout), done.stderr


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_eval_goes_on_and_repeats_nothing(project, double, start, evaluate, ending):
    project.write("double.theta", "---\nmode: prompt\nparams:\n  n: integer\n---\n@`a ${n}`?\n@`b ${n}`?\n2 * n")
    project.model.on("b 3", slowly(60, "late"), "ok")
    process = start(*double, "--jobs", "1")
    eventually(lambda: "b 3" in project.model.prompts)
    if ending == signal.SIGINT:
        assert "another `theta eval` is running" in evaluate(*double).stderr
    process.send_signal(ending)
    table, said = process.communicate()
    if ending == signal.SIGINT:
        assert (process.returncode, table.startswith("2 cases (incomplete)")) == (130, True)
        assert "2 of 4 runs scored. The same command goes on from there." in said
    # As if it was killed after one run's end, and while it wrote another's result.
    lost, torn = project.agent_dir.glob("theta-evals/*/*/result.json")
    lost.unlink()
    torn.write_text('{"version": 1, "val')
    found, _ = report_in_pi(project, *double, "--jobs", "1")
    assert [run["value"] for run in found["variants"][0]["runs"]] == [2, 4, 6, 8]
    assert project.model.prompts == ["a 1", "b 1", "a 2", "b 2", "a 3", "b 3", "b 3", "a 4", "b 4"]
    assert project.model.requests[6].texts("user") == ["a 3", "b 3"]


def test_a_command_that_was_cut_short_is_repeated_only_with_consent(project, start, report):
    command = "echo >> log; test -e go || sleep 60"
    project.write("a.theta", f'---\nmode: prompt\ntools: exec\n---\nexec({{ command: "{command}" }})?.code')
    project.write("cases.yaml", "- expected: 0")
    process = start("a.theta", "cases.yaml")
    eventually((project.dir / "log").exists)
    process.terminate()
    process.communicate()
    project.write("go", "")
    _, said = report("a.theta", "cases.yaml", status=1)
    assert ("To allow that: theta eval … --redo" in said, (project.dir / "log").read_text()) == (True, "\n")
    assert report("a.theta", "cases.yaml", "--redo")[0]["variants"][0]["score"] == 1


def test_the_budget_stops_a_run_that_is_under_way(project, double):
    project.write("endless.theta", "---\nmode: subagent\nparams:\n  n: integer\n---\nwhile true { @`more`? }")
    _, said = report_in_pi(project, "endless.theta", double[1], "--budget", "0.1", status=1)
    assert "the budget of cost is spent" in said
