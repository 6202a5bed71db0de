"""What this package adds to Pi. Each extension stands on `pi/` alone, and none on another."""

from __future__ import annotations

import logging
from importlib import import_module

from ..pi import Pi
from .user import NotLoadedError, flags

__all__ = ["flags", "preload", "set_up_all"]

# People's own come before `theta`, whose checker must know their tools.
_BUILT_IN = ("hashline", "user", "loops", "theta")
_log = logging.getLogger(__name__)


async def set_up_all(pi: Pi) -> None:
    for name in _BUILT_IN:
        try:
            await import_module(f"{__name__}.{name}").setup(pi.for_extension(name))
        except NotLoadedError:  # nothing that starts work is set up without the person's guards
            break
        except Exception:
            pi.start.is_repeatable = False
            _log.exception("the %s extension did not start", name)
    pi.all_set_up.set()


def preload() -> None:
    """Imports what every session needs. Python does this while Pi is still starting."""
    for name in _BUILT_IN:
        import_module(f"{__name__}.{name}")
