"""One merge. All of it happens in the tree, until the target is moved to a commit that has passed the check."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from theta_interp.effects.trees import Merge, Merged

from .git import OWN_IDENTITY, Process, Status, TreeError, some_of, text_of
from .locks import turn_at
from .target import FAST_FORWARD, Target, operation_in
from .work import Work

NO_IDENTITY = "git does not know who you are; set `git config user.name` and `git config user.email`"
_MOST_TRIES = 5
_BRING_IN = ("merge", "--no-commit", "--no-ff", "--no-squash", "--no-autostash", "--no-verify-signatures")


class Merging:
    def __init__(self, work: Work, request: Merge, step: str, show: Callable[[str], None]) -> None:
        """`step` is the same when a resume repeats the request. `show` gets the diff."""
        self._work, self._record, self._git = work, work.record, work.git
        self._request, self._step, self._show = request, step, show
        self._target = Target(work.record, work.git.run)

    async def run(self) -> Merged:
        repository = Path(self._record.repository)
        # The tree's own branch is the target of any trees that were made from it.
        async with turn_at(repository, self._record.ref), turn_at(repository, self._target.name):
            await self._target.recover()
            for _ in range(_MOST_TRIES):
                if result := await self._try(await self._target.head()):
                    return result
        raise TreeError(f"someone else moved the target during each of {_MOST_TRIES} checks; merge again")

    async def _try(self, target: str) -> Merged | None:
        """None if someone has moved the target meanwhile."""
        status = await self._git.status()
        await self._admit(status)
        if unmended := await self._unmended(status):
            return _still_in_conflict(unmended)
        if conflict := await self._bring_in(target, status):
            return conflict
        staged = await self._git.names("diff-index", "--cached", "--name-only", "-z", target, "--")
        if marked := await self._work.with_markers(staged, target, self._record.conflicts):
            return _still_in_conflict(marked)
        self._record.conflicts = {}
        if not staged:
            return await self._nothing_new(target)
        status = await self._commit(target)
        commit = status.head
        files = await self._git.names("diff-tree", "-r", "--name-only", "-z", target, commit)
        self._show(await self._work.diff(target, commit))
        has_passed, output = await self._check(status)
        if not has_passed:
            return Merged("check_failed", files=files, output=output)
        result = Merged("merged", commit, files, output)
        self._record.landing = self._step, result
        self._record.save()
        if not await self._target.advance(target, commit, files):
            return None
        self._record.settled = self._record.brought_in = commit
        self._record.save()
        return result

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
                raise TreeError(
                    f"{record.root} has left the work on its branch; run `git switch {record.branch}` there"
                )
            await self._git.do("update-ref", record.ref, status.head)
            await self._git.do("symbolic-ref", "HEAD", record.ref)

    async def _unmended(self, status: Status) -> list[str]:
        """A conflict over a binary or a deleted file has no markers, so one that nobody has touched counts too."""
        if not status.unmerged:
            return []
        conflicts = self._record.conflicts
        untouched = [name for name in status.unmerged if conflicts.get(name) == (self._stamp(name) or "gone")]
        marked = await self._work.with_markers(status.unmerged, self._record.brought_in, status.unmerged)
        return sorted({*untouched, *marked})

    async def _bring_in(self, target: str, status: Status) -> Merged | None:
        """Unless there is a conflict, the tree's branch is then at the target, and all the work is staged."""
        git, record, tip = self._git, self._record, status.head
        incoming = await self._to_bring_in(target)
        if status.changed:
            await git.do("add", "--all")
        # The quick way, where nothing is committed and the target has changed only other files.
        if tip == record.brought_in and incoming == target and not self._work.incoming():
            if tip == target or (record.is_on_target and not (await git.attempt(*FAST_FORWARD, target)).code):
                self._has(target)
                return None
        if status.changed or self._work.incoming():
            tip = await self._work.commit_all(f"Unmerged work in {record.branch}", tip)
        async with self._work.guarded(tip):
            done = await git.attempt(*OWN_IDENTITY, "-c", "rerere.enabled=false", *_BRING_IN, incoming)
            unmerged = (await git.status()).unmerged if done.code else []
            if done.code and not unmerged:
                raise TreeError(f"the target could not be brought into {record.root}:\n{text_of(done)}")
            if unmerged:
                record.conflicts = record.conflicts | {name: self._stamp(name) for name in unmerged}
            else:
                await git.do("merge", "--quit")
                await git.do("update-ref", record.ref, target)
            self._has(target)
        return Merged("conflict", files=unmerged, output=text_of(done)) if unmerged else None

    def _has(self, target: str) -> None:
        self._record.brought_in, self._record.is_on_target = target, True
        self._record.save()

    async def _to_bring_in(self, target: str) -> str:
        """The target, unless the person has reset or rebased it.

        A plain merge would then bring back what they have dropped. So the new target is made a child of the old.
        """
        git, old = self._git, self._record.brought_in
        if old == target or not self._record.is_on_target or await git.contains(target, old):
            return target
        return await git.commit_tree(f"{target}^{{tree}}", "The target, rewritten", target, old)

    async def _nothing_new(self, target: str) -> Merged:
        record = self._record
        record.settled = record.brought_in = target
        record.save()
        if record.landing and record.landing[0] == self._step:  # it may have landed just before a kill
            result = record.landing[1]
            if await self._git.contains(target, result.commit):
                self._show(await self._work.diff(f"{result.commit}^", result.commit))
                return result
        return Merged("empty")

    async def _commit(self, target: str) -> Status:
        """All the work as one commit on the target, made as the person would make it: with hooks and signature."""
        git = self._git
        done = await git.attempt("commit", "--quiet", "--cleanup=whitespace", "--file=-", stdin=self._request.message)
        if done.code:
            if not await git.has_identity():
                raise TreeError(NO_IDENTITY)
            raise TreeError(f"git or a hook refused the commit in {git.folder}:\n{text_of(done)}")
        status = await git.status()
        if status.head == target:
            raise TreeError(f"`git commit` made no commit in {git.folder}; does an extension rewrite `git`?")
        return status

    async def _check(self, status: Status) -> tuple[bool, str]:
        commit = status.head
        if not self._request.check:
            return True, ""
        async with self._work.guarded(commit):
            await self._work.go_back(commit, status)  # the check is to judge the commit, not what a hook has left
            self._record.path.mkdir(parents=True, exist_ok=True)
            done = await self._git.run(Process(self._request.check, self._record.path))
            with suppress(TreeError):  # the verdict stands
                await self._work.go_back(commit)
        return done.code == 0, text_of(done)

    def _stamp(self, name: str) -> str:
        try:
            found = (self._git.folder / name).lstat()
        except OSError:
            return ""
        return f"{found.st_size} {found.st_mtime_ns}"


def _still_in_conflict(files: list[str]) -> Merged:
    advice = "Take out the conflict markers. For a file that has none, write it, delete it or `git add` it."
    return Merged("conflict", files=files, output=f"Still in conflict: {some_of(files)}. {advice}")
