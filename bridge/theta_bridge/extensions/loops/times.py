"""Times and durations as people write and read them. All are milliseconds, as in the state file."""

from __future__ import annotations

import re
import time
from datetime import UTC, datetime

SECOND = 1000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
DURATION = r"[0-9]+\s*[smhdSMHD]"
_UNITS = {"s": SECOND, "m": MINUTE, "h": HOUR, "d": DAY}


def now() -> int:
    return time.time_ns() // 1_000_000


def parse_duration(text: str) -> int | None:
    text = text.strip()
    return int(text[:-1]) * _UNITS[text[-1].lower()] if len(text) < 100 and re.fullmatch(DURATION, text) else None


def exactly(span: int) -> str:
    """A duration in the largest unit that loses nothing."""
    return next(f"{span // size}{unit}" for unit, size in reversed(_UNITS.items()) if span % size == 0 or unit == "s")


def roughly(span: float) -> str:
    """A duration in one rounded unit, as pi-loop-monitor words it."""
    for unit, limit in (("s", 60), ("m", 60), ("h", 24)):
        if (count := int(max(span, 0) / _UNITS[unit] + 0.5)) < limit:
            return f"{count}{unit}"
    return f"{int(span / DAY + 0.5)}d"


def iso(moment: int) -> str:
    return datetime.fromtimestamp(moment / SECOND, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
