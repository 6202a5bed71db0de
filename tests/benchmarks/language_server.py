"""Types into a 2,000-line file, a key at a time, and times the language server's answers at the client.

Run `scripts/benchmark language_server`. It fails if a 95th percentile is over its target.
"""

from __future__ import annotations

import asyncio
import gc
import statistics
import sys
import tempfile
from collections import defaultdict
from itertools import pairwise
from pathlib import Path
from time import perf_counter, process_time

from lsprotocol import types as lsp
from pygls.lsp.client import LanguageClient

from harness import THETA_LSP
from theta_lsp.completion import complete
from theta_lsp.diagnostics import Publisher
from theta_lsp.editor import Editor
from theta_lsp.project import Project

LINES = 2000
TARGETS = {"diagnostics": 100, "completion": 50}  # milliseconds

LIBRARY = """\
schema Owner { name: string, team: string }
enum Risk { Low, High }
"""
HEAD = """\
---
mode: prompt
params:
  topic: string
tools: read, exec
---
import { Owner, Risk } from "./people.thetalib"

"""
SECTION = """\
/// What the review of part # found.
schema Finding# {
  title: string,
  risk: Risk,
  owner: Owner,
  files: array<string>,
}

fn summary#(finding: Finding#, limit: integer): string {
  let mut text = finding.title + " (" + finding.owner.name + ")"
  for file, i in finding.files {
    if i < limit && !file.endsWith(".lock") {
      text += ", " + file
    }
  }
  text
}

let notes# = read({ path: "notes/#.md", limit: 200 })?
let finding# = @<Finding#>`Review part # of ${topic}.
  The notes say: ${notes#}`?
let _status# = match exec({ command: ["echo", summary#(finding#, 3)] }) {
  Ok(done) => done.stdout.trim(),
  Err(error) => error.message,
}

"""
# What is typed, and the line that it goes above. No bracket, quote or backtick is closed ahead of time.
TYPING = [
    ('  text += finding.owner.team.padEnd(limit, " ")', "  for file"),
    ("let _why = @`Why ${finding#.title}?`?", "let _status"),
]


def program() -> tuple[str, int]:
    sections = -(-LINES // SECTION.count("\n"))
    return HEAD + "".join(SECTION.replace("#", str(number)) for number in range(sections)), sections


def keystrokes() -> list[tuple[str, lsp.Position]]:
    """The text and the cursor after each key, near the top, in the middle and at the bottom of the file."""
    text, sections = program()
    found = []
    for number in (1, sections // 2, sections - 1):
        for line, below in TYPING:
            at = text.index(below, text.index(f"schema Finding{number} "))
            line = line.replace("#", str(number))
            for typed in range(1, len(line) + 1):
                cursor = lsp.Position(text.count("\n", 0, at), typed)
                found.append((f"{text[:at]}{line[:typed]}\n{text[at:]}", cursor))
            text = found[-1][0]
    return found


async def measure(folder: Path) -> dict[str, list[float]]:
    (folder / "people.thetalib").write_text(LIBRARY)
    uri, (text, _) = (folder / "review.theta").as_uri(), program()
    published: asyncio.Queue[lsp.PublishDiagnosticsParams] = asyncio.Queue()
    client = LanguageClient("benchmark", "1")
    client.feature(lsp.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)(lambda params: published.put_nowait(params))
    times: dict[str, list[float]] = {"start": [], "diagnostics": [], "completion": []}

    began = perf_counter()
    await client.start_io(THETA_LSP)
    await client.initialize_async(lsp.InitializeParams(lsp.ClientCapabilities(), root_uri=folder.as_uri()))
    client.initialized(lsp.InitializedParams())
    client.text_document_did_open(lsp.DidOpenTextDocumentParams(lsp.TextDocumentItem(uri, "theta", 0, text)))
    first = await published.get()
    times["start"].append(perf_counter() - began)
    assert not first.diagnostics, first.diagnostics[0]

    offered = mistakes = 0
    for version, (text, cursor) in enumerate(keystrokes(), 1):
        change = lsp.TextDocumentContentChangeWholeDocument(text)
        began = perf_counter()
        client.text_document_did_change(
            lsp.DidChangeTextDocumentParams(lsp.VersionedTextDocumentIdentifier(version, uri), [change])
        )
        listed = await client.text_document_completion_async(
            lsp.CompletionParams(lsp.TextDocumentIdentifier(uri), cursor)
        )
        times["completion"].append(perf_counter() - began)
        update = await published.get()
        times["diagnostics"].append(perf_counter() - began)
        assert update.version == version and isinstance(listed, lsp.CompletionList)
        offered += bool(listed.items)
        mistakes += bool(update.diagnostics)
    print(f"{text.count(chr(10))} lines, {version} keys: {offered} with completions, {mistakes} with diagnostics")

    await client.shutdown_async(None)
    client.exit(None)
    await client.stop()  # type: ignore[no-untyped-call]
    return times


def profile(folder: Path) -> dict[str, list[float]]:
    """The processor time of each stage of the same keys, with no protocol between them."""
    path, project = folder / "review.theta", Project()
    editor, times = Editor(project), defaultdict(list)
    publisher = Publisher(editor)
    gc.freeze()
    gc.disable()
    for version, (text, cursor) in enumerate(keystrokes()):
        project.update(path, path.as_uri(), text, version)
        marks = [process_time()]
        source = project.parsed(path).source
        marks.append(process_time())
        complete(editor, path, editor.offset(source, cursor), None)
        marks.append(process_time())
        project.forget_outdated()
        gc.collect(0)
        marks.append(process_time())
        list(publisher.updates([path]))
        marks.append(process_time())
        for stage, (began, ended) in zip(("parse", "complete", "free", "check"), pairwise(marks), strict=True):
            times[stage].append(ended - began)
        times["all four"].append(marks[-1] - marks[0])
    return times


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        times = asyncio.run(measure(Path(folder)))
        for stage, each in profile(Path(folder)).items():
            median, p95 = statistics.median(each), statistics.quantiles(each, n=20)[-1]
            print(f"processor time, {stage}: median {median * 1000:.0f} ms, p95 {p95 * 1000:.0f}")
    print(f"from launch to the first diagnostics: {times['start'][0] * 1000:.0f} ms")
    missed = False
    for name, target in TARGETS.items():
        each = [seconds * 1000 for seconds in times[name]]
        p95 = statistics.quantiles(each, n=20)[-1]
        missed |= p95 > target
        print(f"{name}: median {statistics.median(each):.0f} ms, p95 {p95:.0f} (target {target}), most {max(each):.0f}")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
