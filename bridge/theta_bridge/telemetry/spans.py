"""Reads a journal's lines as spans, which follow OpenTelemetry's conventions for generative AI."""

from __future__ import annotations

from dataclasses import dataclass, field
from itertools import count
from typing import Any

from msgspec import to_builtins

from theta_interp.budget import NOTHING, Usage
from theta_interp.effects import Fields, Request
from theta_interp.effects.tools import PiTool
from theta_interp.effects.turns import ANSWER_PREFIX, Turn, calls_in, text_in
from theta_interp.journal import events

_OPERATION = "gen_ai.operation.name"
# Pi's names of the providers for which the conventions have another.
_PROVIDERS = {
    "amazon-bedrock": "aws.bedrock",
    "azure-openai-responses": "azure.ai.openai",
    "google": "gcp.gemini",
    "google-vertex": "gcp.vertex_ai",
    "mistral": "mistral_ai",
    "openai-codex": "openai",
    "xai": "x_ai",
}


@dataclass(slots=True, eq=False)
class Span:
    number: int  # in the order in which the run's spans begin
    name: str
    parent: Span | None
    start: float  # seconds since 1970
    attributes: dict[str, Any]
    content: dict[str, Any] = field(default_factory=dict)  # attributes that hold the run's data
    end: float = 0
    usage: Usage = NOTHING  # with that of the spans beneath it
    children: dict[Span, None] = field(default_factory=dict)  # those that are open
    calls: dict[str, Span] = field(default_factory=dict)  # of a query: the model's open tool calls, by id
    unheard: list[Fields] = field(default_factory=list)  # of a query: what its next request adds
    latest: float = 0  # of a query: when the last message came


