"""Completion in code. What is offered follows from the part that the cursor's placeholder plays in the tree."""

from __future__ import annotations

from theta_interp.check.builtins import CALL_OPTIONS, FUNCTIONS, THINKING_LEVELS, Signature, methods_of
from theta_interp.check.model import Module, Variable
from theta_interp.check.settings import SESSION_KEYS
from theta_interp.check.types import UNKNOWN, EnumType, Field, Type, one_of, shapes
from theta_interp.source import PROGRAM_SUFFIXES
from theta_interp.syntax import tree

from ..generics import for_receiver
from ..links import escaped
from ..tools import add_tool, known_tools
from ..unfinished import Cursor
from .fields import keys, unwritten
from .offers import Kind, Offer, constants, fields_of, keywords, named, types
from .paths import library_paths, paths
from .patterns import pattern_keys, patterns, variants
from .settings import complete_key, complete_value

_VALUE_WORDS = ("true", "false", "null", "Ok", "Err", "if", "match", "invoke", "par for", "race for", "agent")
_STATEMENT_WORDS = ("let", "else", "for", "while", "defer")
_DECLARATION_WORDS = ("fn", "subagent fn", "schema", "enum", "import")
_JOINING_WORDS = ("if", "else", "in", "with", "max", "key", "after", "as", "from", "by")
_WORDS_AFTER = {
    "else": ("if",), "par": ("for",), "race": ("for",), "subagent": ("fn",), "`": ("with",), "}": ("else", "from"),
    ")": ("with", "max", "key", "after"),
}  # fmt: skip
_HOLDS_A_VALUE = tree.Let | tree.Assign | tree.Return | tree.Binary | tree.Ternary | tree.Arm | tree.Lambda | tree.Block
_NEAR = 80  # names that come before the keywords, which a long list must not push out


def complete_code(cursor: Cursor, trigger: str | None) -> list[Offer]:
    """The offers at a cursor. `trigger` is the character that made the editor ask, if one did."""
    if cursor.in_text:
        return []
    if not cursor.has_placeholder or not cursor.nodes or isinstance(cursor.nodes[-1], tree.Broken):
        return [] if cursor.in_string or trigger else _after_word(cursor)
    offers = _in_special_place(cursor)
    if offers is not None:
        return offers
    if cursor.in_string:
        return constants(cursor, _wanted(cursor))
    opens_hole = cursor.before.type == "HOLE"
    return _values(cursor) if opens_hole or not trigger else []  # a `{`, `<` or `/` of another kind


def _after_word(cursor: Cursor) -> list[Offer]:
    """The keywords that can go on where no name fits."""
    if cursor.before.type in ("FN", "SCHEMA", "ENUM", "FOR", "_DOT") or not cursor.typed:
        return []
    return keywords(_WORDS_AFTER.get(cursor.before.text, _JOINING_WORDS))


def _in_special_place(cursor: Cursor) -> list[Offer] | None:
    """The offers for a path, a member, a type or a key. None where a value goes."""
    module, nodes = cursor.module, cursor.nodes
    node, parent = nodes[-1], nodes[-2] if len(nodes) > 1 else None
    if entry := next((each for each in nodes if isinstance(each, tree.Entry)), None):
        return _setting(cursor, entry)
    match parent:
        case tree.Import():
            return _in_quotes(library_paths(module, cursor.typed, cursor.offset))
        case tree.Call(callee=tree.Name(text="invoke"), arguments=[only]) if only is node:
            return _in_quotes(paths(module, cursor.typed, cursor.offset, PROGRAM_SUFFIXES)) if cursor.in_string else []
        case tree.Binder() if isinstance(variable := module.referents.get(parent.name), Variable):
            return patterns(cursor, variable.type) if variable.kind == "pattern binding" else _new_name(cursor)
        case _ if cursor.in_string:
            return None
        case tree.Member() if node is parent.name:
            return _members(module, parent.target)
        case tree.VariantPattern() if node is parent.name:
            return variants(cursor, parent)
        case tree.NamedType():
            is_returned = isinstance(nodes[-3], tree.Function)
            return types(module) + keywords(["void"] if is_returned else [])
        case tree.Specifier() if node is parent.name:
            return _exports(module, nodes[0])
        case tree.Field() if node is parent.name:
            return keys(cursor, nodes[:-2])
        case tree.FieldPattern() if node is parent.name:
            return unwritten(pattern_keys(module, nodes[:-2]), cursor)
    return None if module.at_cursor else _new_name(cursor)


