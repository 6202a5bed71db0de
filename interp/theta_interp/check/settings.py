"""Reads the settings that frontmatter and the `with` of a `subagent fn` have in common."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Iterator
from typing import TypeVar

from .. import codes
from ..diagnostics import Code, listing
from ..syntax import tree
from .builtins import SANDBOX_KEYS, THINKING_LEVELS
from .model import Environment, Module, Sandbox, SessionSettings
from .types import UNKNOWN, ObjectType, shape_of

_T = TypeVar("_T")

# Each key with what it is for. Editors show these words.
SESSION_KEYS = {
    "model": "The model for every query, as `provider/model`, or a role such as `fast`.",
    "thinking": "The thinking level for every query.",
    "system": "The system prompt of a subagent. `${param}` inserts a parameter.",
    "context": "`true` gives a subagent what Pi loads in its folder: AGENTS.md, skills and Pi's own system prompt.",
    "tools": "The tools and thetas that code and the model may call.",
    "tool_loop": "Limits on the model's tool calls in one query.",
    "respond_repair": "What happens when a typed answer is invalid.",
    "sandbox": "`true` confines it to its folder, as a tree does by default; `false` lifts that; a mapping adjusts it.",
}
SUB_KEYS = {
    "tool_loop": {"max_rounds": "Rounds of tool calls in one query (default 200)."},
    "respond_repair": {
        "attempts": "Follow-ups after an invalid answer (default 3).",
        "methodology": "What a follow-up says.",
    },
    "sandbox": SANDBOX_KEYS,
    "budget": {
        "requests": "The most model requests.",
        "tokens": "Tokens after which no request starts.",
        "cost": "Dollars after which no request starts.",
        "seconds": "Seconds after which no request starts.",
    },
}
CHOICES = {
    "mode": ("prompt", "subagent"),
    "bind_context": ("none", "session"),
    "thinking": THINKING_LEVELS,
    "methodology": ("validator_error", "schema_repeat", "none"),
}
USUAL_ROLES = ("fast", "smart")  # they mean the session's model until they are set
_DEFERRED_KEYS = ("binder_temperature", "bind_temperature")
_INSERTION = re.compile(r"\\\$\{|\$\{([^}]*)(\}?)")
_PATH = re.compile(r"[A-Za-z_]\w*(\.[A-Za-z_]\w*)*", re.ASCII)


def follow(node: tree.Setting) -> tree.Setting:
    """What an alias stands for."""
    return node.target if isinstance(node, tree.Alias) else node


def is_null(node: tree.Setting) -> bool:
    return isinstance(node := follow(node), tree.Scalar) and node.value is None


def place_in(scalar: tree.Scalar, start: int, end: int, module: Module) -> tree.Node:
    """Where part of a scalar's text stands in the file; the whole scalar if escapes or folding have moved it."""
    written = module.source.text[scalar.start : scalar.end]
    offset = written.find(scalar.text)
    offset = offset + start if offset >= 0 else written.find(scalar.text[start:end])
    return tree.Node(scalar.start + offset, scalar.start + offset + end - start) if offset >= 0 else scalar


