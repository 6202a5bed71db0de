"""Serve thetas as tools to an MCP client, over stdio.

Without a path, it serves those that Pi finds in this folder and trusts."""

from __future__ import annotations

import argparse
import os
from importlib.util import find_spec
from pathlib import Path

from theta_interp.source import PROGRAM_SUFFIXES

from ..extras import missing_extra
from .failure import CommandError
from .files import theta_files
from .running import add_pi_flags


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", metavar="PATH", nargs="*", type=Path, help="thetas, and folders of them")
    parser.add_argument("--model", help="a model or a role, in place of every choice that the thetas make")
    add_pi_flags(parser)


def run(arguments: argparse.Namespace) -> int:
    def named() -> list[Path]:
        return theta_files(arguments.paths, suffixes=PROGRAM_SUFFIXES)

    for path in arguments.paths:
        if not os.path.exists(path):
            raise CommandError(f"there is no file or folder {path}")
        if not os.path.isdir(path) and path.suffix not in PROGRAM_SUFFIXES:
            raise CommandError(f"{path} is not a .theta file")
    if arguments.paths and not named():
        raise CommandError(f"there is no .theta file in {', '.join(map(str, arguments.paths))}")
    if not find_spec("mcp"):
        raise CommandError(missing_extra("`theta mcp`", "mcp"))

    import anyio

    from ..mcp.server import serve

    anyio.run(serve, named if arguments.paths else None, arguments.pi, arguments.model)
    return 0