def _in_quotes(offers: list[Offer]) -> list[Offer]:
    return [offer._replace(text=escaped(offer.label)) for offer in offers]


def _new_name(cursor: Cursor) -> list[Offer]:
    return keywords(["mut"]) if cursor.before.type == "LET" and cursor.typed else []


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
    fields = fields_of(type_)
    offers = [named(*field) for field in fields.items()]
    methods = {name: each for shape in shapes(type_) for name, each in methods_of(shape).items() if name not in fields}
    for name, signature in methods.items():
        kind = Kind.Property if signature.parameters is None else Kind.Method
        offers.append(named(name, for_receiver(signature, type_), kind))
    return offers


def _exports(module: Module, statement: tree.Node) -> list[Offer]:
    if not isinstance(statement, tree.Import) or statement not in module.imports:
        return []
    taken = {specifier.name.text for specifier in statement.specifiers}
    return [named(name, symbol) for name, symbol in module.imports[statement].exports.items() if name not in taken]


def _wanted(cursor: Cursor) -> Type:
    """The type of value that would fit."""
    module = cursor.module
    match cursor.nodes[-2:]:
        case [tree.Binary(operator="==" | "!=", left=left), _]:
            return module.types.get(left, UNKNOWN)
        case [tree.Field(name=name), _] if module.referents.get(name) is CALL_OPTIONS["thinking"]:
            return one_of(*THINKING_LEVELS)
        case [tree.Field(name=name), _] if isinstance(key := module.referents.get(name), Field | Signature):
            return key.type if isinstance(key, Field) else key.returns
    return (module.at_cursor and module.at_cursor.expected) or UNKNOWN


def _values(cursor: Cursor) -> list[Offer]:
    module = cursor.module
    if len(cursor.nodes) == 1 and module.is_library:
        return keywords([*_DECLARATION_WORDS, "export"])
    names = module.at_cursor.names if module.at_cursor else module.names
    nearest_first = [named(name, symbol) for name, symbol in reversed(names.items())]
    return [
        *_first_keys(cursor),
        *constants(cursor, _wanted(cursor)),
        *nearest_first[:_NEAR],
        *keywords(_words(cursor.nodes)),
        *(named(name, function) for name, function in FUNCTIONS.items() if name not in names),
        *nearest_first[_NEAR:],
        *_unlisted_tools(cursor, set(names)),
    ]


def _first_keys(cursor: Cursor) -> list[Offer]:
    """The keys for a `{ …` that the parser has taken for a block, since it has no colon yet."""
    match cursor.nodes[-3:]:
        case [holder, tree.Block(statements=[_]), _] if isinstance(holder, _HOLDS_A_VALUE):
            return keys(cursor, cursor.nodes[:-1]) if fields_of(_wanted(cursor)) else []
    return []


def _words(nodes: list[tree.Node]) -> list[str]:
    """The keywords that may stand at the end of `nodes`."""
    words = list(_VALUE_WORDS)
    match nodes[-2:]:
        case [_]:
            words += (*_STATEMENT_WORDS, "return", *_DECLARATION_WORDS)
        case [tree.Block(), _]:
            words += (*_STATEMENT_WORDS, *_jumps(nodes))
        case [tree.Arm(value=value), node] if node is value:
            words += _jumps(nodes)
    return words


def _jumps(nodes: list[tree.Node]) -> list[str]:
    """The jumps that may stand here. None leaves a lambda, a `defer` or a lane."""
    words = ["return"]
    for node in nodes:
        if isinstance(node, tree.Lambda | tree.Defer | tree.ParFor):
            words = []
        elif isinstance(node, tree.For | tree.While) and "break" not in words:
            words += ("break", "continue")
    return words


def _unlisted_tools(cursor: Cursor, taken: set[str]) -> list[Offer]:
    """The tools that choosing adds to `tools:`. A library has no such list, and may call any."""
    module = cursor.module
    offers = (
        named(name, tool)._replace(also=add_tool(module, name, cursor.start))
        for name, tool in known_tools(module).items()
        if name not in taken
    )
    return [offer for offer in offers if offer.also or module.is_library]
