"""Finds extensions without running any. Every start of Pi pays for this, so it imports next to nothing."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from glob import glob
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

ENTRY_POINTS = "theta_pi.extensions"


class Source(NamedTuple):
    file: Path  # the one that is imported
    root: Path  # the author's own code is in here, and errors are traced to it
    module: str
    is_installed: bool = False


def find(project: Path | None, agent_dir: Path) -> list[Source]:
    """In the order in which they get to choose their names. `project` is None when it is not trusted."""
    in_project = _in_folder(project / ".pi" / "extensions", "pi_project_extensions") if project else ()
    each_once: dict[str, Source] = {}
    for source in (*in_project, *_in_folder(agent_dir / "extensions", "pi_agent_extensions"), *_installed()):
        each_once.setdefault(os.path.realpath(source.file), source)
    return list(each_once.values())


def places(project: Path | None, agent_dir: Path) -> Iterator[Path | str]:
    """The folders that change when `find` comes to have one more extension."""
    for folder in (agent_dir / "extensions", *([project / ".pi" / "extensions"] if project else ())):
        yield folder
        yield from (folder / name for name in glob("[!_.]*/", root_dir=folder))
    yield from sys.path


def _in_folder(folder: Path, package: str) -> Iterator[Source]:
    for name in sorted(glob("[!_.]*", root_dir=folder)):
        path = folder / name
        if path.suffix.lower() == ".py":
            yield Source(path, folder, f"{package}.{path.stem.replace('.', '-')}")
        elif files := glob("__init__.[pP][yY]", root_dir=path):
            yield Source(path / max(files), folder, f"{package}.{name.replace('.', '-')}")


def _installed() -> Iterator[Source]:
    if not any(map(_names_entry_points, sys.path)):
        return
    from importlib.metadata import entry_points

    for module in sorted({point.value.partition(":")[0].strip() for point in entry_points(group=ENTRY_POINTS)}):
        top, *below = module.split(".")
        spec = find_spec(top) if top else None  # given a dotted name, this would import the parents
        folders = list(spec.submodule_search_locations or ()) if spec else []
        root = Path(folders[0] if folders else (spec and spec.origin) or module)
        place = root.joinpath(*below)
        yield Source(place / "__init__.py" if place.is_dir() else place.with_suffix(".py"), root, module, True)


def _names_entry_points(folder: str) -> bool:
    """Takes a millisecond, where importing `importlib.metadata` takes tens."""
    for name in glob("*-info/entry_points.txt", root_dir=folder):
        with suppress(OSError):
            if ENTRY_POINTS.encode() in Path(folder, name).read_bytes():
                return True
    return False
