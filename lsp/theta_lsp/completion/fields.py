"""Completion of the keys of an object: a schema's fields, a tool's arguments, or options."""

from __future__ import annotations

from bisect import bisect_left
from itertools import pairwise

from theta_interp.check.builtins import AGENT_OPTIONS, CALL_OPTIONS, FOR_CALLS, FOR_QUERIES, SANDBOX_KEYS, Signature
from theta_interp.check.calls import argument_type
from theta_interp.check.model import Module, Tool, Variable
from theta_interp.check.settings import SESSION_KEYS
from theta_interp.check.types import AGENT, UNKNOWN, NamedType, Type, union, unwrapped
from theta_interp.syntax import tree
from theta_interp.syntax.tokens import CLOSER_OF, CLOSERS

from ..unfinished import Cursor
from .offers import Kind, Offer, element_of, fields_of, named


def keys(cursor: Cursor, nodes: list[tree.Node]) -> list[Offer]:
    """The keys that the braces at the end of `nodes` still lack."""
    module, literal = cursor.module, nodes[-1]
    match nodes[-2:]:
        case [tree.Call(options=options), _] if options is literal:
            offers = _options(FOR_CALLS)
        case [tree.Query(options=options), _] if options is literal:
            offers = _options(FOR_QUERIES)
        case [*_, tree.Agent()]:
            offers = _options(AGENT_OPTIONS)
        case [tree.MethodCall(name=tree.Name(text="fork"), target=target), _] if module.types.get(target) is AGENT:
            offers = _options(("cwd", "model", "thinking", "timeout"))
        case [tree.Field(name=name), _] if module.referents.get(name) is CALL_OPTIONS["sandbox"]:
            offers = [Offer(key, Kind.Property, doc=doc) for key, doc in SANDBOX_KEYS.items()]
        case _:
            wanted = _type_wanted_of(module, nodes)
            offers = [named(*field) for field in fields_of(wanted).items()]
    taken = {field.name.text for field in tree.children(literal) if isinstance(field, tree.Field)}
    taken |= {entry.key.text for entry in tree.children(literal) if isinstance(entry, tree.Entry)}
    with_colons = [offer._replace(text=f"{offer.label}: ") for offer in offers if offer.label not in taken]
    return unwritten(with_colons, cursor) if offers else _variables(module, taken)


def _options(names: tuple[str, ...]) -> list[Offer]:
    return [
        named(name, CALL_OPTIONS[name], Kind.Property)
        if name in CALL_OPTIONS
        else Offer(name, Kind.Property, doc=SESSION_KEYS[name])
        for name in names
    ]


def _variables(module: Module, taken: set[str]) -> list[Offer]:
    """The variables, each of which is both a key and its value where any key would do."""
    names = module.at_cursor.names if module.at_cursor else {}
    return [
        named(name, each) for name, each in reversed(names.items()) if isinstance(each, Variable) and name not in taken
    ]


def unwritten(offers: list[Offer], cursor: Cursor) -> list[Offer]:
    """Leaves out the keys that follow in the same braces, which the tree, cut off at the cursor, does not have."""
    tokens = cursor.module.parsed.tokens
    first = bisect_left(tokens, cursor.start, key=lambda token: token.start)
    taken, depth = set(), 0
    for before, (token, following) in enumerate(pairwise(tokens[first:]), first - 1):
        if token.type in CLOSER_OF:
            depth += 1
        elif token.type in CLOSERS:
            depth -= 1
        if depth < 0:
            break
        has_colon = depth == 0 and following.type == "_COLON"
        is_alone = tokens[before].type in ("_COMMA", "_NL") and following.type in ("_COMMA", "_NL", "RBRACE")
        if token.start != cursor.start and (has_colon or (depth == 0 and is_alone)):
            taken.add(token.text)
        elif has_colon:  # this very key is being changed
            offers = [offer._replace(text=None) for offer in offers]
    return [offer for offer in offers if offer.label not in taken]


def _type_wanted_of(module: Module, nodes: list[tree.Node]) -> Type:
    """The type of the object at the end of `nodes`: by its name, by where it goes, or by what it copies."""
    literal = nodes[-1]
    if isinstance(literal, tree.Object) and literal.schema:
        schema = module.referents.get(literal.schema)
        return schema if isinstance(schema, NamedType) else UNKNOWN
    expected = module.at_cursor.expected if module.at_cursor else None
    for wanted in (_part_of_argument(module, nodes), unwrapped(expected or UNKNOWN)):
        if fields_of(wanted):
            return wanted
    spreads = literal.spreads if isinstance(literal, tree.Object) else []
    return union(module.types.get(spread.value, UNKNOWN) for spread in spreads)


def _part_of_argument(module: Module, nodes: list[tree.Node]) -> Type:
    """The type that a tool wants for the value at the end of `nodes`, which the checker does not pass down."""
    match nodes[-2:]:
        case [tree.Call(callee=callee), _] if isinstance(tool := module.referents.get(callee), Tool):
            return (isinstance(tool.target, Signature) and argument_type(tool.target)) or UNKNOWN
        case [tree.Field(name=name), _]:
            field = fields_of(_part_of_argument(module, nodes[:-2])).get(name.text)
            return field.type if field else UNKNOWN
        case [tree.Array(), _]:
            return element_of(_part_of_argument(module, nodes[:-1]))
    return UNKNOWN
