import os
import sys
from typing import NamedTuple

import pytest

from journal.world import Runs
from theta_bridge.cli import main


@pytest.fixture
def runs(tmp_path):
    return Runs(tmp_path)


class Done(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def theta(tmp_path, monkeypatch, capsys):
    """The `theta` command in this process, with neither Pi nor Node to be found. It sees the journals of `runs`."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", os.devnull)
    monkeypatch.setenv("PI_CODING_AGENT_DIR", str(tmp_path))
    monkeypatch.setenv("THETA_DEBUG", "1")

    def theta(*arguments):
        monkeypatch.setattr(sys, "argv", ["theta", *map(str, arguments)])
        return Done(main(), *capsys.readouterr())

    return theta
