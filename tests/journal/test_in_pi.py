"""Journals, resuming and asking a person, in real Pi."""

import json
import re
import shutil
import stat
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, as_completed

import psutil

from api.support import kill_python
from harness import ROOT
from harness.in_process import InProcess
from harness.model import Gate, Reply, call
from harness.waiting import eventually, is_gone, kill_tree
from theta_bridge.messages import ResumeRequest
from theta_interp.journal.store import Store

ASKING = "params:\n  what: string\ntools: ask_human"
APPROVAL = """
    subagent fn approve(what: string): string {
      ask_human({ question: "Ship " + what + "?", choices: ["ship it", "hold"] })?
    }
    let name = @`name it`?
    let verdict = approve(name)?
    @`they said ${verdict}`?
"""


def write(project, body, mode="subagent", header="tools: bash, ask_human"):
    return project.write(project.agent_dir / "theta" / "job.theta", f"---\nmode: {mode}\n{header}\n---\n{body}")


def states(project):
    return [run["state"] for run in json.loads(project.cli("runs", "--format", "json").stdout)]


def with_history(request):
    return f"{request.prompt}<{'|'.join(request.texts('user', 'assistant')[:-1])}>"


def test_a_run_that_is_killed_ends_as_an_unbroken_one(project, engine):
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
    project.model.on("^second 2b", with_history, gate := Gate(), with_history)
    project.model.on("", with_history)
    unbroken = engine.run(write(project, body, "prompt"))
    once = Counter(project.model.prompts)
    project.model.requests.clear()
    pi = project.start("/job")
    gate.wait()
    kill_tree(pi.pid)
    assert states(project) == ["crashed", "finished"]
    resumed = project.print("/theta-resume")
    last_reply = with_history(project.model.requests[-1])
    assert (resumed.returncode, resumed.stdout, resumed.stderr) == (0, f"{last_reply}\n{unbroken.value}\n", "")
    assert last_reply.startswith("last<round 1|round 1<>|round 2|")
    assert Counter(project.model.prompts) == once + Counter(["second 2b"])
    assert (project.dir / "log").read_text() == "1\n2\n" * 2
    for path in (project.agent_dir / "theta-runs", *(project.agent_dir / "theta-runs").rglob("*")):
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0


def test_tool_calls_that_were_cut_short_need_consent_and_only_one_resume_wins(project, engine):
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
    assert "echo x >> model" in project.cli("trace").stdout
    started = psutil.Process(pi.pid).children(recursive=True)
    pi.kill()  # Pi alone; Python notices
    eventually(lambda: all(is_gone(each.pid) for each in started))
    refused = engine.cli("resume")
    assert refused.returncode == 1 and "--redo" in refused.stderr
    assert re.search(r"bash echo x >> code.*job.theta:7:.*\n.*bash echo x >> model.*by the model", refused.stderr)
    again = ResumeRequest(id=Store.of(project.agent_dir).all()[0].stem, redo=True)
    with ThreadPoolExecutor() as threads:
        rivals = [threads.submit(InProcess(project).take, again) for _ in range(2)]
        try:
            assert "is running already" in next(as_completed(rivals, 90)).result().text
        finally:
            project.write("go", "")
    assert {each.result().value for each in rivals} == {None, "done"}
    assert [mark.read_text() for mark in marks] == ["x\nx\n"] * 2


def test_without_a_ui_a_question_waits_for_another_pi(shared):
    def resume(answer):
        return "\n".join(shared.command(f"{command} {answer}"))

    project = shared.project
    project.flow("main", APPROVAL, "subagent", tools="ask_human")
    waiting = project.print("/main")
    assert waiting.returncode == 75 and "Ship ok?\nThe answer is one of `ship it` or `hold`." in waiting.stderr
    command = re.search(r"(/theta-resume \w+) ANSWER", waiting.stderr)[1]
    assert "the answer must be `ship it` or `hold`, and `maybe` is not" in resume("maybe")
    project.flow("main", APPROVAL.replace("name it", "name that"), "subagent", tools="ask_human")
    assert re.search(r"(?s)/main has changed.*- name it\n  \+ name that", resume("hold"))
    project.flow("main", APPROVAL, "subagent", tools="ask_human")
    resume("ship it")
    assert project.model.requests[-1].texts("user") == ["name it", "they said ship it"]
    assert "has finished" in resume("hold")


