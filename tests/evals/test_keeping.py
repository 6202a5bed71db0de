"""A run is used again only while all that it could have read is as it was."""

import json
import os
import re

import pytest

from harness.model import Reply, call

TOOLS = "tools: read, bash, exec"
THETAS = {
    "asks": "@`hello`?",
    "reads": '@`${read({ path: "prompt.md" })?}`?',
    "has the model read": "@`look`?",
    "runs": '@`${exec({ command: "cat prompt.md ../outside.txt" })?.stdout}`?',
}


@pytest.fixture
def made(project, report):
    """Runs the eval, and gives whether the model was asked."""
    for name in ("prompt.md", "other.md", "../outside.txt"):
        project.write(name, "first")
    project.write("cases.jsonl", "{}")
    project.model.on("look", lambda request: "seen" if request.texts("tool") else call("read", path="prompt.md"))

    def made(*options):
        project.model.requests.clear()
        _, made.notes = report("job.theta", "cases.jsonl", *options)
        return bool(project.model.requests)

    return made


@pytest.mark.parametrize(
    ("theta", "matters"),
    [
        ("asks", {"settings"}),
        ("reads", {"settings", "prompt.md"}),
        ("has the model read", {"settings", "prompt.md"}),
        ("runs", {"settings", "prompt.md", "other.md", "new.md", "AGENTS.md", "../outside.txt", "variable"}),
    ],
)
def test_what_a_run_depends_on(project, engine, made, monkeypatch, theta, matters):
    engine.write(THETAS[theta], TOOLS)
    files = ("prompt.md", "other.md", "new.md", "AGENTS.md", "../outside.txt", "__pycache__/a.pyc")
    changes = {name: lambda name=name: project.write(name, "second") for name in files} | {
        "nothing": lambda: None,
        "the same text": lambda: project.write("prompt.md", "second"),
        "expected": lambda: project.write("cases.jsonl", '{"expected": "ok"}'),
        "settings": lambda: project.configure(defaultThinkingLevel="high"),
        "theme": lambda: project.configure(theme="light"),
        "variable": lambda: monkeypatch.setenv("MODE", "other"),
        "terminal": lambda: monkeypatch.setenv("TERM_SESSION_ID", "other"),
    }
    assert made("--html", "page.html")
    noticed = set()
    for name, change in changes.items():
        change()
        if made("--html", "page.html"):
            noticed.add(name)
            assert name not in files or f"{os.path.basename(name)} has changed" in made.notes
    assert noticed == matters


@pytest.mark.parametrize("tool", ["exec", "bash"])
def test_a_run_that_names_a_server_is_made_again_once_its_eval_is_complete(project, engine, made, tool):
    engine.write(f'{tool}({{ command: "true http://localhost/rules" }})?\n@`hello`?', TOOLS)
    assert [made(), made("--keep"), made()] == [True, False, True]
    assert "Making 1 run again, as the servers" in made.notes and "Discarded" not in made.notes


def test_a_run_that_only_writes_files_is_kept(project, engine, made):
    engine.write('write({ path: "out", content: "" })?\n@`hello`?', "tools: write")
    assert [made(), made()] == [True, False]


def test_a_judge_that_names_a_server_is_asked_again(project, engine, made):
    engine.write("1")
    engine.write('exec({ command: "true psql" })?\n@`grade`?\n1', TOOLS, "judge")
    assert [made("--judge", "judge.theta", *more) for more in ((), ("--keep",), ())] == [True, False, True]


def test_an_incomplete_eval_goes_on_until_a_program_that_it_has_run_changes(project, engine, report, monkeypatch):
    program = project.write("../bin/greet", "#!/bin/sh\necho first")
    program.chmod(0o755)
    project.env["PATH"] = f"{program.parent}{os.pathsep}{project.env['PATH']}"
    monkeypatch.setenv("PATH", project.env["PATH"])
    engine.write('@`${n} ${exec({ command: "greet" })?.stdout.trim()}`?', f"{TOOLS}\nparams:\n  n: integer")
    project.write("cases.csv", "n\n1\n2\n")
    project.model.on("^2", Reply("down", status=503))
    for text in ("first", "first", "second"):
        program.write_text(f"#!/bin/sh\necho {text}")
        _, notes = report("job.theta", "cases.csv", "--jobs", "1", status=1)
    assert project.model.prompts == ["1 first", "2 first", "2 first", "1 second", "2 second"]
    assert "bin/greet has changed" in notes


