"""YAML, from the events of libyaml. PyYAML's own loader is slow, expands without bound, and takes `no` for false."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

import yaml

from ..check.types import ArrayType, Type, shape_of
from ..limits import MAX_JSON_DEPTH
from ..pace import check
from ..schema.wire import from_wire
from ..values import Json, Value
from .faults import DataError, Steps, UnfitError, admitted, line_at
from .scalars import program_number
from .typed import Bare, Parsed, Reader, Unreadable

WORDS = dict.fromkeys(("", "~", "null", "Null", "NULL")) | {
    spell(str(truth)): truth for truth in (True, False) for spell in (str.lower, str.title, str.upper)
}
_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")  # which libyaml refuses
_STANDARD_TAG = re.compile(r"!|tag:yaml\.org,2002:(?:str|int|float|bool|null|seq|map|merge|timestamp|binary)")
# What aliases add is weighed in characters, and each value counts as some more.
_MOST_ADDED, _VALUE_WEIGHT = 10_000_000, 10
_MERGE = object()
_NUMBER = re.compile(r"[-+]?(?:[0-9]++\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?|0o[0-7]+")


class Located(dict[str, Json]):
    """A mapping that knows the line on which it starts."""

    line = 1


@dataclass(slots=True)
class _Open:
    """A list or a mapping whose end is yet to come."""

    value: Any
    start: Any = None  # its event
    weight_before: int = 0
    height: int = 0
    key: Any = None  # that the next value belongs to
    merged: Any = ()


class Loader:
    """Builds the documents of one text."""

    most_depth = MAX_JSON_DEPTH

    def __init__(self, *, keeps_lines: bool) -> None:
        """With `keeps_lines`, mappings are `Located`, and `line_of` works."""
        self._keeps_lines = keeps_lines
        self._open = [_Open([])]
        self._anchors: dict[str, tuple[Parsed, int, int]] = {}  # each with its weight and its height
        self._weight = self._added = 0
        self._lines: dict[tuple[int, str | int], int] = {}
        self._keys: dict[str, str] = {}  # so that a key which is repeated is held once

    def load(self, text: str) -> list[Parsed]:
        try:
            for event in yaml.parse(text, yaml.SafeLoader if _SURROGATE_ESCAPE.search(text) else yaml.CSafeLoader):
                self._take(event)
        except yaml.MarkedYAMLError as error:
            raise _not_yaml(text, error) from None
        except (yaml.YAMLError, ValueError, OverflowError) as error:
            forbidden = yaml.reader.Reader.NON_PRINTABLE.search(text)
            line = line_at(text, forbidden.start()) if forbidden else 1
            raise DataError(f"this is not YAML: {str(error).splitlines()[0]}", line) from None
        documents: list[Parsed] = self._open[0].value
        return documents

    def line_of(self, steps: Steps) -> int:
        """The line of a part of the documents. For one that `<<` has brought in, it is that of its mapping."""
        line, part = 1, self._open[0].value
        for step in steps:
            line, part = self._lines.get((id(part), step), line), part[step]
        return line

    def bare(self, text: str) -> Parsed:
        """The value of a scalar without quotes, by the core schema of YAML 1.2."""
        if text in WORDS:
            return None if WORDS[text] is None else Bare(text, WORDS[text])
        number = program_number(text) if text[0] in "0123456789+-." and "," not in text else None
        return text if number is None else Bare(text, number)

    def tagged(self, tag: str, value: Parsed) -> Parsed:
        return Unreadable(f"has the tag `{tag[:60]}`, whose meaning only its own program knows")

    def _take(self, event: Any) -> None:
        kind, holder = type(event), self._open[-1]
        if kind is yaml.ScalarEvent:
            self._scalar(event, holder)
        elif kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
            self._end(self._open.pop())
        elif isinstance(event, yaml.NodeEvent):
            check()
            if holder.key is None and isinstance(holder.value, dict):
                raise DataError("a key must be text; put a value such as `{{ name }}` in quotes", _line(event))
            if kind is yaml.AliasEvent:
                self._alias(event)
            else:
                self._start(event)

    def _scalar(self, event: Any, holder: _Open) -> None:
        text, weight = event.value, len(event.value) + _VALUE_WEIGHT
        self._weight += weight
        if holder.key is not None or not isinstance(holder.value, dict):
            check()
            is_text = event.tag == "tag:yaml.org,2002:str" or (event.style and not event.tag)
            self._put(text if is_text else self.bare(text), event, weight, 0)
        elif text in holder.value:
            raise DataError(f"`{text[:40]}` is given twice", _line(event))
        else:
            holder.key = _MERGE if text == "<<" and not event.style else self._keys.setdefault(text, text)
            if self._keeps_lines:
                self._lines[id(holder.value), text] = _line(event)

    def _start(self, event: Any) -> None:
        self._check_depth(1, event)
        value: Any = [] if isinstance(event, yaml.SequenceStartEvent) else Located() if self._keeps_lines else {}
        if isinstance(value, Located):
            value.line = _line(event)
        self._open.append(_Open(value, event, self._weight))
        self._weight += _VALUE_WEIGHT

    def _end(self, ended: _Open) -> None:
        for mapping in ended.merged:
            for key, item in mapping.items():
                ended.value.setdefault(key, item)
        self._put(ended.value, ended.start, self._weight - ended.weight_before, ended.height + 1)

    def _alias(self, event: Any) -> None:
        if event.anchor not in self._anchors:
            raise DataError(f"no `&{event.anchor[:40]}` ends before this `*`; put text in quotes", _line(event))
        value, weight, height = self._anchors[event.anchor]
        self._weight += weight
        self._added += weight
        if self._added > _MOST_ADDED:
            raise DataError(f"aliases add more than {_MOST_ADDED // 10**6} MB; write the values out", _line(event))
        self._check_depth(height, event)
        self._put(value, event, weight, height)

    def _check_depth(self, height: int, event: Any) -> None:
        if len(self._open) - 1 + height > self.most_depth:
            raise DataError(f"values are nested more than {self.most_depth} deep", _line(event))

    def _put(self, value: Parsed, event: Any, weight: int, height: int) -> None:
        tag = getattr(event, "tag", None)
        if tag and not _STANDARD_TAG.fullmatch(tag):
            value = self.tagged(tag, value)
        if event.anchor:
            self._anchors[event.anchor] = value, weight, height
        holder = self._open[-1]
        if height > holder.height:
            holder.height = height
        if holder.key is None:
            if self._keeps_lines:
                self._lines[id(holder.value), len(holder.value)] = _line(event)
            holder.value.append(value)
        elif holder.key is _MERGE:
            holder.merged = [*holder.merged, *(value if isinstance(value, list) else [value])]
            if not all(isinstance(each, dict) for each in holder.merged):
                raise DataError("`<<` takes a mapping or a list of them", _line(event))
        else:
            holder.value[holder.key] = value
        holder.key = None


def from_yaml(text: str, type_: Type) -> Value:
    text = admitted(text)
    documents = Loader(keeps_lines=False).load(text)
    filled = [position for position, document in enumerate(documents) if document is not None]
    given = [documents[position] for position in filled]
    wants_array = isinstance(shape_of(type_), ArrayType)
    is_stream = wants_array and (len(given) != 1 or isinstance(given[0], dict))
    if len(given) > 1 and not wants_array:
        raise DataError("a second document starts here; read the file as an array", _line_of(text, [filled[1]]))
    try:
        given = Reader(has_only_text=False).of(type_)(given if is_stream else next(iter(given), None))
    except UnfitError as misfit:
        document, *steps = misfit.steps if is_stream else [0, *misfit.steps]
        raise misfit.at(_line_of(text, [filled[int(document)], *steps]) if filled else 1) from None
    del documents
    return from_wire(given, type_)


def _line_of(text: str, steps: Steps) -> int:
    """The text is read again, so that one without a fault costs no memory for its lines."""
    loader = Loader(keeps_lines=True)
    loader.load(text)
    return loader.line_of(steps)


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1


def _not_yaml(text: str, error: yaml.MarkedYAMLError) -> DataError:
    line = error.problem_mark.line + 1 if error.problem_mark else 1
    reason = f"this is not YAML: {error.problem}"
    if error.context_mark and error.context_mark.line + 1 != line:
        reason += f", {error.context} that starts on line {error.context_mark.line + 1}"
    near = "".join(text.split("\n", line)[max(0, line - 2) : line])
    if "\t" in near or "\u00a0" in near:
        reason += "; there is a tab or a no-break space here or just above, and YAML wants plain spaces"
    return DataError(reason, line)


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        check()
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        check()
        super().increase_indent(flow, indentless=False)

    def represent_text(self, text: str) -> yaml.Node:
        """PyYAML quotes what YAML 1.1 would take for another value, and this adds the numbers of 1.2."""
        needs_quotes = re.search("[\x85\u2028\u2029]", text) or _NUMBER.fullmatch(text)
        style = '"' if needs_quotes else "|" if "\n" in text else None
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)

    def represent_items(self, items: list[Json]) -> yaml.Node:
        is_short = len(items) <= 8 and all(
            isinstance(item, str) and re.fullmatch(r"[\w.-]{1,30}", item) for item in items
        )
        return self.represent_sequence("tag:yaml.org,2002:seq", items, flow_style=is_short)


_Dumper.add_representer(str, _Dumper.represent_text)
_Dumper.add_representer(Located, _Dumper.represent_dict)
_Dumper.add_representer(list, _Dumper.represent_items)


def to_yaml(value: Json) -> str:
    """A line of text stays one line, so that a change to it is one line of a diff."""
    text: str = yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=2**30)
    return text if isinstance(value, dict | list) else text.removesuffix("...\n")
