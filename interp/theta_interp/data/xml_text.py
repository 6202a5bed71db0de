"""XML, through expat. No entity is expanded or fetched."""

from __future__ import annotations

import re
from array import array
from collections import defaultdict
from typing import Any
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from ..check.types import JSON, NULL, UNKNOWN, ArrayType, MapType, ObjectType, Shape, Type, shapes
from ..limits import MAX_JSON_DEPTH
from ..pace import check
from ..schema.wire import from_wire
from ..values import Value
from .faults import TOO_DEEP, DataError, Steps, UnfitError, admitted, line_at
from .typed import Parsed, Reader, Unreadable, key_for

_OTHER_ENCODING = re.compile(r"""(?i)\s*<\?xml[^>]*encoding=["'](?!utf-?8)([\w-]+)""")

_Part = Element | str  # a child, or the text of an attribute


def from_xml(text: str, type_: Type) -> Value:
    text = admitted(text)
    if (declared := _OTHER_ENCODING.match(text)) and "\ufffd" in text:
        advice = f"convert it with `iconv -f {declared[1]} -t UTF-8`"
        raise DataError(f"the file is not UTF-8; {advice}", line_at(text, text.index("\ufffd")))
    root, lines = _parse(text)

    def line_of(element: Element) -> int:
        return next((line for each, line in zip(root.iter(), lines, strict=True) if each is element), lines[0])

    wires = _Layout(type_).fields
    if _local(root.tag).lower() == "html" and wires and not wires.keys() & {root.tag, *_parts_of(root)}:
        raise DataError("this is an HTML page, and has none of the type's fields; has a download failed?", lines[0])
    top = root
    if _local(root.tag) in wires and _local(root.tag) not in _parts_of(root):  # such as a <testsuite> that stands alone
        top = Element("")
        top.append(root)
    if misplaced := _misplaced(top, wires):
        holder, element = misplaced
        where = f"<{element.tag}> lies within <{holder.tag}>, and the type looks for it directly in <{root.tag}>"
        raise DataError(f"{where}; give the type a field `{_local(holder.tag)}`", line_of(element))
    try:
        given = Reader(has_only_text=True).of(type_)(_Arranger().one(top, type_))
    except UnfitError as misfit:
        raise misfit.at(line_of(_element_at(top, misfit.steps)), None if misfit.steps else f"<{root.tag}>") from None
    root.clear()
    return from_wire(given, type_)


def _parse(text: str) -> tuple[Element, array[int]]:
    """The root, and the line of each element in the order of the text."""
    parser, builder, lines, depth = expat.ParserCreate("utf-8"), TreeBuilder(), array("I"), 0
    start_of_xml = text.lstrip()
    lines_before = text.count("\n", 0, len(text) - len(start_of_xml))

    def start(name: str, attributes: dict[str, str]) -> None:
        nonlocal depth
        check()
        depth += 1
        lines.append(lines_before + parser.CurrentLineNumber)
        if depth > MAX_JSON_DEPTH:
            raise DataError(TOO_DEEP, lines[-1])
        builder.start(name, attributes)

    def end(name: str) -> None:
        nonlocal depth
        depth -= 1
        builder.end(name)

    def refuse(name: str, *_: object) -> None:
        reason = f"the entity `{name[:40]}` is never expanded; write its text out"
        raise DataError(reason, lines_before + parser.CurrentLineNumber)

    parser.buffer_text = parser.specified_attributes = True  # a default for an attribute would expand too
    parser.StartElementHandler, parser.EndElementHandler, parser.CharacterDataHandler = start, end, builder.data
    parser.EntityDeclHandler = parser.SkippedEntityHandler = refuse
    try:
        parser.Parse(start_of_xml.encode("utf-8", "surrogatepass"), True)
    except expat.ExpatError as error:
        reason = f"this is not XML: {expat.ErrorString(error.code)} (at column {error.offset + 1})"
        raise DataError(reason, lines_before + error.lineno) from None
    return builder.close(), lines