class SettingsReader:
    def __init__(self, module: Module, environment: Environment) -> None:
        self.module = module
        self.report = module.report
        self.environment = environment

    def entries(self, mapping: tree.Mapping, known: Collection[str], prefix: str = "") -> Iterator[tree.Entry]:
        """The entries with a known key. The others are reported."""
        for entry in mapping.entries:
            name = entry.key.text
            if name in known:
                yield entry
            elif name == "timeout" and mapping is self.module.parsed.frontmatter:
                self.report(codes.TIMEOUT_FIELD_REJECTED, entry.key)
            elif name in _DEFERRED_KEYS:
                self.report(codes.DEFERRED_FRONTMATTER_FIELD, entry.key, name=name)
            else:
                self.report(codes.UNKNOWN_FRONTMATTER_FIELD, entry.key, name=prefix + name).suggest(name, known)

    def read(self, entry: tree.Entry, settings: SessionSettings) -> None:
        """Reads one of `SESSION_KEYS`, but for `tools`, which needs other files and is read later."""
        match entry.key.text:
            case "model":
                settings.model = self.model(entry, codes.MODEL_UNRESOLVED)
            case "thinking":
                settings.thinking = self.choice(entry, codes.UNKNOWN_THINKING_VALUE)
            case "system":
                settings.system = self._system(entry)
            case "context":
                settings.context = self.lenient(entry, bool, "true or false")
            case "sandbox":
                settings.sandbox = self._sandbox(entry)
            case "tool_loop":
                for inner in self.block(entry, codes.MALFORMED_TOOL_LOOP_FIELD):
                    settings.max_rounds = int(self.amount(entry, inner))
            case "respond_repair":
                for inner in self.block(entry, codes.MALFORMED_RESPOND_REPAIR_FIELD):
                    if inner.key.text == "attempts":
                        settings.repair_attempts = int(self.amount(entry, inner))
                    else:
                        settings.repair_method = self.choice(inner, codes.UNKNOWN_METHODOLOGY_VALUE)

    def lenient(self, entry: tree.Entry, kind: type[_T], expected: str) -> _T | None:
        """For a key that pi-theta lacks. A wrong value is a warning, as the file may use the key for itself."""
        node = follow(entry.value)
        if isinstance(node, tree.Scalar) and isinstance(node.value, kind) and not str(node.value).startswith("-"):
            return node.value
        details = {"name": entry.key.text, "value": self.written(entry), "expected": expected}
        self.report(codes.FRONTMATTER_VALUE_OUT_OF_RANGE, entry, **details).severity = "warning"
        return None

    def written(self, entry: tree.Entry) -> str:
        return " ".join(self.module.source.span(entry.value).text.split())[:60] or "null"

    def choice(self, entry: tree.Entry, code: Code) -> str | None:
        value, choices = follow(entry.value), CHOICES[entry.key.text]
        if isinstance(value, tree.Scalar) and value.value in choices:
            return value.text
        written = self.written(entry)
        self.report(code, entry, value=written, choices=listing(choices, "or")).suggest(written, choices)
        return None

    def model(self, entry: tree.Entry, code: Code) -> str | None:
        value, has_model = follow(entry.value), self.environment.has_model
        if isinstance(value, tree.Scalar) and isinstance(value.value, str) and value.text.strip():
            if has_model is None or has_model(value.text):
                return value.text
        self.report(code, entry, value=self.written(entry))
        return None

    def block(self, entry: tree.Entry, malformed: Code) -> Iterator[tree.Entry]:
        value = follow(entry.value)
        if isinstance(value, tree.Mapping):
            yield from self.entries(value, SUB_KEYS[entry.key.text], f"{entry.key.text}.")
        elif not is_null(value):
            self.report(malformed, entry)

    def amount(self, outer: tree.Entry, entry: tree.Entry, whole: bool = True) -> float:
        node = follow(entry.value)
        value = node.value if isinstance(node, tree.Scalar) else None
        if isinstance(value, float) and 0 <= value < math.inf and (value.is_integer() or not whole):
            return value
        self._out_of_range(entry, f"{outer.key.text}.{entry.key.text}", f"a {'whole ' * whole}number, 0 or more")
        return 0

    def _sandbox(self, entry: tree.Entry) -> Sandbox | None:
        """Any mistake here is an error, since a program must not run less confined than its author believes."""
        node = follow(entry.value)
        if not isinstance(node, tree.Mapping):
            return self._switch(entry, "sandbox", f"true, false, or a mapping with any of {listing(SANDBOX_KEYS)}")
        options: dict[str, object] = {}
        for inner in node.entries:
            key, value = inner.key.text, follow(inner.value)
            items = [follow(item) for item in value.items] if isinstance(value, tree.Sequence) else [value]
            texts = [item.text for item in items if isinstance(item, tree.Scalar) and isinstance(item.value, str)]
            if key not in SANDBOX_KEYS:
                found = self.report(codes.UNKNOWN_FRONTMATTER_FIELD, inner.key, name=f"sandbox.{key}")
                found.suggest(key, SANDBOX_KEYS).severity = "error"
            elif key == "network":
                options[key] = self._switch(inner, "sandbox.network", "true or false")
            elif len(texts) == len(items):
                options[key] = texts
            else:
                self._out_of_range(inner, f"sandbox.{key}", "a list of texts")
        return options

    def _switch(self, entry: tree.Entry, name: str, expected: str) -> bool | None:
        node = follow(entry.value)
        if isinstance(node, tree.Scalar) and isinstance(node.value, bool):
            return node.value
        self._out_of_range(entry, name, expected)
        return None

    def _out_of_range(self, entry: tree.Entry, name: str, expected: str) -> None:
        self.report(
            codes.FRONTMATTER_VALUE_OUT_OF_RANGE, entry, name=name, value=self.written(entry), expected=expected
        )

    def _system(self, entry: tree.Entry) -> list[str | tuple[str, ...]]:
        scalar = follow(entry.value)
        if not isinstance(scalar, tree.Scalar):
            self.report(codes.MALFORMED_SYSTEM_FIELD, entry)
            return []
        text = "" if scalar.value is None else scalar.text
        parts: list[str | tuple[str, ...]] = []
        position = 0
        for found in _INSERTION.finditer(text):
            parts.append(text[position : found.start()])
            position = found.end()
            place = place_in(scalar, *found.span(), self.module)
            if found[1] is None:
                parts.append("${")
            elif not found[2]:
                self.report(codes.SYSTEM_INTERP_UNTERMINATED, place)
            elif not _PATH.fullmatch(found[1].strip()):
                self.report(codes.SYSTEM_INTERP_NOT_PATH, place)
            else:
                parts.append(path := tuple(found[1].strip().split(".")))
                if not self.module.is_library:  # a library's `system` is filled from its caller's parameters
                    self._check_path(path, place)
        return [*parts, text[position:]]

    def _check_path(self, path: tuple[str, ...], place: tree.Node) -> None:
        params = {param.name: param for param in self.module.header.params}
        if path[0] not in params:
            found = self.report(codes.SYSTEM_INTERP_UNKNOWN_PARAM, place, name=path[0])
            if place.start >= self.module.parsed.body_start:  # pi-theta loads a `subagent fn` that does this
                found.reword(hint="only the theta's `params:` can be inserted here").severity = "warning"
            found.suggest(path[0], params)
            return
        self.module.used.add(params[path[0]])
        start = place.start + (offset := self.module.source.span(place).text.find(".".join(path)))
        if offset >= 0:
            self.module.referents[tree.Name(start, start + len(path[0]), path[0])] = params[path[0]]
        shape = shape_of(params[path[0]].type)
        for depth, name in enumerate(path[1:], 1):
            fields = shape.fields if isinstance(shape, ObjectType) else {}
            if name not in fields:
                if shape is not UNKNOWN:
                    outer = ".".join(path[:depth])
                    self.report(codes.SYSTEM_INTERP_BAD_FIELD, place, path=outer, name=name).suggest(name, fields)
                return
            start += len(path[depth - 1]) + 1
            if offset >= 0:
                self.module.referents[tree.Name(start, start + len(name), name)] = fields[name]
            shape = shape_of(fields[name].type)
