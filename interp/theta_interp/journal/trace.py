"""A run as plain data for those who look at it: the steps in order, each with its depth, totals and text."""

from __future__ import annotations

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from msgspec import to_builtins

from ..budget import NOTHING
from ..effects import Fields
from ..effects.request import label_of
from ..effects.turns import ANSWER_PREFIX, calls_in, text_in
from ..report import without_colours
from ..source import Source
from ..values import Json
from .reading import Journal
from .steps import Step
from .survey import Survey

VERSION = 1
_TITLES = {"turn": "query", "par": "par for", "race": "race for", "served": "called by the model", "defer": "defer"}
_MOST_PLACES = 6
_FAILED = " (failed)"


class Text(NamedTuple):
    kind: Literal["system", "arguments", "call", "result", "reply", "steering", "error", "other"]
    title: str
    text: str


def trace_of(journal: Journal, *, with_texts: bool, is_folded: bool = False) -> Fields:
    """A run as docs/traces.md describes it.

    `is_folded` makes one step of a lane and its only call and effect, and one of a race and its loop.
    """
    survey = Survey(journal)
    sources = {source: n for n, source in enumerate(dict.fromkeys(s.source for s in survey.steps if s.source))}
    conversations, logs = _conversations(survey), _logs_by_step(journal)
    rows = []
    pending: list[tuple[Step | Fields, int]] = [(journal.root, 0)]
    while pending:
        step, depth = pending.pop()
        if not isinstance(step, Step):
            rows.append(step)
            continue
        steps = _folded(step, survey) if is_folded else [step]
        row = _row(steps, depth, survey, sources)
        if is_folded:
            row["title"], row["label"] = heading_of(steps, survey)
        if step.kind == "agent":
            row["conversation"] = [turn.place for turn in conversations[step.place]]
            row["label"] = _where_asked(step, survey)
        if logged := [line for each in steps for line in logs.get(each.place, ())]:
            row["logs"] = sorted(logged, key=lambda line: line["seconds"])
        if with_texts:
            row["texts"] = [text._asdict() for text in texts_of(steps[-1], journal)]
        rows.append(row)
        children: dict[int, Step | Fields] = {**_held_rows(steps[-1], depth + 1, survey, sources), **steps[-1].children}
        pending += ((children[number], depth + 1) for number in sorted(children, reverse=True))
    loops = [step for step in survey.steps if step.kind == "par" and not _is_in_lost_lane(step)]
    lanes = sum((survey.lanes(loop) for loop in loops), Counter[str]())
    return {
        "version": VERSION,
        "id": journal.id,
        "state": journal.state,
        "paused": journal.is_paused and journal.state == "running",
        "wait": journal.wait,
        "shortfall": journal.end.shortfall if journal.end else "",
        "lanes": lanes.total(),
        "failed_lanes": lanes["failed"],
        "cwd": journal.run.cwd,
        "started": journal.run.time,
        "seconds": round(journal.elapsed, 4),
        "usage": journal.usage.totals(),
        "cached_tokens": journal.usage.cached,
        "text": journal.end.text if journal.end else "",
        "sources": [{"path": str(source.path), "text": source.text} for source in sources],
        "steps": rows,
    }


def _folded(step: Step, survey: Survey) -> list[Step]:
    return [step, *step.children.values()] if step.kind == "race" and len(step.children) == 1 else survey.row(step)


def _row(steps: Sequence[Step], depth: int, survey: Survey, sources: dict[Source, int]) -> Fields:
    step, inmost = steps[0], steps[-1]
    usage, rounds = survey.spent[step], inmost.rounds()
    state = "waiting" if survey.state(inmost) == "waiting" else survey.state(step)
    controls = [control for each in steps for control in survey.journal.controls.get(each.place, ())]
    return {
        "place": step.place,
        "depth": depth,
        "kind": step.kind if step.kind == "race" else inmost.kind,
        "lane": step.kind == "lane",
        "title": title_of(step),
        "label": _label(step),
        "state": state,
        "falls_short": state == "done" and falls_short(inmost, survey),
        "failure": failure_of(steps) if state == "failed" else None,
        "start": round(step.started, 4),
        "seconds": round(survey.seconds(step), 4),
        "usage": usage.totals(),
        "cached_tokens": usage.cached,
        "source": sources[inmost.source] if inmost.source else None,
        "line": inmost.line if step.place else 0,
        "rounds": rounds.count if rounds else inmost.usage.requests,
        "uses": [] if len(steps) > 1 and state == "done" else uses_of(inmost),  # so that it is one line
        "controls": [{"action": each.action, "text": each.text, "time": each.time} for each in controls],
        **next(({"queue": each.queue, "worker": each.worker} for each in steps if each.queue), {}),
        **({"question": inmost.request.question, "asked_at": inmost.place} if state == "waiting" else {}),
        **({"agent": inmost.agent} if inmost.agent else {}),
        **({"winner": step.winner} if step.kind == "race" else {}),
    }


