"""A run as plain data for those who look at it: the steps in order, each with its depth, totals and text."""

from __future__ import annotations

import json
from collections import defaultdict

import msgspec

from ..host import Fields
from ..source import Source
from ..values import Json
from .events import Usage
from .reading import Journal
from .steps import Step

VERSION = 1
_IMPLIED = ("par", "lane", "served")


def trace_of(journal: Journal, *, with_texts: bool) -> Fields:
    """docs/runs.md describes the result."""
    steps = list(journal.root.walk())
    totals: defaultdict[Step | None, Usage] = defaultdict(Usage)
    ends: dict[Step, float | None] = {}
    for step in reversed(steps):
        totals[step] += step.usage
        totals[step.parent] += totals[step]
        ends[step] = step.ended
        if step.kind in _IMPLIED and None not in (inner := [ends[child] for child in step.children.values()]):
            ends[step] = max(filter(None, inner), default=step.started)
    sources = {source: n for n, source in enumerate(dict.fromkeys(step.source for step in steps if step.source))}
    rows = [_row(step, ends[step], totals[step], journal, sources) for step in steps]
    if with_texts:
        for step, row in zip(steps, rows, strict=True):
            row["texts"] = [{"title": title, "text": text} for title, text in _texts(step, journal) if text]
    return {
        "version": VERSION,
        "id": journal.id,
        "state": journal.state,
        "cwd": journal.run.cwd,
        "started": journal.run.time,
        "seconds": round(journal.seconds, 4),
        "usage": msgspec.structs.asdict(journal.usage),
        "text": journal.end.text if journal.end else "",
        "sources": [{"path": str(source.path), "text": source.text} for source in sources],
        "steps": rows,
    }


def _row(step: Step, end: float | None, usage: Usage, journal: Journal, sources: dict[Source, int]) -> Fields:
    is_cut_short = end is None or (step.kind == "call" and step.failure == "stopped")
    if not is_cut_short:
        state = "failed" if step.failure else "done"
    else:
        state = "waiting" if step.kind == "ask_human" and not _is_over(step) else "unfinished"
        state = "running" if journal.state == "running" and end is None and not _is_over(step) else state
    last = end if end is not None else next((s.ended for s in _holders(step) if s.ended is not None), journal.seconds)
    return {
        "place": step.place,
        "depth": step.place.count("/") + bool(step.place),
        "kind": step.kind,
        "title": _title(step),
        "label": f"{step.label.removesuffix('.0')} s" if step.kind == "timeout" else step.label,
        "state": state,
        "failure": None if is_cut_short else step.failure,
        "start": round(step.started, 4),
        "seconds": round(max(0, last - step.started), 4),
        "usage": msgspec.structs.asdict(usage),
        "source": sources[step.source] if step.source else None,
        "line": step.line if step.place else 0,
        "uses": [f"{name} {label}".strip() for name, label in step.uses],
    }


def _holders(step: Step) -> list[Step]:
    holders = []
    while step.parent:
        step = step.parent
        holders.append(step)
    return holders


def _is_over(step: Step) -> bool:
    return any(holder.is_closed for holder in _holders(step))


def _title(step: Step) -> str:
    match step.kind:
        case "call":
            return f"/{step.name}" if not step.place else f"{'subagent' if step.is_subagent else 'invoke'} {step.name}"
        case "lane":
            return f"lane {step.place.rpartition('/')[2]}"
    return {"turn": "query", "par": "par for", "served": "called by the model"}.get(step.kind, step.name)


def _texts(step: Step, journal: Journal) -> list[tuple[str, str]]:
    request, outcome = step.request, step.outcome
    if not step.place:
        return [("Arguments", _shown(journal.run.arguments or ""))]
    if step.kind != "turn":
        arguments = request.get("arguments") if step.kind == "tool" else request
        is_output = step.kind == "exec" and isinstance(outcome.get("value"), dict)
        results = outcome["value"].items() if is_output else [("Result", outcome.get("value"))]
        texts = [("Arguments", arguments or ""), *results, ("Error", outcome.get("error"))]
        return [(title, _shown(value)) for title, value in texts]
    texts = [("System prompt", request.get("system")), ("Prompt", request["prompt"]), *_traffic(outcome)]
    texts += [("Reply", outcome.get("text")), ("Answer", outcome.get("answer")), ("Error", outcome.get("error"))]
    return [(title, _shown(value)) for title, value in texts]


def _traffic(outcome: Fields) -> list[tuple[str, Json]]:
    """The tool calls of a turn, from Pi's messages."""
    texts: list[tuple[str, Json]] = []
    for message in outcome.get("messages", ()):
        content = message.get("content")
        parts = [part for part in content if isinstance(part, dict)] if isinstance(content, list) else []
        if message.get("role") == "toolResult" and not _is_answer(message.get("toolName")):
            texts.append((f"Result of {message.get('toolName')}", "\n".join(_shown(p.get("text")) for p in parts)))
        calls = [part for part in parts if part.get("type") == "toolCall" and not _is_answer(part.get("name"))]
        texts += [(f"Call of {call.get('name')}", call.get("arguments")) for call in calls]
    return texts


def _is_answer(tool: object) -> bool:
    return str(tool).startswith("__theta_")


def _shown(value: Json) -> str:
    return "" if value is None else value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False)
