"""Runs a check on a commit, in a new tree that holds nothing else."""

from __future__ import annotations

import itertools
import re
from dataclasses import dataclass
from pathlib import Path

import anyio

from .checkouts import Checkout, SetupError
from .files import remove
from .git import Runner, some_of, text_of
from .protecting import with_targets_check
from .records import Command, Record

DEFAULT_TIMEOUT = 3600  # seconds
CHECK_PREFIX = "check-"  # of the name of a check's tree, in the run's folder
STOPPED = "The check was stopped by a person."
_PIPEFAIL = "(set -o pipefail) 2>/dev/null && set -o pipefail"  # an old `sh` lacks it, and would exit
_TREE = "\0"  # stands for the folder of the tree, where a command names it
_in_use: set[Path] = set()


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
        return cls(_replaced(command, record.root, _TREE), timeout, protect, record.setup, record.subfolder)

    def describe(self) -> str:
        command = _replaced(self.command, _TREE, ".")
        return command if isinstance(command, str) else " ".join(command)


@dataclass(frozen=True, slots=True)
class Verdict:
    has_passed: bool
    output: str = ""
    is_timeout: bool = False


async def judge(run: Runner, record: Record, check: Check, target: str, commit: str) -> Verdict:
    """Checks a commit that is to follow `target`: as it is, and with the target's version of the check."""
    verdict = await check_commit(run, record, check, commit)
    if not verdict.has_passed:
        return verdict
    command = _replaced(check.command, f"{_TREE}/{check.subfolder}", "./")
    other = await with_targets_check(record.home(run), target, commit, command, check.protect, check.subfolder)
    if not other:
        return verdict
    second = await check_commit(run, record, check, other[0])
    if second.has_passed:
        return verdict
    reason = f"The work changes {some_of(other[1])}, which the check is made of. With the target's version, it fails."
    return Verdict(False, f"{second.output}\n\n{reason}".lstrip(), second.is_timeout)


async def check_commit(run: Runner, record: Record, check: Check, commit: str) -> Verdict:
    # The same path for each check, where possible, lets compilers use their caches.
    roots = (record.run_folder / f"{CHECK_PREFIX}{number}" for number in itertools.count(1))
    root = next(root for root in roots if root not in _in_use and not root.exists())
    _in_use.add(root)
    try:
        return await _check_in(await Checkout.of(run, record, root), check, commit)
    finally:
        with anyio.CancelScope(shield=True):
            await remove(root, Path(f"{root}.copying"))
        _in_use.remove(root)


async def _check_in(checkout: Checkout, check: Check, commit: str) -> Verdict:
    await checkout.make(commit, checkout.record.ref)
    seconds = max(check.timeout, DEFAULT_TIMEOUT)
    with anyio.move_on_after(seconds) as scope:
        try:
            remark = await checkout.provide(commit)
        except SetupError as error:
            return Verdict(False, str(error))
    if scope.cancelled_caught:
        return Verdict(False, f"`setup` did not end in {seconds:g} s.", is_timeout=True)
    if check.setup:  # what it has changed in tracked files is no part of the commit
        await checkout.git.do("reset", "--quiet", "--hard", commit, "--")
    command = _with_honest_status(_replaced(check.command, _TREE, str(checkout.root)))
    try:
        done = await checkout.run(command, checkout.check_access(command), timeout=check.timeout)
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


def _replaced(command: Command, old: str, new: str) -> Command:
    return command.replace(old, new) if isinstance(command, str) else [word.replace(old, new) for word in command]
