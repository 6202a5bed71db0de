"""XML, through expat. No entity is expanded or fetched."""

from __future__ import annotations

import re
from array import array
from collections import defaultdict
from collections.abc import Callable, Container
from functools import cached_property
from typing import Any
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from ..check.types import JSON, NULL, UNKNOWN, ArrayType, MapType, ObjectType, Shape, Type, shapes
from ..diagnostics import listing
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

    layout, top = _Layout(type_), root
    if _local(root.tag) in layout.fields and _local(root.tag) not in _parts_of(root):  # such as a lone <testsuite>
        top = Element("")
        top.append(root)
    is_html = _local(root.tag).lower() == "html"
    if is_html and layout.is_foreign(top):
        raise DataError("this is an HTML page, and has none of the type's fields; has a download failed?", lines[0])
    try:
        given = Reader(has_only_text=True).of(type_)(_Arranger(line_of).one(top, type_))
    except UnfitError as misfit:
        raise misfit.at(line_of(_element_at(top, misfit.steps)), None if misfit.steps else f"<{root.tag}>") from None
    if layout.arrays and layout.is_foreign(top):  # it would pass for an empty report
        advice = f"if it is the right document, name the schema `{_letters(root.tag).capitalize()}`"
        raise DataError(f"<{root.tag}> has no {listing(list(layout.fields), 'or')}; {advice}", lines[0])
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
        self._names = {_letters(each.name) for each in objects}

    @cached_property
    def arrays(self) -> set[str]:
        """The fields that take every child of their name."""
        return {wire for wire, type_ in self.fields.items() if _Layout(type_).item is not None}

    @cached_property
    def arrays_below(self) -> set[str]:
        """The arrays of objects that the fields' own types have, at any depth."""
        found, seen, pending = set(), set(), list(self.fields.values())
        while pending:
            if (type_ := pending.pop()) not in seen:
                seen.add(type_)
                layout = _Layout(type_)
                pending += [*layout.fields.values(), *filter(None, [layout.item])]
                found |= {
                    wire for wire in layout.arrays if _Layout(_Layout(layout.fields[wire]).item or JSON).is_object
                }
        return found

    def is_foreign(self, root: Element) -> bool:
        """Whether nothing ties a root to the type: no field, and no name such as `testsuites` for `testsuite`."""
        parts, name = _parts_of(root), _letters(root.tag)
        is_tied = any(wire == "text" or key_for(wire, parts) or name.startswith(_letters(wire)) for wire in self.fields)
        return bool(self.fields) and not is_tied and name not in self._names


class _Arranger:
    """Turns elements into mappings, lists and text, as the type has them. Only it can tell one child from a list."""

    def __init__(self, line_of: Callable[[Element], int]) -> None:
        self._line_of = line_of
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
        self._refuse_loss(part, layout)
        fields: dict[str, Parsed] = {}
        for wire, field_type in layout.fields.items():
            if key := key_for(wire, parts):
                fields[wire] = self._several(parts[key], field_type)
            elif wire == "text":
                fields[wire] = None if not own_text and self._layout(field_type).may_be_null else own_text
            elif self._layout(field_type).item is not None:
                fields[wire] = []
        return fields

    def _refuse_loss(self, element: Element, layout: _Layout) -> None:
        """Raises `DataError` for an element that the type lists at another depth, since a list would lack it.

        A feed's own <link> is no loss to its entries' links, nor a package's <counter> to the report's. So it must lie
        in an element of the same kind, as <testsuite> is to <testsuites>, or the array must have nothing else.
        """
        if not (layout.arrays or layout.arrays_below):
            return
        present = {_local(child.tag).replace("-", "_") for child in element}
        empty = {wire for wire in layout.arrays if _local(wire).replace("-", "_") not in present}
        is_group = any(_local(element.tag).startswith(wire) for wire in layout.arrays)
        for child in element:
            if _is_among(child, layout.fields):
                continue
            advice = f"give the type of <{element.tag}> a field `{_local(child.tag)}`"
            if is_group and _is_among(child, layout.arrays_below):
                where = f"<{child.tag}> lies directly in <{element.tag}>, and the type looks for it further down"
                raise DataError(f"{where}; {advice}", self._line_of(child))
            missed = layout.arrays if element.tag.startswith(child.tag) else empty
            for inner in child.iter() if missed else ():
                if _is_among(inner, missed):
                    where = f"<{inner.tag}> lies within <{child.tag}>, and the type looks for it further up"
                    raise DataError(f"{where}; {advice}", self._line_of(inner))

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


def _is_among(element: Element, wires: Container[str]) -> bool:
    name = _local(element.tag)
    return name in wires or element.tag in wires or name.replace("-", "_") in wires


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


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", _local(name).lower())


def _local(name: str) -> str:
    return name.rpartition(":")[2]
