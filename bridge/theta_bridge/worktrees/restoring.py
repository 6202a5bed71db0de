"""Readies the trees of a run that goes on: in a repository that lacks its commits, or from an earlier release."""

from __future__ import annotations

import shutil
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from ..atomic import write_whole
from . import keeping, submodules
from .checkouts import Checkout
from .clones import PACKS, unpack
from .files import git_folder_of, inside, remove
from .git import OWN_IDENTITY, Git, Runner, TreeError, printable
from .locating import make_branch
from .locks import turn_at
from .records import VERSION, Record
from .target import Target

_LINKED_ONLY = ("HEAD", "commondir", "gitdir", "locked", "config.worktree", "reftable", "refs", "logs", "modules")


async def convert(run: Runner, record: Record) -> None:
    """Brings a record of version 1 up to date, and makes a clone of its linked worktree. It is safe to repeat."""
    root, draft = Path(record.root), Path(f"{record.root}.git")
    if record.landing and record.landing[1].commit == record.settled:
        record.landed, record.is_merged = {record.landing[0]: record.settled}, True
    if (root / ".git").is_file():
        linked, git = git_folder_of(root), Git(run, root)  # nothing was confined in that version
        if not linked.is_dir():
            raise TreeError("its repository no longer knows it; copy out what you need")
        status = await git.status()
        record.tip = record.tip or status.head
        record.earlier_tip = await git.resolve(record.ref) or ""
        record.provided = [printable(name) for name in await keeping.ignored_in(git)]
        record.save()
        await _embed_submodules(git)
        await remove(draft)
        shutil.copytree(linked, draft, ignore=lambda folder, _: _LINKED_ONLY if folder == str(linked) else ())
        checkout = await Checkout.of(run, record)
        await checkout.write_git_folder(draft, status.head if status.ref == "HEAD" else f"ref: {status.ref}")
        own_refs = {record.ref: record.earlier_tip, status.ref: status.head}
        for ref, commit in own_refs.items():
            if commit and ref != "HEAD":
                (draft / ref).parent.mkdir(parents=True, exist_ok=True)
                (draft / ref).write_text(f"{commit}\n")
        (draft / "linked").write_bytes(bytes(linked))
        (root / ".git").unlink()
    if draft.exists() and root.exists():
        draft.rename(root / ".git")
    if (root / ".git/linked").exists():
        await remove(Path((root / ".git/linked").read_text()), root / ".git/linked")
    elif not root.exists() and Path(record.repository).is_dir():
        await record.home(run).attempt("worktree", "remove", "--force", "--force", record.root)
        record.tip = await record.home(run).resolve(record.ref) or record.tip
    if Path(record.checkout).parent == record.run_folder:  # it was made from another tree
        record.origin = await _main_checkout(run, record)
    if (root / ".git").is_dir():
        await _copy_stash(record.home(run), record.git(run), record.branch)
    record.needs_setup = record.needs_setup or not record.setup  # that version brought no dependencies
    record.version = VERSION
    record.save()


async def _copy_stash(home: Git, tree: Git, branch: str) -> None:
    """A linked worktree shared the person's stash. The tree gets the entries that were made on its branch."""
    entries = [line.partition(" ") for line in await home.lines("stash", "list", "--format=%H %gs")]
    if own := [entry for entry in entries if entry[2].startswith((f"WIP on {branch}:", f"On {branch}:"))]:
        await tree.do("stash", "clear")  # of a conversion that was cut short
        for commit, _, message in reversed(own):
            await tree.do(*OWN_IDENTITY, "stash", "store", "--quiet", f"--message={message}", commit)


async def _main_checkout(run: Runner, record: Record) -> str:
    listed = await Git(run, Path(record.repository)).lines("worktree", "list", "--porcelain")
    return listed[0].removeprefix("worktree ")


async def _embed_submodules(git: Git) -> None:
    """The repositories of a linked worktree's submodules lie in the folder that is about to go."""
    for path in await submodules.listed(git):
        module = git.within(path)
        if (module.folder / ".git").is_file():
            await _embed_submodules(module)
            apart = git_folder_of(module.folder)
            await git.attempt("config", "--file", str(apart / "config"), "--unset", "core.worktree")
            (module.folder / ".git").unlink()
            shutil.move(apart, module.folder / ".git")


