"""Someone who has Pi, Python and git, and has yet to install this package. Nothing that they do leaves the machine."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

from . import PI, ROOT
from .demo import TESTS, script_the_worker, tests_pass
from .downloads import downloaded
from .project import Project
from .terminal import TerminalPi

RALPH = f"/ralph get the tests passing ({TESTS})"
PATIENCE = 300  # seconds; making an environment on a busy machine is slow
BASE_PYTHON = Path(sys.executable).resolve()


def wheelhouse() -> Path:
    """A folder with a wheel of all that an installation needs. Only filling it takes the network."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    needs = [*project["build-system"]["requires"], "editables", *project["project"]["dependencies"]]
    command = [sys.executable, "-m", "pip", "wheel", "-q", *needs, "-w"]
    return downloaded([needs, sys.version], lambda folder: subprocess.run([*command, folder], check=True))


def copy_source(target: Path) -> Path:
    """What a fresh clone holds."""
    ignored = [line.strip("/") for line in (ROOT / ".gitignore").read_text().split()]
    return shutil.copytree(ROOT, target, ignore=shutil.ignore_patterns(".git", *ignored))


class Newcomer(Project):
    def __init__(self, scratch: Path, wheels: Path) -> None:
        super().__init__(scratch)
        self.scratch = scratch
        self.configure(packages=[])
        self.programs = scratch / "bin"
        self.programs.mkdir()
        (self.programs / "python3").symlink_to(BASE_PYTHON)
        (self.programs / "pi").symlink_to(PI)
        self.env = {name: value for name, value in self.env.items() if not name.startswith(("PIP_", "THETA_", "XDG_"))}
        self.env |= {
            "PATH": f"{self.programs}:{os.environ['PATH']}",
            "PIP_CONFIG_FILE": os.devnull,
            "PIP_NO_INDEX": "1",
            "PIP_FIND_LINKS": wheels.as_uri(),
            "PIP_COMPILE": "0",  # half of pip's time
            "npm_config_offline": "true",
            "npm_config_update_notifier": "false",
        }

    def run(self, *argv: str | Path, cwd: Path | None = None, status: int = 0, **env: str) -> str:
        """Gives all that the program printed."""
        done = subprocess.run(
            argv,
            cwd=cwd or self.dir,
            env=self.env | env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=PATIENCE,
        )
        assert done.returncode == status, done.stdout
        return done.stdout

    def commit(self, folder: Path) -> None:
        author = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
        for command in (["init"], ["add", "."], [*author, "commit", "-m", "Release"], ["update-server-info"]):
            self.run("git", *command, cwd=folder)

    def run_ralph(self, package: Path, *wrapper: str) -> str:
        """Has the package's own Ralph example mend its sample project. Gives what Pi printed."""
        sample = package / "examples" / "sample-project"
        for file in sample.glob("*.py"):
            shutil.copyfile(file, self.dir / file.name)
        shutil.rmtree(self.dir / "__pycache__", ignore_errors=True)
        assert not tests_pass(self.dir)
        self.model._rules.clear()
        script_the_worker(self.model)
        printed = self.run(*wrapper, *self.argv("--theta", str(package / "examples"), "-p", RALPH))
        assert "The tests pass. Made shipping free" in printed
        assert tests_pass(self.dir)
        return printed

    def starting_terminal(self) -> TerminalPi:
        """Unlike `terminal`, this does not wait for the extensions. It is wide, so that no message is wrapped."""
        pi = TerminalPi(self.argv(), self.dir, self.env, 400, 40)
        self.callback(pi.close)
        return pi

    def has_theta(self) -> bool:
        return "--theta" in self.run("pi", "--help")
