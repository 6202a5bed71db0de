"""Pairs thetas with their test files."""

from __future__ import annotations

import os
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from theta_interp.source import PROGRAM_SUFFIXES
from theta_interp.testing.format import SUFFIX

from ..failure import CommandError
from ..files import theta_files


class Case(NamedTuple):
    """Either file may be missing."""

    theta: Path
    test: Path

    @classmethod
    def named(cls, theta: Path, name: str | None) -> Case:
        return cls(theta, theta.with_name(f"{theta.stem}.{name}{SUFFIX}" if name else f"{theta.stem}{SUFFIX}"))

    @property
    def shown(self) -> Path:
        return self.test if os.path.lexists(self.test) else self.theta


def find_cases(paths: list[Path]) -> list[Case]:
    for path in paths:
        if not os.path.exists(path):
            raise CommandError(f"there is no file or folder {path}")
        if not (path.is_dir() or path.name.endswith((SUFFIX, *PROGRAM_SUFFIXES))):
            raise CommandError(f"{path} is neither a .theta file nor a {SUFFIX} file")
    files = theta_files(paths, suffixes=(SUFFIX, *PROGRAM_SUFFIXES))
    beside: defaultdict[Path, list[Path]] = defaultdict(list)
    for folder in {file.parent for file in files}:
        for test in sorted(folder.glob(f"*{SUFFIX}"), key=lambda test: test.name.removesuffix(SUFFIX)):
            beside[_theta_of(test)].append(test)
    cases = []
    for file in files:
        if not file.name.endswith(SUFFIX):
            cases += [Case(file, test) for test in beside[file]] or [Case.named(file, None)]
        elif file in paths or _is_ours(file):
            cases.append(Case(_theta_of(file), file))
    if not cases:
        raise CommandError(f"there is no theta in {', '.join(map(str, paths))}; `theta new NAME` writes one")
    return list(dict.fromkeys(cases))


def _theta_of(test: Path) -> Path:
    choices = [test.with_name(test.name.partition(".")[0] + suffix) for suffix in PROGRAM_SUFFIXES]
    return next(filter(os.path.exists, choices), choices[0])


def _is_ours(test: Path) -> bool:
    """Other tools have such files too. One whose theta has gone counts only among other thetas."""
    return not os.path.exists(_theta_of(test)) and any(test.parent.glob("*.theta"))
