"""Finds the packages that Pi has installed, and the library that `import … from "package/file.thetalib"` means."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from .source import read_from_disk, real_path

_MOST_LEVELS = 22  # a host, GitLab's 20 levels of groups, and a project


def find_package(written: str, near: Path, installed: Iterable[Path] | None) -> Path | None:
    """The file that an import from a package means. `installed` is what Pi reports, if one runs."""
    parts = written.split("/")
    length = 2 if written.startswith("@") else 1
    name, inside = "/".join(parts[:length]), parts[length:]
    if not name or not inside or ".." in parts:
        return None
    for folder in usual_places(near) if installed is None else installed:
        if installed is None and folder.parent.name == "node_modules" and folder.name != name:
            continue  # a project may have thousands of these, and npm names each folder for its package
        if os.path.isdir(folder) and read_manifest(folder / "package.json").get("name", folder.name) == name:
            return real_path(folder.joinpath(*inside))
    return None


def agent_dir() -> Path:
    return Path(os.environ.get("PI_CODING_AGENT_DIR") or "~/.pi/agent").expanduser()


def usual_places(near: Path) -> Iterator[Path]:
    """The packages that a file in that folder may import where no Pi runs, the nearest first."""
    for folder in (near, *near.parents):
        yield from _listed_in(folder / ".pi")
        yield from packages_in(folder / ".pi")
        yield from npm_packages(folder / "node_modules")
    yield from _listed_in(agent_dir())
    yield from packages_in(agent_dir())


def packages_in(home: Path) -> Iterator[Path]:
    """The packages that Pi has installed in a project's `.pi`, or in its agent directory."""
    yield from npm_packages(home / "npm")
    yield from npm_packages(home / "npm" / "node_modules")
    yield from _clones(home / "git", _MOST_LEVELS)


def npm_packages(folder: Path) -> Iterator[Path]:
    for child in _folders_in(folder):
        yield from _folders_in(child) if child.name.startswith("@") else [child]


def _listed_in(home: Path) -> Iterator[Path]:
    packages = read_manifest(home / "settings.json").get("packages")
    for package in packages if isinstance(packages, list) else ():
        source = package.get("source") if isinstance(package, dict) else package
        if isinstance(source, str) and ":" not in source:
            yield home / os.path.expanduser(source)


def _clones(folder: Path, levels: int) -> Iterator[Path]:
    """The clones under a folder, which lie at `HOST/PATH` with any number of parts."""
    for child in _folders_in(folder) if levels else ():
        is_clone = os.path.exists(child / "package.json") or os.path.exists(child / ".git")
        yield from [child] if is_clone else _clones(child, levels - 1)


def _folders_in(folder: Path) -> list[Path]:
    try:
        with os.scandir(folder) as entries:
            return [folder / name for name in sorted(entry.name for entry in entries if entry.is_dir())]
    except OSError:
        return []


def read_manifest(path: Path) -> dict[str, Any]:
    try:
        given = json.loads(read_from_disk(path))
    except (OSError, ValueError, RecursionError):
        return {}
    return given if isinstance(given, dict) else {}
