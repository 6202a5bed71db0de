"""A lane that mends its work cannot undo what others have landed meanwhile."""

import re

import anyio

from theta_bridge.worktrees.git import Git
from theta_bridge.worktrees.records import Update
from theta_bridge.worktrees.undoing import abandoned, undone
from worktrees.repository import commit, git, put, run_plainly

# By file: the base, the target's version, the lane's, the mended one, and what that undoes. A space parts the lines.
MENDS = {
    "both sides": ("a z", "a one z", "a two z", "a one two z", []),
    "both sides, the lane's first": ("a old z", "a one z", "a two=old z", "a two=old one z", []),
    "rewritten": ("a old z", "a one z", "a two z", "a both z", []),
    "the target's side": ("a old z", "a one z", "a two z", "a one z more", []),
    "a side that has the other": ("f(a)", "f(a,b)", "f(a,b,c)", "f(a,b,c)", []),
    "moved": ("a b c d e", "a here b c d e", "a two b c d e", "a two b c d e here", []),
    "own side": ("a z", "a gone z", "a two z", "a two z", ["- gone"]),
    'own side, in "é"\r': ("a>b", "a>=b", "a>b+1", "a>b+1\r", ["- a>=b"]),
    "own side, and an edit elsewhere": ("a b c d", "gone b c d", "two b c d", "two b c new", ["- gone"]),
    "own side, and a remark": ("a", "a l1 l2 l3 l4 l5", "a two", "a two #ok", [f"- l{n}" for n in range(1, 6)]),
    "a change that was in no conflict": ("a b c d", "one b c late", "two b c d", "both b c d", ["- late"]),
    "a deletion taken back": ("a bug z", "a z", "a bug two z", "a bug two z", ["+ bug"]),
    "a removed argument taken back": ("g(a,b)", "g(a)", "g(a,b,c)", "g(a,b,c)", ["- g(a)"]),
}


def test_which_mends_undo_the_targets_changes(repo):
    def files(column):
        return {name: versions[column].replace(" ", "\n") + "\n" for name, versions in MENDS.items()}

    base, target, own, _ = (commit(repo, **files(column)) for column in range(4))
    found = anyio.run(undone, Git(run_plainly, repo), [Update(base, own)], target)
    assert found == {name: versions[4] for name, versions in MENDS.items() if versions[4]}


def test_which_mends_drop_the_lanes_own_side(repo):
    mends = {name: (*versions[:4], []) for name, versions in MENDS.items()} | {
        "the target's side": ("a old z", "a one z", "a two z", "a one z more", ["- two"]),
        "a target that has the lane's side": ("f(a)", "f(a,b,c)", "f(a,b)", "f(a,b,c)", []),
        "own lines in no conflict": ("a b c d", "one b c d", "two b c d debug", "one two b c d", []),
        "an own deletion": ("a bug z", "a bug one z", "a z", "a bug one z", ["+ bug"]),
    }

    def files(column):
        return {name: versions[column].replace(" ", "\n") + "\n" for name, versions in mends.items()}

    base, target, own, _ = (commit(repo, **files(column)) for column in range(4))
    found = anyio.run(abandoned, Git(run_plainly, repo), Update(base, own), target)
    assert found == {name: versions[4] for name, versions in mends.items() if versions[4]}


def test_keeping_only_the_targets_side_is_a_conflict_until_the_lane_calls_its_own_superseded(repo, run):
    first, second = run.tree(f="one\n"), run.tree(f="two\n", changes="Add two\n")
    run.merge(first)
    assert run.merge(second).status == "conflict"
    git(second, "checkout", "--theirs", "f")
    assert run.merge(second).status == "conflict"
    refused = run.merge(second)
    assert (refused.status, refused.files) == ("conflict", ["f"]) and "these lines:\n- two\n" in refused.output
    git(second, *re.findall("`git (branch .*?)`", refused.output)[0].split())
    assert run.merge(second).files == ["changes"]
    assert git(repo, "show", "theta-run/2-superseded:f") == "two" and "2-superseded" in run.warnings[0]


def test_keeping_only_the_lanes_side_is_a_conflict_also_in_a_retry(repo, run):
    first, second = run.tree(f="one\n"), run.tree(f="two\n")
    run.merge(first)
    assert run.merge(second).status == "conflict"
    assert git(second, "show", "main:f") == "one"
    git(second, "checkout", "--ours", "f")
    commit(repo, later="")
    refused = run.merge(second)
    assert (refused.status, refused.files) == ("conflict", ["f"]) and "these lines:\n- one\n" in refused.output
    run.close()
    again = run.resumed()
    assert (again.merge(second).status, (repo / "f").read_text()) == ("conflict", "one\n")
    put(second, f="one\ntwo\n")
    assert again.merge(second).status == "merged"
    put(second, f="two\n")  # what has landed is the lane's own to change
    assert again.merge(second, step="later").status == "merged"


def test_a_failed_check_cannot_be_mended_by_taking_out_the_other_lanes_work(repo, run):
    first, second, check = run.tree(a="theirs\n"), run.tree(b="ours\n"), "test ! -e a || test ! -e b"
    run.merge(first)
    assert run.merge(second, check).status == "check_failed"
    (second / "a").unlink()
    refused = run.merge(second, check)
    assert (refused.status, refused.files) == ("conflict", ["a"])