async def restore_commits(run: Runner, records: Sequence[Record]) -> None:
    """Gives a fresh checkout the run's commits and branches. The records are of one repository.

    Where a target only has to move forward, it gets back the very commits that had landed. Other merges stay `lost`.
    """
    home = records[0].home(run)
    lacking = await home.lacking({commit for record in records for commit in _commits_of(record)})
    gone = await home.lacking({record.installed_for for record in records if record.installed_for})
    for record in (each for each in records if each.installed_for in gone):
        record.installed_for = await home.resolve("HEAD") or ""
    marker = records[0].run_folder / "restoring"  # the commits will no longer be lacking, if a kill comes now
    if lacking:
        for record in records:
            record.lost = [step for step, commit in record.landed.items() if commit in lacking or step in record.lost]
            record.save()
        marker.touch()
    if marker.exists():
        for pack in (records[0].run_folder / PACKS).glob("*.pack"):
            await unpack(home, pack)
        for record in records:
            await _restore_branches(home, record)
        marker.unlink()
    for record in records:
        if record.state == "open" and Path(record.root, ".git").is_dir():
            await _drop_dead_refs(record.git(run))
    for target in {(record.checkout, record.target) for record in records}:
        await _restore_target(run, [record for record in records if (record.checkout, record.target) == target])


def _commits_of(record: Record) -> list[str]:
    commits = [record.tip, record.brought_in, *record.landed.values(), *record.side_branches.values()]
    return [commit for commit in commits if commit]


async def _restore_branches(home: Git, record: Record) -> None:
    lacking = await home.lacking(_commits_of(record))
    if record.tip in lacking and record.brought_in not in lacking:  # version 1 kept it only on its branch
        lacking.remove(record.tip)
        record.tip, record.is_work_missing = record.brought_in, record.state != "open"
        record.save()
    if (await home.attempt("rev-list", "--quiet", "--objects", *_commits_of(record), "--not", "--all")).code:
        example = f"such as {min(lacking)[:12]}" if lacking else f"in the history of {record.brought_in[:12]}"
        raise TreeError(
            f"{home.folder} lacks commits that this run has built on, {example}; "
            "fetch them with all their history, or resume where the run began"
        )
    own = {} if record.is_merged or not record.tip else {record.branch: record.tip}
    for branch, commit in (own | record.side_branches).items():
        if not await home.resolve(f"refs/heads/{branch}"):
            await home.do("branch", "--no-track", branch, commit)


async def _drop_dead_refs(git: Git) -> None:
    """A tree has copies of the person's branches, and a fresh checkout may lack their commits."""
    file = inside(git.folder, ".git/packed-refs")
    lines = file.read_text("utf-8", "replace").splitlines(keepends=True) if file.is_file() else []
    if dead := await git.lacking({line.split()[0] for line in lines if line[0].isalnum()}):
        write_whole(file, "".join(line for line in lines if line[0].isalnum() and line.split()[0] not in dead).encode())


async def _restore_target(run: Runner, records: Sequence[Record]) -> None:
    first, home = records[0], records[0].home(run)
    if first.is_nested:
        for record in records:  # the outer tree has them
            record.lost = []
        return
    if first.is_target_named and any(not record.is_merged or record.lost for record in records):
        await make_branch(home, first.target, first.start)
    lost = [record.landed[step] for record in records for step in record.lost]
    if not lost:
        return
    target = Target(first, run)
    async with turn_at(Path(first.repository), target.name):
        await target.recover()
        head, newest = await target.head(), await home.lines("merge-base", "--independent", *lost)
        if len(newest) == 1 and await home.contains(newest[0], head):
            await target.advance(head, newest[0], await home.changes(head, newest[0]))
        head = await target.head()
    for record in records:
        record.lost = [step for step in record.lost if not await home.contains(head, record.landed[step])]
        if record.lost:  # the tree's commit is unmerged work again
            record.settled = record.brought_in = await home.read_hash("rev-parse", f"{record.landed[record.lost[0]]}^")
            record.is_merged, record.landing = False, None
        record.save()


async def dropped_commits(run: Runner, records: Sequence[Record]) -> dict[str, str]:
    """The commits, by step, that had landed and that the person has taken off their target. They do not land again."""
    by_target = defaultdict[tuple[str, str], list[Record]](list)
    for record in (each for each in records if each.landed and not each.is_nested and each.target != "HEAD"):
        by_target[record.repository, record.target].append(record)
    dropped: dict[str, str] = {}
    for (_, target), own in by_target.items():
        landed = {step: commit for each in own for step, commit in each.landed.items() if step not in each.lost}
        home = own[0].home(run)
        with suppress(TreeError):  # the target may be gone
            if off := await _described(home, *landed.values(), f"^{target}"):
                rebased = {*(await _described(home, target, *(f"^{commit}" for commit in off))).values()}
                dropped |= {
                    step: commit for step, commit in landed.items() if commit in off and off[commit] not in rebased
                }
    return dropped


async def _described(git: Git, *revisions: str) -> dict[str, str]:
    """Each commit in a range, with what a rebase keeps of it."""
    lines = await git.lines("rev-list", "--format=%at %s", "--stdin", stdin="".join(f"{each}\n" for each in revisions))
    return {head.removeprefix("commit "): text for head, text in zip(lines[::2], lines[1::2], strict=True)}
