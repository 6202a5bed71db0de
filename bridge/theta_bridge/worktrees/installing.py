"""A tree gets copies of the person's dependencies. Those that the run's commits have added are installed on top."""

from __future__ import annotations

import posixpath
import re
import tomllib
from collections.abc import Sequence
from pathlib import Path

from .git import Change, Git
from .protecting import json_object

# Words for `env`, by lock file. None of them changes a tracked file.
_NODE_INSTALLS = {
    "pnpm-lock.yaml": ["CI=true", "pnpm", "install", "--frozen-lockfile"],
    "yarn.lock": ["yarn", "install", "--frozen-lockfile"],
    "bun.lock": ["bun", "install", "--frozen-lockfile"],
    "package-lock.json": ["npm", "install", "--no-save", "--no-audit", "--no-fund"],
}
_REQUIREMENTS = re.compile(r"(.*/)?([^/]*requirements[^/]*|requirements/[^/]*)\.txt")


async def commands(git: Git, old: str, new: str, root: Path, brought: Sequence[str]) -> list[tuple[Path, list[str]]]:
    """The installs that the commits from `old` to `new` call for in a tree, each with its folder."""
    folders = [root / name for name in brought]
    node = [folder.parent for folder in folders if folder.name == "node_modules"]
    venvs = [folder for folder in folders if (folder / "pyvenv.cfg").exists()]
    if old == new or not (node or venvs):
        return []
    stale: set[Path] = set()
    added: dict[Path, list[str]] = {}
    for change in await git.changes(old, new, "*package*.json", "*lock*", "*pyproject.toml", "*requirements*"):
        path, name = root / change.path, posixpath.basename(change.path)
        if name in _NODE_INSTALLS or (name == "package.json" and await _changes_packages(git, change)):
            around = [folder for folder in node if path.is_relative_to(folder)]
            stale.update([folder for folder in around if _lock_file_in(folder)][-1:] or around[:1])
        elif name == "pyproject.toml" or _REQUIREMENTS.fullmatch(change.path):
            before, after = [
                _requirements(name, await git.text(each)) for each in (change.old_object, change.new_object)
            ]
            for venv in (venv for venv in venvs if path.is_relative_to(venv.parent)):
                added.setdefault(venv, []).extend(each for each in after if each not in before)
    installs = [(folder, _NODE_INSTALLS[_lock_file_in(folder) or "package-lock.json"]) for folder in sorted(stale)]
    return installs + [(venv.parent, [*_pip_of(venv), "--", *wanted]) for venv, wanted in added.items() if wanted]


def _lock_file_in(folder: Path) -> str | None:
    return next((name for name in _NODE_INSTALLS if (folder / name).exists()), None)


async def _changes_packages(git: Git, change: Change) -> bool:
    old, new = [json_object(await git.text(each)) for each in (change.old_object, change.new_object)]
    return any(old.get(key) != new.get(key) for key in {*old, *new} if key.lower().endswith("dependencies"))


def _requirements(name: str, text: str) -> list[str]:
    if name != "pyproject.toml":
        lines = (re.sub(r"(^|\s)(#|--).*|\\$", "", line).strip() for line in text.splitlines())
        return [line for line in lines if line and not line.startswith("-")]
    try:
        file = tomllib.loads(text)
        project = file.get("project", {})
        groups = {**project.get("optional-dependencies", {}), **file.get("dependency-groups", {})}
        lists = [project.get("dependencies", []), *groups.values()]
        return [each for listed in lists for each in listed if isinstance(each, str)]
    except (ValueError, TypeError, AttributeError):  # the check will say what is wrong with the file
        return []


def _pip_of(venv: Path) -> list[str]:
    python = str(venv / "bin/python")
    if any(venv.glob("lib/*/site-packages/pip")):
        return [python, "-m", "pip", "install", "--quiet"]
    return ["uv", "pip", "install", "--quiet", "--python", python]
