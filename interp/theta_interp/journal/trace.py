"""A run as plain data for those who look at it: the steps in order, each with its depth, totals and text."""

from __future__ import annotations

import json
from collections import defaultdict

from msgspec import to_builtins

from ..budget import Usage
from ..effects import Fields
from ..effects.request import label_of
from ..effects.turns import ANSWER_PREFIX, calls_in, text_in
from ..source import Source
from ..values import Json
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
        if (
            step.kind in _IMPLIED
            and step.ended is None
            and None not in (inner := [ends[child] for child in step.children.values()])
        ):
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
        "usage": journal.usage.totals(),
        "text": journal.end.text if journal.end else "",
        "sources": [{"path": str(source.path), "text": source.text} for source in sources],
        "steps": rows,
    }


def _row(step: Step, end: float | None, usage: Usage, journal: Journal, sources: dict[Source, int]) -> Fields:
    is_cut_short = end is None or step.cause == "cut_short"
    if not is_cut_short:
        state = "failed" if step.failure else "done"
    else:
        state = "waiting" if step.kind == "ask_human" and not _is_over(step) else "unfinished"
        state = "running" if journal.state == "running" and end is None and not _is_over(step) else state
    last = end if end is not None else next((s.ended for s in step.holders() if s.ended is not None), journal.seconds)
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
        "usage": usage.totals(),
        "cached_tokens": usage.cached,
        "source": sources[step.source] if step.source else None,
        "line": step.line if step.place else 0,
        "uses": [f"{name} {label}".strip() for name, label in _uses(step)],
    }


def _uses(step: Step) -> list[tuple[str, str]]:
    """The calls of Pi's tools that a turn's model has made."""
    if step.kind != "turn" or step.uses:
        return list(step.uses)
    tools, calls = step.request.tools, (call for message in step.messages() for call in calls_in(message))
    return [(tools[call["name"]], label_of(call.get("arguments"))) for call in calls if str(call.get("name")) in tools]


def _is_over(step: Step) -> bool:
    return any(holder.is_closed for holder in step.holders())


def _title(step: Step) -> str:
    match step.kind:
        case "call":
            return f"/{step.name}" if not step.place else f"{'subagent' if step.is_subagent else 'invoke'} {step.name}"
        case "lane":
            return f"lane {step.place.rpartition('/')[2]}"
    return {"turn": "query", "par": "par for", "served": "called by the model", "defer": "defer"}.get(
        step.kind, step.name
    )


def _texts(step: Step, journal: Journal) -> list[tuple[str, str]]:
    if not step.place:
        return [("Arguments", _shown(journal.run.arguments or ""))]
    if not step.traits:
        return []
    request, outcome = step.request, to_builtins(step.outcome) or {}
    if step.kind == "turn":
        texts = [("System prompt", request.system), ("Prompt", request.prompt), *_traffic(step.messages())]
        texts += [("Reply", outcome.get("text")), ("Answer", outcome.get("answer"))]
    else:
        value = outcome.get("value")
        texts = [
            ("Arguments", request.call()[1] or ""),
            *(value.items() if isinstance(value, dict) else [("Result", value)]),
            ("Diff", step.diff_line and step.diff_line()["text"]),
        ]
    return [(title, _shown(value)) for title, value in (*texts, ("Error", outcome.get("error")))]


def _traffic(messages: list[Fields]) -> list[tuple[str, Json]]:
    """The tool calls of a turn."""
    texts: list[tuple[str, Json]] = []
    for message in messages:
        if message.get("role") == "toolResult" and not _is_answer(message.get("toolName")):
            texts.append((f"Result of {message.get('toolName')}", text_in(message)))
        calls = [call for call in calls_in(message) if not _is_answer(call.get("name"))]
        texts += [(f"Call of {call.get('name')}", call.get("arguments")) for call in calls]
    return texts


def _is_answer(tool: object) -> bool:
    return str(tool).startswith(ANSWER_PREFIX)


def _shown(value: Json) -> str:
    return "" if value is None else value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False)
