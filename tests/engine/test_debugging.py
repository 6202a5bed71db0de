"""A mistake is found without paying again: `log`, and the place of a panic."""

from theta_interp.journal.reading import read

ASKS = 'let a = @`one`?\n{}ask_human({{ question: "On?" }})?\nlog([Ok(a), 2])\na'


def test_a_log_takes_no_place_and_is_shown_once(engine):
    engine.write(ASKS.format("log(1)\n"), "tools: ask_human")
    engine.model.on("one", "first")
    waiting = engine.run()
    engine.write(ASKS.format("log(1)\nlog({ a: a })\n"), "tools: ask_human")
    outcome = engine.resume(waiting, answer="yes")
    assert (outcome.value, outcome.usage.requests) == ("first", 1)
    with read(engine.journal(outcome)) as journal:
        assert [(log.line, log.text) for log in journal.logs] == [(6, "1"), (7, '{"a":"first"}'), (9, "[Ok(first), 2]")]
    assert engine.said("note")[-1] == "job.theta:9: [Ok(first), 2]"


def test_a_log_of_a_lanes_error_does_not_count_as_handling_it(engine):
    engine.write('let all = par for i in [0, 1] { i == 0 ? Ok(1) : Err("no") }\nlog(all)\nall.length')
    assert engine.run().status == 3


def test_a_panic_in_a_lane_names_its_line_and_its_callers(engine):
    engine.write(
        "fn third(xs: array<integer>): integer {\n  xs[2]\n}\n"
        "subagent fn pick(n: integer): integer { third(range(0, n)) }\n"
        "(par for n in [1, 2, 3] { pick(n)? }).errs().length",
        "description: x",
    )
    outcome = engine.run()
    assert outcome.report.count("A panic: ") == 1
    assert "at job.theta:6:3\n  in fn third (job.theta:8:41)\n  in pick (job.theta:9:27)" in outcome.report
    with read(engine.journal(outcome)) as journal:
        assert "(at job.theta:6:3; in fn third (job.theta:8:41))" in journal.steps["1/0"].failure
