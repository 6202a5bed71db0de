"""A worker, the caller or the server is killed while a call is under way."""

import threading
from collections import Counter

import psutil

from harness.cluster import git
from harness.model import slowly
from harness.waiting import eventually, is_gone

VICTIMS = ("worker", "pi", "command", "server")


def test_a_run_outlives_them_all(project, cluster):
    project.write(
        "main.theta",
        """
        ---
        mode: subagent
        tools: exec
        ---
        subagent fn add(word: string): string {
          exec({ command: `echo ${word} >> log` })?
          @`${word}`?
        }
        let words = par for word in ["first", "worker", "pi", "command", "server"] max 1 { add(word)? }
        words.map(word => word ?? "lost").join(" ")
        """,
    )
    releases = {victim: threading.Event() for victim in VICTIMS}
    for victim, release in releases.items():
        project.callback(release.set)
        project.model.on(victim, lambda request: releases[request.prompt].wait(120) and request.prompt)
    remote = cluster.share_files(project, lostAfter=4)
    (worker,) = cluster.start_workers(project, "builds", "ada")
    caller = cluster.start_theta(project, "run", "main.theta", "--on", "builds")

    def wait_until(probe):
        eventually(probe, lambda: caller.said + worker.said, seconds=120)

    wait_until(lambda: "worker" in project.model.prompts)
    worker.kill()
    releases["worker"].set()
    (worker,) = cluster.start_workers(project, "builds", "bob")

    for lane, victim in ((2, "pi"), (3, "command")):
        wait_until(lambda victim=victim: victim in project.model.prompts)
        (pi,) = psutil.Process(caller.popen.pid).children()
        (python,) = pi.children()
        (pi if victim == "pi" else caller.popen).kill()
        wait_until(lambda python=python: is_gone(python.pid))
        releases[victim].set()
        wait_until(lambda lane=lane: f"1.{lane}.1-1 (add) is done" in worker.said)
        caller = cluster.start_theta(project, "resume")

    wait_until(lambda: "server" in project.model.prompts)
    cluster.server.kill()
    releases["server"].set()
    wait_until(lambda: "1.4.1-1 (add) is done" in worker.said)
    cluster.start_server()

    assert caller.popen.wait(120) == 0, caller.said
    assert caller.said.endswith("ok worker pi command server\n")
    assert Counter(project.model.prompts) == {"first": 1, "worker": 2, "pi": 1, "command": 1, "server": 1}
    assert (project.dir / "log").read_text().split() == ["first", *VICTIMS]
    assert git(remote, "for-each-ref") == ""


def test_a_call_that_loses_three_workers_is_an_error_and_can_be_retried(project, cluster):
    body = 'subagent fn work(): string { @`work`? }\nwork() with { on: "builds" }?'
    project.write("main.theta", f"---\nmode: subagent\n---\n{body}")
    project.model.on("work", *[slowly(120, "late")] * 3, "done")
    cluster.join(project, lostAfter=4)
    (worker,) = cluster.start_workers(project, "builds", "w0")
    caller = cluster.start_theta(project, "run", "main.theta")
    for tries in (1, 2, 3):
        eventually(lambda tries=tries: len(project.model.prompts) == tries, lambda: caller.said, seconds=120)
        worker.kill()
        (worker,) = cluster.start_workers(project, "builds", f"w{tries}")
    assert caller.popen.wait(120) == 1
    assert "it has failed 3 times, last on w2: it stopped answering" in caller.said
    assert len(project.model.prompts) == 3
    assert project.theta("resume", "--retry", "failed").stdout == "done\n"
