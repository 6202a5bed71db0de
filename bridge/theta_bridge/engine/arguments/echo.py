"""The line that shows which arguments a theta was given."""

from __future__ import annotations

import re
from collections.abc import Mapping

from theta_interp.check.model import Module
from theta_interp.check.types import Variant
from theta_interp.containers import Map
from theta_interp.run.compiler import Compiler
from theta_interp.run.parameters import bind_by_name
from theta_interp.run.text import display
from theta_interp.values import Json, Value

_LENGTH, _ITEMS = 120, 3


def echo(module: Module, arguments: Mapping[str, Json]) -> str:
    values = bind_by_name(module, arguments, Compiler())
    given = [f"{name}={_brief(value)}" for name, value in values.items() if name in arguments]
    defaults = [f"{name}={_brief(value)} (default)" for name, value in values.items() if name not in arguments]
    listed = ", ".join([*given, *defaults])  # so that a cut takes the defaults first
    line = re.sub(r"[\t-\r ]+", " ", f"Running /{module.path.stem}: {listed}")
    return line if len(line) <= _LENGTH else line[: _LENGTH - 1] + "…"


def _brief(value: Value) -> str:
    if isinstance(value, list):
        shown = [_brief(item) for item in value[:_ITEMS]]
        if len(value) > _ITEMS:
            shown.append(f"…+{len(value) - _ITEMS} more")
        return f"[{', '.join(shown)}]"
    value = value.entries() if isinstance(value, Map) else value
    if isinstance(value, dict):
        return f"{{{_brief(next(iter(value.values()), None))}, …}}"
    text = display(value)
    if isinstance(value, str | Variant) and not re.fullmatch(r"[A-Za-z0-9_.-]+", text):
        return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'
    return text
