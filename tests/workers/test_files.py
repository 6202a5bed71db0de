import json
import re
import shutil

from harness import ROOT
from harness.cluster import git
from harness.demo import FIXES, TESTS
from harness.model import answer, call, slowly
from theta_bridge.worktrees.git import without_credentials


def test_a_folder_goes_there_and_its_changes_come_back(project, cluster):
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
    cluster.start_workers(project, "builds", "ada")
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


def test_a_call_is_handed_back_for_each_merge(project, cluster):
    shutil.copytree(ROOT / "examples" / "sample-project", project.dir, dirs_exist_ok=True)
    project.write(".gitignore", "__pycache__/\n")
    remote = cluster.share_files(project)
    cluster.start_workers(project, "builds", "ada")
    edits = [call("edit", path="basket.py", edits=[{"oldText": old, "newText": new}]) for old, new, _ in FIXES]
    project.model.on("Review this fix", answer(None))
    project.model.on("The merge ended as check_failed", edits[1], "done")
    project.model.on("total counts", edits[0], "done")
    project.model.on("shipping is free", call("write", path="notes", content="no fix yet"), "I have tried.")

    theta = str(ROOT / "examples" / "fix-failures.theta")
    done = project.theta("run", theta, "--on", "builds", f"test_command={TESTS}")
    assert done.stdout == "total counts quantities: fixed\nshipping is free from 50.00: fixed\n", done.stderr
    assert all(new in git(project.dir, "show", "HEAD:basket.py") for _, new, _ in FIXES)
    assert (git(project.dir, "status", "--porcelain"), git(remote, "for-each-ref")) == ("", "")
    second_go = next(request for request in project.model.requests if request.prompt.startswith("The merge ended"))
    assert "I have tried." in second_go.texts("assistant")
    assert len(project.model.prompts) == 6  # three fixes and three reviews: nothing is asked again


def test_trees_sandboxes_agents_races_and_task_graphs(project, cluster):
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
    cluster.start_workers(project, "builds", "ada")
    done = project.theta("run", "main.theta", "--on", "builds", "--format", "json")
    outcome = json.loads(done.stdout)
    assert outcome["value"] == [[{"Ok": "merged"}] * 2, "merged study+soon study+sum up[0,0]", "own\n"], done.stderr
    assert all(re.fullmatch(".*theta-worker-.*\nconfined\n", git(project.dir, "show", f"HEAD:{n}")) for n in "ab")
    assert (git(project.dir, "show", "HEAD:order"), git(remote, "for-each-ref")) == ("0\n1\n", "")
    assert git(project.dir, "status", "--porcelain") == "?? web/own\n"
    assert done.stderr.count("`lane` makes a worktree, so it stays here") == 1
    assert [project.model.prompts.count(word) for word in ("study", "soon", "sum up")] == [1, 1, 1]
    assert project.theta("trace", outcome["id"]).returncode == 0


def test_no_credential_is_left_in_a_url():
    assert without_credentials("https://me:p@ss@host/a@b.git") == "https://host/a@b.git"
    assert without_credentials("https://token@host/a.git") == "https://host/a.git"
    assert without_credentials("ssh://git:word@host/a.git") == "ssh://git@host/a.git"
    assert without_credentials("git@host:a.git") == "git@host:a.git"
