"""The files that define a check. Where a commit changes them, the target's version of them has to pass as well."""

from __future__ import annotations

import json
import posixpath
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from .git import Change, Git, quoted
from .moves import Moves
from .records import Command

_MAKEFILES = ("GNUmakefile", "makefile", "Makefile")  # in the order in which make looks for them
_PACKAGE = "package.json"
_SHELLS = re.compile(r"(ba|da|z|k)?sh|source|\.")
_INTERPRETERS = re.compile(r"(python|pypy)[\d.]*|node|tsx|ts-node|deno|bun|ruby|perl|php|lua|Rscript|pwsh")
_NO_SCRIPT = {"-c", "-e", "-p", "--eval", "--test", "test"}  # an interpreter then gets code, or a list of tests
_PACKAGE_MANAGERS = ("npm", "pnpm", "yarn", "bun", "npm-run-all", "run-s", "run-p", "turbo", "lerna", "nx")
# Words that stand before the program that a command really runs.
_WRAPPERS = re.compile(
    r"env|exec|command|time|timeout|nice|xvfb-run|cross-env|if|then|else|do|while|!|\{|\w+=.*|[\d.]+[smh]?|-.*"
    r"|uv|uvx|poetry|pdm|hatch|pipenv|bundle|npx|coverage|run|\$\{?\w+\}?"
)
# The files that a test runner takes its orders from. Of a shared file, only the sections that match are its own.
_CONFIGS = {
    "pytest": ("pytest.ini", ".pytest.ini", "pytest.toml", "conftest.py", "pyproject.toml", "tox.ini", "setup.cfg"),
    "tox": ("tox.ini", "tox.toml", "pyproject.toml", "setup.cfg"),
    "nox": ("noxfile.py",),
    "just": ("justfile", "Justfile", ".justfile"),
    "task": ("Taskfile.yml", "Taskfile.yaml"),
    "rake": ("Rakefile",),
    "mocha": tuple(f".mocharc.{end}" for end in ("js", "cjs", "json", "yml", "yaml")),
    **{
        name: tuple(f"{name}.config.{end}" for end in ("js", "cjs", "mjs", "ts", "json")) for name in ("jest", "vitest")
    },
}
_SHARED_FILES = ("pyproject.toml", "setup.cfg", ".npmrc", "conftest.py")
_RUNNERS_SECTION = re.compile(
    r"^\[+(?:tool[.:])?(?:pytest|tox|testenv)\b.*?(?=^\[|\Z)"
    r"|^\s*(?:script-shell|node-options)\b[^\n]*"
    # In conftest.py: what chooses the tests or sets their outcome, up to the next statement. Fixtures are free.
    r"|(?:collect_ignore|def pytest_(?:ignore|collect|py|runtest|session|cmdline)).*?(?=^[\w@]|\Z)"
    r"|(?:pytest\.(?:skip|xfail|exit)|sys\.exit|os\._exit)\(",
    re.MULTILINE | re.DOTALL,
)


async def defining(
    git: Git, target: str, changes: Sequence[Change], command: Command, subfolder: str
) -> dict[str, str]:
    """The changed files that define the check, each with the mode and object that it has in the target's version."""
    definition = _Definition(git, target)
    await definition.follow(command if isinstance(command, str) else shlex.join(command), subfolder, is_given=True)
    return {change.path: entry for change in changes if (entry := await definition.entry_for(change))}


async def named(git: Git, target: str, commit: str, protect: Sequence[str], subfolder: str) -> dict[str, str]:
    """The changed files that `protect` names, in the form that `defining` gives."""
    changes = await git.changes(target, commit, *(_pathspec(subfolder, name) for name in protect))
    return {change.path: as_it_was(change) for change in changes}


async def with_dropped_tools(git: Git, entries: Mapping[str, str], changes: Sequence[Change]) -> dict[str, str]:
    """Each package.json of the entries that lacks `devDependencies` which the target's scripts may run, with them."""
    found = {}
    for change in (each for each in changes if each.path in entries and posixpath.basename(each.path) == _PACKAGE):
        mode, blob = entries[change.path].split()
        old, new = [json_object(await git.text(each)) for each in (change.old_object, blob)]
        tools, kept = old.get("devDependencies"), new.get("devDependencies", {})
        if isinstance(tools, dict) and isinstance(kept, dict) and tools.keys() - kept.keys():
            found[change.path] = await _package_entry(git, mode, new | {"devDependencies": tools | kept})
    return found


async def _package_entry(git: Git, mode: str, package: dict[str, object]) -> str:
    text = json.dumps(package, indent=2) + "\n"
    return f"{mode} {await git.read_hash('hash-object', '-w', '--stdin', stdin=text)}"


