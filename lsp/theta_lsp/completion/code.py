"""Completion in code. What is offered follows from the part that the cursor's placeholder plays in the tree."""

from __future__ import annotations

from bisect import bisect_left
from itertools import pairwise

from theta_interp.check.builtins import CALL_OPTIONS, FUNCTIONS, THINKING_LEVELS, Signature, methods_of
from theta_interp.check.calls import argument_type
from theta_interp.check.matching import patterns_for
from theta_interp.check.model import Module, Tool, Variable
from theta_interp.check.settings import SESSION_KEYS
from theta_interp.check.types import (
    UNKNOWN,
    ArrayType,
    EnumType,
    Field,
    LiteralType,
    NamedType,
    ObjectType,
    ResultType,
    Type,
    describe,
    one_of,
    shapes,
    union,
)
from theta_interp.source import LIBRARY_SUFFIXES, PROGRAM_SUFFIXES
from theta_interp.syntax import tree
from theta_interp.syntax.tokens import CLOSER_OF, CLOSERS

from ..links import escaped
from ..tools import add_tool, known_tools
from ..unfinished import Cursor
from .offers import Kind, Offer, keywords, named, paths, types
from .settings import complete_key, complete_value

_VALUE_WORDS = ("true", "false", "null", "Ok", "Err", "match", "invoke", "par for")
_STATEMENT_WORDS = ("let", "if", "else", "for", "while", "return")
_DECLARATION_WORDS = ("fn", "subagent fn", "schema", "enum", "import")
_JOINING_WORDS = ("else", "in", "with", "max", "as", "from", "by")
_WORDS_AFTER = {
    "else": ("if",), "par": ("for",), "subagent": ("fn",), "`": ("with",), ")": ("with", "max"), "}": ("else", "from"),
}  # fmt: skip
_NEAR = 80  # names that come before the keywords, which a long list must not push out


def complete_code(cursor: Cursor, trigger: str | None) -> list[Offer]:
    """`trigger` is the character that made the editor ask, when the person did not."""
    if cursor.in_text:
        return []
    if not cursor.has_placeholder or not cursor.nodes or isinstance(cursor.nodes[-1], tree.Broken):
        return [] if cursor.in_string or trigger else _after_word(cursor)
    offers = _in_special_place(cursor)
    if offers is not None:
        return offers
    if cursor.in_string:
        return _constants(cursor, _wanted(cursor))
    opens_hole = cursor.before.type == "HOLE"
    return _values(cursor) if opens_hole or not trigger else []  # a `{`, `<` or `/` of another kind


def _after_word(cursor: Cursor) -> list[Offer]:
    """Where no name fits, only a keyword can go on."""
    if cursor.before.type in ("FN", "SCHEMA", "ENUM", "FOR", "_DOT") or not cursor.typed:
        return []
    return keywords(_WORDS_AFTER.get(cursor.before.text, _JOINING_WORDS))


def _in_special_place(cursor: Cursor) -> list[Offer] | None:
    """None means that a value goes here."""
    module, nodes = cursor.module, cursor.nodes
    node, parent = nodes[-1], nodes[-2] if len(nodes) > 1 else None
    if entry := next((each for each in nodes if isinstance(each, tree.Entry)), None):
        return _setting(cursor, entry)
    match parent:
        case tree.Import():
            return _quoted_paths(cursor, LIBRARY_SUFFIXES)
        case tree.Call(callee=tree.Name(text="invoke"), arguments=[only]) if only is node:
            return _quoted_paths(cursor, PROGRAM_SUFFIXES) if cursor.in_string else []
        case tree.Binder() if isinstance(variable := module.referents.get(parent.name), Variable):
            return _patterns(cursor, variable.type) if variable.kind == "pattern binding" else _new_name(cursor)
        case _ if cursor.in_string:
            return None
        case tree.Member() if node is parent.name:
            return _members(module, parent.target)
        case tree.NamedType():
            is_returned = isinstance(nodes[-3], tree.Function)
            return types(module) + keywords(["void"] * is_returned)
        case tree.Specifier() if node is parent.name:
            return _exports(module, nodes[0])
        case tree.Field() if node is parent.name:
            return _unwritten(_keys(module, nodes[:-2]), cursor)
        case tree.FieldPattern() if node is parent.name:
            return _unwritten(_pattern_keys(module, nodes[:-2]), cursor)
    return None if module.at_cursor else _new_name(cursor)


def _quoted_paths(cursor: Cursor, suffixes: tuple[str, ...]) -> list[Offer]:
    offers = paths(cursor.module, cursor.typed, cursor.offset, suffixes)
    return [offer._replace(text=escaped(offer.label)) for offer in offers]


