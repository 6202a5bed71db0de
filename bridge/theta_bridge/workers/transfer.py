"""The git commands that a caller and a worker both use to exchange files."""

from __future__ import annotations

import re
from pathlib import Path

import anyio

from theta_interp.effects.tools import Output

from ..worktrees.git import SUBMODULE_MODE, Git, Process, Runner, unquoted

FETCH = ("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-auto-gc", "--no-recurse-submodules")
PUSH = ("push", "--quiet", "--no-verify", "--no-follow-tags", "--no-signed", "--recurse-submodules=no")
HASH = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_MOST_AT_ONCE = 8


class Transfer:
    """Runs git, a few processes at a time. A command that fails raises `TreeError`."""

    def __init__(self, run: Runner) -> None:
        self._runner = run
        self._processes = anyio.Semaphore(_MOST_AT_ONCE)

    def git(self, folder: Path, **env: str) -> Git:
        return Git(self._run, folder, {"GIT_TERMINAL_PROMPT": "0", **env})

    async def _run(self, process: Process) -> Output:
        async with self._processes:
            return await self._runner(process)


async def submodules_of(git: Git, tree: str) -> list[str]:
    """The paths of submodules, and of other repositories within this one."""
    entries = await git.lines("ls-tree", "-r", "-d", tree)
    return [unquoted(entry.partition("\t")[2]) for entry in entries if entry.startswith(SUBMODULE_MODE)]


async def push_lfs(git: Git, remote: str, commit: str) -> None:
    """Uploads a commit's large files. Those of older commits may be missing here, and are not needed."""
    await git.do("-c", "lfs.allowIncompletePush=true", "lfs", "push", _for_lfs(remote), commit)


async def fetch_lfs(git: Git, remote: str, commit: str) -> None:
    await git.do("lfs", "fetch", _for_lfs(remote), commit)


def _for_lfs(remote: str) -> str:
    return Path(remote).as_uri() if remote.startswith("/") else remote
