"""The supervisor's loop."""

from __future__ import annotations

import errno
import marshal
import os
import select
import signal
import socket
import sys
from contextlib import suppress
from subprocess import Popen

from . import END, EXITED, FAILED, FORK, HEADER, LEAVE, REPLY, RUN, STARTED, UNCONFINED
from .folders import remove_folder

if sys.platform == "linux":
    from . import linux


class Supervisor:
    def __init__(self, channels: list[socket.socket], failure: int = 0) -> None:
        """With a `failure`, which is an errno, it refuses every command."""
        self._channels = {channel.fileno(): channel for channel in channels}
        self._failure = failure
        self._replies: dict[int, int] = {}  # by pid
        self._groups: set[int] = set()
        self._forks: set[int] = set()

    def serve(self) -> int | None:
        """Serves requests, and gives the last one's kind, or None if the parent has died."""
        woken, waking = os.pipe()
        os.set_blocking(waking, False)
        signal.set_wakeup_fd(waking, warn_on_full_buffer=False)
        # A handler, since children would inherit SIG_IGN. An agent's `pkill python` must not end its own sandbox.
        for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, lambda *_: None)
        while True:
            self._reap()
            for ready in select.select([woken, *self._channels], [], [])[0]:
                if ready == woken:
                    os.read(woken, 4096)
                    continue
                try:
                    header, descriptors, _, _ = socket.recv_fds(self._channels[ready], HEADER.size, 4)
                    kind, length = HEADER.unpack(header)
                    content = marshal.loads(_receive(self._channels[ready], length))
                except Exception:  # the parent has died, perhaps in the middle of a request
                    return None
                if kind == RUN:
                    self._run(*content, descriptors=descriptors)
                elif kind == FORK:
                    self._fork(*content, descriptors=descriptors)
                else:
                    return int(kind)

    def end_all(self) -> None:
        for group in self._groups:
            _kill(-group)
        for pid in self._forks:  # each ends by itself, once it has cleared up
            os.waitpid(pid, 0)
        # Each child that dies hands its own children to us.
        while sys.platform == "linux" and self._reap():
            killed = [pid for pid in linux.children() if _kill(pid)]
            if not killed:
                return
            for pid in killed:
                os.waitpid(pid, 0)

    def _run(self, argv: list[bytes], cwd: bytes, env: dict[bytes, bytes], *, descriptors: list[int]) -> None:
        replies, stdin, stdout, stderr = descriptors
        try:
            if self._failure:
                raise OSError(self._failure, "")
            child = Popen(argv, cwd=cwd, env=env, stdin=stdin, stdout=stdout, stderr=stderr, start_new_session=True)
        except (OSError, ValueError) as error:
            _reply(replies, UNCONFINED if self._failure else FAILED, getattr(error, "errno", errno.EINVAL))
            os.close(replies)
        else:
            child.returncode = 0  # or `Popen` would take the status that `_reap` waits for
            self._replies[child.pid] = replies
            self._groups.add(child.pid)
            _reply(replies, STARTED, child.pid)
        for stream in descriptors[1:]:
            os.close(stream)

    def _fork(self, temp: str, terms: linux.Terms | None, *, descriptors: list[int]) -> None:
        may_isolate = sys.platform == "linux" and linux.has_namespaces()
        with suppress(BlockingIOError):  # at the limit on processes, the parent finds the sockets closed
            pid = os.fork()
            if pid == 0:
                try:
                    _close_all_but(descriptors)
                    _supervise_sandbox(temp, terms, may_isolate, descriptors)
                finally:
                    os._exit(0)
            self._forks.add(pid)
        for descriptor in descriptors:
            os.close(descriptor)

    def _reap(self) -> bool:
        """Reports the children that have exited. Gives whether any is left."""
        self._groups = {group for group in self._groups if _kill(-group, 0)}  # a number may be given out again
        while True:
            try:
                pid, status = os.waitpid(-1, os.WNOHANG)
            except ChildProcessError:
                return False
            if pid == 0:
                return True
            self._forks.discard(pid)
            if not _kill(-pid, 0):
                self._groups.discard(pid)
            if pid in self._replies:
                replies = self._replies.pop(pid)
                _reply(replies, EXITED, os.waitstatus_to_exitcode(status))
                os.close(replies)


def _supervise_sandbox(temp: str, terms: linux.Terms | None, may_isolate: bool, descriptors: list[int]) -> None:
    # Low numbers, since `select` takes no others.
    requests, lifeline = (socket.socket(fileno=os.dup(descriptor)) for descriptor in descriptors[:2])
    for descriptor in descriptors[:2]:
        os.close(descriptor)
    channels, starter = [requests, lifeline], 0
    if sys.platform == "linux" and terms:
        linux.adopt_orphans()
        to_parent, to_starter = socket.socketpair()
        starter = os.fork()
        if starter == 0:
            lifeline.close()
            to_starter.close()
            failure = 0
            try:
                linux.confine(terms, descriptors[2], may_isolate, requests, to_parent)
            except OSError as error:
                failure = error.errno or errno.EPERM
            Supervisor([requests], failure).serve()
            return
        channels.pop(0).close()
        to_parent.close()
        if not may_isolate:
            linux.assist(terms, to_starter)
    supervisor = Supervisor(channels)
    last = supervisor.serve()
    with suppress(ChildProcessError):  # first, since that spares the search for others if there are none
        if starter and os.waitpid(starter, os.WNOHANG)[0] == 0 and _kill(starter):
            os.waitpid(starter, 0)
    supervisor.end_all()
    lifeline.close()
    if last != END:
        remove_folder(temp)


def _close_all_but(kept: list[int]) -> None:
    signal.set_wakeup_fd(-1)
    os.dup2(1, 0)  # /dev/null, in place of the first supervisor's socket
    os.dup2(1, 2)
    for descriptor in {int(name) for name in os.listdir("/dev/fd")} - {0, 1, 2, *kept}:
        with suppress(OSError):  # one is the listing's own
            os.close(descriptor)


def _receive(channel: socket.socket, length: int) -> bytes:
    data = b""
    while len(data) < length and (part := channel.recv(length - len(data))):
        data += part
    return data


def _reply(channel: int, kind: int, number: int) -> None:
    with suppress(OSError):  # the parent no longer waits
        os.write(channel, REPLY.pack(kind, number))


def _kill(pid: int, number: int = signal.SIGKILL) -> bool:
    try:
        os.kill(pid, number)
    except (ProcessLookupError, PermissionError):
        return False
    return True


def main() -> None:
    if sys.platform == "linux":
        linux.adopt_orphans()
    os.chdir("/")
    supervisor = Supervisor([socket.socket(fileno=0)])
    if supervisor.serve() != LEAVE:
        supervisor.end_all()
    os._exit(0)


main()
