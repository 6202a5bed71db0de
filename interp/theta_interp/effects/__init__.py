"""All that a program can ask of the world: a request and an outcome for each, with its traits.

To add an effect, declare its request and put it in `AnyRequest`. The checker, the journal and tests then know it, and
the type checker names the host that has yet to perform it.
"""

from __future__ import annotations

from typing import Any, get_args

from .agents import NewAgent, Race
from .request import Fields, Outcome, Request
from .tools import (
    AskHuman,
    Compact,
    ContextUsage,
    Exec,
    Folder,
    Now,
    PiTool,
    Print,
    Progress,
    RunId,
    RunReport,
    SessionName,
    Sleep,
    Spent,
    TempDir,
    Timeout,
)
from .trees import Merge, Worktree
from .turns import Turn

__all__ = ["REQUESTS", "AnyRequest", "Fields", "Outcome", "Request"]

AnyRequest = (
    Turn | PiTool | Print | Progress | Exec | AskHuman | Compact | ContextUsage | SessionName
    | Now | Sleep | Spent | RunReport | RunId | TempDir | Folder | Worktree | Merge | NewAgent
)  # fmt: skip
REQUESTS: dict[str, type[Request[Any]]] = {request.kind: request for request in (*get_args(AnyRequest), Timeout, Race)}
