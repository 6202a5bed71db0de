"""Asks each package manager whether its lock file is in step with the manifests that some work has changed."""

from __future__ import annotations

import posixpath
import shlex
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

from .git import Change, Git, printable

# Yarn 1 overlooks workspaces with `--frozen-lockfile`, so it has to write the file.
_YARN = (
    "if grep -q ^__metadata: yarn.lock; then yarn install --immutable --mode=skip-build; "
    "else yarn install --ignore-scripts --non-interactive; git diff --quiet yarn.lock; fi"
)
# By lock file: its manifest, a command that fails if the two are out of step, and the one that mends that.
_MANAGERS = {
    "package-lock.json": ("package.json", "npm ci --dry-run --ignore-scripts --no-audit --no-fund", "npm install"),
    "pnpm-lock.yaml": (
        "package.json",
        "CI=true pnpm install --frozen-lockfile --lockfile-only --ignore-scripts",
        "pnpm install --no-frozen-lockfile",
    ),
    "yarn.lock": ("package.json", _YARN, "yarn install"),
    "uv.lock": ("pyproject.toml", "uv lock --locked", "uv lock"),
}


class LockFile(NamedTuple):
    test: str  # for a shell at the top of the repository
    advice: str


async def touched_by(git: Git, commit: str, changes: Sequence[Change]) -> list[LockFile]:
    """The lock files of a commit that it changes, or that lie nearest above a manifest which it changes."""
    found = {}
    for name, (manifest, test, mend) in _MANAGERS.items():
        for change in (each for each in changes if posixpath.basename(each.path) in (name, manifest)):
            above = [str(folder / name) for folder in PurePosixPath(change.path).parents]
            tracked = await git.paths("--literal-pathspecs", "ls-tree", "--name-only", commit, "--", *above)
            if path := next((each for each in above if each in tracked), None):
                advice = f"The work puts `{printable(path)}` out of step with `{manifest}`. Run `{mend}` in its folder."
                found[path] = LockFile(f"cd ./{shlex.quote(posixpath.dirname(path))} && {test}", advice)
    return [*found.values()]
