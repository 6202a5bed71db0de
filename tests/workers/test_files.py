"""What a remote call gives, and what becomes of its files."""

import json
import re
import shutil

from harness import ROOT
from harness.cluster import git
from harness.demo import FIXES, TESTS
from harness.model import answer, call, slowly
from theta_bridge.worktrees.git import without_credentials
from theta_interp.journal.reading import read
from workers.support import run, theta


def steps_of(project, outcome):
    return json.loads(project.theta("trace", outcome["id"], "--format", "json").stdout)["steps"]


def test_a_call_gives_what_it_would_give_here(site):
    project, cluster = site
    project.write(
        "shared/kinds.thetalib",
        """
        enum Size { Small = "s", Large = "l" }
        schema Verdict { size: Size, why as "Why": string }
        subagent fn judge(name: string, least: Size): Verdict {
          let verdict: Verdict = @`Judge ${name}, at least ${least}`?
          verdict
        }
        """,
    )
    (project.dir / "linked.thetalib").symlink_to("shared/kinds.thetalib")
    theta(
        project,
        """
        import { Size, judge } from "./linked.thetalib"
        subagent fn refuse(): string { Err(Size.Large) }
        subagent fn crash(): number { [1][5] }
        let sizes = par for name in ["é🙂", "b"] { judge(name, Size.Small)?.size == Size.Large }
        let failures = par for n in [0, 1] { n == 0 ? `${refuse()?}` : `${crash()?}` }
        [sizes, failures]
        """,
    )
    project.model.on("Judge", answer({"size": "l", "Why": "tall"}))
    here = run(project, "--on", "builds")  # no server is set
    assert here["value"][0] == [{"Ok": True}, {"Ok": True}], here

    cluster.join(project)
    there = run(project, "--on", "builds")
    assert (there["value"], there["usage"]) == (here["value"], here["usage"]), there
    assert there["said"].count("remote calls get an empty folder") == 1
    local, remote = steps_of(project, here), steps_of(project, there)
    alike = ("place", "kind", "label", "state", "failure", "line", "usage")
    assert [[step[key] for key in alike] for step in remote] == [[step[key] for key in alike] for step in local]
    assert [step["title"] for step in remote if "worker" in step][:2] == ["subagent judge on ada"] * 2

    theta(
        project,
        'subagent fn note(): void with { tools: [write] } { write({ path: "a", content: "" })? }\n'
        'note() with { on: "builds" }?',
    )
    assert "it has written `a`, and files cannot come back" in run(project)["error"]


def test_a_folder_goes_there_and_its_changes_come_back(site):
    project, cluster = site
    for name in ("web/é b.txt", "web/gone.txt", "web/staged.txt", "clash.txt"):
        project.write(name, "one\n")
    project.write(".gitignore", "secret\n")
    project.write(
        "main.theta",
        """
        ---
        mode: subagent
        tools: exec
        ---
        subagent fn shell(line: string): string { exec({ command: line })?.stdout }
        let look = "git diff HEAD; git ls-files --others; git log --format=%s; ls -A"
        let same = shell(look) with { cwd: "web" }? == shell(look) with { cwd: "web", on: "builds" }?
        let secret = shell("cat secret") with { on: "builds" }?
        let edit = "echo three >> 'é b.txt'; rm gone.txt; printf '\\\\0\\\\377' > ../tool; chmod +x ../tool"
        shell(edit) with { cwd: "web", on: "builds" }?
        let both = par for word in ["left", "right"] {
          shell(`sleep 1; echo ${word} > clash.txt; touch ${word}`) with { on: "builds" }?
        }
        [same, secret, both]
        """,
    )
    remote = cluster.share_files(project)
    project.write("web/é b.txt", "one\ntwo\n")
    project.write("web/new.txt", "untracked\n")
    project.write("web/staged.txt", "staged\n")
    project.write("secret", "ignored\n")
    git(project.dir, "add", "web/staged.txt")
    git(project.dir, "branch", "theta")

    done = project.theta("run", "main.theta", "--format", "json", "--quiet")
    outcome = json.loads(done.stdout)
    assert outcome["state"] == "finished", done.stderr
    same, secret, both = outcome["value"]
    assert (same, secret) == (True, "")
    assert (project.dir / "web/é b.txt").read_text() == "one\ntwo\nthree\n"
    assert not (project.dir / "web/gone.txt").exists()
    assert (project.dir / "tool").read_bytes() == b"\0\xff" and (project.dir / "tool").stat().st_mode & 0o100
    assert git(project.dir, "diff", "--cached", "--name-only") == "web/staged.txt\n"
    assert git(remote, "for-each-ref") == ""

    winner, loser = ("left", "right") if "Ok" in both[0] else ("right", "left")
    (message,) = (each["Err"]["message"] for each in both if "Err" in each)
    branch = re.search(r"changes to `clash.txt` clash .* branch (\S+)", message)[1]
    assert (project.dir / "clash.txt").read_text() == f"{winner}\n" and not (project.dir / loser).exists()
    assert git(project.dir, "show", f"{branch}:clash.txt") == f"{loser}\n"

    again = project.theta("resume", outcome["id"], "--retry", "failed", "--redo", "--format", "json")
    assert json.loads(again.stdout)["value"][2] == [{"Ok": ""}] * 2, again.stderr
    assert (project.dir / "clash.txt").read_text() == f"{loser}\n"
    assert (project.dir / "web/é b.txt").read_text() == "one\ntwo\nthree\n"