def falls_short(step: Step, survey: Survey) -> bool:
    """Whether a loop has a failed lane, or the run is no success."""
    if not step.place:
        return bool(survey.journal.end and survey.journal.end.shortfall)
    return step.kind == "par" and survey.lanes(step)["failed"] > 0


def _held_rows(loop: Step, depth: int, survey: Survey, sources: dict[Source, int]) -> dict[int, Fields]:
    """Rows for the lanes of a task graph that have not begun, of which the journal has no step."""
    rows = {}
    for number, awaited in survey.held(loop).items():
        assert loop.graph
        rows[number] = _row([loop], depth, survey, sources) | {
            "place": f"{loop.place}/{number}",
            "kind": "lane",
            "lane": True,
            "title": loop.graph.keys[number],
            "label": f"waits for {', '.join(awaited) or 'a slot'}",
            "state": "waiting",
            "start": round(survey.journal.elapsed, 4),
            "seconds": 0,
            "usage": NOTHING.totals(),
            "cached_tokens": 0,
            "after": awaited,
            "texts": [],
        }
    return rows


def _logs_by_step(journal: Journal) -> dict[str, list[Fields]]:
    """The lines of `log`, by the place of the call or the lane around each."""
    logs = defaultdict(list)
    for log in journal.logs:
        place = log.place
        while place not in journal.steps:
            place = place.rpartition("/")[0]
        at = f"{log.source.path.name}:{log.line}" if log.source else f"line {log.line}"
        logs[place].append({"seconds": round(log.seconds, 4), "at": at, "text": without_colours(log.text)})
    return logs


def _is_in_lost_lane(step: Step) -> bool:
    return any(holder.cause == "lost" for holder in step.holders())


def _conversations(survey: Survey) -> dict[str, list[Step]]:
    """The queries that each agent has heard, by its place. A fork has first those of its parent up to then."""
    heard: defaultdict[str, list[Step]] = defaultdict(list)
    for step in sorted((each for each in survey.steps if each.agent), key=lambda each: each.started):
        if step.kind == "agent":
            heard[step.place] = list(heard[step.agent])
        else:
            heard[step.agent].append(step)
    return heard


def _where_asked(agent: Step, survey: Survey) -> str:
    places = [turn.place for turn in survey.turns[agent.place]]
    more = f" and {len(places) - _MOST_PLACES} more" if len(places) > _MOST_PLACES else ""
    return f"asked at {', '.join(places[:_MOST_PLACES])}{more}" if places else "not asked"


def heading_of(row: Sequence[Step], survey: Survey) -> tuple[str, str]:
    """The title and the label of one of `Survey.row`."""
    step = row[0]
    if step.kind == "agent":
        return f"{'agent ' if step.label else ''}{survey.describe_agent(step)}", ""
    if row[-1].kind == "par":
        return title_of(step), survey.describe_loop(row[-1])
    if step.kind != "lane":
        return title_of(step), _label(step)
    inner = [_beside(each, step) + _where(each) if each.kind == "call" else summary_of(each) for each in row[1:]]
    return name_of_lane(step), ": ".join(["lost the race", *inner] if step.cause == "lost" else inner)


def _beside(call: Step, lane: Step) -> str:
    """A call's arguments are left out where they begin with the lane's item."""
    return (
        call.name
        if not call.label or (lane.label and call.label.startswith(lane.label))
        else f"{call.name}({call.label})"
    )


def _where(call: Step) -> str:
    return f" on {call.worker or call.queue}" if call.queue else ""


def name_of_lane(lane: Step) -> str:
    return lane.label or title_of(lane)


def summary_of(effect: Step) -> str:
    return effect.label if effect.kind == "turn" else f"{title_of(effect)} {_label(effect)}".strip()


