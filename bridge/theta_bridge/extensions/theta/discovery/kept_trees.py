"""Keeps the syntax trees of the files that have been run, so that the next start need not load the parser.

A tree is used again only for the same bytes and the same parser, and it is always checked afresh. Trees are pickled,
so they lie in Pi's agent folder, whose extensions are run too.
"""

from __future__ import annotations

import os
import pickle
import sys
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from zlib import crc32

from theta_interp import limits, source
from theta_interp.check.model import Environment
from theta_interp.check.workspace import Workspace, parse_bytes
from theta_interp.syntax import tree
from theta_interp.syntax.parsed import ParsedFile

_SLOTS = 1024  # files whose paths fall into the same one replace each other, which bounds the folder
_PARSER_FILES = [*sorted(Path(tree.__file__).parent.glob("*.*")), Path(limits.__file__), Path(source.__file__)]
_PARSER_VERSION = [sys.version, *(file.stat().st_ctime_ns for file in _PARSER_FILES)]


class KeptTrees(Workspace):
    def __init__(self, environment: Environment, agent_dir: Path) -> None:
        super().__init__(environment)
        self._folder = agent_dir / "cache" / "theta-trees"

    def parsed(self, path: Path) -> ParsedFile:
        return _parsed(self._folder, path, self._read(path))


@lru_cache(maxsize=256)
def _parsed(folder: Path, path: Path, data: bytes) -> ParsedFile:
    slot, key = folder / str(crc32(bytes(path)) % _SLOTS), (_PARSER_VERSION, str(path), data)
    with suppress(Exception), slot.open("rb") as file:  # a damaged pickle may raise anything
        if pickle.load(file) == key:
            kept: ParsedFile = pickle.load(file)
            return kept
    parsed = parse_bytes(path, data)
    if not parsed.diagnostics:
        with suppress(OSError, RecursionError):
            pickled = pickle.dumps(key) + pickle.dumps(parsed)
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            draft = slot.with_suffix(f".{os.getpid()}")
            draft.write_bytes(pickled)
            draft.replace(slot)
    return parsed
