"""Installs packages from npm into .tools/."""

from __future__ import annotations

import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path


def install(package: str, prefix: Path) -> bool:
    """Gives whether that has worked. npm's own words go to stderr."""
    prefix.mkdir(parents=True, exist_ok=True)
    command = ["npm", "install", "--prefix", str(prefix), "--no-audit", "--no-fund", "--loglevel=error", package]
    yesterday = (datetime.now(UTC) - timedelta(days=1)).date()
    # A release is often listed before all its dependencies are, and for longer on a mirror.
    attempts = (subprocess.run([*command, *more], stdout=sys.stderr) for more in ([], [f"--before={yesterday}"]))
    return any(done.returncode == 0 for done in attempts)
