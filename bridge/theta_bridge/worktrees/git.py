"""Git in one folder. Only exit statuses and formats meant for programs are read, since its prose may be translated."""

from __future__ import annotations

import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from theta_interp.diagnostics import listing
from theta_interp.effects.tools import Output

from .access import Access

# For commits that only hold work, and never reach a target. They must succeed where git has no identity.
OWN_IDENTITY = ("-c", "user.name=Theta", "-c", "user.email=theta@localhost")
_MOST_OUTPUT, _MOST_NAMED = 50_000, 10
_HASH = re.compile(r"[0-9a-f]{40,64}")
_FIELDS_BEFORE_PATH = {"1": 8, "u": 10, "?": 1}  # by the kind of a line of `git status --porcelain=v2`


class TreeError(Exception):
    """The message is for the person."""


@dataclass(frozen=True, slots=True)
class Process:
    words: str | Sequence[str]  # a line for a shell, or a program with its arguments
    cwd: Path
    stdin: str = ""
    env: Mapping[str, str] = field(default_factory=dict)
    is_shown: bool = True  # whether its output may reach a program or a person, and not only our parsing
    access: Access | None = None  # if it runs in a tree. Any other is git or cp in the person's repository.
    is_programs: bool = False  # whether the program gave the command, as `setup` or `check`


Runner = Callable[[Process], Awaitable[Output]]  # raises `TreeError` if the process cannot start


@dataclass(slots=True)
class Status:
    head: str = ""
    ref: str = "HEAD"  # the branch's full name, unless the checkout is detached
    changed: list[str] = field(default_factory=list)  # in any way, untracked files too
    unmerged: list[str] = field(default_factory=list)
    repositories: list[str] = field(default_factory=list)  # changed submodules, and new repositories within this one


@dataclass(frozen=True, slots=True)
class Git:
    run: Runner
    folder: Path
    env: Mapping[str, str] = field(default_factory=dict)

    async def attempt(self, *words: str, stdin: str = "", is_shown: bool = True) -> Output:
        return await self.run(Process(["git", *words], self.folder, stdin, self.env, is_shown))

    async def do(self, *words: str) -> str:
        """Gives what it has printed, which is for showing and not for parsing."""
        done = await self.attempt(*words)
        if done.code:
            raise self._failure(words, f":\n{text_of(done)}")
        return done.stdout

    async def read(self, *words: str) -> str:
        done = await self.attempt(*words, is_shown=False)
        if done.code:
            await self.do(*words)  # for a reason that may be shown
            raise self._failure(words, "; try again")
        return done.stdout

    async def read_hash(self, *words: str) -> str:
        return self._hash(await self.read(*words))

    async def resolve(self, name: str) -> str | None:
        """The commit that a name stands for."""
        words = ("rev-parse", "--quiet", "--verify", "--end-of-options", f"{name}^{{commit}}")
        done = await self.attempt(*words, is_shown=False)
        return None if done.code else self._hash(done.stdout)

    async def contains(self, commit: str, ancestor: str) -> bool:
        return not (await self.attempt("merge-base", "--is-ancestor", ancestor, commit, is_shown=False)).code

    async def has_identity(self) -> bool:
        return not (await self.attempt("var", "GIT_COMMITTER_IDENT", is_shown=False)).code

    async def names(self, *words: str) -> list[str]:
        """The paths that a command lists with `-z`."""
        *names, rest = (await self.read(*words)).split("\0")
        if rest:
            raise self.garbled()
        return names

    async def status(self) -> Status:
        options = ("--branch", "--no-ahead-behind", "--no-renames", "--untracked-files=all", "--ignore-submodules=none")
        lines = await self.names("--no-optional-locks", "status", "--porcelain=v2", "-z", *options)
        if not lines or not lines[0].startswith("# branch.oid "):
            raise self.garbled()
        status = Status(lines[0].rpartition(" ")[2])
        for line in lines:
            if line.startswith("# branch.head ") and not line.endswith(" (detached)"):
                status.ref = f"refs/heads/{line.removeprefix('# branch.head ')}"
            elif line[:1] in _FIELDS_BEFORE_PATH:
                *fields, path = line.split(" ", _FIELDS_BEFORE_PATH[line[0]])
                status.changed.append(path)
                if line[0] == "u":
                    status.unmerged.append(path)
                if path.endswith("/") or (line[0] != "?" and fields[2].startswith("S")):
                    status.repositories.append(path)
        return status

    async def snapshot(self, message: str, *parents: str) -> str:
        """A commit of the index, on no branch. Hooks do not run, so nothing can keep work from being saved."""
        return await self.commit_tree(await self.read_hash("write-tree"), message, *parents)

    async def commit_tree(self, tree: str, message: str, *parents: str) -> str:
        options = [word for parent in dict.fromkeys(parents) for word in ("-p", parent)]
        return await self.read_hash(*OWN_IDENTITY, "commit-tree", "--no-gpg-sign", *options, "-m", message, tree)

    def garbled(self) -> TreeError:
        return TreeError(f"git's output in {self.folder} is not what was asked for; does an extension rewrite `git`?")

    def _failure(self, words: Sequence[str], ending: str) -> TreeError:
        return TreeError(without_credentials(f"`git {' '.join(words)}` failed in {self.folder}{ending}"))

    def _hash(self, output: str) -> str:
        if not _HASH.fullmatch(output.strip()):
            raise self.garbled()
        return output.strip()


def branch_name(run: str, name: str) -> str:
    """Not `theta/…`, which git could not make beside a branch called `theta`."""
    return f"theta-{run}/{name}"


def without_credentials(text: str) -> str:
    """Takes them out of each URL. The user's name stays where it is ssh's, and cannot be a token."""
    text = re.sub(r"\b(ssh://[^/:@\s]*):[^/\s]*@", r"\1@", text)
    return re.sub(r"\b((?:http|ftp)s?://)[^/\s]*@", r"\1", text)


def text_of(output: Output) -> str:
    """Both streams. Of a long text it is the end, where tools put their verdict."""
    text = "\n".join(stream.rstrip() for stream in (output.stdout, output.stderr) if stream.strip())
    return text if len(text) <= _MOST_OUTPUT else f"…{text[-_MOST_OUTPUT:]}"


def some_of(paths: Sequence[str]) -> str:
    if len(paths) <= _MOST_NAMED:
        return listing(paths)
    return f"{', '.join(f'`{path}`' for path in paths[:_MOST_NAMED])} and {len(paths) - _MOST_NAMED} more"
