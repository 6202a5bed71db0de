"""The tests of this folder share one Pi, in which each opens a session of its own."""

from pathlib import Path

import pytest

from harness.project import Project
from loops.driver import Host

_HOST = pytest.StashKey[Host]()


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def host(request, tmp_path_factory):
    """A test must leave no loop that could still fire, since its session lasts until the next one opens."""
    stash, failures = request.session.stash, request.session.testsfailed
    if _HOST not in stash:
        stash[_HOST] = Host(Project(tmp_path_factory.mktemp("loops")))
    stash[_HOST].reset()
    yield stash[_HOST]
    if request.session.testsfailed > failures:
        _close_host(stash)


@pytest.fixture
def agent(host):
    return host.open()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_teardown(item, nextitem):
    try:
        return (yield)
    finally:
        if not (nextitem and nextitem.path.parent == Path(__file__).parent):
            _close_host(item.session.stash)


def _close_host(stash):
    if _HOST in stash:
        project = stash[_HOST].project
        del stash[_HOST]
        project.close()
