"""The caller, the server and a worker are killed in turn, while a call is under way."""

import threading
from collections import Counter

import psutil

from harness.cluster import git
from harness.waiting import eventually, is_gone
from theta_bridge.messages import ResumeRequest

WORDS = ["first", "pi", "server", "command", "worker"]


def test_a_run_outlives_them_all(project, own_cluster, engine, start_worker):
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
        let words = par for word in ["first", "pi", "server", "command", "worker"] max 1 { add(word)? }
        words.map(word => word ?? "lost").join(" ")
        """,
    )
    cluster, releases = own_cluster, {word: threading.Event() for word in ("pi", "server", "command")}
    for word, release in releases.items():
        project.callback(release.set)
        project.model.on(word, lambda request: releases[request.prompt].wait(120) and request.prompt)
    remote = cluster.share_files(project, lostAfter=600)  # so that a slow machine loses no worker
    (worker,) = cluster.start_workers(project, "builds", "ada")
    caller = cluster.start_theta(project, "run", "main.theta", "--on", "builds")

    def wait_until(probe):
        eventually(probe, lambda: caller.said + worker.said, seconds=120)

    def kill_during(word, kill):
        """The worker finishes the call after the kill."""
        wait_until(lambda: word in project.model.prompts)
        kill()
        releases[word].set()
        wait_until(lambda: f"1.{WORDS.index(word)}.1-1 (add) is done" in worker.said)

    def kill_caller(victim):
        (pi,) = psutil.Process(caller.popen.pid).children()
        (python,) = pi.children()
        (pi if victim == "pi" else caller.popen).kill()
        wait_until(lambda: is_gone(python.pid))

    kill_during("pi", lambda: kill_caller("pi"))
    caller = cluster.start_theta(project, "resume")
    kill_during("server", cluster.server.kill)
    cluster.start_server()
    kill_during("command", lambda: kill_caller("command"))

    def replace_the_worker(_):
        start_worker("builds", "bob")
        worker.kill()
        return "too late"

    project.model.on("worker", replace_the_worker, "worker")
    cluster.join(project, remote="origin", lostAfter=6)
    (journal,) = (project.agent_dir / "theta-runs").glob("*.jsonl")
    outcome = engine.take(ResumeRequest(id=journal.stem))

    assert (outcome.status, outcome.value) == (0, "ok pi server command worker"), outcome.text
    assert Counter(project.model.prompts) == Counter([*WORDS, "worker"])
    assert (project.dir / "log").read_text().split() == WORDS
    assert git(remote, "for-each-ref") == ""
