"""The tools' results, and their cards in the transcript."""

from __future__ import annotations

from theta_bridge.pi.pictures import Line, Picture, lines_of, styled
from theta_bridge.pi.tools import Card, ToolResult

from .words import cut

_MARKS = {"success": ("✓", "success"), "warning": ("!", "warning"), "error": ("✕", "error"), "info": ("•", "muted")}
_SHOWN_ARGUMENTS = ("id", "monitorId", "action", "status", "trigger", "prompt", "command")


def result(kind: str, action: str, tone: str, lines: list[str], summary: str = "") -> ToolResult:
    """Without a summary, the first line is the summary."""
    expanded = lines if summary else lines[1:]
    details = {"kind": kind, "action": action, "tone": tone, "summary": summary or lines[0], "expanded": expanded}
    return ToolResult.of("\n".join(lines), details)


def draw(tool: str, card: Card) -> Picture:
    if not card.result:
        shown = " · ".join(cut(str(card.arguments[name])) for name in _SHOWN_ARGUMENTS if name in card.arguments)
        return {"lines": [[styled(tool, "toolTitle", bold=True), " ", styled(shown, "muted")]]}
    match card.result.details:
        case {"tone": str(tone), "summary": str(summary), "expanded": list(expanded)} if tone in _MARKS:
            mark, color = _MARKS[tone]
            lines: list[Line] = [[styled(f"{mark} ", color), summary]]
            if card.is_expanded:
                lines += [[styled(f"  {line}", "dim")] for line in expanded]
            return {"lines": lines, "wrap": True}
    return {"lines": lines_of(card.result.text, "error" if card.result.is_error else "toolOutput"), "wrap": True}
