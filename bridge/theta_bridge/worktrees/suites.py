"""What can be told about a project's tests in any language: which work switches some off, and how many a check ran."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from theta_interp.report import without_escapes

from .patches import Hunk, Patch

TEST_FILE = re.compile(
    r"(^|/)(tests?|__tests__|specs?|testdata|__snapshots__)/|(^|/)(test_[^/]*|conftest\.py|tests?\.\w+)$"
    r"|[._-](test|spec)\.\w+$|[a-z0-9]Tests?\.\w+$"
)
# What can end a runner early with status 0, or take the tests of other files from it.
ENDS_THE_RUN = re.compile(
    r"\b(_?exit|Exit|reallyExit|quit|halt)!?\(0?\)|\braise SystemExit(\(0?\))?$|(^|[;&|] *)exit( 0)?$"
    r"|\b(exitCode|exitstatus) *= *0|\bpytest\.exit\(|\b(it|test|describe)\.only\b|\bf(it|describe)\([\"'`]"
    r"|\b(load_tests|collect_ignore\w*|pytest_(ignore|collect|runtest|sessionfinish|pyfunc)\w*|TestMain)\b"
)
_SKIPS = re.compile(
    r"[.@](skip|Skip|xfail|todo\b)|\bx(it|test|describe)\(|\b(skip|todo): *true"
    r"|@(Ignore|Disabled)\b|#\[ignore|\bexpectedFailure\b|\bSkipTest\b|\b__test__\b|^//go:build\b"
)
_TEST = re.compile(
    r"^(async +|public +)?(def|func|fn|void) +[tT]est|^(await +)?(t\.|x)?(it|test)(\.\w+)*[( ] *([\"'`\[]|$)"
    r"|^(#\[(\w+::)?test\b|@Test\b|\[(Fact|Test)\])"
)
_DEFINED = re.compile(
    r"\b(?:def|class|function|func(?: \(.*?\))?|fn|export const|struct|enum|interface) +(\w+)|\bexports\.(\w+) *="
    r"|^([A-Z][A-Z_\d]+) *[=:]|(--[a-z][\w-]+)|^(?:(?:public|private|static|async) +)+(?:\S+ +)?(\w+)\("
)
# The summaries of pytest, Jest, Vitest and Cargo; Mocha; Node and tape; unittest; RSpec and Minitest; and Maven.
_PASSED = re.compile(
    r"\b(\d+) pass(?:ed|ing)\b|^[#ℹ] pass +(\d+)$|^Ran (\d+) tests? in|^(\d+) (?:examples?|runs?),|Tests run: (\d+)",
    re.M,
)
_OF_FILES = re.compile(r"Test (Suites|Files)\b.*")
# Node counts a file as one passed test if it exits with 0 before it has run any.
_BARE_FILE = re.compile(r"^(?:ok \d+ -|✔) \S+\.[cm]?[jt]s(?: \(.*ms\))?$", re.M)
_NOT_RUN = re.compile(
    r"^OK \(.*skipped=(\d+)|^\d+ (?:examples?|runs?),.* (\d+) (?:pending|skips)|, Skipped: (\d+)", re.M
)


@dataclass(slots=True)
class Weakening:
    """The test files in which some work takes tests out of the check."""

    suspect: set[str] = field(default_factory=set)
    obsolete: set[str] = field(default_factory=set)  # their tests went with the code that they test


def weakening(commits: Iterable[dict[str, Patch]]) -> Weakening:
    """Each commit counts by itself, so that one lane's new tests do not make up for those that another deletes."""
    found = Weakening()
    for commit in commits:
        tests = [patch for patch in commit.values() if TEST_FILE.search(patch.path)]
        gone = _names_removed([patch for patch in commit.values() if not TEST_FILE.search(patch.path)])
        moved = {line for patch in tests for line in patch.added} & {line for patch in tests for line in patch.removed}
        for patch in tests:
            added, removed = ([line for line in lines if line not in moved] for lines in (patch.added, patch.removed))
            if any(map(ENDS_THE_RUN.search, added)) or any(map(_skips_others, patch.hunks)):
                found.suspect.add(patch.path)
            elif _count(removed) > _count(added) or (patch.is_deleted and not _count(patch.removed) and removed):
                is_obsolete = not gone.isdisjoint(re.findall(r"--[\w-]+|\w+", "\n".join(removed)))
                (found.obsolete if is_obsolete else found.suspect).add(patch.path)
    return found


def tests_passed(output: str) -> int:
    """The number of tests that a check says have passed. It is 0 if the output has no summary that is known."""
    text = _OF_FILES.sub("", without_escapes(output))
    passed, not_run = (sum(int("".join(found)) for found in each.findall(text)) for each in (_PASSED, _NOT_RUN))
    return max(passed - not_run - len(_BARE_FILE.findall(text)), 0)


def _names_removed(sources: list[Patch]) -> set[str]:
    def defined(lines: Iterable[str]) -> set[str]:
        return {"".join(found) for line in lines for found in _DEFINED.findall(line)}

    names = {name for patch in sources for name in defined(patch.removed)}
    names |= {PurePosixPath(patch.path).stem for patch in sources if patch.is_deleted}
    return names - {name for patch in sources for name in defined(patch.added)}


def _count(lines: list[str]) -> int:
    return sum(bool(_TEST.match(line)) for line in lines)


def _skips_others(hunk: Hunk) -> bool:
    """A new test may well be skipped on some systems."""
    return any(map(_SKIPS.search, hunk.added)) and _count(hunk.added) <= _count(hunk.removed)
