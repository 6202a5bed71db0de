"""Reads from an agent's own files what it does not say over ACP. A file that is not as expected is passed over."""

from __future__ import annotations

import glob
import json
from collections.abc import Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, NamedTuple

GEMINI_RESPONSES = "responses.jsonl"


class Files(NamedTuple):
    """Where to look for one session."""

    session_id: str
    state: Path  # the agent's first state folder
    scratch: Path
    env: Mapping[str, str]


class LastReply(NamedTuple):
    stop_reason: str | None = None  # as ACP would give it, if the reply is not whole
    status: int | None = None  # with which the provider has refused the request


def claude_cost(files: Files) -> float:
    """Claude saves a session's cost only when it exits in good order, and otherwise counts from an earlier figure."""
    cost = 0.0
    for path in files.state.glob(f"projects/*/{glob.escape(files.session_id)}.jsonl"):
        with suppress(OSError, ValueError, KeyError), path.open("rb") as lines:
            for line in (line for line in lines if line.startswith(b'{"type":"cost-state"')):
                cost = float(json.loads(line)["totalCostUSD"])
    return cost


def gemini_reply(files: Files) -> LastReply:
    """Reads the last response that Gemini has recorded, and empties the record. Its sessions lack the reason."""
    reason = "STOP"
    with suppress(OSError, ValueError, LookupError), (files.scratch / GEMINI_RESPONSES).open("r+b") as file:
        responses = [json.loads(line) for line in file if line.startswith(b'{"method":"generateContentStream"')]
        file.truncate(0)
        candidates = (candidate for chunk in responses[-1]["response"] for candidate in chunk.get("candidates", ()))
        reason = next((each["finishReason"] for each in candidates if "finishReason" in each), "broken_stream")
    return LastReply({"STOP": None, "MAX_TOKENS": "max_tokens"}.get(reason, reason))


def opencode_reply(files: Files) -> LastReply:
    """Reads the session's last message in OpenCode's database."""
    import sqlite3

    address = f"{(files.state / (files.env.get('OPENCODE_DB') or 'opencode.db')).as_uri()}?mode=ro"
    query = """
        SELECT json_extract(data, '$.finish'), json_extract(data, '$.error.data.statusCode')
        FROM message WHERE session_id = ? ORDER BY time_created DESC LIMIT 1
    """
    row: Any = None
    with suppress(sqlite3.Error), closing(sqlite3.connect(address, uri=True)) as database:
        row = database.execute(query, [files.session_id]).fetchone()
    finish, status = row or (None, None)
    return LastReply("max_tokens" if finish == "length" else None, status if isinstance(status, int) else None)
