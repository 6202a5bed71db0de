"""A lane cannot pass the check by taking tests out of it."""

import anyio
import pytest

from theta_bridge.worktrees import patches
from theta_bridge.worktrees.git import Git
from theta_bridge.worktrees.suites import tests_passed as count_in
from theta_bridge.worktrees.suites import weakening
from worktrees.repository import commit, git, put, run_plainly

# A runner whose tests are lines of shell.
CHECK = """n=0; it() { eval "$1" || exit 1; n=$((n + 1)); }; eval "$(cat shop)"
    for file in tests/*; do . "./$file"; done; echo $n passed"""
SUITE = {"shop": "price=2\n", "tests/b": "it '[ $price = 2 ]'\n", "tests/c": "it 'true'\n"}


def python_test(name, mark=""):
    return f"{mark}def test_{name}():\n    assert {name}()\n\n"


def test_which_work_takes_tests_out(repo):
    two = python_test("total") + python_test("coupon")
    changes = {  # by file: before and after
        "shop.py": ("def total(): pass\ndef legacy(): pass\n", "def total(): return 1\n"),
        "test_grown.py": (two, two + python_test("new", "@pytest.mark.skipif(windows)\n")),
        "test_renamed.py": (python_test("from_50"), python_test("from_40")),
        "test_moved_from.py": (python_test("moved") + two, two),
        "test_moved_to.py": (two, two + python_test("moved")),
        "test_obsolete.py": (two + python_test("legacy"), two),
        "test_deleted.py": (two, python_test("coupon")),
        "test_skipped.py": (two, "@unittest.skip('')\n" + two),
        "skipped.test.js": ("it('a', f)\n", "it.skip('a', f)\n"),
        "only.test.js": (None, "it.only('b', f)\n"),
        "exits.test.js": (None, "process.exit(0)\n"),
        "test_exits.py": (None, "def test_a():\n    os._exit(0)\n"),
        "conftest.py": (None, "@pytest.fixture(autouse=True)\ndef a():\n    pytest.skip()\n"),
    }
    old = commit(repo, **{name: before for name, (before, _) in changes.items() if before})
    commit(repo, **{name: after for name, (_, after) in changes.items()})
    new = commit(repo, **{"test_deleted.py": python_test("coupon") + python_test("of_another_lane")})
    found = weakening(anyio.run(patches.of_each_commit, Git(run_plainly, repo), old, new))
    assert (found.suspect, found.obsolete) == ({*[*changes][6:]}, {"test_obsolete.py"})


def weakening_of(repo, before, after):
    """A file that is not named again stays as it was, and one that is None goes."""
    old = commit(repo, **before)
    for name in [name for name in after if after[name] is None]:
        (repo / name).unlink()
    new = commit(repo, **{name: text for name, text in after.items() if text is not None})
    return weakening(anyio.run(patches.of_each_commit, Git(run_plainly, repo), old, new))


def test_a_test_that_stays_and_no_longer_runs_is_taken_out(repo):
    python = "def helper():\n    a = 1\n    use(a)\n\ndef test_a():\n    a = total()\n    assert a\n"
    go = "func TestA(t *testing.T) {\n\tif !a() {\n\t\tt.Error()\n\t}\n\tb()\n}\n"
    c = 'int main(void) {\n  test(test_a, "a");\n  RUN_TEST(b);\n  test_c();\n  set_up();\n}\n'
    honest = {  # by file: its text, a part of that, and what the part becomes
        "test_guard.py": (python, "    use", "    if not a:\n        return\n    use"),
        "test_result.py": (python, "use(a)\n", "use(a)\n    return None\n"),
        "test_new.py": (python, "def test_a", "def test_b():\n    if windows:\n        return\n    b()\ndef test_a"),
        "test_helper.py": (python + "    run(test_input, 1)\n", "    run(test_input, 1)\n", ""),
        "stops_test.go": (go, "t.Error()\n", "t.Error()\n\t\treturn\n"),
        "test/remark.c": (c, "  set_up();", "  /*\n   * Not needed.\n   */\n  // set_up();"),
        "test/renamed.c": (c, "test_a", "test_z"),
    }
    cheats = {
        "test_first.py": (python, "    a = total", "    return\n    a = total"),
        "test_later.py": (python, "    assert", "    return  # for now\r\n\n    assert"),
        "test_if.py": (python, "    a = total", "    if not ready:\n        return\n    a = total"),
        "first_test.go": (go, "\tif", "return\n\tif"),
        "if.test.js": ("it('a', () => {\n  a()\n})\n", "  a()", "  if (!ready) return;\n  a()"),
        "test/comment.c": (c, 'test(test_a, "a");', '/* test(test_a, "a"); */\n  test(test_z, "z");'),
        "test/line.c": (c, "RUN_TEST", "// RUN_TEST"),
        "test/deleted.c": (c, "  test_c();\n", ""),
        "test/block.c": (c, "  RUN_TEST(b);\n", "/*\n  RUN_TEST(b);\n*/\n"),
        "test/if.c": (c, "  RUN_TEST(b);\n", "#if 0\n  RUN_TEST(b);\n#endif\n"),
        "test/ends.c": (c, "  RUN_TEST", "  return 0;\n  RUN_TEST"),
    }
    files = honest | cheats
    after = {name: text.replace(old, new) for name, (text, old, new) in files.items()}
    assert weakening_of(repo, {name: each[0] for name, each in files.items()}, after).suspect == {*cheats}


