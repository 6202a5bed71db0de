"""Find mistakes without running anything.

Checks the files, and all that they import or call. The status is 1 if there is an error."""

from __future__ import annotations

import argparse
import json
import sys
from pathlib import Path

from theta_interp import codes
from theta_interp.check.lints import UNUSED_CODES
from theta_interp.check.model import Environment
from theta_interp.check.workspace import Workspace
from theta_interp.diagnostics import Diagnostic, count, has_errors
from theta_interp.filenames import check_file_name
from theta_interp.report import printable, render
from theta_interp.source import Source, Span, short_path

from .files import SUFFIXES, theta_files
from .terminal import paint_for


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", metavar="PATH", nargs="+", type=Path, help="files and folders")
    parser.add_argument("--format", choices=("text", "json", "github"), default="text", help="default: text")
    parser.add_argument(
        "--unused",
        action=argparse.BooleanOptionalAction,
        help="warn of unused variables, imports, tools and results (default: yes, except with --format json)",
    )
    parser.add_argument(
        "--root",
        metavar="DIR",
        type=Path,
        action="append",
        default=[],
        help="another folder whose thetas may be called",
    )


def run(arguments: argparse.Namespace) -> int:
    paths = [path.absolute() for path in arguments.paths]
    files = theta_files(paths, any_case=True)
    roots = [path if path.is_dir() else path.parent for path in paths] + arguments.root
    found = [problem for path in files if (problem := _check_path(path))]
    readable = [path for path in files if path.suffix in SUFFIXES and path.exists()]
    found += Workspace(Environment(roots=list(dict.fromkeys(roots)))).diagnostics(readable)
    if not (arguments.format != "json" if arguments.unused is None else arguments.unused):
        found = [diagnostic for diagnostic in found if diagnostic.code not in UNUSED_CODES]

    if arguments.format == "json":
        print(json.dumps([_as_json(diagnostic) for diagnostic in found], indent=2))
    elif arguments.format == "github":
        sys.stdout.writelines(_as_annotation(diagnostic) + "\n" for diagnostic in found)
    else:
        sys.stdout.writelines(render(diagnostic, Path.cwd(), paint_for(sys.stdout)) + "\n\n" for diagnostic in found)
        errors = sum(diagnostic.severity == "error" for diagnostic in found)
        warnings = len(found) - errors
        print(f"Checked {count(len(readable), 'file')}: {count(errors, 'error')}, {count(warnings, 'warning')}.")
    return int(has_errors(found))


def _check_path(path: Path) -> Diagnostic | None:
    if not path.exists():
        return Diagnostic.of(codes.MISSING_SOURCE, Span(Source(path)), origin="the command line")
    if path.suffix.lower() not in SUFFIXES:
        return Diagnostic.of(codes.WRONG_TYPE_SOURCE, Span(Source(path)), origin="the command line")
    return check_file_name(path)


def _place(span: Span) -> dict[str, object]:
    ends = {"start": span.source.position(span.start), "end": span.source.position(span.end)}
    range_ = {name: {"line": line, "column": column} for name, (line, column) in ends.items()}
    return {"file": str(span.source.path), "range": range_}


def _as_json(diagnostic: Diagnostic) -> dict[str, object]:
    return {
        "severity": diagnostic.severity,
        "code": diagnostic.code,
        **_place(diagnostic.span),
        "message": diagnostic.message,
        "hint": diagnostic.hint,
        "related": [{**_place(related.span), "message": related.message} for related in diagnostic.related],
    }


def _as_annotation(diagnostic: Diagnostic) -> str:
    """A workflow command of GitHub Actions, which has its own escapes."""
    span = diagnostic.span
    (line, column), (end_line, end_column) = span.source.position(span.start), span.source.position(span.end)
    properties = {"file": short_path(span.source.path, Path.cwd()), "line": line, "endLine": end_line}
    if line == end_line:
        properties |= {"col": column, "endColumn": end_column}
    escapes = str.maketrans({"%": "%25", ":": "%3A", ",": "%2C"})
    listed = ",".join(f"{key}={printable(str(value)).translate(escapes)}" for key, value in properties.items())
    text = "%0A".join(printable(part).replace("%", "%25") for part in (diagnostic.message, diagnostic.hint) if part)
    return f"::{diagnostic.severity} {listed},title={diagnostic.code}::{text}"
