"""What the first release stored still opens, resumes and replays."""

import json
import shutil
from pathlib import Path

import pytest

from harness.model import call

STORED = Path(__file__).with_name("version1")
STATES = {
    "finished": "finished",
    "crashed": "crashed",
    "waiting": "waiting",
    "failed": "failed",
    "compacted": "waiting",
}


def install(folder, agent_dir):
    """Each run's id is the name of its file."""
    for theta in STORED.glob("*.theta"):
        shutil.copy(theta, folder)
    for journal in STORED.glob("*.jsonl"):
        path = agent_dir / "theta-runs" / ("finished" if journal.stem == "finished" else "") / journal.name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(journal.read_text().replace('"/project', f'"{folder}'))


def test_the_recordings_replay(theta):
    done = theta("test", *STORED.glob("*.test.yaml"))
    assert "5 tests: 5 passed" in done.out, done.out


def test_the_journals_are_listed(theta, tmp_path):
    install(tmp_path, tmp_path)
    assert {run["id"]: run["state"] for run in json.loads(theta("runs", "--format", "json").out)} == STATES


@pytest.mark.parametrize(
    ("run", "name", "requests", "shown"),
    [
        ("finished", "survey", 3, "Look at printer"),
        ("crashed", "mend", 2, "echo once >> log"),
        ("waiting", "publish", 1, "Publish Aurora?"),
        ("failed", "translate", 2, "overloaded"),
        ("compacted", "shorten", 2, "compact"),
    ],
)
def test_a_journal_is_traced_and_saved_as_a_test(theta, tmp_path, run, name, requests, shown):
    install(tmp_path, tmp_path)
    assert shown in theta("trace", run, "--full").out
    assert json.loads(theta("trace", run, "--format", "json").out)["usage"]["requests"] == requests
    assert theta("test", "--save", run).status == 0
    assert Path(f"{name}.test.yaml").exists()


def test_the_journals_resume(project):
    install(project.dir, project.agent_dir)
    model, pi = project.model, project.rpc()
    model.on("Carry out", call("advise"), "carried out")

    def resume(words, name):
        model.requests.clear()
        pi.prompt(f"/theta-resume {words}")
        pi.wait_for_notification(f"theta /{name} finished")
        return [request.texts("user", "assistant") for request in model.requests]

    assert resume("waiting hold", "publish") == [["Name the release.", "Aurora", "The verdict is hold."]]
    assert resume("failed", "translate") == [["Write a draft.", "the draft", "Translate the draft."]]

    ((summary, *later),) = resume("compacted yes", "shorten")
    assert "They spoke of the first part." in summary
    assert later == ["Second part.", "two", "Third part."]

    refused = pi.send("prompt", message="/theta-resume crashed")
    assert "bash echo once >> log (by the model)" in pi.answer_dialog("Repeat", confirmed=False)["message"]
    pi.response(refused)
    pi.wait_for_notification("--redo")
    asked = resume("crashed --redo", "mend")
    assert asked[:2] == [["Make a plan.", "the plan", "Carry out the plan."], ["Give advice."]]

    assert resume("finished --retry 3", "survey") == [["Sum up slow;wide; with the notes"]]
