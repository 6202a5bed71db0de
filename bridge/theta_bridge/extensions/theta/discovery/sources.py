"""Finds the thetas of all five sources, and decides which file each command runs. No theta is opened here."""

from __future__ import annotations

import json
import os
import stat
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from time import monotonic
from typing import Any, NamedTuple

from theta_bridge.pi.link import Session
from theta_bridge.settings import Settings, Values, absolute
from theta_interp import codes
from theta_interp.diagnostics import Code, Diagnostic
from theta_interp.filenames import check_file_name
from theta_interp.source import LIBRARY_SUFFIXES, PROGRAM_SUFFIXES, Source, Span, read_from_disk, real_path, reason_of

from .packages import installed_packages
from .patterns import PathList

ORIGINS = ("the command line", "settings", "the project", "a package", "the agent folder")  # the first wins
_FLAG, _SETTINGS, _PROJECT, _PACKAGE, _GLOBAL = ORIGINS
_USUAL_FOLDERS = ("theta", "looms")


class Found(NamedTuple):
    path: Path
    origin: str
    is_unvetted: bool = False  # it is the project's, and nobody has said whether that is trusted


@dataclass(slots=True)
class Discovery:
    commands: dict[str, Found] = field(default_factory=dict)
    # The folders that thetas may call into, and those of the packages. Each says whether it is unvetted.
    roots: dict[Path, bool] = field(default_factory=dict)
    packages: dict[Path, bool] = field(default_factory=dict)
    places: set[Path] = field(default_factory=set)  # the folders, present or not, where a change would matter
    searched: set[Path] = field(default_factory=set)  # those of them where a new folder would matter too
    problems: list[Diagnostic] = field(default_factory=list)


def discover(session: Session, settings: Settings, taken: Collection[str], yielding: Collection[str]) -> Discovery:
    """`taken` are the names of the commands that are not thetas. The `yielding` ones give way to a trusted theta."""
    search = _Search()
    for flag in ("theta", "loom"):
        for written in filter(None, str(session.flags.get(flag) or "").split(os.pathsep)):
            search.named(absolute(written, session.cwd), _FLAG)
    for file, entries in settings.paths.values():
        search.listed(paths := PathList(entries, file.parent), _SETTINGS)
        # For the watcher, which needs a UI. A package's globs are left out: they may reach all of its dependencies.
        if session.has_ui:
            search.result.searched.update(paths.searched())
    search.is_unvetted = not session.is_trusted
    for name in _USUAL_FOLDERS if session.trust != "no" else ():
        search.usual(session.cwd / ".pi" / name, _PROJECT)
    if settings.values.scan_packages:
        search.packages(installed_packages(session, settings), settings.values, session.is_trusted)
    search.is_unvetted = False
    for name in _USUAL_FOLDERS:
        search.usual(session.agent_dir / name, _GLOBAL)
    for name, candidates in sorted(search.candidates.items()):
        search.decide(
            name, candidates, name in taken or (name in yielding and all(each.is_unvetted for each in candidates))
        )
    search.result.places |= search.result.searched
    return search.result


