"""What a merge does to the tree, the target and the person's checkout."""

import anyio
import pytest

from theta_bridge.worktrees import TreeError
from theta_interp.effects.trees import Merge
from worktrees.repository import Run, branches, commit, git, hook, put, run_plainly, start


def test_the_work_lands_as_one_commit_on_the_newest_head(repo, run):
    tree = run.tree(**{"a é*.txt": "1\n"})
    commit(tree, b="2\n")
    (tree / "f").unlink()
    newest = commit(repo, c="3\n")
    message = "#1 $(touch x) 'quoted'\n\n--amend"
    merged = run.merge(tree, "cat c", message)
    assert (merged.status, merged.files, merged.output) == ("merged", ["a é*.txt", "b", "f"], "3")
    assert (
        git(repo, "log", "-1", "--format=%H %P %an %B")
        == f"{merged.commit} {newest} A person {message}\n\nTheta-Run: run"
    )
    assert (git(repo, "status", "--porcelain"), (repo / "b").exists()) == ("", True)
    assert "+2" in run.diffs["merged"]
    assert (run.merge(tree, "false"), run.merge(tree, "false", step="again").status) == (merged, "empty")
    put(tree, retried="")
    assert run.merge(tree).files == ["retried"]


def test_two_changes_that_pass_alone_are_checked_together(repo, run):
    one, two, check = run.tree(a=""), run.tree(b=""), "test ! -e a || test ! -e b || { echo both >&2; false; }"
    landed = run.merge(one, check).commit
    red = run.merge(two, check)
    assert (red.status, red.commit, red.files, red.output) == ("check_failed", "", ["b"], "both")
    assert git(repo, "rev-parse", "HEAD") == landed
    (two / "b").rename(two / "c")
    assert run.merge(two, check).files == ["c"]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_markers_never_land(repo, run, newline):
    tree = run.tree(f=f"ours{newline}")
    before = commit(repo, f=f"theirs{newline}")
    assert (run.merge(tree).files, run.merge(tree).status) == (["f"], "conflict")
    commit(tree)
    assert run.merge(tree).status == "conflict"
    put(tree, f=f"ours{newline}======={newline}theirs{newline}")
    assert (run.merge(tree).status, git(repo, "rev-parse", "HEAD")) == ("conflict", before)
    put(tree, f="both\n", title="Heading\n=======\n")
    commit(repo, later="")
    assert run.merge(tree).files == ["f", "title"]


def test_markers_may_be_taken_out_of_the_target(repo, run):
    commit(repo, f="<<<<<<< a\n1\n=======\n2\n>>>>>>> b\n")
    assert run.merge(run.tree(f="1\n")).status == "merged"


def test_a_conflict_without_markers_needs_a_decision(repo, run):
    commit(repo, picture="\0a")
    tree = run.tree(f="changed\n", picture="\0b")
    (repo / "f").unlink()
    commit(repo, picture="\0c")
    assert run.merge(tree).files == run.merge(tree).files == ["f", "picture"]
    (tree / "f").unlink()
    assert run.merge(tree).files == ["picture"]
    git(tree, "add", "picture")
    assert (run.merge(tree).status, (repo / "picture").read_text()) == ("merged", "\0b")


def test_a_task_that_another_run_has_landed_meanwhile_does_not_land_again(repo, run):
    other, task = Run(repo, "other"), "Add it\n\nTheta-Task: Closes #1 (a+b)"
    theirs, ours, alike = other.tree(f="theirs\n"), run.tree(f="ours\n"), run.tree(a="")
    landed = other.merge(theirs, message=task).commit
    again = run.merge(ours, message=task)
    assert (again.status, again.output) == ("empty", f"This task has landed meanwhile, as {landed[:12]}.")
    assert run.merge(alike, message="Add it\n\nTheta-Task: Closes #1").status == "merged"
    assert [git(repo, "show", f"{each.branch}:f") for each in run.close()] == ["ours"]


def test_a_deletion_conflicts_with_a_change(repo, run):
    tree = run.tree()
    (tree / "f").unlink()
    commit(repo, f="changed\n")
    assert run.merge(tree).status == "conflict"
    git(tree, "rm", "f")
    assert (run.merge(tree).status, (repo / "f").exists()) == ("merged", False)


