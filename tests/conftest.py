import gc
import os
from pathlib import Path

import pytest
from xdist.scheduler import LoadFileScheduling

from harness.in_process import InProcess
from harness.project import Project
from harness.shared import SharedPi

collect_ignore = ["installation"]  # scripts/compatibility runs them

# Folders whose tests wait long go first, and those with short tests last, so that no core is idle at the end.
ORDER = {"workers": -1, "night": -1, "check": 1, "data": 1, "format": 1, "run": 1, "syntax": 1}
# The files of these folders share a server or a Pi, which each of pytest's processes would start again.
TOGETHER = {"loops", "lsp", "workers"}

gc.set_threshold(20_000)  # with Python's 700, imports and the checker keep searching in vain


class _Scheduling(LoadFileScheduling):
    def _split_scope(self, nodeid):
        file = super()._split_scope(nodeid)
        folder = Path(file).parent.name
        return folder if folder in TOGETHER else file


def pytest_xdist_make_scheduler(config, log):
    return _Scheduling(config, log) if config.option.dist == "loadfile" else None


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: ORDER.get(item.path.parent.name, 0))
    gc.freeze()  # or a collection goes through all that pytest holds, and stalls a test for tenths of a second


@pytest.fixture
def project(tmp_path):
    with Project(tmp_path) as project:
        yield project


@pytest.fixture
def engine(project):
    return InProcess(project)


@pytest.fixture(scope="module")
def shared_pi(tmp_path_factory):
    """A module that needs other settings or an extension overrides this."""
    with Project(tmp_path_factory.mktemp("shared")) as project:
        yield SharedPi(project)


@pytest.fixture
def shared(shared_pi, request):
    yield from shared_pi.for_one_test(request.session)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    """Notes each test's CPU seconds, with those of its processes, for `pytest --cache-show 'cpu/*'`."""
    before = sum(os.times()[:4])
    result = yield
    if cache := getattr(item.config, "cache", None):
        key = f"cpu/{item.path.parent.name}.{item.path.stem}"
        cache.set(key, cache.get(key, {}) | {item.name[:120]: round(sum(os.times()[:4]) - before, 2)})
    return result
