"""One Pi for the tests of a module, since a start costs more than most tests do."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path

import pytest

from .project import Project
from .rpc import RpcPi
from .waiting import eventually

_DIAGNOSTIC = re.compile(r"(error|warning)\[theta/")


class SharedPi:
    """Its folder and the person's conversation outlast each test. The model's script and Pi's records do not."""

    def __init__(self, project: Project, *flags: str) -> None:
        self.project, self.model, self._flags = project, project.model, flags
        self._pi: RpcPi | None = None
        self._usual_settings: dict[str, object] | None = None  # while a test has others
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
        if session.testsfailed > failures:  # a run may still be under way
            self.quit()
        if self._usual_settings is not None:
            self.project.settings, self._usual_settings = self._usual_settings, None
            self._apply()
        self.model.forget()
        if self._pi:
            self._pi.records.clear()

    def configure(self, **settings: object) -> None:
        """Sets Theta's keys of the global settings until the test ends. Pi reads its own only when it starts."""
        self._usual_settings = self._usual_settings or dict(self.project.settings)
        self._apply(**settings)

    def _apply(self, **settings: object) -> None:
        self.project.configure(**settings)
        if self._pi:
            self._pi.prompt("/thetas")  # which first reads the settings again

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
        """Runs a slash command, and gives what the person is told until it ends.

        That may include a mistake in a file that was just written, which Theta looks for in the background.
        """
        pi = self.pi
        seen, command = len(pi.records), pi.send("prompt", message=text)
        pi.response(command)
        records = takewhile(lambda record: record.get("id") != command, pi.records[seen:])
        return [record["message"] for record in records if record.get("method") == "notify"]

    def run(self, body: str, mode: str = "prompt", arguments: str = "", **settings: object) -> str:
        """Runs a theta that must finish, and gives its value as it is shown."""
        self.theta("main", body, mode, **settings)
        notes = self.command(f"/main {arguments}".strip())
        ending = next((note for note in reversed(notes) if not _DIAGNOSTIC.match(note)), "")
        heading, _, value = ending.partition("\n")
        assert heading.startswith("theta /main finished"), "\n".join(notes)
        return value
