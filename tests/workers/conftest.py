import pytest

from harness.cluster import Cluster, has_server


@pytest.fixture
def cluster(tmp_path):
    if not has_server():
        pytest.skip("Temporal's `temporal` command is not installed")
    with Cluster(tmp_path / "cluster") as cluster:
        cluster.server = cluster.start_server()
        yield cluster
