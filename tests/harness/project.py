"""A scratch project with a Pi agent directory of its own, and the three ways to run Pi in it."""

from __future__ import annotations

import json
import os
import subprocess
import sys
from contextlib import ExitStack, chdir, redirect_stderr, redirect_stdout
from io import StringIO
from pathlib import Path
from tempfile import gettempdir
from textwrap import dedent
from typing import Any
from unittest.mock import patch

from . import PI, ROOT, THETA
from .model import Model
from .rpc import RpcPi
from .terminal import TerminalPi


def lend_caches(folder: Path) -> None:
    """Spares a Pi whose TMPDIR is that folder from compiling itself and the shim anew."""
    for cache in ("jiti", "node-compile-cache"):
        Path(gettempdir(), cache).mkdir(exist_ok=True)
        (folder / cache).symlink_to(Path(gettempdir(), cache))


def _save(path: Path, text: str) -> Path:
    """Writes a file in one step, so that a Pi which watches it never reads it empty."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.new")
    draft.write_bytes(text.encode())
    return draft.replace(path)


class Project(ExitStack):
    """Leaving it as a context manager ends the model, and every Pi that it started."""

    def __init__(self, scratch: Path) -> None:
        super().__init__()
        self.home = scratch.resolve() / "home"
        self.dir, self.agent_dir = scratch.resolve() / "project", self.home / ".pi" / "agent"
        self.dir.mkdir(parents=True, exist_ok=True)
        self.model = Model()
        self.callback(self.model.close)
        self.env = os.environ | {
            "HOME": str(self.home),
            "PATH": f"{Path(PI).parent}{os.pathsep}{os.environ['PATH']}",
            "PI_CODING_AGENT_DIR": str(self.agent_dir),
            "PI_OFFLINE": "1",
            "THETA_PYTHON": sys.executable,
            "PYTHONDONTWRITEBYTECODE": "",  # or each Pi's Python would spend a second compiling the package
        }
        self.env.pop("NODE_EXTRA_CA_CERTS", None)  # Node would read them at each start
        self.settings: dict[str, Any] = {}
        self.configure(
            defaultProvider="scripted",
            defaultModel="first",
            packages=[str(ROOT)],
            retry={"enabled": False, "provider": {"maxRetries": 0}},
            quietStartup=True,
        )
        cost = {"input": 1000, "output": 1000, "cacheRead": 0, "cacheWrite": 0}  # a tenth of a cent for each token
        models = [{"id": name, "cost": cost, "reasoning": name == "second"} for name in ("first", "second")]
        provider = {"baseUrl": self.model.url, "api": "openai-completions", "apiKey": "none", "models": models}
        self.write(self.agent_dir / "models.json", json.dumps({"providers": {"scripted": provider}}))

    def configure(self, **settings: object) -> None:
        """Sets keys of Pi's global settings."""
        self.settings |= settings
        _save(self.agent_dir / "settings.json", json.dumps(self.settings))

    def write(self, name: str | Path, text: str) -> Path:
        """Writes a file, with the text's common indent and first line break removed."""
        path = self.dir / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(dedent(text).removeprefix("\n").encode())
        return path

    def flow(self, name: str, body: str, mode: str = "prompt", **settings: object) -> Path:
        """Writes a theta into the folder `flows`. The keywords are its frontmatter."""
        head = "".join(f"{key}: {value}\n" for key, value in {"mode": mode, **settings}.items())
        return _save(self.dir / f"flows/{name}.theta", f"---\n{head}---\n{dedent(body).strip()}\n")

    def extension(self, body: str, name: str = "own") -> Path:
        """Writes a Pi extension from the body of its function.

        CommonJS spares Pi the start of its compiler, but only compiled code can import Pi's own modules.
        """
        suffix, export = (".ts", "export default") if "import(" in body else (".js", "module.exports =")
        return self.write(self.agent_dir / "extensions" / f"{name}{suffix}", f"{export} (pi) => {{{body}}}")

    def argv(self, *flags: str) -> list[str]:
        """No session is kept unless a flag speaks of sessions."""
        has_session = any(flag.startswith("--session") or flag == "--continue" for flag in flags)
        return [PI, *["--no-session"] * (not has_session), *flags]

    def print(self, prompt: str, *flags: str, timeout: float = 120) -> subprocess.CompletedProcess[str]:
        """`pi -p`, to its end."""
        return subprocess.run(
            self.argv(*flags, "-p", prompt),
            cwd=self.dir,
            env=self.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=timeout,
        )

    def start(self, prompt: str, *flags: str) -> subprocess.Popen[str]:
        """`pi -p`, in the background."""
        pipes: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        argv = self.argv(*flags, "-p", prompt)
        process = self.enter_context(subprocess.Popen(argv, cwd=self.dir, env=self.env, text=True, **pipes))
        self.callback(process.kill)
        return process

    def theta(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        """The `theta` command, to its end."""
        return subprocess.run(
            [THETA, *arguments], cwd=self.dir, env=self.env, capture_output=True, text=True, timeout=120
        )

    def cli(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        """The `theta` command in this process, which spares a start of Python."""
        from theta_bridge.cli import main  # the package need not be installed for the rest

        with (
            chdir(self.dir),
            patch.dict(os.environ, self.env, clear=True),
            patch.object(sys, "argv", ["theta", *arguments]),
            redirect_stdout(StringIO()) as stdout,
            redirect_stderr(StringIO()) as stderr,
        ):
            status = main()
        return subprocess.CompletedProcess(arguments, status, stdout.getvalue(), stderr.getvalue())

    def rpc(self, *flags: str) -> RpcPi:
        pi = RpcPi(self.argv("--mode", "rpc", *flags), self.dir, self.env)
        self.callback(pi.close)
        return pi

    def terminal(self, *flags: str, columns: int = 100, rows: int = 40) -> TerminalPi:
        pi = TerminalPi(self.argv(*flags), self.dir, self.env, columns, rows)
        self.callback(pi.close)
        pi.wait_until_ready()
        return pi
