"""Replay the tests that lie beside thetas, with no model and no tool.

NAME.theta is tested by NAME.test.yaml and NAME.CASE.test.yaml. The status is 1 if a test fails or a theta has none."""

from __future__ import annotations

import argparse
import re
import sys
from pathlib import Path

from theta_interp.diagnostics import count
from theta_interp.report import printable

from ..failure import CommandError
from ..running import add_pi_flags
from ..terminal import paint_for
from .cases import Case, find_cases
from .judging import Judge, Verdict


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", metavar="PATH", nargs="*", help="thetas, tests and folders (default: .)")
    parser.add_argument("--junit", metavar="FILE", type=Path, help="also write the results as JUnit XML")
    group = parser.add_argument_group("recording")
    way = group.add_mutually_exclusive_group()
    way.add_argument(
        "-u",
        "--update",
        action="store_true",
        help="record through Pi, for real; name=value gives one theta's arguments",
    )
    way.add_argument("--save", metavar="ID", help="make a test of a past run")
    way.add_argument("--accept", action="store_true", help="take changed prompts, and keep the recorded answers")
    group.add_argument("--case", metavar="CASE", help="record to NAME.CASE.test.yaml")
    group.add_argument("--answer", metavar="TEXT", action="append", default=[], help="for the next `ask_human`")
    add_pi_flags(parser)


def run(arguments: argparse.Namespace) -> int:
    words = [each for each in arguments.paths if re.match(r"\w+=", each) and not Path(each).exists()]
    paths = [Path(each) for each in arguments.paths if each not in words]
    if (words or arguments.answer or arguments.pi) and not arguments.update:
        raise CommandError("arguments, --answer and --pi are for recording; add -u")
    if arguments.case is not None and not (arguments.update or arguments.save):
        raise CommandError("--case names a new recording; add -u or --save")
    if arguments.case is not None and not re.fullmatch(r"[\w-]+", arguments.case):
        raise CommandError("--case takes letters, digits, `-` and `_`")
    if arguments.save and paths:
        raise CommandError("--save takes no path: the test goes beside the run's theta")

    if arguments.save:
        from .recording import save

        return _test([save(arguments.save, arguments.case)], arguments.junit, {})
    cases = find_cases(paths or [Path()])
    if arguments.accept:
        from .recording import accept

        judge = Judge()
        return _test(cases, arguments.junit, {case: failure for case in cases if (failure := accept(case, judge))})
    if not arguments.update:
        return _test(cases, arguments.junit, {})
    from .recording import narrowed, record

    cases = narrowed(cases, paths, arguments.case) if words or arguments.case or arguments.answer else cases
    failures = {case: failure for case in cases if (failure := record(case, words, arguments.answer, arguments.pi))}
    return _test(cases, arguments.junit, failures)


def _test(cases: list[Case], junit: Path | None, unrecorded: dict[Case, str]) -> int:
    paint, judge = paint_for(sys.stdout), Judge()
    verdicts = []
    for case in cases:
        verdict = Verdict(case, 0, unrecorded[case]) if case in unrecorded else judge.verdict_on(case)
        verdicts.append(verdict)
        mark = paint("error", "FAIL") if verdict.failure else paint("accent", "ok  ")
        print(f"{mark} {printable(str(case.shown))}  {paint('dim', f'{verdict.seconds * 1000:.0f} ms')}")
        if verdict.failure:
            print(*(f"     {line}" for line in verdict.describe(paint).split("\n")), "", sep="\n")
    failed = sum(bool(verdict.failure) for verdict in verdicts)
    print(f"{count(len(cases), 'test')}: {len(cases) - failed} passed, {failed} failed.")
    if junit:
        from .junit import write_junit

        write_junit(junit, verdicts)
    return int(failed > 0)
