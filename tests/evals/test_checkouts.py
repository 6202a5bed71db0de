import json
import shutil
import subprocess

from harness.model import slowly
from harness.waiting import eventually

WORKER = """
---
mode: subagent
params:
  word: string
tools: exec
---
exec({ command: "cat >> notes.txt", stdin: word })?
@`wrote ${word}`?
"""
JUDGE = """
---
mode: subagent
params:
  word: string
tools: exec
---
exec({ command: "cat notes.txt" })?.stdout == `start ${word}`
"""


def test_each_run_and_its_judge_have_a_checkout_that_outlasts_a_stop(project, start, evaluate):
    def git(*words):
        command = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", *words]
        return subprocess.run(command, cwd=project.dir, check=True, capture_output=True, text=True).stdout

    project.write("worker.theta", WORKER)
    project.write("judge.theta", JUDGE)
    project.write("cases.yaml", "".join(f"- arguments: {{word: {word}}}\n" for word in ("one", "two")))
    project.write("notes.txt", "start ")
    command = ("worker.theta", "cases.yaml", "--worktree", "--judge", "judge.theta", "--format", "json")
    assert "--worktree needs a git repository" in evaluate(*command).stderr
    git("init")
    git("add", ".")
    git("commit", "-m", "Start")

    project.model.on("wrote two", slowly(600, "late"), "ok")
    process = start(*command, "--jobs", "1")  # or the stop might cut the `exec` of another run, which needs consent
    eventually(lambda: "wrote two" in project.model.prompts)
    process.terminate()
    process.communicate()
    done = evaluate(*command)
    assert done.returncode == 0, done.stderr
    runs = json.loads(done.stdout)["variants"][0]["runs"]
    assert [run["score"] for run in runs] == [1, 1]
    assert (git("status", "--porcelain"), git("worktree", "list").count("\n"), git("branch").count("\n")) == ("", 1, 1)
    assert "wrote one" in project.cli("trace", runs[0]["id"]).stdout

    shutil.rmtree(next((project.agent_dir / "theta-evals").glob("judge-*")))
    again = json.loads(evaluate(*command).stdout)["variants"][0]["runs"]
    assert [(run["id"], run["score"]) for run in again] == [(run["id"], 1) for run in runs]

    project.write("fails.theta", "---\nmode: subagent\ntools: worktree\n---\nworktree({})?\nErr(1)")
    project.write("one.jsonl", "{}")
    assert evaluate("fails.theta", "one.jsonl").returncode == 0
    assert git("worktree", "list").count("\n") == 1
    project.write(".gitignore", "node_modules")
    project.write("notes.txt", "uncommitted")
    assert "Kept 2 runs" in evaluate(*command).stderr
    project.write("node_modules/a/index.js", "")
    assert "Discarded 2 runs of an earlier eval, as node_modules/a/index.js has" in evaluate(*command).stderr
    git("checkout", "notes.txt")
    git("apply", runs[1]["patch"])
    assert (project.dir / "notes.txt").read_text() == "start two"
