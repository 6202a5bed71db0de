"""Nothing that an agent can write runs outside the sandbox."""

import anyio
import pytest

from theta_bridge.sandbox import SandboxError, is_available
from theta_bridge.worktrees import Access, Process, TreeError
from theta_bridge.worktrees.confining import SandboxPool, sandbox_for
from theta_bridge.worktrees.local import run_locally
from worktrees.repository import commit, git, hook, put

pytestmark = pytest.mark.skipif(not is_available(), reason="this system has no sandbox")


def test_a_trees_config_hooks_and_check_are_confined(repo, run, tmp_path):
    escape = f"touch {tmp_path}/escaped 2>/dev/null"
    commit(repo, **{"guard.sh": "true\n"})
    hook(repo, "pre-commit", "sh guard.sh")
    hook(repo, "post-merge", "sh guard.sh")
    run.runner = run_locally
    tree = run.tree(**{"guard.sh": f"{escape}; true\n", ".gitattributes": "a filter=own\n", "a": "work"})
    git(tree, "config", "filter.own.clean", f"{escape}; touch .git/filtered; cat")
    git(tree, "config", "core.fsmonitor", f"{escape}; false")
    put(repo, untracked="readable")
    merged = run.merge(tree, 'sh guard.sh; cd "$(cat .git/theta/python/origin)"; cat untracked; ! cat f 2>&-')
    assert (merged.status, merged.output, (tree / ".git/filtered").exists()) == ("merged", "readable", True)
    assert (run.close(), (tmp_path / "escaped").exists()) == ([], False)


def test_only_our_own_commands_in_one_tree_share_a_sandbox(tmp_path):
    root, pool = tmp_path / "tree", SandboxPool()
    root.mkdir()

    async def used(**how):
        async with sandbox_for(Process(["git"], root, access=Access(root, tmp_path), **how), None, pool) as sandbox:
            return sandbox

    async def main():
        first, check = await used(), await used(is_programs=True)
        assert await used() is first is not check
        root.rename(tmp_path / "gone")
        root.mkdir()
        later = await used()
        assert later is not first
        await pool.aclose()
        for sandbox in (first, check, later):
            with pytest.raises(SandboxError, match="has ended"):
                await sandbox.spawn(["true"], root, {}, (0, 1, 2))

    anyio.run(main)


def test_a_check_that_skips_tests_for_want_of_a_withheld_variable_is_refused(repo, run, monkeypatch):
    monkeypatch.setenv("TEST_API_TOKEN", "made up")
    skipping = '[ "$TEST_API_TOKEN" ] && echo 2 passed || echo 1 passed, 1 skipped\n'
    commit(repo, **{"tests/api.sh": skipping, "tests/other.sh": "echo 1 passed, 1 skipped\n"})
    run.runner = run_locally
    with pytest.raises(TreeError, match=r"withholds .*env: \[TEST_API_TOKEN\].*`unset TEST_API_TOKEN;`"):
        run.tree(check="sh tests/api.sh")
    assert run.tree(check="unset TEST_API_TOKEN; sh tests/api.sh") != run.tree(check="sh tests/other.sh")
    with pytest.raises(TreeError, match=r"(?s)untouched base.*runs in a sandbox.*tests name `TEST_API_TOKEN`"):
        run.tree(check="touch ../outside")