class _Layout:
    """What a type can make of an element."""

    def __init__(self, type_: Type) -> None:
        members: tuple[Shape, ...] = shapes(type_)
        objects = [each for each in members if isinstance(each, ObjectType)]
        self.fields = {field.wire: field.type for each in objects for field in each.fields.values()}
        self.item = next((each.element for each in members if isinstance(each, ArrayType)), None)
        self.entry = next((each.element for each in members if isinstance(each, MapType)), None)
        self.is_untyped = JSON in members or UNKNOWN in members
        self.is_object, self.may_be_null = bool(objects), NULL in members
        self.may_be_text = not all(each is NULL or isinstance(each, ObjectType | MapType) for each in members)


class _Arranger:
    """Turns elements into mappings, lists and text, as the type has them. Only it can tell one child from a list."""

    def __init__(self) -> None:
        self._layouts: dict[Type, _Layout] = {}

    def _layout(self, type_: Type) -> _Layout:
        return self._layouts.get(type_) or self._layouts.setdefault(type_, _Layout(type_))

    def one(self, part: _Part, type_: Type) -> Parsed:
        if isinstance(part, str):
            return part
        check()
        layout, is_leaf = self._layout(type_), not (len(part) or part.attrib)
        has_fields = layout.is_object or layout.entry is not None or layout.is_untyped
        if not has_fields or (is_leaf and layout.may_be_text):
            return "".join(part.itertext()).strip()
        parts = _parts_of(part)
        own_text = "".join([part.text or "", *(child.tail or "" for child in part)]).strip()
        if not layout.is_object:
            named = {name: each for name, each in parts.items() if ":" not in name}
            entries = {name: self._several(each, layout.entry or JSON) for name, each in named.items()}
            return {"text": own_text} | entries if own_text else entries
        if part.tag in parts and _local(part.tag) not in layout.fields:  # as PHPUnit nests its suites
            inner = (child.tag for nested in part if nested.tag == part.tag for child in nested.iter())
            if lost := next((tag for tag in inner if tag in layout.fields), None):
                return Unreadable(f"holds another <{part.tag}> with a <{lost}>; give its type a field `{part.tag}`")
        fields: dict[str, Parsed] = {}
        for wire, field_type in layout.fields.items():
            if key := key_for(wire, parts):
                fields[wire] = self._several(parts[key], field_type)
            elif wire == "text":
                fields[wire] = None if not own_text and self._layout(field_type).may_be_null else own_text
            elif self._layout(field_type).item is not None:
                fields[wire] = []
        return fields

    def _several(self, parts: list[_Part], type_: Type) -> Parsed:
        layout = self._layout(type_)
        if len(parts) > 1 and isinstance(parts[0], str) and not layout.is_untyped:  # an attribute and a child
            parts = parts[:1] if layout.may_be_text and layout.item is None else parts[1:]
        if layout.item is not None or (layout.is_untyped and len(parts) > 1):
            return [self.one(part, layout.item or JSON) for part in parts]
        if len(parts) > 1:
            return Unreadable(f"is there {len(parts)} times; read it as an array")
        return self.one(parts[0], type_)


def _parts_of(element: Element) -> dict[str, list[_Part]]:
    """The attributes and children by name. One with a prefix also goes by the rest, if no other has that name."""
    parts: dict[str, list[_Part]] = defaultdict(list)
    for name, value in element.attrib.items():
        parts[name].append(value)
    for child in element:
        parts[child.tag].append(child)
    for name in [name for name in parts if ":" in name and not name.startswith("xmlns:")]:
        parts.setdefault(_local(name), parts[name])
    return parts


def _misplaced(root: Element, fields: dict[str, Type]) -> tuple[Element, Element] | None:
    """A child, and an element in it that would be lost because the type looks for it a level too high."""
    parts = _parts_of(root)
    empty = {wire for wire, type_ in fields.items() if _Layout(type_).item is not None and not key_for(wire, parts)}
    unread = (child for child in root if _local(child.tag).replace("-", "_") not in fields)
    is_wrapper = len({child.tag for child in root}) == 1
    inner = ((child, each) for child in unread for each in child if _local(each.tag) in empty)
    return next(inner, None) if empty and is_wrapper else None


def _element_at(element: Element, steps: Steps) -> Element:
    found: list[Any] = [element]
    for step in steps:
        if isinstance(step, int):
            found = found[step : step + 1]
        else:
            parts = _parts_of(element)
            found = [part for part in parts.get(key_for(step, parts) or "", ()) if isinstance(part, Element)]
        if not found:
            break
        element = found[0]
    return element


def _local(name: str) -> str:
    return name.rpartition(":")[2]
