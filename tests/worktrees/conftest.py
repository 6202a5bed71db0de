import os

import pytest

from worktrees.repository import Run, start


@pytest.fixture(autouse=True)
def plain_git(monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith("GIT_") or name == "EMAIL"]:
        monkeypatch.delenv(name)
    (tmp_path / "user").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path))


@pytest.fixture
def repo(tmp_path):
    return start(tmp_path / "dépôt d'essai")


@pytest.fixture
def run(repo):
    return Run(repo)
