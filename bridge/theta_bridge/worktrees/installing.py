"""A tree gets copies of the person's dependencies. They are then brought in line with the run's commits."""

from __future__ import annotations

import posixpath
import re
import tomllib
from collections.abc import Iterator, Sequence
from importlib import metadata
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
_OTHER_MANIFESTS = ("setup.py", "setup.cfg", "Pipfile")  # any word in them may name a dependency
_NAME = re.compile(r"([\w.-]*) *(?:\[(.*?)\])?")  # at the start of a requirement, with its extras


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
    return installs + [(venv.parent, pip(venv, "install", wanted)) for venv, wanted in added.items() if wanted]


async def removals(git: Git, old: str, new: str, root: Path, brought: Sequence[str]) -> dict[Path, list[str]]:
    """The Python packages that the commits no longer declare and that nothing else needs, by virtual environment.

    Node's package managers see to that as they install.
    """
    venvs = [root / name for name in brought if (root / name / "pyvenv.cfg").exists()]
    dropped = set[str]()
    for change in await git.changes(old, new, "*pyproject.toml", "*requirements*") if venvs and old != new else ():
        before, after = [
            _declared(change.path, await git.text(each)) for each in (change.old_object, change.new_object)
        ]
        dropped |= {*map(_name_of, before)} - {*map(_name_of, after)}
    if not dropped:
        return {}
    declared = []
    for path in await git.paths("ls-tree", "-r", "--name-only", new):
        if posixpath.basename(path) in _OTHER_MANIFESTS:
            declared += re.findall(r"[\w.-]+(?:\[.*?\])?", await git.text(f"{new}:{path}"))
        elif path.endswith("pyproject.toml") or _REQUIREMENTS.fullmatch(path):
            declared += _declared(path, await git.text(f"{new}:{path}"))
    return {venv: names for venv in venvs if (names := _unneeded(venv, root, dropped, declared))}


def _unneeded(venv: Path, root: Path, dropped: set[str], declared: list[str]) -> list[str]:
    """The project's own packages have no say, since what they need was noted when the person installed them."""
    found = metadata.distributions(path=[*map(str, venv.glob("lib/*/site-packages"))])
    others = (each for each in found if root.as_uri() not in (each.read_text("direct_url.json") or ""))
    needs = {_name_of(each.name or ""): each.requires or [] for each in others}
    wanted = [*declared, "pip", *needs.keys() - dropped]
    for requirement in wanted:  # it grows
        extras = {_name_of(extra) for extra in _NAME.findall(requirement)[0][1].split(",")}
        for need in needs.get(_name_of(requirement), []):
            extra = re.search(r"extra *== *.([\w.-]+)", need)
            if need not in wanted and (not extra or _name_of(extra[1]) in extras):
                wanted.append(need)
    return sorted(needs.keys() - map(_name_of, wanted))


def _name_of(requirement: str) -> str:
    return re.sub(r"[-_.]+", "-", _NAME.findall(requirement.strip())[0][0]).lower()


def _declared(path: str, text: str) -> list[str]:
    """The requirements of a manifest, and the names in the tables that Poetry, uv, PDM and Hatch have for them."""
    if posixpath.basename(path) != "pyproject.toml":
        return _requirements(path, text) if _REQUIREMENTS.fullmatch(path) else []
    try:
        return [*_requirements("pyproject.toml", text), *_listed(tomllib.loads(text).get("tool"), False)]
    except ValueError:
        return []


def _listed(value: object, is_within: bool) -> Iterator[str]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from [key] * is_within
            yield from _listed(inner, is_within or key.endswith("dependencies"))
    elif isinstance(value, list) and is_within:
        yield from (each for each in value if isinstance(each, str))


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


def pip(venv: Path, verb: str, requirements: list[str]) -> list[str]:
    python = str(venv / "bin/python")
    if any(venv.glob("lib/*/site-packages/pip")):
        return [python, "-m", "pip", verb, "--quiet", *["--yes"] * (verb == "uninstall"), "--", *requirements]
    return ["uv", "pip", verb, "--quiet", "--python", python, "--", *requirements]
