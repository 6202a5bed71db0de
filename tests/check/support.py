"""Source in, diagnostics out, and the case files that mark each diagnostic on its line.

A case file holds cases that each start with `=== what it shows`. The text below is `main.theta`, until a line
`> name` starts another file. A theta that shows no frontmatter gets one. `#! code` at the end of a line expects
that error to start there, and `#! warning:code` that warning. Nothing else may be reported, except that what is
unused counts only in a case that expects some of it.
"""

import errno
import re
from pathlib import Path

import pytest

from theta_interp.check.lints import UNUSED_CODES
from theta_interp.check.workspace import Workspace

ROOT = Path("/project").absolute()
HEAD = "---\nmode: prompt\n---\n"
_MARK = re.compile(r" *#! (.*)$", re.MULTILINE)


def check(files, environment=None, entry=None):
    """The diagnostics of the first file, which may be given as its text alone, and of all that it reaches."""
    files = files if isinstance(files, dict) else {"main.theta": files}
    data = {ROOT / name: text if isinstance(text, bytes) else text.encode() for name, text in files.items()}

    def read(path):
        if path not in data:
            raise OSError(errno.ENOENT, "No such file")
        return data[path]

    return Workspace(environment, read).diagnostics([ROOT / (entry or next(iter(files)))])


def short(diagnostic):
    return "warning:" * (diagnostic.severity == "warning") + diagnostic.code.rpartition("/")[2]


def codes(files, **options):
    return [short(found) for found in check(files, **options) if found.code not in UNUSED_CODES]


def files_of(case):
    main, *others = re.split(r"(?m)^> (\S+)\n", case)
    files = {"main.theta": main} if main else {}
    files |= zip(others[::2], others[1::2], strict=True)
    for name, text in files.items():
        if name.endswith(".theta") and not text.startswith("---"):
            files[name] = (HEAD if name == "main.theta" else HEAD.replace("prompt", "subagent")) + text
    return files


def cases_in(*paths):
    found = []
    for path in paths:
        _, *parts = re.split(r"(?m)^=== (.*)\n", path.read_text("utf-8"))
        for title, text in zip(parts[::2], parts[1::2], strict=True):
            found.append(pytest.param(files_of(text), id=f"{path.stem}: {title}"))
    assert found
    return found


def unmarked(files):
    return {name: _MARK.sub("", text) for name, text in files.items()}


def assert_as_marked(files):
    expected = [
        (name, number, code)
        for name, text in files.items()
        for number, line in enumerate(text.split("\n"), 1)
        for mark in _MARK.findall(line)
        for code in mark.split()
    ]
    wants_unused = any(code.startswith("warning:unused") for _, _, code in expected)
    reported = [
        (found.span.source.path.relative_to(ROOT).as_posix(), found.span.line, short(found))
        for found in check(unmarked(files))
        if wants_unused or found.code not in UNUSED_CODES
    ]
    assert sorted(reported) == sorted(expected), f"reported {sorted(reported)}\nexpected {sorted(expected)}"