def test_an_aborted_merge_conflicts_again(repo, run):
    tree = run.tree(f="ours\n")
    commit(repo, f="theirs\n")
    run.merge(tree)
    git(tree, "merge", "--abort")
    assert ((tree / "f").read_text(), run.merge(tree).status) == ("ours\n", "conflict")


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("f", "echo mine > f"),
        ("f", "echo mine > f; git add f"),
        ("f", "rm f"),
        ("new", "echo mine > new"),
        ("new", "echo mine > new; echo new > .git/info/exclude"),
    ],
)
def test_an_overlap_with_the_persons_changes_is_refused(repo, run, name, change):
    git(repo, "config", "merge.autoStash", "true")
    tree = run.tree(**{name: "theirs\n"})
    git(tree, "add", name)
    git(repo, "-c", f"alias.change=!{change}", "change")

    def state():
        return git(repo, "status", "--porcelain=v2", "-b"), [path.read_text() for path in repo.glob(name)]

    before = state()
    with pytest.raises(TreeError, match=rf"\b{name}\b"):
        run.merge(tree)
    assert state() == before


def test_other_changes_of_the_persons_stay_and_are_mentioned_once(repo, run):
    put(repo, f="mine\n", staged="")
    git(repo, "add", "staged")
    for setting in ("merge.ff=false", "branch.main.mergeoptions=--squash", "status.short=true", "color.ui=always"):
        git(repo, "config", *setting.split("="))
    one, two = run.tree(a=""), run.tree(b="")
    assert (run.merge(one).status, run.merge(two).status) == ("merged", "merged")
    assert git(repo, "status", "--porcelain") == "M f\nA  staged"
    assert len(run.warnings) == 1 and "`f` and `staged`" in run.warnings[0]


def test_a_check_that_is_not_confined_can_leave_a_log_in_the_checkout(repo, run):
    logs = [repo / "check.log", repo / ".git" / "check.log"]
    assert run.merge(run.tree(a=""), ["sh", "-c", 'ls | tee "$@"', "-", *map(str, logs)]).status == "merged"
    assert [log.read_text() for log in logs] == ["a\nf\n"] * 2


def test_a_commit_during_the_check_is_checked_too(repo, run, monkeypatch):
    monkeypatch.setenv("THETA_CHECKOUT", str(repo))
    meddle = 'git -C "$THETA_CHECKOUT" commit -qm late --allow-empty'
    merged = run.merge(run.tree(a=""), f"git log --format=%s | grep late || {meddle}")
    assert (merged.output, git(repo, "log", "--format=%s")) == ("late", "The work\nlate\nBy the person")
    with pytest.raises(TreeError, match="moved the target"):
        run.merge(run.tree(b=""), meddle)


def test_the_target_is_the_branch_that_the_tree_came_from(repo, run):
    one, two = run.tree(a=""), run.tree(b="")
    git(repo, "switch", "-c", "other")
    assert run.merge(one).commit == git(repo, "rev-parse", "main")
    assert (git(repo, "branch", "--show-current"), (repo / "a").exists()) == ("other", False)
    git(repo, "worktree", "add", "../elsewhere", "main")
    run.merge(two)
    assert (repo.parent / "elsewhere" / "b").exists()


def test_a_checkout_in_the_middle_of_something_is_left_alone(repo, run):
    tree = run.tree(a="")
    git(repo, "bisect", "start")
    with pytest.raises(TreeError, match="bisection is under way"):
        run.merge(tree)


def test_a_detached_head_is_a_target(repo, run):
    git(repo, "switch", "--detach")
    one, two = run.tree(a=""), run.tree(b="")
    assert run.merge(one).commit == git(repo, "rev-parse", "HEAD") != git(repo, "rev-parse", "main")
    git(repo, "switch", "main")
    with pytest.raises(TreeError, match="now on a branch"):
        run.merge(two)
    assert [git(repo, "ls-tree", "--name-only", each.branch).split()[0] for each in run.close()] == ["a", "b"]


def test_a_caller_in_a_subfolder_of_a_tree(repo, run):
    outer = run.tree()
    (outer / "sub").mkdir()
    inner = run.tree(outer / "sub", setup=["touch", "a"])
    assert run.merge(inner, "test -e a").files == ["sub/a"]
    assert ((outer / "sub/a").exists(), (repo / "sub").exists()) == (True, False)
    assert (run.merge(outer).files, run.close()) == (["sub/a"], [])


@pytest.mark.parametrize("has_moved_on", [False, True])
def test_what_the_person_has_dropped_does_not_come_back(repo, run, has_moved_on):
    commit(repo, mistake="")
    tree = run.tree(a="")
    git(repo, "reset", "--hard", "HEAD~")
    if has_moved_on:
        commit(repo, better="")
    assert (run.merge(tree).files, (repo / "mistake").exists()) == (["a"], False)


def test_a_base_only_says_where_to_start(repo, run):
    commit(repo, later="")
    tree = run.tree(base="HEAD~", a="")
    assert not (tree / "later").exists()
    assert run.merge(tree).files == ["a"]


