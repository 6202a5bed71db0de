"""What a run could have read, so that it is used again only while all of that is as it was.

The journal tells. A run that only asked a model has read Pi's settings, and perhaps its context files. One that called
`read` has read that file too. One that ran a command may have read any file of the project, and the environment.
A server's changes cannot be seen, so a run that has called on one expires when its eval is complete.
"""

from __future__ import annotations

import os
import re
import shutil
import threading
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from itertools import filterfalse
from pathlib import Path

import msgspec

from theta_interp.effects import REQUESTS
from theta_interp.effects.agents import NewAgent
from theta_interp.effects.request import READ_ONLY_TOOLS
from theta_interp.effects.tools import Folder
from theta_interp.effects.trees import TREES_FOLDER
from theta_interp.effects.turns import Turn, calls_in
from theta_interp.journal.reading import Journal, read
from theta_interp.journal.writer import JournalError
from theta_interp.packages import agent_dir, read_manifest
from theta_interp.secrets import texts_in
from theta_interp.source import real_path, short_path
from theta_interp.values import Json

from ..atomic import write_whole
from .files import Project, changed_at, digest_of
from .store import RunFolder, digest
from .thetas import Theta

_PROJECT, _ENVIRONMENT = "a file of the project", "the environment"
OUTSIDE = "a server"
_LOCAL_TOOLS = ("write", "edit", "bash", *REQUESTS)
_NAMES_A_SERVER = re.compile(
    r"\w://|\b(?:localhost|127\.0\.0\.1|curl|wget|gh|glab|ssh|scp|rsync|nc|psql|mysql|redis-cli|mongosh|docker|kubectl"
    r"|aws|gcloud|az|git\s+(?:fetch|pull|clone|ls-remote))\b"
)
_SETTINGS = ("settings.json", "models.json", "mcp.json", "extensions")
_CONTEXT = ("SYSTEM.md", "APPEND_SYSTEM.md", "skills")
_CONTEXT_OF_ANY_FOLDER = ("AGENTS.override.md", "AGENTS.md", "AGENTS.MD", "CLAUDE.md", "CLAUDE.MD", ".agents/skills")
# Settings that only shape the terminal, and those that choose the model, which a variant's key has.
_IDLE_SETTINGS = re.compile(
    r"theme.*|lastChangelogVersion|collapseChangelog|quietStartup|hideThinkingBlock|tuiMode|fullscreen.*|terminal"
    r"|editorPaddingX|externalEditor|defaultModel|defaultProvider|enabledModels"
)
# Variables that differ from one terminal or login to the next.
_IDLE_VARIABLES = re.compile(
    r"_|(?:OLD)?PWD|SHLVL|COLUMNS|LINES|DISPLAY|STY|WINDOW.*|.*COLOR.*|.*(?:_PID|_TTY|_SOCK|_SOCKET|_PANE|SESSION.*)"
    r"|(?:TERM|TMUX|SSH_|XDG_VTNR|XAUTH|DBUS_|GNOME_|KONSOLE_|KITTY_|ITERM_|WEZTERM_|ALACRITTY_|GHOSTTY_|ZELLIJ|VSCODE_|WT_"
    r"|WSL_|XPC_|__CF|STARSHIP_|ATUIN_|DIRENV_|INVOCATION_ID|JOURNAL_STREAM|PYTEST_CURRENT_TEST).*"
)
_LIBRARY_PATHS = ("PYTHONPATH", "NODE_PATH", "RUBYLIB", "PERL5LIB", "CLASSPATH")
_PATH_LIKE = re.compile(r"[\w~@+./-]*[./][\w@+./-]+")
_PROGRAM_LIKE = re.compile(r"\w[\w.+-]*")
_MOST_SEARCHED = 4000  # characters of an argument, for the names of files


class _Record(msgspec.Struct):
    """A run's `inputs.json`."""

    since: float  # when the run began, or last went on
    digests: dict[str, str] = {}
    is_final: bool = False  # until then, `digests` has what any run might read, and none of the files that this one has
    has_expired: bool = False  # it has called on a server, and its eval is complete
    version: int = 1


class Inputs:
    """The inputs of one theta's runs. Any thread may use it."""

    def __init__(self, theta: Theta, home: Path, project: Project, flags: Sequence[str], keeps_expired: bool) -> None:
        """`home` is the theta's folder in the store, and `flags` are Pi's."""
        self._theta, self._home, self._project, self._keeps_expired = theta, home, project, keeps_expired
        self._lock, self._read = threading.Lock(), set[str]()
        folders = real_path(agent_dir()), Path.cwd() / ".pi"
        self._settings = [str(folder / name) for folder in folders for name in _SETTINGS]
        self._settings += [str(real_path(Path(flag))) for flag in flags if os.path.isfile(flag)]
        self._context = [str(folder / name) for folder in folders for name in _CONTEXT]
        self._context += _context_in(folders[0], Path.home(), Path.cwd(), *Path.cwd().parents)
        self._trees = [home.parent, real_path(home.parent), real_path(agent_dir() / TREES_FOLDER)]
        # These are taken before any run, so that an edit during the eval counts against it.
        self._known = {name: self._digest_now(name) for name in (*self._settings, *self._context, _ENVIRONMENT)}
        self._known[OUTSIDE] = ""
        tools = (tool for module in theta.module.reachable(invokes=True) for tool in module.tools())
        if any(tool.kind != "theta" and _sees_project(tool.real_name) for tool in tools):
            self._digest(_PROJECT)
        self._at_start = dict(self._known)

    def begin(self, run: RunFolder) -> None:
        run.path.mkdir(mode=0o700, exist_ok=True)
        self._write(run, _Record(time.time(), self._at_start))

    def end(self, run: RunFolder) -> None:
        """Notes what the run has read, whether or not it has a result."""
        since, read_by_it = self._record(run).since, self._read_by(run)
        digests = {}
        self._read.update(read_by_it)
        for name in read_by_it:
            if name in self._known or name == _PROJECT:
                digests[name] = self._digest(name)
            else:  # a run that has commands may have written the file itself
                is_settled = _ENVIRONMENT in read_by_it or changed_at(Path(name)) <= since
                digests[name] = self._digest_now(name) if is_settled else "changed while it ran"
        self._write(run, _Record(since, digests, is_final=True))

    def change_for(self, run: RunFolder) -> str | None:
        """Something that has changed since the run read it, if there is any."""
        record = self._record(run)
        for name in record.digests if record.is_final else self._read_by(run):
            if name in record.digests:
                has_changed = record.digests[name] != self._digest(name)
            elif name == _PROJECT:
                has_changed = self._project.changed_at > record.since
            else:  # an upgrade rewrites the settings, so their time says nothing
                is_file = name not in (*self._settings, _ENVIRONMENT, OUTSIDE)
                has_changed = is_file and changed_at(Path(name)) > record.since
            if has_changed:
                name = self._project.changes.get(self._home, name) if name == _PROJECT else name
                return short_path(Path(name), Path.cwd())
        if self.has_expired(run):
            return OUTSIDE
        self._read.update(record.digests if record.is_final else ())
        if not record.is_final:
            self._write(run, record)
            self.end(run)
        return None

    def expire(self, run: RunFolder) -> None:
        """Notes that the run's eval is complete. If the run has called on a server, later evals make it again."""
        record = self._record(run)
        if OUTSIDE in record.digests and not record.has_expired:
            record.has_expired = True
            self._write(run, record)

    def has_expired(self, run: RunFolder) -> bool:
        return not self._keeps_expired and self._record(run).has_expired

    def may_have_read(self, paths: Collection[str]) -> bool:
        """Whether any run of this eval could have read one of these files of the project."""
        return _PROJECT in self._read or not self._read.isdisjoint(paths)

    def _read_by(self, run: RunFolder) -> dict[str, None]:
        with suppress(JournalError):
            if path := run.journal():
                with read(path, is_ours=True) as journal:
                    return dict.fromkeys(self._read_in(journal))
        return {}

    def _read_in(self, journal: Journal) -> Iterator[str]:
        steps = [step for step in journal.root.walk() if step.place and step.traits]
        cwd = Path(journal.run.cwd)
        elsewhere = {step.request.path for step in steps if step.kind == Folder.kind}
        elsewhere |= {step.request.cwd or "." for step in steps if step.kind == NewAgent.kind}
        folders = list({cwd, *(_resolved(path, cwd) for path in elsewhere)})
        yield from self._settings
        for step in steps:
            if step.kind == NewAgent.kind:
                continue
            request = step.request
            calls: list[tuple[str | None, Json]] = [] if isinstance(request, Turn) else [request.call()]
            if isinstance(request, Turn):
                if request.context or self._theta.module.header.mode == "prompt":
                    yield from self._context
                    yield from _context_in(*filterfalse(self._is_in_tree, folders))
                calls += [("read", {"path": image}) for image in request.images]
                made = (call for message in step.messages() for call in calls_in(message))
                calls += [(request.tools.get(str(call.get("name"))), call.get("arguments")) for call in made]
            for tool, arguments in calls:
                if tool:  # what the run itself serves to a model has steps of its own
                    yield from self._read_by_tool(tool, arguments, folders)

    def _read_by_tool(self, tool: str, arguments: Json, folders: list[Path]) -> Iterator[str]:
        if tool in READ_ONLY_TOOLS:
            written = arguments.get("path") if isinstance(arguments, dict) else None
            paths = [_resolved(str(written or "."), folder) for folder in folders]
        elif _sees_project(tool):
            yield _ENVIRONMENT
            words = {word for text in texts_in(arguments) for word in _PATH_LIKE.findall(text[:_MOST_SEARCHED])}
            paths = [path for word in words for folder in folders if os.path.isfile(path := _resolved(word, folder))]
            paths += folders
            command = " ".join(texts_in(arguments.get("command") if isinstance(arguments, dict) else None))
            if tool not in _LOCAL_TOOLS or _NAMES_A_SERVER.search(command):
                yield OUTSIDE
            paths += _programs_in(command)
            libraries = (each for name in _LIBRARY_PATHS for each in os.environ.get(name, "").split(os.pathsep))
            paths += [_resolved(each, Path.cwd()) for each in libraries if each]
        else:
            return
        for path in paths:
            if self._is_in_tree(path) or (tool != "read" and self._project.covers(path)):
                yield _PROJECT
            elif not path.is_relative_to("/proc"):
                yield str(path)

    def _is_in_tree(self, path: Path) -> bool:
        """A tree is gone after its run, so the project that it was made of stands for it."""
        return any(map(path.is_relative_to, self._trees))

    def _digest(self, name: str) -> str:
        if name in self._known:
            return self._known[name]
        if name != _PROJECT:
            return self._digest_now(name)
        with self._lock:
            return self._known.setdefault(name, self._project.open(self._home))

    def _digest_now(self, name: str) -> str:
        path = Path(name)
        if name == _ENVIRONMENT:
            return digest({key: value for key, value in os.environ.items() if not _IDLE_VARIABLES.fullmatch(key)})
        if name in self._settings and path.name == "settings.json":
            return digest({key: each for key, each in read_manifest(path).items() if not _IDLE_SETTINGS.fullmatch(key)})
        if name in self._settings and path.name == "models.json" and (declared := read_manifest(path)):
            return digest(_entries_for(self._theta.chosen_model, declared))
        return digest_of(path)

    def _record(self, run: RunFolder) -> _Record:
        """An earlier release kept none. The files' times then tell what has changed."""
        with suppress(OSError, msgspec.DecodeError):
            return msgspec.json.decode(run.inputs.read_bytes(), type=_Record)
        with suppress(JournalError):
            if path := run.journal():
                with read(path, is_ours=True) as journal:
                    return _Record(journal.run.time)
        return _Record(0)

    def _write(self, run: RunFolder, record: _Record) -> None:
        write_whole(run.inputs, msgspec.json.encode(record))


