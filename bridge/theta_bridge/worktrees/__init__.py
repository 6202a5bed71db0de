"""Git worktrees for a run, and their gated merge. It is given a way to run commands: local.py or gated.py.

docs/worktrees.md has the rules.
"""

from .git import Process, Runner, TreeError
from .lifecycle import Leftover, Trees

__all__ = ["Leftover", "Process", "Runner", "TreeError", "Trees"]
