"""What a process in a tree may reach, and the variables that point it at the tree's code."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

PYTHON_PATH = ".git/theta/python"  # in a tree: the folder of its `sitecustomize.py`
_NEVER_MOVED = ("HOME", "PWD", "OLDPWD", "TMPDIR", "XDG_", "GIT_", "PI_", "THETA_", "_")  # names start so


@dataclass(frozen=True, slots=True)
class Access:
    """A confined process may write `root` alone."""

    root: Path
    origin: Path  # the person's checkout
    readable: tuple[Path, ...] = ()  # even inside a hidden folder
    hidden: tuple[Path, ...] = ()

    @property
    def cache(self) -> Path:
        """For the caches of package managers and compilers. It is deleted with the tree."""
        return Path(f"{self.root}.cache")

    def variables(self) -> dict[str, str]:
        """The variables to set. A path into the checkout, as an active venv puts in PATH, leads to the copy."""
        moved = {}
        for name, text in os.environ.items():
            if str(self.origin) in text and not name.startswith(_NEVER_MOVED):
                moved[name] = os.pathsep.join(map(self._in_tree, text.split(os.pathsep)))
        moved = {name: text for name, text in moved.items() if text != os.environ[name]}
        python_path = moved.get("PYTHONPATH", os.environ.get("PYTHONPATH"))
        moved["PYTHONPATH"] = os.pathsep.join(filter(None, [str(self.root / PYTHON_PATH), python_path]))
        return moved

    def _in_tree(self, path: str) -> str:
        if not Path(path).is_relative_to(self.origin):
            return path
        copy = self.root / Path(path).relative_to(self.origin)
        return str(copy) if copy.exists() else path
