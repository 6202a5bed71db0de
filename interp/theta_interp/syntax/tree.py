"""The syntax tree. Nodes hold offsets into the source, compare by identity, and are never changed."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TypeVar, dataclass_transform

_Class = TypeVar("_Class")
Constant = str | float | bool | None


@dataclass_transform(eq_default=False)
def node(cls: type[_Class]) -> type[_Class]:
    return dataclass(slots=True, eq=False, repr=False)(cls)


@node
class Node:
    start: int
    end: int


@node
class Name(Node):
    text: str


@node
class Literal(Node):
    """A constant, as an expression, a type or a pattern. `whole` marks a number written as an integer."""

    value: Constant
    whole: bool = False


# Types


@node
class NamedType(Node):
    name: Name
    arguments: list[TypeNode] | None


@node
class UnionType(Node):
    arms: list[TypeNode]


@node
class FieldDeclaration(Node):
    name: Name
    wire: Literal | None
    type: TypeNode
    optional: bool = False


@node
class ObjectType(Node):
    fields: list[FieldDeclaration]


TypeNode = NamedType | UnionType | ObjectType | Literal


# Patterns


@node
class Binder(Node):
    """A place that introduces a variable. The name `_` introduces none."""

    name: Name
    mutable: bool = False
    type: TypeNode | None = None


@node
class ResultPattern(Node):
    head: Name
    inner: Pattern  # in `Ok()`, a `_` that takes up no text


@node
class FieldPattern(Node):
    name: Name
    pattern: Pattern


@node
class ObjectPattern(Node):
    head: Name | None
    fields: list[FieldPattern]


@node
class ArrayPattern(Node):
    items: list[Pattern]


@node
class VariantPattern(Node):
    enum: Name
    name: Name


@node
class OrPattern(Node):
    choices: list[Pattern]


Pattern = Binder | Literal | ResultPattern | ObjectPattern | ArrayPattern | VariantPattern | OrPattern


# Expressions


@node
class Group(Node):
    inner: Expression


@node
class Array(Node):
    items: list[Expression]


@node
class Spread(Node):
    """`...value`, in an array or an object."""

    value: Expression


@node
class Field(Node):
    """In the short form `{ id }`, the name and the value are two nodes at one place."""

    name: Name
    value: Expression


@node
class Object(Node):
    schema: Name | None
    fields: list[Field]
    spreads: list[Spread] = field(default_factory=list)


@node
class Member(Node):
    target: Expression
    name: Name


@node
class Index(Node):
    target: Expression
    key: Expression


@node
class Call(Node):
    """A call of anything by name, `Ok`, `Err` and `invoke` included. `options` is its `with { … }`."""

    callee: Name
    type: TypeNode | None
    arguments: list[Expression]
    options: Object | None


@node
class MethodCall(Node):
    target: Expression
    name: Name
    arguments: list[Expression]


@node
class Unary(Node):
    operator: str
    operand: Expression


@node
class Binary(Node):
    operator: str
    left: Expression
    right: Expression


@node
class Ternary(Node):
    condition: Expression
    then: Expression
    otherwise: Expression


@node
class Try(Node):
    """Postfix `?`."""

    operand: Expression


@node
class Text(Node):
    """A stretch of a template, with its escapes resolved."""

    value: str


@node
class Query(Node):
    agent: Expression | None  # what stands before the `@`
    type: TypeNode | None
    parts: list[Text | Expression]
    options: Object | None


@node
class Template(Node):
    """Backticks with no `@`: a string."""

    parts: list[Text | Expression]


@node
class Lambda(Node):
    parameters: list[Binder]
    body: Expression


@node
class IfValue(Node):
    """An `if` where an expression starts."""

    branches: If


@node
class Arm(Node):
    pattern: Pattern
    guard: Expression | None
    value: Expression


@node
class Match(Node):
    subject: Expression
    arms: list[Arm]


@node
class Block(Node):
    statements: list[Statement]
    braces: bool = True  # False for a `match` arm that is one statement

    @property
    def tail(self) -> Expression | None:
        """The expression that ends the block and gives its value."""
        last = self.statements[-1] if self.statements else None
        return last if isinstance(last, Expression) else None


@node
class ParFor(Node):
    """`par for`, or `race for`. In the source, `limit` stands before `key` or after `after`."""

    item: Binder
    index: Binder | None
    items: Expression
    limit: Expression | None
    key: Expression | None
    after: Expression | None
    body: Block
    is_race: bool = False


@node
class Agent(Node):
    """`agent { … }`. An `Entry` is a setting as a `subagent fn` declares it, and a `Field` an option as at a call."""

    entries: list[Entry | Field | Spread]


Expression = (
    Literal | Name | Group | Array | Object | Member | Index | Call | MethodCall
    | Unary | Binary | Ternary | Try | Query | Match | Block | ParFor | Template | Lambda | IfValue | Spread
    | Agent
)  # fmt: skip


# Settings, written as YAML in frontmatter or after the `with` of a `subagent fn`


@node
class Scalar(Node):
    """`text` is the scalar without quotes, and `value` what it means."""

    text: str
    value: Constant


@node
class Sequence(Node):
    items: list[Setting]


@node
class Entry(Node):
    key: Scalar
    value: Setting


@node
class Mapping(Node):
    entries: list[Entry]
    flow: bool = True


@node
class Alias(Node):
    """A YAML `*name`."""

    target: Setting


Setting = Scalar | Sequence | Mapping | Alias


# Statements


@node
class Let(Node):
    binder: Binder
    value: Expression | None


@node
class Assign(Node):
    """`operator` is the `+` of `+=`, and empty for plain `=`."""

    target: Expression
    operator: str
    value: Expression


@node
class If(Node):
    condition: Expression
    then: Block
    otherwise: Block | If | None


@node
class While(Node):
    condition: Expression
    body: Block


@node
class For(Node):
    item: Binder
    index: Binder | None
    items: Expression
    body: Block


@node
class Jump(Node):
    """`break` or `continue`."""

    keyword: str


@node
class Return(Node):
    value: Expression | None


@node
class Defer(Node):
    body: Block


@node
class Function(Node):
    name: Name
    parameters: list[Binder]
    returns: TypeNode | None
    subagent: bool
    settings: Mapping | None
    body: Block


@node
class Schema(Node):
    """`schema Name { … }`, or `schema Name = …` when `alias` is set."""

    name: Name
    by: Name | None
    alias: bool
    type: TypeNode


@node
class Variant(Node):
    name: Name
    value: Expression | None


@node
class Enum(Node):
    name: Name
    variants: list[Variant]


@node
class Specifier(Node):
    name: Name
    alias: Name | None

    @property
    def local(self) -> Name:
        return self.alias or self.name


@node
class Import(Node):
    exported: bool
    specifiers: list[Specifier]
    path: Literal


@node
class Broken(Node):
    """A statement that did not parse. What it seems to declare and mention is kept, so that no more is reported."""

    declares: list[Name]
    mentions: list[str]


Declaration = Function | Schema | Enum | Import
Command = Let | Assign | If | While | For | Jump | Return | Defer | Declaration | Broken  # a statement with no value
Statement = Expression | Command


def children(parent: Node) -> Iterator[Node]:
    for name in parent.__match_args__:
        value = getattr(parent, name)
        if isinstance(value, Node):
            yield value
        elif isinstance(value, list):
            yield from (item for item in value if isinstance(item, Node))


def walk(root: Node) -> Iterator[Node]:
    """Every node of a tree in the order of the source, parents first."""
    pending = [root]
    while pending:
        current = pending.pop()
        yield current
        pending.extend(reversed(list(children(current))))


def ungroup(expression: Expression) -> Expression:
    while isinstance(expression, Group):
        expression = expression.inner
    return expression


def leaves(node: Statement | None) -> bool:
    """Whether the code always ends in `return`, `break` or `continue`, and so has no value."""
    node = node.branches if isinstance(node, IfValue) else node
    while isinstance(node, If):
        if not leaves(node.then):
            return False
        node = node.otherwise
    if isinstance(node, Block):
        return bool(node.statements) and leaves(node.statements[-1])
    if isinstance(node, Match):
        return bool(node.arms) and all(leaves(arm.value) for arm in node.arms)
    return isinstance(node, Return | Jump)
