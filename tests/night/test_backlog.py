"""The backlog program in real Pi: the demo's night, and then a second one as CI runs it, in two jobs."""

import re
import shutil
import subprocess

from harness import ROOT
from harness.demo import for_a_night
from harness.model import call, slowly
from harness.night import CHECK, Night, says
from harness.waiting import eventually
from theta_interp.journal.reading import read
from theta_interp.journal.store import Store

BRANCH = "origin/theta/backlog"
SCRIPT = re.search(r"(?s)#!/bin/sh\n.*?(?=```)", (ROOT / "docs" / "schedule.md").read_text("utf-8"))[0]


def test_the_program_is_short():
    assert len((ROOT / "examples" / "backlog.theta").read_text("utf-8").splitlines()) < 100


def test_two_nights(project, capsys):
    night = Night(project)
    assert for_a_night(night, has_own_model=False) == 0
    shown = capsys.readouterr().out
    assert sorted(night.git("log", "--format=%s", f"main..{BRANCH}").splitlines()) == [
        "Accept a line with no quantity, which counts as one",
        "Ship smaller orders for free",
        "Show prices as text, such as `12.50`",
        "Tick what has landed in TODO.md",
    ], shown
    assert re.findall(r"\[ \] .*", night.git("show", f"{BRANCH}:TODO.md")) == ["[ ] Round totals to five cents"]
    assert (night.git("status", "--porcelain"), night.git("log", "--format=%s")) == ("", "Start\n")
    ((verb, body),) = night.pull_requests()
    assert verb == "create" and body.startswith("# /backlog: 3 of 4 tasks landed on theta/backlog; 1 check failed\n")
    assert "| landed, **changed tests** |" in body and str(project.home) not in body
    (kept,) = re.findall(r"Round totals to five cents \| check failed \| FAIL: test_total.*?`(theta-.*?)`", body)
    assert "round(" in night.git("show", f"{kept}:basket.py")
    assert "3 of 4 tasks landed" in night.notices("end")[-1]["text"]
    mending = next(
        request
        for request in project.model.requests
        if "line[0] for" in str(request.body) and "turned back" in request.prompt
    )
    assert "Accept a line" in mending.texts("user")[0]

    with (project.dir / "TODO.md").open("a") as tasks:
        tasks.write("- [ ] Add a licence\n- [ ] Write a manual\n")
    night.git("commit", "--quiet", "--all", "--message=Plan more")
    night.git("push", "--quiet", "origin", "main")
    script = project.write(project.home / "night.sh", SCRIPT.replace("make test", CHECK))
    project.model._rules.clear()
    project.model.on("Round totals", says("It needs no change."))
    project.model.on("Add a licence", call("write", path="LICENCE", content="MIT"), says("Added."))
    project.model.on(
        "Write a manual", call("write", path="MANUAL", content="Half"), slowly(600, "late"), says("Written.")
    )

    def job():
        shutil.rmtree(project.dir)
        subprocess.run(["git", "clone", "--quiet", night.remote, project.dir], check=True)
        night.identify()
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "stdin": subprocess.DEVNULL}
        process = project.enter_context(
            subprocess.Popen(["sh", script], cwd=project.dir, env=project.env, text=True, **pipes)
        )
        project.callback(process.kill)
        return process

    before, first = len(project.model.requests), job()
    eventually(lambda: len(project.model.requests) == before + 5 or first.poll())
    (path,) = Store.of(project.agent_dir).unfinished()
    with read(path) as journal:
        lanes = [step for step in journal.steps.values() if step.kind == "lane"]
        eventually(lambda: journal.refresh() or sum(lane.ended is not None for lane in lanes) == 2)
    first.terminate()
    assert first.wait() == 143, first.stdout.read()
    second = job()
    assert second.wait() == 3, second.stdout.read()
    assert len(project.model.requests) == before + 6
    assert [night.git("show", f"{BRANCH}:{name}") for name in ("LICENCE", "MANUAL")] == ["MIT", "Half"]
    assert night.git("log", "--format=%s", f"main..{BRANCH}").count("Show prices") == 1
    assert re.findall(r"\[ \] .*", night.git("show", f"{BRANCH}:TODO.md")) == ["[ ] Round totals to five cents"]
    assert [verb for verb, _ in night.pull_requests()] == ["create", "edit"]
    assert "2 of 3 tasks landed on theta/backlog; 1 no change" in night.pull_requests()[1][1]
