"""Runs as OpenTelemetry traces, seen by a receiver on loopback."""

import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
    ExportTraceServiceResponse,
)

from harness.model import call
from harness.waiting import eventually
from theta_bridge.messages import ResumeRequest
from theta_bridge.telemetry import TelemetryError, send_run
from theta_bridge.telemetry.otlp import Sender

TRACE, PARENT = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"
SECRET = "s3cr3t-Zq81hf72kd"
THETA = """
    ---
    mode: subagent
    tools: [read, ask_human]
    ---
    subagent fn review(name: string): string { @`Review ${name}`? }
    let _reviews = par for name in ["notes.txt", "other"] { review(name)? }
    let _missing = read({ path: "missing.txt" })
    ask_human({ question: "Ship it?" })?
    """


class Receiver(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.bodies, self.reply = [], (200, "application/x-protobuf", b"")
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def spans(self):
        requests = map(ExportTraceServiceRequest.FromString, self.bodies)
        scopes = [scope for each in requests for group in each.resource_spans for scope in group.scope_spans]
        return [span for scope in scopes for span in scope.spans]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.bodies.append(self.rfile.read(int(self.headers["Content-Length"])))
        status, kind, body = self.server.reply
        self.send_response(status if self.path == "/v1/traces" else 404)
        self.send_header("Content-Type", kind)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def receiver(monkeypatch):
    with Receiver() as server:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", server.url)
        yield server
        server.shutdown()


def attributes(span):
    return {each.key: getattr(each.value, each.value.WhichOneof("value")) for each in span.attributes}


def paths(spans):
    by_id = {span.span_id: span for span in spans}

    def path(span):
        return (f"{path(by_id[span.parent_span_id])} > " if span.parent_span_id in by_id else "") + span.name

    return {path(span).removeprefix("invoke_workflow ship > "): span for span in spans}


def test_a_run_and_its_resume_are_one_trace(receiver, project, engine, monkeypatch):
    project.configure(theta={"otel": True})
    project.write("ship.theta", THETA)
    project.write("notes.txt", f"Private notes with {SECRET}")
    project.write(".env", f"API_TOKEN={SECRET}")
    project.model.on("Review notes", call("read", path="notes.txt"), "Looks good")
    project.env["TRACEPARENT"] = f"00-{TRACE}-{PARENT}-01"
    waiting = project.cli("run", "ship.theta", "--format", "json")
    assert waiting.returncode == 75, waiting.stderr
    run = json.loads(waiting.stdout)
    engine.take(ResumeRequest(id=run["id"], answer="yes"))  # without TRACEPARENT
    eventually(lambda: [span.name for span in receiver.spans()].count("invoke_workflow ship") == 2)

    live = receiver.spans()
    named = paths(live)
    assert {span.trace_id.hex() for span in live} == {TRACE}
    assert len({span.span_id for span in live}) == len(live)
    assert {*named} == {
        *("invoke_workflow ship", "execute_tool read", "execute_tool ask_human", "lane", "lane > invoke_agent review"),
        *(f"lane > invoke_agent review > query{rest}" for rest in ("", " > chat first", " > execute_tool read")),
    }
    (root,) = [span for span in live if span.parent_span_id.hex() == PARENT]
    assert attributes(root)["theta.state"] == "waiting" and not root.status.code
    chats = [attributes(span) for span in live if span.name == "chat first"]
    assert sum(chat["gen_ai.usage.input_tokens"] + chat["gen_ai.usage.output_tokens"] for chat in chats) == 60
    assert attributes(root)["theta.cost"] == pytest.approx(run["usage"]["cost"]) == sum(c["theta.cost"] for c in chats)
    assert named["execute_tool read"].status.code == 2
    assert all(root.start_time_unix_nano <= span.start_time_unix_nano <= span.end_time_unix_nano for span in live)
    for text in ("Review", "notes.txt", "Private", "Looks good", "missing.txt", "Ship it"):
        assert text.encode() not in b"".join(receiver.bodies)

    (journal,) = (project.agent_dir / "theta-runs").rglob(f"{run['id']}.jsonl")
    receiver.bodies.clear()
    assert send_run(journal) == len(live)
    assert sorted(receiver.spans(), key=lambda span: span.span_id) == sorted(live, key=lambda span: span.span_id)

    receiver.bodies.clear()
    send_run(journal, with_content=True)
    sent = b"".join(receiver.bodies)
    assert b"Private notes with MASKED_API_TOKEN" in sent and b"Looks good" in sent and SECRET.encode() not in sent

    receiver.bodies.clear()
    crashed = project.write("0123456789.jsonl", "".join(journal.read_text().splitlines(keepends=True)[:6]) + '{"ev')
    send_run(crashed)
    assert attributes(paths(receiver.spans())["invoke_workflow ship"])["error.type"] == "crashed"

    rejection = ExportTraceServiceResponse(partial_success={"rejected_spans": 2, "error_message": "too old"})
    for said, receiver.reply in {
        "401": (401, "text/plain", b""),
        "redirects": (302, "text/plain", b""),
        "web page": (200, "text/html", b"<p>Hello"),
        "rejected 2 spans: too old": (200, "application/x-protobuf", rejection.SerializeToString()),
    }.items():
        with pytest.raises(TelemetryError, match=said):
            send_run(journal)
    monkeypatch.setenv("OTEL_TRACES_SAMPLER", "always_off")
    with pytest.raises(TelemetryError, match="OTEL_TRACES_SAMPLER"):
        send_run(journal)


def test_a_late_sender_leaves_a_resume_to_its_own(receiver, engine):
    engine.write('ask_human({ question: "Ship it?" })?', "tools: ask_human")
    waiting = engine.run()
    header, *rest = map(len, engine.journal(waiting).read_bytes().splitlines(keepends=True))
    engine.resume(waiting, answer="yes")
    for start in (header, header + sum(rest)):
        with engine.journal(waiting).open("rb") as journal:
            Sender(journal, waiting.id, False, start).catch_up()
    runs = [attributes(span)["theta.state"] for span in receiver.spans() if span.name == "invoke_workflow job"]
    assert runs == ["waiting", "finished"]


def test_a_receiver_that_never_answers_holds_no_run_up(project):
    project.configure(theta={"otel": True})
    project.write("hello.theta", "---\nmode: subagent\n---\n@`Hello`?")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        project.env["OTEL_EXPORTER_OTLP_ENDPOINT"] = f"http://127.0.0.1:{silent.getsockname()[1]}"
        project.env["OTEL_EXPORTER_OTLP_TIMEOUT"] = "600"
        done = project.theta("run", "hello.theta")
        assert (done.returncode, done.stdout) == (0, "ok\n")
        silent.settimeout(90)
        with silent.accept()[0] as sender:
            sender.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")
            assert b"POST /v1/traces" in sender.recv(100)
