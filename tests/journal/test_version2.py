"""Runs that were left unfinished under the rules of journal version 2 resume, and pay for nothing twice."""

import shutil
from pathlib import Path

import pytest

from theta_bridge.messages import ResumeRequest

STORED = Path(__file__).with_name("version2")


@pytest.fixture
def resume(project, engine):
    """Each run's id is the name of its theta."""

    def resume(name, **how):
        if not (project.dir / f"{name}.theta").exists():
            shutil.copy(STORED / f"{name}.theta", project.dir)
            journal = project.agent_dir / "theta-runs" / f"{name}.jsonl"
            journal.parent.mkdir(exist_ok=True)
            journal.write_text((STORED / journal.name).read_text().replace('"/project', f'"{project.dir}'))
        return engine.take(ResumeRequest(id=name, **how))

    return resume


@pytest.mark.parametrize(
    ("name", "prompt", "value", "paid_before"),
    [
        ("inserted", "Sum up fine", "ok", 1),
        ("forced", "Report 7", "ok", 26),
        ("repaired", "Report 3", "ok", 2),
        ("exhausted", "Report 25 rounds", "ok", 25),
        ("lanes", "Report 2", "ok", 3),
        ("budget", "Three.", "budget_exhausted", 2),
    ],
)
def test_a_run_goes_on_from_its_question(engine, resume, name, prompt, value, paid_before):
    outcome = resume(name, answer="yes")
    assert (outcome.state, outcome.value) == ("finished", value), outcome.text
    assert ([request.prompt for request in engine.model.requests], outcome.usage.requests) == (
        [prompt],
        paid_before + 1,
    )


def test_a_failed_lane_shows_in_the_status_and_is_retried_alone(engine, resume):
    assert resume("lanes", answer="yes").status == 3
    engine.model.requests.clear()
    assert resume("lanes", retry=["failed"]).state == "waiting"
    assert resume("lanes", answer="yes").status == 0
    assert engine.model.prompts == ["Look at b", "Report 3"]


def test_a_query_with_inserted_lines_goes_on_from_its_last_round(engine, resume):
    assert resume("midway").value == "ok"
    assert [request.tool_results for request in engine.model.requests] == [["a"]]


def test_the_recordings_replay(theta):
    done = theta("test", STORED)
    assert "7 tests: 7 passed" in done.out, done.out


@pytest.mark.parametrize(("version", "status"), [(1, 0), (2, 1)])
def test_an_old_recording_keeps_the_answer_that_was_read_from_its_prose(project, version, status):
    project.write("lines.theta", "---\nmode: subagent\n---\n@<array<integer>>`Which?`?")
    steps = "steps:\n  - query: Which?\n    reply: It is [3], not the first.\nresult: [3]\n"
    assert (
        project.cli("test", str(project.write("lines.test.yaml", f"version: {version}\n{steps}"))).returncode == status
    )
