import gc
import os
import time
import tracemalloc

import pytest

from journal.world import World
from theta_interp.journal.differences import DivergenceError
from theta_interp.journal.reading import read, summarize
from theta_interp.journal.writer import JournalError, JournalWriter

DOWN = {"ending": "error", "error": "503 overloaded"}
ASK = 'ask_human({ question: "go?" })?'


def crash_before(runs, words):
    lines = runs.path.read_text().splitlines(keepends=True)
    runs.path.write_text("".join(lines[: next(n for n, line in enumerate(lines) if n > 1 and words in line)]))


def test_a_changed_program_goes_on_if_its_effects_are_the_same(runs):
    runs.write(f"@`one`?\n{ASK}")
    assert runs.start(World()) == "waiting"
    runs.write(f'// a comment\nlet word = "o" + "ne"\n@`${{word}}`?\nlet said = {ASK}\nbash({{ command: said }})?')
    assert runs.resume(world := World(), "yes") == "<yes>"
    assert world.texts == ["yes"]


@pytest.mark.parametrize(
    ("old", "new", "shown"),
    [
        ("@`one`", "@`uno`", ["main.theta:6:1", "prompt:", "- one", "+ uno"]),
        ("@`one`?", "now()", ["- turn", "+ now"]),
        ("system: terse", "system: chatty", ["- terse", "+ chatty"]),
        ('"b", "c"', '"b", "see"', ["step 2/2/1", '+   "command": "see"']),
        ("go?", "stop?", ["- go?", "+ stop?"]),
        (', "c"', "", ["step 2/2/1 is no longer made", "- c"]),
    ],
)
def test_a_difference_stops_the_run_before_anything_new_even_in_a_later_lane(runs, old, new, shown):
    lanes = f'par for x in ["a", "b", "c"] max 1 {{\nif x == "a" {{ {ASK} }}\nbash({{ command: x }})?\n}}'
    runs.write(f"@`one`?\n{lanes}", "system: terse")
    assert runs.start(World()) == "waiting"
    theta, before = runs.folder / "main.theta", runs.path.read_bytes()
    theta.write_text(theta.read_text().replace(old, new))
    with pytest.raises(DivergenceError) as caught:
        runs.resume(world := World(), "yes")
    assert all(part in caught.value.describe(runs.folder) for part in shown), caught.value.describe(runs.folder)
    assert (world.done, runs.path.read_bytes()) == ([], before)


@pytest.mark.parametrize(
    ("body", "outcomes", "again", "risks"),
    [
        ("@`a`?\n@`b`?\n@`c`?", {"b": DOWN}, ["b", "c"], []),
        # The program went on from the first failure, so that one stands.
        ("let _ = @`a`\n@`b`?\n@`c`?", {"a": DOWN, "c": DOWN}, ["c"], []),
        ("let _ = @`a`\nsleep(5)\n@`b`?", {"a": DOWN, "b": DOWN}, ["a", "sleep", "b"], []),
        ("sleep(5)\n@`b`?", {"b": DOWN}, ["b"], []),
        ('let _ = bash({ command: "a" })\n@`b`?', {"a": {"error": "1"}, "b": DOWN}, ["b"], []),
        ('@`a`?\nbash({ command: "b" })?', {"b": {"error": "1"}}, ["b"], ["bash b"]),
        ('read({ path: "a" })?', {"a": {"error": "no file"}}, ["a"], []),
        (
            'subagent fn f(x: string) { @`${x}`? }\nfor r in par for x in ["a", "b", "c"] max 1 { f(x)? } { r? }',
            {"a": DOWN, "c": DOWN},
            ["a", "c"],
            [],
        ),
        ("subagent fn f() { @`a`?\n@`b`? }\nlet r = f() with { timeout: 9 }\nr?", {"b": DOWN}, ["b"], []),
    ],
)
def test_a_failed_run_tries_again_what_ended_it(runs, body, outcomes, again, risks):
    runs.write(body)
    assert runs.start(World(**outcomes)) == "failed"
    assert runs.resume(World(**outcomes)) == "failed"
    assert [what for _, what in runs.plan().risks] == risks
    assert runs.resume(world := World()) != "failed"
    assert world.texts == again


