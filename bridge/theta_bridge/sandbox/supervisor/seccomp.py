"""Stops what Landlock does not see, where there are no namespaces to do it. See seccomp(2) and seccomp_unotify(2).

Landlock has no rule for a file's mode, owner or times, and a filter cannot read a path. So the filter hands those
calls to the sandbox's supervisor, which makes them itself if the file may be written.
"""

from __future__ import annotations

import ctypes
import errno
import os
import select
import socket
import struct
from contextlib import ExitStack, suppress

from .libc import call

_MACHINE = os.uname().machine
_COLUMN = int(_MACHINE == "aarch64")  # each number below is given for x86-64, and then for ARM
_ARCHITECTURE, _SECCOMP, _SOCKET = ((0xC000003E, 317, 41), (0xC00000B7, 277, 198))[_COLUMN]
_SET_ATTRIBUTES = (*((188, 189, 190, 197, 198, 199), (5, 6, 7, 14, 15, 16))[_COLUMN], 463, 466)  # setxattr and kin
_IO_URING_SETUP, _FIRST_OF_X32 = 425, 0x40000000
_CHANGES = {
    numbers[_COLUMN]: parameters.split()
    for numbers, parameters in {
        (90, 0): "path mode",  # chmod
        (91, 52): "fd mode",  # fchmod
        (268, 53): "fd path mode",  # fchmodat
        (452, 452): "fd path mode flags",  # fchmodat2
        (92, 0): "path owner group",  # chown
        (93, 55): "fd owner group",  # fchown
        (94, 0): "link owner group",  # lchown
        (260, 54): "fd path owner group flags",  # fchownat
        (132, 0): "path utimbuf",  # utime
        (235, 0): "path timeval",  # utimes
        (261, 0): "fd path timeval",  # futimesat
        (280, 88): "fd path timespec flags",  # utimensat
    }.items()
    if numbers[_COLUMN]
}
_LOAD, _IF_EQUAL, _IF_AT_LEAST, _GIVE = 0x20, 0x15, 0x35, 0x06
_ALLOW, _FAIL, _NOTIFY = 0x7FFF0000, 0x50000, 0x7FC00000
_SET_FILTER, _NEW_LISTENER, _WAIT_KILLABLE = 1, 8, 32
_RECEIVE, _SEND = 0xC0502100, 0xC0182101
_NOTICE = struct.Struct("QI4xi12x6Q")  # its id, the thread, the call's number and its arguments
_AT_FDCWD, _AT_SYMLINK_NOFOLLOW, _AT_EMPTY_PATH = -100, 0x100, 0x1000

_Step = tuple[int, int, int, int]  # an operation, how many steps to skip if it holds and if not, and its operand


def refuse_internet_sockets() -> None:
    """Filters this process's sockets. Landlock has no rule for UDP before its tenth version, nor for other kinds."""
    families = [*_case(socket.AF_UNIX, _ALLOW), *_case(socket.AF_NETLINK, _ALLOW)]
    steps = [(_LOAD, 0, 0, 16), *families, (_GIVE, 0, 0, _FAIL | errno.EACCES)]
    _install([(_IF_EQUAL, 0, len(steps), _SOCKET), *steps], 0)


def hand_over_changes(supervisor: socket.socket) -> None:
    """Sends this process's changes of modes, owners and times to `make_changes`, where the system allows that."""
    with suppress(OSError), open("/proc/sys/kernel/yama/ptrace_scope") as scope:
        if int(scope.read()) > 1:  # the supervisor could not read a call's arguments
            return
    steps = [step for number in _CHANGES for step in _case(number, _NOTIFY)]
    steps += (step for number in _SET_ATTRIBUTES for step in _case(number, _FAIL | errno.ENOTSUP))  # an ACL is a mode
    with suppress(OSError):  # a process can have only one listener, and a container may have taken that
        listener = _install(steps, _NEW_LISTENER | _WAIT_KILLABLE)
        socket.send_fds(supervisor, [b"."], [listener])
        os.close(listener)


