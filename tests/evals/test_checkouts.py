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
    project.write("cases.yaml", "".join(f"- arguments: {{word: {word}}}\n" for word in ("one", "two", "three")))
    project.write("notes.txt", "start ")
    command = ("worker.theta", "cases.yaml", "--worktree", "--judge", "judge.theta", "--format", "json")
    assert "--worktree needs a git repository" in evaluate(*command).stderr
    git("init")
    git("add", ".")
    git("commit", "-m", "Start")

    project.model.on("wrote three", slowly(60, "late"), "ok")
    process = start(*command, "--jobs", "1")  # or the stop might cut the `exec` of another run, which needs consent
    eventually(lambda: "wrote three" in project.model.prompts)
    process.terminate()
    process.communicate()
    done = evaluate(*command)
    assert done.returncode == 0, done.stderr
    runs = json.loads(done.stdout)["variants"][0]["runs"]
    assert [run["score"] for run in runs] == [1, 1, 1]
    assert (git("status", "--porcelain"), git("worktree", "list").count("\n"), git("branch").count("\n")) == ("", 1, 1)
    assert "wrote one" in project.theta("trace", runs[0]["id"]).stdout

    shutil.rmtree(next((project.agent_dir / "theta-evals").glob("judge-*")))
    again = json.loads(evaluate(*command).stdout)["variants"][0]["runs"]
    assert [(run["id"], run["score"]) for run in again] == [(run["id"], 1) for run in runs]

    project.write(
        "fails.theta", "---\nmode: subagent\nparams:\n  word: string\ntools: worktree\n---\nworktree({})?\nErr(word)"
    )
    assert evaluate("fails.theta", "cases.yaml").returncode == 0
    assert git("worktree", "list").count("\n") == 1
    project.write(".gitignore", "node_modules")
    project.write("notes.txt", "uncommitted")
    assert "Kept 3 runs" in evaluate(*command).stderr
    project.write("node_modules/a/index.js", "")
    assert "Discarded 3 runs of an earlier eval, as node_modules/a/index.js has" in evaluate(*command).stderr
    git("checkout", "notes.txt")
    git("apply", runs[2]["patch"])
    assert (project.dir / "notes.txt").read_text() == "start three"
