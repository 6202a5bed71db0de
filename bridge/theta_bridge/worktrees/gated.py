"""Runs processes inside Pi, where its guards see each one."""

from __future__ import annotations

from theta_interp.effects.tools import Output

from ..engine.backend import BackendError, Command, Conversation
from .confining import SandboxPool, sandbox_for
from .git import Process, TreeError


async def run_gated(conversation: Conversation, process: Process, pool: SandboxPool | None = None) -> Output:
    callers = conversation.workplace.sandbox
    try:
        async with sandbox_for(process, callers.policy if callers else None, pool) as sandbox:
            command = Command(process.words, process.cwd, process.stdin, process.env, process.timeout, sandbox=sandbox)
            return await conversation.run(command, is_read=process.is_shown)
    except BackendError as error:
        raise TreeError(str(error)) from None
