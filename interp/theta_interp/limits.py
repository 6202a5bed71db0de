"""Every fixed limit of the language. docs/limits.md explains them to users."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

MAX_SOURCE_BYTES = 2 * 1024 * 1024
MAX_NESTING = 200  # brackets inside brackets, in code and in frontmatter
MAX_TREE_DEPTH = 1000  # the same with chains counted too: `a + b + …`, `else if`, `?:`
MAX_FILE_DEPTH = 200  # files reached through one another by `import`, `invoke` and `tools:`

MAX_CALL_DEPTH = 32
MAX_JSON_DEPTH = 64
MAX_ISSUES = 100  # listed for one invalid value
MAX_PARALLEL = 64
MAX_STRING_LENGTH = 2**27
MAX_ARRAY_LENGTH = 2**24
MAX_PATTERN_SECONDS = 10
MAX_LANE_DEPTH = 100  # `par for` inside `par for`, as recursion makes
MAX_LANES = 5000  # under way in one run; past that, a `par for` takes its items one at a time
MAX_NESTED_DEFERS = 6  # blocks with a `defer`, one inside another, in one function
DEFAULT_MEMORY_MB = 1024
CLEANUP_SECONDS = 10  # for `defer`, once the run is stopped

# Nested coroutines use the C stack, and overflow the usual 8 MB somewhere past 20,000 calls.
_PYTHON_FRAMES = 12_000


def allow_deep_recursion() -> None:
    """Makes room for walking the deepest tree that the limits allow, and for recursion in Theta code."""
    sys.setrecursionlimit(max(sys.getrecursionlimit(), _PYTHON_FRAMES))


@contextmanager
def collector_paused() -> Iterator[None]:
    """Pauses the garbage collector, for work that keeps all that it makes, such as a check."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