def _new_name(cursor: Cursor) -> list[Offer]:
    return keywords(["mut"] * (cursor.before.type == "LET" and bool(cursor.typed)))


def _setting(cursor: Cursor, entry: tree.Entry) -> list[Offer]:
    if cursor.nodes[-1] is entry.key:
        mapping = cursor.nodes[-3]
        return complete_key(
            SESSION_KEYS, [each.key.text for each in tree.children(mapping) if isinstance(each, tree.Entry)]
        )
    written = cursor.module.source.text[entry.key.end : cursor.offset].partition(":")[2]
    return complete_value(cursor.module, entry.key.text, written, cursor.offset)


def _members(module: Module, target: tree.Expression) -> list[Offer]:
    if isinstance(target, tree.Name) and isinstance(enum := module.referents.get(target), EnumType):
        return [named(*variant) for variant in enum.variants.items()]
    type_ = module.types.get(target, UNKNOWN)
    fields = _fields_of(type_)
    methods = {name: each for shape in shapes(type_) for name, each in methods_of(shape).items() if name not in fields}
    return [
        *(named(*field) for field in fields.items()),
        *(
            named(name, each, Kind.Property if each.parameters is None else Kind.Method)
            for name, each in methods.items()
        ),
    ]


def _fields_of(type_: Type) -> dict[str, Field]:
    """For a union, those that more of its schemas have come first."""
    schemas = [shape for shape in shapes(type_) if isinstance(shape, ObjectType)]
    fields = {name: field for schema in schemas for name, field in schema.fields.items()}
    return dict(sorted(fields.items(), key=lambda item: -sum(item[0] in schema.fields for schema in schemas)))


def _exports(module: Module, statement: tree.Node) -> list[Offer]:
    if not isinstance(statement, tree.Import) or statement not in module.imports:
        return []
    taken = {specifier.name.text for specifier in statement.specifiers}
    return [named(name, symbol) for name, symbol in module.imports[statement].exports.items() if name not in taken]


def _unwritten(keys: list[Offer], cursor: Cursor) -> list[Offer]:
    """Leaves out the keys that follow in the same braces, which the tree, cut off at the cursor, does not have."""
    tokens = cursor.module.parsed.tokens
    taken, depth = set(), 0
    for token, following in pairwise(tokens[bisect_left(tokens, cursor.start, key=lambda token: token.start) :]):
        depth += (token.type in CLOSER_OF) - (token.type in CLOSERS)
        if depth < 0:
            break
        if depth == 0 and following.type == "_COLON":
            if token.start == cursor.start:  # this very key is being changed, and has its colon
                keys = [offer._replace(text=None) for offer in keys]
            else:
                taken.add(token.text)
    return [offer for offer in keys if offer.label not in taken]


def _keys(module: Module, nodes: list[tree.Node]) -> list[Offer]:
    """The fields that the object at the end of `nodes` still lacks."""
    literal, owner = nodes[-1], nodes[-2] if len(nodes) > 1 else None
    taken = {field.name.text for field in tree.children(literal) if isinstance(field, tree.Field)}
    if isinstance(owner, tree.Call | tree.Query) and literal is owner.options:
        taken |= {"cwd"} if isinstance(owner, tree.Query) else set()
        offers = [named(name, option, Kind.Property) for name, option in CALL_OPTIONS.items()]
    else:
        offers = [named(*field) for field in _fields_of(_type_wanted_of(module, nodes)).items()]
    return [offer._replace(text=f"{offer.label}: ") for offer in offers if offer.label not in taken]


def _type_wanted_of(module: Module, nodes: list[tree.Node]) -> Type:
    """The type of the constructor at the end of `nodes`, or of that part of a tool's argument."""
    match nodes[-2:]:
        case [*_, tree.Object(schema=tree.Name() as name)]:
            return schema if isinstance(schema := module.referents.get(name), NamedType) else UNKNOWN
        case [tree.Call(callee=callee), _] if isinstance(tool := module.referents.get(callee), Tool):
            return (isinstance(tool.target, Signature) and argument_type(tool.target)) or UNKNOWN
        case [tree.Field(name=name), _]:
            field = _fields_of(_type_wanted_of(module, nodes[:-2])).get(name.text)
            return field.type if field else UNKNOWN
        case [tree.Array(), _]:
            return _element_of(_type_wanted_of(module, nodes[:-1]))
    return UNKNOWN


def _element_of(type_: Type) -> Type:
    return union(shape.element for shape in shapes(type_) if isinstance(shape, ArrayType))


