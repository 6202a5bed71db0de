"""The Python function that is being written."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from time import monotonic
from typing import TYPE_CHECKING, TypeVar

from ... import pace
from ...check.model import Module, Variable
from ...panics import Site
from ...source import Span
from ...syntax import tree
from . import python as py

if TYPE_CHECKING:
    from . import Compiler

_Node = TypeVar("_Node", bound=ast.stmt | ast.expr)
Exit = Callable[[ast.expr], ast.expr]
_MOST_NESTED_LOOPS = 10


class Writer:
    """An expression may need statements before it, which are emitted here. Its value is a Python expression."""

    def __init__(self, compiler: Compiler, module: Module, can_pause: bool, on_exit: Exit | None = None) -> None:
        self.compiler, self.module, self.can_pause = compiler, module, can_pause
        self.on_exit: Exit = on_exit or (lambda value: value)  # turns what the body gives into what a call gives
        self.body: list[ast.stmt] = []
        self.is_second_try = False  # the form of a pure function that runs when the quick one took too long
        self.loops = 0
        self.interpolation: Span | None = None
        self.deferrals: ast.expr | None = None  # those of the innermost block that has a `defer`
        self.names: dict[tree.Node, str] = {}  # of the variable that a value is first given to, which names an agent
        self.declared: set[str] = set()
        self.used: dict[str, None] = {}
        self.assigned: list[str] = []  # every assignment so far

    def emit(self, statement: ast.stmt) -> None:
        self.body.append(statement)

    @contextmanager
    def block(self) -> Iterator[list[ast.stmt]]:
        outer, self.body = self.body, []
        yield self.body
        self.body = outer

    def at(self, node: tree.Node, built: _Node, callee: str = "") -> _Node:
        """Marks Python code as standing for a node, so that a panic in it finds its way back."""
        sites = self.compiler.sites
        sites.append(Site(self.module.source.span(node), callee, self.interpolation))
        built.lineno = built.end_lineno = len(sites) - 1
        built.col_offset = built.end_col_offset = 0
        return built

    def constant(self, value: object) -> ast.expr:
        return py.name(self.compiler.global_for(value))

    def span(self, node: tree.Node) -> ast.expr:
        return self.constant(self.module.source.span(node))

    def call(self, function: Callable[..., object], *arguments: ast.expr) -> ast.Call:
        return py.call(self.constant(function), *arguments)

    def effect(self, node: tree.Node, function: Callable[..., object], *arguments: ast.expr) -> ast.expr:
        return self.at(node, ast.Await(self.call(function, py.name(py.FRAME), self.span(node), *arguments)))

    def slow_call(self, node: tree.Node, function: Callable[..., object], *arguments: ast.expr) -> ast.expr:
        """A call of a built-in that may take long."""
        if not self.can_pause:
            return self.at(node, self.call(function, *arguments))
        return self.at(node, ast.Await(self.call(pace.patiently, self.constant(function), *arguments)))

    def inner(self) -> Writer:
        """For a Python function that shares this one's variables. `define` puts it here."""
        inner = Writer(self.compiler, self.module, self.can_pause, self.on_exit)
        inner.is_second_try = self.is_second_try
        return inner

    def define(self, inner: Writer, parameters: list[str]) -> ast.expr:
        shared: list[ast.stmt] = [ast.Nonlocal(inner.free())] if inner.free() else []
        self.used |= dict.fromkeys(inner.free())
        self.assigned += inner.assigned
        local = self.temporary()
        self.emit(py.function(local, parameters, [*shared, *inner.body], self.can_pause))
        return py.name(local)

    def loop(self, write: Callable[[Writer], None]) -> None:
        """Python allows 20 blocks in one function, so a deep loop gets its own. That gives `...` at its end."""
        if self.loops < _MOST_NESTED_LOOPS:
            self.loops += 1
            write(self)
            self.loops -= 1
            return
        inner = self.inner()
        write(inner)
        inner.emit(ast.Return(py.Const(...)))
        called = py.call(self.define(inner, []))
        returned = self.copied(ast.Await(called) if self.can_pause else called)
        self.emit(py.when(py.compare(returned, ast.IsNot(), py.Const(...)), [ast.Return(returned)]))

    def tick(self) -> None:
        pause = ast.Await(self.call(pace.breathe)) if self.can_pause else self.call(pace.hurry)
        is_due = py.compare(self.call(monotonic), ast.Gt(), py.item(self.constant(pace.NEXT_LOOK), 0))
        self.emit(py.when(is_due, [ast.Expr(pause)]))

    def declare(self, binder: tree.Binder | None) -> str:
        variable = self.module.referents.get(binder.name) if binder else None
        return self.declare_variable(variable) if isinstance(variable, Variable) else self.temporary()

    def declare_variable(self, variable: Variable) -> str:
        local = self.compiler.local_for(variable)
        self.declared.add(local)
        return local

    def local(self, variable: Variable) -> str:
        local = self.compiler.local_for(variable)
        self.used[local] = None
        return local

    def free(self) -> list[str]:
        """The variables that it takes from the function around it."""
        return [local for local in self.used if local not in self.declared]

    def temporary(self) -> str:
        return self.compiler.fresh("t")

    def kept(self, value: ast.expr) -> ast.expr:
        """An expression that can be used twice."""
        return value if isinstance(value, ast.Constant | ast.Name) else self.copied(value)

    def copied(self, value: ast.expr) -> ast.expr:
        """The value as it is now, whatever is assigned later."""
        self.emit(py.assign(local := self.temporary(), value))
        return py.name(local)

    def in_order(self, parts: Sequence[Callable[[], ast.expr]]) -> list[ast.expr]:
        """Where a later part needs statements, the earlier ones are evaluated ahead of those."""
        values: list[ast.expr] = []
        settled = 0
        for part in parts:
            mark, assignments = len(self.body), len(self.assigned)
            value = part()
            if len(self.body) > mark:
                changed = self.assigned[assignments:]
                with self.block() as ahead:
                    for position in range(0 if changed else settled, len(values)):
                        if isinstance(earlier := values[position], ast.Name) and earlier.id in changed:
                            earlier = self.copied(earlier)
                        values[position] = self.kept(earlier)
                self.body[mark:mark] = ahead
                settled = len(values)
            values.append(value)
        return values