async def after_moves(git: Git, entries: Mapping[str, str], changes: Sequence[Change], moves: Moves) -> dict[str, str]:
    """The entries in the places to which the work has moved things, and with the new paths in their texts.

    Those that are then as the work has them are left out.
    """
    own = {change.path: change for change in changes}
    places = {path: moves.place_of(path) for path in entries}
    moves = moves.without([path for path, place in places.items() if path == place and own[path].kind == "D"])
    placed = {path: entry for path, entry in entries.items() if places[path] == path}
    placed |= {place: entries[path] for path, place in places.items() if place != path}
    for path, entry in [*placed.items()] if moves.goals else ():
        mode, blob = entry.split()
        ours = own.get(moves.goals.get(path, path))
        if ours and mode.startswith("100") and ours.new_mode.startswith("100"):
            old, new = await git.text(blob), await git.text(ours.new_object)
            text = moves.followed(old, new, posixpath.dirname(path))
            if text != old:
                blob = await git.read_hash("hash-object", "-w", "--stdin", stdin=text)
            placed[path] = f"{mode} {ours.new_object if text == new else blob}"
    as_they_are = {(change.path, f"{change.new_mode} {change.new_object}") for change in changes}
    return {path: entry for path, entry in placed.items() if (path, entry) not in as_they_are}


async def with_entries(git: Git, commit: str, target: str, entries: Mapping[str, str]) -> str:
    """A commit like `commit`, but with those modes and objects."""
    with TemporaryDirectory() as scratch:
        editing = replace(git, env={"GIT_INDEX_FILE": str(Path(scratch, "index"))})
        await editing.do("read-tree", commit)
        lines = "".join(f"{entry}\t{quoted(path)}\n" for path, entry in entries.items())
        await editing.do("update-index", "--add", "--replace", "--index-info", stdin=lines)
        return await editing.snapshot("With the target's check", target)


async def unmatched(git: Git, commit: str, protect: Sequence[str], subfolder: str) -> list[str]:
    """The names that match no file of a commit."""
    nothing = await git.read_hash("hash-object", "-t", "tree", "--stdin")
    return [name for name in protect if not await git.changes(nothing, commit, _pathspec(subfolder, name))]


def _pathspec(subfolder: str, name: str) -> str:
    return f":(top){_joined(subfolder, name)}"


def as_it_was(change: Change) -> str:
    return f"{change.old_mode} {change.old_object}"


class _Definition:
    """Follows a command through the target's makefiles, package scripts and shell scripts."""

    def __init__(self, git: Git, target: str) -> None:
        self._git, self._target = git, target
        self._files: set[str] = set()
        self._configs: set[str] = set()  # names of files, in any folder
        self._uses_scripts = False  # of package.json. In a workspace, those of every package count.
        self._followed: set[tuple[str, str]] = set()

    async def entry_for(self, change: Change) -> str | None:
        """The mode and object that the file has in the target's version of the check, if the change touches that."""
        name = posixpath.basename(change.path)
        if name == _PACKAGE and self._uses_scripts and change.kind == "M":
            old, new = [json_object(await self._git.text(each)) for each in (change.old_object, change.new_object)]
            if old.get("scripts") == new.get("scripts") or not old.get("scripts"):
                return None
            return await _package_entry(self._git, change.new_mode, new | {"scripts": old["scripts"]})
        if change.path not in self._files and name not in self._configs:
            return None
        if name in _SHARED_FILES:
            old_text, new_text = [await self._git.text(each) for each in (change.old_object, change.new_object)]
            if _runners_sections(old_text) == _runners_sections(new_text):
                return None
        return as_it_was(change)

    async def follow(self, script: str, folder: str, is_given: bool = False) -> None:
        """A test that a runner names is not protected, as honest work changes tests. One that `is_given` is."""
        if (script, folder) in self._followed:
            return
        self._followed.add((script, folder))
        for words in _commands_in(script):
            while len(words) > 1 and _WRAPPERS.fullmatch(posixpath.basename(words[0])):
                words = words[1:]
            if words[0] == "cd" and words[1:]:
                folder = _joined(folder, words[1])
            else:
                await self._follow_command(words[0], words[1:], folder, is_given)

    async def _follow_command(self, program: str, arguments: list[str], folder: str, is_given: bool) -> None:
        name = posixpath.basename(program)
        operands = [word for word in arguments if not word.startswith("-")]
        if "/" in program and await self._follow_script(_joined(folder, program)):
            return
        if name in ("make", "gmake"):
            await self._follow_make(arguments, folder)
        elif _SHELLS.fullmatch(name) and operands:
            if any(re.fullmatch(r"-\w*c", word) for word in arguments):
                await self.follow(operands[-1], folder, is_given)
            else:
                await self._follow_first_script(operands, folder)
        elif _INTERPRETERS.fullmatch(name) and is_given and not _NO_SCRIPT.intersection(arguments):
            if "-m" in arguments and (module := _option(arguments, "-m")):
                operands = [f"{module.replace('.', '/')}{end}" for end in (".py", "/__main__.py")]
                if module in (*_CONFIGS, "unittest"):  # a new file of that name would run instead
                    self._files |= {_joined(folder, each) for each in (*operands, f"{module}/__init__.py")}
            await self._follow_first_script(operands, folder)
        elif is_given and program.endswith(".py"):  # after `uv run` or `coverage run`
            await self._follow_script(_joined(folder, program))
        for runner in _CONFIGS.keys() & {name, *arguments}:
            self._configs.update(_CONFIGS[runner])
        if name in _PACKAGE_MANAGERS:
            await self._follow_package(arguments, folder, is_given)

    async def _follow_first_script(self, names: list[str], folder: str) -> None:
        """Those before it are the values of options, and those after it are its arguments."""
        for name in names:
            if await self._follow_script(_joined(folder, name)):
                return

    async def _follow_script(self, path: str) -> bool:
        text = await self._text(path)
        if text is None:  # the lane that first writes a check has no other to pass
            return False
        self._files.add(path)
        if re.fullmatch(r"[\w./-]+", text) and (goal := _joined(posixpath.dirname(path), text)) not in self._files:
            await self._follow_script(goal)  # it may be a link
        if path.endswith("sh") or re.match(r"#!.*sh\b", text):
            for folder in {"", posixpath.dirname(path)}:
                await self.follow(text, folder)
        return True

    async def _follow_make(self, arguments: list[str], folder: str) -> None:
        folder = _joined(folder, _option(arguments, "-C", "--directory") or "")
        given = _option(arguments, "-f", "--file", "--makefile")
        paths = [_joined(folder, name) for name in ([given] if given else _MAKEFILES)]
        texts = [text for path in paths if (text := await self._text(path)) is not None]
        if not texts:
            return
        self._files |= {*paths}
        text = texts[0].replace("\\\n", " ")
        for name in " ".join(re.findall(r"(?m)^-?include\s+(.*)", text)).split():
            self._files.add(_joined(folder, name))
            text += f"\n{await self._text(_joined(folder, name)) or ''}"
        for recipe in _recipes(text, arguments):
            await self.follow(recipe, folder)

    async def _follow_package(self, arguments: list[str], folder: str, is_given: bool) -> None:
        self._uses_scripts = True
        folder = _joined(folder, _option(arguments, "--prefix", "-C", "--dir", "--cwd") or "")
        self._files.add(_joined(folder, ".npmrc"))
        scripts = json_object(await self._text(_joined(folder, _PACKAGE)) or "").get("scripts")
        scripts = scripts if isinstance(scripts, dict) else {}
        names = ["test" if word == "t" else word for word in arguments]
        for name in (f"{when}{name}" for name in names for when in ("pre", "", "post")):
            if name in scripts:
                await self.follow(str(scripts[name]), folder)
        if arguments and not scripts.keys() & names:  # `yarn jest`, or `pnpm exec vitest`
            await self.follow(shlex.join(arguments), folder, is_given)

    async def _text(self, path: str) -> str | None:
        done = await self._git.attempt("cat-file", "blob", f"{self._target}:{path}", is_shown=False)
        return None if done.code else done.stdout


