"""Makes the folder of a tree, for a lane or for a check: the clone, its submodules, its hooks and its dependencies."""

from __future__ import annotations

import os
import shutil
from dataclasses import dataclass, field, replace
from pathlib import Path

import anyio

from theta_interp.effects.tools import Output
from theta_interp.source import real_path

from . import dependencies, installing, submodules
from .access import PYTHON_PATH, Access
from .clones import Source, exclude
from .files import copy, inside, remove
from .git import Git, Process, Runner, TreeError, some_of, text_of
from .records import Command, Record
from .spares import Spares

_SITECUSTOMIZE = Path(__file__).with_name("python_path") / "sitecustomize.py"
HOOK_SETTINGS = (".pre-commit-config.", "lefthook.", "lefthook-local.", ".lefthook")  # names start so


class SetupError(TreeError):
    """The program's `setup` has failed."""


@dataclass(slots=True)
class Checkout:
    """The folder of `git` is the tree's: that of `record`, or another one of the same repository."""

    record: Record
    git: Git
    source: Source
    untracked: list[str]  # in the person's checkout. A folder stands for all that is in it.
    borrowed: list[Path] = field(default_factory=list)  # the repositories of its submodules
    is_bare: bool = True  # nothing has been copied into it, and no command of the project's has run there

    @classmethod
    async def of(cls, run: Runner, record: Record, root: Path | None = None, source: Source | None = None) -> Checkout:
        home = record.home(run)
        source = source or await Source.read(home, Path(record.repository))
        has_files = home.folder == Path(record.origin)
        untracked = await home.paths("ls-files", "--others", "--directory") if has_files else []
        return cls(record, record.git(run, root), source, untracked)

    @property
    def root(self) -> Path:
        return self.git.folder

    @property
    def path(self) -> Path:
        return self.root / self.record.subfolder

    async def make(self, commit: str, ref: str) -> None:
        """Checks out the commit, on the branch `ref`."""
        await self.write_git_folder(self.root / ".git", f"ref: {ref}")
        await self.git.do("reset", "--quiet", "--hard", commit, "--")
        if not (self.root / ".git/index").exists():
            raise TreeError("`git reset` made no tree; does an extension rewrite `git`?")
        self.borrowed = await submodules.update(self.git, Path(self.record.origin))
        inside(self.root, self.path / "any").parent.mkdir(parents=True, exist_ok=True)

    async def write_git_folder(self, folder: Path, head: str) -> None:
        await self.source.write_clone(folder, head)
        python = folder / Path(PYTHON_PATH).relative_to(".git")
        python.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(_SITECUSTOMIZE, python / _SITECUSTOMIZE.name)
        (python / "origin").write_bytes(os.fsencode(self.record.origin))

    async def provide(self, commit: str, spares: Spares) -> str:
        """Gives the tree what its commit needs to run: copies of the person's dependencies, or the program's `setup`.

        Gives a remark on a dependency that could not be installed, or has gone. A check may well pass without it.
        """
        home, setup = self.record.home(self.git.run), self.record.setup
        old = self.record.installed_for or commit
        await submodules.clone_new(self.git, old)
        wanted = [] if setup else await dependencies.among(home, self.untracked)
        built = [] if setup else await dependencies.built_among(home, self.untracked, old, commit)
        await self._bring([*wanted, *built, *await self._included()], spares)
        await self.bring_hooks(spares)
        if setup:
            self.is_bare = False
            done = await self.run(setup, self.record.access(self.root))
            if done.code:
                raise SetupError(f"`setup` ended with status {done.code}:\n{text_of(done)}".removesuffix(":\n"))
            await self._detach_from_the_checkout(spares)
        for folder, words in await installing.commands(home, old, commit, self.root, wanted):
            access = self.record.access(self.root)
            done = await self.run(["env", *words], access, folder)  # a program that is missing is then a status
            if done.code:
                return f"`{' '.join(words)}` failed, so a new dependency may be missing:\n{text_of(done)}"
        gone = []
        for venv, names in (await installing.removals(home, old, commit, self.root, wanted)).items():
            done = await self.run(["env", *installing.pip(venv, "uninstall", names)], self.record.access(self.root))
            gone += [] if done.code else names
        return f"trees lack {some_of(gone)}, which the project no longer declares." if gone else ""

    async def bring_hooks(self, spares: Spares) -> None:
        """Copies the hooks that git does not track, over any that the tree has."""
        hooks = self.source.hooks_in_clone
        if hooks == Path(".git/hooks") and self.source.hooks.is_dir():
            for hook in self.source.hooks.iterdir():
                if hook.suffix != ".sample" and hook.exists():
                    await remove(inside(self.root, hooks / hook.name))
                    await copy(self.git.run, hook, self.root / hooks / hook.name)

        def is_for_hooks(path: Path) -> bool:
            if path.is_relative_to(hooks) or str(path).startswith(HOOK_SETTINGS):
                return True
            return hooks.is_relative_to(path) and not dependencies.is_dependency(self.source.checkout / path)

        names = [name for name in self.untracked if is_for_hooks(Path(name))]
        tracked = await self.git.paths("--literal-pathspecs", "ls-files", "--", *names) if names else []
        await remove(*(inside(self.root, name) for name in names if not any(t.startswith(name) for t in tracked)))
        await self._bring(names, spares)

    async def hooks_folder(self) -> str:
        """Where git looks for the tree's hooks now."""
        done = await self.git.attempt("rev-parse", "--git-path", "hooks", is_shown=False, runs_hooks=True)
        return done.stdout.removesuffix("\n")

    async def run(
        self, command: Command, access: Access, folder: Path | None = None, timeout: float | None = None
    ) -> Output:
        process = Process(command, folder or self.path, env=access.variables(), access=access, timeout=timeout)
        return await self.git.run(replace(process, is_programs=True))

    async def left_in_origin(self, names: list[str]) -> set[str]:
        """Those of the paths that the tree lacks, apart from what may have been built from the person's code."""
        lacking = [name for name in names if not os.path.lexists(self.root / name)]
        no_code = {name for name in lacking if name.startswith(".git/") or not Path(self.record.origin, name).exists()}
        names = [name for name in lacking if any(map(Path(name).is_relative_to, self.untracked))]
        installed = await dependencies.among(self.source.git, names)
        others = [name for name in names if name not in installed]
        return no_code | {*names} - {*await dependencies.ignored_among(self.source.git, others)}

    def check_access(self) -> Access:
        """A check cannot read the person's tracked files, so it fails where it would have tested their code."""
        access, origin = self.record.access(self.root), Path(self.record.origin)
        readable = (*access.readable, *self.borrowed, *(origin / name for name in self.untracked))
        return replace(access, readable=readable, hidden=(origin,))

    async def _included(self) -> list[str]:
        """The untracked files that the person has asked for."""
        patterns = Path(self.record.origin, dependencies.INCLUDE_FILE)
        if not patterns.is_file():
            return []
        asked = ("ls-files", "--others", "--ignored", f"--exclude-from={patterns}")
        return await self.record.home(self.git.run).paths(*asked, "--directory")

    async def _bring(self, names: list[str], spares: Spares) -> None:
        brought = []
        for name in names:
            original, path = Path(self.record.origin, name), inside(self.root, name)
            if original.exists() and not os.path.lexists(path) and not self.root.is_relative_to(original):
                await self._copy(original, path, spares)
                brought.append(name)
        exclude(self.root, brought)

    async def _copy(self, original: Path, path: Path, spares: Spares) -> None:
        self.is_bare = False
        await spares.copy(self.git.run, original, path)
        await self._relocate(path, original)

    async def _relocate(self, path: Path, original: Path) -> None:
        if path.is_dir():
            await anyio.to_thread.run_sync(dependencies.relocate, path, original, self.root, Path(self.record.origin))

    async def _detach_from_the_checkout(self, spares: Spares) -> None:
        """A `setup` may link or copy the person's dependencies, which then still lead to the person's code."""
        for name in await self.git.paths("ls-files", "--others", "--directory"):
            path, original = inside(self.root, name), Path(self.record.origin, name)
            if not dependencies.is_dependency(path):
                continue
            if not path.is_symlink():
                await self._relocate(path, original)
            elif original.exists() and real_path(path) == real_path(original):
                await self._copy(original, path, spares)
                exclude(self.root, [name])
