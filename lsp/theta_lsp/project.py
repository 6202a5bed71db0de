"""The files as the editor sees them: open buffers lying over the disk, and what the checker says of them."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from pathlib import Path

from theta_interp.check.model import Module
from theta_interp.check.workspace import Workspace
from theta_interp.limits import MAX_SOURCE_BYTES
from theta_interp.packages import agent_dir
from theta_interp.source import LIBRARY_SUFFIXES, PROGRAM_SUFFIXES, Source, read_from_disk, real_path
from theta_interp.syntax.incremental import Reparser
from theta_interp.syntax.parsed import ParsedFile

SUFFIXES = PROGRAM_SUFFIXES + LIBRARY_SUFFIXES


@dataclass(slots=True, eq=False)
class Buffer:
    uri: str
    text: str = ""
    version: int = 0
    reparser: Reparser = field(default_factory=Reparser)


class Snapshot(Workspace):
    """The checker's view of the project, good until the next edit. `trees` stand in for some of its files."""

    def __init__(self, project: Project, trees: Mapping[Path, ParsedFile] | None = None) -> None:
        super().__init__(read=project.read)
        self._project = project
        self._trees = trees or {}
        self._seen: dict[Path, ParsedFile | None] = {}

    def parsed(self, path: Path) -> ParsedFile:
        self._seen[path] = None  # a file that is missing now may turn up
        self._seen[path] = parsed = self._trees.get(path) or self._project.parsed(path)
        return parsed

    def is_current(self) -> bool:
        """Looks at the files again, so that a change on disk counts even if the editor does not report it."""
        return all(self._tree_now(path) is parsed for path, parsed in self._seen.items())

    def _tree_now(self, path: Path) -> ParsedFile | None:
        with suppress(OSError):
            return self._project.parsed(path)
        return None

    @cached_property
    def _files(self) -> list[Path]:
        return self._project.files()

    def modules(self, mentioning: str = "", where: Callable[[Path], bool] | None = None) -> Iterator[Module]:
        """Every file of the project whose text holds a word, checked."""
        for path in filter(where, self._files):
            with suppress(OSError):
                if os.fsencode(mentioning) in self._project.read(path):
                    yield self.check(path)


class Project:
    """The workspace's files, with the open buffers over them. Its paths have no links in them."""

    def __init__(self) -> None:
        self.buffers: dict[Path, Buffer] = {}
        self.folders: list[Path] = []  # as the editor names them, links and all
        self._snapshots: dict[Path, Snapshot] = {}  # for each open file

    def update(self, path: Path, uri: str, text: str, version: int) -> None:
        buffer = self.buffers.setdefault(path, Buffer(uri))
        buffer.uri, buffer.text, buffer.version = uri, text, version

    def close(self, path: Path) -> None:
        self.buffers.pop(path, None)
        self._snapshots.pop(path, None)

    def read(self, path: Path) -> bytes:
        buffer = self.buffers.get(path)
        return buffer.text.encode(errors="surrogatepass") if buffer else read_from_disk(path)

    def parsed(self, path: Path) -> ParsedFile:
        """A file's tree, which is the same object while its text is the same. Raises `OSError`."""
        with suppress(UnicodeEncodeError):
            if (buffer := self.buffers.get(path)) and len(buffer.text.encode()) <= MAX_SOURCE_BYTES:
                return buffer.reparser.parse(Source(path, buffer.text))
        return Workspace(read=self.read).parsed(path)  # which has the words for a file that cannot be parsed

    def forget_outdated(self) -> list[Path]:
        """Lets go of the checks that no longer hold, and returns the open files that they were of."""
        outdated = [path for path, snapshot in self._snapshots.items() if not snapshot.is_current()]
        for path in outdated:
            del self._snapshots[path]
        return outdated

    def module(self, path: Path) -> Module:
        """A checked file. It is checked again only when it, or a file that it reaches, has changed."""
        snapshot = self._snapshots.pop(path, None)
        if snapshot is None or not snapshot.is_current():
            snapshot = Snapshot(self)
        module = snapshot.check(path)
        if path in self.buffers:
            self._snapshots[path] = snapshot
        return module

    def files(self) -> list[Path]:
        """The open files, the Theta files beside them, and those at any depth of the workspace's folders."""
        found = list(self.buffers)
        for folder in {path.parent for path in self.buffers}:
            with suppress(OSError):
                found += sorted(path for path in folder.iterdir() if path.suffix in SUFFIXES)
        # Pi keeps a `.pi` in the home folder, which an editor may take for the root of a project.
        for root in (folder for folder in self.folders if folder != Path.home()):
            found += _theta_files(root)
        return list(dict.fromkeys(map(real_path, found)))


def is_installed(path: Path) -> bool:
    """Whether a file is in a package that npm or Pi has fetched, and would overwrite."""
    is_cloned = (".pi", "git") in pairwise(path.parts) or path.is_relative_to(real_path(agent_dir() / "git"))
    return is_cloned or "node_modules" in path.parts


def _theta_files(root: Path) -> Iterator[Path]:
    """The Theta files under a folder, outside installed packages and hidden folders but `.pi`."""
    for folder, folders, names in os.walk(root):
        installed = ("node_modules", "npm", "git") if os.path.basename(folder) == ".pi" else ("node_modules",)
        folders[:] = sorted(f for f in folders if f not in installed and (f == ".pi" or not f.startswith(".")))
        yield from (Path(folder, name) for name in sorted(names) if name.endswith(SUFFIXES))
