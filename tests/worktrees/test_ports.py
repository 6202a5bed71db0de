"""A check never takes its verdict from a server that runs other code."""

import random
import socket
import subprocess
import sys
from contextlib import suppress

import pytest

from harness.waiting import eventually
from theta_bridge.worktrees import TreeError, ports
from worktrees.repository import commit

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux shows a user the machine's sockets")

# As test runners do, it uses the server that is there, or else starts its own.
PAGE = """
import pathlib, socket, sys
address = "127.0.0.1", int(sys.argv[1])
def reply(server):
    with server.accept()[0] as client:
        client.sendall(pathlib.Path("f").read_bytes())
try:
    server = socket.create_server(address)
except OSError:
    server = None
while sys.argv[2:]:
    reply(server)
with socket.create_connection(address) as client:
    if server:
        reply(server)
    sys.exit(client.makefile().read() != "start\\n")
"""


@pytest.fixture
def port(repo, monkeypatch):
    monkeypatch.setattr(ports, "GRACE_SECONDS", 0)
    commit(repo, **{"page.py": PAGE})
    while True:
        with suppress(OSError), socket.create_server(("127.0.0.1", random.randrange(20_000, 30_000))) as free:
            return free.getsockname()[1]


@pytest.fixture
def serve(port, request):
    def start(folder):
        server = subprocess.Popen([sys.executable, "-S", "page.py", str(port), "for ever"], cwd=folder)
        request.addfinalizer(lambda: (server.kill(), server.wait()))

        def is_up():
            with socket.socket() as client:
                return client.connect_ex(("127.0.0.1", port)) == 0 and client.makefile().read()

        eventually(is_up)
        return server

    return start


@pytest.mark.parametrize("is_learned_on_the_base", [True, False])
def test_another_lanes_server_neither_passes_bad_work_nor_fails_good(run, port, serve, is_learned_on_the_base):
    check = [sys.executable, "-S", "page.py", str(port)]
    given = check if is_learned_on_the_base else None
    good, bad = run.tree(check=given, notes="more"), run.tree(check=given, f="broken\n")
    server = serve(good)
    assert (run.merge(bad, check).status, server.poll() is None) == ("check_failed", False)
    serve(bad)
    assert run.merge(good, check).status == "merged"
    assert sum(f"held port {port}" in warning for warning in run.warnings) == 2


def test_the_persons_server_is_named_and_left_alone(repo, run, port, serve):
    server = serve(repo)
    with pytest.raises(TreeError, match=rf"uses port {port}, where .* \(process {server.pid}\) serves other code"):
        run.tree(check=[sys.executable, "-S", "page.py", str(port)])
    other = run.tree(check="true", notes="more")
    assert (run.merge(other).status, server.poll()) == ("merged", None)
