"""JSON values as YAML. PyYAML's loader is slow, gives no line numbers, and does not read `no` or `1:30` as text."""

from __future__ import annotations

import json
import re
from typing import Any

import yaml

from ..values import Json

_MOST_DEPTH = 200
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,300})(?:\.[0-9]+)?(?:[eE][-+]?[0-9]{1,3})?\Z")
_WORDS = dict.fromkeys(("", "~", "null", "Null", "NULL")) | {
    spell(str(truth)): truth for truth in (True, False) for spell in (str.lower, str.title, str.upper)
}
_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")  # which libyaml refuses


class TextError(Exception):
    def __init__(self, reason: str, line: int) -> None:
        super().__init__(reason)
        self.line = line


class Located(dict[str, Json]):
    line = 1


def load(text: str) -> Json:
    """Every mapping is `Located`. Raises `TextError`."""
    documents: list[Json] = []
    holders: list[Any] = [documents]
    key: str | None = None
    try:
        for event in yaml.parse(text, yaml.SafeLoader if _SURROGATE_ESCAPE.search(text) else yaml.CSafeLoader):
            if isinstance(event, yaml.CollectionEndEvent):
                holders.pop()
            elif isinstance(event, yaml.NodeEvent):
                holder = holders[-1]
                if isinstance(holder, dict) and key is None:
                    key = _key(event, holder)
                    continue
                value = _value(event, len(holders))
                if key is None:
                    holder.append(value)
                else:
                    holder[key], key = value, None
                if isinstance(event, yaml.CollectionStartEvent):
                    holders.append(value)
    except yaml.MarkedYAMLError as error:
        raise TextError(f"this is not YAML: {error.problem}", _line(error.problem_mark)) from None
    except (yaml.YAMLError, ValueError, OverflowError) as error:
        raise TextError(f"this is not YAML: {str(error).splitlines()[0]}", 1) from None
    if len(documents) > 1:
        raise TextError("a file holds one YAML document; remove the `---` or start another file", 1)
    return documents[0] if documents else None


def _key(event: yaml.NodeEvent, holder: dict[str, Json]) -> str:
    if not isinstance(event, yaml.ScalarEvent):
        raise TextError("a key must be text", _line(event.start_mark))
    if event.value in holder:
        raise TextError(f"`{event.value[:40]}` is given twice", _line(event.start_mark))
    return str(event.value)


def _value(event: yaml.NodeEvent, depth: int) -> Json:
    if isinstance(event, yaml.ScalarEvent):
        if event.style:
            return event.value
        return json.loads(event.value) if _NUMBER.match(event.value) else _WORDS.get(event.value, event.value)
    if isinstance(event, yaml.AliasEvent):
        raise TextError("aliases are not supported; write the value out", _line(event.start_mark))
    if depth > _MOST_DEPTH:
        raise TextError(f"values are nested more than {_MOST_DEPTH} deep", _line(event.start_mark))
    if isinstance(event, yaml.SequenceStartEvent):
        return []
    mapping = Located()
    mapping.line = _line(event.start_mark)
    return mapping


def _line(mark: Any) -> int:
    return mark.line + 1 if mark else 1


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, indentless=False)

    def represent_text(self, text: str) -> yaml.Node:
        style = '"' if re.search("[\x85\u2028\u2029]", text) or _NUMBER.match(text) else "|" if "\n" in text else ""
        return self.represent_scalar("tag:yaml.org,2002:str", text, style or None)

    def represent_items(self, items: list[Json]) -> yaml.Node:
        is_short = all(isinstance(item, str) and re.fullmatch(r"[\w.-]{1,30}", item) for item in items)
        return self.represent_sequence("tag:yaml.org,2002:seq", items, flow_style=is_short and len(items) <= 8)


_Dumper.add_representer(str, _Dumper.represent_text)
_Dumper.add_representer(Located, _Dumper.represent_dict)
_Dumper.add_representer(list, _Dumper.represent_items)


def dump(value: Json) -> str:
    """A line of text stays one line, so that a change to it is one line of a diff."""
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=2**30)
