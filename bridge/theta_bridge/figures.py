"""Durations and spending, as every display words them."""

from __future__ import annotations

from theta_interp.budget import Usage
from theta_interp.diagnostics import count


def duration(seconds: float, *, is_precise: bool = False) -> str:
    """A time such as `3m05s`. A clock that is ticking shows whole seconds, and so is not `is_precise`."""
    if is_precise and seconds < 60:
        return f"{seconds * 1000:.0f}ms" if seconds < 1 else f"{seconds:.1f}s"
    minutes, seconds = divmod(int(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}h{minutes:02}m" if hours else f"{minutes}m{seconds:02}s" if minutes else f"{seconds}s"


def spending(usage: Usage, seconds: float | None = None) -> str:
    tokens = f"{usage.tokens:,}" if usage.tokens < 10_000 else f"{usage.tokens / 1000:,.0f}k"
    spent = f"{count(usage.requests, 'request')} · {tokens} tokens · ${usage.cost:.2f}"
    return spent if seconds is None else f"{duration(seconds)} · {spent}"
