"""Finds the commits that a remote call has left outside its folder's files: on other branches, and in stashes."""

from __future__ import annotations

import re
from pathlib import Path

from ..worktrees.git import Git
from .transfer import HASH

_MOST_REF_BYTES = 10 << 20


async def side_branches(git: Git, first_head: str | None) -> dict[str, str]:
    """The last commit of each, by name. `git` must reach the objects of the folder's own `.git`."""
    tips = _tips_in(git.folder / ".git")
    head = tips.pop("HEAD")
    head = tips.get(head.removeprefix("ref: refs/heads/"), head)
    known = [commit for commit in (head, first_head or "") if HASH.fullmatch(commit)]
    return {
        name: tip
        for name, tip in sorted(tips.items())
        if HASH.fullmatch(tip) and await git.read("rev-list", "-1", "--ignore-missing", tip, "--not", *known)
    }


def _tips_in(git_folder: Path) -> dict[str, str]:
    """What HEAD, each branch and each stash points to. Git is not asked, as it would read the config beside them."""

    def text_of(path: Path) -> str:
        return path.read_text(errors="replace") if path.is_file() and path.stat().st_size < _MOST_REF_BYTES else ""

    packed = re.findall(r"^(\w+) refs/heads/(.+)", text_of(git_folder / "packed-refs"), re.MULTILINE)
    tips = {name: tip for tip, name in packed}
    for path in git_folder.glob("refs/heads/**/*"):
        tips[path.relative_to(git_folder / "refs/heads").as_posix()] = text_of(path).strip()
    stashes = re.findall(r"^\w+ (\w+) ", text_of(git_folder / "logs/refs/stash"), re.MULTILINE)
    tips |= {f"stash-{number}": tip for number, tip in enumerate(reversed(stashes))}
    return tips | {"HEAD": text_of(git_folder / "HEAD").strip()}
