"""Reads an extension's flags from its text. Pi needs them before any project code may run."""

from __future__ import annotations

import ast
import re
from pathlib import Path

from theta_bridge.pi.link import JsonObject
from theta_interp.report import printable

_TYPES = {"flag": "boolean", "option": "string"}
_NAME = re.compile(r"[A-Za-z][\w-]*", re.ASCII)
_CALL = re.compile(rf"""\b(flag|option)\(\s*(?:name\s*=\s*)?["']({_NAME.pattern})["']""", re.ASCII)


def declared_flags(file: Path) -> dict[str, JsonObject]:
    """As Pi's `registerFlag` takes them. What is wrong with the file is reported when it is loaded."""
    try:
        data = file.read_bytes()
    except OSError:
        return {}
    try:
        nodes = list(ast.walk(ast.parse(data)))
    except (SyntaxError, ValueError, RecursionError):
        # Without a guess, Pi would stop at an unknown flag, and the author would never see the real error.
        return {name: {"type": _TYPES[call]} for call, name in _CALL.findall(data.decode(errors="replace"))}
    types = _spellings(nodes)
    flags = {}
    for node in nodes:
        if isinstance(node, ast.Call) and (kind := types.get(ast.unparse(node.func))):
            given = dict(zip(("name", "description"), node.args, strict=False))
            given |= {keyword.arg: keyword.value for keyword in node.keywords if keyword.arg}
            if _NAME.fullmatch(name := _literal(given.get("name"))):
                description = _literal(given.get("description")) or f"From {file}"
                flags[name] = {"type": kind, "description": printable(description)}
    return flags


def _spellings(nodes: list[ast.AST]) -> dict[str, str]:
    """The ways in which the file's imports let it write `flag` and `option`."""
    types: dict[str, str] = {}
    for node in nodes:
        match node:
            case ast.ImportFrom(module="theta_pi", names=names):
                for alias in names:
                    types |= {alias.asname or name: kind for name, kind in _TYPES.items() if alias.name in (name, "*")}
            case ast.Import(names=names):
                for module in (alias.asname or alias.name for alias in names if alias.name == "theta_pi"):
                    types |= {f"{module}.{name}": kind for name, kind in _TYPES.items()}
    return types


def _literal(node: ast.expr | None) -> str:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else ""
