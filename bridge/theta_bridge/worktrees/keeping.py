"""Puts what a tree holds where it outlasts the tree: work on branches, and new ignored files in a folder."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from pathlib import Path

from . import dependencies
from .checkouts import Checkout
from .clones import archive
from .files import inside, remove
from .git import Git, Status, TreeError, printable, some_of
from .records import Record
from .work import Work

_CACHES = re.compile(
    r"__pycache__|.*[._]cache|.*\.py[co]|.*\.tsbuildinfo|\.coverage.*|\.DS_Store"
    r"|\.(tox|nox|hypothesis|eggs|gradle|next|nuxt|turbo|nyc_output|eslintcache)"
)
# How ELF and Mach-O files, static libraries and Java's classes begin.
_COMPILED = (b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe", b"!<arch>\n")


async def save(work: Work, status: Status | None = None) -> str:
    """Commits all the work in a tree that is about to go. Gives the commit, which the repository then has."""
    record, git = work.record, work.git
    if not (git.folder / ".git").exists():
        raise TreeError("it is no longer a git repository")
    status = status or await git.status()
    if inner := await work.in_other_repositories(status):
        raise TreeError(f"{some_of(inner)} is a repository of its own, with work that a branch cannot keep")
    if record.conflict and await work.unmended(status):
        tip = await _take_back_the_conflict(work)
    else:
        tip = status.head
        own = tip if status.ref == record.ref else await git.resolve(record.ref) or tip
        if status.changed or tip != own:  # an agent may have left the branch, or renamed it
            tip = await work.commit_all(f"Unmerged work in {record.branch}", own, tip)
    if record.refused and not await git.changes(record.brought_in, tip):  # the lane has only undone its work
        (tip, record.brought_in), record.is_merged = record.refused, False
    if tip != record.settled:
        await work.send(tip)
    await keep_side_branches(work)
    return tip


async def _take_back_the_conflict(work: Work) -> str:
    """Gives the lane's own work, without markers. An attempt to mend them gets a branch of its own."""
    record, conflict = work.record, work.record.conflict
    assert conflict
    contents = await work.contents()
    if conflict.marked not in ("", contents):
        await _keep_aside(work, "half-mended", await work.git.commit_tree(contents, "Half mended", conflict.own_work))
    record.brought_in = conflict.brought_in
    return conflict.own_work


async def keep_side_branches(work: Work) -> None:
    """Keeps the commits that agents have left on other branches, or in the stash."""
    if not work.has_other_refs():
        return
    lines = await work.git.lines("for-each-ref", "--format=%(objectname) %(refname)", "refs/heads", "refs/stash")
    commits = {ref: commit for commit, _, ref in (line.partition(" ") for line in lines) if ref != work.record.ref}
    has_stash = commits.pop("refs/stash", None)
    stashed = await work.git.lines("rev-list", "--walk-reflogs", "refs/stash", "--") if has_stash else []
    new = await work.home.lacking(commits.values()) | {*stashed} - {*work.record.side_branches.values()}
    commits |= {f"stash-{number}": commit for number, commit in enumerate(stashed)}
    names = {ref.removeprefix("refs/heads/").replace("/", "-"): commit for ref, commit in commits.items()}
    for name, commit in names.items():
        if commit in new:
            work.record.left_out = [*work.record.left_out, await _keep_aside(work, name, commit)]


async def files_left_out(work: Work) -> list[str]:
    """The files that the lane has changed on side branches, unless the person has deleted those."""
    files, home = set[str](), work.home
    for branch in work.record.left_out:
        if commit := await home.resolve(f"refs/heads/{branch}"):
            files |= {change.path for change in await home.changes(work.record.start, commit)}
            if untracked := await home.resolve(f"{commit}^3"):  # of a stash
                files |= {*await home.paths("ls-tree", "-r", "--name-only", untracked)}
    return sorted(map(printable, files))


async def _keep_aside(work: Work, name: str, commit: str) -> str:
    record = work.record
    branch = f"{record.branch}-{name}"
    if branch in record.side_branches:
        branch += f"-{commit[:7]}"
    record.side_branches = record.side_branches | {branch: commit}
    record.save()  # first, or after a kill the commit would no longer look new
    await work.send(commit)
    await work.home.do("branch", "--force", "--no-track", branch, commit)
    await archive(work.home, commit, record.brought_in, record)
    work.warn(f"Work that is no part of {record.branch} is on the branch {branch}")
    return branch