def _pattern_keys(module: Module, nodes: list[tree.Node]) -> list[Offer]:
    taken = {field.name.text for field in tree.children(nodes[-1]) if isinstance(field, tree.FieldPattern)}
    return [named(name, field) for name, field in _fields_of(_subject_of(module, nodes)).items() if name not in taken]


def _subject_of(module: Module, nodes: list[tree.Node]) -> Type:
    """The type that the pattern at the end of `nodes` is matched against."""
    match nodes[-2:]:
        case [_, tree.ObjectPattern(head=tree.Name() as head)]:
            return schema if isinstance(schema := module.referents.get(head), NamedType) else UNKNOWN
        case [tree.Arm(), _] if isinstance(match := nodes[-3], tree.Match):
            return module.types.get(match.subject, UNKNOWN)
        case [tree.ResultPattern(head=head), _]:
            results = [shape for shape in shapes(_subject_of(module, nodes[:-1])) if isinstance(shape, ResultType)]
            return union(result.error if head.text == "Err" else result.ok for result in results)
        case [tree.FieldPattern(name=name), _]:
            return field.type if isinstance(field := module.referents.get(name), Field) else UNKNOWN
        case [tree.ArrayPattern(), _]:
            return _element_of(_subject_of(module, nodes[:-1]))
    return UNKNOWN


def _patterns(cursor: Cursor, subject: Type) -> list[Offer]:
    if cursor.in_string:
        return _constants(cursor, subject)
    patterns = patterns_for(subject) or (["Ok(_)", "Err(_)"] if UNKNOWN in shapes(subject) else [])
    schemas = [shape for shape in shapes(subject) if isinstance(shape, ObjectType) and shape.name]
    arms = match.arms if len(cursor.nodes) > 3 and isinstance(match := cursor.nodes[-4], tree.Match) else []
    written = {cursor.module.source.span(arm.pattern).text for arm in arms[:-1]}
    return [
        *(Offer(pattern, Kind.Value) for pattern in patterns if pattern not in written),
        *(named(each.name, each) for each in schemas[:1] if not patterns),
    ]


def _wanted(cursor: Cursor) -> Type:
    """The type of value that would fit."""
    module = cursor.module
    match cursor.nodes[-2:]:
        case [tree.Binary(operator="==" | "!=", left=left), _]:
            return module.types.get(left, UNKNOWN)
        case [tree.Field(name=name), _] if module.referents.get(name) is CALL_OPTIONS["thinking"]:
            return one_of(*THINKING_LEVELS)
    return (module.at_cursor and module.at_cursor.expected) or UNKNOWN


def _constants(cursor: Cursor, wanted: Type) -> list[Offer]:
    """The values of a union of strings, or of an enum."""
    words = [shape for shape in shapes(wanted) if isinstance(shape, LiteralType) and isinstance(shape.value, str)]
    if cursor.in_string:
        return [Offer(escaped(str(word.value)), Kind.Value, start=cursor.start) for word in words]
    enums = [(name, each) for name, each in cursor.module.names.items() if isinstance(each, EnumType)]
    return [
        *(Offer(describe(word), Kind.Value) for word in words),
        *(
            named(f"{name}.{key}", variant)
            for name, enum in enums
            if enum in shapes(wanted)
            for key, variant in enum.variants.items()
        ),
    ]


def _values(cursor: Cursor) -> list[Offer]:
    module, nodes = cursor.module, cursor.nodes
    is_top_level = len(nodes) == 1
    if is_top_level and module.is_library:
        return keywords([*_DECLARATION_WORDS, "export"])
    names = module.at_cursor.names if module.at_cursor else module.names
    words = list(_VALUE_WORDS)
    if is_top_level or isinstance(nodes[-2], tree.Block):
        words += _STATEMENT_WORDS + _DECLARATION_WORDS * is_top_level
        words += ("break", "continue") * any(isinstance(node, tree.For | tree.While) for node in nodes)
    nearest_first = [named(name, symbol) for name, symbol in reversed(names.items())]
    return [
        *_constants(cursor, _wanted(cursor)),
        *nearest_first[:_NEAR],
        *keywords(words),
        *(named(name, function) for name, function in FUNCTIONS.items() if name not in names),
        *nearest_first[_NEAR:],
        *_unlisted_tools(cursor, set(names)),
    ]


def _unlisted_tools(cursor: Cursor, taken: set[str]) -> list[Offer]:
    """Choosing one adds it to `tools:`."""
    module = cursor.module
    offers = (
        named(name, tool)._replace(also=add_tool(module, name, cursor.start))
        for name, tool in known_tools(module).items()
        if name not in taken
    )
    return [offer for offer in offers if offer.also]
