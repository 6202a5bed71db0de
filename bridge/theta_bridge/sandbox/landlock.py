"""A sandbox's rules as a Landlock ruleset. https://docs.kernel.org/userspace-api/landlock.html describes the rights."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from glob import glob

from landlockpy import AccessFS, AccessNet, Ruleset, Scope, abi_version

from .rules import SHARED_MEMORY, Rules

_OLDEST_ABI = 2  # the first refuses to move a file to another folder, which package managers do
_READ = AccessFS.READ_FILE | AccessFS.EXECUTE
_WRITE = ~(_READ | AccessFS.MAKE_BLOCK | AccessFS.MAKE_CHAR)
_OF_FILES = _READ | AccessFS.WRITE_FILE | AccessFS.TRUNCATE | AccessFS.IOCTL_DEV | AccessFS.RESOLVE_UNIX
_DEVICES = ("null", "zero", "full", "random", "urandom", "tty", "ptmx", "pts", "dri", "nvidia*")
_NAME_SERVICES = ("/run/nscd", "/run/systemd/resolve", "/run/systemd/userdb")


@cache
def version() -> int:
    """The version of Landlock that this system has, or 0 if it has none that serves."""
    with suppress(OSError):  # a container may refuse the question
        if sys.platform == "linux" and abi_version() >= _OLDEST_ABI:
            return abi_version()
    return 0


def empty_ruleset() -> Ruleset:
    """A ruleset that allows no use of any file."""
    return Ruleset(handled_net=AccessNet.NONE, scoped=Scope.SIGNAL | Scope.ABSTRACT_UNIX_SOCKET)


def add_rules(ruleset: Ruleset, rules: Rules, stand_ins: Iterable[str]) -> None:
    """A file that is mounted in the place of another needs a rule of its own, so each of the `stand_ins` gets one."""

    def allow(paths: Iterable[str], rights: AccessFS) -> None:
        file_rights = rights & _OF_FILES
        for path in paths:
            with suppress(FileNotFoundError, PermissionError):
                ruleset.allow_path(path, rights if rights is not file_rights and os.path.isdir(path) else file_rights)

    allow(["/"], AccessFS.READ_DIR)
    allow([*_readable(rules), *stand_ins], _READ)
    allow([path for path, may_write in rules.write.items() if may_write], _WRITE)
    allow(_devices(), _READ | _WRITE)
    allow([SHARED_MEMORY] if rules.has_shared_memory else [], _READ | _WRITE)
    allow(_NAME_SERVICES, AccessFS.RESOLVE_UNIX)


@cache
def _devices() -> list[str]:
    return [path for name in _DEVICES for path in glob(f"/dev/{name}")]


def _readable(rules: Rules) -> Iterator[str]:
    """The largest parts that hold nothing hidden. Landlock can only allow, so a folder around a secret is split."""
    split = set()
    for path in (path for path, may_read in rules.read.items() if not may_read):
        while path != "/":
            path = os.path.dirname(path)
            split.add(path)
    yield from (path for path, may_read in rules.read.items() if may_read and path not in split)
    for folder in filter(rules.may_read, split):
        with suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                if entry.path not in split and entry.path not in rules.read and not entry.is_symlink():
                    yield entry.path