def failure_of(row: Sequence[Step]) -> str | None:
    """That a person stopped a call says more than the error that its lane then got."""
    return next((step.failure for step in row if step.cause == "stopped"), row[0].failure)


def _label(step: Step) -> str:
    if step.kind in ("agent", "race", "worktree"):
        return ""
    if step.kind == "merge":  # its first argument is a long path
        return label_of({"message": step.request.message or ""})
    return f"{step.label.removesuffix('.0')} s" if step.kind == "timeout" else step.label


def uses_of(step: Step, messages: Sequence[Fields] | None = None) -> list[str]:
    """The calls of Pi's tools that a turn's model has made, in all or in these messages."""
    uses = list(step.uses)
    if step.kind == "turn" and not uses:
        said = step.messages() if messages is None else messages
        calls = [call for message in said for call in calls_in(message)]
        tools = step.request.tools if calls else {}
        failed = {message.get("toolCallId") for message in said if message.get("isError")}
        for call in calls:
            if str(call.get("name")) in tools:
                name = tools[call["name"]] + _FAILED * (call.get("id") in failed)
                uses.append((name, label_of(call.get("arguments"))))
    return [f"{name} {label}".strip() for name, label in uses]


def title_of(step: Step) -> str:
    match step.kind:
        case "call":
            title = f"/{step.name}" if not step.place else f"{'subagent' if step.is_subagent else 'invoke'} {step.name}"
            return title + _where(step)
        case "lane":
            return f"lane {step.place.rpartition('/')[2]}"
        case "agent":
            return f"agent {step.label}".strip()
        case "turn" if step.agent:
            return f"query to {step.request.agent_name or f'agent {step.agent}'}"
    return _TITLES.get(step.kind, step.name)


def texts_of(step: Step, journal: Journal) -> list[Text]:
    """All that was said in a step."""
    return [each._replace(text=without_colours(each.text)) for each in _texts(step, journal) if each.text]


def _texts(step: Step, journal: Journal) -> Iterator[Text]:
    if not step.place:
        yield Text("arguments", "Arguments", shown(journal.run.arguments or None))
    if not (step.place and step.traits) or step.kind in ("agent", "race"):
        return
    request, outcome = step.request, to_builtins(step.outcome) or {}
    if step.kind == "turn":
        yield Text("system", "System prompt", shown(request.system))
        yield Text("other", "Prompt", request.prompt)
        yield from _traffic(step.messages(), outcome.get("text"))
        yield Text("reply", "Reply", shown(outcome.get("text")))
        yield Text("reply", "Answer", shown(outcome.get("answer")))
    else:
        value = outcome.get("value")
        yield Text("arguments", "Arguments", shown(request.call()[1] or None))
        if isinstance(value, dict):
            yield from (Text("other", name, shown(part)) for name, part in value.items())
        else:
            yield Text("result", "Result", shown(value))
        yield Text("other", "Diff", step.diff_line()["text"] if step.diff_line else "")
    is_providers = step.kind == "turn" and outcome.get("ending") == "error"
    kinds = f" (transport: {outcome.get('failure', {}).get('kind', 'other')})" if is_providers else ""
    yield Text("error", f"Error{kinds}", shown(outcome.get("error")))


def _traffic(messages: list[Fields], reply: str | None) -> Iterator[Text]:
    """What lies between a turn's prompt and its reply."""
    prompt = next((message for message in messages if message.get("role") == "user"), None)
    last = next((message for message in reversed(messages) if message.get("role") == "assistant"), None)
    for message in messages:
        match message.get("role"):
            case "user" if message is not prompt:
                yield Text("steering", "Steered", text_in(message))
            case "assistant" if not (reply and message is last):
                yield Text("reply", "Said", text_in(message))
            case "toolResult" if not _is_answer(message.get("toolName")):
                title = f"Result of {message.get('toolName')}" + _FAILED * bool(message.get("isError"))
                yield Text("result", title, text_in(message))
            case "compactionSummary":
                yield Text("other", "Compacted to", shown(message.get("summary")))
        for call in calls_in(message):
            if not _is_answer(call.get("name")):
                yield Text("call", f"Call of {call.get('name')}", shown(call.get("arguments")))


def _is_answer(tool: object) -> bool:
    return str(tool).startswith(ANSWER_PREFIX)


def shown(value: Json) -> str:
    """A text as it is, and any other value as JSON."""
    if isinstance(value, str | None):
        return value or ""
    return json.dumps(value, indent=2, ensure_ascii=False)