def test_dialogs_failures_and_a_new_python_in_one_session(shared):
    shared.theta("main", APPROVAL, tools="ask_human")
    model, pi = shared.model, shared.pi
    model.on("they said", Reply("overloaded", status=503), "shipped")
    running = pi.send("prompt", message="/main")
    pi.answer_dialog("approve asks: Ship ok?", cancelled=True)
    pi.response(running)
    pi.wait_for_notification("waits for an answer")

    pi.send("prompt", message="/theta-resume")
    pi.answer_dialog("Ship ok?", value="neither")
    pi.wait_for(lambda record: "Ship ok?" in record.get("title", "") and "answered" not in record)["answered"] = True
    kill_python(pi)
    pi.wait_for_notification("Python ended")

    running = pi.send("prompt", message="/theta-resume")
    pi.answer_dialog("Ship ok?", value="hold")
    pi.response(running)
    assert "To continue: /theta-resume" in pi.wait_for_notification("overloaded")
    pi.prompt("/theta-resume")
    assert "shipped" in pi.wait_for_notification("theta /main finished")
    assert model.requests[-1].texts("user").count("name it") == model.prompts.count("name it") == 1


def test_an_answer_reaches_a_theta_that_the_model_called_and_a_summary_stands_for_old_history(shared):
    shared.theta("gate", 'ask_human({ question: "Deploy?" })?', "subagent", tools="ask_human")
    shared.theta("main", "@`one`?\n@`two`?\ncompact()?\n@`use the gate`?", "subagent", tools="compact, ./gate.theta")
    model, pi = shared.model, shared.pi
    model.on("^use the gate", lambda request: call("gate") if request.is_new_prompt else "passed")
    running = pi.send("prompt", message="/main")
    pi.answer_dialog("gate asks: Deploy?", cancelled=True)
    pi.response(running)
    pi.prompt(re.search(r"/theta-resume \w+", pi.wait_for_notification("waits for an answer"))[0] + " yes, now")
    summary, *later = model.requests[-1].texts("user")
    assert "summary" in summary and later == ["use the gate"]
    before, after = (request.texts("user", "assistant") for request in model.requests[-2:])
    assert after[: len(before)] == before
    assert model.requests[-1].tool_results == ["yes, now"]


def test_a_projects_own_theta_is_resumed_only_while_the_project_is_trusted(project, engine):
    project.write(".pi/settings.json", "{}")
    assert engine.run(engine.write('ask_human({ question: "q" })?', "tools: ask_human", ".pi/theta/own")).status == 75
    assert "the project is not trusted" in project.print("/theta-resume", "--no-approve").stderr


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


def test_the_command_works_whether_pi_has_another_copy_of_the_package_or_none(project, engine, tmp_path):
    engine.write("@`${what}`? + ask_human({ question: what })?", ASKING, "my thetas/ask")
    waiting = engine.cli("run", "my thetas/ask.theta", 'what=it\'s "$HOME"\n é')
    assert waiting.returncode == 75 and project.model.prompts == ['it\'s "$HOME"\n é']

    shutil.copytree(ROOT / "node-shim", tmp_path / "other copy" / "node-shim")
    shutil.copy(ROOT / "package.json", tmp_path / "other copy")
    project.configure(packages=[str(tmp_path / "other copy")])
    done = project.theta("resume", re.search(r"theta resume (\w+) ANSWER", waiting.stderr)[1], "!", "?")
    assert (done.returncode, done.stdout, done.stderr) == (0, "ok! ?\n", "")

    project.configure(packages=[])
    assert project.cli("test", "-u", 'what=it\'s "$HOME"', "--answer", "two").returncode == 0
    assert project.model.prompts[-1] == 'it\'s "$HOME"'
    assert "result: oktwo" in (project.dir / "my thetas/ask.test.yaml").read_text()


def test_a_recording_needs_no_journals_and_a_providers_fault_never_replaces_it(project, engine):
    engine.write("@`${what}`? + ask_human({ question: what })?", ASKING)
    project.configure(theta={"journal": False})
    assert engine.cli("test", "-u", "what=one", "--answer", "two").returncode == 0
    recording = (test := project.dir / "job.test.yaml").read_text()
    assert "result: oktwo" in recording
    project.model.on("one", Reply("overloaded", status=503), "new")
    assert "not recorded" in engine.cli("test", "-u").stdout and test.read_text() == recording
    assert engine.cli("test", "-u").returncode == 0 and test.read_text() == recording.replace("ok", "new")
