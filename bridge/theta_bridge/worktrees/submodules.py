"""A tree has the submodules that the person has checked out, each as a clone that borrows from theirs."""

from __future__ import annotations

from pathlib import Path

from .clones import Source
from .files import inside
from .git import SUBMODULE_MODE, Git, Status, unquoted


async def listed(git: Git) -> dict[str, str]:
    """The commit that the index names for each submodule."""
    if not (git.folder / ".gitmodules").exists():
        return {}
    entries = (
        line.split("\t", 1) for line in await git.lines("ls-files", "--stage") if line.startswith(SUBMODULE_MODE)
    )
    return {unquoted(path): fields.split()[1] for fields, path in entries if fields.endswith(" 0")}


async def update(git: Git, origin: Path) -> list[Path]:
    """Puts each submodule at the commit that the index names. Gives the repositories that they borrow from."""
    borrowed = []
    for path, commit in (await listed(git)).items():
        module, theirs = git.within(path), origin / path
        folder = inside(git.folder, f"{path}/.git")
        if not folder.exists():
            if not (theirs / ".git").exists():
                continue
            source = await Source.read(Git(git.run, theirs))
            await source.write_clone(folder, "ref: refs/heads/unborn")
            borrowed.append(source.repository)
        if await module.resolve("HEAD") != commit:
            if not await module.resolve(commit):
                await module.attempt("fetch", "--quiet", "origin")
            await module.do("checkout", "--quiet", "--detach", commit, "--")
        borrowed += await update(module, theirs)
    return borrowed


async def clone_new(git: Git, old: str) -> None:
    """Clones the submodules that have been added since the commit `old`, which the person cannot have yet."""
    for path in await listed(git):
        if not (git.folder / path / ".git").exists() and not await git.read("ls-tree", old, "--", path):
            await git.attempt("submodule", "update", "--quiet", "--init", "--recursive", "--", path)


async def with_work(git: Git, status: Status, base: str, origin: Path) -> list[str]:
    """The submodules and nested repositories that hold work, which a commit of the tree cannot take along."""
    suspects = set(status.repositories)
    if status.head != base:
        suspects |= {change.path for change in await git.staged(base) if change.new_mode == SUBMODULE_MODE}
    submodules, found = await listed(git), []
    for path in sorted(suspects):
        if (git.folder / path / ".git").exists():
            if path not in submodules or not await _is_only_moved(git.within(path), origin / path):
                found.append(path)
    for path in submodules:  # git does not look into one that was never initialised
        if any((git.folder / path).glob("*")) and not (git.folder / path / ".git").exists():
            found.append(path)
    return found


async def _is_only_moved(module: Git, theirs: Path) -> bool:
    """Whether a submodule is clean, at a commit that exists outside the tree too."""
    status = await module.status()
    if status.changed:
        return False
    if (theirs / ".git").exists() and await Git(module.run, theirs).resolve(status.head):
        return True
    return not await module.read("rev-list", "-1", "HEAD", "--not", "--remotes")
