"""What a call may reach, as plain data, and how that follows from its caller's policy and the `sandbox` setting."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Protocol

from ..rpc import RequestError

Setting = bool | Mapping[str, Any]  # the value of `sandbox` in a program


class SandboxError(RequestError):
    """A refusal by the sandbox, or its failure to start. The message is fit for a model and for a person."""


class Tree(Protocol):
    """The worktree that a folder lies in. worktrees/access.py describes the parts."""

    @property
    def root(self) -> Path: ...
    @property
    def origin(self) -> Path: ...
    @property
    def readable(self) -> tuple[Path, ...]: ...
    @property
    def hidden(self) -> tuple[Path, ...]: ...
    @property
    def cache(self) -> Path: ...
    def variables(self) -> dict[str, str]: ...


@dataclass(frozen=True, slots=True)
class Policy:
    """What one sandbox allows. Its paths are absolute, and have no links in them."""

    folder: Path | None = None  # the tree or folder that it may write
    write: tuple[Path, ...] = ()  # further paths
    read: tuple[Path, ...] = ()  # paths that would be hidden
    env: tuple[str, ...] = ()  # patterns for the names of secret variables that pass
    tools: tuple[str, ...] = ()  # patterns for the names of tools that run although they cannot be confined
    network: bool = True
    is_waived: bool = False  # by `sandbox: false`, which callees inherit
    tree: Tree | None = field(default=None, hash=False)
    wider: Policy | None = field(default=None, compare=False, repr=False)  # the one that this was narrowed from

    @property
    def writable(self) -> tuple[Path, ...]:
        return (self.folder, *self.write) if self.folder else self.write

    def allows_tool(self, name: str) -> bool:
        return self.is_waived or matches(name, self.tools)

    def widened(self, write: Sequence[Path] = (), read: Sequence[Path] = (), env: Sequence[str] = ()) -> Policy:
        """Adds what a program of ours needs for itself. No setting goes through here."""
        wider = self.wider and self.wider.widened(write, read, env)
        write, read = (*self.write, *map(real, write)), (*self.read, *map(real, read))
        return replace(self, write=write, read=read, env=(*self.env, *env), wider=wider)

    def as_setting(self) -> Setting:
        """The setting that asks for this policy on another machine."""
        if self.is_waived:
            return False
        paths = {"write": list(map(_from_home, self.write)), "read": list(map(_from_home, self.read))}
        return {**paths, "env": list(self.env), "tools": list(self.tools), "network": self.network}


def derive(
    caller: Policy | None,
    asked: Sequence[Setting],
    folder: Path,
    tree: Tree | None,
    *,
    base: Path | None = None,
    is_required: bool = False,
    may_widen: bool = True,
) -> Policy | None:
    """The policy of a call that works in `folder`, or None if nothing speaks of a sandbox.

    Each of the `asked` settings can only narrow what comes before it, and what it asks beyond that is left out.
    Relative paths start from `base`. If a sandbox `is_required`, `false` has no effect. A program that the model
    wrote has no right to `may_widen`: it gets the default, or less.
    """
    policy = caller and _inherited(caller, tree)
    for setting in asked:
        is_confined = policy is not None and not policy.is_waived
        if setting is False:
            if may_widen and not is_required and not is_confined:
                policy = Policy(is_waived=True, tree=tree)
            continue
        own = Policy(real(tree.root if tree else folder), tree=tree)
        options = {} if setting is True else setting
        if policy and is_confined:
            policy = _narrowed(policy, _with_options(replace(policy, folder=own.folder), options, base or folder))
        else:
            wanted = _with_options(own, options, base or folder)
            policy = wanted if may_widen else _narrowed(own, wanted)
    if policy is None and tree:
        return Policy(real(tree.root), tree=tree)
    return policy


def real(path: Path | str) -> Path:
    return Path(os.path.realpath(path))


def is_within(path: Path, folders: Iterable[Path]) -> bool:
    return any(path.is_relative_to(folder) for folder in folders)


def matches(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def _inherited(caller: Policy, tree: Tree | None) -> Policy:
    """The caller's policy, moved to the callee's tree if the caller may write the checkout that it was made from."""
    if caller.is_waived:
        return replace(caller, tree=tree)
    if tree and (is_within(real(tree.origin), caller.writable) or is_within(real(tree.root), caller.writable)):
        return replace(caller, folder=real(tree.root), tree=tree)
    return caller


def _with_options(policy: Policy, options: Mapping[str, Any], base: Path) -> Policy:
    changes = dict(options)
    for key in changes.keys() & {"write", "read"}:
        changes[key] = tuple(real(base / os.path.expanduser(path)) for path in changes[key])
    for key in changes.keys() & {"env", "tools"}:
        changes[key] = tuple(changes[key])
    return replace(policy, **changes)


def _narrowed(given: Policy, wanted: Policy) -> Policy:
    """What both policies allow."""
    may_move = wanted.folder is not None and is_within(wanted.folder, given.writable)
    return replace(
        given,
        folder=wanted.folder if may_move else given.folder,
        write=_common_paths(given.writable, wanted.write),
        read=_common_paths(given.read, wanted.read),
        env=_common_names(given.env, wanted.env),
        tools=_common_names(given.tools, wanted.tools),
        network=given.network and wanted.network,
        wider=given,
    )


def _common_paths(given: Sequence[Path], wanted: Sequence[Path]) -> tuple[Path, ...]:
    inner = [path for path in wanted if is_within(path, given)] + [path for path in given if is_within(path, wanted)]
    return tuple(dict.fromkeys(inner))


def _common_names(given: Sequence[str], wanted: Sequence[str]) -> tuple[str, ...]:
    inner = [name for name in wanted if matches(name, given)] + [name for name in given if matches(name, wanted)]
    return tuple(dict.fromkeys(inner))


def _from_home(path: Path) -> str:
    home = real(Path.home())
    return str("~" / path.relative_to(home)) if path.is_relative_to(home) else str(path)
