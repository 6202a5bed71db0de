"""Calls on a worker that is a real `theta worker`, with its Pi."""

import json
import re
import shutil
import signal
import socket

import pytest

from harness import ROOT
from harness.cluster import git
from harness.demo import FIXES, TESTS
from harness.model import Reply, answer, call, slowly
from harness.project import Project
from harness.waiting import eventually
from workers.support import run, theta


@pytest.fixture(scope="module")
def site(cluster, tmp_path_factory):
    """The worker `ada`, on the queue `builds`, and the project whose model it asks."""
    with Project(tmp_path_factory.mktemp("site")) as project:
        cluster.join(project)
        flags = ("--tools", "exec,read,edit,write,bash,grep,find", "--pi=--exclude-tools grep")
        (worker,) = cluster.start_workers(project, "builds", "ada", flags=flags)
        project.callback(worker.kill)
        yield project


@pytest.fixture
def model(site):
    site.model.requests.clear()
    site.model._rules.clear()
    return site.model


def test_a_call_is_handed_back_for_each_merge(project, cluster, engine, model):
    shutil.copytree(ROOT / "examples" / "sample-project", project.dir, dirs_exist_ok=True)
    project.write(".gitignore", "__pycache__/\n")
    remote = cluster.share_files(project)
    edits = [call("edit", path="basket.py", edits=[{"oldText": old, "newText": new}]) for old, new, _ in FIXES]
    model.on("Review this fix", answer(None))
    model.on("The merge ended as check_failed", edits[1], "done")
    model.on("total counts", edits[0], "done")
    model.on("shipping is free", call("write", path="notes", content="no fix yet"), "I have tried.")

    example = str(ROOT / "examples" / "fix-failures.theta")
    outcome = run(engine, "builds", example, test_command=TESTS)
    assert outcome["value"] == "total counts quantities: fixed\nshipping is free from 50.00: fixed", outcome
    assert all(new in git(project.dir, "show", "HEAD:basket.py") for _, new, _ in FIXES)
    assert (git(project.dir, "status", "--porcelain"), git(remote, "for-each-ref")) == ("", "")
    second_go = next(request for request in model.requests if request.prompt.startswith("The merge ended"))
    assert "I have tried." in second_go.texts("assistant")
    assert len(model.prompts) == 6  # three fixes and three reviews: nothing is asked again


def test_a_tool_that_the_worker_lacks_or_forbids_is_refused(project, cluster, engine, model):
    cluster.join(project)
    theta(
        project,
        """
        subagent fn look(): string with { tools: [ls] } { @`Look`? }
        subagent fn search(): string with { tools: [grep] } { @`Search`? }
        [look() with { on: "builds" }, search() with { on: "builds" }]
        """,
    )
    looked, searched = (failure["Err"]["message"] for failure in run(engine)["value"])
    assert "the worker ada says: `ls` may not be used here" in looked
    assert "the worker ada says: its Pi has no `grep`" in searched


def test_trees_sandboxes_agents_races_and_task_graphs(project, cluster, model):
    project.write("web/page.txt", "")
    project.write(
        "main.theta",
        """
        ---
        mode: subagent
        tools: exec, worktree, merge
        ---
        subagent fn note(name: string): void {
          exec({ command: `pwd > ${name}; touch ${outside}/${name} || echo confined >> ${name}` })?
        }
        subagent fn lane(name: string): string {
          let tree = worktree({})?
          note(name) with { cwd: tree.path }?
          merge({ tree: tree.path, message: name })?.status
        }
        subagent fn team(tree: string): string {
          let dev = agent { tools: [] }
          dev@`study`?
          let won = race for word in ["late", "soon"] { dev.fork()@`${word}`? }?
          let order = par for n in [1, 0] key n after range(0, n) { exec({ command: `echo ${n} >> order` })?.code }
          merge({ tree, message: "team" })?.status + " " + won + " " + dev@`sum up`? + to_json(order.oks())
        }
        subagent fn reach(): string { exec({ command: "touch own ../beside; ls own ../beside" })?.stdout }
        let merged = par for name in ["a", "b"] { lane(name)? }
        let tree = worktree({})?
        let said = team(tree.path) with { cwd: tree.path, on: "builds" }?
        [merged, said, reach() with { cwd: "web", on: "builds", sandbox: true }?]
        """.replace("${outside}", str(project.home)),
    )
    model.on("late", slowly(600, "late"))
    model.on("soon|sum up", lambda request: "+".join(request.texts("user")))
    remote = cluster.share_files(project)
    done = project.theta("run", "main.theta", "--on", "builds", "--format", "json")
    outcome = json.loads(done.stdout)
    assert outcome["value"] == [[{"Ok": "merged"}] * 2, "merged study+soon study+sum up[0,0]", "own\n"], done.stderr
    assert all(re.fullmatch(".*theta-worker-.*\nconfined\n", git(project.dir, "show", f"HEAD:{n}")) for n in "ab")
    assert (git(project.dir, "show", "HEAD:order"), git(remote, "for-each-ref")) == ("0\n1\n", "")
    assert git(project.dir, "status", "--porcelain") == "?? web/own\n"
    assert done.stderr.count("`lane` makes a worktree, so it stays here") == 1
    assert [model.prompts.count(word) for word in ("study", "soon", "sum up")] == [1, 1, 1]
    assert project.cli("trace", outcome["id"]).returncode == 0


def test_esc_stops_a_call_and_sigterm_does_not(project, cluster, engine):
    cluster.join(project, lostAfter=3000)  # so that no regular heartbeat brings the stop
    (worker,) = cluster.start_workers(project, "stops", "ada")
    project.callback(worker.kill)
    project.model.on("Dawdle", slowly(600, "late"))
    project.model.on("Limited", Reply("Try again in 300s.", status=429))
    body = 'subagent fn say(): string { @`WORD`? }\nsay() with { on: "stops" }?'
    for word in ("Dawdle", "Limited", "Finish"):
        project.flow(word.lower(), body.replace("WORD", word), "subagent", patience=600)
    pi = project.terminal("--theta", str(project.dir / "flows"))
    pi.enter("/dawdle")
    pi.wait_for(r"say.* on ada  asks: Dawdle")
    pi.press("Escape")
    eventually(lambda: "(say) is stopped" in worker.said, lambda: worker.said)

    pi.wait_for("theta /dawdle cancelled")
    pi.enter("/limited")
    pi.wait_for("on ada  waiting out scripted/first's rate limit")
    pi.press("Escape")
    eventually(lambda: worker.said.count("(say) is stopped") == 2, lambda: worker.said)

    def reply_after_sigterm(_):
        worker.popen.send_signal(signal.SIGTERM)
        eventually(lambda: "takes no more calls" in worker.said)
        return "done"

    project.model.on("Finish", reply_after_sigterm)
    assert engine.run("flows/finish.theta").value == "done"
    assert worker.popen.wait(90) == 0, worker.said


def test_a_worker_stops_while_it_waits_for_its_server(project, cluster):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        silent.settimeout(90)
        cluster.join(project, address=f"127.0.0.1:{silent.getsockname()[1]}")
        worker = cluster.start_theta(project, "worker", "--queue", "q")
        with silent.accept()[0]:
            worker.popen.terminate()
            assert worker.popen.wait(90) == 1
