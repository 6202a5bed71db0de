"""What the checker learns about a file. The compiler and the editor tools read it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from ..diagnostics import Diagnostic, Reporter
from ..effects import REQUESTS
from ..source import LIBRARY_SUFFIXES, Span
from ..syntax import tree
from ..syntax.parsed import ParsedFile
from .builtins import Signature
from .types import UNKNOWN, Field, NamedType, Type, Variant

Sandbox = bool | dict[str, Any]
VariableKind = Literal["variable", "parameter", "loop variable", "pattern binding", "`params:` field"]


@dataclass(slots=True, eq=False)
class Variable:
    name: str
    kind: VariableKind
    type: Type
    span: Span
    mutable: bool = False
    default: tree.Expression | None = None  # of a `params:` field
    lane: int = 0  # how many `par for` bodies enclose it


@dataclass(slots=True, eq=False)
class SessionSettings:
    """How a theta or a `subagent fn` talks to the model. None leaves the choice to the caller, or to the default."""

    model: str | None = None
    thinking: str | None = None
    system: list[str | tuple[str, ...]] | None = None  # text, and paths into the parameters
    tools: dict[str, Tool] | None = None
    max_rounds: int | None = None
    repair_attempts: int | None = None
    repair_method: str | None = None
    context: bool | None = None
    sandbox: Sandbox | None = None  # callees inherit the limits that it leads to, and not the setting


@dataclass(slots=True, eq=False, repr=False)
class Function:
    name: str
    span: Span
    node: tree.Function
    module: Module
    doc: str
    parameters: list[Variable] = field(default_factory=list)
    declared: Type | None = None
    settings: SessionSettings = field(default_factory=SessionSettings)
    # Known once the body is checked:
    gives: Type = UNKNOWN  # the type of a call
    wraps: bool = False  # whether a value that is not a Result is put in `Ok`
    calls: dict[Function, tree.Call] = field(default_factory=dict)
    is_checked: bool = False
    has_effects: bool = False  # in its own body
    tools_called: dict[str, None] = field(default_factory=dict)  # by its own body

    def reachable(self) -> list[Function]:
        """This function, and all that it calls at any depth."""
        found: dict[Function, None] = {self: None}
        pending = [self]
        while pending:
            new = [callee for callee in pending.pop().calls if callee not in found]
            found.update(dict.fromkeys(new))
            pending += new
        return list(found)


@dataclass(slots=True, eq=False, repr=False)
class Callee:
    """Another theta, as a file refers to it. `module` is None when it could not be read."""

    written: str
    path: Path
    module: Module | None


@dataclass(slots=True, eq=False)
class Tool:
    """An entry of `tools:`. `name` is what code calls it; `target` is Pi's tool, Theta's own, or another theta."""

    name: str
    span: Span
    kind: Literal["pi", "own", "session", "theta"]
    target: Signature | Callee

    @property
    def real_name(self) -> str:
        return str(self.target.path) if isinstance(self.target, Callee) else self.target.name

    @property
    def is_offered(self) -> bool:
        """Whether the model may call it too. Of Theta's own tools, that holds only for those that show something."""
        if isinstance(self.target, Callee) or self.kind == "pi":
            return True
        return REQUESTS[self.target.name].is_offered


@dataclass(slots=True, eq=False)
class Unresolved:
    """A name whose declaration is broken. Any use of it passes."""

    name: str
    span: Span


Symbol = Variable | Function | Tool | NamedType | Unresolved
Referent = Symbol | Signature | Field | Variant


@dataclass(slots=True)
class Header:
    """A theta's frontmatter."""

    mode: str = ""
    description: str = ""
    argument_hint: str = ""
    bind_model: str | None = None
    bind_context: str = "none"
    bind_echo: bool = True
    params: list[Variable] = field(default_factory=list)
    settings: SessionSettings = field(default_factory=SessionSettings)
    budget: dict[str, float] = field(default_factory=dict)
    patience: float | None = None


