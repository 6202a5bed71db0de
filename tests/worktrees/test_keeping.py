"""No work is lost, whenever a run ends or dies."""

import itertools
import os
import shutil

import anyio
import pytest

from theta_bridge.worktrees import TreeError
from theta_interp.effects.trees import Merge
from worktrees.repository import branches, commit, git, put, run_plainly


def test_closing_keeps_only_the_branches_with_unmerged_work(repo, run):
    merged, _, untracked, committed, wandered = run.tree(a="0"), run.tree(), run.tree(b="1"), run.tree(), run.tree()
    conflicted = run.tree(a="2")
    run.merge(merged)
    assert run.merge(conflicted).status == "conflict"
    commit(committed, c="3")
    git(wandered, "switch", "--detach")
    commit(wandered, d="4")
    left = [each.branch for each in run.close()]
    assert branches(repo) == ["main", *left]
    kept = [git(repo, "show", f"{branch}:{name}") for branch, name in zip(left, "bcda", strict=True)]
    assert kept[:3] == ["1", "3", "4"] and "2" in kept[3]
    assert (untracked.exists(), len(git(repo, "worktree", "list").splitlines())) == (False, 1)


def test_a_retry_makes_the_trees_again_and_sets_up_only_those_that_it_needs(repo, run):
    commit(repo, **{".gitignore": "ready"})
    merged, unmerged = run.tree(setup="touch ready", a=""), run.tree(setup="touch ready", b="")
    run.merge(merged)
    run.close()
    again = run.resumed()
    anyio.run(again.trees.prepare, run_plainly, lambda folder: folder == str(unmerged))
    assert [(tree / "ready").exists() for tree in (merged, unmerged)] == [False, True]
    assert (merged.exists(), again.merge(unmerged).files) == (False, ["b"])
    assert (again.close(), branches(repo), again.warnings) == ([], ["main"], [])


def test_a_setup_that_fails_in_a_resume_is_tried_once_in_each(run, tmp_path):
    log = tmp_path / "log"
    run.tree(setup=f"echo >> {log}; test $(wc -l < {log}) -ne 2")
    run.close()
    for tries, warnings in ((2, 1), (3, 0)):
        again = run.resumed()
        for _ in range(3):
            anyio.run(again.trees.prepare, run_plainly, lambda folder: True)
        assert (log.read_text().count("\n"), len(again.warnings)) == (tries, warnings)


@pytest.mark.parametrize("ending", [TreeError, SystemExit], ids=["refused", "killed while a guard asks"])
def test_a_merge_that_no_guard_has_allowed_is_never_completed(repo, run, ending):
    async def guarded(process):
        if "--ff-only" in process.words and process.cwd == repo:
            raise ending
        return await run_plainly(process)

    tree, before = run.tree(a="work"), git(repo, "rev-parse", "HEAD")
    with pytest.raises(ending):
        anyio.run(run.trees.merge, guarded, repo, Merge(str(tree), "The work"))
    (left,) = anyio.run(run.resumed().trees.delete, run_plainly)
    assert (git(repo, "rev-parse", "HEAD"), git(repo, "status", "--porcelain")) == (before, "")
    assert git(repo, "show", f"{left.branch}:a") == "work"


def test_work_that_was_turned_back_and_then_undone_is_kept_and_judged_again(repo, run):
    tree = run.tree(step="1/1", f="bad\n")
    assert run.merge(tree, "grep start f").status == "check_failed"
    git(tree, "checkout", "main", "--", ".")
    assert run.merge(tree, step="second").status == "empty"
    anyio.run(run.trees.end_lane, run_plainly, "1")
    assert [git(repo, "show", f"{each.branch}:f") for each in run.close()] == ["bad"]
    again = run.resumed()
    assert again.merge(tree, "grep start f").status == "check_failed"
    commit(repo, f="bad\n")  # the person lands it by hand
    assert (again.merge(tree, "true").status, again.close()) == ("empty", [])


def test_the_work_of_a_deleted_tree_is_missing_and_not_empty(run):
    tree = run.tree(a="")
    shutil.rmtree(tree)
    with pytest.raises(TreeError, match="is missing, since its folder"):
        run.resumed().merge(tree)


def test_a_deleted_tree_comes_back_from_its_branch(run):
    tree = run.tree()
    commit(tree, a="")
    anyio.run(run.trees.publish, run_plainly, lambda branch: True)
    shutil.rmtree(tree)
    again = run.resumed()
    assert again.merge(tree).files == ["a"] and "was deleted" in again.warnings[0]


def die_after(commands, work):
    """Does the work in a child, which ends with no cleanup after so many commands. Tells whether it came to that."""
    started = itertools.count(1)

    async def mortal(process):
        output = await run_plainly(process)
        if process.is_shown and next(started) == commands:  # the others change nothing
            os._exit(9)
        return output

    child = os.fork()
    if not child:
        try:
            anyio.run(work, mortal)
            os._exit(0)
        finally:
            os._exit(1)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status in (0, 9)
    return status == 9


