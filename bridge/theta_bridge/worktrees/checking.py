"""Runs a check on a commit, in a new tree that holds nothing else."""

from __future__ import annotations

import itertools
import posixpath
import re
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import anyio

from . import lockfiles, patches, protecting
from .checkouts import Checkout, SetupError
from .files import remove
from .git import Change, Runner, some_of, text_of
from .moves import Moves
from .ports import Ports
from .records import Command, Record
from .spares import Spares
from .suites import TEST_FILE, tests_passed, weakening

DEFAULT_TIMEOUT = 3600  # seconds
_PREFIX = "check-"  # of the name of a check's tree, in the run's folder
STOPPED = "The check was stopped by a person."
_PIPEFAIL = "(set -o pipefail) 2>/dev/null && set -o pipefail"  # an old `sh` lacks it, and would exit
_TREE = "\0"  # stands for the folder of the check's tree, where a command names the lane's or the checkout
_CHANGES_CHECK = (
    "The work changes {}, which the check is made of. It passes with its own version, but not with the target's. "
    "Keep what the target's version needs, so that both pass. If the task rules that out, leave the work as it is "
    "and say so: it lands only if the program gives `merge` a `protect` list that leaves that out."
)
_WEAKENS_TESTS = (
    "The work deletes, skips or cuts short tests in {}. With the target's version of that, the check fails. "
    "Make those tests pass. If the task ends what one of them tests, keep it, and make it expect what holds now."
)
_TOO_FEW = (
    "The check ended with status 0, but it reports {} passed tests, and {} on the target. "
    "Something in the work skips the others, or ends the run early. "
    "If the task replaces the test runner, have the new one print how many tests it ran, as in `12 passed`."
)


@dataclass(frozen=True, slots=True)
class Check:
    """All that a verdict depends on, apart from the commit. Merges with equal checks can share one."""

    command: Command
    timeout: float
    protect: list[str] | None
    setup: Command | None
    subfolder: str

    @classmethod
    def of(
        cls,
        record: Record,
        command: Command | None = None,
        timeout: float | None = None,
        protect: list[str] | None = None,
    ) -> Check | None:
        """What `merge` does not give, the tree's record does."""
        command = command or record.check
        if not command:
            return None
        timeout = timeout or record.timeout or DEFAULT_TIMEOUT
        protect = record.protect if protect is None else protect
        folders = "|".join(map(re.escape, (record.root, record.checkout, record.origin)))
        command = _replaced(command, rf"(?<![\w./-])(?:{folders})(?![\w.@+-])", _TREE)
        return cls(command, timeout, protect, record.setup, record.subfolder)

    def describe(self) -> str:
        command = _replaced(self.command, _TREE, ".")
        return command if isinstance(command, str) else " ".join(command)


@dataclass(frozen=True, slots=True)
class Verdict:
    has_passed: bool
    output: str = ""
    is_timeout: bool = False