def test_a_timeout_that_ended_the_run_starts_again_and_keeps_what_was_finished_in_it(runs):
    runs.write('subagent fn f() { @`a`?\nbash({ command: "hang" })? }\nlet r = f() with { timeout: 9 }\nr?')
    assert runs.start(World()) == "failed"
    assert [what for _, what in runs.plan().risks] == ["bash hang"]
    assert runs.resume(world := World(hang={"value": "at last"})) == "at last"
    assert world.texts == ["hang"]


def test_a_typed_query_that_got_no_valid_answer_gets_another_try(runs):
    runs.write("@`a`?\n@<integer>`b`?", "respond_repair:\n  attempts: 0")
    assert runs.start(World(b={"ending": "answer", "answer": {"value": "x"}})) == "failed"
    assert runs.resume(World(b={"ending": "answer", "answer": {"value": 3}})) == 3


def test_the_budget_counts_what_was_spent_before_and_can_be_raised(runs):
    runs.write(body := "@`a`?\n@`b`?\n@`c`?\n@`d`?", "budget:\n  requests: 2")
    assert runs.start(World()) == runs.resume(World()) == "failed"
    runs.write(body, "budget:\n  requests: 4")
    assert runs.resume(world := World()) != "failed"
    assert (world.texts, world.root.ledger.usage.requests) == (["c", "d"], 4)


def test_a_retry_takes_a_defer_to_follow_its_block(runs):
    runs.write('defer { bash({ command: "clean" })? }\nlet _ = @`a`\n@`b`?')
    runs.start(World(a=DOWN))
    assert [step.place for step in runs.plan("2").cleanups] == ["1"]
    runs.resume(world := World(), retry=["2"])
    assert world.texts == ["a", "b", "clean"]
    runs.resume(world := World(), retry=["1"])
    assert world.texts == ["clean"]


def test_a_report_of_progress_does_not_hide_a_query_that_got_no_valid_answer(runs):
    body = 'defer { let _ = theta_progress({ message: "over" }) }\n@<integer>`b`?'
    runs.write(body, "respond_repair:\n  attempts: 0")
    assert runs.start(World(b={"ending": "answer", "answer": {"value": "x"}})) == "failed"
    assert runs.resume(World(b={"ending": "answer", "answer": {"value": 3}})) == 3


def test_mending_the_program_is_preferred_to_trying_again(runs):
    runs.write('bash({ command: "a" })?')
    runs.start(World(a={"error": "1"}))
    runs.write('let _ = bash({ command: "a" })\nbash({ command: "b" })?')
    assert runs.resume(world := World()) == "<b>"
    assert world.texts == ["b"]


def test_the_step_that_failed_may_be_changed(runs):
    runs.write('@`a`?\nread({ path: "typo" })?')
    runs.start(World(typo={"error": "no file"}))
    runs.write('@`a`?\nread({ path: "right" })?')
    assert runs.resume(World()) == "<right>"


def test_a_failure_of_the_programs_own_making_is_not_tried_again(runs):
    runs.write('@`a`?\nErr("no")')
    runs.start(World())
    assert runs.plan().is_stuck


def test_what_an_unfinished_turn_did_is_named(runs):
    runs.write('read({ path: "r" })?\nbash({ command: "push" })?', "params:\n  topic: string", name="helper")
    runs.write("@`delegate editing`?", "tools: bash, ./helper.theta")
    runs.start(World())
    crash_before(runs, '"toolCallId":"editing"')
    assert [what for _, what in runs.plan().risks] == ["bash touch x (by the model)"]
    crash_before(runs, '"value":"<push>"')
    assert [what for _, what in runs.plan().risks] == ["bash touch x (by the model)", "bash push"]