def afresh(folder):
    """Counts from 1, and each time puts a folder back as it was."""
    saved = shutil.copytree(folder, f"{folder}.saved")
    for number in itertools.count(1):
        yield number
        shutil.rmtree(folder)
        shutil.copytree(saved, folder)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("theirs", [{"b": ""}, {"f": "theirs\n"}], ids=["clean", "conflict"])
def test_a_death_after_any_command_of_a_merge(repo, run, tmp_path, theirs):
    tree = run.tree(f="ours\n")
    before = commit(repo, **theirs)
    request = Merge(str(tree), "The work", "touch litter")
    for commands in afresh(tmp_path):
        if not die_after(commands, lambda mortal: run.trees.merge(mortal, repo, request, "merged")):
            break
        assert git(repo, "status", "--porcelain") == ""
        again = run.resumed()
        result = again.merge(tree, request.check)
        if "f" in theirs:
            assert (result.status, (tree / "f").read_text().count("<<<<<<<")) == ("conflict", 1)
            put(tree, f="both\n")
            result = again.merge(tree)
        assert (result.status, result.files, git(repo, "rev-parse", "HEAD^")) == ("merged", ["f"], before)
    assert commands > 3


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_death_after_any_command_of_closing(run, tmp_path):
    tree = run.tree(a="work")
    for commands in afresh(tmp_path):
        if not die_after(commands, run.trees.close):
            break
        again = run.resumed()
        assert (tree / "a").read_text() == git(run.repository, "show", f"{again.close()[0].branch}:a") == "work"
    assert commands > 3


def test_a_git_that_is_killed_while_it_writes_the_checkout(repo, run, tmp_path):
    commit(repo, **{".gitattributes": "z filter=deadly"})
    tree, flag = run.tree(a="1", f="2", z="3"), tmp_path / "once"
    flag.touch()
    # The filter's parent is the git that has just written `a` and `f`.
    git(repo, "config", "filter.deadly.smudge", f"if rm {flag} 2>/dev/null; then kill -9 $PPID; fi; cat")
    assert run.merge(tree).status == "merged"
    assert (flag.exists(), git(repo, "status", "--porcelain"), (repo / "z").read_text()) == (False, "", "3")


def test_a_conflict_that_is_left_keeps_the_lanes_own_work_without_markers(repo, run):
    left, tried = run.tree(f="ours\n"), run.tree(f="ours\n")
    commit(repo, f="theirs\n")
    assert run.merge(left).status == run.merge(tried).status == "conflict"
    put(tried, notes="half-way")
    assert [git(repo, "show", f"{each.branch}:f") for each in run.close()] == ["ours", "ours"]
    assert branches(repo) == ["main", "theta-run/1", "theta-run/2", "theta-run/2-half-mended"]
    assert run.resumed().merge(left).status == "conflict"


def test_an_agents_own_branch_and_stash_are_named_and_kept(repo, run):
    put(repo, f="the person's\n")
    git(repo, "stash")
    tree = run.tree()
    assert git(tree, "stash", "list") == ""
    git(tree, "switch", "-c", "fix/it")
    commit(tree, a="work")
    git(tree, "switch", "-")
    put(tree, f="stashed\n")
    git(tree, "stash")
    empty = run.merge(tree)
    assert (empty.status, empty.files) == ("empty", ["a", "f"]) and "theta-run/1-fix-it" in empty.output
    run.close()
    assert [git(repo, "show", f"theta-run/1-{name}") for name in ("fix-it:a", "stash-0:f")] == ["work", "stashed"]
    assert len(git(repo, "stash", "list").splitlines()) == 1


def test_a_merge_that_fails_half_way_leaves_the_checkout_as_it_was(repo, run):
    commit(repo, **{".gitattributes": "m filter=x", "a": "old", "gone": "old", "m": "old", "z": "old"})
    tree = run.tree(a="new", m="new", z="new", **{"b/new": ""})
    (tree / "gone").unlink()
    for setting in ("clean=cat", "smudge=false", "required=true"):
        git(repo, "config", *f"filter.x.{setting}".split("="))
    put(repo, f="the person's\n")
    with pytest.raises(TreeError, match="could not be advanced"):
        run.merge(tree)
    assert (git(repo, "status", "--porcelain"), (repo / "b").exists()) == ("M f", False)


def test_a_merge_waits_for_the_index(repo, run, monkeypatch):
    tree, lock, sleep = run.tree(a=""), repo / ".git/index.lock", anyio.sleep
    lock.touch()

    async def unlock(seconds):
        lock.unlink(missing_ok=True)
        await sleep(0)

    monkeypatch.setattr(anyio, "sleep", unlock)
    assert run.merge(tree).status == "merged"
