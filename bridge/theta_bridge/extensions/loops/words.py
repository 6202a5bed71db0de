"""Small pieces of the messages."""

from __future__ import annotations

import os
import sys


def cut(text: str, length: int = 60) -> str:
    """The start of a text, on one line."""
    return " ".join(text.strip()[:length].splitlines())


def joined(*parts: object) -> str:
    """The parts that are not empty, with dots between them."""
    return " · ".join(str(part) for part in parts if part)


def figure(number: float) -> str:
    return f"{number:.15g}"


def debug(message: str) -> None:
    if os.environ.get("PI_LOOP_DEBUG"):
        print(f"[pi-loop-monitor] {message}", file=sys.stderr, flush=True)
