import os

import pytest

from harness.in_process import InProcess
from harness.project import Project

collect_ignore = ["installation"]  # scripts/compatibility runs them


@pytest.fixture
def project(tmp_path):
    with Project(tmp_path) as project:
        yield project


@pytest.fixture
def engine(project):
    return InProcess(project)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    """Notes each test's CPU seconds, with those of its processes, for `pytest --cache-show 'cpu/*'`."""
    before = sum(os.times()[:4])
    result = yield
    if cache := getattr(item.config, "cache", None):
        key = f"cpu/{item.path.parent.name}.{item.path.stem}"
        cache.set(key, cache.get(key, {}) | {item.name[:120]: round(sum(os.times()[:4]) - before, 2)})
    return result
