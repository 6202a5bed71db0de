"""One Pi for the tests of a module, since a start costs more than most tests do."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import pytest

from .project import Project
from .rpc import RpcPi
from .waiting import eventually


class SharedPi:
    """Its folder and the person's conversation outlast each test. The model's script and Pi's records do not."""

    def __init__(self, project: Project, *flags: str) -> None:
        self.project, self.model, self._flags = project, project.model, flags
        self._pi: RpcPi | None = None
        project.configure(thetaPaths=[str(project.dir / "flows")], compaction={"keepRecentTokens": 1})
        project.flow("main", "null")

    @property
    def pi(self) -> RpcPi:
        """Pi starts at its first use, so that a fixture can first write extensions and settings."""
        self._pi = self._pi or self.project.rpc(*self._flags)
        return self._pi

    def for_one_test(self, session: pytest.Session) -> Iterator[SharedPi]:
        """The body of a fixture."""
        failures = session.testsfailed
        yield self
        self.model.requests.clear()
        self.model._rules.clear()
        if session.testsfailed > failures:  # a run may still be under way
            self.quit()
        elif self._pi:
            self._pi.records.clear()

    def quit(self) -> None:
        """Ends this Pi. The next use starts another."""
        if self._pi:
            self._pi.close()
        self._pi = None

    def theta(self, name: str, body: str, mode: str = "prompt", **settings: object) -> Path:
        """Writes a theta, and waits until it is a command."""
        path = self.project.flow(name, body, mode, **settings)
        eventually(lambda: name in self.pi.commands())
        return path

    def command(self, text: str) -> list[str]:
        """Runs a slash command, and gives what the person is told."""
        seen = len(self.pi.notifications)
        self.pi.prompt(text)
        return self.pi.notifications[seen:]

    def run(self, body: str, mode: str = "prompt", arguments: str = "", **settings: object) -> str:
        """Runs a theta that must finish, and gives its value as it is shown."""
        self.theta("main", body, mode, **settings)
        heading, _, value = self.command(f"/main {arguments}".strip())[-1].partition("\n")
        assert heading.startswith("theta /main finished"), f"{heading}\n{value}"
        return value
