"""Git worktrees for a run, and their gated merge. It is given a way to run commands: local.py or gated.py.

Start at lifecycle.py, which a run imports only once it has a tree. docs/worktrees.md has the rules.
"""

from .access import Access
from .git import Process, Runner, TreeError
from .records import access_at

__all__ = ["Access", "Process", "Runner", "TreeError", "access_at"]
