"""Imports each extension and registers what it declares. One with a mistake in it stops all work."""

from __future__ import annotations

import re
import sys
from collections.abc import Awaitable, Callable, Iterator
from importlib import import_module
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import module_from_spec, spec_from_file_location
from typing import NamedTuple, NoReturn

import anyio

from theta_bridge.pi import Pi, PiError
from theta_bridge.pi.link import JsonObject
from theta_pi._declarations import Declaration

from .discovery import Source
from .extension import Extension, Mistake
from .handlers import prepare_command, prepare_handler
from .prints import capture_prints

_IMPORT_SECONDS = 30
_NAME = re.compile(r"[A-Za-z_][\w-]{0,63}", re.ASCII)  # what every provider takes for a tool's name


class _Offer(NamedTuple):
    title: str  # such as "tool count" or "command /count", which only one may have; empty for a handler
    place: str
    register: Callable[[], Awaitable[None] | None]


async def load_all(pi: Pi, sources: list[Source]) -> bool:
    """Gives whether every extension has loaded."""
    extensions = [Extension(pi.for_extension(source.module), source) for source in sources]
    capture_prints(pi, extensions)
    owners = {f"command /{name}": "Theta" for name in pi.commands} | {f"tool {name}": "Theta" for name in pi.tools}
    failed = []
    for extension in extensions:
        try:
            await _import(extension)
            offers = [_prepare(extension, declaration) for declaration in _declared_by(extension, extensions)]
        except PiError as error:
            pi.ui.notify(f"{error}\n{extension.name} is not loaded. Mend or remove it, and run /reload.", "error")
            failed.append(extension.name)
            continue
        for title, place, register in offers:
            if title and title in owners:
                pi.ui.notify(f"{place}: The {title} is left out, because {owners[title]} has that name.", "warning")
                continue
            owners[title] = place
            if starting := register():
                await starting
    if failed:
        _refuse_work(pi, f"Nothing runs while {failed[0]} is not loaded, since it may hold a guard.")
    return not failed


def _refuse_work(pi: Pi, reason: str) -> None:
    """Refuses prompts, tool calls and `!` commands. Pi exits when one of its own extensions fails to load."""

    async def refuse_prompt(*_: object) -> JsonObject:
        pi.ui.notify(reason, "error")
        if not pi.session.has_ui:
            pi.ui.set_exit_status(1)
        return {"action": "handled"}

    async def refuse_call(*_: object) -> NoReturn:
        raise PiError(reason)

    pi.events.on("input", refuse_prompt)
    pi.events.on("tool_call", refuse_call)
    pi.events.on("user_bash", refuse_call)


async def _import(extension: Extension) -> None:
    source = extension.source
    # Cached bytecode would litter the project, and hide a change of the same size within the same second.
    usual, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        with anyio.fail_after(_IMPORT_SECONDS):
            await extension.call(lambda: import_module(source.module) if source.is_installed else _import_file(source))
    except TimeoutError:
        place = extension.place_in(sys._current_frames().get(extension.newest_thread)) or extension.name
        raise PiError(f"{place}: The import has taken {_IMPORT_SECONDS} s. Move slow work into a function.") from None
    finally:
        sys.dont_write_bytecode = usual
        extension.collector.is_open = False


def _import_file(source: Source) -> None:
    """A folder of extensions acts as a package, so their names hide no other module, and `from . import x` works."""
    if source.module in sys.modules:  # another extension has imported it
        return
    package = ModuleSpec(source.module.partition(".")[0], None, is_package=True)
    package.submodule_search_locations = [str(source.root)]
    sys.modules.setdefault(package.name, module_from_spec(package))
    loader = SourceFileLoader(source.module, str(source.file))  # left to choose, Python finds none for `X.PY`
    spec = spec_from_file_location(source.module, source.file, loader=loader)
    assert spec
    sys.modules[spec.name] = module = module_from_spec(spec)
    try:
        loader.exec_module(module)
    except BaseException:
        del sys.modules[spec.name]
        raise


def _declared_by(extension: Extension, extensions: list[Extension]) -> Iterator[Declaration]:
    """When one extension imports another, what the other declares is still the other's."""
    by_module = {each.source.module: each for each in extensions}
    for importer in extensions:
        for declaration in importer.collector.declarations:
            if by_module.get(declaration.function.__module__, importer) is extension:
                yield declaration


def _prepare(extension: Extension, declaration: Declaration) -> _Offer:
    kind, function = declaration.kind, declaration.function
    place = extension.place_of(function)
    name = declaration.name or (function.__name__.replace("_", "-") if kind == "command" else function.__name__)
    try:
        if kind == "on":
            return _Offer("", place, prepare_handler(extension, name, function))
        if not (isinstance(name, str) and _NAME.fullmatch(name)):
            raise Mistake(f"{name!r} cannot name a {kind}. Start with a letter, and use up to 64 of a-z A-Z 0-9 _ -.")
        if kind == "command":
            return _Offer(f"command /{name}", place, prepare_command(extension, name, function))
        from .tools import prepare_tool  # msgspec takes a while to import

        return _Offer(f"tool {name}", place, prepare_tool(extension, name, function))
    except Mistake as mistake:
        raise PiError(f"{place}: {mistake}") from None
    except Exception as error:  # inspecting a function runs its author's code, and a library's
        raise PiError(f"{place}: {type(error).__name__}: {error}") from None
