"""`worktree` and `merge` in real Pi, with real kills."""

import json
import re
import subprocess

import pytest

from harness.waiting import eventually, kill_tree
from worktrees.repository import branches, git, start

SHELL = "subagent fn sh(command: string): integer { exec({ command })?.code }\n"


@pytest.fixture
def repo(project):
    return start(project.dir)


def write(project, body, name="job"):
    header = "---\nmode: subagent\ntools: exec, worktree, merge, ask_human\n---\n"
    project.write(project.agent_dir / "theta" / f"{name}.theta", header + SHELL + body)


def latest(project):
    return max(project.agent_dir.glob("theta-runs/**/*.jsonl"), key=lambda path: path.stat().st_mtime).stem


def diffs(project):
    steps = json.loads(project.theta("trace", "--format", "json").stdout)["steps"]
    return [(step["kind"], text["text"]) for step in steps for text in step["texts"] if text["title"] == "Diff"]


LANES = """
    let results = par for i in range(0, 8) {
      let tree = worktree({})?
      let clash = i % 4 == 1 ? `echo ${i} >> shared` : "true"
      let spoil = i % 4 == 2 ? "touch broken" : "true"
      sh(`echo ${i} > lane-${i}; ${clash}; ${spoil}`) with { cwd: tree.path }?
      let mut statuses: array<string> = []
      while !statuses.includes("merged") && statuses.length < 12 {
        let status = merge({ tree: tree.path, message: `Lane ${i}`, check: "sh check" })?.status
        statuses = statuses.append(status)
        if status != "merged" {
          sh("rm -f broken; grep '^[0-9]' shared | sort -nu > mended; mv mended shared") with { cwd: tree.path }?
        }
      }
      statuses
    }
    results.oks().flatMap(statuses => statuses).join(" ")
"""


def test_lanes_with_conflicts_red_checks_and_kills(project, repo, tmp_path):
    project.write("check", "test ! -e broken && ! grep -q '^[<=>]' shared\n")
    project.write("shared", "")
    git(repo, "add", "--all")
    git(repo, "commit", "--amend", "-m", "Start")
    write(project, LANES)
    # Holds git up as it moves the target: some of the checkout's files are written, and the branch is not.
    trap, sprung = tmp_path / "trap", tmp_path / "sprung"
    trap.touch()
    project.write(".git/info/attributes", "lane-3 filter=slow\n")
    git(repo, "config", "filter.slow.smudge", f'[ "$PWD" = "{repo}" ] && mv {trap} {sprung} 2>&- && sleep 60; cat')

    pi = project.start("/job")
    eventually(sprung.exists)
    kill_tree(pi.pid)
    pi = project.start(f"/theta-resume {latest(project)} --redo")
    out, err = pi.communicate(timeout=120)

    statuses = out.split()
    assert (pi.returncode, statuses.count("merged"), statuses.count("check_failed")) == (0, 8, 2), err
    assert "conflict" in statuses
    assert sorted(git(repo, "log", "--format=%s").splitlines()) == sorted(["Start", *(f"Lane {i}" for i in range(8))])
    assert (repo / "shared").read_text().split() == [str(i) for i in range(1, 8, 4)]
    assert (git(repo, "status", "--porcelain"), branches(repo)) == ("", ["main"])
    git(repo, "clone", ".", str(tmp_path / "clone"))
    pointed_to = git(repo, "reflog", "--format=%H", "main").split()[:-1]
    for commit in pointed_to:
        git(tmp_path / "clone", "checkout", commit)
        assert subprocess.run(["sh", "check"], cwd=tmp_path / "clone").returncode == 0


def test_runs_take_turns_and_a_killed_merge_resumes_unasked(project, repo, tmp_path):
    body = """
        let tree = worktree({ setup: "touch NAME" })?
        merge({ tree: tree.path, message: "NAME", check: "CHECK" })?.status
    """
    freed = tmp_path / "freed"
    write(project, body.replace("NAME", "a").replace("CHECK", f"test -e {freed} || (touch held; sleep 60)"), "a")
    write(project, body.replace("NAME", "b").replace("CHECK", "true"), "b")
    first = project.start("/a")
    eventually(lambda: any(project.agent_dir.glob("theta-trees/*/check-1/held")))
    run = latest(project)
    assert "is running; stop it first" in project.theta("runs", "--delete", run).stderr
    second = project.start("/b")
    journals = project.agent_dir / "theta-runs"
    eventually(lambda: sum('"kind":"merge"' in path.read_text() for path in journals.glob("*.jsonl")) == 2)
    with pytest.raises(subprocess.TimeoutExpired):
        second.wait(0.3)
    first.kill()  # Pi alone, whose Python must not live on with the lock
    freed.touch()
    assert second.communicate(timeout=30)[0] == "merged\n"
    assert project.print(f"/theta-resume {run}").stdout == "merged\n"
    assert git(repo, "log", "--format=%s") == "a\nb\nBy the person"


