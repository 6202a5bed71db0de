"""Register this copy of Theta with Pi.

Needed once after `pip install`. Pi then runs Theta with this Python, in every project."""

from __future__ import annotations

import argparse
import json
import os
import shlex
import shutil
import subprocess
import sys
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from theta_interp.packages import agent_dir

from ..client import PACKAGE

_NAME = "pi-theta-py"


class _RefusalError(Exception):
    pass


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--remove", action="store_true", help="undo it; do this before `pip uninstall`")


def run(arguments: argparse.Namespace) -> int:
    try:
        print(_remove() if arguments.remove else _install())
    except (_RefusalError, OSError) as problem:
        print(f"theta install: {problem}", file=sys.stderr)
        return 1
    return 0


def _install() -> str:
    """Has Pi load the package where pip put it, so that an upgrade moves the shim and Python together."""
    earlier, registered = _recorded_package(), _registered()
    for source, folder in registered.items():
        if folder not in (PACKAGE, earlier):
            named = shlex.quote(source if source.startswith(("npm:", "git:")) or "://" in source else str(folder))
            raise _RefusalError(f"Pi has Theta already, and cannot load it twice. First run: pi remove {named}")
    _pi("install", str(PACKAGE))
    if earlier != PACKAGE and earlier in registered.values():
        _pi("remove", str(earlier))
    _record().write_text(json.dumps({"version": 1, "package": str(PACKAGE), "python": sys.executable}) + "\n")
    return f"Pi now loads Theta from {PACKAGE}\nThere are examples in {PACKAGE / 'examples'}"


def _remove() -> str:
    ours = {PACKAGE, _recorded_package()} & {*_registered().values()}
    for folder in ours:
        _pi("remove", str(folder))
    _record().unlink(missing_ok=True)
    return "Pi no longer loads Theta." if ours else "This copy of Theta was not registered with Pi."


def _record() -> Path:
    """Where node-shim/python.ts learns which Python has the package."""
    return agent_dir() / "theta-install.json"


def _recorded_package() -> Path | None:
    with suppress(OSError, ValueError, LookupError, TypeError):
        return Path(json.loads(_record().read_bytes())["package"])
    return None


def _registered() -> dict[str, Path]:
    """The copies of Theta that Pi loads, by source. `pi list` gives each package's folder below its source."""
    lines = _pi("list", "--no-approve").splitlines()
    found = {}
    for source, folder in pairwise(lines):
        with suppress(OSError, ValueError, LookupError, TypeError):
            if json.loads(Path(folder.strip(), "package.json").read_bytes())["name"] == _NAME:
                found[source.strip().removesuffix(" (filtered)")] = Path(folder.strip())
    return found


def _pi(*arguments: str) -> str:
    if not shutil.which("pi"):
        raise _RefusalError("`pi` is not on the PATH. Install it with: npm install -g @earendil-works/pi-coding-agent")
    plain = os.environ | {"FORCE_COLOR": "0"}
    done = subprocess.run(["pi", *arguments], env=plain, stdin=subprocess.DEVNULL, capture_output=True)
    if done.returncode:
        raise _RefusalError(f"`pi {shlex.join(arguments)}` failed: {done.stderr.decode(errors='replace').strip()}")
    return os.fsdecode(done.stdout)
