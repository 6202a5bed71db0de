"""Pi gives a command that it does not know to the model. This stops those that were meant for a theta."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path

from theta_bridge.pi import Pi
from theta_bridge.pi.link import JsonObject
from theta_interp import codes
from theta_interp.diagnostics import Diagnostic
from theta_interp.source import PROGRAM_SUFFIXES

from . import notes

_ANY = "*"
_UNTRUSTED = "Pi does not trust this project; use /trust, or `pi --approve`"


class UnknownCommands:
    def __init__(self, pi: Pi) -> None:
        self._pi = pi
        self._reasons: dict[str, str] = {}  # by the command's name
        self._is_listening = False

    def expect(self, problems: Iterable[Diagnostic]) -> None:
        """`problems` are those of discovery. Without any, no prompt has to wait for Python."""
        session = self._pi.session
        withheld = session.cwd.glob(".pi/theta/*.theta") if session.trust == "no" else ()
        self._reasons = {path.stem: _UNTRUSTED for path in withheld}
        for problem in problems:
            path = problem.span.source.path
            if path.suffix.lower() in PROGRAM_SUFFIXES:
                self._reasons[path.stem] = problem.message
            elif problem.code == codes.MISSING_SOURCE.name and not session.has_ui:
                self._reasons[_ANY] = f"there is no such command, and {path} does not exist"
        if self._reasons and not self._is_listening:
            self._is_listening = True
            self._pi.events.on("input", self._intercept)

    async def _intercept(self, event: JsonObject, _: Path) -> JsonObject | None:
        command = re.match(r"/([\w.-]+)(\s|$)", event["text"])
        if not command or event["source"] == "extension":
            return None
        name = command[1]
        reason = self._reasons.get(name) or self._reasons.get(_ANY)
        if not reason or any(other["name"] == name for other in (await self._pi.environment())["commands"]):
            return None
        notes.fail(self._pi, f"theta /{name} did not run: {reason}")
        return {"action": "handled"}
