"""Has Pi do a job: run a theta, or resume a run. extensions/theta/running/job.py is the other end."""

from __future__ import annotations

import argparse
import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
from tempfile import NamedTemporaryFile
from typing import Any

from .failure import CommandError
from .install import PACKAGE


def add_pi_flags(parser: argparse.ArgumentParser) -> None:
    help_ = "more flags for Pi, as in --pi='--model NAME --approve'"
    parser.add_argument("--pi", metavar="FLAGS", type=shlex.split, action="extend", default=[], help=help_)


def run_job(job: dict[str, object], flags: list[str], **streams: Any) -> int:
    """Gives Pi's exit status. If Pi has this package installed too, the shim sees to it that only one copy starts."""
    if not (pi := shutil.which("pi")):
        raise CommandError("`pi` is not on the PATH; install it with `npm install -g @earendil-works/pi-coding-agent`")
    keeps_session = any(flag.startswith(("--session", "--continue", "--fork")) or flag == "-c" for flag in flags)
    with NamedTemporaryFile("w", prefix="theta-job-", suffix=".json") as file:
        json.dump({"version": 1, **job}, file)
        file.flush()
        command = [pi, "-e", str(PACKAGE / "node-shim" / "index.ts"), *["--no-session"] * (not keeps_session), *flags]
        environment = os.environ | {"THETA_PYTHON": sys.executable}
        with subprocess.Popen(
            [*command, "-p", f"/theta-job {file.name}"], stdin=subprocess.DEVNULL, env=environment, **streams
        ) as process:
            usual = signal.signal(signal.SIGTERM, lambda *_: process.terminate())
            try:
                status = process.wait()
            except KeyboardInterrupt:  # Pi has it too if it came from the terminal, and needs a moment to stop the run
                try:
                    process.wait(3)
                except subprocess.TimeoutExpired:
                    process.terminate()
                raise
            finally:
                signal.signal(signal.SIGTERM, usual)
    return status if status >= 0 else 128 - status
