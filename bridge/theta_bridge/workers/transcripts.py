"""The steps of a remote call, as lines of a journal. Those that it has made go out with it, and new ones come back."""

from __future__ import annotations

import json
import re
import time
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import TYPE_CHECKING, Any

import anyio
from msgspec import to_builtins

from theta_interp.effects import Fields, Outcome
from theta_interp.host import Effect, UndeliveredError
from theta_interp.journal.events import load
from theta_interp.journal.reading import Journal, read
from theta_interp.journal.steps import HOLDERS, Step
from theta_interp.journal.writer import VERSION, JournalWriter
from theta_interp.source import Source, Span

from .protocol import Transcript
from .sealing import seal, unseal

if TYPE_CHECKING:
    from .server import Server

_PART_BYTES = 400_000  # Temporal warns of a payload from 512 KiB on
_MOST_MEGABYTES = 64
_STEP_EVENTS = ("call", "graph", "part", "return", "start", "round", "finish")
_NOWHERE = (-1, 1)
_REDIRECTION = re.compile(r"""(?:>|\btee(?: -a)? ) *(?:"([^"]+)"|'([^']+)'|([^\s;|&)]+))""")


async def send(server: Server, id_: str, lines: bytes, public_key: bytes) -> Transcript:
    if len(lines) > _MOST_MEGABYTES << 20:
        advice = "have it write long results to a file"
        raise UndeliveredError(f"its result and transcript are larger than {_MOST_MEGABYTES} MB; {advice}")
    packed = seal(await anyio.to_thread.run_sync(zlib.compress, lines), public_key)
    first, *others = (packed[start : start + _PART_BYTES] for start in range(0, len(packed), _PART_BYTES))
    notes = [f"{id_}/{zlib.crc32(packed):x}/{number}" for number in range(len(others))]
    for note, part in zip(notes, others, strict=True):
        await server.leave_note(note, part)
    return Transcript(first, notes)


async def receive(server: Server, transcript: Transcript, key: str) -> bytes:
    parts = [transcript.first]
    for note in transcript.notes:
        part = await server.read_note(note)
        if part is None:
            raise UndeliveredError("the Temporal server no longer has its transcript")
        parts.append(part)
    return zlib.decompress(unseal(b"".join(parts), key))


def header(version: int = VERSION) -> bytes:
    """The first line, which makes a journal of the lines that follow it."""
    return _lines([("run", {"version": version, "theta": "", "cwd": "", "roots": [], "arguments": {}, "session": ""})])


@contextmanager
def opened(lines: bytes, call: Step | None) -> Iterator[Journal]:
    """The lines as a journal. It has the version of the call's oldest step, since that decides how steps compare."""
    versions = [step.version for step in call.walk() if step.start_line] if call else []
    with NamedTemporaryFile(prefix="theta-", suffix=".jsonl") as file:
        file.write(header(min(versions, default=VERSION)) + lines)
        file.flush()
        with read(Path(file.name), is_ours=True) as journal:
            yield journal


def past_of(call: Step | None) -> bytes:
    """All that a call needs to go on from where it is. What that has cost is left out, since it is paid for."""
    return _lines(_kept(call)) if call else b""


def _kept(parent: Step) -> Iterator[tuple[str, Fields]]:
    for step in parent.walk(lambda step: step.kind in HOLDERS and not step.is_closed):
        is_decided = step.kind not in HOLDERS or step.is_closed or step.winner is not None
        if not (is_decided and step.start_line and (step.finish_line or step.rounds())):
            continue
        yield "start", step.start_line() | {"at": _NOWHERE}
        for line in (stored() for stored in step.round_lines or ()):
            yield "round", {"place": step.place, "messages": line.get("outcome", line).get("messages", [])}
        if step.finish_line:
            yield "finish", {"place": step.place, "outcome": step.finish_line()["outcome"] | {"usage": {}}}
        else:
            for served in step.in_order():
                yield from _kept(served)


def lines_of(effect: Effect[Any], outcome: Outcome[Any]) -> bytes:
    start = {"place": effect.place, "kind": effect.request.kind, "at": _NOWHERE, "request": effect.request}
    return _lines([("start", start), ("finish", {"place": effect.place, "outcome": outcome})])


def _lines(events: Iterable[tuple[str, Fields]]) -> bytes:
    lines = (json.dumps(fields | {"event": event, "time": 0}, default=to_builtins) for event, fields in events)
    return "".join(f"{line}\n" for line in lines).encode()


def written_paths(lines: bytes) -> set[str]:
    """The paths that code or a model has given to `write`, or has sent a command's output to, logs apart."""
    paths: set[str] = set()

    def note(fields: Fields) -> None:
        if "content" in fields and isinstance(fields.get("path"), str):
            paths.add(fields["path"])
        if isinstance(fields.get("command"), str):
            targets = map("".join, _REDIRECTION.findall(fields["command"]))
            paths.update(target for target in targets if not target.endswith(".log"))

    for line in lines.splitlines():
        json.loads(line, object_hook=note)
    return paths


def append(lines: bytes, place: str, writer: JournalWriter, known: Mapping[str, Source], since: float) -> None:
    """Writes the steps beneath `place`. The two clocks may differ, so the last step is taken to have ended just now."""
    events: list[Fields] = [load(line) for line in lines.splitlines()]
    shift, files = time.time() - events[-1]["time"], {}
    for event in events:
        kind = event.pop("event")
        if kind == "source":
            source = known.get(event["path"]) or Source(Path(event["path"]), event["text"])
            files[event["file"]] = writer.locate(Span(source))[0]
        elif kind in _STEP_EVENTS and event["place"].startswith(f"{place}/"):
            event["time"] = round(max(since, event["time"] + shift), 4)
            if "at" in event:
                event["at"][0] = files[event["at"][0]]
            writer.copy({"event": kind, **event})
            writer.has_outcomes = True
