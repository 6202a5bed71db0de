import shutil
from contextlib import contextmanager

import pytest

from harness.cluster import Cluster, has_server
from harness.project import Project


@contextmanager
def started(scratch):
    if not has_server():
        pytest.skip("Temporal's `temporal` command is not installed")
    with Cluster(scratch / "cluster") as cluster:
        cluster.server = cluster.start_server()
        yield cluster


@pytest.fixture
def cluster(tmp_path):
    with started(tmp_path) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def module_site(tmp_path_factory):
    scratch = tmp_path_factory.mktemp("site")
    with Project(scratch) as project, started(scratch) as cluster:
        cluster.join(project)
        cluster.start_workers(project, "builds", "ada")
        yield project, cluster


@pytest.fixture
def site(module_site):
    """An empty project, and a cluster in which the worker `ada` is on the queue `builds`. A module shares the two."""
    project, _ = module_site
    for folder in (project.dir, project.dir.with_name("remote.git")):
        shutil.rmtree(folder, ignore_errors=True)
    project.dir.mkdir()
    project.configure(theta={})
    project.model.requests.clear()
    project.model._rules.clear()
    return module_site
