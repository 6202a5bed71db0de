"""The message for an optional library that is not installed."""

from __future__ import annotations

import shlex
import sys


def missing_extra(feature: str, extra: str) -> str:
    """Names this Python, since the one that `pi install` has set up is not on the PATH."""
    command = f"{shlex.quote(sys.executable)} -m pip install 'pi-theta-py[{extra}]'"
    return f"{feature} needs the extra `{extra}`; install it with: {command}"