def test_a_call_is_handed_back_for_each_merge(site):
    project, cluster = site
    shutil.copytree(ROOT / "examples" / "sample-project", project.dir, dirs_exist_ok=True)
    project.write(".gitignore", "__pycache__/\n")
    remote = cluster.share_files(project)
    edits = [call("edit", path="basket.py", edits=[{"oldText": old, "newText": new}]) for old, new, _ in FIXES]
    project.model.on("Review this fix", answer(None))
    project.model.on("The merge ended as check_failed", edits[1], "done")
    project.model.on("total counts", edits[0], "done")
    project.model.on("shipping is free", call("write", path="notes", content="no fix yet"), "I have tried.")

    example = str(ROOT / "examples" / "fix-failures.theta")
    done = project.theta("run", example, "--on", "builds", f"test_command={TESTS}")
    assert done.stdout == "total counts quantities: fixed\nshipping is free from 50.00: fixed\n", done.stderr
    assert all(new in git(project.dir, "show", "HEAD:basket.py") for _, new, _ in FIXES)
    assert (git(project.dir, "status", "--porcelain"), git(remote, "for-each-ref")) == ("", "")
    second_go = next(request for request in project.model.requests if request.prompt.startswith("The merge ended"))
    assert "I have tried." in second_go.texts("assistant")
    assert len(project.model.prompts) == 6  # three fixes and three reviews: nothing is asked again


def test_trees_sandboxes_agents_races_and_task_graphs(site):
    project, cluster = site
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
    project.model.on("late", slowly(600, "late"))
    project.model.on("soon|sum up", lambda request: "+".join(request.texts("user")))
    remote = cluster.share_files(project)
    done = project.theta("run", "main.theta", "--on", "builds", "--format", "json")
    outcome = json.loads(done.stdout)
    assert outcome["value"] == [[{"Ok": "merged"}] * 2, "merged study+soon study+sum up[0,0]", "own\n"], done.stderr
    assert all(re.fullmatch(".*theta-worker-.*\nconfined\n", git(project.dir, "show", f"HEAD:{n}")) for n in "ab")
    assert (git(project.dir, "show", "HEAD:order"), git(remote, "for-each-ref")) == ("0\n1\n", "")
    assert git(project.dir, "status", "--porcelain") == "?? web/own\n"
    assert done.stderr.count("`lane` makes a worktree, so it stays here") == 1
    assert [project.model.prompts.count(word) for word in ("study", "soon", "sum up")] == [1, 1, 1]
    assert project.theta("trace", outcome["id"]).returncode == 0


def test_constants_readers_logs_and_servers(site):
    project, cluster = site
    project.write(".gitignore", "build/\n")
    project.write("rows.csv", "Name;Size\ntea;2\n")
    project.write(
        "main.theta",
        """
        ---
        mode: subagent
        tools: exec, read, write, worktree, merge
        ---
        schema Row { name: string, size: integer }
        let file = "rows" + ".csv"
        subagent fn load(tree: string): array<string> {
          let rows = from_csv<array<Row>>(read({ path: file })?)?
          log(`before ${rows[0].size}`)
          exec({ command: "sleep 600", background: true })?
          write({ path: "kept.txt", content: "" })?
          write({ path: "build/report.txt", content: "" })?
          merge({ tree, message: "rows" })?
          log(`after ${rows[0].name}`)
          [run_id(), exec({ command: `touch ${temp_dir()}/a && pwd`, check: true })?.stdout]
        }
        subagent fn scratch(): string { temp_dir() }
        let tree = worktree({})?.path
        load(tree) with { cwd: tree, on: "builds" }?.concat([scratch() with { on: "builds" }?])
        """,
    )
    cluster.share_files(project)
    done = project.theta("run", "main.theta", "--format", "json")
    outcome = json.loads(done.stdout)
    assert outcome["state"] == "finished", done.stderr
    run_id, *folders = outcome["value"]
    assert run_id == outcome["id"] and all("theta-worker-" in folder for folder in folders)
    assert "`load` wrote `build/report.txt`, which git ignores" in done.stderr
    assert [done.stderr.count(line) for line in ("before 2", "after tea")] == [1, 1]
    with read(next(project.home.rglob(f"{run_id}.jsonl"))) as journal:
        assert [(log.line, log.text) for log in journal.logs] == [(9, "before 2"), (14, "after tea")]


def test_no_credential_is_left_in_a_url():
    assert without_credentials("https://me:p@ss@host/a@b.git") == "https://host/a@b.git"
    assert without_credentials("https://token@host/a.git") == "https://host/a.git"
    assert without_credentials("ssh://git:word@host/a.git") == "ssh://git@host/a.git"
    assert without_credentials("git@host:a.git") == "git@host:a.git"
