"""A lane's side of a merge: in its tree, the work becomes one commit on the target, which goes to the queue."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from msgspec import structs

from theta_interp.effects.trees import Merged

from . import keeping, undoing
from .checkouts import HOOK_SETTINGS, Checkout
from .clones import Source, receive_new
from .git import OWN_IDENTITY, Change, Process, Status, TreeError, printable, some_of, text_of, without_hooks
from .locks import turn_at
from .queue import NO_IDENTITY, Commit, Entry, Queue, landing_of, task_in
from .records import Conflict, Update
from .spares import Spares
from .target import Target, operation_in
from .work import Work

_BRING_IN = ("merge", "--no-commit", "--no-ff", "--no-squash", "--no-autostash", "--no-verify-signatures")


class Merging:
    def __init__(self, work: Work, entry: Entry, message: str, spares: Spares, show: Callable[[str], None]) -> None:
        """The entry's step is the same when a resume repeats the request. `show` gets the diff."""
        self._work, self._record, self._git = work, work.record, work.git
        self._entry, self._message, self._spares, self._show = entry, message, spares, show
        self._target = Target(work.record, work.git.run)
        self._updates = work.record.updates  # those after which the lane has had its hands on the tree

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
            if not record.is_merged and record.updates and record.target != "HEAD":  # for an agent to compare with
                await self._git.attempt("update-ref", record.target, record.brought_in)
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
            await self._note_update(judged.parent)
            await self._move_to(judged.name, judged.parent)
            self._record.refused = judged.name, judged.parent
            await keeping.publish(self._work, judged.name)
            self._show(await self._work.diff(judged.parent, judged.name))
        return result

    async def _settle(self, commit: str) -> None:
        self._record.settle(commit)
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
        task = task_in(self._message)
        if landed := await landing_of(work.home, task, record.settled, target):
            return Merged("empty", output=f"This task has landed meanwhile, as {landed[:12]}.")
        status = await self._git.status()
        await self._admit(status)
        if status.head != record.brought_in:
            await work.send(status.head)
        await keeping.keep_side_branches(work)
        if unmended := await work.unmended(status):
            return _still_in_conflict(unmended)
        staged = await self._bring_in(target, status)
        if isinstance(staged, Merged):
            return staged
        if staged and (marked := await work.with_markers(target)):
            return _still_in_conflict(marked)
        if staged and self._updates and (refusal := await self._dropped_in_mending(target)):
            return refusal
        record.conflicts, record.conflict = {}, None
        source = await Source.read(work.home, Path(record.repository))
        commit = await self._commit(target, source, staged) if staged else None
        if not commit:
            return await self._empty(target, status)
        await receive_new(work.home, self._git, commit, record)
        return Commit(commit, target, staged, source.is_signing, task)

    async def _dropped_in_mending(self, target: str) -> Merged | None:
        """The conflict that stands, if the lane has mended its work by dropping one side."""
        git, record = self._git, self._record
        if lines := await undoing.undone(git, self._updates, target):
            return Merged("conflict", files=[*map(printable, lines)], output=undoing.explain_undone(lines))
        if any(name.startswith(f"{record.branch}-{undoing.SUPERSEDED}") for name in record.left_out):
            return None
        for update in self._updates:
            if lines := await undoing.abandoned(git, update, target):
                # A branch of the tree is kept only if the person's repository lacks its commit.
                own = await git.commit_tree(f"{update.own_work}^{{tree}}", "Superseded by the target", update.base)
                return Merged("conflict", files=[*map(printable, lines)], output=undoing.explain_abandoned(lines, own))
        return None

    async def _empty(self, target: str, status: Status) -> Merged:
        """The result for a tree that has nothing to land. Its `files` are those of work that lies elsewhere."""
        record = self._record
        if record.is_work_missing:
            advice = "`theta resume --retry PLACE`, with the place of its lane, has it done again"
            raise TreeError(f"the work in {record.root} is missing, since its folder or branch was deleted; {advice}")
        if record.refused and record.refused[0] == status.head and not status.changed:
            record.refused = None  # the target has got that very work in another way
        record.settled = target
        record.updates = record.updates if record.refused else []
        return Merged("empty", files=await keeping.files_left_out(self._work))

    async def _note_update(self, target: str, own_work: str = "") -> None:
        """Notes what the lane is about to get, which its mending must not undo."""
        record, base = self._record, self._record.brought_in
        if not record.is_on_target:
            base = (await self._git.attempt("merge-base", base, target, is_shown=False)).stdout.strip()
        if base and base != target:
            record.updates = [*record.updates, Update(base, own_work or base)]

    async def _has_nothing_staged(self, target: str) -> bool:
        return not await self._git.staged(target)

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

    async def _bring_in(self, target: str, status: Status) -> list[Change] | Merged:
        """Puts the tree's branch at the target, and gives the work, which is then all staged. Or gives the conflict."""
        work, git, record, tip = self._work, self._git, self._record, status.head
        if tip == record.brought_in == target and not work.incoming():
            return await work.add_all()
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
                record.refused = tip, record.brought_in
                record.conflict = Conflict(tip, record.brought_in, await work.contents())
                record.conflicts = record.conflicts | {printable(name): work.stamp(name) for name in unmerged}
            else:
                await git.do("merge", "--quit")
                await git.do("update-ref", record.ref, target)
            await self._note_update(target, tip if unmerged else "")
            record.brought_in, record.is_on_target = target, True
        if unmerged:
            return Merged("conflict", files=[*map(printable, unmerged)], output=text_of(done))
        return await git.staged(target)

    async def _to_bring_in(self, target: str) -> str:
        """The target, unless the person has reset or rebased it.

        A plain merge would then bring back what they have dropped. So the new target is made a child of the old.
        """
        git, old = self._git, self._record.brought_in
        if old == target or not self._record.is_on_target or await git.contains(target, old):
            return target
        return await git.commit_tree(f"{target}^{{tree}}", "The target, rewritten", target, old)

    async def _commit(self, target: str, source: Source, staged: list[Change]) -> str | None:
        """Commits what is staged, with the repository's hooks. None if they have left nothing to commit."""
        git, has_hooks = self._git, await self._restore_hooks(source)
        if has_hooks and (changed := self._changed_hooks(staged)):  # the target's version must pass too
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

    def _changed_hooks(self, staged: list[Change]) -> list[str]:
        """The target's files that say what the hooks do, and that the work changes."""
        changed = [change.path for change in staged if change.kind != "A"]
        return [name for name in changed if name.startswith((f"{self._record.hooks}/", ".husky/", *HOOK_SETTINGS))]

    async def _commit_with_hooks(self, target: str, has_hooks: bool) -> str | None:
        git, access = self._git, self._record.access()
        words = ["git", "commit", "--quiet", "--no-gpg-sign", "--cleanup=whitespace", "--file=-"]
        variables = access.variables() | ({"NO_COLOR": "1"} if has_hooks else without_hooks())
        process = Process(words, git.folder, self._message, variables, access=access, is_programs=has_hooks)
        staged = has_hooks and await git.read_hash("write-tree")
        done = await git.run(process)
        if done.code and staged and await self._work.contents() != staged:  # a formatter has changed a file
            await self._work.add_all()
            if await self._has_nothing_staged(target):
                return None
            done = await git.run(process)
        if done.code:
            if not await git.has_identity():
                raise TreeError(NO_IDENTITY)
            raise TreeError(f"git or a hook refused the commit in {git.folder}:\n{text_of(done)}")
        commit = await self._work.tip()
        if commit == target:
            raise TreeError(f"`git commit` made no commit in {git.folder}; does an extension rewrite `git`?")
        return commit

    async def _restore_hooks(self, source: Source) -> bool:
        """Tells whether a commit has hooks. An agent may have switched them off in its tree."""
        wanted = self._record.hooks or str(source.hooks_in_clone)
        if wanted == str(source.hooks_in_clone) == ".git/hooks":
            if not (_has_commit_hook(source.hooks) or _has_commit_hook(self._git.folder / wanted)):
                return False
        checkout = await Checkout.of(self._git.run, self._record, source=source)
        await checkout.bring_hooks(self._spares)
        if await checkout.hooks_folder() != wanted:
            await self._git.do("config", "--replace-all", "core.hooksPath", wanted)
        return _has_commit_hook(self._git.folder / wanted)

    async def _with_remarks(self, result: Merged) -> Merged:
        """Names the work that is in the tree, and was no part of the merge."""
        remarks = [
            f"Commits on another branch were left out, and are kept as {name}." for name in self._record.left_out
        ]
        with suppress(TreeError):  # the verdict stands
            if ignored := await keeping.new_ignored(self._work):
                remarks.append(f"Git ignores the new {some_of(ignored)}, so that is neither checked nor merged.")
                kept = f"When a tree goes, such files move to a folder N.ignored in {self._record.run_folder}."
                self._work.warn(f"{remarks[-1]} {kept}")
        if result.status == "merged" or not remarks:
            return result
        return structs.replace(result, output="\n\n".join([result.output, *remarks]).lstrip())


def _has_commit_hook(folder: Path) -> bool:
    return any(hook.suffix != ".sample" for hook in folder.glob("*commit*"))


def _still_in_conflict(files: list[str]) -> Merged:
    advice = "Take out the conflict markers. For a file that has none, write it, delete it or `git add` it."
    return Merged("conflict", files=[*map(printable, files)], output=f"Still in conflict: {some_of(files)}. {advice}")
