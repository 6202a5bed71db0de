"""Chooses the sandbox of a process that makes, checks or merges a tree."""

from __future__ import annotations

from dataclasses import replace

from theta_interp.packages import agent_dir

from ..sandbox import Policy, Sandbox, is_available
from ..sandbox.credentials import env_files_in
from ..sandbox.policy import real
from .git import Process


def sandbox_for(process: Process, caller: Policy | None) -> Sandbox:
    """In a tree, a process has that tree and what its `caller` was granted. Our own git elsewhere is not confined."""
    access, policy = process.access, caller or Policy()
    if access is None or policy.is_waived or not (process.is_programs or is_available()):
        return Sandbox(Policy(is_waived=True), agent_dir())
    policy = replace(policy, folder=real(access.root), tree=access)
    is_setup = process.is_programs and process.words[0] != "git" and not access.hidden
    if is_setup:  # which may copy them into the tree
        policy = replace(policy, read=(*policy.read, *map(real, env_files_in(access.origin))))
    return Sandbox(policy, agent_dir())
