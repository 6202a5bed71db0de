"""A policy in force: its temporary folder, its processes, and its guard on the files that tools open."""

from __future__ import annotations

import errno
import os
import re
import stat
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, Literal, Self
from weakref import WeakValueDictionary

import anyio

from theta_interp.diagnostics import listing

from . import processes, seatbelt
from .caches import cache_variables, cargo_settings
from .policy import Policy, SandboxError, real
from .processes import Process, Streams, Supervisor
from .supervisor.folders import remove_folder

if TYPE_CHECKING:
    from .rules import Rules  # this and credentials.py load at first use, so that a run with no sandbox starts sooner

DENIED = re.compile(rb"Permission denied|Read-only file system|Operation not permitted|EACCES|EROFS")  # in output
_RUN_COMMANDS = ("bash", "exec")
_NO_SANDBOX = (
    "commands cannot be confined here, since this system has neither Landlock (Linux 5.19 or later) nor Seatbelt "
    "(macOS). To run them unconfined, add this line to the frontmatter: sandbox: false"
)
_ids = count(1)
_by_id: WeakValueDictionary[int, Sandbox] = WeakValueDictionary()


class Sandbox:
    """A sandbox that costs nothing until it is used. With a policy that is waived, it confines nothing."""

    def __init__(self, policy: Policy, agent_dir: Path) -> None:
        self.policy = policy
        self.id = next(_ids)
        self._agent_dir = agent_dir
        self._supervisor: Supervisor | None = None
        self._is_closed = False
        _by_id[self.id] = self

    @staticmethod
    def with_id(id_: int | None) -> Sandbox | None:
        if id_ is not None and id_ not in _by_id:
            raise SandboxError("the sandbox of this call has ended")
        return None if id_ is None else _by_id[id_]

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        """Ends all its processes, and deletes its temporary folder."""
        self._is_closed = True
        with anyio.CancelScope(shield=True):
            if self._supervisor:
                await self._supervisor.end()
            if "temp" in vars(self):
                await anyio.to_thread.run_sync(remove_folder, str(self.temp))

    @property
    def confines(self) -> bool:
        return not self.policy.is_waived

    @cached_property
    def temp(self) -> Path:
        from tempfile import mkdtemp

        return real(mkdtemp(prefix="theta-"))

    @cached_property
    def rules(self) -> Rules:
        from .rules import Rules

        return Rules.of(self.policy, self.temp, self._agent_dir)

    def refusal(self, tools: Iterable[str]) -> str | None:
        """Why a call with these tools cannot work in this sandbox, if it cannot."""
        runs_commands = any(name in _RUN_COMMANDS for name in tools)
        return _NO_SANDBOX if self.confines and runs_commands and not is_available() else None

    def environment(self, usual: Mapping[str, str]) -> dict[str, str]:
        """The variables of a process in this sandbox, given those that it would have outside."""
        variables = {**usual, **(self.policy.tree.variables() if self.policy.tree else {})}
        if not self.confines:
            return variables
        from .credentials import without_secret_variables

        return without_secret_variables(variables, self.policy.env, self._agent_dir) | self._own_variables

    async def spawn(self, argv: Sequence[str], cwd: Path, env: Mapping[str, str], streams: Streams) -> Process:
        """Starts a process with exactly these variables. Raises `SandboxError`, and `OSError` if it cannot start."""
        if not self.confines:
            return await processes.spawn(argv, cwd, env, streams)
        if self._is_closed:
            raise SandboxError("the sandbox of this call has ended")
        if not is_available():
            raise SandboxError(_NO_SANDBOX)
        if self._supervisor and not self._supervisor.is_alive:  # a command has killed it
            ended, self._supervisor = self._supervisor, None
            self._cleaned_settings.clear()  # one may have been made a link to a secret
            await ended.end()
        self._supervisor = self._supervisor or self._start()
        prefix = seatbelt.prefix_of(self.rules) if sys.platform == "darwin" else []
        return await self._supervisor.spawn([*prefix, *argv], cwd, env, streams)

    def check(self, path: Path, is_write: bool) -> Path:
        """Gives the path without links. Raises `SandboxError` if a tool may not read it, or write it."""
        target = real(path)
        if not self.confines:
            return target
        if is_write and not self.rules.may_write(str(target)):
            raise SandboxError(f"{path} cannot be written from this sandbox. {self.advice(target)}")
        if is_write and ".git" in map(str.lower, target.parts) and not is_available():
            raise SandboxError(f"{path} cannot be written, since git runs unconfined on this system")
        # Tools run in Pi's process and ours, to which /proc shows the keys.
        if not self.rules.may_read(str(target)) or target.is_relative_to("/proc"):
            raise SandboxError(f"{path} cannot be read from this sandbox. {self.advice(target)}")
        return target

    def check_links(self, folder: Path, names: Sequence[str]) -> None:
        """Raises `SandboxError` if an agent may have linked one of these files, in a folder or above, to a secret.

        Pi and other agents read such files for their instructions, and can read more than the sandbox allows.
        """
        for path in (each / name for each in (folder, *folder.parents) for name in names):
            if self.confines and path.is_symlink() and self.rules.may_write(str(real(path.parent))):
                try:
                    self.check(path, is_write=False)
                except SandboxError:
                    raise SandboxError(f"{path} is a link to a file that the sandbox hides; remove it") from None

    def open(self, path: Path, mode: Literal["rb", "r+b", "wb"]) -> BinaryIO:
        """Opens a file for a tool, and with "wb" makes its folders. Raises `SandboxError` and `OSError`.

        No link is followed after the check, so a process cannot swap one in.
        """
        *folders, name = self.check(path, is_write=mode != "rb").parts
        flags = {"rb": os.O_RDONLY, "r+b": os.O_RDWR, "wb": os.O_WRONLY | os.O_CREAT | os.O_TRUNC}[mode]
        to_pass = getattr(os, "O_PATH", os.O_RDONLY) | os.O_DIRECTORY | os.O_NOFOLLOW
        parent = os.open("/", to_pass)
        try:
            for folder in folders[1:]:
                if mode == "wb":
                    with suppress(FileExistsError):
                        os.mkdir(folder, dir_fd=parent)
                child = os.open(folder, to_pass, dir_fd=parent)
                os.close(parent)
                parent = child
            opened = os.open(name, flags | os.O_NOFOLLOW | os.O_NONBLOCK, 0o666, dir_fd=parent)
        finally:
            os.close(parent)
        kind = os.fstat(opened).st_mode
        if not stat.S_ISREG(kind):
            os.close(opened)
            number = errno.EISDIR if stat.S_ISDIR(kind) else errno.EINVAL
            raise OSError(number, os.strerror(number))
        return open(opened, mode)

    def advice(self, wanted: Path | None = None) -> str:
        """Tells a model where it may work, and which file to use in place of one in the checkout."""
        places = listing([*map(str, self.policy.writable), f"{self.temp} ($TMPDIR)"]).replace("`", "")
        text = f"You may write only in {places}, and credentials are hidden."
        tree = self.policy.tree
        if tree and wanted and wanted.is_relative_to(real(tree.origin)):
            text += f" Your own copy of that path is {tree.root / wanted.relative_to(real(tree.origin))}."
        return text if self.policy.network else f"{text} The network is off."

    @property
    def _cache(self) -> Path:
        return real(self.policy.tree.cache) if self.policy.tree else self.temp / ".cache"

    @cached_property
    def _own_variables(self) -> dict[str, str]:
        """The variables that name this sandbox's caches, and its copies of the person's settings."""
        variables = cache_variables(self._cache, self.temp, os.environ, self.policy.network)
        variables |= {name: copy for name, copy in self._cleaned_settings.values() if name not in os.environ}
        with (
            suppress(OSError, SandboxError),
            self.open(cargo_settings(), "rb") as settings,
            self.open(self._cache / "cargo/config.toml", "wb") as copy,
        ):
            copy.write(settings.read())
        return variables

    @cached_property
    def _cleaned_settings(self) -> dict[str, tuple[str, str]]:
        """For each hidden file of settings, the variable that can name another, and a copy without the secret."""
        from .credentials import cleaned_settings

        copies = {}
        for original, variable, text in cleaned_settings():
            if not self.rules.may_read(str(real(original))):
                copies[str(real(original))] = variable, str(self.temp / original.name)
                with self.open(self.temp / original.name, "wb") as copy:
                    copy.write(text.encode())
        return copies

    def _start(self) -> Supervisor:
        for path in self.policy.writable:
            if real(path) != path:
                raise SandboxError(f"{path} has become a link, so the sandbox cannot allow it")
        for path in self.policy.write:
            if not os.path.exists(path):  # the system can allow only what is there
                (path.parent if path.suffix else path).mkdir(parents=True, exist_ok=True)
                path.touch()
        if self.policy.tree:
            self._cache.mkdir(exist_ok=True)
        if sys.platform == "darwin":
            return processes.supervisor().fork(self.temp, None)
        from . import landlock

        rules = self.rules
        terms = {"write": rules.write, "sockets": rules.sockets, "network": rules.network, "abi": landlock.version()}
        terms["stand_ins"] = stand_ins = {original: copy for original, (_, copy) in self._cleaned_settings.items()}
        terms["shared_memory"] = str(self.temp) if rules.has_shared_memory else None
        with landlock.empty_ruleset() as ruleset:
            supervisor = processes.supervisor().fork(self.temp, (terms, ruleset.fileno()))
            # While it starts, since it applies them only at the first request.
            landlock.add_rules(ruleset, rules, stand_ins.values())
        return supervisor


def is_available() -> bool:
    """Whether this system can confine a command."""
    if sys.platform == "darwin":
        return os.path.exists(seatbelt.PROGRAM)
    from . import landlock

    return landlock.version() > 0
