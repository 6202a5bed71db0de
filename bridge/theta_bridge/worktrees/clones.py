"""A tree is a clone that borrows the objects of the person's repository, and has its own config, refs and stash.

An agent can write all of it. So git is only ever run there confined, and its commits leave it as a pack of objects.
"""

from __future__ import annotations

import hashlib
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from .files import inside
from .git import Git, Process, TreeError, text_of, without_credentials
from .records import Record

PACKS = "packs"  # in a run's folder: its commits, for a resume in a checkout that lacks them
# Git reads the person's global config in a tree too, but without what it includes only for their repository.
_TAKEN_FROM_GLOBAL = re.compile(r"(user|author|committer|core|commit|filter|merge)\.")
_LEFT_BEHIND = re.compile(
    r"core\.(bare|worktree|repositoryformatversion|hookspath|fsmonitor|splitindex|sparsecheckout.*|sharedrepository)$"
    r"|(include|includeif|branch|credential|http|url|sendemail|index|maintenance)\."
    r"|extensions\.(?!objectformat|partialclone)|lfs\.storage|.*(token|password)$"
)
_OWN_SETTINGS = {
    "core.repositoryformatversion": "1",
    "core.bare": "false",
    "core.fsmonitor": "false",
    "commit.gpgsign": "false",  # what lands is signed in the person's repository, where the key is within reach
    "tag.gpgsign": "false",
    "gc.auto": "0",
    "maintenance.auto": "false",
    "submodule.recurse": "false",
}
_TAKEN_FILES = ("shallow", "info/exclude", "info/attributes")
_OF_A_RUN = re.compile(r"\S+ refs/heads/theta-[^/]+/")

Settings = list[tuple[str, str]]


@dataclass(frozen=True, slots=True)
class Source:
    """A repository of the person's, as much of it as a clone takes."""

    git: Git
    repository: Path
    hooks: Path
    is_sparse: bool
    is_signing: bool  # its commits
    settings: Settings

    @classmethod
    async def read(cls, git: Git, repository: Path | None = None) -> Source:
        repository = repository or await _git_path(git, "--git-common-dir")
        listed = await git.names("config", "--list", "--show-scope", "-z")
        settings = [(scope, *_key_and_value(entry)) for scope, entry in zip(listed[::2], listed[1::2], strict=True)]
        latest = {key: value for scope, key, value in settings if scope != "command" or key != "core.hookspath"}
        hooks = latest.get("core.hookspath")
        # A clone has every file, unless that would download what the person has chosen to do without.
        is_partial = any(key.endswith((".promisor", ".partialclone")) for key in latest)
        return cls(
            git,
            repository,
            Path(os.path.normpath(git.folder / os.path.expanduser(hooks))) if hooks else repository / "hooks",
            is_partial and latest.get("core.sparsecheckout") == "true",
            latest.get("commit.gpgsign", "").lower() not in ("", "false", "no", "off", "0"),
            [(key, without_credentials(value)) for scope, key, value in settings if _is_taken(scope, key)],
        )

    @property
    def checkout(self) -> Path:
        return self.git.folder

    @property
    def hooks_in_clone(self) -> Path:
        """Relative to the clone's top, unless all the person's repositories share them."""
        if self.hooks.is_relative_to(self.repository):
            return Path(".git/hooks")
        return self.hooks.relative_to(self.checkout) if self.hooks.is_relative_to(self.checkout) else self.hooks

    async def write_clone(self, folder: Path, head: str) -> None:
        """Writes a git folder, as `gitrepository-layout` describes it. `head` is a commit, or `ref: NAME`."""
        places = ("refs/heads", "refs/tags", "refs/remotes")
        listed = await self.git.lines("for-each-ref", "--format=%(objectname) %(refname)", *places)
        refs = [line for line in listed if not _OF_A_RUN.match(line)]
        for name in ("objects/info", "refs/heads", "refs/tags", "info"):
            (folder / name).mkdir(parents=True, exist_ok=True)
        (folder / "objects/info/alternates").write_bytes(os.fsencode(self.repository / "objects") + b"\n")
        (folder / "packed-refs").write_text("".join(f"{line}\n" for line in refs), "utf-8")
        for name in _TAKEN_FILES:
            if (self.repository / name).exists():
                shutil.copyfile(self.repository / name, folder / name)
        settings = [*self.settings, *_OWN_SETTINGS.items()]
        if self.hooks_in_clone != Path(".git/hooks"):
            settings.append(("core.hookspath", str(self.hooks_in_clone)))
        if self.is_sparse:
            patterns = await _git_path(self.git, "--git-path", "info/sparse-checkout")
            shutil.copyfile(patterns, folder / "info/sparse-checkout")
            settings.append(("core.sparsecheckout", "true"))
        (folder / "config").write_text("".join(_config_lines(settings)), "utf-8")
        (folder / "HEAD").write_text(f"{head}\n", "utf-8")


