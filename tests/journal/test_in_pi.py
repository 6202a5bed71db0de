"""Journals, resuming and asking a person, in real Pi."""

import json
import re
import shutil
import stat
from collections import Counter
from threading import Event

import psutil

from harness import ROOT
from harness.model import Reply, call
from harness.waiting import eventually, kill_tree

APPROVAL = """
    subagent fn approve(what: string): string {
      ask_human({ question: "Ship " + what + "?", choices: ["ship it", "hold"] })?
    }
    let name = @`name it`?
    let verdict = approve(name)?
    @`they said ${verdict}`?
"""


def write(project, body, mode="subagent", header="tools: bash, ask_human"):
    project.write(project.agent_dir / "theta" / "job.theta", f"---\nmode: {mode}\n{header}\n---\n{body}")


def listed(project):
    return json.loads(project.theta("runs", "--format", "json").stdout)


def states(project):
    return [run["state"] for run in listed(project)]


class Gate:
    """Holds up the reply to one prompt, once. Every reply tells the whole history that it was asked with."""

    def __init__(self, project):
        self.prompt, self.reached, self.opened = None, Event(), Event()
        project.callback(self.opened.set)
        project.model.on("", self)

    def __call__(self, request):
        if request.prompt == self.prompt and not self.reached.is_set():
            self.reached.set()
            self.opened.wait(60)
        return f"{request.prompt}<{'|'.join(request.texts('user', 'assistant')[:-1])}>"

    def hold(self, prompt):
        self.prompt = prompt
        self.reached.clear()

    def wait(self):
        assert self.reached.wait(60)


def test_a_run_that_is_killed_again_and_again_ends_as_an_unbroken_one(project):
    body = """
        subagent fn work(x: string) { @`first ${x}`?\n@`second ${x}`? }
        let mut all = ""
        for round in ["1", "2"] {
          all += @`round ${round}`?
          for each in par for x in ["a", "b"] max 1 { work(round + x)? } { all += each? }
          bash({ command: "echo " + round + " >> log" })?
        }
        all + @`last`?
    """
    write(project, body, "prompt")
    gate = Gate(project)
    unbroken = project.print("/job")
    once = Counter(project.model.prompts)
    project.model.requests.clear()
    stops = ["second 1b", "round 2"]
    for command, prompt in zip(["/job", "/theta-resume"], stops, strict=True):
        gate.hold(prompt)
        pi = project.start(command)
        gate.wait()
        kill_tree(pi.pid)
    assert states(project) == ["crashed", "finished"]
    resumed = project.print("/theta-resume")
    assert (resumed.returncode, resumed.stdout, resumed.stderr) == (0, unbroken.stdout, "")
    assert "last<round 1|round 1<>|round 2|" in resumed.stdout
    assert Counter(project.model.prompts) == once + Counter(stops)
    assert (project.dir / "log").read_text() == "1\n2\n" * 2
    for path in (project.agent_dir / "theta-runs", *(project.agent_dir / "theta-runs").rglob("*")):
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0


def test_tool_calls_that_were_cut_short_need_consent_and_only_one_resume_wins(project):
    wait = "echo x >> {0}; while [ ! -e go ]; do sleep 0.05; done"
    body = f"""
        subagent fn by_model() {{ @`work`? }}
        par for by_code in [true, false] {{ by_code ? bash({{ command: "{wait.format("code")}" }})? : by_model()? }}
        "done"
    """
    write(project, body)
    project.model.on(
        "work", lambda request: call("bash", command=wait.format("model")) if request.is_new_prompt else "ok"
    )
    marks = [project.dir / "code", project.dir / "model"]
    pi = project.start("/job")
    eventually(lambda: all(mark.exists() and mark.read_text() for mark in marks))
    assert "echo x >> model" in project.theta("trace").stdout
    pi.kill()  # Pi alone; Python notices
    eventually(lambda: states(project) != ["running"])
    try:
        refused = project.print("/theta-resume")
        assert refused.returncode == 1 and "--redo" in refused.stderr
        assert re.search(r"bash echo x >> code.*job.theta:7:.*\n.*bash echo x >> model.*by the model", refused.stderr)
        run_id = listed(project)[0]["id"]
        rivals = [project.start(f"/theta-resume {run_id} --redo") for _ in range(2)]
        loser = eventually(lambda: next((each for each in rivals if each.poll() is not None), None))
        assert loser.returncode == 1 and "is running already" in loser.stderr.read()
    finally:
        project.write("go", "")
    assert sorted(each.communicate(timeout=60)[0] for each in rivals) == ["", "done\n"]
    assert [mark.read_text() for mark in marks] == ["x\nx\n"] * 2


def test_without_a_ui_a_question_waits_for_another_pi(project):
    write(project, APPROVAL)
    waiting = project.print("/job")
    assert waiting.returncode == 75 and "Ship ok?\nThe answer is one of `ship it` or `hold`." in waiting.stderr
    command = re.search(r"(/theta-resume \w+) ANSWER", waiting.stderr)[1]
    pi = project.rpc()
    pi.prompt(f"{command} maybe")
    pi.wait_for_notification("the answer must be `ship it` or `hold`, and `maybe` is not")
    write(project, APPROVAL.replace("name it", "name that"))
    pi.prompt(f"{command} hold")
    assert "- name it\n  + name that" in pi.wait_for_notification("/job has changed")
    write(project, APPROVAL)
    pi.prompt(f"{command} ship it")
    assert project.model.requests[-1].texts("user") == ["name it", "they said ship it"]
    pi.prompt(f"{command} hold")
    pi.wait_for_notification("has finished")


