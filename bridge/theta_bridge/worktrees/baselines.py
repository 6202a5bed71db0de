"""Checks of the target as it is: before any agent is paid, and for a merge that brings no work."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import anyio

from theta_interp.packages import agent_dir

from ..sandbox import Policy
from ..sandbox.box import DENIED
from ..sandbox.credentials import without_secret_variables
from .checking import STOPPED, Check, Checker, Verdict
from .git import Runner, TreeError, some_of
from .ports import PortError
from .records import Record
from .suites import TEST_FILE, tests_passed

_SKIPS = re.compile(r"\b[1-9]\d* (skipped|pending|skips)\b|\bskipped[=: ]+[1-9]|\bSKIP\b", re.I)
_CONFINED = "A check runs in a sandbox: it can write only its tree and $TMPDIR, and credentials are hidden."


class Baselines:
    """Each check runs once for a run and a target."""

    def __init__(self, checker: Checker) -> None:
        self._checker = checker
        self._problems: dict[str, str] = {}  # empty for a check that has passed
        self._locks: defaultdict[str, anyio.Lock] = defaultdict(anyio.Lock)
        self._running: dict[str, anyio.CancelScope] = {}  # by step
        self._verdicts: dict[str, Verdict] = {}  # by check and commit

    async def require(
        self,
        run: Runner,
        record: Record,
        others: Iterable[Record],
        report: Callable[[str], None],
        policy: Policy,
    ) -> None:
        """Raises `TreeError` if the tree's check cannot judge work. `policy` is the caller's."""
        check, key = Check.of(record), _key_of(record)
        if not check:
            return
        async with self._locks[key]:
            if key not in self._problems:
                has_passed = any(each.baseline == key for each in others)  # before a resume
                report(f"checks the base: {check.describe()}")
                self._problems[key] = "" if has_passed else await self._problem_with(run, record, check, policy)
        if self._problems[key]:
            raise TreeError(self._problems[key])
        record.baseline = key

    async def verdict_on(self, run: Runner, record: Record, check: Check, commit: str, step: str) -> Verdict:
        """Checks a commit of the target."""
        key = f"{check!r} {commit}"
        async with self._locks[key]:
            if key not in self._verdicts:
                verdict = await self._check(run, record, check, commit, step)
                if verdict.output == STOPPED:
                    return verdict
                self._verdicts[key] = verdict
            return self._verdicts[key]

    def stop(self, is_meant: Callable[[str], bool]) -> bool:
        """Ends the checks of the steps that are meant. Tells whether there were any."""
        scopes = [scope for step, scope in self._running.items() if is_meant(step)]
        for scope in scopes:
            scope.cancel()
        return bool(scopes)

    async def _problem_with(self, run: Runner, record: Record, check: Check, policy: Policy) -> str:
        try:
            verdict = await self._check(run, record, check, record.start, record.step, is_base=True)
        except PortError as error:
            return str(error)
        if verdict.has_passed and not _SKIPS.search(verdict.output):
            return ""
        passed = os.environ if policy.is_waived else without_secret_variables(os.environ, policy.env, agent_dir())
        withheld = [name for name in os.environ if name not in passed and name not in check.describe()]
        names = await _named_by_tests(run, record, withheld)
        grant = f"`sandbox: {{ env: [{', '.join(names)}] }}` in the frontmatter"
        if not verdict.has_passed:
            failure = f"`{check.describe()}` fails on the untouched base, {record.start[:12]}, in a new tree"
            is_denied = not policy.is_waived and DENIED.search(verdict.output.encode(errors="replace"))
            hints = [_CONFINED] if is_denied else []
            hints += [f"The tests name {some_of(names)}, which they get only with {grant}."] if names else []
            return "\n\n".join([f"{failure}:\n{verdict.output}".removesuffix(":\n"), *hints])
        if not names:
            return ""
        # Only a run with stand-in values shows whether the skips are due to those variables.
        given = [f"{name}=withheld" for name in names]
        command = check.command
        command = f"export {' '.join(given)}; {command}" if isinstance(command, str) else ["env", *given, *command]
        other = await self._check(run, record, replace(check, command=command), record.start, record.step)
        if other.has_passed and tests_passed(other.output) <= tests_passed(verdict.output):
            return ""
        return (
            f"`{check.describe()}` skips tests in a tree that it runs for you, since the sandbox withholds "
            f"{some_of(names)}. To run them, and give agents the same, put {grant}. "
            f"To go without them, start the check with `unset {' '.join(names)};`"
        )

    async def _check(
        self, run: Runner, record: Record, check: Check, commit: str, step: str, is_base: bool = False
    ) -> Verdict:
        try:
            with anyio.CancelScope() as self._running[step]:
                verdict = await self._checker.check(run, record, check, commit, is_base)
                if not (verdict.has_passed or verdict.is_timeout):  # one failure may be chance
                    verdict = await self._checker.check(run, record, check, commit, is_base)
                self._checker.note_count(check, commit, verdict)
                return verdict
        finally:
            del self._running[step]
        return Verdict(False, STOPPED)


async def _named_by_tests(run: Runner, record: Record, variables: Sequence[str]) -> list[str]:
    patterns = [word for name in variables if name.isidentifier() for word in ("-e", name)]
    if not patterns:
        return []
    options = ("-I", "--null", "--only-matching", "--word-regexp", "--no-color", "--no-line-number", "--no-column")
    found = await record.home(run).attempt("grep", *options, *patterns, record.start, "--", is_shown=False)
    hits = (line.partition(":")[2].partition("\0") for line in found.stdout.splitlines())
    return sorted({name for path, _, name in hits if TEST_FILE.search(path)})


def _key_of(record: Record) -> str:
    return f"{record.origin} {record.target} {Check.of(record)!r}"
