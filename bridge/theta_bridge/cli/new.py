"""Write a starter theta, with its test.

A bare name goes in .pi/theta/, where Pi finds it. A path goes where it says."""

from __future__ import annotations

import argparse
import os
import shlex
from pathlib import Path

from theta_interp.filenames import check_file_name
from theta_interp.report import printable
from theta_interp.source import reason_of

from .failure import CommandError

_THETA = """\
---
description: Sums up a file
argument-hint: <path>
mode: subagent
params:
  path: string
tools: read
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


def run(arguments: argparse.Namespace) -> int:
    name = arguments.name.removesuffix(".theta")
    theta = Path(f"{name}.theta" if "/" in name else f".pi/theta/{name}.theta")
    if theta.suffix != ".theta" or check_file_name(theta):
        raise CommandError(f"`{name}` cannot be a command; use lower-case letters, digits, `-` and `_`")
    files = {theta: _THETA, theta.with_suffix(".test.yaml"): _TEST}
    if taken := next(filter(os.path.lexists, files), None):
        raise CommandError(f"{taken} exists already; choose another name")
    try:
        theta.parent.mkdir(parents=True, exist_ok=True)
        for path, text in files.items():
            path.write_text(text, "utf-8")
    except OSError as error:
        raise CommandError(f"{error.filename or theta} cannot be written: {reason_of(error)}") from None
    quoted = printable(shlex.quote(str(theta)))
    print(f"Wrote {' and '.join(printable(str(path)) for path in files)}.")
    print(f"Test it:  theta test {quoted}\nRun it:   theta run {quoted} README.md")
    return 0
