"""`race for`, and task graphs."""

import anyio
import pytest

from harness.in_process import until
from harness.model import Reply
from theta_interp.check.workspace import Workspace
from theta_interp.journal.reading import read
from theta_interp.testing import format
from theta_interp.testing.replay import replay
from theta_interp.testing.transcribe import transcribe

ASK = "subagent fn ask(text: string): string { @`${text}` }\n"
BROKEN, NEVER = Reply("broken", status=400), Reply("late", delay=60)
RACE = """
let best = race for name in ["bad", "slow", "good"] {
  defer { bash({ command: `echo ${name} >> ended` })? }
  agent {}@`${name}`?
}?
"""
GRAPH = """
schema Task { id: string, needs: array<string> }
let tasks: array<Task> = [
  { id: "last", needs: ["mid", "slow"] }, { id: "mid", needs: ["quick"] },
  { id: "slow", needs: [] }, { id: "quick", needs: [] },
]
let results = par for task in tasks max 2 key task.id after task.needs { ask(task.id)? }
results.map(result => match result {
  Ok(text) => text, Err(e) => e.kind == "skipped" ? `skipped for ${e.after}` : "failed",
})
"""


def script_race(engine):
    engine.model.on("bad", BROKEN)
    engine.model.on("slow", NEVER)
    engine.model.on("good", lambda _: anyio.run(until, (engine.project.dir / "ended").exists) or "won")


def passes_as_a_recording(engine, outcome):
    module = Workspace().check(engine.project.dir / "job.theta")
    with read(engine.journal(outcome)) as journal:
        text = anyio.run(transcribe, journal, module)
    anyio.run(replay, module, format.parse(text))
    return text


def test_the_first_lane_that_succeeds_wins_and_no_lane_has_failed(engine):
    engine.write(RACE + "best", "tools: bash")
    script_race(engine)
    outcome = engine.run()
    assert (outcome.value, outcome.status, outcome.failed_lanes, outcome.advice) == ("won", 0, 0, "")
    assert sorted((engine.project.dir / "ended").read_text().split()) == ["bad", "good", "slow"]
    assert engine.backend.open_conversations == []
    assert "winner: 2" in passes_as_a_recording(engine, outcome)


def test_a_resume_keeps_the_winner_and_a_retry_of_failures_leaves_the_losers(engine):
    engine.write(RACE + 'best + ask_human({ question: "On?" })?', "tools: bash, ask_human")
    script_race(engine)
    outcome = engine.resume(engine.run(), answer="!")
    assert (outcome.value, len(engine.model.requests)) == ("won!", 3)
    assert "no such step" in engine.resume(outcome, "failed").text


def test_a_race_that_is_suspended_goes_on(engine):
    engine.write(ASK + 'race for name in ["a", "b"] max 1 { ask(name)? }?', "patience: 60")
    engine.model.on("a", BROKEN)
    engine.model.on("b", Reply("no credit", status=402), "won")
    waiting = engine.run()
    assert (waiting.state, engine.resume(waiting).value) == ("waiting", "won")


def test_a_lost_race_holds_each_error_and_can_be_retried(engine):
    race = 'race for name in ["a", "b"] max 1 { ask(name)? }'
    engine.write(f"{ASK}match {race} {{ Ok(text) => text, Err(e) => `${{e.kind}} ${{e.errors.length}}` }}")
    engine.model.on("[ab]", BROKEN, BROKEN, "won")
    outcome = engine.run()
    assert (outcome.value, outcome.shortfall) == ("all_failed 2", "every lane has failed")
    passes_as_a_recording(engine, outcome)
    assert (engine.resume(outcome, "failed").value, len(engine.model.requests)) == ("won", 3)


def test_a_race_with_no_lane_is_an_error(engine):
    engine.write("race for n in range(0, 0) { n }?")
    assert "the race has no lane" in engine.run().text


def test_a_task_starts_when_what_it_needs_is_done_and_holds_no_slot_till_then(engine):
    engine.write(ASK + GRAPH)
    engine.model.on("slow", lambda _: anyio.run(until, lambda: "mid" in engine.model.prompts) or "ok")
    outcome = engine.run()
    assert (outcome.value, engine.model.prompts[2:]) == (["ok"] * 4, ["mid", "last"])
    passes_as_a_recording(engine, outcome)

    engine.model.requests.clear()
    engine.resume(outcome, "1/3")
    assert engine.model.prompts == ["quick", "mid", "last"]


def test_what_comes_after_a_failure_is_skipped_and_retried_with_it(engine):
    engine.write(ASK + GRAPH)
    engine.model.on("quick", BROKEN, "ok")
    outcome = engine.run()
    assert outcome.value == ["skipped for mid", "skipped for quick", "ok", "failed"]
    assert (engine.resume(outcome, "failed").value, engine.model.prompts[2:]) == (["ok"] * 4, ["quick", "mid", "last"])


@pytest.mark.parametrize(
    ("clauses", "words"),
    [
        ("key n % 2", "the key `1` is used twice"),
        ("key n after [n + 1]", "`3` comes after `4`, and no item has that key"),
        ("key n after [n % 3 + 1] max 2", "there is a cycle: `1` after `2` after `3` after `1`"),
    ],
)
def test_a_graph_that_has_no_order_starts_no_lane(engine, clauses, words):
    engine.write(f'{ASK}par for n in [1, 2, 3] {clauses} {{ ask("a")? }}')
    assert (words in engine.run().text, engine.model.requests) == (True, [])


def test_a_merge_that_the_checker_cannot_see_is_refused_in_a_race(engine):
    engine.write('merge({ tree: "t", message: "m" })?', "tools: merge", name="land")
    engine.write('race for n in [1, 2] { invoke("./land.theta")? }?')
    assert "loser's work would land too" in engine.run().text
