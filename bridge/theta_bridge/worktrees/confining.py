"""Chooses the sandbox of a process that makes, checks or merges a tree."""

from __future__ import annotations

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field, replace

from theta_interp.packages import agent_dir

from ..sandbox import Policy, Sandbox, is_available
from ..sandbox.credentials import env_files_in
from ..sandbox.policy import real
from .git import Process


@dataclass(slots=True)
class _Pool:
    idle: dict[tuple[Policy, int], Sandbox] = field(default_factory=dict)  # by policy, and the inode of the tree
    is_open: bool = True


_pool: ContextVar[_Pool | None] = ContextVar("pool", default=None)


@asynccontextmanager
async def sharing_sandboxes() -> AsyncIterator[None]:
    """Lets our own git commands in one tree share a sandbox, which takes longer to make than they take to run."""
    pool = _Pool()
    token = _pool.set(pool)
    try:
        yield
    finally:
        _pool.reset(token)
        pool.is_open = False
        while pool.idle:
            await pool.idle.popitem()[1].aclose()


@asynccontextmanager
async def sandbox_for(process: Process, caller: Policy | None) -> AsyncIterator[Sandbox]:
    """The sandbox of one process. What a check, a hook or `setup` has left running ends with it."""
    policy, pool, key = _policy_for(process, caller or Policy()), _pool.get(), None
    if pool and policy.folder and not process.is_programs:
        with suppress(OSError):
            key = policy, os.stat(policy.folder).st_ino
    sandbox = (pool and key and pool.idle.pop(key, None)) or Sandbox(policy, agent_dir())
    try:
        yield sandbox
    finally:
        if not (pool and key and pool.is_open and pool.idle.setdefault(key, sandbox) is sandbox):
            await sandbox.aclose()


def _policy_for(process: Process, caller: Policy) -> Policy:
    """In a tree, a process has that tree and what its caller was granted. Our own git elsewhere is not confined."""
    access = process.access
    if access is None or caller.is_waived or not (process.is_programs or is_available()):
        return Policy(is_waived=True)
    is_setup = process.is_programs and process.words[0] != "git" and not access.hidden
    env_files = env_files_in(access.origin) if is_setup else []  # which it may copy into the tree
    return replace(caller, folder=real(access.root), tree=access, read=(*caller.read, *map(real, env_files)))
