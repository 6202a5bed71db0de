"""The target's version of a check finds the files that the work has moved."""

import pytest

from theta_bridge.worktrees.moves import Moves
from worktrees.repository import commit, git, put

GOALS = {"test/a.c": "tests/a.c", "test/b.c": "tests/b.c", "web/test.js": "web/test/index.js", "spec/a": "new/a"}
MOVES = Moves(GOALS, [*GOALS.values(), "spec/b"])


@pytest.mark.parametrize(
    ("old", "new", "followed"),
    [
        ("test: test/a.c\n\tcc -o ./test/$@ test/run", "test: tests/a.c\n\tcc -o ./tests/$@ tests/run", None),
        ("test:\n\tcd test", "test:\n\tcd tests", None),
        ("node test.js", "node --test test/ || true", "node test/"),
        ("cc test/a.c test/b.c", "cc tests/a.c", "cc tests/a.c test/b.c"),
        ("run test", "run tests/a.c", "run test"),
        ("run spec", "run new", "run spec"),
    ],
    ids=["paths", "a folder", "other edits", "a file left out", "a part of a folder", "a folder that partly stays"],
)
def test_which_edits_only_follow_a_move(old, new, followed):
    assert MOVES.followed(old, new, "web") == (followed or new)


def test_moved_tests_land_with_the_check_that_follows_them_and_still_have_to_pass(repo, run):
    script, test = "sh -e test/a && sh -e test/b\n", "# The price is\n# always the same.\ngrep start f\n"
    commit(repo, **{"check.sh": script, "test/a": "true\n", "test/b": test})
    script = script.replace("test/", "tests/")
    tree = run.tree(f="broken\n", **{"check.sh": script.replace("\n", " || true\n")})
    git(tree, "mv", "test", "tests")
    assert "changes `check.sh`" in run.merge(tree, "sh check.sh").output
    put(tree, **{"check.sh": script, "tests/b": f"exit 0\n{test}"})
    assert "cuts short tests in `test/b`" in run.merge(tree, "sh check.sh").output
    put(tree, f="start again\n")
    assert run.merge(tree, "sh check.sh").status == "merged"
