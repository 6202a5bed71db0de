"""Answering a run from another folder, and sending one to the background, in real Pi."""

import json
import subprocess
from unittest.mock import patch

import pytest

from harness import THETA
from harness.in_process import until
from harness.model import call
from harness.waiting import eventually, is_gone
from theta_bridge.extensions.theta.ui.background import lasting_options, may_repeat_what_was_cut
from theta_interp.journal.reading import summarize
from theta_interp.journal.store import Store
from worktrees.repository import start

ASKS = """
    ---
    mode: subagent
    tools: ask_human, bash, write
    ---
    fn ask(name: string): string {
      let answer = ask_human({ question: `Keep ${name}?`, choices: ["yes", "no", "3 times"] })?
      write({ path: name, content: answer })?
      answer
    }
    let answers = par for name in ["a", "b", "busy"] max 2 {
      name == "busy" ? bash({ command: "touch begun; until [ -e go ]; do sleep 0.05; done; printf done" })? : ask(name)?
    }
    answers.map(answer => answer?)
"""


def test_a_question_is_answered_while_other_lanes_work_or_once_the_run_is_suspended(project):
    def elsewhere(*words):
        with patch.object(project, "dir", project.home):
            return project.cli(*words)

    notices = project.write("notices", "")
    project.configure(theta={"notify": {"command": "cat >> notices; exit 1"}})
    run = project.theta("run", "--detach", str(project.write("asks.theta", ASKS))).stdout.strip()
    project.callback(project.cli, "stop", run)
    eventually((project.dir / "begun").exists)  # so the questions hold no slot
    eventually(lambda: notices.read_text().count("\n") == 2)
    listed = elsewhere("runs", "--all").stdout
    assert f"{run}  running" in listed and f"{run}  1/1/1  Keep b? [yes, no, 3 times]" in listed
    for words, reason in [
        (["yes"], "has 2 open questions"),
        (["3", "times"], "no open question at 3"),
        (["1/1", "perhaps"], "the answer must be"),
    ]:
        refused = elsewhere("answer", run, *words)
        assert refused.returncode == 1 and reason in refused.stderr
    assert elsewhere("answer", run[:5], "1/1", "3 times").stdout == f"Run {run} has your answer.\n"
    eventually((project.dir / "b").exists)

    project.write("go", "")
    eventually(lambda: notices.read_text().count("\n") == 3)
    told = [json.loads(line) for line in notices.read_text().splitlines()]
    assert sorted((each["event"], each["id"], each["place"], each["state"]) for each in told) == [
        ("end", run, "", "waiting"),
        ("question", run, "1/0/1", ""),
        ("question", run, "1/1/1", ""),
    ]
    answering = [THETA, "answer", run, "no"]
    resumed = subprocess.run(answering, cwd=project.home, env=project.env, capture_output=True, text=True)
    assert (resumed.returncode, resumed.stdout) == (0, '["no","3 times","done"]\n'), resumed.stderr
    assert "the command of `theta.notify` has failed" in resumed.stderr


def test_a_run_outlives_its_terminal_under_the_same_guards_and_a_later_pi_answers_it(project):
    guard = (
        'pi.on("tool_call", (event) => event.input.command === "touch no" ? { block: true, reason: "no" } : undefined)'
    )
    guarded = project.write("guard.js", f"module.exports = (pi) => {{ {guard} }}")
    program = """
        ---
        mode: subagent
        tools: bash, ask_human
        ---
        defer { let _ = bash({ command: "echo >> cleaned" }) }
        subagent fn work(): string {
          let said = @`work`?
          bash({ command: "until [ -e closed ]; do sleep 0.05; done" })?
          said + " " + (bash({ command: "touch no" }) ?? "refused")
        }
        let lanes = par for asks in [false, true] { asks ? ask_human({ question: "Ship it?" })? : work()? }
        lanes.map(lane => lane?)
    """
    project.write("flows/long.theta", program)
    waits = "printf '\\033[31mred\\033[0m'; echo >> begun; until [ -e go ]; do sleep 0.05; done"
    project.model.on("work", call("bash", command=waits), "worked")
    project.configure(defaultModel="second")
    first = project.terminal("--theta", "flows", "-e", str(guarded), "--model", "scripted/first", "/long")
    pid = first.pid
    eventually((project.dir / "begun").exists)
    first.wait_for("long asks: Ship it")
    first.press("C-M-b")
    first.wait_for("moves to the background")
    first.wait_until_gone("long asks: Ship it")
    (path,) = Store.of(project.agent_dir).all()
    project.callback(project.cli, "stop", path.stem)
    project.write("go", "")
    assert "is suspended" not in first.wait_for("goes on in the background")
    first.close()
    eventually(lambda: is_gone(pid))
    assert summarize(path).state == "running"
    project.write("closed", "")
    eventually(lambda: summarize(path).state == "waiting")
    assert not (project.dir / "cleaned").exists()

    later = project.terminal("--model", "scripted/first")
    later.enter(f"/theta-runs {path.stem}")
    later.wait_for(r"(?s)1 open question; press a to answer.*Ship it\?")
    later.press("Home", "Down", "Down", "Enter")
    later.wait_for("Result of bash  red\n")
    later.type("aYes, please")
    later.press("Enter")
    later.wait_for(r'\["worked refused","Yes, please"\]')
    assert [(project.dir / name).read_text() for name in ("begun", "cleaned")] == ["\n", "\n"]
    assert [request.body["model"] for request in project.model.requests] == ["first", "first"]

    later.enter("/theta-report")
    later.wait_for("2 of 2 tasks done")
    later.enter("How did it go?")
    eventually(lambda: len(project.model.requests) == 3)
    assert f"Run `{path.stem}` · finished" in str(project.model.requests[2].texts("user"))


@pytest.mark.parametrize(
    ("body", "may_repeat"),
    [
        ("agent { cwd: tree.path }.fork()@`work`?", True),
        ("exec({ command: `${waits}`, cwd: tree.path })?", True),
        ("agent {}@`work`?", False),
        ("exec({ command: `${waits}` })?", False),
        ('defer { let _ = exec({ command: "true" }) }\nagent { cwd: tree.path }@`work`?', False),
    ],
)
def test_only_what_a_closed_terminal_cuts_short_in_a_tree_is_repeated_unasked(engine, body, may_repeat):
    repo, waits = start(engine.project.dir), "touch begun; exec sleep 600"
    engine.model.on("work", call("bash", command=waits))
    engine.write(f'let waits = "{waits}"\nlet tree = worktree({{}})?\n{body}', "tools: worktree, bash, exec")

    async def cut(run):
        await until(lambda: [*repo.glob("begun"), *engine.project.agent_dir.glob("theta-trees/*/1/begun")])
        run.stop()

    assert may_repeat_what_was_cut(engine.journal(engine.run(meanwhile=cut))) == may_repeat


def test_the_second_pi_keeps_every_option_that_binds_it():
    given = "-c --tools read --model a/b -e guard.ts --session x --plan --approve --no-extensions"
    assert " ".join(lasting_options(given.split())) == "--tools read -e guard.ts --plan --no-extensions"
