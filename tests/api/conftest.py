import pytest

import theta_pi


@pytest.fixture
def here(project, monkeypatch):
    """The project, with this process in its folder and its environment."""
    for name, value in project.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(project.dir)
    return project


@pytest.fixture
def pi(here):
    with theta_pi.Pi() as pi:
        yield pi