class Checker:
    """Runs the checks of one run."""

    def __init__(self, folder: Path, warn: Callable[[str], None]) -> None:
        """`folder` is the run's."""
        self._ports = Ports(folder, warn)
        self._folder, self._in_use = folder, set[Path]()
        self._spares = Spares(folder / f"{_PREFIX}spare-")  # never one that an agent has had
        self._counts: dict[str, tuple[str, int]] = {}  # by check: a recent commit, and the tests that passed there

    async def judge(
        self, run: Runner, record: Record, check: Check, target: str, commit: str, changes: Sequence[Change]
    ) -> Verdict:
        """Checks a commit that is to follow `target`: as it is, and with the target's version of the check."""
        verdict, home = await self.check(run, record, check, commit), record.home(run)
        if not verdict.has_passed:
            return verdict
        if refusal := await self._out_of_step(run, record, check, target, commit, changes):
            return refusal
        if check.protect == []:
            return verdict
        changes_tests = any(TEST_FILE.search(change.path) for change in changes)
        weakened = weakening(await patches.of_each_commit(home, target, commit) if changes_tests else [])
        if refusal := await self._fails_as_it_was(run, record, check, target, commit, changes, weakened.suspect):
            return refusal
        passed = tests_passed(verdict.output)
        if not (passed and weakened.obsolete):
            expected = await self._expected_count(run, record, check, target, passed, changes_tests)
            if passed * 2 < expected:
                return Verdict(False, f"{verdict.output}\n\n{_TOO_FEW.format(passed, expected)}".lstrip())
        self.note_count(check, commit, verdict)
        return verdict

    async def _fails_as_it_was(
        self,
        run: Runner,
        record: Record,
        check: Check,
        target: str,
        commit: str,
        changes: Sequence[Change],
        suspect: set[str],
    ) -> Verdict | None:
        """The refusal of work that fails with the target's version of the check and of the `suspect` test files."""
        home = record.home(run)
        moves = await Moves.between(home, target, commit, changes)
        if check.protect:
            entries = await protecting.named(home, target, commit, check.protect, check.subfolder)
            moves = moves.without(entries)
        else:
            command = _replaced(check.command, _TREE, "/.")
            entries = await protecting.defining(home, target, changes, command, check.subfolder)
        # Files of one name are one test, as an input and its expected output are. Half of it would fail by itself.
        names = {posixpath.splitext(path)[0] for path in suspect}
        parts = (each for each in changes if posixpath.splitext(each.path)[0] in names and TEST_FILE.search(each.path))
        tests = {each.path: protecting.as_it_was(each) for each in parts}
        put_back = await protecting.after_moves(home, tests | entries, changes, moves)
        if not put_back:
            return None
        verdict = await self.check(run, record, check, await protecting.with_entries(home, commit, target, put_back))
        if not verdict.has_passed and (tools := await protecting.with_dropped_tools(home, put_back, changes)):
            other = await protecting.with_entries(home, commit, target, put_back | tools)
            verdict = await self.check(run, record, check, other)
        if verdict.has_passed:
            return None
        reasons = [_CHANGES_CHECK.format(some_of([*entries]))] if entries else []
        reasons += [_WEAKENS_TESTS.format(some_of([*tests]))] if tests else []
        return Verdict(False, "\n\n".join([verdict.output, *reasons]).lstrip(), verdict.is_timeout)

    async def _out_of_step(
        self, run: Runner, record: Record, check: Check, target: str, commit: str, changes: Sequence[Change]
    ) -> Verdict | None:
        """The refusal of work that puts a lock file out of step. A test that fails on the target too says nothing."""
        for lock_file in await lockfiles.touched_by(record.home(run), commit, changes):
            test = replace(check, command=f"cd {_TREE} && {lock_file.test}")
            verdict = await self.check(run, record, test, commit)
            if (
                not (verdict.has_passed or verdict.is_timeout)
                and (await self.check(run, record, test, target)).has_passed
            ):
                return Verdict(False, f"{verdict.output}\n\n{lock_file.advice}".lstrip())
        return None

    def note_count(self, check: Check, commit: str, verdict: Verdict) -> None:
        self._counts[repr(check)] = commit, tests_passed(verdict.output)

    async def _expected_count(
        self, run: Runner, record: Record, check: Check, target: str, passed: int, changes_tests: bool
    ) -> int:
        """How many tests pass on the target. It is checked for that only if the work's own count is in doubt."""
        commit, count = self._counts.get(repr(check), ("", 0))
        is_in_doubt = passed * 2 < count if commit else changes_tests and not passed
        if is_in_doubt and commit != target:
            self.note_count(check, target, await self.check(run, record, check, target))
        return self._counts[repr(check)][1] if is_in_doubt else 0

    async def check(self, run: Runner, record: Record, check: Check, commit: str, is_base: bool = False) -> Verdict:
        # The same path for each check, where possible, lets compilers use their caches.
        roots = (self._folder / f"{_PREFIX}{number}" for number in itertools.count(1))
        root = next(root for root in roots if root not in self._in_use and not root.exists())

        async def once() -> Verdict:
            try:
                return await _check_in(await Checkout.of(run, record, root), check, commit, self._spares)
            finally:
                self._spares.take_from(root)
                with anyio.CancelScope(shield=True):
                    await remove(root)

        self._in_use.add(root)
        try:
            return await self._ports.undisturbed(repr(check), root, Path(record.origin), once, is_base)
        finally:
            self._in_use.remove(root)

    async def clear(self) -> None:
        """Deletes what checks have left, also those of a process that was killed."""
        await self._spares.clear()
        await remove(*self._folder.glob(f"{_PREFIX}*"))


async def _check_in(checkout: Checkout, check: Check, commit: str, spares: Spares) -> Verdict:
    await checkout.make(commit, checkout.record.ref)
    seconds = max(check.timeout, DEFAULT_TIMEOUT)
    with anyio.move_on_after(seconds) as scope:
        try:
            remark = await checkout.provide(commit, spares)
        except SetupError as error:
            return Verdict(False, str(error))
    if scope.cancelled_caught:
        return Verdict(False, f"`setup` did not end in {seconds:g} s.", is_timeout=True)
    if check.setup:  # what it has changed in tracked files is no part of the commit
        await checkout.git.do("reset", "--quiet", "--hard", commit, "--")
    command = _with_honest_status(await _placed(check.command, checkout))
    try:
        done = await checkout.run(command, checkout.check_access(), timeout=check.timeout)
    except TimeoutError as error:
        reason = f"The check did not end in {check.timeout:g} s; `timeout` sets that limit."
        return Verdict(False, "\n\n".join([*map(text_of, error.args), reason]).lstrip(), is_timeout=True)
    output = text_of(done).replace(f"{checkout.path}/", "")  # that tree is gone when someone reads this
    return Verdict(False, f"{remark}\n\n{output}".lstrip("\n")) if done.code else Verdict(True, output)


def _with_honest_status(command: Command) -> Command:
    """`pytest | tail` ends as `tail` does. Other pipes are left alone: `grep -q` may well cut its input short."""
    if not isinstance(command, str):
        return command
    readers = set(re.findall(r"(?<!\|)\|&? *([^|\s]+)", command))
    return f"{_PIPEFAIL}; {command}" if readers and readers <= {"tail", "tee", "cat"} else command


async def _placed(command: Command, checkout: Checkout) -> Command:
    """The command for one tree. What only the person's checkout has, such as test data, is still taken from there."""
    pattern = rf"{_TREE}([\w./@+-]*)"
    named = re.findall(pattern, command if isinstance(command, str) else " ".join(command))
    left = await checkout.left_in_origin([name.lstrip("/") for name in named])

    def place(found: re.Match[str]) -> str:
        folder = checkout.record.origin if found[1].lstrip("/") in left else str(checkout.root)
        is_bare_word = isinstance(command, str) and not _ends_within_quotes(command[: found.start()])
        return (shlex.quote(folder) if is_bare_word else folder) + found[1]

    return _replaced(command, pattern, place)


def _ends_within_quotes(text: str) -> bool:
    try:
        shlex.split(text)
    except ValueError:
        return True
    return False


def _replaced(command: Command, pattern: str, new: str | Callable[[re.Match[str]], str]) -> Command:
    return (
        re.sub(pattern, new, command) if isinstance(command, str) else [re.sub(pattern, new, word) for word in command]
    )
