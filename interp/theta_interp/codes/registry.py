"""The table of all codes, and the two ways to add one."""

from ..diagnostics import Code

REGISTRY: dict[str, Code] = {}


def error(name: str, message: str, hint: str = "") -> Code:
    return REGISTRY.setdefault(f"theta/{name}", Code(f"theta/{name}", "error", message, hint))


def warning(name: str, message: str, hint: str = "") -> Code:
    return REGISTRY.setdefault(f"theta/{name}", Code(f"theta/{name}", "warning", message, hint))
