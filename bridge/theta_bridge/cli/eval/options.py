"""The options of `theta eval`."""

from __future__ import annotations

import argparse
import math
import re
from pathlib import Path

from theta_interp.budget import LIMITS
from theta_interp.diagnostics import listing
from theta_interp.limits import MAX_PARALLEL

from ..running import add_pi_flags

MOST_RUNS = 100_000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", metavar="FILE", nargs="+", type=Path, help="each theta is a variant")
    parser.add_argument(
        "cases", metavar="CASES", type=Path, help="CSV, JSON Lines or YAML: the arguments, and `expected`"
    )
    add = parser.add_argument
    add("--model", action="append", default=[], help="a variant that asks only this model or role; give it repeatedly")
    add("--expected", metavar="COLUMN", default="expected", help="the column with the right value; '' for none")
    add("--expected-pattern", metavar="REGEX", type=_pattern, help="its group picks the value out of that column")
    add("--judge", metavar="FILE", type=Path, help="a theta that scores each `output` from 0 to 1")
    add("--repeat", metavar="N", type=_count, default=1, help="runs of each variant on each case (default: 1)")
    add("--jobs", metavar="N", type=_jobs, default=4, help="runs at once (default: 4)")
    add("--budget", metavar="LIMITS", type=_limits, default={}, help="for the whole eval: dollars, or requests=200,…")
    add("--run-budget", metavar="LIMITS", type=_limits, default={}, help="for each run, which fails past it")
    add("--worktree", action="store_true", help="give each run its own checkout of HEAD")
    earlier = parser.add_mutually_exclusive_group().add_argument
    earlier("--fresh", action="store_true", help="discard these runs' earlier results, and run them again")
    earlier("--keep", action="store_true", help="use a complete eval's runs again even if they have called on a server")
    add("--redo", action="store_true", help="let a stopped run repeat a tool call that was cut short")
    add("--min-score", metavar="X", type=_score, help="exit with 1 if any variant scores less")
    add("--format", choices=("text", "json"), default="text", help="default: text")
    add("--html", metavar="FILE", type=Path, help="also write a page with a plot and each run's trace")
    add("--quiet", action="store_true", help="show no progress")
    add_pi_flags(parser)


def _pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except re.error as error:
        raise argparse.ArgumentTypeError(f"it is no regular expression: {error}") from None


def _count(text: str, most: int = MOST_RUNS) -> int:
    if not (text.isdecimal() and 1 <= float(text) <= most):
        raise argparse.ArgumentTypeError(f"it takes a whole number from 1 to {most:,}")
    return int(text)


def _jobs(text: str) -> int:
    return _count(text, MAX_PARALLEL)


def _score(text: str) -> float:
    if not 0 <= _number(text) <= 1:
        raise argparse.ArgumentTypeError("it takes a number from 0 to 1")
    return _number(text)


def _limits(text: str) -> dict[str, float]:
    limits = {}
    for part in text.split(","):
        name, _, amount = (word.strip() for word in part.rpartition("="))
        number = _number(amount.removeprefix("$"))
        if (name and name not in LIMITS) or not 0 <= number < math.inf:
            forms = f"dollars, as in 2.50, or any of {listing(LIMITS)}, as in requests=200,cost=2.50"
            raise argparse.ArgumentTypeError(f"it takes {forms}")
        limits[name or "cost"] = number
    return limits


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan
