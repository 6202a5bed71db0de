"""Git in one folder. Only exit statuses and formats meant for programs are read, since its prose may be translated."""

from __future__ import annotations

import codecs
import os
import re
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from theta_interp.diagnostics import listing
from theta_interp.effects.tools import Output

from .access import Access

# For commits that only hold work, and never reach a target. They must succeed where git has no identity.
OWN_IDENTITY = ("-c", "user.name=Theta", "-c", "user.email=theta@localhost")
# A hook may run files that an agent wrote, so only a tree's own commit runs any. Quoted paths survive any encoding.
_SETTINGS = {"core.hooksPath": os.devnull, "core.quotePath": "true"}
_MOST_OUTPUT, _MOST_NAMED = 50_000, 10
_HASH = re.compile(r"[0-9a-f]{40,64}")
_FROM_THE_TOP = ("-c", "status.relativePaths=false")
SUBMODULE_MODE, LINK_MODE = "160000", "120000"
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
    is_programs: bool = False  # whether it runs the project's code, as `setup`, `check` and hooks do
    timeout: float | None = None  # seconds


# Raises `TreeError` if the process cannot start, and `TimeoutError`, with the `Output` so far, when its time is up.
Runner = Callable[[Process], Awaitable[Output]]


@dataclass(slots=True)
class Status:
    head: str = ""
    ref: str = "HEAD"  # the branch's full name, unless the checkout is detached
    changed: list[str] = field(default_factory=list)  # in any way, untracked files too
    unmerged: list[str] = field(default_factory=list)
    repositories: list[str] = field(default_factory=list)  # changed submodules, and new repositories within this one


@dataclass(frozen=True, slots=True)
class Change:
    """A line of git's raw diff. The mode of a file that is not there is all zeros."""

    old_mode: str
    new_mode: str
    old_object: str
    new_object: str
    kind: str  # "A" for added, "D" for deleted, and so on
    path: str

    @classmethod
    def of(cls, line: str) -> Change:
        fields, _, path = line.removeprefix(":").partition("\t")
        old_mode, new_mode, old_object, new_object, kind = fields.split()
        return cls(old_mode, new_mode, old_object, new_object, kind, unquoted(path))


@dataclass(frozen=True, slots=True)
class Git:
    run: Runner
    folder: Path
    env: Mapping[str, str] = field(default_factory=dict)
    access: Access | None = None  # if the folder is in a tree

    def within(self, subfolder: str) -> Git:
        return replace(self, folder=self.folder / subfolder)

    async def attempt(self, *words: str, stdin: str = "", is_shown: bool = True, runs_hooks: bool = False) -> Output:
        env = self.env if runs_hooks else {**without_hooks(), **self.env}
        return await self.run(Process(["git", *words], self.folder, stdin, env, is_shown, self.access))

    async def do(self, *words: str, stdin: str = "") -> str:
        """Runs a command that must succeed. Its output is for showing, and not for parsing."""
        done = await self.attempt(*words, stdin=stdin)
        if done.code:
            raise self._failure(words, f":\n{text_of(done)}")
        return done.stdout

    async def read(self, *words: str, stdin: str = "") -> str:
        done = await self.attempt(*words, stdin=stdin, is_shown=False)
        if done.code:
            await self.do(*words, stdin=stdin)  # for a reason that may be shown
            raise self._failure(words, "; try again")
        return done.stdout

    async def read_hash(self, *words: str, stdin: str = "") -> str:
        return self._hash(await self.read(*words, stdin=stdin))

    async def lines(self, *words: str, stdin: str = "") -> list[str]:
        *lines, rest = (await self.read(*words, stdin=stdin)).split("\n")
        if rest:
            raise self.garbled()
        return lines

    async def paths(self, *words: str) -> list[str]:
        """The paths that a command lists, one a line. Bytes that are not UTF-8 are kept, as `os.fsdecode` does."""
        return [unquoted(line) for line in await self.lines(*words)]

    async def changes(self, old: str, new: str, *pathspecs: str) -> list[Change]:
        """The files that differ between two commits."""
        return [Change.of(line) for line in await self.lines("diff-tree", "-r", old, new, "--", *pathspecs)]

    async def staged(self, commit: str) -> list[Change]:
        """The files that differ between a commit and the index."""
        return [Change.of(line) for line in await self.lines("diff-index", "--cached", commit, "--")]

    async def text(self, blob: str) -> str:
        """The text of one side of a `Change`."""
        return (await self.read("cat-file", "blob", blob)).removeprefix("\ufeff") if blob.strip("0") else ""

    async def lacking(self, objects: Iterable[str]) -> set[str]:
        """Those of the objects that the repository does not have."""
        asked = "".join(f"{each}\n" for each in objects)
        lines = await self.lines("cat-file", "--batch-check", stdin=asked) if asked else []
        return {line.partition(" ")[0] for line in lines if line.endswith(" missing")}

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
        lines = await self.lines("--no-optional-locks", *_FROM_THE_TOP, "status", "--porcelain=v2", *options)
        if not lines or not lines[0].startswith("# branch.oid "):
            raise self.garbled()
        status = Status(lines[0].rpartition(" ")[2])
        for line in lines:
            if line.startswith("# branch.head ") and not line.endswith(" (detached)"):
                status.ref = f"refs/heads/{line.removeprefix('# branch.head ')}"
            elif line[:1] in _FIELDS_BEFORE_PATH:
                *fields, written = line.split(" ", _FIELDS_BEFORE_PATH[line[0]])
                path = unquoted(written)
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


def without_hooks() -> dict[str, str]:
    """Our settings for git as variables, after any that the environment gives in the same way."""
    first = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
    variables = {"GIT_CONFIG_COUNT": str(first + len(_SETTINGS))}
    for number, (key, value) in enumerate(_SETTINGS.items(), first):
        variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return variables


def unquoted(path: str) -> str:
    """A path that git has printed. It puts an unusual one in quotes, with the escapes of C."""
    if not path.startswith('"'):
        return path
    return os.fsdecode(codecs.decode(path[1:-1], "unicode_escape").encode("latin-1"))


def as_input(paths: Iterable[str]) -> str:
    """Paths for git's stdin, one a line."""
    return "".join(f"{quoted(path)}\n" for path in paths)


def quoted(path: str) -> str:
    escaped = re.sub(rb'[^ -~]|["\\]', lambda found: b"\\%03o" % found[0][0], os.fsencode(path))
    return f'"{escaped.decode()}"'


def printable(path: str) -> str:
    """A path as text that can be stored and shown, even if it is not UTF-8."""
    return os.fsencode(path).decode(errors="replace")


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
    paths = [printable(path) for path in paths]
    if len(paths) <= _MOST_NAMED:
        return listing(paths)
    return f"{', '.join(f'`{path}`' for path in paths[:_MOST_NAMED])} and {len(paths) - _MOST_NAMED} more"
