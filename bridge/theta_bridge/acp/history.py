"""Ties a conversation's messages to the session in which an agent has heard them.

Pi's conversation has the history, so it is forked and restored like any other. Each message that an agent has heard
bears a `Mark`. A session serves again only if it has heard nothing since: after `--retry`, it may know what the
history has dropped. Otherwise a new session is told the history as a transcript.
"""

from __future__ import annotations

import json
import shutil
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path

import msgspec
from msgspec import Struct

from theta_interp.effects import Fields
from theta_interp.effects.turns import calls_in, text_in
from theta_interp.journal.store import KEPT_DAYS

MARK = "acp"  # its key in a message
_MOST_RESULT_CHARACTERS = 20_000


class Mark(Struct, frozen=True):
    agent: str
    session: str
    turn: int  # of that session, from 1
    conversation: str  # any other that has this message is a fork


class SessionState(Struct):
    turns: int = 0
    cost: float = 0  # as the agent last reported it


class Sessions:
    """How far each session has got, in a small file that every Pi of this person shares."""

    def __init__(self, agent_dir: Path) -> None:
        self.folder = agent_dir / "theta-agents"

    def state(self, mark: Mark) -> SessionState:
        with suppress(OSError, ValueError, msgspec.DecodeError):
            return msgspec.json.decode(self._file(mark).read_bytes(), type=SessionState)
        return SessionState()

    def note(self, mark: Mark, cost: float) -> None:
        _prune(self.folder)
        self._file(mark).write_bytes(msgspec.json.encode(SessionState(mark.turn, cost)))

    def _file(self, mark: Mark) -> Path:
        return self.folder / f"{sha256(json.dumps([mark.agent, mark.session]).encode()).hexdigest()[:24]}.json"


@cache
def _prune(folder: Path) -> None:
    for path in folder.iterdir():
        with suppress(OSError):
            if path.stat().st_mtime < time.time() - KEPT_DAYS * 86_400:
                shutil.rmtree(path) if path.is_dir() else path.unlink()


def last_mark(history: Sequence[Fields], agent: str) -> tuple[Mark | None, Sequence[Fields]]:
    """Gives the latest mark of an agent, and the messages after it."""
    for position in reversed(range(len(history))):
        with suppress(KeyError, msgspec.ValidationError):
            if (mark := msgspec.convert(history[position][MARK], Mark)).agent == agent:
                return mark, history[position + 1 :]
    return None, history


def transcript(messages: Sequence[Fields]) -> str:
    """Tells an agent what it has not heard. The lines are JSON, so that no text in them can pass for a prompt."""
    lines = []
    for message in messages:
        role, text = message.get("role"), message.get("summary") or text_in(message)
        if role == "toolResult":
            kind = "error" if message.get("isError") else "result"
            lines.append({"tool": message.get("toolName"), kind: text[:_MOST_RESULT_CHARACTERS]})
        elif text and role != "system":
            lines.append({"you" if role == "assistant" else "user": text})
        lines += ({"you called": call.get("name"), "with": call.get("arguments")} for call in calls_in(message))
    told = "\n".join(json.dumps(line, ensure_ascii=False) for line in lines)
    return told and f"This has happened earlier in our conversation:\n{told}\n\n"
