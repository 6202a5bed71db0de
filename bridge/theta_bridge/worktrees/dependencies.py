"""The untracked files that a project needs to run, and how a copy of them is made to serve the tree's code."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from urllib.parse import quote

from theta_interp.source import real_path

from .git import Git, as_input, unquoted

INCLUDE_FILE = ".worktreeinclude"  # other tools read it too
_INSTALLED = re.compile(r"node_modules|bower_components|\.yarn|\.pnp\..+|Pods|.+\.egg-info")
_OFTEN_INSTALLED = ("vendor", "deps", "_version.py", "version.py")  # a Python build writes the last two
# What an editable install or a script builds among a package's sources, with the sources that would make it stale.
_BUILT = {
    (".mo", ".qm"): (),
    (".so", ".dylib", ".node"): (".c", ".cc", ".cpp", ".h", ".hpp", ".pyx", ".pxd", ".rs", ".f90"),
    ("_pb2.py", "_pb2.pyi", "_pb2_grpc.py"): (".proto",),
}
# Files that name the place where they were installed, or the project's.
_WITH_PATHS = (
    "pyvenv.cfg",
    "bin/*",
    *(f"lib/*/site-packages/{name}" for name in ("*.pth", "*.egg-link", "_*.py", "*.dist-info/direct_url.json")),
    ".bin/*",
    ".modules.yaml",
    ".pnpm-workspace-state*.json",
)
_LINKS = ("*", "@*/*", "bin/*", ".bin/*")
_MOST_SCRIPT_BYTES, _MOST_SHEBANG_BYTES = 1 << 20, 127
_SHEBANG = re.compile(rb"#!(?P<python>/.*/bin/(?:python|pypy)[\d.]*)(?P<options>(?: -\S+)*)\n")


def is_installed(path: Path) -> bool:
    """Whether a package manager has surely made this."""
    return bool(_INSTALLED.fullmatch(path.name)) or os.path.exists(path / "pyvenv.cfg")


def is_dependency(path: Path) -> bool:
    return is_installed(path) or path.name in _OFTEN_INSTALLED


async def among(git: Git, untracked: Sequence[str]) -> list[str]:
    """The dependencies among a checkout's untracked files. A name such as `vendor` counts only if git ignores it."""
    sure = [name for name in untracked if any(is_installed(git.folder / each) for each in _with_parents(name))]
    likely = [name for name in untracked if name not in sure and not {*Path(name).parts}.isdisjoint(_OFTEN_INSTALLED)]
    return [*sure, *await ignored_among(git, likely)]


async def ignored_among(git: Git, names: Sequence[str]) -> list[str]:
    if not names:
        return []
    ignored = await git.attempt("check-ignore", "--stdin", stdin=as_input(names), is_shown=False)
    return [unquoted(line) for line in ignored.stdout.splitlines()]


async def built_among(git: Git, untracked: Sequence[str], old: str, new: str) -> list[str]:
    """The built files among them that still serve: the commits from `old` to `new` have left their sources alone."""
    built = {name: sources for name in untracked for endings, sources in _BUILT.items() if name.endswith(endings)}
    changed = [change.path for change in await git.changes(old, new)] if built else []
    return [name for name, sources in built.items() if not any(path.endswith(sources) for path in changed)]


def _with_parents(name: str) -> list[Path]:
    return [Path(name), *Path(name).parents[:-1]]


def relocate(copy: Path, original: Path, root: Path, origin: Path) -> None:
    """Points a copied folder at itself and at the tree `root`, where it named its original or the checkout."""
    moves = {real_path(original): copy, original: copy, origin: root}
    for link in _matching(copy, _LINKS):
        if link.is_symlink():
            _relink(link, real_path(original) / link.relative_to(copy), root, moves)
    for file in _matching(copy, _WITH_PATHS):
        if not file.is_symlink() and file.is_file() and file.stat().st_size < _MOST_SCRIPT_BYTES:
            _rewrite(file, moves)


def _matching(folder: Path, patterns: tuple[str, ...]) -> Iterator[Path]:
    found = chain.from_iterable(map(folder.glob, patterns))
    return (path for path in found if real_path(path.parent).is_relative_to(folder))


def _moved(path: Path, moves: dict[Path, Path]) -> Path:
    """What the tree lacks, such as an interpreter that is kept in the checkout, is still taken from there."""
    for old, new in moves.items():
        if path.is_relative_to(old):
            moved = new / path.relative_to(old)
            return moved if os.path.lexists(moved) or not os.path.lexists(path) else path
    return path


def _relink(link: Path, original: Path, root: Path, moves: dict[Path, Path]) -> None:
    """A relative link within the project, as to a package of an npm workspace, is right as it is."""
    written = os.readlink(link)
    if Path(os.path.normpath(link.parent / written)).is_relative_to(root):
        return
    wanted = _moved(Path(os.path.normpath(original.parent / written)), moves)
    if wanted == link:  # a `setup` has linked each package to the person's, which may be a link of the workspace
        wanted = _moved(real_path(original), moves)
    if wanted != link and str(wanted) != written:
        link.unlink()
        link.symlink_to(wanted)


def _rewrite(file: Path, moves: dict[Path, Path]) -> None:
    before = file.read_bytes()
    if b"\0" in before:
        return
    spell = quote if file.name == "direct_url.json" else str
    olds = {os.fsencode(spell(str(old))): old for old in moves}

    def move(found: re.Match[bytes]) -> bytes:
        path = Path(f"{olds[found[1]]}{os.fsdecode(found[2])}")
        moved = _moved(path, moves)
        return found[0] if moved == path else os.fsencode(spell(str(moved)))

    after = re.sub(rb"(%s)((?:/[\w.@+-]+)*)(?![\w.@+-])" % b"|".join(map(re.escape, olds)), move, before)
    if after != before:
        mode = file.stat().st_mode
        file.unlink()  # it may be a hard link to the original, if a `setup` made the copy
        file.write_bytes(_with_usable_shebang(after))
        file.chmod(mode)


def _with_usable_shebang(script: bytes) -> bytes:
    """A shebang cannot be long, or hold a space. A shell can start Python instead, in a line that Python skips."""
    found = _SHEBANG.match(script)
    if not found or (b" " not in found["python"] and len(found[0]) <= _MOST_SHEBANG_BYTES):
        return script
    start = b"""#!/bin/sh\n'''exec' "%s"%s "$0" "$@"\n' '''\n""" % (found["python"], found["options"])
    return start + script[found.end() :]