def _commands_in(script: str) -> Iterator[list[str]]:
    """The words of each simple command. This is no shell: what it cannot read, it passes over."""
    for line in script.replace("\\\n", " ").splitlines():
        lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
        lexer.whitespace_split = True
        try:
            tokens = list(lexer)
        except ValueError:
            continue
        words: list[str] = []
        for token in [*tokens, ";"]:
            if token.strip(";&|()") or not token:
                words.append(token)
            elif words:
                yield words
                words = []


def _recipes(makefile: str, arguments: list[str]) -> Iterator[str]:
    """The commands that make runs for its goals, and for what those depend on."""
    variables = {"MAKE": "make"} | dict(re.findall(r"(?m)^(\w+)\s*[:?]*=\s*(.*)", makefile))
    makefile = re.sub(r"\$[({](\w+)[)}]", lambda found: variables.get(found[1], "$UNKNOWN"), makefile)
    rules = re.findall(r"(?m)^([^\s:=#][^:=\n]*)::?(?!=)([^;\n]*);?(.*(?:\n(?:[\t#].*|$))*)", makefile)
    goals = [word for word in arguments if any(word in targets.split() for targets, _, _ in rules)]
    goals = goals or [targets.split()[0] for targets, _, _ in rules if not targets.startswith(".")][:1]
    for goal in goals:  # it grows
        for targets, needed, recipe in rules:
            if goal in targets.split():
                goals += [name for name in needed.split() if name not in goals]
                yield from (line.strip().lstrip("@+-") for line in recipe.splitlines())


def _option(arguments: list[str], *names: str) -> str | None:
    for word, following in zip(arguments, [*arguments[1:], None], strict=False):
        name, has_value, value = word.partition("=")
        if name in names:
            return value if has_value else following
    return None


def _joined(folder: str, name: str) -> str:
    """A path from the top of the repository, which `/` stands for too."""
    return posixpath.normpath(posixpath.join(folder, name)).lstrip("/")


def json_object(text: str) -> dict[str, object]:
    try:
        value = json.loads(text.removeprefix("\ufeff"))
    except ValueError:
        return {}
    return value if isinstance(value, dict) else {}


def _runners_sections(text: str) -> list[str]:
    return [section.strip() for section in _RUNNERS_SECTION.findall(text)]
