"""A tree's check must pass on its untouched base, so that no agent is paid for work that could not land."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable

import anyio

from .checking import STOPPED, Check, Checker, Verdict
from .git import Runner, TreeError
from .records import Record


class Baselines:
    """Each check runs once for a run and a target."""

    def __init__(self, checker: Checker) -> None:
        self._checker = checker
        self._verdicts: dict[str, Verdict] = {}
        self._locks: defaultdict[str, anyio.Lock] = defaultdict(anyio.Lock)
        self._running: dict[str, anyio.CancelScope] = {}  # by step

    async def require(
        self, run: Runner, record: Record, others: Iterable[Record], report: Callable[[str], None]
    ) -> None:
        """Raises `TreeError` with the output of a check that fails."""
        check, key = Check.of(record), _key_of(record)
        if not check:
            return
        async with self._locks[key]:
            if key not in self._verdicts:
                has_passed = any(each.baseline == key for each in others)  # before a resume
                report(f"checks the base: {check.describe()}")
                self._verdicts[key] = Verdict(True) if has_passed else await self._check(run, record, check)
        if not self._verdicts[key].has_passed:
            failure = f"`{check.describe()}` fails on the untouched base, {record.start[:12]}, in a new tree"
            raise TreeError(f"{failure}:\n{self._verdicts[key].output}".removesuffix(":\n"))
        record.baseline = key

    def stop(self, is_meant: Callable[[str], bool]) -> bool:
        """Ends the checks of the steps that are meant. Tells whether there were any."""
        scopes = [scope for step, scope in self._running.items() if is_meant(step)]
        for scope in scopes:
            scope.cancel()
        return bool(scopes)

    async def _check(self, run: Runner, record: Record, check: Check) -> Verdict:
        try:
            with anyio.CancelScope() as self._running[record.step]:
                verdict = await self._checker.check(run, record, check, record.start)
                if not (verdict.has_passed or verdict.is_timeout):  # one failure may be chance
                    verdict = await self._checker.check(run, record, check, record.start)
                self._checker.note_count(check, record.start, verdict)
                return verdict
        finally:
            del self._running[record.step]
        return Verdict(False, STOPPED)


def _key_of(record: Record) -> str:
    return f"{record.origin} {record.target} {Check.of(record)!r}"
