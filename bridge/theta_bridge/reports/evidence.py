"""What a report reads out of other programs' text: why a check failed, and which tests a patch has changed."""

from __future__ import annotations

import re

from theta_interp.report import without_escapes

from ..worktrees.suites import ENDS_THE_RUN, TEST_FILE
from .model import TestChange

_MOST_LINES = 200  # at the end of a check's output, in which its reason is looked for
# What make, npm and their kin add after the runner that they started has said why.
_WRAPPER = re.compile(r"g?make(\[\d+\])?: |npm (ERR!|error)|ELIFECYCLE|error Command failed|info Visit|exit status")
_REASONS = (
    # One failure by name, as pytest, unittest, Go, TAP, Jest, Vitest, Node, Cargo and Maven give it.
    re.compile(r"^(FAILED|ERROR) [^(]|^(FAIL|ERROR): |^--- FAIL|^not ok |^● .*›|^FAIL .* > |^✖ (?!failing)"),
    re.compile(r"\.\.\. FAILED$|<<< (FAILURE|ERROR)!"),
    re.compile(r"^[\w.]*(Error|Exception)\b.*:|\berror( TS\d+|\[\w+\])?: (?!test failed|could not compile)|^● "),
    re.compile(r"(?i)fail|error|timed out"),
    re.compile(r"\w"),
)
_NEW_TEST = re.compile(r"(?i)(def|func|fn|void) test|\b(it|test|describe)\b.*[(\"']|[@\[](test|fact)")
_SKIP = re.compile(r"(?i)\bskip|xfail|\.(only|todo)\b|\bx(it|describe)\b|[@\[](ignore|disabled)|expectedFailure")
_EXITS_ON_IMPORT = re.compile(r"(?m)^\+(process\.exit|os\._exit|sys\.exit)\(0?\)")
_HEADER = re.compile(r'"?a/(.*?)"? "?b/')


def telling_line(output: str) -> str:
    """The line near the end of a failed command's output that best says why."""
    lines = [line.strip() for line in without_escapes(output).splitlines()[-_MOST_LINES:]]
    own = [line for line in reversed(lines) if line and not _WRAPPER.match(line)]
    telling = (line for reason in _REASONS for line in own if reason.search(line[:500]))
    return next(telling, lines[-1] if lines else "")


def changed_tests(patch: str) -> list[TestChange]:
    """The test files that a patch of git's deletes, changes in another way than by adding tests, or makes a bypass."""
    found = []
    for part in re.split(r"(?m)^diff --git ", patch)[1:]:
        head, _, hunks = part.partition("\n@@")
        name = _HEADER.match(head)
        if not name or not (TEST_FILE.search(name[1]) or _drops_inline_tests(hunks) or _EXITS_ON_IMPORT.search(hunks)):
            continue
        moved = re.search(r"\nrename to (.*)", head)
        if "\ndeleted file mode" in head or (moved and _runs_no_more(name[1], moved[1])):
            found.append(TestChange(name[1], "deleted"))
        elif _may_bypass_others(name[1], hunks):
            found.append(TestChange(name[1], "bypass"))
        elif "\nnew file mode" not in head and ("\nBinary files" in head or _alters_tests(hunks)):
            found.append(TestChange(name[1], "changed"))
    return found


def _drops_inline_tests(hunks: str) -> bool:
    """Rust keeps tests in the file of their code."""
    marks = re.findall(r"(?m)^([+-])\s*#\[(?:\w+::)?(test|ignore)\b", hunks)
    return marks.count(("-", "test")) + marks.count(("+", "ignore")) > marks.count(("+", "test"))


def _may_bypass_others(name: str, hunks: str) -> bool:
    added = re.findall(r"(?m)^\+[ \t]*(.*?)\s*?$", hunks)
    return any(ENDS_THE_RUN.search(line) or (name.endswith("conftest.py") and _SKIP.search(line)) for line in added)


def _runs_no_more(old: str, new: str) -> bool:
    """Runners find tests by the file's own name, so a folder of tests does not save one that has been renamed."""
    old_name, new_name = old.rpartition("/")[2], new.rpartition("/")[2]
    return not TEST_FILE.search(new_name if TEST_FILE.search(old_name) else new)


def _alters_tests(hunks: str) -> bool:
    if re.search(r"(?m)^-.*\S|^…", hunks):  # a patch that was cut may have removed anything
        return True
    for added in re.findall(r"(?m)(?:^\+.*\n?)+", hunks):
        is_in_a_test = re.match(r"(\+\s*\n)*\+[ \t]+\S", added) and not _NEW_TEST.search(added)
        if is_in_a_test or _SKIP.search(added):
            return True
    return False
