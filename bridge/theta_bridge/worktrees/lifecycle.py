"""The trees of one run, from their making to their removal."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import anyio

from theta_interp.effects.trees import Merge, Merged, Tree, Worktree
from theta_interp.source import real_path

from ..sandbox import Policy
from . import keeping, restoring
from .baselines import Baselines
from .checking import Check, Checker
from .checkouts import Checkout
from .dependencies import INCLUDE_FILE, is_installed
from .files import explained, inside, remove
from .git import Runner, Status, TreeError, branch_name, printable, some_of
from .locating import Locator
from .locks import lock_file, turn_at
from .merging import Merging
from .protecting import unmatched
from .queue import Entry, Queue
from .records import DROPPED, NO_WORK, VERSION, Record, records_in
from .spares import Spares
from .target import Target, short_name
from .work import Work


class Leftover(NamedTuple):
    branch: str
    problem: str = ""  # why its tree could not be removed

    def describe(self) -> str:
        return self.problem or f"Work that was not merged is on the branch {self.branch}"


class Trees:
    """Its methods raise `TreeError`. Only one process at a time may have the trees of a run.

    A step is a place in the run, such as `3/1/2`. It lies within the lane `3/1`.
    """

    def __init__(
        self,
        folder: Path,
        warn: Callable[[str], None],
        show: Callable[[str, str], None] = lambda step, diff: None,
    ) -> None:
        """`folder` is the run's own, and is named after it. `show` gets each diff, with the step that it belongs to."""
        self.folder, self._tell, self._show = real_path(folder), warn, show
        self._records: list[Record] = []
        self._locator = Locator(self.folder, self._warn)
        self._checker, self._spares = Checker(self.folder, self._warn), Spares(self.folder / "spare-")
        self._queues = defaultdict[str, Queue](lambda: Queue(self._checker))  # by repository and target
        self._locks: defaultdict[str, anyio.Lock] = defaultdict(anyio.Lock)  # by tree
        self._baselines = Baselines(self._checker)
        self._made_again_for: dict[str, str] = {}  # the step, by tree
        self._failed: set[str] = set()  # trees that could not be made again; the next resume tries once more
        self._cleared: set[str] = set()  # trees that have gone, with their branches
        self._warned: set[str] = set()

    @property
    def open_count(self) -> int:
        return sum(record.state != "closed" for record in self._records)

    @property
    def lost_merges(self) -> list[str]:
        """The steps whose commits had landed in another checkout, and have to land again."""
        return [step for record in self._records for step in record.lost]

    def load(self) -> None:
        """Takes over the trees that the run has had so far."""
        with explained():
            self._records = records_in(self.folder)
        self._locator.remember(self._records)

    async def create(
        self,
        run: Runner,
        cwd: Path,
        request: Worktree,
        step: str = "",
        report: Callable[[str], None] = lambda _: None,
        policy: Policy | None = None,
    ) -> Tree:
        """`policy` is that of the caller's sandbox."""
        with explained():
            start = await self._locator.locate(run, cwd, request)
            number = max((int(Path(each.root).name) for each in self._records), default=0) + 1
            record = Record(
                step=step,
                root=str(self.folder / str(number)),
                branch=branch_name(self.folder.name, str(number)),
                setup=request.setup,
                check=request.check,
                timeout=request.timeout,
                protect=request.protect,
                subfolder=start.subfolder,
                repository=str(start.repository),
                checkout=str(start.checkout),
                origin=str(start.origin),
                target=start.target,
                is_target_named=request.target is not None,
                installed_for=start.installed_for,
                start=start.base,
                settled=start.base,
                brought_in=start.base,
                is_on_target=request.base is None,
            )
            self._records.append(record)
            self._make_folder()
            record.save()
            try:
                await self._baselines.require(run, record, self._records, report, policy or Policy())
                checkout = await Checkout.of(run, record)
                await self._make(checkout, start.base)
                await self._provide(checkout)
                await keeping.publish_new(Work(record, run, self._warn), start.base)
            except TreeError:
                with suppress(TreeError):
                    await self._close(run, record)
                raise
            record.state = "open"
            record.save()
            return Tree(str(record.path), record.branch, start.base, short_name(record.target))

    async def merge(
        self,
        run: Runner,
        cwd: Path,
        request: Merge,
        step: str = "",
        report: Callable[[str], None] = lambda _: None,
        confinement: object = None,
    ) -> Merged:
        """`report` gets what the merge is doing. Only merges with an equal `confinement` are checked together."""
        path = real_path(cwd / request.tree)
        record = next((each for each in self._records if path.is_relative_to(each.root)), None)
        if not record:
            raise TreeError(f"{path} is not a tree of this run; give the `path` that `worktree` gave")
        await self.prepare(run, lambda root: root == record.root, step)
        if record.state != "open" or not Path(record.root, ".git").exists():
            raise TreeError(f"the tree {record.root} is gone")
        if request.check or record.is_merged:
            record.unmet_check = (step, request.check) if request.check else None
        # Work that a check has turned back must not land because the next `merge` leaves the check out.
        earlier_step, unmet = record.unmet_check or (step, None)
        command = request.check or record.check or (unmet if earlier_step != step else None)
        check = Check.of(record, command, request.timeout, request.protect)
        entry = Entry(record, run, step, check, confinement, report)
        with explained():
            if check and check.protect:
                await self._warn_of_unknown(run, record, check.protect)
            work = Work(record, run, self._warn)
            merging = Merging(work, entry, request.message, self._spares, lambda diff: self._show(step, diff))
            result = await merging.run(self._queues[f"{record.repository}\n{Target(record, run).name}"])
            is_untried = check != Check.of(record) and not record.landed
            if check and is_untried and result.status == "empty" and not result.files:
                return await self._unless_failing(entry, check, result)
            return result

    async def _unless_failing(self, entry: Entry, check: Check, empty: Merged) -> Merged:
        """A check that is given only to `merge` may be what the work was for, and then no work does not pass it."""
        record = entry.record
        entry.report(f"checks: {check.describe()}")
        head = await Target(record, entry.run).head()
        verdict = await self._baselines.verdict_on(entry.run, record, check, head, entry.step)
        if verdict.has_passed:
            return empty
        record.is_merged = False
        record.save()
        return Merged("check_failed", output=f"{verdict.output}\n\n{NO_WORK}".lstrip())

    def stop_check(self, place: str) -> bool:
        """Ends the checks within a place as failed. Tells whether there were any."""
        checkers: list[Baselines | Queue] = [self._baselines, *self._queues.values()]
        stopped = [each.stop(lambda step: _is_within(step, place)) for each in checkers]
        return any(stopped)

    def amend(self, step: str, request: Worktree) -> None:
        """Takes over what a person has mended in the program, since the step made its tree."""
        for record in self._records:
            if record.step == step:
                record.needs_setup |= record.setup != request.setup
                record.setup, record.check = request.setup, request.check
                record.timeout, record.protect = request.timeout, request.protect

    async def reopen(self, run: Runner) -> None:
        """For a run that goes on. A tree that is gone comes back when `prepare` finds that it is needed."""
        self.load()
        with explained():
            await self._remove_scratch()
            await self._for_each(run, self._convert)
            for repository in {record.repository for record in self._records}:
                records = [record for record in self._records if record.repository == repository]
                if Path(repository).is_dir():
                    await restoring.restore_commits(run, records)
                elif any(record.landed for record in records):
                    raise TreeError(f"the repository {repository} is gone, and with it what this run has landed")
            await self._for_each(run, self._recover)
            await self._dropped(run)

    async def prepare(self, run: Runner, is_needed: Callable[[str], bool], step: str = "") -> None:
        """Makes the trees again that are needed and gone, and sets them up. `is_needed` gets a tree's folder."""
        needed = {record.root for record in self._records if record.tip and is_needed(record.root)}
        for record in reversed(self._records):
            if record.root in needed:
                needed.add(record.checkout)
        for record in [each for each in self._records if each.root in needed]:
            async with self._locks[record.root]:
                if record.root in self._failed or (record.state == "open" and not record.needs_setup):
                    continue
                try:
                    with explained():
                        await self._make_again(run, record, step)
                except TreeError as error:
                    self._failed.add(record.root)
                    state = "is not set up" if record.state == "open" else "could not be restored"
                    self._warn(f"the tree {record.root} {state}: {error}")

    async def publish(self, run: Runner, is_named: Callable[[str], bool]) -> None:
        """Moves the named branches to the commits that agents have made in their trees."""
        for record in [each for each in self._records if each.state == "open" and is_named(each.branch)]:
            work = Work(record, run, self._warn)
            with suppress(TreeError, OSError):  # the branch then is as the last merge left it
                async with turn_at(Path(record.repository), record.root):
                    if commit := await work.git.resolve(record.ref):
                        await work.send(commit)
                        await keeping.publish(work, commit)

    async def end_lane(self, run: Runner, lane: str) -> None:
        """Removes the lane's trees whose work has all landed."""
        for record in self._of_lane(lane):
            with suppress(TreeError, OSError):  # it stays until the run ends, which reports the fault
                async with self._locks[record.root], turn_at(Path(record.repository), record.root):
                    if status := await self._status_if_spent(run, record):
                        await self._close(run, record, status)

    async def free_space(self, root: Path) -> None:
        """Takes the copied dependencies out of a tree whose work has landed. `prepare` brings them back."""
        record = next(each for each in self._records if each.root == str(root))
        async with self._locks[record.root]:
            if record.state == "open" and record.is_merged and not record.setup:
                with suppress(TreeError, OSError):
                    record.needs_setup = True
                    record.save()
                    installed = [inside(root, name) for name in record.provided if is_installed(root / name)]
                    self._spares.take_from(root, only=installed)
                    await remove(*installed)

    async def discard_losers(self, run: Runner, race: str, winner: str) -> None:
        """Removes the trees that a race's other lanes have made, with their branches and any work."""
        for record in reversed(self._records):
            if not _is_within(record.step, race) or _is_within(record.step, winner):
                continue
            async with self._locks[record.root]:
                record.state, record.is_merged = "closed", True
                record.tip, record.earlier_tip = "", record.tip
                with suppress(TreeError, OSError):
                    record.save()
                    await record.home(run).attempt("branch", "--quiet", "--delete", "--force", record.branch)
                    await self._close(run, record)

    async def show_unmerged(self, run: Runner) -> None:
        """For a run that stops for now. It also frees the space of what only made the run quicker."""
        with suppress(OSError):
            await self._remove_scratch()
        await self._show_dropped(run)
        for record in self._records:
            if record.state == "open":
                with suppress(TreeError, OSError):
                    work = Work(record, run, self._warn)
                    self._show(record.step, await work.diff(record.brought_in, await work.contents()))

    async def close(self, run: Runner) -> list[Leftover]:
        """Removes the trees, and the branches that hold nothing unmerged. If in doubt, a tree stays."""
        await self._show_dropped(run)
        left = []
        for record in reversed(self._records):  # one that was made from another goes first
            try:
                with explained():
                    if await self._close(run, record):
                        left.append(Leftover(record.branch))
            except TreeError as error:
                left.append(Leftover(record.branch, f"The tree {record.root} stays: {error}"))
        with suppress(OSError):
            await self._remove_scratch()
        return left[::-1]

    async def abandon(self, run: Runner) -> list[Leftover]:
        """Closes the trees of a run that is not under way, and may have been killed."""
        for record in self._records:
            with suppress(TreeError, OSError):  # closing meets the same fault, and reports it
                await self._convert(run, record)
                await self._recover(run, record)
        return await self.close(run)

    async def delete(self, run: Runner) -> list[Leftover]:
        """Closes the trees of a run that will never go on, and forgets them unless one has to stay."""
        left = await self.abandon(run)
        if any(each.problem for each in left) or not self.folder.exists():
            return left
        kept = [record.set_aside for record in self._records if record.ignored]
        for folder in kept:
            self._warn(f"New files that git ignores are kept in {folder}")
        with suppress(OSError):
            await remove(*({*self.folder.iterdir()} - {*kept}) if kept else [self.folder])
        return left

    def _warn(self, text: str) -> None:
        if text not in self._warned:
            self._warned.add(text)
            self._tell(text)

    async def _dropped(self, run: Runner) -> dict[str, str]:
        """Names the landed commits that the person has taken off the target, and gives them by step."""
        dropped = await restoring.dropped_commits(run, self._records)
        if dropped:
            what = f"{some_of([commit[:12] for commit in dropped.values()])}, which this run had landed"
            self._warn(f"the target no longer has {what}. `git cherry-pick` brings it back.")
        return dropped

    async def _show_dropped(self, run: Runner) -> None:
        for step, commit in (await self._dropped(run)).items():
            self._show(step, f"{DROPPED} {commit[:12]}")

    async def _warn_of_unknown(self, run: Runner, record: Record, protect: list[str]) -> None:
        if unknown := await unmatched(record.home(run), record.brought_in, protect, record.subfolder):
            self._warn(f"`protect` names {some_of(unknown)}, which matches no file of the target; is it misspelt?")

    def _make_folder(self) -> None:
        if not self.folder.exists():
            self.folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.folder.mkdir(mode=0o700)
            (self.folder / ".gitignore").write_text("*\n")  # in case the folder is itself inside a repository

    async def _remove_scratch(self) -> None:
        await self._checker.clear()
        await self._spares.clear()

    def _of_lane(self, lane: str) -> list[Record]:
        """Its open trees, the newest first."""
        open_ones = (record for record in reversed(self._records) if record.state == "open")
        return [record for record in open_ones if _is_within(self._made_again_for.get(record.root, record.step), lane)]

    async def _status_if_spent(self, run: Runner, record: Record) -> Status | None:
        """The status of a tree that holds nothing more."""
        has_inner_tree = any(each.checkout == record.root and each.state != "closed" for each in self._records)
        if not record.is_merged or record.state != "open" or has_inner_tree:
            return None
        status = await record.git(run).status()
        return status if status.head == record.settled and not status.changed else None

    async def _for_each(self, run: Runner, action: Callable[[Runner, Record], Awaitable[None]]) -> None:
        for record in self._records:
            try:
                with explained():
                    await action(run, record)
            except TreeError as error:
                self._warn(f"the tree {record.root} could not be restored: {error}")

    async def _convert(self, run: Runner, record: Record) -> None:
        if record.version < VERSION:
            await restoring.convert(run, record)

    async def _recover(self, run: Runner, record: Record) -> None:
        """Undoes what a kill has left."""
        with suppress(OSError):  # with reftable, there is no such folder
            Path(record.repository, f"{record.ref}.lock").unlink()
        if record.state == "open" and not Path(record.root).exists():
            self._warn(f"{record.root} was deleted. It is made again from its branch, without what was not merged.")
            record.state, record.is_work_missing = "closed", not record.is_merged
        if record.state == "making":
            await self._close(run, record)
        if record.state == "open":
            await Work(record, run, self._warn).recover()
            keeping.put_back_ignored(record)
        target = Target(record, run)
        if target.was_cut_short():
            async with turn_at(Path(record.repository), target.name):
                await target.recover()

    async def _make_again(self, run: Runner, record: Record, step: str) -> None:
        checkout = await Checkout.of(run, record)
        if record.state != "open":
            await remove(checkout.root)
            # The person may have mended the work on its branch.
            on_branch = await record.home(run).resolve(record.ref)
            if on_branch and on_branch not in (record.tip, record.earlier_tip):
                record.tip, record.updates, record.refused, record.is_work_missing = on_branch, [], None, False
            await self._make(checkout, record.tip)
            record.state, record.needs_setup, record.safe_commit = "open", True, ""
            record.conflicts, record.conflict = {}, None
            record.save()
            self._made_again_for[record.root] = step
            keeping.put_back_ignored(record)
        await self._provide(checkout)
        record.needs_setup = False
        record.save()

    async def _make(self, checkout: Checkout, commit: str) -> None:
        record = checkout.record
        self._cleared.discard(record.root)
        await checkout.make(commit, record.ref)
        record.refs_stamp = Work(record, checkout.git.run, self._warn).stamp(".git/packed-refs")

    async def _provide(self, checkout: Checkout) -> None:
        """Sets a lane's tree up, and notes what it then has, to tell that from the lane's work."""
        record, is_new = checkout.record, checkout.record.state != "open"
        before = set() if is_new else {*await keeping.ignored_in(checkout.git)}
        if remark := await checkout.provide(record.tip or record.start, self._spares):
            self._warn(remark)
        if not record.setup and (lacking := await keeping.lacking_in(checkout)):
            self._warn(f"trees lack the ignored {some_of(lacking)}; list what your tests need in {INCLUDE_FILE}")
        if is_new and checkout.is_bare:
            record.hooks = str(checkout.source.hooks_in_clone)
            return
        added = {*await keeping.ignored_in(checkout.git)} - before
        record.provided = sorted({*record.provided, *map(printable, added)})
        record.hooks = record.hooks or await checkout.hooks_folder()

    async def _close(self, run: Runner, record: Record, status: Status | None = None) -> bool:
        """Whether the branch stays. A kill may come at any point, and doing it again then completes it."""
        repository, root, work = Path(record.repository), Path(record.root), Work(record, run, self._warn)
        if record.root in self._cleared:
            return False
        if not repository.is_dir():
            if root.exists():
                raise TreeError(f"its repository {repository} is gone; delete the tree once you have what you need")
            return False
        if record.state == "open" and root.exists():
            tip = await keeping.save(work, status)
            if tip != record.settled or record.target == "HEAD":
                await keeping.publish(work, tip)
            else:
                record.tip, record.earlier_tip = tip, record.tip
            self._show(record.step, "" if tip == record.settled else await work.diff(record.brought_in, tip))
            await keeping.set_aside_ignored(work)
        record.state = "closed"
        record.save()
        self._spares.take_from(root)
        await remove(root, record.access().cache, lock_file(repository, record.root))
        on_branch = await work.home.resolve(record.ref)
        if not on_branch:
            return False
        if await _is_unmerged(run, record, record.tip if on_branch == record.earlier_tip else on_branch):
            return True
        if not (await work.home.attempt("branch", "--quiet", "--delete", "--force", record.branch)).code:
            self._cleared.add(record.root)
        return False


async def _is_unmerged(run: Runner, record: Record, tip: str) -> bool:
    if tip == record.settled and record.target != "HEAD":  # what landed on a detached HEAD may be on no branch
        return False
    with suppress(TreeError):  # the target may be gone
        return not await record.home(run).contains(await Target(record, run).head(), tip)
    return True


def _is_within(step: str, place: str) -> bool:
    return not place or step == place or step.startswith(f"{place}/")
