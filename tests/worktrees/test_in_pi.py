"""`worktree` and `merge` in real Pi, with real kills."""

import subprocess

import anyio
import pytest

from harness.in_process import until
from harness.waiting import eventually, kill_tree
from theta_bridge.messages import ResumeRequest
from theta_interp.journal.reading import summarize
from theta_interp.journal.store import Store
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


LANES = """
    let trees = par for i in range(0, 6) { worktree({})? } // all from one base, so that two must clash
    let results = par for i in range(0, 6) {
      let tree = trees[i]?
      let clash = i % 4 == 1 ? `echo ${i} >> shared` : "true"
      let spoil = i % 2 == 0 && i > 0 ? "touch broken" : "true"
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
    git(repo, "config", "filter.slow.smudge", f'[ "$PWD" = "{repo}" ] && mv {trap} {sprung} 2>&- && sleep 600; cat')

    pi = project.start("/job")
    eventually(sprung.exists)
    kill_tree(pi.pid)
    pi = project.start(f"/theta-resume {latest(project)} --redo")
    out, err = pi.communicate(timeout=120)

    statuses = out.split()
    assert (pi.returncode, statuses.count("merged"), statuses.count("check_failed")) == (0, 6, 2), err
    assert "conflict" in statuses
    assert sorted(git(repo, "log", "--format=%s").splitlines()) == sorted(["Start", *(f"Lane {i}" for i in range(6))])
    assert (repo / "shared").read_text().split() == ["1", "5"]
    assert (git(repo, "status", "--porcelain"), branches(repo)) == ("", ["main"])
    git(repo, "clone", ".", str(tmp_path / "clone"))
    pointed_to = git(repo, "reflog", "--format=%H", "main").split()[:-1]
    for commit in pointed_to:
        git(tmp_path / "clone", "checkout", commit)
        assert subprocess.run(["sh", "check"], cwd=tmp_path / "clone").returncode == 0


def test_runs_take_turns_and_a_killed_merge_resumes_unasked(project, engine, repo, tmp_path):
    body = """
        let tree = worktree({ setup: "touch NAME" })?
        merge({ tree: tree.path, message: "NAME", check: "CHECK" })?.status
    """
    freed = tmp_path / "freed"
    write(project, body.replace("NAME", "a").replace("CHECK", f"test -e {freed} || (touch held; sleep 600)"), "a")
    write(project, body.replace("NAME", "b").replace("CHECK", "true"), "b")
    first = project.start("/a")
    eventually(lambda: any(project.agent_dir.glob("theta-trees/*/check-1/held")))
    run = latest(project)
    assert "is running; stop it first" in project.cli("runs", "--delete", run).stderr

    async def kill_the_first(second):
        await until(lambda: any(project.agent_dir.glob(f"theta-trees/{second.id}/1/.git/COMMIT_EDITMSG")))
        await anyio.sleep(0.3)  # in which a merge that did not wait could land
        freed.write_text(git(repo, "log", "--format=%s"))
        first.kill()  # Pi alone, whose Python must not live on with the lock

    assert engine.run(project.agent_dir / "theta/b.theta", meanwhile=kill_the_first).value == "merged"
    eventually(lambda: summarize(Store.of(project.agent_dir).find(run)).state != "running")
    assert (freed.read_text(), engine.take(ResumeRequest(id=run)).value) == ("By the person", "merged")
    assert git(repo, "log", "--format=%s") == "a\nb\nBy the person"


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
        let piped = merge({ tree: worktree({ setup: "touch b" })?.path, message: "no", check: "false | tail" })?.status
        Err([...[blocked, blank].errs().map(e => e.message), piped, merged.output, slow].join("|"))
    """
    write(project, body)
    done = project.print("/job")
    assert "not here|`message` is empty|check_failed|a ***|" in done.stderr and "did not end in 1 s" in done.stderr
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
