"""What tests fetch once and keep."""

from __future__ import annotations

import fcntl
from collections.abc import Callable
from hashlib import sha256
from pathlib import Path

from . import ROOT


def downloaded(what: object, fill: Callable[[Path], object]) -> Path:
    """A folder that `fill` has filled. It is called again only when `what` changes."""
    downloads = ROOT / ".pytest_cache" / "downloads"
    downloads.mkdir(parents=True, exist_ok=True)
    folder = downloads / sha256(repr(what).encode()).hexdigest()[:16]
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            partial = folder.with_suffix(".partial")
            fill(partial)
            partial.rename(folder)
    return folder
