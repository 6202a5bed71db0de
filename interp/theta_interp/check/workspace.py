"""Loads and checks files, each once, following imports and calls to any depth."""

from __future__ import annotations

from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from .. import codes
from ..diagnostics import Code, Diagnostic
from ..limits import MAX_FILE_DEPTH, MAX_NESTING, MAX_SOURCE_BYTES, allow_deep_recursion, collector_paused
from ..packages import find_package
from ..source import (
    LIBRARY_SUFFIXES,
    PROGRAM_SUFFIXES,
    Extent,
    Source,
    SourceProvider,
    Span,
    read_from_disk,
    real_path,
    reason_of,
)
from ..syntax import tree
from ..syntax.parsed import ParsedFile
from .bodies import BodyChecker
from .declarations import declare
from .model import Callee, Environment, Function, Module, diagnostics_of
from .tools import check_library_tools


class Workspace:
    """A view of the files at one moment. To see changes, make a new one; unchanged files are not parsed again.

    A file is declared first, which needs only the declarations of its imports. Its bodies are checked later, which
    may need the bodies of other files, for their inferred types.
    """

    def __init__(self, environment: Environment | None = None, read: SourceProvider = read_from_disk) -> None:
        allow_deep_recursion()
        self.environment = environment or Environment()
        self._read = read
        self._modules: dict[Path, Module] = {}
        self._checkers: dict[Module, BodyChecker] = {}
        self._started: set[Module] = set()
        self._declaring: list[Module] = []
        self._checking: list[Module] = []

    def check(self, path: Path) -> Module:
        """The checked file. Raises `OSError` if it cannot be read."""
        with collector_paused():
            module = self._declared(path)
            self._finish(module)
        return module

    def check_around(self, path: Path, cursor: tree.Node | None) -> Module:
        """Checks the declarations, and only the body that holds a node. Sets `Module.at_cursor` for an expression."""
        module = self._declared(path)
        module.cursor = cursor
        self._checkers[module].around(cursor)
        return module

    def parsed(self, path: Path) -> ParsedFile:
        """The tree of a file. An editor, which has its own trees, overrides this."""
        return parse_bytes(path, self._read(path))

    def diagnostics(self, paths: Iterable[Path]) -> list[Diagnostic]:
        """All there is to say about these files and the files that they reach."""
        modules: dict[Module, None] = {}
        unreadable = []
        for path in paths:
            try:
                modules.update(dict.fromkeys(self.check(path).reachable(invokes=True)))
            except OSError as error:
                unreadable.append(Diagnostic.of(codes.UNREADABLE, Span(Source(path)), reason=reason_of(error)))
                unreadable[-1].severity = "error"
        return unreadable + diagnostics_of(list(modules))

    def library(self, importer: Module, literal: tree.Literal) -> Module | None:
        """The declared library that an import names, or None once the reason is reported."""
        written = str(literal.value)
        path = self._locate(importer, literal, written, LIBRARY_SUFFIXES, codes.IMPORT_NON_THETALIB_EXTENSION)
        if path is None:
            return None
        if not written.startswith(("./", "../")):
            path = find_package(written, importer.path.parent, self.environment.packages)
        if path is None:
            reason = "it does not start with `./` or `../`, or with the name of an installed package"
            importer.report(codes.UNRESOLVABLE_THETALIB_PATH, literal, path=written, reason=reason)
            return None
        try:
            module = self._declared(path)
        except OSError as error:
            importer.report(codes.UNRESOLVABLE_THETALIB_PATH, literal, path=written, reason=reason_of(error))
            return None
        if module in self._declaring:
            self._report_cycle(codes.IMPORT_CYCLE, self._declaring, module, importer, literal)
            return None
        return module

    def callee(self, caller: Module, place: Extent, written: str, listed: bool) -> Callee:
        """The checked theta that `tools:` lists or `invoke` names. An invoked one may be mended before it is run."""
        path = self._locate(caller, place, written, PROGRAM_SUFFIXES, codes.INVOKE_NON_THETA_EXTENSION)
        callee = Callee(written, path or caller.path, None)
        if path is None:
            return callee
        if not self.is_inside_roots(path):
            found = caller.report(codes.INVOKE_PATH_ESCAPE, place, path=written)
            if self.is_untrusted(path):
                found.reword(f"`{written}` belongs to a project that is not trusted", "use /trust, or `pi --approve`")
            return callee
        try:
            module = self._declared(path)
        except OSError as error:
            code = codes.UNRESOLVABLE_THETA_PATH if listed else codes.CALLEE_HAS_ERRORS
            found = caller.report(code, place, path=written, reason=reason_of(error))
            found.severity, found.hint = "error" if listed else "warning", codes.UNRESOLVABLE_THETA_PATH.hint
            return callee
        if module in self._checking:
            self._report_cycle(codes.INVOCATION_CYCLE, self._checking, module, caller, place)
            return callee
        self._finish(module)
        callee.module = module
        # A cycle that the caller is part of has been reported to it already.
        errors = [each for each in module.errors() if all(each is not own for own in caller.report.found)]
        errors.sort(key=lambda each: each.code == codes.CALLEE_HAS_ERRORS.name)  # the cause, however far down it is
        if first := next(iter(errors), None):
            found = caller.report(codes.CALLEE_HAS_ERRORS, place, path=written, reason="it has errors")
            found.see(first.span, first.message).severity = "error" if listed else "warning"
        return callee

    def is_inside_roots(self, path: Path) -> bool:
        roots = self.environment.roots
        return roots is None or any(real_path(path).is_relative_to(real_path(root)) for root in roots)

    def is_untrusted(self, path: Path) -> bool:
        project = self.environment.untrusted
        return project is not None and real_path(path).is_relative_to(real_path(project / ".pi"))

    def infer(self, function: Function) -> None:
        """Checks a function's body ahead of its turn, because a caller needs its type."""
        self._checkers[function.module].function(function)

    def _locate(
        self, module: Module, place: Extent, written: str, suffixes: tuple[str, ...], wrong_suffix: Code
    ) -> Path | None:
        if "\\" in written:
            module.report(codes.INVALID_PATH_SEPARATOR, place)
        elif not written.endswith(suffixes) or "\0" in written:
            module.report(wrong_suffix, place, path=written)
        elif len(self._declaring) + len(self._checking) > MAX_FILE_DEPTH:
            module.report(codes.NESTING_TOO_DEEP, place, limit=MAX_FILE_DEPTH).hint = "shorten this chain of files"
        else:
            return real_path(module.path.parent / written)
        return None

    def _report_cycle(self, code: Code, stack: list[Module], first: Module, last: Module, place: Extent) -> None:
        members = stack[stack.index(first) :]
        found = last.report(code, place, cycle=" → ".join(module.path.name for module in [*members, first]))
        for module in members:
            if module is not last:
                module.report.found.append(found)

    def _declared(self, path: Path) -> Module:
        path = real_path(path)
        if path not in self._modules:
            module = self._modules[path] = Module(self.parsed(path))
            self._checkers[module] = BodyChecker(module, self)
            self._declaring.append(module)
            declare(module, self)
            self._declaring.pop()
        return self._modules[path]

    def _finish(self, module: Module) -> None:
        if module in self._started:
            return
        self._started.add(module)
        self._checking.append(module)
        try:
            self._checkers[module].everything()
        except RecursionError:  # aliases can make a type deeper than any limit on brackets
            module.report(codes.NESTING_TOO_DEEP, tree.Node(0, 0), limit=MAX_NESTING)
        del self._checking[self._checking.index(module) :]
        for library in module.imports.values():
            self._finish(library)
        if not module.is_library:
            check_library_tools(module)


@lru_cache(maxsize=256)
def parse_bytes(path: Path, data: bytes) -> ParsedFile:
    from ..syntax.parser import parse  # a workspace with trees of its own is spared the import

    if len(data) > MAX_SOURCE_BYTES:
        problem = Diagnostic.of(codes.SOURCE_TOO_LARGE, Span(Source(path)), what="this file")
    else:
        try:
            return parse(Source(path, data.decode("utf-8")))
        except UnicodeDecodeError as error:
            readable = Source(path, data[: error.start].decode("utf-8") + "\ufffd")
            span = Span(readable, len(readable.text) - 1, len(readable.text))
            problem = Diagnostic.of(codes.INVALID_ENCODING, span, offset=error.start)
    unread = tree.Block(0, 0, [tree.Broken(0, 0, [], [])])
    return ParsedFile(problem.span.source, None, -1, unread, diagnostics=[problem])