def _sees_project(tool: str) -> bool:
    """Whether a tool may read files that its arguments do not name."""
    own = REQUESTS.get(tool)
    return tool != "read" and (own is None or own.changes_world or tool == "worktree")


def _programs_in(command: str) -> list[Path]:
    """The programs on the PATH that a command names."""
    words = set(_PROGRAM_LIKE.findall(command[:_MOST_SEARCHED]))
    return [Path(os.path.abspath(program)) for program in map(shutil.which, words) if program]


def _context_in(*folders: Path) -> list[str]:
    return [str(folder / name) for folder in folders for name in _CONTEXT_OF_ANY_FOLDER]


def _resolved(written: str, folder: Path) -> Path:
    """Links stay as they are, so that one which comes to lead elsewhere is noticed."""
    return Path(os.path.normpath(folder / os.path.expanduser(written.removeprefix("@").replace("\0", ""))))


def _entries_for(model: str | None, declared: Json) -> Json:
    """The part of models.json that describes a variant's only model, so that adding another costs it no run."""
    provider, _, name = (model or "").partition("/")
    with suppress(LookupError, TypeError, AttributeError):
        entry = declared["providers"][provider]
        return entry | {"apiKey": None, "models": [each for each in entry.get("models", ()) if each["id"] == name]}
    return None if model else declared