@dataclass(frozen=True, slots=True)
class Environment:
    """What only Pi can know. Where a field is None, nothing is checked against it."""

    tools: Mapping[str, Signature] | None = None
    has_model: Callable[[str], bool] | None = None
    roots: Sequence[Path] | None = None  # the folders that other thetas may be called from
    packages: Sequence[Path] | None = None  # the folders of the installed packages; else the usual places are searched
    untrusted: Path | None = None  # a project whose thetas are kept out of `roots`


@dataclass(frozen=True, slots=True)
class Surroundings:
    """What holds where an expression stands: the names in reach, outermost first, and the type that is wanted."""

    names: dict[str, Symbol]
    expected: Type | None


class Module:
    """One checked file."""

    def __init__(self, parsed: ParsedFile) -> None:
        self.parsed = parsed
        self.source = parsed.source
        self.path = parsed.source.path
        self.is_library = self.path.suffix in LIBRARY_SUFFIXES
        self.report = Reporter(parsed.source)
        self.report.found.extend(parsed.diagnostics)
        self.header = Header()

        self.names: dict[str, Symbol] = {}  # declarations, imports and tools
        self.exports: dict[str, Symbol] = {}
        self.functions: list[Function] = []
        self.imports: dict[tree.Import, Module] = {}
        self.invokes: dict[tree.Call, Callee] = {}
        self.agents: dict[tree.Agent, SessionSettings] = {}
        self.hoisted: dict[tree.Let, Variable | None] = {}  # the `let`s that a `fn` names; None if one is no constant
        self.constants: dict[Variable, Function] = {}  # what works out each of them
        self.starts_server: set[tree.Statement] = set()  # those that hold an `exec` with `background`
        self.gives: Type = UNKNOWN  # the type of the final value

        self.referents: dict[tree.Name, Referent] = {}  # what each name means, where it is declared too
        self.types: dict[tree.Expression, Type] = {}
        self.schemas: dict[tree.Query | tree.Call, Type] = {}  # what a typed query, `invoke` or reader of JSON asks for
        self.guards: dict[tree.Expression, Type] = {}  # values of unknown type, and the type of where they go
        self.reshapes: dict[tree.Expression, Type] = {}  # the same, for objects that were built with no schema
        self.meanings: dict[tree.Node, tree.Expression] = {}  # what a short form stands for
        self.missing_arms: dict[tree.Match, list[str]] = {}
        self.used: set[Referent] = set()
        self.cursor: tree.Node | None = None  # the node that an editor asks about
        self.at_cursor: Surroundings | None = None

    @cached_property
    def lets(self) -> dict[str, list[tree.Let]]:
        """The top level's `let`s, by the name that they declare."""
        found: dict[str, list[tree.Let]] = {}
        for statement in self.parsed.body.statements:
            if isinstance(statement, tree.Let):
                found.setdefault(statement.binder.name.text, []).append(statement)
        return found

    def tail(self, block: tree.Block) -> tree.Expression | None:
        """What gives the block its value. That is a last `if` too, where the checker has taken it as one."""
        return block.tail or (self.meanings.get(block.statements[-1]) if block.statements else None)

    def tools(self) -> Iterator[Tool]:
        declared = (function.settings for function in self.functions)
        for settings in (self.header.settings, *declared, *self.agents.values()):
            yield from (settings.tools or {}).values()

    def reachable(self, invokes: bool) -> list[Module]:
        """This file and all that it needs to run; with `invokes`, also what it can run without."""
        found = {self: None}
        pending = [self]
        while pending:
            module = pending.pop()
            callees = [tool.target for tool in module.tools() if isinstance(tool.target, Callee)]
            callees += module.invokes.values() if invokes else ()
            for other in (*module.imports.values(), *(callee.module for callee in callees)):
                if other and other not in found:
                    found[other] = None
                    pending.append(other)
        return list(found)

    def errors(self) -> list[Diagnostic]:
        """Everything that keeps this file from running."""
        return [found for found in diagnostics_of(self.reachable(invokes=False)) if found.severity == "error"]


def diagnostics_of(modules: Sequence[Module]) -> list[Diagnostic]:
    """File by file, in the order of the source. A cycle is shared by its files, and listed once."""
    ordered = (d for module in modules for d in sorted(module.report.found, key=lambda d: d.span.start))
    return list({id(diagnostic): diagnostic for diagnostic in ordered}.values())
