"""The paths by which one file names another: in `import`, `invoke` and `tools:`."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from theta_interp.check.model import Callee, Module, Tool
from theta_interp.source import Span
from theta_interp.syntax import tree


class Link(NamedTuple):
    span: Span  # of the path, without its quotes
    path: Path
    module: Module | None  # None for a theta that calls back to this one
    tool: Tool | None = None
    package: str = ""  # the name that the path starts with, in an import from a package


def links_of(module: Module) -> Iterator[Link]:
    """A file's paths that lead to another file."""

    def inside_quotes(literal: tree.Node) -> Span:
        return Span(module.source, literal.start + 1, literal.end - 1)

    for statement, library in module.imports.items():
        package = _package_in(str(statement.path.value))
        yield Link(inside_quotes(statement.path), library.path, library, package=package)
    for call, callee in module.invokes.items():
        if _exists(callee, module):
            yield Link(inside_quotes(call.arguments[0]), callee.path, callee.module)
    for tool in module.tools():
        if isinstance(target := tool.target, Callee) and _exists(target, module):
            start = module.source.text.rfind(target.written, 0, tool.span.end)
            if start >= 0:
                yield Link(Span(module.source, start, start + len(target.written)), target.path, target.module, tool)


def _package_in(written: str) -> str:
    length = 2 if written.startswith("@") else 1
    return "/".join(written.split("/")[:length]) if is_package_path(written) else ""


def _exists(callee: Callee, caller: Module) -> bool:
    return callee.module is not None or (callee.path != caller.path and os.path.isfile(callee.path))


def link_at(module: Module, offset: int) -> Link | None:
    """The quotes count as part of a path."""
    return next((link for link in links_of(module) if link.span.start - 1 <= offset <= link.span.end), None)


def is_package_path(written: str) -> bool:
    """Whether an import that starts so names a package, and not a place relative to its own file."""
    return not written.startswith(("./", "../"))


def reaches(module: Module, path: Path) -> bool:
    return any(each.path == path for each in module.reachable(invokes=True))


def written_path(target: Path, origin: Path) -> str:
    """How the file `origin` names `target`."""
    relative = Path(os.path.relpath(target, origin.parent)).as_posix()
    return relative if relative.startswith("../") else f"./{relative}"


def escaped(text: str) -> str:
    """The text as it must be written between quotes of either kind."""
    plain = re.sub(r"""[\\"']""", r"\\\g<0>", text)
    return re.sub(r"[\x00-\x1f]", lambda control: f"\\u{{{ord(control[0]):x}}}", plain)
