"""The paths that one sandbox may read and write. Commands and file tools are held to the same rules."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from .credentials import OPEN_IN_AGENT_DIR, credential_paths, credentials_of, service_sockets
from .policy import Policy

SHARED_MEMORY = "/dev/shm"
# In a person's own folder, what is written here would later run unconfined.
_PROTECTED = (".git/config", ".git/hooks", ".pi")


@dataclass(frozen=True, slots=True)
class Rules:
    """In each table, the longest path that contains a file decides. Paths are strings, which compare quickly."""

    read: dict[str, bool]
    write: dict[str, bool]
    sockets: list[str]  # to keep out of reach
    network: bool

    @classmethod
    def of(cls, policy: Policy, temp: Path, agent_dir: Path) -> Rules:
        tree = policy.tree
        secret = list(credential_paths(agent_dir))
        if tree:
            secret += credentials_of(tree.origin)
        hidden, backstop = _resolved(secret), _resolved(tree.hidden if tree else ())
        writable, opened = list(map(str, policy.writable)), list(map(str, policy.read))
        if policy.wider:  # a callee may name `~/.ssh` within the `~` that it was given, where that is hidden
            wider = cls.of(policy.wider, temp, agent_dir)
            root = tree and os.path.realpath(tree.root)
            writable = [path for path in writable if wider.may_write(path) or path == root]
            opened = list(filter(wider.may_read, opened))
        writable += [str(temp), *([os.path.realpath(tree.cache)] if tree else [])]
        readable = _resolved([*(agent_dir / name for name in OPEN_IN_AGENT_DIR), *(tree.readable if tree else ())])
        protected = [str(policy.folder / name) for name in _PROTECTED] if policy.folder and not tree else []
        write = {"/": False} | dict.fromkeys([*hidden, *protected], False) | dict.fromkeys(writable, True)
        read = (
            {"/": True, "/dev": False, SHARED_MEMORY: True}
            | dict.fromkeys(backstop, False)
            | dict.fromkeys(readable, True)
        )
        read |= dict.fromkeys(hidden, False) | dict.fromkeys([*opened, *writable], True)
        sockets = [path for path in _resolved(service_sockets()) if not _verdict(write, path)]
        return cls(read, write, sockets, policy.network)

    @property
    def has_shared_memory(self) -> bool:
        """Whether commands may write where semaphores are kept. Not if that would open a home or a checkout there."""
        return not any(path.startswith(f"{SHARED_MEMORY}/") for path in self.read)

    def may_read(self, path: str) -> bool:
        return _verdict(self.read, path)

    def may_write(self, path: str) -> bool:
        return _verdict(self.write, path)


def _verdict(table: dict[str, bool], path: str) -> bool:
    if sys.platform == "darwin":  # which has a second name for each path, and mostly ignores case
        table = {name.casefold(): verdict for name, verdict in table.items()}
        path = path.casefold().removeprefix("/system/volumes/data") or "/"
    while path not in table:
        path = os.path.dirname(path)
    return table[path]


def _resolved(paths: Iterable[Path | str]) -> list[str]:
    """Those that exist, without links."""
    return [os.path.realpath(path) for path in paths if os.access(path, os.F_OK)]
