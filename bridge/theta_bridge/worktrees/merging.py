"""A lane's side of a merge: in its tree, the work becomes one commit on the target, which goes to the queue."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from msgspec import structs

from theta_interp.effects.trees import Merged

from . import keeping
from .checkouts import HOOK_SETTINGS, Checkout
from .git import OWN_IDENTITY, Process, Status, TreeError, printable, some_of, text_of
from .locks import turn_at
from .queue import NO_IDENTITY, Commit, Entry, Queue
from .records import Conflict
from .target import Target, operation_in
from .work import Work

_BRING_IN = ("merge", "--no-commit", "--no-ff", "--no-squash", "--no-autostash", "--no-verify-signatures")


class Merging:
    def __init__(self, work: Work, entry: Entry, message: str, show: Callable[[str], None]) -> None:
        """The entry's step is the same when a resume repeats the request. `show` gets the diff."""
        self._work, self._record, self._git = work, work.record, work.git
        self._entry, self._message, self._show = entry, message, show
        self._target = Target(work.record, work.git.run)
        self._side_branches: list[str] = []

    async def run(self, queue: Queue) -> Merged:
        record = self._record
        async with turn_at(Path(record.repository), record.root):  # trees that were made from this one land in it
            record.is_merged = False
            if record.safe_commit:
                await self._work.recover()
            result = await self._landed_before() or await self._merge(queue)
            record.is_merged = result.status in ("merged", "empty")
            if result.status != "merged":
                record.landed.pop(self._entry.step, None)
            record.lost = [step for step in record.lost if step != self._entry.step]
            record.save()
            return await self._with_remarks(result)

    async def _landed_before(self) -> Merged | None:
        """A kill may have come between the landing and the journal's line about it."""
        step, result = self._record.landing or (None, None)
        if not result or step != self._entry.step or not await self._work.home.resolve(result.commit):
            return None
        if not await self._work.home.contains(await self._target.head(), result.commit):
            return None
        status = await self._git.status()
        has_more = status.changed or status.head not in (self._record.offered, self._record.settled, result.commit)
        if has_more:  # the steps before it have been retried
            return None
        await self._settle(result.commit)
        return result

    async def _merge(self, queue: Queue) -> Merged:
        with queue.holding(self._entry):
            while True:
                offer = await self._prepare(await self._target.head())
                if isinstance(offer, Merged):
                    return offer
                if result := await queue.offer(self._entry, offer):
                    break
        if result.status == "merged":
            await self._settle(result.commit)
        else:
            judged = self._entry.stacked or offer
            await self._move_to(judged.name, judged.parent)
            await keeping.publish(self._work, judged.name)
            self._show(await self._work.diff(judged.parent, judged.name))
        return result

    async def _settle(self, commit: str) -> None:
        self._record.settled = commit
        self._record.landed = self._record.landed | {self._entry.step: commit}
        await self._move_to(commit, commit)
        self._show(await self._work.diff(f"{commit}^", commit))

    async def _move_to(self, commit: str, target: str) -> None:
        self._record.brought_in, self._record.is_on_target = target, True
        async with self._work.guarded(commit):
            await self._work.move_to(commit)

    async def _prepare(self, target: str) -> Commit | Merged:
        """The work as one commit on the target, or the reason why there is none."""
        work, record = self._work, self._record
        status = await self._git.status()
        await self._admit(status)
        if unmended := await work.unmended(status):
            return _still_in_conflict(unmended)
        if status.head != record.brought_in:
            await work.send(status.head)
        self._side_branches += await keeping.keep_side_branches(work)
        if conflict := await self._bring_in(target, status):
            return conflict
        if marked := await work.with_markers(target):
            return _still_in_conflict(marked)
        await self._warn_of_one_sided_mending()
        record.conflicts, record.conflict = {}, None
        if await self._has_nothing_staged(target) or not (commit := await self._commit(target)):
            record.settled = target
            return Merged("empty")
        await work.send(commit)
        return Commit(commit, target, [change.path for change in await work.home.changes(target, commit)])

    async def _warn_of_one_sided_mending(self) -> None:
        """Taking the lane's version of a file may be right, but it undoes what others have landed there."""
        record = self._record
        if not record.conflict:
            return
        mended = await self._git.paths("diff-index", "--cached", "--name-only", record.conflict.own_work, "--")
        if own := sorted(record.conflicts.keys() - map(printable, mended)):
            what = f"{record.branch} has settled its conflict in {some_of(own)} by keeping only its own version"
            self._work.warn(f"{what}, which undoes the target's changes there")

    async def _has_nothing_staged(self, target: str) -> bool:
        return not await self._git.read("diff-index", "--cached", "--name-only", target, "--")

    async def _admit(self, status: Status) -> None:
        """Refuses what a commit of the tree would lose, and puts the tree back on its own branch."""
        record = self._record
        operation = operation_in(self._git.folder)
        if operation not in (None, "merge"):
            raise TreeError(f"a {operation} is under way in {record.root}; finish it, and merge again")
        if inner := await self._work.in_other_repositories(status):
            raise TreeError(f"{some_of(inner)} in {record.root} is a repository of its own; merge its changes by hand")
        if status.ref != record.ref:
            tip = await self._git.resolve(record.ref)
            if tip and tip != record.settled and not await self._git.contains(status.head, tip):
                advice = f"run `git switch {record.branch}` there"
                raise TreeError(f"{record.root} has left the work on its branch; {advice}")
            await self._git.do("update-ref", record.ref, status.head)
            await self._git.do("symbolic-ref", "HEAD", record.ref)

    async def _bring_in(self, target: str, status: Status) -> Merged | None:
        """Unless there is a conflict, the tree's branch is then at the target, and all the work is staged."""
        work, git, record, tip = self._work, self._git, self._record, status.head
        if tip == record.brought_in == target and not work.incoming():
            await work.add_all()
            return None
        tip = await work.commit_all(f"Unmerged work in {record.branch}", tip)
        incoming = await self._to_bring_in(target)
        async with work.guarded(tip):
            done = await git.attempt(*OWN_IDENTITY, "-c", "rerere.enabled=false", *_BRING_IN, incoming)
            unmerged = (await git.status()).unmerged if done.code else []
            if done.code and not unmerged:
                raise TreeError(f"the target could not be brought into {record.root}:\n{text_of(done)}")
            await work.update_submodules()
            if unmerged:
                await work.send(tip)
                await keeping.publish(work, tip)
                record.conflict = Conflict(tip, record.brought_in, await work.contents())
                record.conflicts = record.conflicts | {printable(name): work.stamp(name) for name in unmerged}
            else:
                await git.do("merge", "--quit")
                await git.do("update-ref", record.ref, target)
            record.brought_in, record.is_on_target = target, True
        return Merged("conflict", files=[*map(printable, unmerged)], output=text_of(done)) if unmerged else None

    async def _to_bring_in(self, target: str) -> str:
        """The target, unless the person has reset or rebased it.

        A plain merge would then bring back what they have dropped. So the new target is made a child of the old.
        """
        git, old = self._git, self._record.brought_in
        if old == target or not self._record.is_on_target or await git.contains(target, old):
            return target
        return await git.commit_tree(f"{target}^{{tree}}", "The target, rewritten", target, old)

    async def _commit(self, target: str) -> str | None:
        """Commits what is staged, with the repository's hooks. None if they have left nothing to commit."""
        git, has_hooks = self._git, await self._restore_hooks()
        if has_hooks and (changed := await self._changed_hooks(target)):  # the target's version must pass too
            own = await git.snapshot(f"Unmerged work in {self._record.branch}", target)
            restoring = ("--literal-pathspecs", "restore", "--staged", "--worktree")
            async with self._work.guarded(own):
                await git.do(*restoring, f"--source={target}", "--", *changed)
                try:
                    if not await self._has_nothing_staged(target):
                        await self._commit_with_hooks(target, has_hooks)
                finally:
                    await git.do("reset", "--quiet", "--soft", target)
                    await git.do(*restoring, f"--source={own}", "--", *changed)
        return await self._commit_with_hooks(target, has_hooks)

    async def _changed_hooks(self, target: str) -> list[str]:
        """The target's files that say what the hooks do, and that the work changes."""
        changed = await self._git.paths("diff-index", "--cached", "--name-only", "--diff-filter=a", target, "--")
        return [name for name in changed if name.startswith((f"{self._record.hooks}/", ".husky/", *HOOK_SETTINGS))]

    async def _commit_with_hooks(self, target: str, has_hooks: bool) -> str | None:
        git, access = self._git, self._record.access()
        words = ["git", "commit", "--quiet", "--no-gpg-sign", "--cleanup=whitespace", "--file=-"]
        variables = access.variables() | {"NO_COLOR": "1"}
        process = Process(words, git.folder, self._message, variables, access=access, is_programs=has_hooks)
        staged = await git.read_hash("write-tree")
        done = await git.run(process)
        if done.code and await self._work.contents() != staged:  # a formatter fails when it has changed a file
            await self._work.add_all()
            if await self._has_nothing_staged(target):
                return None
            done = await git.run(process)
        if done.code:
            if not await git.has_identity():
                raise TreeError(NO_IDENTITY)
            raise TreeError(f"git or a hook refused the commit in {git.folder}:\n{text_of(done)}")
        commit = await self._git.read_hash("rev-parse", "HEAD")
        if commit == target:
            raise TreeError(f"`git commit` made no commit in {git.folder}; does an extension rewrite `git`?")
        return commit

    async def _restore_hooks(self) -> bool:
        """Tells whether a commit has hooks. An agent may have switched them off in its tree."""
        checkout = await Checkout.of(self._git.run, self._record)
        await checkout.bring_hooks()
        wanted = self._record.hooks or str(checkout.source.hooks_in_clone)
        if await checkout.hooks_folder() != wanted:
            await self._git.do("config", "--replace-all", "core.hooksPath", wanted)
        return any(hook.suffix != ".sample" for hook in (self._git.folder / wanted).glob("*commit*"))

    async def _with_remarks(self, result: Merged) -> Merged:
        """Names the work that is in the tree, and was no part of the merge."""
        remarks = [f"Commits on another branch were left out, and are kept as {name}." for name in self._side_branches]
        with suppress(TreeError):  # the verdict stands
            if ignored := await keeping.new_ignored(self._work):
                remarks.append(f"Git ignores the new {some_of(ignored)}, so that is neither checked nor merged.")
                kept = f"When a tree goes, such files move to a folder N.ignored in {self._record.run_folder}."
                self._work.warn(f"{remarks[-1]} {kept}")
        if result.status == "merged" or not remarks:
            return result
        return structs.replace(result, output="\n\n".join([result.output, *remarks]).lstrip())


def _still_in_conflict(files: list[str]) -> Merged:
    advice = "Take out the conflict markers. For a file that has none, write it, delete it or `git add` it."
    return Merged("conflict", files=[*map(printable, files)], output=f"Still in conflict: {some_of(files)}. {advice}")
