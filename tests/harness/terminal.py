"""Pi's terminal UI, in a tmux server of its own."""

from __future__ import annotations

import re
import subprocess
from collections.abc import Mapping
from pathlib import Path
from uuid import uuid4

from .waiting import eventually

_PAUSE_SECONDS = 0.1  # each look at the screen starts a process


class TerminalPi:
    def __init__(self, argv: list[str], cwd: Path, env: Mapping[str, str], columns: int, rows: int) -> None:
        self._tmux = ["tmux", "-u", "-L", f"theta-{uuid4().hex}", "-f", "/dev/null"]
        options = ["set", "-g", "extended-keys", "on", ";", "set", "-s", "escape-time", "0", ";"]
        size = ["-x", str(columns), "-y", str(rows)]
        command = [*self._tmux, *options, "new-session", "-d", *size, "--", *argv]
        subprocess.run(command, cwd=cwd, env={**env, "TMUX": ""}, check=True)

    def wait_until_ready(self) -> None:
        """Pi draws its prompt before extensions have started, but runs no command until they have."""

        def is_ready() -> bool:
            screen = self.screen()
            if "Startup is still in progress" in screen:  # Pi has left the command in its editor
                self.press("Enter")
            return "theta status: " in screen

        self.wait_for("first")
        self.enter("/theta-status")
        eventually(is_ready, self.screen, pause=_PAUSE_SECONDS)

    @property
    def pid(self) -> int:
        return int(self._run("display-message", "-p", "#{pane_pid}"))

    @property
    def has_rung(self) -> bool:
        return self._run("display-message", "-p", "#{window_bell_flag}").strip() == "1"

    def forget_bell(self) -> None:
        self._run("kill-session", "-C")

    def screen(self, colors: bool = False) -> str:
        return self._run("capture-pane", "-p", *["-e"] * colors)

    def wait_for(self, *patterns: str) -> str:
        """The screen, as soon as it matches every pattern. The rest of it may be half drawn."""

        def matching() -> str | None:
            screen = self.screen()
            return screen if all(re.search(pattern, screen) for pattern in patterns) else None

        return eventually(matching, lambda: f"for {patterns} in\n{self.screen()}", pause=_PAUSE_SECONDS)

    def wait_until_gone(self, pattern: str) -> None:
        eventually(lambda: not re.search(pattern, self.screen()), self.screen, pause=_PAUSE_SECONDS)

    def type(self, text: str) -> None:
        self._run("send-keys", "-l", "--", text)

    def press(self, *keys: str) -> None:
        """Keys have tmux's names: Enter, Escape, Up, C-c."""
        self._run("send-keys", *keys)

    def enter(self, text: str) -> None:
        """Pastes a line and submits it. Typing it would open the list of completions, which takes the Enter."""
        self.type(f"\x1b[200~{text}\x1b[201~")
        self.press("Enter")

    def resize(self, columns: int, rows: int) -> None:
        self._run("resize-window", "-x", str(columns), "-y", str(rows))

    def close(self) -> None:
        subprocess.run([*self._tmux, "kill-server"], stderr=subprocess.DEVNULL, check=False)

    def _run(self, *arguments: str) -> str:
        return subprocess.run([*self._tmux, *arguments], capture_output=True, text=True, check=True).stdout