def test_lanes_finish_before_the_run_waits_and_questions_are_answered_in_order(runs):
    lane = 'x == "b" ? bash({ command: x })? : x + ask_human({ question: x })?'
    runs.write(f'let mut all = ""\nfor r in par for x in ["a", "b", "c"] {{ {lane} }} {{ all += r? }}\nall')
    assert runs.start(world := World()) == "waiting" and "b" in world.texts
    assert runs.resume(World(), "1") == "waiting"
    assert runs.resume(World(), "2") == "a1<b>c2"


def test_answers_beneath_a_turn_outlive_its_repetition(runs):
    body = f"let one = {ASK}\nlet two = {ASK}\nbash({{ command: one + two }})?"
    runs.write(body, "params:\n  topic: string", name="helper")
    runs.write(f"@`delegate`?\n{ASK}", "tools: ask_human, ./helper.theta")
    assert runs.start(World()) == runs.resume(World(), "1") == runs.resume(world := World(), "2") == "waiting"
    assert world.texts == ["delegate", "12", "go?"]
    assert runs.resume(World(), "3") == "3"


def test_one_writer_at_a_time_and_a_reader_can_tell(runs):
    runs.write("@`a`?")
    runs.start(World())
    crash_before(runs, '"finish"')
    with JournalWriter(runs.path):
        assert summarize(runs.path).state == "running"
        with pytest.raises(JournalError, match="is running already"):
            JournalWriter(runs.path)
    assert summarize(runs.path).state == "crashed"


def test_a_full_disk_stops_the_run_before_an_effect_that_would_not_be_known(runs):
    class Filling(World):
        async def perform(self, effect):
            if effect.place == "2":
                with open("/dev/full", "wb") as full:
                    links = {os.path.realpath(f"/dev/fd/{n}"): int(n) for n in os.listdir("/dev/fd")}
                    os.dup2(full.fileno(), links[str(runs.path)])
            return await super().perform(effect)

    runs.write("@`a`?\n@`b`?\n@`c`?")
    with pytest.raises(JournalError, match="cannot be written: no space left on device"):
        runs.start(world := Filling())
    assert world.texts == ["a", "b"]
    runs.resume(world := World())
    assert world.texts == ["b", "c"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version":3', '"version":4', "has format version 4, and this Theta reads up to 3"),
        ('"kind":"turn"', '"kind":', "is damaged at line 4"),
        ('"prompt"', '"other"', "is damaged at line 4: Object missing required field `prompt`"),
    ],
)
def test_a_journal_that_cannot_be_read_says_why(runs, old, new, message):
    runs.write("@`a`?")
    runs.start(World())
    runs.path.write_text(runs.path.read_text().replace(old, new))
    with pytest.raises(JournalError, match=message), read(runs.path):
        pass


def test_only_finished_runs_are_pruned(runs):
    runs.write("1")
    paths = [runs.start(World()) and runs.path for _ in range(4)]
    runs.store.retire(paths[0])
    runs.store.retire(paths[1])
    for days, path in [(31, paths[0]), (29, paths[1]), (400, paths[2])]:
        os.utime(runs.store.find(path.stem), (then := time.time() - days * 86400, then))
    os.utime(runs.store.find(paths[0].stem).with_name(".pruned"), (0, 0))
    runs.store.retire(paths[3])
    assert {path.stem for path in runs.store.all()} == {path.stem for path in paths[1:]}


def test_memory_is_flat_over_many_subagents(runs):
    sizes = []

    class Forgetful(World):
        async def fields(self, effect, kind):
            if effect.place in ("200/1", "1200/1"):
                gc.collect()
                sizes.append(tracemalloc.get_traced_memory()[0])
            return {"ending": "text", "text": "x" * 1000}

    runs.write("subagent fn f() { @`a`? }\nfor _ in range(0, 1200) { f()? }")
    tracemalloc.start()
    try:
        runs.start(Forgetful())
    finally:
        tracemalloc.stop()
    assert sizes[1] - sizes[0] < 16 * 1000  # less than a pointer and a number for each