async def publish(work: Work, commit: str) -> None:
    """Moves the tree's branch in the person's repository, unless they have taken that branch in hand."""
    record, home = work.record, work.home
    current = await home.resolve(record.ref)
    if current != commit:
        await archive(home, commit, record.brought_in, record)
        is_ours = current in (None, record.tip, record.earlier_tip)
        if is_ours:
            record.tip, record.earlier_tip = commit, current or ""
            record.save()
        if not is_ours or (await home.attempt("branch", "--force", "--no-track", record.branch, commit)).code:
            if commit not in (record.settled, *record.side_branches.values()):
                await _keep_aside(work, "newer", commit)
    record.tip = commit


async def publish_new(work: Work, commit: str) -> None:
    """Makes the branch of a new tree in the person's repository."""
    if (await work.home.attempt("branch", "--no-track", work.record.branch, commit)).code:
        await publish(work, commit)
    work.record.tip = commit


async def ignored_in(git: Git) -> list[str]:
    """The files that git ignores. A folder stands for all that is in it."""
    names = await git.paths("ls-files", "--others", "--ignored", "--exclude-standard", "--directory")
    # Git also lists a folder that is not ignored itself, but has only such files, and then lists those.
    return [name for name, following in zip(names, [*names[1:], ""], strict=False) if not _holds(name, following)]


def _holds(folder: str, name: str) -> bool:
    return folder.endswith("/") and name.startswith(folder)


async def new_ignored(work: Work) -> list[str]:
    """The ignored files that a lane has made, and that a person may miss."""
    return [name for name in await _ignored_to_keep(work) if not _is_compiled(work.git.folder / name)]


def left_out_as_ignored(record: Record) -> list[str]:
    """What `new_ignored` would give, for a tree that has gone."""
    return [name for name in record.ignored if not _is_compiled(record.set_aside / name)]


def _is_compiled(path: Path) -> bool:
    if not path.is_file():
        return False
    with suppress(OSError), path.open("rb") as file:
        return file.read(8).startswith(_COMPILED)
    return False


async def _ignored_to_keep(work: Work) -> list[str]:
    """The ignored files that a lane has made, apart from those that tools make again."""
    provided = {name.rstrip("/") for name in work.record.provided}
    names = [name for name in await ignored_in(work.git) if printable(name).rstrip("/") not in provided]
    return [name for name in names if not _is_made_again(work.git.folder, name)]


async def lacking_in(checkout: Checkout) -> list[str]:
    """The ignored files among the person's sources that a tree does not have. Tests may skip without them."""
    origin = checkout.source.checkout
    names = [name for name in checkout.untracked if len(Path(name).parts) > 1 and "/." not in f"/{name}"]
    names = [name for name in names if not (os.path.lexists(checkout.root / name) or _is_made_again(origin, name))]
    return await dependencies.ignored_among(checkout.record.home(checkout.git.run), names)


def _is_made_again(root: Path, name: str) -> bool:
    """A cache that has a `.gitignore` of its own is listed file by file, so the folders above count too."""
    path = root / name
    places = [path, *path.parents][: len(Path(name).parts)]
    if path.is_symlink() or _CACHES.fullmatch(path.name) or dependencies.is_installed(path):
        return True
    is_hidden_cache = any(each.name.startswith(".") and _CACHES.fullmatch(each.name) for each in places)
    return is_hidden_cache or any(os.path.exists(each / "CACHEDIR.TAG") for each in places)


async def set_aside_ignored(work: Work) -> None:
    record = work.record
    names = await _ignored_to_keep(work)
    record.ignored = sorted({*record.ignored, *map(printable, names)})
    record.save()
    for name in names:
        kept = inside(record.run_folder, record.set_aside / name)
        await remove(kept)
        kept.parent.mkdir(parents=True, exist_ok=True)
        inside(work.git.folder, name).rename(kept)


def put_back_ignored(record: Record) -> None:
    """For a tree that is open again, also after a kill in the middle of closing it."""
    root = Path(record.root)
    for name in record.ignored:
        path = inside(root, name)
        if not os.path.lexists(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            with suppress(FileNotFoundError):
                (record.set_aside / name).rename(path)
    record.ignored = []