def test_a_finished_run_names_its_branches_and_a_retry_rebuilds(project, repo, tmp_path):
    project.write(".git/info/exclude", "ready\n")
    mended = tmp_path / "mended"
    body = """
        let results = par for name in ["good", "bad"] {
          let tree = worktree({ setup: "touch ready" })?
          sh(`echo ${name} > ${name}`) with { cwd: tree.path }?
          let merged = merge({ tree: tree.path, message: name, check: "(test ! -e bad || ls ready MENDED) | tail -1" })?
          (merged.status == "merged" ? Ok(name) : Err(merged.status))?
        }
        results.oks().length
    """
    write(project, body.replace("MENDED", str(mended)))
    done = project.print("/job")
    assert done.stdout == "1\n", done.stderr
    branch = re.search(r"kept on (\S+)\)", done.stderr)[1]
    assert git(repo, "show", f"{branch}:bad") == "bad"
    shown = [(kind, text.splitlines()[-1]) for kind, text in diffs(project)]
    assert shown == [("merge", "+good"), ("worktree", "+bad"), ("merge", "+bad")]
    mended.touch()
    assert project.print(f"/theta-resume {latest(project)} --retry failed").stdout == "2\n"
    assert (branches(repo), (repo / "bad").exists()) == (["main"], True)


def test_a_waiting_run_keeps_its_tree_until_it_is_deleted(project, repo):
    write(project, 'worktree({ setup: "echo draft > a" })?\nask_human({ question: "Land it?" })?')
    done, run = project.print("/job"), latest(project)
    assert f"theta runs --delete {run}" in done.stderr
    assert [text.splitlines()[-1] for _, text in diffs(project)] == ["+draft"]
    deleted = project.theta("runs", "--delete", run[:4])
    assert deleted.stdout == f"Work that was not merged is on the branch theta-{run}/1\nDeleted run {run}.\n"
    assert git(repo, "show", f"theta-{run}/1:a") == "draft"
    assert [*(project.agent_dir / "theta-trees").iterdir()] == []
    assert "there is no run" in project.theta("runs", "--delete", run).stderr


GUARD = """
    export default function (pi) {
      pi.on("tool_call", ({ input }) => {
        if (input.command.includes("forbidden")) return { block: true, reason: "not here" };
        input.command = `true && ${input.command}`;
      });
      pi.on("tool_result", ({ content }) => ({
        content: [{ type: "text", text: content[0].text.replace(/secret|[0-9a-f]{40}/g, "***") }],
      }));
    }
"""


def test_hooks_block_rewrite_and_redact_with_no_journal(project, repo):
    project.configure(theta={"journal": False})
    project.write(project.agent_dir / "extensions" / "guard.ts", GUARD)
    body = """
        let tree = worktree({ setup: "touch a" })?.path
        let blocked = merge({ tree, message: "no", check: "echo forbidden" })
        let slow = merge({ tree, message: "no", check: "echo secret; sleep 60", timeout: 1 })?.output
        let blank = merge({ tree, message: " " })
        let merged = merge({ tree, message: "It's $(touch x)\\n\\n`done`", check: "echo a secret" })?
        worktree({ setup: "touch b" })?
        Err([...[blocked, blank].errs().map(e => e.message), merged.output, slow].join("|"))
    """
    write(project, body)
    done = project.print("/job")
    assert "not here|`message` is empty|a ***|" in done.stderr and "did not end in 1 s" in done.stderr
    assert "secret" not in done.stderr.partition("|a ***|")[2]
    assert git(repo, "log", "-1", "--format=%B").startswith("It's $(touch x)\n\n`done`\n\nTheta-Run: ")
    assert branches(repo)[1] in done.stderr and [*(project.agent_dir / "theta-trees").iterdir()] == []


def test_a_subagent_in_a_tree_has_the_skills_of_a_trusted_project_alone(project, repo):
    project.write(".pi/skills/knots/SKILL.md", "---\nname: knots\ndescription: How to tie a bowline.\n---\n")
    git(repo, "add", ".")
    git(repo, "commit", "-m", "Add a skill")
    body = "subagent fn f(): string with { context: true } { @`Tie one` }\nf() with { cwd: worktree({})?.path }"
    project.write(project.agent_dir / "theta" / "job.theta", f"---\nmode: subagent\ntools: read, worktree\n---\n{body}")
    for flag in ("--approve", "--no-approve"):
        project.print("/job", flag)
    assert ["bowline" in request.system for request in project.model.requests] == [True, False]