def test_a_branch_that_a_subagent_switches_to_is_not_moved(repo, run):
    tree = run.tree()
    git(tree, "switch", "-c", "own")
    own = commit(tree, a="")
    commit(repo, b="")
    assert (run.merge(tree).files, git(tree, "rev-parse", "own")) == (["a"], own)


def test_hooks_judge_the_commit_and_the_check_sees_what_they_made(repo, run):
    tree = run.tree(a="")
    commit(repo, b="")
    hook(repo, "pre-commit", "echo no good; exit 1")
    with pytest.raises(TreeError, match="no good"):
        run.merge(tree)
    hook(repo, "pre-commit", "touch staged unstaged; git add staged")
    assert run.merge(tree, "test ! -e unstaged").files == ["a", "staged"]


def test_what_a_check_writes_is_no_part_of_the_work(repo, run):
    tree = run.tree(a="")
    assert run.merge(tree, "echo log > report; false").status == "check_failed"
    assert (run.merge(tree, "touch report").files, run.close(), run.warnings) == (["a"], [], [])


def test_without_an_identity_the_work_is_still_kept(repo, run):
    git(repo, "config", "--remove-section", "user")
    git(repo, "config", "user.useConfigOnly", "true")
    tree = run.tree(a="work")
    with pytest.raises(TreeError, match=r"git config user\.name"):
        run.merge(tree)
    assert "`merge` will fail" in run.warnings[0]
    assert git(repo, "show", f"{run.close()[0].branch}:a") == "work"


def test_work_in_another_repository_is_refused_and_its_tree_stays(repo, run):
    git(repo, "-c", "protocol.file.allow=always", "submodule", "add", str(start(repo.parent / "lib")))
    commit(repo)
    setup = "git -c protocol.file.allow=always submodule update --init"
    clean, edited, empty, nested = run.tree(setup=setup, a=""), run.tree(setup=setup), run.tree(), run.tree()
    put(edited / "lib", f="work")
    put(empty / "lib", f="work")
    start(nested / "inner")
    commit(nested)
    assert run.merge(clean).files == ["a"]
    for tree in (edited, empty, nested):
        with pytest.raises(TreeError, match="repository of its own"):
            run.merge(tree)
    assert len(run.close()) == 3
    assert [tree.exists() for tree in (clean, edited, empty, nested)] == [False, True, True, True]


def test_refusals(repo, run, tmp_path, monkeypatch):
    (tmp_path / "plain").mkdir()
    git(tmp_path, "init", "new")
    for attempt, reason in [
        (lambda: run.tree(tmp_path / "plain"), "needs a git repository"),
        (lambda: run.tree(tmp_path / "new"), "no commit yet"),
        (lambda: run.tree(base="--help"), "names no commit"),
        (lambda: run.tree(setup="touch a; echo broken; exit 3"), "status 3:\nbroken"),
        (lambda: run.merge(repo), "not a tree of this run"),
    ]:
        with pytest.raises(TreeError, match=reason):
            attempt()
    assert (run.close(), branches(repo), len(git(repo, "worktree", "list").splitlines())) == ([], ["main"], 1)
    monkeypatch.setenv("GIT_INDEX_FILE", str(repo / ".git/index"))
    with pytest.raises(TreeError, match="GIT_INDEX_FILE is set"):
        run.tree()


def test_a_cancelled_check_frees_the_target_and_leaves_the_work(repo, run):
    slow, other, begun = run.tree(a=""), Run(repo, "other"), repo.parent / "begun"

    async def cancel_in_the_check():
        async with anyio.create_task_group() as tasks:
            check = f"exec >/dev/null 2>&1; touch {begun}; while [ -e {begun} ]; do sleep 0.1; done"
            tasks.start_soon(run.trees.merge, run_plainly, repo, Merge(str(slow), "slow", check))
            while not begun.exists():
                await anyio.sleep(0.01)
            tasks.cancel_scope.cancel()

    anyio.run(cancel_in_the_check)
    begun.unlink()
    assert (other.merge(other.tree(b="")).files, run.merge(slow, check="true").files) == (["b"], ["a"])


def test_no_work_does_not_pass_a_check_that_fails_on_the_target(run):
    idle = run.tree()
    refused = run.merge(idle, "test -f fix")
    assert (refused.status, refused.output) == ("check_failed", "The tree has no work.")
    assert run.merge(idle, step="again").status == "check_failed"
    assert run.merge(run.tree(fix=""), "test -f fix").status == "merged"
    assert run.merge(idle, "test -f fix", step="later").status == "empty"
