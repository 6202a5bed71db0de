"""Completion in frontmatter, and in the `with` of a `subagent fn`. It goes by the text: unfinished YAML has no tree."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping

from theta_interp.check.header import HEADER_KEYS
from theta_interp.check.model import Module
from theta_interp.check.settings import CHOICES, SUB_KEYS, USUAL_ROLES
from theta_interp.check.types import EnumType, ObjectType, shape_of
from theta_interp.source import PROGRAM_SUFFIXES

from ..tools import can_be_listed, known_tools
from .offers import Kind, Offer, keywords, named, types
from .paths import paths

_KEY = re.compile(r"^([\w-]+):", re.MULTILINE)
_SWITCH = ("true", "false")
_VALUES = {**CHOICES, "model": USUAL_ROLES, "bind_model": USUAL_ROLES, "bind_echo": _SWITCH, "context": _SWITCH}
_VALUES |= {"sandbox": _SWITCH, "network": _SWITCH}


def complete_frontmatter(module: Module, offset: int) -> list[Offer]:
    text = module.source.text
    line = text[text.rfind("\n", 0, offset) + 1 : offset]
    keys = list(_KEY.finditer(text, 0, module.parsed.body_start))
    if line.startswith("--") or re.search(r"(^|\s)#", line) or "---" not in text[:offset]:
        return []
    if re.fullmatch(r"(\w[\w-]*)?", line):
        taken = [key[1] for key in keys if key.start() != offset - len(line)]
        offers = complete_key(HEADER_KEYS, taken, has_colon=_KEY.match(text, offset - len(line)) is not None)
        return [offer._replace(start=offset - len(line)) for offer in offers]
    above = [key for key in keys if key.end() <= offset]
    return complete_value(module, above[-1][1], text[above[-1].end() : offset], offset) if above else []


def complete_key(keys: Mapping[str, str], taken: Collection[str], has_colon: bool = False) -> list[Offer]:
    return [
        Offer(key, Kind.Property, doc=doc, text=key if has_colon else f"{key}: ")
        for key, doc in keys.items()
        if key not in taken
    ]


def complete_value(module: Module, key: str, written: str, offset: int) -> list[Offer]:
    """Offers for a setting's value. `written` stands between the key's colon and the cursor."""
    line = written.rpartition("\n")[2]
    if key == "tools":
        return _tools(module, written, offset)
    if key == "params":
        return _parameter(module, line)
    if key == "system":
        return _insertion(module, line)
    if key in SUB_KEYS and (key not in _VALUES or re.search(r"[{\n]", written)):
        inner, colon, _ = re.split(r"[{,]", line)[-1].partition(":")
        if not colon:
            return complete_key(SUB_KEYS[key], re.findall(r"\b(\w+):", written))
        key = inner.strip()
    return [Offer(value, Kind.Value) for value in _VALUES.get(key, ())]


def _tools(module: Module, written: str, offset: int) -> list[Offer]:
    *earlier, typed = re.split(r"""[\s,\["']+""", written)
    if earlier[-1:] == ["as"]:
        return []
    files = [offer for offer in paths(module, typed, offset, PROGRAM_SUFFIXES) if can_be_listed(offer.label)]
    if "/" in typed or typed.startswith("."):
        return files
    tools = [named(name, tool) for name, tool in known_tools(module).items() if name not in earlier]
    return tools + [offer for offer in files if offer.kind == Kind.File and offer.label not in earlier]


def _parameter(module: Module, line: str) -> list[Offer]:
    """Offers for a parameter: a type after `name:`, and a constant after `=`."""
    _, colon, value = line.partition(":")
    if "=" not in value:
        return types(module) if colon else []
    enums = {name: symbol for name, symbol in module.names.items() if isinstance(symbol, EnumType)}
    head, dot, _ = re.split(r"[^\w.]", value)[-1].partition(".")
    if dot:
        return [named(*variant) for variant in enums[head].variants.items()] if head in enums else []
    return [*(named(*enum) for enum in enums.items()), *keywords(["true", "false", "null"])]


def _insertion(module: Module, line: str) -> list[Offer]:
    """The `${param.field}` of a system prompt."""
    _, opener, path = line.rpartition("${")
    if not opener or "}" in path:
        return []
    params = {param.name: param for param in module.header.params}
    *outer, _ = path.strip().split(".")
    if not outer:
        return [named(*param) for param in params.items()]
    shape = shape_of(params[outer[0]].type) if outer[0] in params else None
    for name in outer[1:]:
        field = shape.fields.get(name) if isinstance(shape, ObjectType) else None
        shape = shape_of(field.type) if field else None
    return [named(*field) for field in shape.fields.items()] if isinstance(shape, ObjectType) else []