class _Search:
    def __init__(self) -> None:
        self.result = Discovery()
        self.is_unvetted = False  # of the source that is being searched
        self.candidates: defaultdict[str, list[Found]] = defaultdict(list)

    def usual(self, folder: Path, origin: str) -> None:
        """A folder that need not exist."""
        self.result.places.add(folder)
        if os.path.isdir(folder):
            self._folder(folder, origin)
        elif os.path.lexists(folder):
            self._report(codes.WRONG_TYPE_SOURCE, folder, origin=origin).severity = "warning"

    def named(self, path: Path, origin: str, within: PathList | None = None) -> None:
        try:
            mode = path.stat().st_mode
        except (FileNotFoundError, NotADirectoryError, ValueError):
            self.result.places.add(path.parent if path.suffix in PROGRAM_SUFFIXES else path)
            self._report(codes.MISSING_SOURCE, path, origin=origin)
        except OSError as error:
            self._unreadable(path, origin, error)
        else:
            if stat.S_ISDIR(mode):
                self._folder(path, origin, within)
            elif stat.S_ISREG(mode) and path.suffix in PROGRAM_SUFFIXES:
                self._add_root(path.parent)
                self._file(path, origin, within)
            elif not (stat.S_ISREG(mode) and origin == _PACKAGE):
                is_file = stat.S_ISREG(mode) and origin == _SETTINGS
                self._report(codes.INVALID_EXTENSION if is_file else codes.WRONG_TYPE_SOURCE, path, origin=origin)

    def listed(self, paths: PathList, origin: str) -> None:
        for path, is_written_out in paths.included():
            if origin == _PACKAGE and not path.is_relative_to(paths.base):
                entry = os.path.relpath(path, paths.base)
                self._report(codes.MANIFEST_ESCAPES_PACKAGE, paths.base / "package.json", entry=entry)
            elif is_written_out or path.suffix in PROGRAM_SUFFIXES or os.path.isdir(path):
                self.named(path, origin, paths)

    def packages(self, folders: Iterator[tuple[Path, bool]], limits: Values, is_trusted: bool) -> None:
        deadline = monotonic() + limits.scan_packages_timeout_ms / 1000
        names: set[tuple[str, bool]] = set()
        for opened, (folder, is_projects) in enumerate(folders):
            self.is_unvetted = is_projects and not is_trusted
            if (is_many := opened >= limits.scan_packages_max_files) or monotonic() > deadline:
                setting = "scanPackagesMaxFiles" if is_many else "scanPackagesTimeoutMs"
                self._report(codes.DISCOVERY_SLOW, folder.parent, setting=setting)
                return
            try:
                manifest = json.loads(read_from_disk(folder / "package.json"))
            except FileNotFoundError:
                manifest = None if is_projects else {}  # Pi takes such a folder as a package
            except (OSError, ValueError, RecursionError):
                continue
            if (
                isinstance(manifest, dict)
                and (name := (str(manifest.get("name", folder)), self.is_unvetted)) not in names
            ):
                names.add(name)
                self.result.packages[folder] = self.is_unvetted
                self._package(folder, manifest["pi"] if isinstance(manifest.get("pi"), dict) else {})

    def _package(self, folder: Path, manifest: dict[str, Any]) -> None:
        for key in _USUAL_FOLDERS:
            entries = manifest.get(key)
            if key not in manifest:
                if os.path.lexists(folder / key):
                    self.usual(folder / key, _PACKAGE)
            elif not (isinstance(entries, list) and all(isinstance(entry, str) for entry in entries)):
                self._report(codes.MANIFEST_INVALID, folder / "package.json", key=f"pi.{key}")
            else:
                only_overrides = entries and all(entry.startswith(("!", "+", "-")) for entry in entries)
                self.listed(PathList(["**/*.{theta,loom}", *entries] if only_overrides else entries, folder), _PACKAGE)

    def _folder(self, folder: Path, origin: str, within: PathList | None = None) -> None:
        self._add_root(folder)
        try:
            names = sorted(os.listdir(folder))
        except OSError as error:
            self._unreadable(folder, origin, error)
            return
        by_folded: dict[str, str] = {}
        for name in names:
            is_hidden_lock = name.startswith(".#")  # Emacs makes one beside each file that is being edited
            if is_hidden_lock or not name.lower().endswith(PROGRAM_SUFFIXES + LIBRARY_SUFFIXES):
                continue
            if name.endswith(PROGRAM_SUFFIXES) and (first := by_folded.setdefault(name.lower(), name)) != name:
                self._report(codes.CASE_COLLISION, folder / name, other=first)
            elif not name.endswith(LIBRARY_SUFFIXES) and not os.path.isdir(path := folder / name):
                self._file(path, origin, within)

    def _file(self, path: Path, origin: str, within: PathList | None) -> None:
        if within and not within.allows(path):
            return
        if problem := check_file_name(path):
            self.result.problems.append(problem)
            return
        rivals = (other for other in self.candidates[path.stem] if self.is_unvetted or not other.is_unvetted)
        if not any(real_path(other.path) == real_path(path) for other in rivals):
            self.candidates[path.stem].append(Found(path, origin, self.is_unvetted))

    def decide(self, name: str, candidates: list[Found], is_taken: bool) -> None:
        def rank(found: Found) -> tuple[bool, int, int]:
            return found.is_unvetted, ORIGINS.index(found.origin), PROGRAM_SUFFIXES.index(found.path.suffix)

        winner, *others = sorted(candidates, key=rank)
        rivals = [other.path for other in others if rank(other) == rank(winner)]
        if is_taken or rivals:
            claimants = "another of Pi's commands" if is_taken else ", ".join(map(str, rivals))
            self._report(codes.CROSS_FORMAT_COLLISION, winner.path, name=name, others=claimants)
            return
        self.result.commands[name] = winner
        for other in others:
            if not _are_identical(winner.path, other.path):
                self._report(codes.CROSS_SOURCE_SHADOW, other.path, name=name, winner=winner.path)

    def _add_root(self, folder: Path) -> None:
        self.result.roots[folder] = self.result.roots.get(folder, True) and self.is_unvetted
        self.result.places.add(folder)

    def _unreadable(self, path: Path, origin: str, error: OSError) -> None:
        problem = self._report(codes.UNREADABLE_SOURCE, path, origin=origin, reason=reason_of(error))
        problem.severity = "error" if origin == _FLAG else "warning"

    def _report(self, code: Code, path: Path, /, **details: object) -> Diagnostic:
        self.result.problems.append(problem := Diagnostic.of(code, Span(Source(path)), **details))
        return problem


def _are_identical(one: Path, other: Path) -> bool:
    try:
        return read_from_disk(one) == read_from_disk(other)
    except OSError:
        return False
