"""Write a starter theta, or a copy of an example, with its test.

A bare name goes in .pi/theta/, where Pi finds it. A path goes where it says."""

from __future__ import annotations

import argparse
import os
import re
import shlex
from pathlib import Path

from theta_interp.diagnostics import listing
from theta_interp.filenames import check_file_name
from theta_interp.report import printable
from theta_interp.source import reason_of

from ..client import PACKAGE
from .failure import CommandError

_EXAMPLES = PACKAGE / "examples"
_CALLEE = re.compile(r"^ *- \./([\w-]+)\.theta\b", re.MULTILINE)  # in `tools:`
_HINT = re.compile(r"^argument-hint: (.*)", re.MULTILINE)

_THETA = """\
---
description: Sums up a file
argument-hint: <path>
mode: subagent
params:
  path: string
tools: read
patience: 3600 # seconds to wait out a rate limit or an outage
---
schema Summary {
  title: string,
  points: array<string>,
}

let text = read({ path: path })?
let summary = @<Summary>`
  Sum up this file in three points at most.

  ${text}
`?
summary.title + "\\n- " + summary.points.join("\\n- ")
"""

_TEST = """\
# `theta test` runs the theta against these steps, with no model and no tool.
version: 1
arguments:
  path: notes.txt
steps:
  - tool: read
    arguments:
      path: notes.txt
    value: Water the plants. Buy stamps.
  - query: Water the plants. # a part of the prompt is enough
    answer:
      title: Chores
      points: [plants, stamps]
result: |-
  Chores
  - plants
  - stamps
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="the command's name, such as `sum-up`, or a path")
    parser.add_argument("--from", dest="example", metavar="EXAMPLE", help=f"one of {', '.join(_examples())}")


def run(arguments: argparse.Namespace) -> int:
    name = arguments.name.removesuffix(".theta")
    theta = Path(f"{name}.theta" if "/" in name else f".pi/theta/{name}.theta")
    if theta.suffix != ".theta" or check_file_name(theta):
        raise CommandError(f"`{name}` cannot be a command; use lower-case letters, digits, `-` and `_`")
    if arguments.example is None:
        files, words = {theta: _THETA, theta.with_suffix(".test.yaml"): _TEST}, "README.md"
    else:
        files = _copy_of(arguments.example.removesuffix(".theta"), theta)
        hint = _HINT.search(files[theta])
        words = hint[1].strip("\"'") if hint else ""
    if taken := next(filter(os.path.lexists, files), None):
        raise CommandError(f"{taken} exists already; choose another name")
    try:
        theta.parent.mkdir(parents=True, exist_ok=True)
        for path, text in files.items():
            path.write_text(text, "utf-8")
    except OSError as error:
        raise CommandError(f"{error.filename or theta} cannot be written: {reason_of(error)}") from None
    quoted = printable(shlex.quote(str(theta)))
    *others, last = (printable(str(path)) for path in files)
    print(f"Wrote {', '.join(others)} and {last}." if others else f"Wrote {last}.")
    print(f"Test it:  theta test {quoted}\nRun it:   theta run {quoted} {words}".rstrip())
    return 0


def _examples() -> list[str]:
    return sorted(path.stem for path in _EXAMPLES.glob("*.theta"))


def _copy_of(example: str, theta: Path) -> dict[Path, str]:
    """The text for each new file: the example, its tests, and the thetas that it calls, which keep their names."""
    if example not in _examples():
        raise CommandError(f"there is no example `{example[:40]}`; choose {listing(_examples(), 'or')}")
    text = (_EXAMPLES / f"{example}.theta").read_text("utf-8")
    files = {theta: text}
    for test in sorted(_EXAMPLES.glob(f"{example}.*yaml")):
        files[theta.with_name(theta.stem + test.name.removeprefix(example))] = test.read_text("utf-8")
    for callee in _CALLEE.findall(text):
        if callee == theta.stem:
            raise CommandError(f"the example calls a theta named `{callee}`; choose another name")
        beside = theta.with_name(f"{callee}.theta")
        if not os.path.lexists(beside):  # else an earlier copy has brought it
            files |= _copy_of(callee, beside)
    return files
