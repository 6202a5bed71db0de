"""Completion of paths: to files nearby, and to the libraries of installed packages."""

from __future__ import annotations

import os
from contextlib import suppress
from glob import iglob
from pathlib import Path

from theta_interp.check.model import Module
from theta_interp.packages import find_package, read_manifest, usual_places
from theta_interp.source import LIBRARY_SUFFIXES

from ..links import is_package_path
from .offers import Kind, Offer


def paths(module: Module, typed: str, offset: int, suffixes: tuple[str, ...]) -> list[Offer]:
    """The files and folders that could follow the start of a path."""
    written, slash, name = typed.rpartition("/")
    folder = module.path.parent / (written + slash)
    return _inside(folder, "" if slash else "./", offset - len(name), suffixes, module)


def library_paths(module: Module, typed: str, offset: int) -> list[Offer]:
    """The paths for an import, which may also start with the name of a package."""
    near = module.path.parent
    written, slash, name = typed.rpartition("/")
    if not is_package_path(typed):
        return paths(module, typed, offset, LIBRARY_SUFFIXES)
    if library := find_package(f"{written}/_", near, None):
        return _inside(library.parent, "", offset - len(name), LIBRARY_SUFFIXES, module)
    names = [each for each in _packages_with_libraries(near) if each.startswith(written + slash)]
    packages = [Offer(f"{each}/", Kind.Module, start=offset - len(typed)) for each in names]
    return packages if slash else paths(module, typed, offset, LIBRARY_SUFFIXES) + packages


def _inside(folder: Path, prefix: str, start: int, suffixes: tuple[str, ...], module: Module) -> list[Offer]:
    files, folders = [], []
    with suppress(OSError, ValueError), os.scandir(folder) as entries:
        for entry in sorted(entries, key=lambda entry: entry.name):
            is_hidden = entry.name == "node_modules" or (entry.name.startswith(".") and entry.name != ".pi")
            if entry.is_dir() and not is_hidden:
                folders.append(Offer(f"{prefix}{entry.name}/", Kind.Folder, start=start))
            elif entry.name.endswith(suffixes) and os.path.realpath(entry) != str(module.path):
                files.append(Offer(prefix + entry.name, Kind.File, start=start))
    return files + folders


def _packages_with_libraries(near: Path) -> list[str]:
    """The names of the packages that Pi loads, or that have a library near their top."""
    names = set()
    for folder in usual_places(near):
        manifest = read_manifest(folder / "package.json")
        if "pi" in manifest or _has_library(folder):
            names.add(str(manifest.get("name", folder.name)))
    return sorted(names)


def _has_library(folder: Path) -> bool:
    files = (file for pattern in ("*", "*/*") for file in iglob(pattern, root_dir=folder))
    return any(file.endswith(LIBRARY_SUFFIXES) for file in files)
