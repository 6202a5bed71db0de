"""Agents, races and task graphs on the card, in the inspector and in the report, on the in-process backend."""

from types import SimpleNamespace

import anyio

from harness.in_process import until
from harness.model import Reply, call
from theta_bridge.extensions.theta.ui import card
from theta_bridge.extensions.theta.ui.inspector import Inspector
from theta_bridge.extensions.theta.ui.inspector.runs import RunList
from theta_bridge.pi.pictures import plain_text
from theta_bridge.reports import markdown, report_of
from theta_bridge.reports.text import headline
from theta_interp.journal.reading import read
from theta_interp.journal.store import Store

PROGRAM = """
    schema Task { id: string, needs: array<string> }
    let study = agent {}
    study@`Study it.`?
    let best = race for model in ["slow", "quick"] { agent {}@`race ${model}`? }?
    study@`The best is ${best}.`?
    let tasks: array<Task> = [
      { id: "last", needs: ["busy", "idle"] }, { id: "busy", needs: [] }, { id: "idle", needs: [] },
      { id: "after", needs: ["doomed"] }, { id: "doomed", needs: [] },
    ]
    par for task in tasks key task.id after task.needs {
      let dev = study.fork()
      task.id == "idle" ? "computed" : dev@`do ${task.id}`?
    }
"""


class Screen:
    """The inspector with no terminal."""

    def __init__(self, inspector):
        self._inspector = inspector

    async def press(self, *keys):
        for key in keys:
            await self._inspector.press(key, key)
        return self.text

    @property
    def text(self):
        return "\n".join(
            " ".join(line.split()) for line in plain_text(self._inspector.draw(120, 60)["lines"]).split("\n")
        )

    async def select(self, words):
        await self.press("home")
        for _ in range(30):
            if any(line.startswith("▶") and words in line for line in self.text.splitlines()):
                return
            await self.press("down")
        raise AssertionError(self.text)


def test_a_person_sees_how_they_stand_and_steers_an_agent(engine):
    engine.write(PROGRAM, "tools: bash")
    engine.model.on("race slow", Reply("late", delay=60))
    engine.model.on("race quick", lambda _: anyio.run(until, lambda: "race slow" in engine.model.prompts) or "quick")
    engine.model.on("do doomed", Reply("broken", status=400))
    engine.model.on("do busy", call("bash", command="touch begun; until [ -e go ]; do sleep 0.02; done"), "done")
    store, seen = Store.of(engine.project.agent_dir), {}

    async def watch(run):
        await until(lambda: (engine.project.dir / "begun").exists() and run.status.lanes["failed"] == 2)
        with Inspector(SimpleNamespace(store=store), RunList(store, run.backend.session)) as inspector:
            await inspector.begin(run.id)
            screen = Screen(inspector)
            seen["rows"], seen["card"] = screen.text, plain_text(card._body(run.status, True, 120, 13))
            await screen.select("study")
            seen["study"] = await screen.press("enter")
            await screen.press("left")
            await screen.select("▸ busy")
            seen["steered"] = await screen.press("m", "G", "o", "enter")
        engine.project.write("go", "")

    outcome = engine.run(meanwhile=watch)
    for row in (
        "✓ study 2 queries: ok",
        "✓ race for won by quick, of 2",
        "- slow",
        "… last waits for busy",
        "dev, a fork of study at 1: bash touch begun",
        "it comes after `doomed`",
        "par for 1 done, 2 failed, 1 running, 1 waiting of 5",
    ):
        assert row in seen["rows"], seen["rows"]
    for line in ("▸ dev, a fork of study (do busy)", "the race was won by quick", "last waits for busy\n"):
        assert line in seen["card"] + "\n", seen["card"]
    assert "Prompt Study it." in seen["study"] and "Prompt The best is quick." in seen["study"]
    assert "race" not in seen["study"] and "2 requests" in seen["study"]
    assert "dev hears it before its next reply" in seen["steered"]
    assert any(request.texts("user")[-2:] == ["do busy", "Go"] for request in engine.model.requests)

    with read(engine.journal(outcome)) as journal:
        report = report_of(journal)
    assert [task.outcome for task in report.tasks] == ["lost", "done", "done", "done", "skipped", "failed"]
    assert headline(report) == "3 of 5 tasks done; 1 skipped, 1 failed."


def test_a_task_costs_all_that_was_paid_for_it_and_a_program_gets_the_report(engine):
    engine.write('par for task in [{ n: 1, title: "Mend it" }] { agent {}@`try`? }\nrun_report()?')
    first = engine.run()
    assert "| 1/0 | Mend it | done | ok | $0.02 |" in first.value and "running" not in first.value
    assert "| $0.04 |" in engine.resume(first, "1/0").value
    engine.project.configure(theta={"journal": False})
    assert "see `theta.journal`" in engine.run().text


def test_the_report_tells_of_failures_that_are_no_tasks(engine):
    engine.model.on("lost", Reply("broken", status=400))
    body = 'defer { bash({ command: "exit 4" })? }\nlet dropped = @`lost`\npar for n in [1] { agent {}@`work`? }'
    engine.write(body, "tools: bash")
    outcome = engine.run()
    with read(engine.journal(outcome)) as journal:
        text = markdown(report_of(journal))
    assert "The `defer` on line 5" in text and "code 4" in text and "It finished, but" in text


def test_the_winner_of_a_race_has_a_row_even_with_no_agent(engine):
    engine.write("race for code in [1, 0] { exec({ command: `exit ${code}`, check: true })? }?", "tools: exec")
    with read(engine.journal(engine.run())) as journal:
        assert headline(report_of(journal)) == "1 of 1 task done."


def test_the_winner_of_a_race_is_done_after_a_kill_at_any_point(engine):
    engine.write('race for name in ["quick", "slow"] { let racer = agent {}\nracer@`${name}`? }?', "tools: bash")
    engine.model.on("quick", lambda request: call("bash", command="true") if request.is_new_prompt else "won")
    engine.model.on("slow", Reply("late", delay=600))
    first = engine.run()
    lines = engine.journal(first).read_text().splitlines(keepends=True)
    for number in range(2, len(lines)):
        engine.journal(first).write_text("".join(lines[:number]))
        assert engine.resume(first, redo=True).value == "won"
        with read(engine.journal(first)) as journal:
            assert headline(report_of(journal)) == "1 of 1 task done."
