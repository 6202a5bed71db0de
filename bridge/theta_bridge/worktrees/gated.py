"""Runs processes inside Pi, where its guards see each one."""

from __future__ import annotations

from theta_interp.effects.tools import Output

from ..pi import Pi, PiError
from ..pi.conversations import Conversation
from ..pi.gate import Command
from .git import Process, TreeError


async def run_gated(pi: Pi, conversation: Conversation, process: Process) -> Output:
    command = Command(process.words, process.cwd, process.stdin, process.env)
    try:
        return await pi.gate.output(command, conversation, is_read=process.is_shown)
    except PiError as error:
        raise TreeError(str(error)) from None
