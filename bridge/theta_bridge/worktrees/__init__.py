"""Git worktrees for a run, and their gated merge. It is given a way to run commands: local.py or gated.py.

docs/worktrees.md has the rules.
"""

from .access import Access
from .git import Process, Runner, TreeError
from .lifecycle import Leftover, Trees
from .records import access_at

__all__ = ["Access", "Leftover", "Process", "Runner", "TreeError", "Trees", "access_at"]
