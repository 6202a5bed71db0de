"""Finds the library that `import … from "package/file.thetalib"` means."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from .source import read_from_disk, real_path


def find_package(written: str, near: Path, installed: Iterable[Path] | None) -> Path | None:
    """`installed` is what Pi reports. Where no Pi runs, the places in which it installs packages are searched."""
    parts = written.split("/")
    length = 2 if written.startswith("@") else 1
    name, inside = "/".join(parts[:length]), parts[length:]
    if not name or not inside or ".." in parts:
        return None
    for folder in usual_places(name, near) if installed is None else installed:
        if os.path.isdir(folder) and read_manifest(folder / "package.json").get("name", folder.name) == name:
            return real_path(folder.joinpath(*inside))
    return None


def agent_dir() -> Path:
    return Path(os.environ.get("PI_CODING_AGENT_DIR") or "~/.pi/agent").expanduser()


def usual_places(name: str, near: Path) -> Iterator[Path]:
    for folder in (near, *near.parents):
        yield from _installed_in(folder / ".pi", name)
        yield folder / "node_modules" / name
    yield from _installed_in(agent_dir(), name)


def _installed_in(home: Path, name: str) -> Iterator[Path]:
    packages = read_manifest(home / "settings.json").get("packages")
    for package in packages if isinstance(packages, list) else ():
        source = package.get("source") if isinstance(package, dict) else package
        if isinstance(source, str) and ":" not in source:
            yield home / os.path.expanduser(source)
    yield home / "npm" / "node_modules" / name
    yield from sorted(home.glob("git/*/*/*"))


def read_manifest(path: Path) -> dict[str, Any]:
    try:
        given = json.loads(read_from_disk(path))
    except (OSError, ValueError, RecursionError):
        return {}
    return given if isinstance(given, dict) else {}
