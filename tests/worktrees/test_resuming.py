"""A run goes on in a fresh checkout, or with the trees of an earlier release."""

import json
import shutil

import pytest

from theta_bridge.worktrees import TreeError
from worktrees.repository import Run, branches, commit, git, put, start


def replace_with_clone(repo, remote):
    shutil.rmtree(repo)
    git(repo.parent, "clone", "--no-local", str(remote), str(repo))
    git(repo, "config", "user.name", "A person")
    git(repo, "config", "user.email", "person@example.invalid")


@pytest.fixture
def remote(repo):
    git(repo.parent, "clone", "--bare", "--no-local", str(repo), "remote.git")
    return repo.parent / "remote.git"


def test_a_named_target_is_made_or_taken_from_the_remote_and_leaves_the_checkout_alone(repo, run, remote):
    before = git(repo, "rev-parse", "HEAD")
    put(repo, a="the person's")
    assert run.merge(run.tree(target="night", a="1")).commit == git(repo, "rev-parse", "night")
    assert (git(repo, "rev-parse", "HEAD"), (repo / "a").read_text()) == (before, "the person's")
    git(repo, "push", str(remote), "night")
    replace_with_clone(repo, remote)
    assert (Run(repo, "second").tree(target="night") / "a").read_text() == "1"
    with pytest.raises(TreeError, match="does not allow `a b`"):
        run.tree(target="a b")


@pytest.mark.parametrize("target", [None, "night"])
def test_a_fresh_checkout_gets_back_what_had_landed_and_what_had_not(repo, run, remote, target):
    git(repo, "branch", "local", git(repo, "commit-tree", "-m", "Never pushed", "HEAD^{tree}"))
    one, two, refused = (run.tree(target=target, **{name: name}) for name in "abc")
    landed = [run.merge(one, step="1").commit, run.merge(two, step="2").commit]
    run.merge(refused, "false")
    unfinished = run.tree(target=target, d="d")
    replace_with_clone(repo, remote)
    again = run.resumed()
    assert (again.trees.lost_merges, git(repo, "rev-list", "-2", "--reverse", target or "main").split()) == ([], landed)
    assert (again.merge(refused, "true").files, again.merge(unfinished).files) == (["c"], ["d"])
    assert (again.close(), again.warnings, git(repo, "status", "--porcelain")) == ([], [], "")


def test_what_had_landed_lands_again_on_a_target_that_has_moved_on(repo, run, remote):
    one, two = run.tree(a="a"), run.tree(b="b")
    run.merge(one, step="1")
    run.merge(two, step="2")
    run.close()
    replace_with_clone(repo, remote)
    commit(repo, c="c")
    assert run.resumed().trees.lost_merges == (again := run.resumed()).trees.lost_merges == ["1", "2"]
    assert (again.merge(two, step="2").files, again.merge(one, step="1").files) == (["b"], ["a"])
    assert (again.close(), run.resumed().trees.lost_merges) == ([], [])


def test_a_checkout_that_lacks_the_base_is_refused(repo, run, remote):
    commit(repo, unpushed="")
    run.tree(a="")
    replace_with_clone(repo, remote)
    for _ in range(2):
        with pytest.raises(TreeError, match="lacks commits that this run has built on"):
            run.resumed()


def test_the_linked_worktrees_of_version_1(repo, run):
    git(repo, "-c", "protocol.file.allow=always", "submodule", "add", str(start(repo.parent / "lib")))
    base, folder = commit(repo, **{".gitignore": "node_modules/\n"}), run.trees.folder
    put(repo, **{"node_modules/a": "dependency"})
    for number in "1234":
        git(repo, "worktree", "add", "-b", f"theta-run/{number}", str(folder / number))
    working, conflicted, closed, deleted = (folder / number for number in "1234")
    git(working, "-c", "protocol.file.allow=always", "submodule", "update", "--init")
    commit(working, committed="")
    put(working, stashed="")
    git(working, "stash", "--include-untracked")
    put(working, uncommitted="")
    tips = {"2": commit(conflicted, f="ours\n"), "3": commit(closed, kept=""), "4": "1" * 40}
    git(repo, "worktree", "remove", str(deleted))
    git(repo, "branch", "-D", "theta-run/4")
    git(repo, "worktree", "remove", "--force", str(closed))
    newest = commit(repo, f="theirs\n")
    with pytest.raises(AssertionError):
        git(conflicted, "merge", "main")
    for number in "1234":
        record = {
            "version": 1,
            "state": "closed" if number in "34" else "open",
            "step": number,
            "subfolder": "",
            "root": str(folder / number),
            "branch": f"theta-run/{number}",
            "setup": None,
            "needs_setup": False,
            "repository": str(repo / ".git"),
            "checkout": str(repo),
            "target": "refs/heads/main",
            "settled": base,
            "brought_in": newest if number == "2" else base,
            "is_on_target": True,
            "safe_commit": "",
            "tip": tips[number] if number in "34" else "",
            "conflicts": {"f": "1 1"} if number == "2" else {},
            "landing": None,
        }
        (folder / f"{number}.json").write_text(json.dumps(record))
    again = run.resumed()
    assert len(git(repo, "worktree", "list").splitlines()) == 1
    git(working, "stash", "pop")
    assert again.merge(working, "cat node_modules/a lib/f").files == ["committed", "stashed", "uncommitted"]
    with pytest.raises(TreeError, match="is missing"):
        again.merge(deleted)
    assert (again.merge(closed).files, again.merge(conflicted).status) == (["kept"], "conflict")
    put(conflicted, f="both\n")
    assert again.merge(conflicted).files == ["f"]
    assert (again.close(), branches(repo), again.warnings) == ([], ["main"], [])


def test_a_resume_names_the_commits_that_the_person_has_dropped(repo, run):
    dropped = run.merge(run.tree(a=""), step="1").commit
    run.merge(run.tree(b=""), message="Only rebased", step="2")
    git(repo, "rebase", "--onto", "HEAD~2", "HEAD~")
    (warning,) = run.resumed().warnings
    assert f"no longer has `{dropped[:12]}`, which" in warning
