"""Stand-ins for what differs from one machine or day to the next."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..check.model import Module
from ..effects import Request
from ..effects.tools import Sleep
from ..effects.trees import TREES_FOLDER
from ..packages import agent_dir
from ..source import real_path
from ..values import Json

PROJECT, HOME, TREES = "/<project>", "/<home>", "/<trees>"
_FIRST_MOMENT = 946_684_800_000  # the start of 2000


class Paths:
    """Replaces whole paths, and the starts of longer ones, in all the text of a JSON value."""

    def __init__(self, replacements: Mapping[str, str]) -> None:
        self._replacements = {old: new for old, new in replacements.items() if old != "/"}
        choices = "|".join(map(re.escape, sorted(self._replacements, key=len, reverse=True))) or "(?!)"
        self._pattern = re.compile(rf"(?<![\w.>-])(?:{choices})(?![\w-]|\.\w)")

    @classmethod
    def of_sources(cls, module: Module) -> Paths:
        """Some errors name a theta by its whole path."""
        paths = (each.path for each in module.reachable(invokes=True))
        return cls({str(path): f"/<thetas>/{os.path.relpath(path, module.path.parent)}" for path in paths})

    @classmethod
    def hiding(cls, project: Path) -> Paths:
        return cls({str(Path.home()): HOME, str(project): PROJECT, str(real_path(agent_dir() / TREES_FOLDER)): TREES})

    @classmethod
    def revealing(cls, project: Path) -> Paths:
        return cls({HOME: str(Path.home()), PROJECT: str(project)})

    def __call__(self, value: Json) -> Json:
        if isinstance(value, str):
            return self._pattern.sub(lambda found: self._replacements[found[0]], value)
        if isinstance(value, dict):
            return {key: self(item) for key, item in value.items()}
        return [self(item) for item in value] if isinstance(value, list) else value


class Clock:
    """It gains a second each time that it is read, so that a loop which waits for a deadline ends."""

    def __init__(self) -> None:
        self._now = _FIRST_MOMENT

    def read(self) -> int:
        self._now += 1000
        return self._now - 1000

    def see(self, request: Request[Any]) -> None:
        if isinstance(request, Sleep):
            self._now += int(request.ms)
