"""The `exec` tool."""

from __future__ import annotations

import shlex
from pathlib import Path

import anyio

from theta_interp.host import Fields
from theta_interp.source import reason_of

from ....pi import Pi
from ....pi.conversations import Conversation

MAX_OUTPUT_BYTES = 64 * 1024 * 1024
_BYPASS = (
    "Pi's `bash` is switched off or replaced, perhaps by a sandbox, which `exec` would bypass; "
    "call `bash` instead, or set `theta.localExec` to true"
)


async def execute(pi: Pi, conversation: Conversation, cwd: Path, request: Fields, is_allowed: bool) -> Fields:
    """`is_allowed` is the setting `theta.localExec`."""
    command, timeout = request["command"], request.get("timeout")
    if not command or (timeout is not None and timeout <= 0):
        reason = "`timeout` must be more than 0 seconds" if command else "`command` is empty"
        return {"error": reason, "cause": "validation"}

    if not (is_allowed or await pi.tools.is_own("bash")):
        return {"error": _BYPASS}
    # Extensions that guard `bash` see the command as a line for the shell, and may block or rewrite it.
    line = command if isinstance(command, str) else shlex.join(command)
    verdict = await conversation.permit_tool("bash", {"command": line, **({"timeout": timeout} if timeout else {})})
    if verdict.get("block"):
        return {"error": verdict.get("reason") or "an extension blocked the command"}
    if verdict["args"].get("command") != line:
        command = str(verdict["args"].get("command"))

    stdout, stderr, variables = bytearray(), bytearray(), await conversation.variables()

    def keep(output: bytearray, chunk: bytes) -> None:
        output += chunk
        if len(stdout) + len(stderr) > MAX_OUTPUT_BYTES:
            running.cancel()

    try:
        with anyio.move_on_after(timeout) as running:
            stdin = request.get("stdin", "").encode(errors="replace")
            sinks = (lambda chunk: keep(stdout, chunk)), (lambda chunk: keep(stderr, chunk))
            status = await pi.processes.run(command, cwd, *sinks, stdin=stdin, variables=variables)
    except OSError as error:
        return {"error": f"cannot run {error.filename or 'the command'}: {reason_of(error)}"}
    except ValueError:
        return {"error": "a command cannot hold NUL or half of a surrogate pair", "cause": "validation"}
    if len(stdout) + len(stderr) > MAX_OUTPUT_BYTES:
        return {"error": f"the command wrote more than {MAX_OUTPUT_BYTES >> 20} MB; send its output to a file"}
    if running.cancelled_caught:
        return {"error": f"the command did not end in {timeout} s", "cause": "timeout"}
    texts = {"stdout": stdout.decode(errors="replace"), "stderr": stderr.decode(errors="replace")}
    return {"value": {"code": status if status >= 0 else 128 - status, **texts}}  # a signal, as shells give it
