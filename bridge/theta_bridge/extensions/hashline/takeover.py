"""Which of Pi's tools hashline replaces. It displaces no other extension's, and widens no choice of tools."""

from __future__ import annotations

from theta_bridge.pi import Pi
from theta_bridge.pi.link import JsonObject

from .declarations import DESCRIPTIONS, add_edit, add_grep, add_read

_ADD = {"read": add_read, "grep": add_grep, "edit": add_edit}
_DEFAULT_TOOLS = {"read", "bash", "edit", "write"}


async def take_over(pi: Pi) -> None:
    tools = {tool["name"]: tool for tool in await pi.ask("pi", "getAllTools") if tool["name"] in _ADD}
    active = await pi.ask("pi", "getActiveTools")
    foreign = [name for name, tool in tools.items() if _is_foreign(tool)]
    free = [name for name in _ADD if name in tools and name not in foreign]
    has_anchors = "read" in free or "grep" in free
    if "read" in foreign or "edit" in foreign or not has_anchors:  # `read` and `edit` work only as a pair
        free = []
    for name in free:
        _ADD[name](pi)
    if pi.session.reason == "restart":
        return

    if "grep" in free and "grep" not in active and _has_default_tools(pi, active):
        active.append("grep")
        await pi.ask("pi", "setActiveTools", active)
    reasons = [f"{name} belongs to {tools[name]['sourceInfo']['path']}" for name in foreign]
    off = [name for name in _ADD if name not in active and name not in foreign]
    if off and (free or not foreign):
        reasons.append(f"your choice of tools leaves out {' and '.join(off)}")
    if reasons:
        replaced = " and ".join(name for name in free if name in active)
        outcome = f"replaces only {replaced}" if replaced else "is off"
        pi.ui.notify(f"Hashline {outcome}: {'; '.join(reasons)}.", "warning")


def _is_foreign(tool: JsonObject) -> bool:
    """When Python starts again, Pi still has our own tools. Their descriptions tell them apart."""
    return bool(tool["sourceInfo"]["source"] != "builtin" and tool["description"] != DESCRIPTIONS[tool["name"]])


def _has_default_tools(pi: Pi, active: list[str]) -> bool:
    """Whether `grep` is off only because that is Pi's default."""
    chosen = pi.session.settings.get("defaultTools")
    is_narrowed = isinstance(chosen, list) and not all(str(name).startswith("+") for name in chosen)
    return not is_narrowed and "grep" not in pi.session.removed_tools and _DEFAULT_TOOLS.issubset(active)
