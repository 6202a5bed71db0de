"""Sends a journal's spans with the OpenTelemetry SDK, which reads the `OTEL_*` variables."""

from __future__ import annotations

import json
import logging
import os
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import BinaryIO

import msgspec
import requests
from google.protobuf.message import DecodeError
from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import ReadableSpan, SpanProcessor, TracerProvider
from opentelemetry.sdk.trace.export import SpanExportResult
from opentelemetry.sdk.trace.id_generator import IdGenerator
from opentelemetry.trace import NonRecordingSpan, SpanContext, SpanKind, StatusCode, set_span_in_context
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from theta_interp.journal import events
from theta_interp.locks import is_locked
from theta_interp.secrets import Secrets

from . import TelemetryError
from .spans import Span, SpanReader

_BATCH = 256
_BATCH_CHARACTERS = 1_000_000  # of content; receivers refuse large requests


class Sender:
    """Reads on in one journal. While the receiver is down, the journal is the queue."""

    def __init__(self, journal: BinaryIO, run_id: str, with_content: bool, start: int = 0) -> None:
        """With `start`, it sends the lines from that byte up to a later resume, which has a sender of its own."""
        variables = (os.environ.get(f"OTEL_EXPORTER_OTLP_{part}PROTOCOL") for part in ("TRACES_", ""))
        if next(filter(None, variables), "") == "grpc":
            raise TelemetryError("Theta sends no gRPC; set OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf, and its port")
        self.sent = 0
        self._is_under_way = False  # whether it has read past the lines with which its own resume opens
        self._journal, self._run_id, self._start = journal, run_id, start
        journal.seek(0)
        try:
            header = msgspec.convert(events.load(journal.readline()), events.Header)
        except (ValueError, msgspec.ValidationError) as error:
            raise TelemetryError(f"the journal of run {run_id} cannot be read: {error}") from None
        self._position = journal.tell()
        self._reader = SpanReader(run_id, header, with_content)
        self._encoder = _Encoder(run_id, header, Secrets.of(Path(header.cwd)) if with_content else None)
        self._response = requests.Response()  # the latest, of which the exporter reads only the status
        session = requests.Session()
        session.hooks["response"].append(lambda response, **_: setattr(self, "_response", response))
        self._exporter = OTLPSpanExporter(session=session)
        self._complaints = _Complaints()
        logging.getLogger("opentelemetry").handlers = [self._complaints]

    def catch_up(self, is_last: bool = False) -> None:
        """Sends the spans that have ended. With `is_last`, those that a crash has left open go too."""
        self._flush()
        has_ended = is_last and not is_locked(self._journal.fileno())
        self._journal.seek(self._position)
        for line in self._journal:
            if not line.endswith(b"\n"):
                break
            try:
                event = events.parse(line)
                if isinstance(event, events.Resumed) and self._start and self._is_under_way:
                    break
                spans = self._reader.take(event)
            except ValueError as error:
                raise TelemetryError(f"the journal of run {self._run_id} is damaged: {str(error)[:200]}") from None
            self._position += len(line)
            if self._position > self._start:
                self._is_under_way |= not isinstance(event, events.Finished)  # an answer precedes its resume
                self._add(spans)
        if has_ended:
            self._add(self._reader.crash())
        self._flush()

    def _add(self, spans: list[Span]) -> None:
        for span in spans:
            self._encoder.add(span)
        if len(self._encoder.ready) >= _BATCH or self._encoder.characters > _BATCH_CHARACTERS:
            self._flush()

    def _flush(self) -> None:
        if not (ready := self._encoder.ready):
            return
        is_taken = self._exporter.export(ready) is SpanExportResult.SUCCESS
        if reason := _not_a_receiver(self._response) if is_taken else str(self._complaints) or "no reason":
            advice = "check that it is running, and OTEL_EXPORTER_OTLP_ENDPOINT"
            raise TelemetryError(f"the OpenTelemetry receiver did not take the spans ({reason}); {advice}")
        self._encoder.ready, self._encoder.characters = [], 0  # OTLP forbids sending rejected spans again
        with suppress(DecodeError):
            partial = ExportTraceServiceResponse.FromString(self._response.content).partial_success
            if partial.rejected_spans:
                reason = partial.error_message[:300] or "it gives no reason"
                raise TelemetryError(f"the OpenTelemetry receiver rejected {partial.rejected_spans} spans: {reason}")
        self.sent += len(ready)


def _not_a_receiver(response: requests.Response) -> str:
    """Says why a response that the exporter takes for a success is none, if it is none."""
    if response.status_code >= 300:
        return f"it redirects to {response.headers.get('Location', 'another address')[:200]}"
    return "it answers with a web page" if "html" in response.headers.get("Content-Type", "") else ""


class _Encoder(SpanProcessor, IdGenerator):
    """Makes the SDK's spans of ours. Their ids follow from the journal, so every process gives a run the same ones."""

    def __init__(self, run_id: str, header: events.Header, secrets: Secrets | None) -> None:
        self.ready: list[ReadableSpan] = []
        self.characters = 0
        self._seed, self._secrets = f"{run_id} {header.time}", secrets
        self._number = 0  # of the span that is being made
        resource = Resource.create({"service.name": "theta"}).merge(OTELResourceDetector().detect())
        provider = TracerProvider(resource=resource, id_generator=self, shutdown_on_exit=False)
        provider.add_span_processor(self)
        self._tracer = provider.get_tracer("theta")
        self._outer = TraceContextTextMapPropagator().extract({"traceparent": header.traceparent}, Context())
        # Never ended, so never sent: it has the trace's id, and the sampler's verdict for the whole run.
        self._trace = self._tracer.start_span("", self._outer).get_span_context()

    def add(self, span: Span) -> None:
        context = self._outer
        if span.parent is not None:
            self._number = span.parent.number
            parent = SpanContext(self._trace.trace_id, self.generate_span_id(), False, self._trace.trace_flags)
            context = set_span_in_context(NonRecordingSpan(parent), Context())
        self._number = span.number
        content = self._content(span)
        kind = SpanKind.CLIENT if span.attributes.get("gen_ai.operation.name") == "chat" else SpanKind.INTERNAL
        made = self._tracer.start_span(span.name, context, kind, span.attributes | content, start_time=_ns(span.start))
        if "error.type" in span.attributes:
            made.set_status(StatusCode.ERROR, content.get("theta.error"))
        made.end(_ns(max(span.start, span.end)))

    def _content(self, span: Span) -> dict[str, str]:
        if not self._secrets:
            return {}
        texts = {}
        for name, value in self._secrets.mask({k: v for k, v in span.content.items() if v is not None}).items():
            text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            texts[name] = text.encode(errors="replace").decode()  # protobuf refuses half of a surrogate pair
            self.characters += len(text)
        return texts

    def on_end(self, span: ReadableSpan) -> None:
        self.ready.append(span)

    def generate_span_id(self) -> int:
        return int.from_bytes(sha256(f"{self._seed} {self._number}".encode()).digest()[:8])

    def generate_trace_id(self) -> int:
        return int.from_bytes(sha256(self._seed.encode()).digest()[:16])


class _Complaints(logging.Handler):
    """The exporter gives the reason for a failure only to its log."""

    def __init__(self) -> None:
        super().__init__()
        self._last: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        self._last = [*self._last[-1:], record.getMessage()]

    def __str__(self) -> str:
        return " ".join(self._last)[:500]


def _ns(seconds: float) -> int:
    return round(seconds * 1e6) * 1000
