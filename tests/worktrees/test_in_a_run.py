"""Trees in the lanes of a run, on the engine with no Pi."""

import json
import os
import re

import anyio
import pytest

from theta_bridge import orders
from worktrees.repository import branches, commit, git, start

HEADER = "tools: exec, worktree, merge, ask_human"


def diffs(project):
    """The last line of each diff in the latest run's trace."""
    steps = json.loads(project.cli("trace", "--format", "json").stdout)["steps"]
    texts = [(step["kind"], text) for step in steps for text in step["texts"]]
    return [(kind, text["text"].splitlines()[-1]) for kind, text in texts if text["title"] == "Diff"]


def test_a_finished_run_names_its_branches_and_a_retry_rebuilds(engine, tmp_path):
    repo, mended = start(engine.project.dir), tmp_path / "mended"
    engine.project.write(".git/info/exclude", "ready\n")
    body = """
        let results = par for name in ["good", "bad"] {
          let tree = worktree({ setup: "touch ready" })?
          exec({ command: `echo ${name} > ${name}`, cwd: tree.path })?
          let merged = merge({ tree: tree.path, message: name, check: "test ! -e bad || ls ready MENDED" })?
          (merged.status == "merged" ? Ok(name) : Err(merged.status))?
        }
        results.oks().length
    """
    engine.write(body.replace("MENDED", str(mended)), HEADER)
    first = engine.run()
    branch = re.search(r"kept on (\S+)\)", first.report)[1]
    assert (first.value, git(repo, "show", f"{branch}:bad")) == (1, "bad")
    assert diffs(engine.project) == [("merge", "+good"), ("worktree", "+bad"), ("merge", "+bad")]
    mended.touch()
    assert engine.resume(first, "failed").value == 2
    assert (branches(repo), (repo / "bad").exists()) == (["main"], True)


def test_a_waiting_run_keeps_its_tree_until_it_is_deleted(engine):
    project, repo = engine.project, start(engine.project.dir)
    engine.write('worktree({ setup: "echo draft > a" })?\nask_human({ question: "Land it?" })?', HEADER)
    waiting = engine.run()
    run = waiting.id
    assert f"theta runs --delete {run}" in waiting.report
    assert diffs(project) == [("worktree", "+draft")]
    deleted = project.cli("runs", "--delete", run[:4])
    assert deleted.stdout == f"Work that was not merged is on the branch theta-{run}/1\nDeleted run {run}.\n"
    assert git(repo, "show", f"theta-{run}/1:a") == "draft"
    assert [*(project.agent_dir / "theta-trees").iterdir()] == []
    assert "there is no run" in project.cli("runs", "--delete", run).stderr


def test_the_trees_of_a_run_that_nobody_resumes_become_branches(engine):
    repo = start(engine.project.dir)
    engine.write('let tree = worktree({ setup: "echo draft > a" })?\nErr("no")', HEADER)
    old = engine.run()
    engine.write("1", name="other")
    for is_old in (False, True):
        if is_old:
            os.utime(engine.journal(old), (0, 0))
        engine.run("other.theta")
        assert (engine.project.agent_dir / "theta-trees" / old.id / "1").exists() != is_old
    assert git(repo, "show", f"theta-{old.id}/1:a") == "draft"


def test_a_landed_tree_goes_with_its_lane_and_comes_back_when_it_is_used(engine):
    start(engine.project.dir)
    body = """
        let trees = par for name in ["a", "b"] {
          let tree = worktree({ setup: `touch ${name}` })?
          if name == "a" { merge({ tree: tree.path, message: name })? }
          tree.path
        }
        let left = exec({ command: "cd ../agent/theta-trees/* && ls -d ? | wc -l" })?.stdout.trim()
        `${left} ${exec({ command: "ls a", cwd: trees[0]? })?.stdout}`
    """
    engine.write(body.replace("../agent", str(engine.project.agent_dir)), HEADER)
    assert engine.run().value == "1 a\n"


def test_mending_the_setup_and_the_check_keeps_the_work(engine):
    repo = start(engine.project.dir)
    commit(repo, **{".gitignore": "ready\n*.theta\n"})
    body = """
        let tree = worktree({ setup: "SETUP", check: "test ! -e a || test -e ready" })?
        exec({ command: "echo $$ >> a", cwd: tree.path })?
        merge({ tree: tree.path, message: "a" })?.status
    """
    engine.write(body.replace("SETUP", "true"), HEADER)
    first = engine.run()
    engine.write(body.replace("SETUP", "touch ready"), HEADER)
    assert (first.value, engine.resume(first, "failed").value) == ("check_failed", "merged")
    assert len((repo / "a").read_text().splitlines()) == 1


def test_the_losers_of_a_race_leave_no_branch(engine):
    repo = start(engine.project.dir)
    body = """
        race for name in ["loser", "winner"] max 1 {
          worktree({ setup: `touch ${name}` })?
          (name == "winner" ? Ok(name) : Err("no"))?
        }
    """
    engine.write(body, HEADER)
    outcome = engine.run()
    assert (outcome.value, branches(repo)) == ("winner", ["main", f"theta-{outcome.id}/2"])


@pytest.mark.parametrize(
    ("steps", "told"),
    [
        ("touch(tree)", "not merged: no merge was asked for (kept on theta-"),
        ("touch(tree)\nland(tree)\ntouch(tree)", "not merged: a part has landed, and no merge was asked for the rest"),
        ('touch(tree)\nsh(tree, "git stash -u")?\nland(tree)', "not merged: Commits on another branch were left out"),
        ('touch(tree)\nland(tree)\nsh(".", "git reset --hard HEAD~")?', "dropped: the target no longer has"),
        ("land(tree)", "no change: the agent changed nothing"),
    ],
)
def test_the_last_note_is_plain_about_work_that_has_not_landed(engine, steps, told):
    start(engine.project.dir)
    body = """
        fn sh(cwd: string, command: string): integer { exec({ command, cwd })?.code }
        fn touch(tree: string): integer { sh(tree, "echo >> a")? }
        fn land(tree: string): string { merge({ tree, message: "a" })?.status }
        par for task in ["a"] { let tree = worktree({})?.path\n%s }
    """
    engine.write(body % steps.replace("(tree)", "(tree)?"), HEADER)
    note = engine.run().report
    assert "0 of 1 task landed on main; 1 " in note and told in note


def test_a_person_stops_a_check(engine):
    start(engine.project.dir)
    body = """
        let outputs = par for i in [0] {
          let tree = worktree({ setup: "touch a" })?.path
          merge({ tree, message: "a", check: "touch begun; exec sleep 600" })?.output
        }
        outputs[0]?
    """
    engine.write(body, HEADER)

    async def stop(run):
        while not any(engine.project.agent_dir.glob("theta-trees/*/check-1/begun")):
            await anyio.sleep(0.02)
        await anyio.to_thread.run_sync(orders.give, run.writer.path, "stop", "1/0")

    assert engine.run(meanwhile=stop).value == "The check was stopped by a person."


def test_a_plain_loop_keeps_one_copy_of_the_dependencies(engine):
    commit(start(engine.project.dir), **{".gitignore": "node_modules\n"})
    engine.project.write("node_modules/a", "back")
    body = """
        let first = worktree({})?.path
        merge({ tree: first, message: "none" })?
        let second = worktree({})?.path
        let copies = exec({ command: "ls -d ../*/node_modules", cwd: second })?.stdout
        copies + exec({ command: "cat node_modules/a", cwd: first })?.stdout
    """
    engine.write(body, HEADER)
    assert engine.run().value == "../2/node_modules\nback"
