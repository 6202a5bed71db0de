"""What becomes of a remote call's files, with the caller and the worker in this process."""

import re

from harness.cluster import git
from theta_bridge.worktrees.git import without_credentials
from theta_interp.journal.reading import read
from workers.support import run


def test_a_folder_goes_there_and_its_changes_come_back(project, cluster, engine, start_worker):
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
        let same = shell(look) with { cwd: "web" }? == shell(look) with { cwd: "web", on: "folder" }?
        let secret = shell("cat secret") with { on: "folder" }?
        let edit = "echo three >> 'é b.txt'; rm gone.txt; printf '\\\\0\\\\377' > ../tool; chmod +x ../tool"
        shell(edit) with { cwd: "web", on: "folder" }?
        let meet = "until test -e HOME/left -a -e HOME/right; do sleep 0.05; done"  // so both have been sent
        let both = par for word in ["left", "right"] {
          shell(`touch HOME/${word}; ${meet}; echo ${word} > clash.txt; touch ${word}`) with { on: "folder" }?
        }
        [same, secret, both]
        """.replace("HOME", str(project.home)),
    )
    remote = cluster.share_files(project)
    start_worker("folder")
    project.write("web/é b.txt", "one\ntwo\n")
    project.write("web/new.txt", "untracked\n")
    project.write("web/staged.txt", "staged\n")
    project.write("secret", "ignored\n")
    git(project.dir, "add", "web/staged.txt")
    git(project.dir, "branch", "theta")

    outcome = engine.run("main.theta")
    assert outcome.state == "finished", outcome.text
    same, secret, both = outcome.value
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

    again = engine.resume(outcome, "failed", redo=True)
    assert again.value[2] == [{"Ok": ""}] * 2, again.text
    assert (project.dir / "clash.txt").read_text() == f"{loser}\n"
    assert (project.dir / "web/é b.txt").read_text() == "one\ntwo\nthree\n"


def test_an_ignored_file_that_a_call_writes_is_never_stale_or_lost(project, cluster, engine, start_worker):
    project.write(".gitignore", "notes/\n")
    engine.write(
        """
        subagent fn note(text: string): void { write({ path: "notes/a.md", content: text })? }
        subagent fn echo(text: string): void { exec({ command: `mkdir notes; echo ${text} > 'notes/b c.md'` })? }
        let firsts = [note("one") with { on: "notes" }?, echo("one") with { on: "notes" }?]
        let texts = [read({ path: "notes/a.md" })?, read({ path: "notes/b c.md" })?]
        let seconds = [note("two") with { on: "notes" }, echo("two") with { on: "notes" }]
        [texts, seconds]
        """,
        "tools: exec, read, write",
    )
    cluster.share_files(project)
    start_worker("notes")
    outcome = engine.run()
    texts, seconds = outcome.value or [outcome.text]
    assert texts == ["one", "one\n"]
    for name, second in zip(("notes/a.md", "notes/b c.md"), seconds, strict=True):
        branch = re.search(rf"would replace `{name}`, which git ignores.* branch (\S+)", second["Err"]["message"])[1]
        assert git(project.dir, "show", f"{branch}:{name}").strip() == "two"
        assert (project.dir / name).read_text().strip() == "one"


def test_constants_readers_logs_and_servers(project, cluster, engine, start_worker):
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
          exec({ command: ["sleep", "600"], background: true })?
          write({ path: "kept.txt", content: "" })?
          merge({ tree, message: "rows" })?
          log(`after ${rows[0].name}`)
          [run_id(), exec({ command: `touch ${temp_dir()}/a && pwd`, check: true })?.stdout]
        }
        subagent fn scratch(): string { temp_dir() }
        let tree = worktree({})?.path
        load(tree) with { cwd: tree, on: "logs" }?.concat([scratch() with { on: "logs" }?])
        """,
    )
    cluster.share_files(project)
    start_worker("logs")
    outcome = run(engine)
    assert outcome["state"] == "finished", outcome
    run_id, *folders = outcome["value"]
    assert run_id == outcome["id"] and all("theta-worker-" in folder for folder in folders)
    assert [outcome["said"].count(line) for line in ("before 2", "after tea")] == [1, 1]
    with read(next(project.home.rglob(f"{run_id}.jsonl"))) as journal:
        assert [(log.line, log.text) for log in journal.logs] == [(9, "before 2"), (13, "after tea")]


def test_no_credential_is_left_in_a_url():
    assert without_credentials("https://me:p@ss@host/a@b.git") == "https://host/a@b.git"
    assert without_credentials("https://token@host/a.git") == "https://host/a.git"
    assert without_credentials("ssh://git:word@host/a.git") == "ssh://git@host/a.git"
    assert without_credentials("git@host:a.git") == "git@host:a.git"
