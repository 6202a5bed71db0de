"""Tells a person who is elsewhere of a question, a wait or the end of a run, as the setting `theta.notify` asks."""

from __future__ import annotations

import json
import logging
import os
import shlex
import signal
import subprocess
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from typing import Literal

import anyio
import msgspec
from msgspec import Struct

from theta_interp.report import one_line, without_escapes
from theta_interp.secrets import Secrets
from theta_interp.source import reason_of

MOST_SECONDS = 10.0
_MOST_CHARACTERS = 1000
_STANDBY = """exec 3<&0
{ while read -r line; do last=$line; done; test "$last" && printf '%s' "$last" | "$@"; } <&3 &"""
_TITLES = {"question": "has a question", "wait": "is waiting", "end": "has ended"}


class NotifySettings(Struct, forbid_unknown_fields=True):
    command: str | list[str] | None = None  # a line for the shell, or a program with its arguments
    urls: list[str] = []  # Apprise's


class Notice(Struct):
    event: Literal["question", "wait", "end"]
    id: str
    name: str
    text: str
    place: str = ""  # of a question
    state: str = ""  # in which the run has ended


class _UndeliveredError(Exception):
    pass


class Standby:
    """Has another process send a notice once this one closes it or dies, however it dies.

    That is a shell which waits for the end of a pipe. It starts Python only if the last line there is a notice.
    """

    def __init__(self, settings: NotifySettings, cwd: Path) -> None:
        self._settings, self._cwd = settings, cwd
        command = ["/bin/sh", "-c", _STANDBY, "sh", sys.executable, "-I", "-X", "utf8", "-m", __name__]
        nowhere = subprocess.DEVNULL
        reading, self._pipe = os.pipe()
        with suppress(OSError):  # no fault of a notice may reach the run
            subprocess.run(command, stdin=reading, stdout=nowhere, stderr=nowhere, start_new_session=True, check=False)
        os.close(reading)

    def set(self, notice: Notice | None) -> None:
        """Replaces the notice. With None, nothing is sent."""
        line = json.dumps(msgspec.to_builtins((self._settings, notice, str(self._cwd)))) if notice else ""
        with suppress(OSError):
            os.write(self._pipe, f"{line}\n".encode())

    def close(self) -> None:
        os.close(self._pipe)


async def notify(settings: NotifySettings, notice: Notice, cwd: Path) -> list[str]:
    """Sends a notice every way at once, within `MOST_SECONDS`. Gives a warning for each way that has failed."""
    ways: dict[str, Callable[[Notice], Awaitable[None]]] = {}
    if settings.command:
        ways["the command"] = partial(_run, settings.command, cwd)
    for number, url in enumerate(settings.urls, 1):
        ways[f"URL {number}"] = partial(_post, url)  # a URL holds a token, so warnings do not show it
    if not ways:
        return []
    text = await anyio.to_thread.run_sync(lambda: Secrets.of(cwd).mask(without_escapes(notice.text)))
    notice = msgspec.structs.replace(notice, text=text.strip()[:_MOST_CHARACTERS])
    warnings = []

    async def send(way: str) -> None:
        try:
            with anyio.fail_after(MOST_SECONDS):
                await ways[way](notice)
        except Exception as error:  # no fault of a notice may reach the run
            reason = f"it took over {MOST_SECONDS:g} s" if isinstance(error, TimeoutError) else str(error)
            warnings.append(f"theta: {way} of `theta.notify` has failed: {one_line(reason, 300)}")

    async with anyio.create_task_group() as tasks:
        for way in ways:
            tasks.start_soon(send, way)
    return warnings


async def _run(command: str | list[str], cwd: Path, notice: Notice) -> None:
    """Its input and output are files, since a pipe would wait for whatever the command leaves in the background."""
    with TemporaryFile() as given, TemporaryFile() as said:
        given.write(json.dumps(msgspec.to_builtins(notice)).encode() + b"\n")
        given.seek(0)
        try:
            process = await anyio.open_process(
                command, cwd=cwd, stdin=given, stdout=subprocess.DEVNULL, stderr=said, start_new_session=True
            )
        except OSError as error:
            raise _UndeliveredError(f"cannot run {error.filename}: {reason_of(error)}") from None
        async with process:
            try:
                status = await process.wait()
            except anyio.get_cancelled_exc_class():
                with suppress(OSError):
                    os.killpg(process.pid, signal.SIGKILL)
                raise
        if status:
            said.seek(0)
            raise _UndeliveredError(f"status {status}. {said.read(1000).decode(errors='replace')}")


async def _post(url: str, notice: Notice) -> None:
    await anyio.to_thread.run_sync(_post_blocking, url, notice, abandon_on_cancel=True)


def _post_blocking(url: str, notice: Notice) -> None:
    try:
        import apprise
    except ImportError:
        raise _UndeliveredError(f"it needs Apprise: {shlex.quote(sys.executable)} -m pip install apprise") from None
    logging.getLogger("apprise").propagate = False  # its log has the URL
    services = apprise.Apprise(asset=apprise.AppriseAsset(async_mode=False))
    if not services.add(url):
        raise _UndeliveredError("Apprise knows no such URL")
    body = notice.text or notice.state
    if notice.event == "question":
        body += f"\n\nTo answer: theta answer {notice.id} {notice.place} ANSWER"
    title = f"theta /{notice.name} {_TITLES[notice.event]} (run {notice.id})"
    if not services.notify(body, title, body_format=apprise.NotifyFormat.TEXT):
        raise _UndeliveredError("the service did not take the notice")


if __name__ == "__main__":  # as `Standby` starts it
    _settings, _notice, _cwd = msgspec.convert(json.load(sys.stdin), tuple[NotifySettings, Notice, str])
    anyio.run(notify, _settings, _notice, Path(_cwd))