def test_dialogs_failures_and_a_new_python_in_one_session(project):
    write(project, APPROVAL, "prompt")
    project.model.on("they said", Reply("overloaded", status=503), "shipped")
    pi = project.rpc()
    pi.send("prompt", message="/job")
    pi.answer_dialog("approve asks: Ship ok?", cancelled=True)
    pi.wait_for_notification("waits for an answer")

    pi.send("prompt", message="/theta-resume")
    pi.answer_dialog("Ship ok?", value="neither")
    pi.wait_for(lambda record: "Ship ok?" in record.get("title", "") and "answered" not in record)["answered"] = True
    (python,) = (each for each in psutil.Process(pi.process.pid).children() if "theta_bridge" in each.cmdline())
    python.kill()
    pi.wait_for_notification("Python ended")

    pi.send("prompt", message="/theta-resume")
    pi.answer_dialog("Ship ok?", value="hold")
    assert "To continue: /theta-resume" in pi.wait_for_notification("overloaded")
    pi.prompt("/theta-resume")
    assert "shipped" in pi.wait_for_notification("theta /job finished")
    assert project.model.requests[-1].texts("user").count("name it") == project.model.prompts.count("name it") == 1


def test_an_answer_reaches_a_theta_that_the_model_called_and_a_summary_stands_for_old_history(project):
    header = "---\nmode: subagent\ntools: ask_human\n---\n"
    project.write(project.agent_dir / "theta" / "gate.theta", header + 'ask_human({ question: "Deploy?" })?')
    write(project, "@`one`?\n@`two`?\ncompact()?\n@`use the gate`?", header="tools: compact, ./gate.theta")
    project.configure(compaction={"keepRecentTokens": 1})
    project.model.on("^use the gate", lambda request: call("gate") if request.is_new_prompt else "passed")
    pi = project.rpc()
    pi.send("prompt", message="/job")
    pi.answer_dialog("gate asks: Deploy?", cancelled=True)
    pi.prompt(re.search(r"/theta-resume \w+", pi.wait_for_notification("waits for an answer"))[0] + " yes, now")
    summary, *later = project.model.requests[-1].texts("user")
    assert "summary" in summary and later == ["use the gate"]
    before, after = (request.texts("user", "assistant") for request in project.model.requests[-2:])
    assert after[: len(before)] == before
    assert project.model.requests[-1].tool_results == ["yes, now"]


def test_a_projects_own_theta_is_resumed_only_while_the_project_is_trusted(project):
    project.write(".pi/settings.json", "{}")
    project.write(".pi/theta/own.theta", '---\nmode: subagent\ntools: ask_human\n---\nask_human({ question: "q" })?')
    assert project.print("/own", "--approve").returncode == 75
    assert "the project is not trusted" in project.print("/theta-resume", "--no-approve").stderr


def test_in_the_terminal_a_waiting_run_is_shown_and_answered(project):
    write(project, APPROVAL + 'bash({ command: "touch started; test -e go || sleep 60" })?\n"all done"')
    project.print("/job")
    pi = project.terminal()
    pi.enter("/monitors")
    pi.wait_for(r"/job · Ship ok\? · suspended")
    pi.press("q")
    pi.wait_until_gone("THETAS")
    pi.enter("/theta-resume")
    pi.wait_for("approve asks: Ship ok")
    pi.press("Down", "Enter")
    eventually((project.dir / "started").exists)
    pi.press("Escape")
    pi.wait_for(r"theta /job cancelled\s+To continue: /theta-resume")
    project.write("go", "")
    pi.enter("/theta-resume")
    pi.wait_for(r"Repeat what was cut short[\s\S]*bash touch started")
    pi.press("Enter")
    pi.wait_for("all done")
    assert project.model.prompts == ["name it", "they said hold"]


def test_with_no_journal_a_theta_runs_but_cannot_wait(project, engine):
    engine.write(APPROVAL, "tools: ask_human")
    project.write(project.agent_dir / "theta-runs", "a file, where the folder should be")
    outcome = engine.run()
    assert outcome.status == 1 and "cannot wait without a journal" in outcome.report
    assert "runs, but cannot be resumed: the journal" in engine.said("warning")[0]
    (project.agent_dir / "theta-runs").unlink()
    project.configure(theta={"journal": False})
    assert engine.run().report.startswith("theta /job stopped: a question has no answer")
    assert not (project.agent_dir / "theta-runs").exists()


def test_the_command_runs_and_records_whether_or_not_pi_has_the_package(project, tmp_path):
    theta = "---\nmode: subagent\nparams:\n  what: string\ntools: ask_human\n---\n"
    project.write("my thetas/ask.theta", theta + "@`${what}`? + ask_human({ question: what })?")
    project.configure(packages=[])
    waiting = project.theta("run", "my thetas/ask.theta", 'what=it\'s "$HOME"\n é')
    assert waiting.returncode == 75 and project.model.prompts == ['it\'s "$HOME"\n é']

    shutil.copytree(ROOT / "node-shim", tmp_path / "other copy" / "node-shim")
    shutil.copy(ROOT / "package.json", tmp_path / "other copy")
    project.configure(packages=[str(tmp_path / "other copy")])
    done = project.theta("resume", re.search(r"theta resume (\w+) ANSWER", waiting.stderr)[1], "!", "?")
    assert (done.returncode, done.stdout, done.stderr) == (0, "ok! ?\n", "")

    project.configure(packages=[str(ROOT)], theta={"journal": False})
    assert project.theta("test", "-u", "what=one", "--answer", "two").returncode == 0
    recording = (test := project.dir / "my thetas/ask.test.yaml").read_text()
    assert "result: oktwo" in recording
    project.model.on("one", Reply("overloaded", status=503), "new")
    assert "not recorded" in project.theta("test", "-u").stdout and test.read_text() == recording
    assert project.theta("test", "-u").returncode == 0 and test.read_text() == recording.replace("ok", "new")
