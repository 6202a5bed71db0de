"""Reading a file, and naming it in a result."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from theta_bridge.pi import PiError
from theta_bridge.pi.paths import in_nodes_words
from theta_bridge.pi.tools import ToolCall, open_for_tool

from .labels import Snapshot


def header(name: str, file: Snapshot) -> str:
    return f"@file {name}#{file.tag}"


def read(path: Path, call: ToolCall) -> bytes:
    with open_for_tool(path, "rb", call.sandbox) as file:
        return file.read()


def is_editable(path: Path) -> bool:
    return os.path.isfile(path) and os.access(path, os.W_OK)


def name_of(path: Path, cwd: Path) -> str:
    name = str(path.relative_to(cwd) if path.is_relative_to(cwd) else path)
    if "\n" in name or "\r" in name:
        raise PiError(f"Cannot use hashline tools on {name!r}: the path holds a line break.")
    return f"./{name}" if name == "~" or name.startswith("~/") else name


def decode(data: bytes, name: str) -> Snapshot:
    try:
        return Snapshot.of(data)
    except UnicodeDecodeError:
        raise PiError(f"Cannot use hashline tools on {name}: the file is not valid UTF-8.") from None


@contextmanager
def system_errors(action: str, path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise PiError(in_nodes_words(error, action, path)) from None
