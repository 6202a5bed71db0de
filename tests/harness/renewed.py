"""A project whose Pi outlasts a test, for tests that each need their own extensions and settings.

Pi reads those again for a new session, which costs a quarter of what a start does. A conftest.py imports both fixtures.
"""

from __future__ import annotations

import shutil
from collections.abc import Iterator
from itertools import count
from pathlib import Path

import pytest

from .project import Project
from .rpc import RpcPi

_numbers = count()


class RenewedProject(Project):
    def __init__(self, scratch: Path) -> None:
        super().__init__(scratch)
        self._usual = dict(self.settings), dict(self.env)
        self._pi: RpcPi | None = None
        self._started_with: object = None

    def rpc(self, *flags: str) -> RpcPi:
        """Gives a new session, in the last Pi if that has the same flags and variables."""
        if self._pi and self._pi.process.poll() is None and self._started_with == (flags, self.env):
            self._pi.records.clear()
            self._pi.ask("new_session")
        else:
            self.quit()
            self._pi, self._started_with = super().rpc(*flags), (flags, dict(self.env))
        return self._pi

    def extension(self, body: str, name: str = "own") -> Path:
        return super().extension(body, f"{name}-{next(_numbers)}")  # Pi loads a file of one name only once

    def quit(self) -> None:
        if self._pi:
            self._pi.close()
        self._pi = None

    def clear(self) -> None:
        """Takes away what a test has written."""
        written = [self.agent_dir / name for name in ("extensions", "theta", "mcp.json", "trust.json")]
        for path in (*self.dir.iterdir(), *written, *(path for path in self.home.iterdir() if path.name != ".pi")):
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            else:
                path.unlink(missing_ok=True)
        self.settings, self.env = map(dict, self._usual)
        self.configure()
        self.model.forget()


@pytest.fixture(scope="module")
def renewed(tmp_path_factory: pytest.TempPathFactory) -> Iterator[RenewedProject]:
    with RenewedProject(tmp_path_factory.mktemp("renewed")) as project:
        yield project


@pytest.fixture
def project(renewed: RenewedProject, request: pytest.FixtureRequest) -> Iterator[RenewedProject]:
    failures = request.session.testsfailed
    yield renewed
    if request.session.testsfailed > failures:  # a run may still be under way
        renewed.quit()
    renewed.clear()