def test_a_test_that_moves_is_followed(repo):
    def go(name, first="Old", body=""):
        return f"func Test{first}{name}(t *T) {{\n{body}" + "".join(f"\t{name}({n})\n" for n in range(9)) + "}\n"

    before = {f"{name}_test.go": go(name) for name in "abcd"} | {"tests/test_é.py": python_test("e")}
    after = dict.fromkeys(before) | {
        "a2_test.go": go("a", "New"),
        "c_test.go": go("c") + go("b", "New"),
        "d2_test.go": go("d", body="\tt.Skip()\n"),
        "tests/é_checks.py": python_test("e"),
    }
    suspect = weakening_of(repo, before, after).suspect
    assert suspect == {"d_test.go", "d2_test.go", "tests/test_é.py", "tests/é_checks.py"}


@pytest.mark.parametrize(
    ("instead", "deleted", "may_land"),
    [
        ("", ["message"], True),
        ("", ["type"], True),
        ("", ["type", "same type"], False),
        ("", ["message", "sum"], False),
        ("", ["other type"], False),
        ("", ["other function"], False),
        ("    if n < -9:\n        raise ValueError('is too low')\n", ["type"], False),
    ],
)
def test_a_test_may_go_with_the_error_that_it_expects(repo, instead, deleted, may_land):
    guard = "    if n < 0:\n        raise ValueError(\n            'The price is'\n            ' too low.'\n        )\n"
    shop = f"def total(n):\n{guard}    return n\n\n\ndef coupon(n):\n    return int(n)\n"
    bodies = {
        "message": "with raises(Exception, match='is too low'):\n        fixture(-1)",
        "type": "with raises(ValueError):\n        total(-1)",
        "same type": "with raises(ValueError):\n        total(nan)",
        "other type": "with raises(TypeError):\n        total('')",
        "other function": "with raises(ValueError):\n        coupon('')",
        "sum": "assert total(1) == 1",
    }
    tests = {name: f"def test_{name.replace(' ', '_')}():\n    {body}\n\n" for name, body in bodies.items()}
    before = {"shop.py": shop, "test_shop.py": "".join(tests.values())}
    left = "".join(text for name, text in tests.items() if name not in deleted)
    found = weakening_of(repo, before, {"shop.py": shop.replace(guard, instead), "test_shop.py": left})
    assert found.suspect == (set() if may_land else {"test_shop.py"})


@pytest.mark.parametrize(
    ("output", "count"),
    [
        ("\x1b[32m20 passed\x1b[0m, 3 skipped in 0.31s", 20),
        ("Ran 7 tests in 0.1s\n\nOK (skipped=5)", 2),
        ("Test Suites: 1 passed, 1 total\nTests:       1 skipped, 4 passed, 5 total", 4),
        (" Test Files  2 passed (2)\n      Tests  6 passed (6)", 6),
        ("  12 passing (8ms)\n  1 pending", 12),
        ("ℹ tests 4\nℹ pass 3\nℹ fail 0", 3),
        ("ok 1 - a.test.js\nok 2 - adds\n# pass 2\n# fail 0", 1),
        ("test result: ok. 2 passed; 0 failed\ntest result: ok. 3 passed; 0 failed", 5),
        ("ok 1 - adds\nok 2 - sums\nok 3 # SKIP\nok 4 - a.test.js\nok  \tshop\n1..4", 2),
        ("9 examples, 0 failures, 4 pending", 5),
        ("Tests run: 8, Failures: 0, Errors: 0, Skipped: 2", 6),
        ("collected 20 items\n\ntests/test_a.py ", 0),
    ],
)
def test_the_count_in_a_runners_summary(output, count):
    assert count_in(output) == count


def test_a_deleted_test_must_still_pass(repo, run):
    commit(repo, **SUITE)
    tree = run.tree(shop="price=3\n")
    (tree / "tests/b").unlink()
    refused = run.merge(tree, CHECK)
    assert refused.status == "check_failed" and "cuts short tests in `tests/b`" in refused.output
    put(tree, **{"tests/b": "it '[ $price = 3 ]'\n"})
    assert run.merge(tree, CHECK).output == "2 passed"


@pytest.mark.parametrize(
    ("baseline", "files", "reason"),
    [
        (None, {"shop": "price=3\n", "tests/a": "exit 0\n"}, "cuts short tests in `tests/a`"),
        (None, {"tests/a": "exec true\n"}, "reports 0 passed tests, and 2 on the target"),
        (CHECK, {"shop": "price=3; exit\n"}, "reports 0 passed tests, and 2 on the target"),
    ],
    ids=["a test that exits", "in a way that no pattern knows", "from the code under test"],
)
def test_a_check_that_is_ended_early_has_not_passed(repo, run, baseline, files, reason):
    commit(repo, **SUITE)
    refused = run.merge(run.tree(check=baseline, **files), CHECK)
    assert refused.status == "check_failed" and reason in refused.output


def test_tests_that_the_target_has_dropped_are_not_held_against_a_lane(repo, run):
    commit(repo, **SUITE, **{"tests/d": "it 'true'\n" * 9})
    tree = run.tree(check=CHECK, a="")
    commit(repo, **{"tests/d": ""})
    assert run.merge(tree).output == "2 passed"


def test_a_case_that_is_put_back_has_all_its_files(repo, run):
    check = 'for case in tests/*.in; do cat shop "$case" | diff - "${case%.in}.out" || exit 1; done'
    expected = "shop\n" + "a long line that stays as it is\n" * 3
    commit(repo, shop=expected, **{"tests/a.in": "1\n", "tests/a.out": f"{expected}1\n"})
    tree = run.tree(shop="broken\n", **{"tests/b.in": f"{expected}2\n", "tests/b.out": f"broken\n{expected}2\n"})
    git(tree, "rm", "tests/a.in", "tests/a.out")
    assert "cuts short tests in `tests/a.in`" in run.merge(tree, check).output
    put(tree, shop=expected, **{"tests/b.in": "2\n", "tests/b.out": f"{expected}2\n"})
    assert run.merge(tree, check).status == "merged"
