"""The rules that say which of Pi's tools a theta may use. node-shim/agent/gate.ts supplies the facts."""

from __future__ import annotations

import re
import shlex
from pathlib import Path
from typing import Any

import msgspec

from ..sandbox import Sandbox
from .link import JsonObject, Session
from .paths import resolve

FILE_TOOLS = ("read", "write", "edit", "grep", "find", "ls")
# Pi starts with these four on, so one that is not active is switched off. Each of the others goes with one of them.
_GOES_WITH = {name: name for name in ("read", "bash", "edit", "write")}
_GOES_WITH |= {"grep": "read", "find": "read", "ls": "read", "powershell": "bash"}
_ONLY_USE_OTHERS = ("codemode", "tool_search")  # if they are Pi's own
_OF_MCP = re.compile(r"mcp(_.*)?")
_BYPASS = (
    "Pi's `bash` is switched off or replaced, perhaps by a sandbox, which this command would bypass; "
    "call `bash` instead, or set `theta.localExec` to true and run /reload"
)


class _Tool(msgspec.Struct, rename="camel"):
    is_own: bool  # Pi has a tool of this name
    is_replaced: bool  # and another extension has put its own in that one's place
    source: str | None = None
    exposure: str | None = None


class _Facts(msgspec.Struct, rename="camel"):
    tools: dict[str, _Tool]
    active: list[str]
    settings: list[dict[str, Any]]  # the person's and the project's, as Pi last read them
    is_reviewed: bool  # whether any extension has a `tool_result` hook


class Guards:
    """What the person has told Pi, at one moment."""

    def __init__(self, facts: JsonObject, session: Session) -> None:
        self._facts, self._session = msgspec.convert(facts, _Facts), session
        self.is_reviewed = self._facts.is_reviewed

    def refusal(self, name: str) -> str | None:
        """Why a tool is out of reach, if it is."""
        tool = self._facts.tools.get(name)
        if tool is None or tool.exposure == "hidden":
            return f"Pi has no tool {name}, or it is excluded"
        return f"Pi's tool {name} is switched off" if self._is_switched_off(name) else None

    def refusal_in(self, name: str, cwd: Path, sandbox: Sandbox | None) -> str | None:
        """Why a tool cannot work in a folder or a sandbox, if it cannot."""
        if reason := self.refusal(name):
            return reason
        if sandbox and sandbox.policy.allows_tool(name):
            return None
        if sandbox and not self._can_be_confined(name):
            kind = "an extension has replaced it" if self.is_replaced(name) else "it is not one of Pi's own"
            return (
                f"The tool {name} cannot be held to the sandbox, since {kind}. "
                f'The program can allow it with sandbox: {{ tools: ["{name}"] }}'
            )
        if cwd != self._session.cwd and _OF_MCP.fullmatch(name):
            return (
                f"The tool {name} would work in {self._session.cwd}, where its server runs, and not in {cwd}. "
                f'The program can allow it with sandbox: {{ tools: ["{name}"] }}, or with sandbox: false'
            )
        return None

    def command_refusal(self, is_local_allowed: bool) -> str | None:
        """Why no command may be started beside Pi's `bash`, if none may."""
        # The setting must have been there when Pi read the files too, or a model could write its way out of a sandbox.
        sections = (settings.get(key) for settings in self._facts.settings for key in ("theta", "looms"))
        if is_local_allowed and any(isinstance(each, dict) and each.get("localExec") for each in sections):
            return None
        return _BYPASS if self.refusal("bash") or self.is_replaced("bash") else None

    def may_be_offered(self, name: str) -> bool:
        """Whether a run of the person's may be given a tool. An extension's that is not active stays so."""
        tool = self._facts.tools.get(name)
        return name in self._facts.active or bool(tool and tool.is_own and not self.refusal(name))

    def is_replaced(self, name: str) -> bool:
        return name in self._facts.tools and self._facts.tools[name].is_replaced

    def is_plain(self, name: str) -> bool:
        """Whether a tool is within reach and Pi's own, and no extension reads its results."""
        return not (self.refusal(name) or self.is_reviewed or self.is_replaced(name)) and self._facts.tools[name].is_own

    def _can_be_confined(self, name: str) -> bool:
        if name in _ONLY_USE_OTHERS:
            return self._facts.tools[name].source == "builtin"
        return name in (*FILE_TOOLS, "bash") and not self.is_replaced(name)

    def _is_switched_off(self, name: str) -> bool:
        active = self._facts.active
        if name in active:
            return False
        chosen = [entry for settings in self._facts.settings for entry in settings.get("defaultTools") or ()]
        if name in self._session.removed_tools or f"-{name}" in chosen:
            return True
        if name not in _GOES_WITH:
            return False
        # Beside a sandbox's `read`, Pi's own `grep` would search the host.
        main = _GOES_WITH[name]
        return main not in active or (self.is_replaced(main) and not self.is_replaced(name))


def moved_to(cwd: Path, name: str, arguments: object) -> JsonObject | None:
    """The arguments with which a replaced tool works in `cwd`. Most are bound to the folder where Pi started."""
    if not isinstance(arguments, dict):
        return None
    command, path = arguments.get("command"), arguments.get("path", "." if name in ("grep", "find", "ls") else None)
    if name == "bash" and isinstance(command, str):
        return {**arguments, "command": f"cd {shlex.quote(str(cwd))} || exit\n{command}"}
    if name in FILE_TOOLS and isinstance(path, str):
        return {**arguments, "path": str(resolve(path, cwd))}
    return None
