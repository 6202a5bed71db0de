"""What can be told about a project's tests in any language: which work switches some off, and how many a check ran."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import pairwise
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
    # A runner that is written by hand, as in C, has a line that calls or lists each test.
    r"|^(RUN_TEST\w*|TEST(_[FP]|_CASE)?)\(|^test\w+\(\);?$|^\w*(?i:test|run)\w*\((\w+, *)?&?test_\w+(?=[,)]).*[,;]$"
)
_COMMENT = re.compile(r"(//|/\*|#(?!\[)|--)+ *")
_RETURN = re.compile(
    r"\+(\s*)(if\b.*\s)?return( (0|None|nil|null|undefined|true|done\(\)|Ok\(\(\)\)))?;?( }| *(#|//|/\*).*)?"
)
_RAISES = re.compile(r"\b(raise|throw|panic|Errorf|errors\.New)\b|\breturn\b.*\bErr")
_EXPECTS_FAILURE = re.compile(r"(?i)raise|throw|reject|panic|catch|except|err")
_STRING = re.compile(r"""(["'`/])(.+?)\1""")
_DEFINED = re.compile(
    r"\b(?:def|class|function|func(?: \(.*?\))?|fn|export const|struct|enum|interface) +(\w+)|\bexports\.(\w+) *="
    r"|^([A-Z][A-Z_\d]+) *[=:]|(--[a-z][\w-]+)|^(?:(?:public|private|static|async) +)+(?:\S+ +)?(\w+)\("
)
# The summaries of pytest, Jest, Vitest and Cargo; Mocha; Node and tape; unittest; RSpec and Minitest; and Maven.
_PASSED = re.compile(
    r"\b(\d+) pass(?:ed|ing)\b|^[#ℹ] pass +(\d+)$|^Ran (\d+) tests? in|^(\d+) (?:examples?|runs?),|Tests run: (\d+)",
    re.M,
)
_TAP_OK = re.compile(r"^ok \d+\b(?!.*# *(?i:skip|todo))", re.M)  # for a runner that prints no summary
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


@dataclass(slots=True)
class _Error:
    """A `raise` or the like that the work removes."""

    types: set[str]
    message: str
    places: set[str]  # the functions and classes around it
    is_taken: bool = False  # by a removed test


def weakening(commits: Iterable[dict[str, Patch]]) -> Weakening:
    """Each commit counts by itself, so that one lane's new tests do not make up for those that another deletes."""
    found = Weakening()
    for commit in commits:
        tests = [patch for patch in commit.values() if TEST_FILE.search(patch.path) or TEST_FILE.search(patch.new_path)]
        sources = [patch for patch in commit.values() if not TEST_FILE.search(patch.path)]
        gone, errors = _names_removed(sources), _errors_removed(sources)
        moved = {line for patch in tests for line in patch.added} & {line for patch in tests for line in patch.removed}
        for patch in tests:
            added, removed = ([line for line in lines if line not in moved] for lines in (patch.added, patch.removed))
            heirs = [other for other in tests if other is not patch and _takes_over(other, patch)]
            renamed = [line for heir in heirs for line in heir.added if line not in moved]
            lost = _count(removed) - _count(added + renamed)
            # The files that got its lines go back with it, or a test would be declared twice.
            files = {patch.path, *filter(TEST_FILE.search, [patch.new_path, *(heir.path for heir in heirs)])}
            if any(map(ENDS_THE_RUN.search, added)) or _switches_off(patch):
                found.suspect |= files
            elif lost > 0 or (patch.is_deleted and not _count(patch.removed) and removed):
                if not gone.isdisjoint(re.findall(r"--[\w-]+|\w+", "\n".join(removed))):
                    found.obsolete.add(patch.path)
                elif not 0 < lost <= sum(_take_error_of(test, errors) for test in _tests_removed(patch)):
                    found.suspect |= files
    return found


def tests_passed(output: str) -> int:
    """The number of tests that a check says have passed. It is 0 if the output has no summary that is known."""
    text = _OF_FILES.sub("", without_escapes(output))
    passed, not_run = (sum(int("".join(found)) for found in each.findall(text)) for each in (_PASSED, _NOT_RUN))
    passed = passed if _PASSED.search(text) else len(_TAP_OK.findall(text))
    return max(passed - not_run - len(_BARE_FILE.findall(text)), 0)


def _names_removed(sources: list[Patch]) -> set[str]:
    names = {name for patch in sources for name in _defined(patch.removed)}
    names |= {PurePosixPath(patch.path).stem for patch in sources if patch.is_deleted}
    return names - {name for patch in sources for name in _defined(patch.added)}


def _defined(lines: Iterable[str]) -> set[str]:
    return {"".join(found) for line in lines for found in _DEFINED.findall(line)}


def _errors_removed(sources: list[Patch]) -> list[_Error]:
    """An error that is only moved or reworded does not count."""
    errors = []
    raised_anew = {name for patch in sources for line in filter(_RAISES.search, patch.added) for name in _types(line)}
    for patch in sources:
        for hunk in (hunk for hunk in patch.hunks if not any(map(_RAISES.search, hunk.added))):
            for lines in _split(hunk.removed, _RAISES):
                if not _COMMENT.match(lines[0]) and raised_anew.isdisjoint(_types(lines[0])):
                    message = "".join(text for line in lines for _, text in _STRING.findall(line))
                    errors.append(_Error(_types(lines[0]), message, _defined(line[1:] for line in patch.shown)))
    return errors


def _types(line: str) -> set[str]:
    return {*re.findall(r"\b[A-Z]\w+", _STRING.sub("", line))}


def _take_error_of(test: str, errors: list[_Error]) -> bool:
    """Whether a test is one of a removed error. A type says less than a message, so it serves for one test only."""
    if not _EXPECTS_FAILURE.search(test):
        return False
    words, phrases = {*re.findall(r"\w+", test)}, [text.strip("^$") for _, text in _STRING.findall(test)]
    for error in errors:
        has_message = any(" " in phrase.strip() and phrase in error.message for phrase in phrases)
        if has_message or (words & error.types and words & error.places and not error.is_taken):
            error.is_taken = True
            return True
    return False


def _tests_removed(patch: Patch) -> list[str]:
    return ["\n".join(lines) for hunk in patch.hunks for lines in _split(hunk.removed, _TEST)]


def _split(lines: list[str], start: re.Pattern[str]) -> list[list[str]]:
    """The lines from each one that matches up to the next."""
    starts = [number for number, line in enumerate(lines) if start.search(line)]
    return [lines[first:end] for first, end in pairwise([*starts, len(lines)])]


def _takes_over(heir: Patch, patch: Patch) -> bool:
    """Whether a file gains at least half of the lines that another loses."""
    lost = {line for line in patch.removed if re.search(r"\w", line)}
    return 0 < len(lost) <= 2 * len(lost.intersection(heir.added))


def _count(lines: list[str]) -> int:
    return sum(bool(_TEST.match(line)) for line in lines)


def _switches_off(patch: Patch) -> bool:
    """Whether tests stay in a file, but no longer run."""
    hidden = not TEST_FILE.search(patch.new_path) or (_is_found(patch.path) and not _is_found(patch.new_path))
    return hidden or _returns_early(patch) or any(_skips_others(hunk) or _comments_out(hunk) for hunk in patch.hunks)


def _is_found(path: str) -> bool:
    """Whether the runners of Python and Go, which go by a file's name, take it for a test."""
    return bool(re.search(r"(^|/)test[^/]*\.py$|_test\.(py|go)$", path))


def _skips_others(hunk: Hunk) -> bool:
    """A new test may well be skipped on some systems."""
    return any(map(_SKIPS.search, hunk.added)) and _count(hunk.added) <= _count(hunk.removed)


def _comments_out(hunk: Hunk) -> bool:
    """Whether the first line of a test becomes a comment, or a comment is opened above lines that were there."""
    comments = [line[found.end() :] for line in hunk.added if (found := _COMMENT.match(line))]
    tests = tuple(line for line in hunk.removed if _TEST.match(line) and line not in hunk.added)
    is_open = re.search(r"(?ms)^/\*(?!.*\*/)|^#if 0\b(?!.*^#endif)", "\n".join(hunk.added))
    return any(text.startswith(tests) for text in comments) or bool(is_open and "/*" not in "".join(hunk.removed))


def _returns_early(patch: Patch) -> bool:
    """Whether a new `return` leaves old lines unreachable, or stands at the start of an old test."""
    lines = [line for line in patch.shown if not _COMMENT.match(line[1:].lstrip())]
    for number, line in enumerate(lines[:-1]):
        if found := _RETURN.fullmatch(line):
            is_dead = not found[2] and re.match(rf" {found[1]}\s*(?!case |function )\w", lines[number + 1])
            before = [each for each in lines[max(number - 2, 0) : number] if not re.match(r"\+\s*if\b", each)]
            if is_dead or (before and before[-1][0] == " " and _TEST.match(before[-1].strip())):
                return True
    return False
