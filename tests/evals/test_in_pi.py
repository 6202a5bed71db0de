"""Evals that are stopped, which takes a real Pi."""

import signal

import psutil
import pytest

from harness.model import slowly
from harness.waiting import eventually, is_gone


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_eval_goes_on_and_repeats_nothing(project, double, start, evaluate, report, ending):
    project.write("double.theta", "---\nmode: prompt\nparams:\n  n: integer\n---\n@`a ${n}`?\n@`b ${n}`?\n2 * n")
    project.model.on("b 3", slowly(600, "late"), "ok")
    process = start(*double, "--jobs", "1")
    eventually(lambda: "b 3" in project.model.prompts)
    if ending == signal.SIGINT:
        assert "another `theta eval` is running" in evaluate(*double).stderr
    its_processes = psutil.Process(process.pid).children(recursive=True)
    process.send_signal(ending)
    table, said = process.communicate()
    eventually(lambda: all(is_gone(each.pid) for each in its_processes))  # they hold the run's journal
    if ending == signal.SIGINT:
        assert (process.returncode, table.startswith("2 cases (incomplete)")) == (130, True)
        assert "2 of 4 runs scored. The same command goes on from there." in said
    # As if it was killed after one run's end, and while it wrote another's result.
    lost, torn = project.agent_dir.glob("theta-evals/*/*/result.json")
    lost.unlink()
    torn.write_text('{"version": 1, "val')
    found, _ = report(*double, "--jobs", "1")
    assert [run["value"] for run in found["variants"][0]["runs"]] == [2, 4, 6, 8]
    assert project.model.prompts == ["a 1", "b 1", "a 2", "b 2", "a 3", "b 3", "b 3", "a 4", "b 4"]
    assert project.model.requests[6].texts("user") == ["a 3", "b 3"]


def test_a_command_that_was_cut_short_is_repeated_only_with_consent(project, start, report):
    command = "echo >> log; test -e go || sleep 600"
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
    done = project.cli("eval", "endless.theta", double[1], "--budget", "0.1")
    assert done.returncode == 1 and "the budget of cost is spent" in done.stderr