async def _git_path(git: Git, *asked: str) -> Path:
    return Path((await git.lines("rev-parse", "--path-format=absolute", *asked))[0])


def exclude(root: Path, paths: Iterable[str]) -> None:
    """Has git ignore these paths in a clone."""
    patterns = b"".join(b"\n/" + re.sub(rb"([][*?\\ ])", rb"\\\1", os.fsencode(path.rstrip("/"))) for path in paths)
    file = inside(root, ".git/info/exclude")
    if patterns and not file.is_symlink():
        with file.open("ab") as writing:
            writing.write(patterns + b"\n")


async def receive(home: Git, tree: Git, commit: str, record: Record) -> None:
    """Copies a commit from a tree into the person's repository. Git works out each object's id anew."""
    if not await home.resolve(commit):
        await receive_new(home, tree, commit, record)


async def receive_new(home: Git, tree: Git, commit: str, record: Record) -> None:
    prefix, wanted = inside(tree.folder, ".git/outgoing"), f"{commit}\n^{record.brought_in}\n"
    name = await tree.read_hash("pack-objects", "--revs", "--local", "-q", str(prefix), stdin=wanted)
    pack = Path(f"{prefix}-{name}.pack")
    _receive_large_files(tree.folder, Path(record.repository))
    await unpack(home, pack)
    for path in (pack, pack.with_suffix(".idx"), pack.with_suffix(".rev")):
        path.unlink(missing_ok=True)


async def unpack(home: Git, pack: Path) -> None:
    done = await home.run(Process(["sh", "-c", 'exec git unpack-objects -q < "$0"', str(pack)], home.folder))
    if done.code:
        raise TreeError(f"the commits in {pack} could not be added to {home.folder}:\n{text_of(done)}")


async def archive(home: Git, commit: str, base: str, record: Record) -> None:
    """Keeps the commits after `base` in the run's folder too."""
    if commit != base:
        packs = record.run_folder / PACKS
        packs.mkdir(exist_ok=True)
        await home.read("pack-objects", "--revs", "-q", str(packs / "pack"), stdin=f"{commit}\n^{base}\n")


def _receive_large_files(root: Path, repository: Path) -> None:
    """Git LFS keeps its files beside git's objects, each under its hash."""
    for file in (root / ".git/lfs/objects").glob("*/*/*"):
        kept = repository / file.relative_to(root / ".git")
        if kept.exists() or not file.is_file():
            continue
        with file.open("rb") as content:
            if hashlib.file_digest(content, "sha256").hexdigest() != file.name:
                continue
        kept.parent.mkdir(parents=True, exist_ok=True)
        Path(shutil.copyfile(file, kept.with_suffix(".new"))).replace(kept)


def _key_and_value(entry: str) -> tuple[str, str]:
    key, has_value, value = entry.partition("\n")
    return key, value if has_value else "true"


def _is_taken(scope: str, key: str) -> bool:
    is_wanted = scope in ("local", "worktree") or (scope == "global" and bool(_TAKEN_FROM_GLOBAL.match(key)))
    return is_wanted and not _LEFT_BEHIND.match(key)


def _config_lines(settings: Settings) -> Iterator[str]:
    def in_quotes(text: str) -> str:
        return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'

    for key, value in settings:
        section, _, rest = key.partition(".")
        subsection, _, name = rest.rpartition(".")
        heading = f"{section} {in_quotes(subsection)}" if subsection else section
        yield f"[{heading}]\n\t{name} = {in_quotes(value)}\n"