def test_context_counts_where_a_run_has_it(project, engine, made):
    engine.write("@`hello`?", mode="prompt")
    assert [made(), made()] == [True, False]
    project.write("../AGENTS.md", "Be brief.")
    assert made()


def test_another_model_in_the_list_costs_no_run(project, engine, made):
    engine.write("@`hello`?")
    assert made("--model", "first")
    engine.price(second=3)
    assert not made("--model", "first")
    engine.price(first=3)
    assert made("--model", "first")


def test_what_the_runs_leave_behind_counts_only_once_a_person_changes_it(project, engine, made):
    engine.write('exec({ command: "echo >> log" })?\n@`hello`?', TOOLS)
    assert [made(), made("--repeat", "2"), made("--repeat", "2")] == [True, True, False]
    project.write("log", "")
    assert made()


def test_an_edit_while_the_eval_runs_is_noticed(project, engine, made):
    for theta in ("reads", "runs"):
        engine.write(THETAS[theta], TOOLS)
        project.write("prompt.md", "edit me")
        project.model.on("edit me", lambda request: project.write("prompt.md", "edited") and "ok")
        assert [made(), made(), made()] == [True, True, False]


def test_an_unfinished_run_does_not_go_on_from_what_has_changed(project, engine, made, report):
    engine.write(THETAS["reads"], TOOLS)
    project.model.on("first", Reply("down", status=503))
    report("job.theta", "cases.jsonl", status=1)
    project.write("prompt.md", "second")
    assert (made(), project.model.prompts) == (True, ["second"])


def test_a_judge_reads_its_rubric_anew(project, engine, made):
    engine.write("1")
    engine.write('@`${read({ path: "prompt.md" })?}`?\n1', TOOLS, "judge")
    assert [made("--judge", "judge.theta"), made("--judge", "judge.theta")] == [True, False]
    project.write("prompt.md", "second")
    assert made("--judge", "judge.theta")


def as_the_first_release_kept_them(project):
    """It wrote no inputs, these keys, and no fault for a run that had finished."""
    keys = ("version", "id", "value", "usage", "seconds", "repairs")
    for path in project.agent_dir.glob("theta-evals/*/*/result.json"):
        result = json.loads(path.read_text())
        path.write_text(json.dumps({key: result[key] for key in keys} | {"error": None, "is_providers_fault": False}))
        path.with_name("inputs.json").unlink()


@pytest.mark.parametrize("theta", ["reads", "runs"])
def test_a_result_of_the_first_release_is_kept_until_a_file_is_newer(project, engine, made, theta):
    engine.write(THETAS[theta], TOOLS)
    made()
    as_the_first_release_kept_them(project)
    assert not made()
    as_the_first_release_kept_them(project)
    project.write("prompt.md", "second")
    assert made()


def test_a_result_of_the_first_release_that_hid_an_outage_is_mended(project, engine, made, report):
    engine.write("subagent fn ask(): string { @`hello` }\nlet lanes = par for x in [1] { ask()? }\nlanes.oks()")
    project.model.on("hello", Reply("down", status=503), "ok")
    report("job.theta", "cases.jsonl", status=1)
    as_the_first_release_kept_them(project)
    assert made()


def test_a_result_of_the_first_release_that_dropped_a_lane_scores_nothing(project, engine, made, report):
    engine.write("(par for x in [0, 1] { [7][x] }).oks()")
    made()
    as_the_first_release_kept_them(project)
    for journal in project.agent_dir.glob("theta-evals/**/*.jsonl"):
        journal.write_text(re.sub(r',"shortfall":"[^"]*"', "", journal.read_text()))
    given, notes = report("job.theta", "cases.jsonl")
    assert (given["variants"][0]["score"], "Kept 1 run" in notes) == (0, True)
