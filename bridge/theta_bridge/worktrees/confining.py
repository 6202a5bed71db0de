"""Chooses the sandbox of a process that makes, checks or merges a tree."""

from __future__ import annotations

import os
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from dataclasses import replace

from theta_interp.packages import agent_dir

from ..sandbox import Policy, Sandbox, is_available
from ..sandbox.credentials import credentials_of
from ..sandbox.policy import real
from .git import Process

_MOST_IDLE = 16  # each is two small processes


class SandboxPool:
    """Lets our own git commands in one tree share a sandbox, which takes longer to make than they take to run."""

    def __init__(self) -> None:
        self._idle: dict[tuple[Policy, int | None], Sandbox] = {}  # by policy and the tree's inode, the oldest first
        self._most = _MOST_IDLE

    @asynccontextmanager
    async def lend(self, policy: Policy) -> AsyncIterator[Sandbox]:
        key = policy, _inode_of(policy)
        sandbox = self._idle.pop(key, None) or Sandbox(policy, agent_dir())
        try:
            yield sandbox
        finally:
            if self._idle.setdefault(key, sandbox) is not sandbox:
                await sandbox.aclose()
            await self.trim()

    async def trim(self) -> None:
        """Ends the sandboxes of trees that have gone, and the oldest if there are too many."""
        kept = [key for key in reversed(self._idle) if key[1] and key[1] == _inode_of(key[0])][: self._most]
        for sandbox in [self._idle.pop(key) for key in [*self._idle] if key not in kept]:
            await sandbox.aclose()

    async def aclose(self) -> None:
        self._most = 0
        await self.trim()


def sandbox_for(
    process: Process, caller: Policy | None, pool: SandboxPool | None = None
) -> AbstractAsyncContextManager[Sandbox]:
    """The sandbox of one process. What a check, a hook or `setup` has left running ends with it."""
    policy = _policy_for(process, caller or Policy())
    return pool.lend(policy) if pool and policy.folder and not process.is_programs else Sandbox(policy, agent_dir())


def _inode_of(policy: Policy) -> int | None:
    """Tells a tree from a later one at the same path, which its sandbox could not write."""
    with suppress(OSError):
        return os.stat(policy.folder or "").st_ino
    return None


def _policy_for(process: Process, caller: Policy) -> Policy:
    """In a tree, a process has that tree and what its caller was granted. Our own git elsewhere is not confined."""
    access = process.access
    if access is None or caller.is_waived or not (process.is_programs or is_available()):
        return Policy(is_waived=True)
    is_setup = process.is_programs and process.words[0] != "git" and not access.hidden
    # It may copy these into the tree.
    private = [path for path in credentials_of(access.origin) if "/.git/" not in path] if is_setup else []
    return replace(caller, folder=real(access.root), tree=access, read=(*caller.read, *map(real, private)))
