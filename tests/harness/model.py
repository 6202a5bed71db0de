"""A model that follows a script. It speaks OpenAI's Chat Completions API on loopback."""

from __future__ import annotations

import json
import re
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from typing import Any

Json = dict[str, Any]
ANSWER_TOOLS = ("__theta_respond_", "__theta_bind_")
_call_ids = count(1)


@dataclass(frozen=True)
class Request:
    body: Json
    arrived: float = field(default_factory=time.monotonic)

    def texts(self, *roles: str) -> list[str]:
        contents = (message.get("content") or "" for message in self.body["messages"] if message["role"] in roles)
        return [each if isinstance(each, str) else "".join(part.get("text", "") for part in each) for each in contents]

    @property
    def prompt(self) -> str:
        return self.texts("user")[-1]

    @property
    def is_new_prompt(self) -> bool:
        """False when the request brings the results of tools."""
        return bool(self.body["messages"][-1]["role"] == "user")

    @property
    def system(self) -> str:
        return "\n".join(self.texts("system", "developer"))

    @property
    def tool_results(self) -> list[str]:
        return self.texts("tool")

    @property
    def tools(self) -> dict[str, Json]:
        return {tool["function"]["name"]: tool["function"] for tool in self.body.get("tools") or ()}

    @property
    def answer_tool(self) -> Json:
        """Of several, the one that the prompt names."""
        offered = [tool for name, tool in self.tools.items() if name.startswith(ANSWER_TOOLS)]
        named = (tool for text in reversed(self.texts("user")) for tool in offered if tool["name"] in text)
        return next(named, offered[0])


@dataclass(frozen=True)
class Reply:
    text: str = ""
    calls: Sequence[tuple[str, object]] = ()
    finish: str = ""  # a `finish_reason` other than the natural one
    status: int = 200  # with any other, `text` is the error's message
    delay: float = 0
    is_cut: bool = False  # the stream breaks off after the text
    tokens: int = 20
    headers: Sequence[tuple[str, str]] = ()


Step = str | Reply | Callable[[Request], "Step"]


def call(name: str, /, **arguments: object) -> Reply:
    return Reply(calls=[(name, arguments)])


def answer(value: object) -> Step:
    """A typed answer, given through the tool that the request offers for it."""

    def through_the_tool(request: Request) -> Reply:
        tool = request.answer_tool
        is_enveloped = list(tool["parameters"]["properties"]) == ["value"]
        return Reply(calls=[(tool["name"], {"value": value} if is_enveloped else value)])

    return through_the_tool


def slowly(seconds: float, step: Step) -> Step:
    return lambda request: replace(_resolve(step, request), delay=seconds)


class Gate:
    """A step that holds its reply back until `open` is called."""

    def __init__(self, then: Step = "ok") -> None:
        self._reached, self._opened, self._then = threading.Event(), threading.Event(), then
        self.open = self._opened.set

    def __call__(self, request: Request) -> Step:
        self._reached.set()
        self._opened.wait(120)
        return self._then

    def wait(self) -> None:
        """Returns once a request has come."""
        assert self._reached.wait(90)


def _resolve(step: Step, request: Request) -> Reply:
    while callable(step):
        step = step(request)
    return Reply(step) if isinstance(step, str) else step


class Model:
    """Says "ok", except where `on` says otherwise."""

    def __init__(self) -> None:
        self.requests: list[Request] = []
        self.most_at_once = 0
        self._at_once = 0
        self._rules: list[tuple[str, list[Step]]] = []
        self._lock = threading.Lock()
        self._closing = threading.Event()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.model = self
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def on(self, pattern: str, *steps: Step) -> None:
        """Takes the steps in turn, and then repeats the last, for prompts that match.

        A follow-up that matches no rule gets the rule of the prompt before it, if it asks for a typed answer.
        """
        self._rules.append((pattern, list(steps)))

    def forget(self) -> None:
        """Drops the script, and all that was asked."""
        self.requests.clear()
        self._rules.clear()
        self.most_at_once = 0

    @property
    def prompts(self) -> list[str]:
        return [request.prompt for request in self.requests if request.is_new_prompt]

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self._server.server_port}/v1"

    def close(self) -> None:
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()

    def reply_to(self, request: Request) -> Reply:
        return self.receive(request)()

    def receive(self, request: Request) -> Callable[[], Reply]:
        """Notes a request, and gives the function that waits for its reply."""
        with self._lock:
            self.requests.append(request)
            return partial(self._reply, self._next_step(request), request)

    def _reply(self, step: Step, request: Request) -> Reply:
        with self._lock:
            self._at_once += 1
            self.most_at_once = max(self.most_at_once, self._at_once)
        try:
            reply = _resolve(step, request)
            self._closing.wait(reply.delay)
            return reply
        finally:
            with self._lock:
                self._at_once -= 1

    def _next_step(self, request: Request) -> Step:
        answer_tools = [tool for name, tool in request.tools.items() if name.startswith(ANSWER_TOOLS)]
        is_typed = any(tool["name"] in request.prompt or "names it" not in tool["description"] for tool in answer_tools)
        for prompt in reversed(request.texts("user")) if is_typed else [request.prompt]:
            for pattern, steps in self._rules:
                if re.search(pattern, prompt):
                    return steps.pop(0) if len(steps) > 1 else steps[0]
        return "ok"


def _chunks(reply: Reply) -> Iterator[Json]:
    calls = [
        {"index": index, "id": f"call_{next(_call_ids)}", "function": {"name": name, "arguments": json.dumps(given)}}
        for index, (name, given) in enumerate(reply.calls)
    ]
    yield {"choices": [{"delta": {"role": "assistant", "content": reply.text, "tool_calls": calls or None}}]}
    if not reply.is_cut:
        yield {
            "choices": [{"delta": {}, "finish_reason": reply.finish or ("tool_calls" if calls else "stop")}],
            "usage": {"prompt_tokens": reply.tokens - reply.tokens // 4, "completion_tokens": reply.tokens // 4},
        }


class _Server(ThreadingHTTPServer):
    request_queue_size = 512
    model: Model


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = -1  # one packet for the head and the body
    server: _Server

    def do_POST(self) -> None:
        reply = self.server.model.reply_to(Request(json.loads(self.rfile.read(int(self.headers["Content-Length"])))))
        if reply.status == 200:
            events = [*map(json.dumps, _chunks(reply)), *["[DONE]"] * (not reply.is_cut)]
            kind, body = "text/event-stream", "".join(f"data: {event}\n\n" for event in events).encode()
        else:
            kind, body = "application/json", json.dumps({"error": {"message": reply.text}}).encode()
        self.send_response(reply.status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body) + reply.is_cut))
        for name, value in reply.headers:
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)
        self.close_connection = reply.is_cut

    def handle(self) -> None:
        try:
            super().handle()
        except ConnectionError:  # a cancelled turn hangs up
            self.wfile = open("/dev/null", "wb")  # noqa: SIM115

    def log_message(self, format: str, *args: object) -> None:
        pass
