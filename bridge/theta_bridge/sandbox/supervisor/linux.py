"""The calls by which a process confines itself on Linux. Python 3.11 has none of them.

Landlock does the work. Where the system allows namespaces, read-only mounts also stop what Landlock does not see,
such as `chmod`, and a sandbox with no network gets a loopback of its own. Elsewhere seccomp.py stands in for them.
"""

from __future__ import annotations

import ctypes
import errno
import fcntl
import os
import select
import socket
import struct
from _thread import start_new_thread
from contextlib import suppress
from functools import cache

from . import seccomp
from .libc import call

TYPE_CHECKING = False  # `typing` would add a third to the supervisor's start
if TYPE_CHECKING:
    from typing import TypedDict

    class Terms(TypedDict):
        write: dict[str, bool]
        sockets: list[str]
        stand_ins: dict[str, str]  # files to put in the place of hidden ones, for a tool that heeds no variable
        network: bool
        abi: int
        shared_memory: str | None  # a folder to put in the place of /dev/shm


_SET_DUMPABLE, _SET_NAME, _SET_CHILD_SUBREAPER, _SET_NO_NEW_PRIVS = 4, 15, 36, 38
_NEW_MOUNTS, _NEW_USER, _NEW_NETWORK = 0x20000, 0x10000000, 0x40000000
_BIND, _RECURSIVE, _SLAVE = 0x1000, 0x4000, 0x80000
_MOUNT_SETATTR, _LANDLOCK_RESTRICT_SELF = 442, 446  # the same on every architecture
# What root keeps: CHOWN, DAC_OVERRIDE, FOWNER, FSETID, KILL, SETGID, SETUID and NET_BIND_SERVICE. With others it
# could undo the mounts, or read another process's keys.
_KEPT_CAPABILITIES = sum(1 << number for number in (0, 1, 3, 4, 5, 6, 7, 10))
_ABI_WITH_TRUNCATE = 3


def adopt_orphans() -> None:
    call("prctl", _SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    call("prctl", _SET_NAME, b"theta-commands", 0, 0, 0)


def children() -> list[int]:
    found, own = [], os.getpid()
    for name in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError, IndexError), open(f"/proc/{name}/stat", "rb", buffering=0) as stat:
            if int(stat.read(1024).rpartition(b")")[2].split()[1]) == own:
                found.append(int(name))
    return found


@cache
def has_namespaces() -> bool:
    """Tries them in a child, since a failure halfway, as on Ubuntu 24.04, cannot be undone."""
    pid = os.fork()
    if pid == 0:
        try:
            _isolate(
                {
                    "write": {"/": False},
                    "sockets": [],
                    "stand_ins": {},
                    "network": False,
                    "abi": 0,
                    "shared_memory": None,
                }
            )
            os._exit(0)
        finally:
            os._exit(1)
    return os.waitpid(pid, 0)[1] == 0


def confine(terms: Terms, ruleset: int, may_isolate: bool, requests: socket.socket, parent: socket.socket) -> None:
    """Confines this process and all that it starts, for good. The `parent` has to `assist`. Raises `OSError`."""
    if may_isolate:
        _isolate(terms)
    elif terms["abi"] < _ABI_WITH_TRUNCATE:
        raise OSError(errno.ENOTSUP, "any file could be emptied")
    call("prctl", _SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    call("prctl", _SET_DUMPABLE, 0, 0, 0, 0)  # our memory has the variables of earlier commands
    if not may_isolate:
        seccomp.hand_over_changes(parent)
        if not terms["network"]:
            seccomp.refuse_internet_sockets()
    parent.close()
    _drop_capabilities()
    select.select([requests], [], [])  # the ruleset is complete when the first request comes
    call("syscall", _LANDLOCK_RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)


def assist(terms: Terms, confined: socket.socket) -> None:
    """Makes, in a thread, the calls that a confined child hands over."""
    shared = ["/dev/pts", *(["/dev/shm"] if terms["shared_memory"] else [])]
    start_new_thread(seccomp.make_changes, (confined, terms["write"] | dict.fromkeys(shared, True)))


def _isolate(terms: Terms) -> None:
    wanted = _NEW_MOUNTS | (0 if terms["network"] else _NEW_NETWORK)
    try:
        call("unshare", wanted)
    except PermissionError:
        user, group = os.geteuid(), os.getegid()
        if user == 0:
            raise  # in a namespace of its own, root would lose the use of other users' files
        call("unshare", wanted | _NEW_USER)
        for name, text in (("setgroups", "deny"), ("uid_map", f"{user} {user} 1"), ("gid_map", f"{group} {group} 1")):
            with open(f"/proc/self/{name}", "wb", buffering=0) as file:
                file.write(text.encode())
    call("mount", None, b"/", None, _RECURSIVE | _SLAVE, None)
    mounted: dict[str, bool] = {}
    for path, may_write in sorted(terms["write"].items()):  # a folder comes before what it holds
        around = [verdict for other, verdict in mounted.items() if path.startswith(f"{other.rstrip('/')}/")]
        if os.path.exists(path) and around[-1:] != [may_write]:
            mounted[path] = may_write
    for path, may_write in mounted.items():
        if path != "/":
            _bind(path, path)
        _set_read_only(path, not may_write)
    if terms["shared_memory"] and os.path.isdir("/dev/shm"):
        _bind(terms["shared_memory"], "/dev/shm")
    for path in terms["sockets"]:
        _bind(os.devnull, path)
    for path, stand_in in terms["stand_ins"].items():
        with suppress(OSError):  # the file then stays hidden
            _bind(stand_in, path)
    if not terms["network"]:
        with socket.socket() as any_socket:
            fcntl.ioctl(any_socket, 0x8914, struct.pack("16sH22x", b"lo", 1))  # SIOCSIFFLAGS, IFF_UP


def _bind(source: str, target: str) -> None:
    call("mount", os.fsencode(source), os.fsencode(target), None, _BIND | _RECURSIVE, None)


def _set_read_only(path: str, is_read_only: bool) -> None:
    change = struct.pack("4Q", is_read_only, not is_read_only, 0, 0)  # MOUNT_ATTR_RDONLY, to set or to clear
    try:
        call("syscall", _MOUNT_SETATTR, -100, os.fsencode(path), 0x8000, change, len(change))  # AT_FDCWD, AT_RECURSIVE
    except PermissionError:
        if is_read_only:
            raise
        with suppress(PermissionError):  # a mount that was read-only before stays so
            call("syscall", _MOUNT_SETATTR, -100, os.fsencode(path), 0, change, len(change))


def _drop_capabilities() -> None:
    header, sets = ctypes.create_string_buffer(struct.pack("Ii", 0x20080522, 0)), ctypes.create_string_buffer(24)
    call("capget", header, sets)
    kept = struct.unpack("6I", sets.raw)[1] & _KEPT_CAPABILITIES if os.geteuid() == 0 else 0
    call("capset", header, struct.pack("6I", kept, kept, 0, 0, 0, 0))
