"""A real Temporal server on loopback, with workers. Each has a home of its own, and the project's model."""

from __future__ import annotations

import os
import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from . import THETA
from .project import Project, lend_caches
from .tls import tls_proxy
from .waiting import eventually, kill_tree


def has_server() -> bool:
    return shutil.which("temporal") is not None


class Process:
    """A process whose output goes to a file."""

    def __init__(self, argv: list[str], log: Path, **options: Any) -> None:
        self._log = log
        with log.open("w") as output:
            self.popen = subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=output, stderr=output, **options)

    @property
    def said(self) -> str:
        return self._log.read_text()

    def comes_to_say(self, words: str) -> bool:
        """Waits for the words. False if the process ends instead."""
        eventually(lambda: words in self.said or self.popen.poll() is not None, lambda: self.said, seconds=120)
        return self.popen.poll() is None

    def kill(self) -> None:
        """With all that it has started, as when its machine loses power."""
        if self.popen.poll() is None:
            kill_tree(self.popen.pid)
        self.popen.wait()


class Cluster(ExitStack):
    def __init__(self, scratch: Path) -> None:
        super().__init__()
        self._scratch, self._started = scratch, 0
        scratch.mkdir(parents=True, exist_ok=True)
        lend_caches(scratch)  # it is the workers' TMPDIR
        self._port = self.reserve_port()
        self.address = f"127.0.0.1:{self._port}"

    def start_server(self) -> Process:
        """A second one goes on from where the first was."""
        place = ["--ip", "127.0.0.1", "--port", str(self._port), "--db-filename", str(self._scratch / "temporal.db")]
        command = ["temporal", "server", "start-dev", "--headless", "--log-level", "error", *place]
        thrift = {"GOGC": "400", "GOMAXPROCS": "1"}  # Go's collector and its spinning threads are much of the cost
        for _ in range(3):  # the server picks ports for its inner services itself, and may lose one of those
            server = self._start(command, env=os.environ | thrift | {"HOME": str(self._scratch)})
            if server.comes_to_say("Temporal Server:"):
                return server
        raise AssertionError(server.said)

    def start_tls_proxy(self) -> tuple[str, Path]:
        """The development server has no TLS. Gives an address in front of it that has, and its certificate."""
        port, certificate = self.enter_context(tls_proxy(self._port, self._scratch))
        return f"127.0.0.1:{port}", certificate

    def join(self, project: Project, **settings: object) -> None:
        project.configure(theta=project.settings.get("theta", {}) | {"temporal": {"address": self.address, **settings}})

    def share_files(self, project: Project, **settings: object) -> Path:
        """Commits the project, and gives it a remote through which its files travel."""
        remote = project.dir.with_name("remote.git")
        git(project.dir, "init", "--bare", str(remote))
        git(project.dir, "init")
        git(project.dir, "config", "user.name", "Theta")
        git(project.dir, "config", "user.email", "theta@example.com")
        git(project.dir, "add", "--all")
        git(project.dir, "commit", "--allow-empty", "--message", "Start")
        git(project.dir, "remote", "add", "origin", str(remote))
        self.join(project, remote="origin", **settings)
        return remote

    def start_workers(self, project: Project, queue: str, *names: str, flags: tuple[str, ...] = ()) -> list[Process]:
        workers = []
        for name in names:
            home = self._scratch / f"{name}-{self._started}"
            (home / "agent").mkdir(parents=True)
            for file in ("settings.json", "models.json"):
                shutil.copy(project.agent_dir / file, home / "agent")
            own = {"HOME": str(home), "PI_CODING_AGENT_DIR": str(home / "agent"), "TMPDIR": str(self._scratch)}
            command = [THETA, "worker", "--queue", queue, "--name", name, *flags]
            workers.append(self._start(command, cwd=home, env=project.env | own))
        for worker in workers:
            assert worker.comes_to_say("takes calls"), worker.said
        return workers

    def start_theta(self, project: Project, *arguments: str) -> Process:
        return self._start([THETA, *arguments], cwd=project.dir, env=project.env)

    def reserve_port(self) -> int:
        """Linux gives a bound port to nobody else, but lets a server that names it listen there."""
        reservation = self.enter_context(socket.socket())
        reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reservation.bind(("127.0.0.1", 0))
        port: int = reservation.getsockname()[1]
        if sys.platform != "linux":
            reservation.close()
        return port

    def _start(self, argv: list[str], **options: Any) -> Process:
        self._started += 1
        process = Process(argv, self._scratch / f"{self._started}.log", **options)
        self.callback(process.kill)
        return process


def git(folder: Path, *words: str) -> str:
    return subprocess.run(["git", *words], cwd=folder, check=True, capture_output=True, text=True).stdout
