"""Compiles checked Theta to Python's `ast`. Only the functions that a theta can reach are compiled."""

from __future__ import annotations

import ast
from collections.abc import Awaitable, Callable
from itertools import count
from pathlib import Path
from typing import Any

from ...check.model import Function, Module, Variable
from ...check.types import VOID
from ...panics import Site
from ...source import Source, Span
from ...values import Ok, Value, as_result
from ..failures import SITES
from ..frame import Frame
from . import expressions, statements
from . import python as py
from .writer import Writer


class Compiler:
    """All the code of one run shares a namespace, which holds nothing but what the compiler put there."""

    def __init__(self) -> None:
        self._is_pure: dict[Function, bool] = {}
        self.sites = [Site(Span(Source(Path())))]  # Python has no line 0
        self._namespace: dict[str, Any] = {"__builtins__": {}, SITES: self.sites}
        self._numbers = count()
        self._globals: dict[int, str] = {}
        self._locals: dict[Variable, str] = {}
        self._functions: dict[tuple[Function, bool], str] = {}
        self._unwritten: list[tuple[Function, bool]] = []
        self._thetas: dict[Module, str] = {}
        self._defaults: dict[Variable, Value] = {}
        self._constants: dict[Function, _Constant] = {}

    def theta(self, module: Module) -> Callable[[Frame], Awaitable[Value]]:
        if module not in self._thetas:
            writer = Writer(self, module, can_pause=True)
            statements.body(module.parsed.body, writer)
            self._thetas[module] = self._define(writer)
        return self._namespace[self._thetas[module]]  # type: ignore[no-any-return]

    def subagent(self, function: Function) -> Callable[..., Awaitable[Value]]:
        name = self.function(function, can_pause=True)
        if self._unwritten:
            self._load([])
        return self._namespace[name]  # type: ignore[no-any-return]

    def default(self, module: Module, parameter: Variable) -> Value:
        if parameter not in self._defaults and parameter.default:
            writer = Writer(self, module, can_pause=False)
            writer.emit(ast.Return(expressions.value(parameter.default, writer)))
            self._defaults[parameter] = self._namespace[self._define(writer)](None)
        return self._defaults[parameter]

    def function(self, function: Function, can_pause: bool) -> str:
        """The name of one form of a function. It is defined before the code that asks for it runs."""
        if (function, can_pause) not in self._functions:
            self._functions[function, can_pause] = self.fresh("fn")
            self._unwritten.append((function, can_pause))
        return self._functions[function, can_pause]

    def is_pure(self, function: Function) -> bool:
        """Such a function runs as a plain one, at twice the speed of a coroutine."""
        if function not in self._is_pure:
            reached = function.reachable()
            is_pure = not any(each.has_effects or each.node.subagent for each in reached)
            self._is_pure |= dict.fromkeys(reached if is_pure else [function], is_pure)
        return self._is_pure[function]

    def global_for(self, value: object) -> str:
        if id(value) not in self._globals:
            self._globals[id(value)] = name = self.fresh("g")
            self._namespace[name] = value
        return self._globals[id(value)]

    def local_for(self, variable: Variable) -> str:
        if variable not in self._locals:
            self._locals[variable] = self.fresh("v")
        return self._locals[variable]

    def fresh(self, prefix: str) -> str:
        return f"{prefix}{next(self._numbers)}"

    def _define(self, writer: Writer) -> str:
        name = self.fresh("main")
        self._load([writer.at(writer.module.parsed.body, py.function(name, [py.FRAME], writer.body, writer.can_pause))])
        return name

    def _load(self, definitions: list[ast.stmt]) -> None:
        while self._unwritten:
            definitions.append(self._write(*self._unwritten.pop()))
        exec(compile(ast.fix_missing_locations(ast.Module(definitions, [])), "<theta>", "exec"), self._namespace)

    def _write(self, function: Function, can_pause: bool) -> ast.stmt:
        writer = Writer(self, function.module, can_pause)
        writer.is_second_try = can_pause and self.is_pure(function)
        if function in function.module.constants.values():
            _remember(self._constants.setdefault(function, _Constant()), writer)
        elif function.declared is VOID:
            writer.on_exit = lambda given: writer.call(_discard, given, py.Const(function.wraps))
        elif function.wraps:
            writer.on_exit = lambda given: writer.call(as_result, given)
        parameters = [writer.declare_variable(parameter) for parameter in function.parameters]
        if function.calls:
            writer.tick()
        statements.body(function.node.body, writer)
        definition = py.function(self._functions[function, can_pause], [py.FRAME, *parameters], writer.body, can_pause)
        return writer.at(function.node.name, definition)


class _Constant:
    """The value of a file's constant, for the `params` with which it was last worked out."""

    params: dict[str, Value] | None = None
    value: Value = None

    def keep(self, frame: Frame, value: Value) -> Value:
        self.params, self.value = frame.params, value
        return value


def _remember(constant: _Constant, writer: Writer) -> None:
    known, frame = writer.constant(constant), py.name(py.FRAME)
    is_known = py.compare(py.attribute(known, "params"), ast.Is(), py.attribute(frame, "params"))
    writer.emit(py.when(is_known, [ast.Return(py.attribute(known, "value"))]))
    writer.on_exit = lambda given: py.call(py.attribute(known, "keep"), frame, given)


def _discard(_: Value, wraps: bool) -> Ok | None:
    return Ok(None) if wraps else None
