"""A run reports no success that it has not earned."""

import pytest

from harness.model import Reply, answer, call
from worktrees.repository import start

ASK = "subagent fn ask(i: integer): string { @`ask ${i}` }\n"
LANES = ASK + "let all = par for i in range(0, 3) { ask(i)? }\n"
BROKEN = Reply("broken", status=400)


@pytest.mark.parametrize(
    ("ending", "status"),
    [
        ("all.oks().length", 3),
        ("all.length", 3),
        ("all", 3),
        ("all[0]?", 3),
        ("all.errs().length", 0),
        ('all.map(each => each ?? "none")', 0),
        ("all.filter(each => each.isOk()).length", 0),
        ("all.map(each => match each { Ok(_) => 1, _ => 0 })", 0),
        ("match all { [Ok(_), Ok(_), Ok(_)] => 1, _ => 0 }", 0),
        ("all[1]?", 1),
    ],
)
def test_a_lanes_failure_must_be_looked_at(engine, ending, status):
    engine.write(LANES + ending)
    engine.model.on("ask 1", BROKEN)
    outcome = engine.run()
    assert (outcome.status, outcome.failed_lanes, "never looked" in outcome.report) == (status, 1, status == 3)


def test_a_run_whose_lanes_have_all_failed_is_no_success(engine):
    engine.write(LANES + "all.errs().length")
    engine.model.on("ask", BROKEN, BROKEN, BROKEN, "ok")
    outcome = engine.run()
    assert (outcome.status, outcome.shortfall) == (3, "every lane has failed")
    assert engine.resume(outcome, "failed").status == 0


def test_a_failure_that_a_subagent_has_dropped_still_counts_after_a_resume(engine):
    inner = "subagent fn survey(): integer { (par for i in [0, 1] { ask(i)? }).oks().length }\n"
    engine.write(ASK + inner + 'survey()?\nask_human({ question: "On?" })?', "tools: ask_human")
    engine.model.on("ask 1", BROKEN)
    assert engine.resume(engine.run(), answer="yes").status == 3


@pytest.mark.parametrize("query", ["@`work`?", "@<string>`work`?"])
def test_running_out_of_the_default_rounds_is_an_error(engine, query):
    engine.write(query, "tools: read")
    engine.model.on("work", call("read", path="job.theta"))
    outcome = engine.run()
    assert (outcome.status, len(engine.model.requests)) == (1, 200)
    assert "exhausted after 200 rounds" in outcome.text


def test_a_program_that_sets_its_rounds_gets_a_forced_answer_and_is_told(engine):
    engine.write("@<string>`work`?", "tools: read\ntool_loop: { max_rounds: 2 }")
    engine.model.on("spent", answer("half"))
    engine.model.on("work", call("read", path="job.theta"))
    outcome = engine.run()
    assert (outcome.value, outcome.status) == ("half", 0)
    assert engine.model.prompts[-1].startswith("Your rounds of tool calls are spent.")
    assert "1 query used up `max_rounds`" in outcome.report


def test_a_retry_leaves_a_failure_alone_that_was_handled_outside_a_lane(engine):
    notes = 'subagent fn notes(): string { read({ path: "NOTES.md" })? }\nlet extra = notes() ?? "none"\n'
    engine.write(notes + LANES + "[extra, ...all.oks()]", "tools: read")
    engine.model.on("ask 1", BROKEN, "late")
    outcome = engine.run()
    engine.project.write("NOTES.md", "written since")
    assert engine.resume(outcome, "failed").value == ["none", "ok", "late", "ok"]
    assert len(engine.model.requests) == 4


def test_a_retry_repeats_the_call_that_ended_the_run(engine):
    engine.write('subagent fn judge(): string {\n  if @`judge`? == "no" { return Err("no") }\n  "yes"\n}\njudge()?')
    engine.model.on("judge", "no", "yes")
    assert engine.resume(engine.run(), "failed").value == "yes"


@pytest.mark.parametrize(
    ("body", "status"),
    [
        ("[0, 1].map(i => ask(i))", 3),
        ('for i in [0, 1] { ask(i) }\n"done"', 3),
        ("{ result: ask(1), n: 1 }", 3),
        ('let reply = @`ask 1`\n"done"', 3),
        ('par for i in [1] {\nlet result = ask(i)\n"fine"\n}', 3),
        ("subagent fn both(): string {\nlet a = ask(1)\nlet b = ask(1)\na? + b?\n}\nboth().isOk()", 0),
        ('let _ = ask(1)\n"done"', 0),
        ('ask(1) with { timeout: 9 } ?? "none"', 0),
        ("fn twice(): string { ask(1)? }\ntwice().isErr()", 0),
        ("subagent fn outer(): string { ask(1)? }\nmatch outer() { Ok(text) => text, _ => 0 }", 0),
        ("subagent fn outer(): void { if true { @`ask 1` } }\nouter().isOk()", 0),
    ],
)
def test_the_failure_of_a_call_or_a_query_must_be_looked_at(engine, body, status):
    engine.write(ASK + body)
    engine.model.on("ask 1", BROKEN)
    outcome = engine.run()
    assert (outcome.status, "never looked" in outcome.report) == (status, status == 3), outcome.report


@pytest.mark.parametrize(
    "never_begins",
    [
        "ask(loose(1.5))",
        'invoke("./broken.theta")',
        'ask(1) with { cwd: loose("") }',
        "exec({ command: loose(1) })",
        '@`${""}`',
        "race for n in range(0, 0) { n }",
    ],
)
def test_work_that_never_begins_must_be_looked_at_too(engine, never_begins):
    engine.write("nobody", name="broken")
    engine.write(f"{ASK}fn loose(value) {{ value }}\nlet result = {never_begins}\n`done`", "tools: exec")
    outcome = engine.run()
    assert (outcome.status, "never looked" in outcome.report) == (3, True), outcome.report


def test_a_race_that_is_lost_beside_a_sound_lane_must_be_looked_at(engine):
    engine.write(LANES.replace("3", "1") + "let best = race for i in [1] { ask(i)? }\nall[0]?")
    engine.model.on("ask 1", BROKEN)
    assert engine.run().status == 3


def test_an_invalid_answer_that_a_subagent_has_dropped_still_counts_after_a_resume(engine):
    count = "subagent fn count(): string {\n  let n = @<integer>`count`\n  `done`\n}\n"
    engine.write(count + 'count()?\nask_human({ question: "On?" })?', "tools: ask_human")
    engine.model.on("", answer("many"))
    assert engine.resume(engine.run(), answer="yes").status == 3


@pytest.mark.parametrize(("mending", "merged", "status"), [("rm bad", "empty", 3), ("mv bad good", "merged", 0)])
def test_undoing_work_that_was_turned_back_is_no_success(engine, project, mending, merged, status):
    start(project.dir)
    merge = 'merge({ tree: tree.path, message: "Work" })?.status\n'
    body = 'let tree = worktree({ check: "test ! -e bad" })?\nexec({ command: "touch bad", cwd: tree.path })?\n'
    engine.write(
        f'{body}{merge}exec({{ command: "{mending}", cwd: tree.path }})?\n{merge}', "tools: exec, worktree, merge"
    )
    outcome = engine.run()
    assert (outcome.value, outcome.status) == (merged, status), outcome.report


@pytest.mark.parametrize(("call_", "status"), [('bash({ command: "exit 1" })', 3), ('read({ path: "none" })', 0)])
def test_a_change_that_has_failed_must_be_looked_at(engine, call_, status):
    engine.write(f"[1, 2].map(n => {call_}).length", "tools: bash, read")
    assert engine.run().status == status
