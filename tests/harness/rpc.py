"""A client of Pi's RPC mode."""

from __future__ import annotations

import json
import subprocess
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

from .waiting import eventually

Json = dict[str, Any]


class RpcPi:
    def __init__(self, argv: list[str], cwd: Path, env: Mapping[str, str]) -> None:
        self.process = subprocess.Popen(argv, cwd=cwd, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.records: list[Json] = []
        self._ids = count(1)
        threading.Thread(target=self._read, daemon=True).start()

    def send(self, type: str, **fields: object) -> object:
        """Sends a command, and gives the id to ask `response` for."""
        command = {"type": type, "id": f"command-{next(self._ids)}", **fields}
        assert self.process.stdin
        self.process.stdin.write(json.dumps(command).encode() + b"\n")
        self.process.stdin.flush()
        return command["id"]

    def response(self, id: object) -> Any:
        record = self.wait_for(lambda record: record["type"] == "response" and record.get("id") == id)
        assert record["success"], record
        return record.get("data")

    def ask(self, type: str, **fields: object) -> Any:
        return self.response(self.send(type, **fields))

    def prompt(self, message: str) -> None:
        """Returns when a slash command has ended, or when a plain prompt has been accepted."""
        self.ask("prompt", message=message)

    def chat(self, message: str) -> None:
        """Sends a plain prompt to an idle Pi, and returns when Pi is idle again."""
        seen = len(self.records)
        self.prompt(message)
        eventually(lambda: any(record["type"] == "agent_settled" for record in self.records[seen:]))

    def wait_for(self, matches: Callable[[Json], object]) -> Json:
        """The first record that matches, whenever it came."""
        return eventually(lambda: next(filter(matches, self.records), None), lambda: str(self.records[-8:]))

    def answer_dialog(self, title: str, **answer: object) -> Json:
        """Answers the first open dialog with those words in its title: `value`, `confirmed` or `cancelled`."""
        dialog = self.wait_for(lambda record: title in record.get("title", "") and "answered" not in record)
        dialog["answered"] = True
        self.send("extension_ui_response", id=dialog["id"], **answer)
        return dialog

    @property
    def notifications(self) -> list[str]:
        return [record["message"] for record in self.records if record.get("method") == "notify"]

    def wait_for_notification(self, words: str) -> str:
        record = self.wait_for(lambda record: record.get("method") == "notify" and words in record["message"])
        return str(record["message"])

    def commands(self) -> dict[str, str]:
        return {each["name"]: each.get("description", "") for each in self.ask("get_commands")["commands"]}

    def close(self) -> None:
        assert self.process.stdin
        with suppress(BrokenPipeError):
            self.process.stdin.close()
        try:
            self.process.wait(90)
        finally:
            self.process.kill()

    def _read(self) -> None:
        assert self.process.stdout
        with self.process.stdout as lines:
            for line in lines:
                if line.endswith(b"\n"):
                    self.records.append(json.loads(line))