class SpanReader:
    def __init__(self, run_id: str, header: events.Header, with_content: bool) -> None:
        self._run_id, self._header, self._with_content = run_id, header, with_content
        self._numbers = count()
        self._open: dict[str, Span] = {}  # by place
        self._requests: dict[str, Request[Any]] = {}  # of the effects that have not succeeded, and so may go on
        self._files: dict[int, str] = {}
        self._ended: list[Span] = []
        self._now = header.time
        self._first = self._begin_run(None)

    def take(self, event: events.Event) -> list[Span]:
        """Gives the spans that a line ends."""
        if "" not in self._open and not isinstance(event, events.Resumed):
            return []
        crashed = self.crash() if isinstance(event, events.Resumed) else []
        self._now = event.time
        match event:
            case events.Resumed():
                self._begin_run(self._first)
            case events.SourceText():
                self._files[event.file] = event.path
            case events.Called() if event.place:
                kind = "agent" if event.subagent else "workflow"
                attributes = {_OPERATION: f"invoke_{kind}", f"gen_ai.{kind}.name": event.name}
                span = self._begin(event.place, f"invoke_{kind} {event.name}", attributes, event.at)
                span.content["theta.label"] = event.label
            case events.Entered():
                self._begin(event.place, str(event.kind), {}, event.at).content["theta.label"] = event.label
            case events.Returned() if event.place and event.place in self._open:
                self._end(self._open[event.place], event.failure and (event.cause or "failure"), event.failure)
            case events.Sent() if event.place in self._open:
                self._open[event.place].attributes |= {"theta.queue": event.queue, "theta.worker": event.worker}
                self._open[event.place].usage += event.usage
            case events.Started():
                self._requests[event.place] = events.request_of(event.kind, event.request)
                self._begin_effect(event.place, event.at)
            case events.Round() if event.place in self._requests:
                self._hear(event.place, event.messages, event.usage)
            case events.Finished() if event.place in self._requests:
                self._finish(event)
            case events.Ended():
                run = self._open[""]
                run.attributes["theta.state"], run.content["theta.result"] = event.state, event.text
                is_sound = event.state in ("finished", "waiting")
                error = "shortfall" if event.shortfall else None if is_sound else event.state
                self._end(run, error, event.shortfall or event.text)
        return crashed + self._take_ended()

    def crash(self) -> list[Span]:
        """Ends the spans that a run without a last line has left open."""
        if "" in self._open:
            self._end(self._open[""], "crashed")
        return self._take_ended()

    def _take_ended(self) -> list[Span]:
        ended, self._ended = self._ended, []
        return ended

    def _begin_run(self, first: Span | None) -> Span:
        name = self._header.name
        attributes = {_OPERATION: "invoke_workflow", "gen_ai.workflow.name": name, "theta.resumed": first is not None}
        self._open[""] = span = self._new(f"invoke_workflow {name}", first, self._now, attributes | {"theta.place": ""})
        span.content["theta.arguments"] = self._header.arguments
        return span

    def _begin(self, place: str, name: str, attributes: dict[str, Any], at: tuple[int, int] | None) -> Span:
        if place in self._open:  # a person has restarted it
            self._end(self._open[place], "cut_short")
        outer = place.rpartition("/")[0]
        while outer not in self._open:
            outer = outer.rpartition("/")[0]
        self._open[place] = span = self._new(name, self._open[outer], self._now, attributes | {"theta.place": place})
        if at and at[0] in self._files:
            span.attributes |= {"code.file.path": self._files[at[0]], "code.line.number": at[1]}
        return span

    def _begin_effect(self, place: str, at: tuple[int, int] | None = None) -> Span:
        request = self._requests[place]
        if isinstance(request, Turn) and request.agent:
            agent = {"gen_ai.agent.name": request.agent_name, "gen_ai.agent.id": f"{self._run_id}/{request.agent}"}
            return self._begin(place, f"invoke_agent {request.agent_name}", {_OPERATION: "invoke_agent", **agent}, at)
        if not (request.tool or isinstance(request, PiTool)):
            return self._begin(place, "query" if isinstance(request, Turn) else request.kind, {}, at)
        name, arguments = request.call()
        span = self._begin(place, f"execute_tool {name}", {_OPERATION: "execute_tool", "gen_ai.tool.name": name}, at)
        span.content["gen_ai.tool.call.arguments"] = to_builtins(arguments) if self._with_content else None
        return span

    def _finish(self, event: events.Finished) -> None:
        request = self._requests[event.place]
        outcome = events.outcome_of(request.kind, event.outcome)
        span = self._hear(event.place, event.outcome.get("messages", []), outcome.usage)
        problem = request.problem_in(outcome)
        if not isinstance(request, Turn):
            span.content["gen_ai.tool.call.result"] = event.outcome.get("value")
        if not problem:
            del self._requests[event.place]
        failure = (event.outcome.get("failure") or {}).get("kind")
        self._end(span, problem and (failure or event.outcome.get("ending") or outcome.cause), problem)

    def _hear(self, place: str, messages: list[Fields], usage: Usage) -> Span:
        """Takes what an effect has added. One that goes on after a resume has no line for its start."""
        span, request = self._open.get(place) or self._begin_effect(place), self._requests[place]
        span.usage += usage
        for message in messages if isinstance(request, Turn) else ():
            if message.get("role") == "assistant":
                self._reply(span, message)
                continue
            span.unheard.append(message)
            span.latest = max(span.latest, self._time_of(message, span))
            if call := span.calls.pop(str(message.get("toolCallId")), None):
                call.content["gen_ai.tool.call.result"] = text_in(message)
                self._end(call, "tool_error" if message.get("isError") else None, end=self._time_of(message, span))
        return span

    def _reply(self, query: Span, message: Fields) -> None:
        """A reply is stamped when its request leaves, and journaled when it is complete."""
        model, provider = str(message.get("model", "")), str(message.get("provider", ""))
        attributes = {
            _OPERATION: "chat",
            "gen_ai.provider.name": _PROVIDERS.get(provider, provider),
            "gen_ai.request.model": model,
            "gen_ai.response.finish_reasons": [str(message.get("stopReason", ""))],
            **_usage_attributes(message.get("usage") or {}),
        }
        chat = self._new(f"chat {model}", query, max(query.latest, self._time_of(message, query)), attributes)
        if self._with_content:
            chat.content["gen_ai.input.messages"] = list(map(_conventional, query.unheard))
            chat.content["gen_ai.output.messages"] = [_conventional(message)]
        query.unheard = []
        self._end(chat, None)
        for call in calls_in(message):
            name, id_ = str(call.get("name")), str(call.get("id"))
            if not name.startswith(ANSWER_PREFIX):
                attributes = {_OPERATION: "execute_tool", "gen_ai.tool.name": name, "gen_ai.tool.call.id": id_}
                query.calls[id_] = self._new(f"execute_tool {name}", query, self._now, attributes)
                query.calls[id_].content["gen_ai.tool.call.arguments"] = call.get("arguments")

    def _time_of(self, message: Fields, query: Span) -> float:
        stamp = message.get("timestamp")
        return min(self._now, max(query.start, stamp / 1000)) if isinstance(stamp, int | float) else self._now

    def _new(self, name: str, parent: Span | None, start: float, attributes: dict[str, Any]) -> Span:
        span = Span(next(self._numbers), name, parent, start, attributes | {"theta.run.id": self._run_id})
        if parent:
            parent.children[span] = None
        return span

    def _end(self, span: Span, error: str | None, reason: str | None = None, *, end: float = 0) -> None:
        """Ends a span, and what is still open beneath it."""
        ending = [span]
        for each in ending:
            ending += each.children
        for each in reversed(ending):
            each.end = end or self._now
            if each is not span or error == "cut_short":  # as a race's losers are, which is no failure
                each.attributes["theta.cut_short"] = True
            elif error:
                each.attributes["error.type"] = str(error)
            if each.usage != NOTHING:
                each.attributes |= {f"theta.{name}": amount for name, amount in each.usage.totals().items()}
            if each.parent:
                each.parent.usage += each.usage
                del each.parent.children[each]
            self._open.pop(each.attributes.get("theta.place", "/"), None)
            self._ended.append(each)
        span.content["theta.error"] = reason if error else None


def _usage_attributes(usage: Fields) -> dict[str, Any]:
    """Pi counts cached tokens apart from the input, and the conventions count them in."""
    if not usage:
        return {}
    read, written = usage.get("cacheRead", 0), usage.get("cacheWrite", 0)
    attributes = {
        "gen_ai.usage.input_tokens": usage.get("input", 0) + read + written,
        "gen_ai.usage.output_tokens": usage.get("output", 0),
        "gen_ai.usage.cache_read.input_tokens": read,
        "gen_ai.usage.cache_creation.input_tokens": written,
    }
    return attributes | {"theta.cost": float((usage.get("cost") or {}).get("total", 0))}


def _conventional(message: Fields) -> Fields:
    """One of Pi's messages in the conventions' form, without images and reasoning."""
    text = text_in(message)
    if message.get("role") == "toolResult":
        response = {"type": "tool_call_response", "id": message.get("toolCallId"), "response": text}
        return {"role": "tool", "parts": [response]}
    parts: list[Fields] = [{"type": "text", "content": text}] if text else []
    for call in calls_in(message):
        parts.append({"type": "tool_call", **{key: call.get(key) for key in ("id", "name", "arguments")}})
    if message.get("role") == "assistant":
        return {"role": "assistant", "parts": parts, "finish_reason": message.get("stopReason")}
    return {"role": "user", "parts": parts}
