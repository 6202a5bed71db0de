"""What each code means, with a wrong and a right example. Each module of codes has a YAML file of its name here.

An example is the text of `main.theta`, or a mapping from file names to texts; the name "" marks what is no file.
`beside` holds the files that both examples share. A `main.theta` that shows no frontmatter has `mode: prompt`.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, Literal

import yaml

Files = dict[str, str]
MAIN = "main.theta"


@dataclass(frozen=True, slots=True)
class Explanation:
    topic: str
    about: str
    wrong: Files
    right: Files
    beside: Files = field(default_factory=dict)
    added: bool = False  # pi-theta has no such code
    found_by: Literal["checking", "pi", "running"] = "checking"
    wrong_encoding: str = "utf-8"


@cache
def explanations() -> dict[str, Explanation]:
    """By the code's full name."""
    return {
        f"theta/{name}": Explanation(path.stem, **entry | {key: _files(entry[key]) for key in ("wrong", "right")})
        for path in sorted(Path(__file__).parent.glob("*.yaml"))
        for name, entry in yaml.load(path.read_text("utf-8"), yaml.CSafeLoader).items()
    }


def _files(example: Any) -> Files:
    return {MAIN: example} if isinstance(example, str) else dict(example)
