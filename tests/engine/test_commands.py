"""`exec` with `check` and `background`, and what a run has of its own."""

from pathlib import Path

import psutil
import pytest

SERVER = 'exec({ command: "echo $$ >> pids; exec sleep 60", background: true })?\n'
IS_UP = 'exec({ command: "kill -0 $(tail -n 1 pids)" })?.code == 0'


@pytest.fixture(autouse=True)
def no_settling(monkeypatch):
    """The programs here wait for their servers themselves."""
    monkeypatch.setattr("theta_bridge.engine.servers._SETTLING_SECONDS", 0)


def started(count):
    return f'exec({{ command: "until sed -n {count}p pids | grep .; do sleep 0.01; done", timeout: 60 }})?\n'


def servers(project):
    return [psutil.pid_exists(int(pid)) for pid in (project.dir / "pids").read_text().split()]


def test_check_makes_a_status_an_error_with_the_end_of_the_output(engine):
    engine.write('exec({ command: "seq 5000 >&2; echo why; exit 4", check: true })?', "tools: exec")
    outcome = engine.run()
    assert outcome.status == 1
    assert "status 4" in outcome.text and "why" in outcome.text and "5000" in outcome.text and len(outcome.text) < 1500


def test_a_server_ends_with_its_block(engine, project):
    engine.write(f"let inside = {{\n{SERVER}{started(1)}{IS_UP}\n}}\n[inside, {IS_UP}]", "tools: exec")
    assert engine.run().value == [True, False]


def test_a_server_that_dies_at_once_is_an_error(engine, monkeypatch):
    monkeypatch.setattr("theta_bridge.engine.servers._SETTLING_SECONDS", 60)
    engine.write('exec({ command: "echo port is taken >&2; exit 1", background: true })?', "tools: exec")
    assert "port is taken" in engine.run().text


def test_a_resumed_run_has_the_servers_of_its_open_blocks_again(engine, project):
    before = f"if true {{\n{SERVER}{started(1)}}}\n{SERVER}{started(2)}"
    engine.write(f'{before}ask_human({{ question: "On?" }})?\n{started(3)}{IS_UP}', "tools: exec, ask_human")
    waiting = engine.run()
    assert servers(project) == [False, False]
    assert engine.resume(waiting, answer="yes").value is True
    assert servers(project) == [False, False, False]


@pytest.mark.parametrize(("last", "stays"), [("[run_id(), dir]", False), ("Err(dir)", True)])
def test_the_temporary_folder_lasts_until_the_run_has_succeeded(engine, project, last, stays):
    engine.write(
        'let dir = temp_dir()\nexec({ command: "echo kept > note", cwd: dir })?\nask_human({ question: "On?" })?\n'
        f'exec({{ command: "grep kept note", cwd: temp_dir(), check: true }})?\n{last}',
        "tools: exec, ask_human",
    )
    outcome = engine.resume(engine.run(), answer="yes")
    folder = project.agent_dir / "theta-temp" / outcome.id
    assert Path(folder).exists() == stays
    assert stays or outcome.value == [outcome.id, str(folder)]


def test_a_retry_keeps_no_step_whose_scratch_files_have_gone(engine):
    engine.write(
        'par for name in ["a", "b"] { exec({ command: ["touch", name], cwd: temp_dir() })? }\n'
        'exec({ command: "ls", cwd: temp_dir() })?.stdout',
        "tools: exec",
    )
    first = engine.run()
    refused = engine.resume(first, "1/0", redo=True)
    assert refused.state == "refused" and refused.text.endswith(f"theta resume {first.id} --retry 1")
    assert engine.resume(first, "1", redo=True).value == first.value == "a\nb\n"