def make_changes(confined: socket.socket, write: dict[str, bool]) -> None:
    """Serves the calls that `hand_over_changes` sends, until the sandbox has no process."""
    for listener in socket.recv_fds(confined, 1, 1)[1]:
        watch = select.poll()
        watch.register(listener, select.POLLIN)
        while watch.poll()[0][1] & select.POLLIN:
            with suppress(OSError):  # the caller has been interrupted
                notice = ctypes.create_string_buffer(_NOTICE.size)
                call("ioctl", listener, _RECEIVE, notice)
                id_, thread, number, *arguments = _NOTICE.unpack(notice.raw)
                failure = 0
                try:
                    _change(f"/proc/{thread}", dict(zip(_CHANGES[number], arguments, strict=False)), write)
                except (OSError, OverflowError, struct.error) as error:
                    failure = getattr(error, "errno", None) or errno.EFAULT
                call("ioctl", listener, _SEND, struct.pack("QqiI", id_, 0, -failure, 0))


def _change(caller: str, given: dict[str, int], write: dict[str, bool]) -> None:
    """Makes one call. The file is opened before it is judged, so the caller cannot swap it in between."""
    with ExitStack() as stack:

        def opened(path: str, flags: int) -> int:
            stack.callback(os.close, descriptor := os.open(path, flags))
            return descriptor

        memory = opened(f"{caller}/mem", os.O_RDONLY)
        fd, flags = ctypes.c_int(given.get("fd", _AT_FDCWD)).value, given.get("flags", 0)
        path, how = f"{caller}/cwd" if fd == _AT_FDCWD else f"{caller}/fd/{fd}", os.O_PATH
        if address := given.get("path") or given.get("link"):
            name = os.fsdecode(os.pread(memory, 4096, address).partition(b"\0")[0])
            if name or not flags & _AT_EMPTY_PATH:
                path = name and os.path.join(path, name)
                how |= os.O_NOFOLLOW if "link" in given or flags & _AT_SYMLINK_NOFOLLOW else 0
        for own, theirs in (("/proc/self/", ""), ("/proc/thread-self/", ""), ("/dev/fd/", "fd/")):
            path = f"{caller}/{theirs}{path[len(own) :]}" if path.startswith(own) else path
        file = f"/proc/self/fd/{opened(path, how)}"
        place = os.readlink(file)
        while place.startswith("/") and place not in write:  # a pipe or a socket has no path
            place = os.path.dirname(place)
        if not write.get(place, True):
            raise OSError(errno.EACCES, "")
        if "mode" in given:
            call("chmod", file.encode(), given["mode"])
        elif "owner" in given:
            call("chown", file.encode(), given["owner"], given["group"])
        else:
            call("utimensat", _AT_FDCWD, file.encode(), _times(memory, given), 0)


def _times(memory: int, given: dict[str, int]) -> bytes | None:
    """Gives a call's two times as `utimensat` takes them, or None for the present."""
    if address := given.get("utimbuf"):
        return struct.pack("q8xq8x", *struct.unpack("2q", os.pread(memory, 16, address)))
    if address := given.get("timeval") or given.get("timespec"):
        numbers, scale = struct.unpack("4q", os.pread(memory, 32, address)), 1000 if "timeval" in given else 1
        return struct.pack("4q", numbers[0], numbers[1] * scale, numbers[2], numbers[3] * scale)
    return None


def _case(number: int, verdict: int) -> list[_Step]:
    return [(_IF_EQUAL, 0, 1, number), (_GIVE, 0, 0, verdict)]


def _install(own_steps: list[_Step], flags: int) -> int:
    """Installs a filter whose steps start with the call's number loaded. Other ways to make calls are closed."""
    if _MACHINE not in ("x86_64", "aarch64"):
        raise OSError(errno.ENOTSUP, "no filter for this processor")
    unknown = (_GIVE, 0, 0, _FAIL | errno.ENOSYS)
    steps = [(_LOAD, 0, 0, 4), (_IF_EQUAL, 1, 0, _ARCHITECTURE), unknown, (_LOAD, 0, 0, 0)]
    steps += [(_IF_AT_LEAST, 1, 0, _FIRST_OF_X32), (_IF_EQUAL, 0, 1, _IO_URING_SETUP), unknown]
    steps += [*own_steps, (_GIVE, 0, 0, _ALLOW)]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    return call("syscall", _SECCOMP, _SET_FILTER, flags, struct.pack("HP", len(steps), ctypes.addressof(code)))
