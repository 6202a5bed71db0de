"""Reserves the process's real stdin and stdout for the protocol."""

from __future__ import annotations

import os
import sys


def claim_stdio() -> tuple[int, int]:
    """Gives private descriptors for both. Other code then reads nothing, and what it prints goes to stderr."""
    reading, writing = os.dup(0), os.dup(1)
    with open(os.devnull) as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    return reading, writing
