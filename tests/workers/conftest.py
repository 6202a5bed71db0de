from contextlib import contextmanager
from types import SimpleNamespace

import anyio
import pytest
from anyio.from_thread import start_blocking_portal

from harness import in_process
from harness.cluster import Cluster, has_server
from theta_bridge.engine.runner import Engine
from theta_bridge.engine.stack import Shared
from theta_bridge.extensions.theta.assembly import _with_workers
from theta_bridge.messages import WorkRequest
from theta_bridge.workers.worker import Worker
from theta_interp.check.builtins import PI_TOOLS


@contextmanager
def started(scratch):
    if not has_server():
        pytest.skip("Temporal's `temporal` command is not installed")
    with Cluster(scratch / "cluster") as cluster:
        cluster.server = cluster.start_server()
        yield cluster


@pytest.fixture(scope="package")
def cluster(tmp_path_factory):
    """Each worker of a test needs a queue of its own, or it might take what an earlier test has left."""
    with started(tmp_path_factory.mktemp("temporal")) as cluster:
        yield cluster


@pytest.fixture
def own_cluster(tmp_path):
    with started(tmp_path) as cluster:
        yield cluster


@pytest.fixture
def engine(project, monkeypatch):
    """A caller in this process."""
    monkeypatch.setenv("PI_CODING_AGENT_DIR", str(project.agent_dir))
    monkeypatch.setattr(in_process, "Shared", lambda: Shared(_with_workers))
    return in_process.InProcess(project)


@pytest.fixture
def start_worker(project, engine):
    """Starts a worker in this process, with the project's settings and model. It is stopped after the test."""

    async def environment(awaited):
        prices = in_process.Backend(project, SimpleNamespace(start_soon=None)).prices
        tools = [{"name": name} for name in PI_TOOLS]
        return {"tools": tools, "models": list(prices), "model": "scripted/first", "prices": prices}

    async def work(request, task_status):
        async with anyio.create_task_group() as tasks:
            backend = in_process.Backend(project, tasks)
            own_engine = Engine(backend, lambda: in_process.Loader(backend), Shared())
            log = in_process.Listener(None)
            tasks.start_soon(Worker(SimpleNamespace(environment=environment), own_engine, log, request).work)
            with anyio.fail_after(90):
                await in_process.until(lambda: log.events)  # it takes calls
            task_status.started()

    with start_blocking_portal() as portal:
        yield lambda queue, name="ada": portal.start_task(work, WorkRequest(queue=queue, slots=4, name=name))
        portal.call(portal.stop, True)
