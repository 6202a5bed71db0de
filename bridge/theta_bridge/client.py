"""Runs thetas in a Pi that it starts, for the `theta` command and `theta_pi`. ui/serving.py is the other end."""

from __future__ import annotations

import json
import os
import shutil
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from itertools import count
from pathlib import Path
from queue import SimpleQueue
from tempfile import TemporaryDirectory, TemporaryFile, gettempdir
from typing import Any

import msgspec

from .messages import VERSION, Event, ResumeRequest, RunOutcome, RunRequest, WorkRequest

_MODULES = Path(__file__).resolve().parents[1]  # site-packages, or bridge/ in a source folder
PACKAGE = _MODULES.parent if (_MODULES / "bootstrap.py").exists() else _MODULES / "theta_pi_package"
_EXIT_SECONDS = 20  # for what a stopped run has deferred, and then for Pi
_MOST_FOLDER_BYTES = 80  # the path of a socket may have about 100
_CANCELLED = -32800  # JSON-RPC's code, as the Language Server Protocol has it

Receive = Callable[[Event | RunOutcome], object]  # called from another thread


class PiProcessError(Exception):
    """Pi cannot be started. The message says why."""


class PiProcess:
    """One Pi, which takes any number of runs, at once too. If Pi has this package installed, only one copy starts."""

    def __init__(
        self,
        cwd: Path | None = None,
        flags: Sequence[str] = (),
        *,
        shares_output: bool = False,
        executable: Sequence[str] = ("pi",),
    ) -> None:
        """Starts Pi. With `shares_output`, what it and its other extensions print goes to our own stderr."""
        pi = shutil.which(executable[0])
        if not pi:
            raise PiProcessError(
                "`pi` is not on the PATH; install it with `npm install -g @earendil-works/pi-coding-agent`"
            )
        if cwd and not os.path.isdir(cwd):
            raise PiProcessError(f"there is no folder {cwd}")
        self._ids, self._sending = count(1), threading.RLock()  # a signal's handler may send
        self._receivers: dict[int, Receive] = {}
        self._has_ended = self._is_detached = self._is_left_running = False
        short_folder = gettempdir() if len(os.fsencode(gettempdir())) <= _MOST_FOLDER_BYTES else "/tmp"
        with (
            ExitStack() as undo,
            TemporaryDirectory(prefix="theta-", dir=short_folder) as folder,
            socket.socket(socket.AF_UNIX) as listener,
        ):
            listener.bind(os.path.join(folder, "pi"))
            listener.listen()
            self._log = undo.enter_context(TemporaryFile("w+", errors="replace"))
            keeps_session = any(
                flag.startswith(("--session", "--continue", "--fork")) or flag == "-c" for flag in flags
            )
            command = [
                pi,
                *executable[1:],
                "-e",
                str(PACKAGE / "node-shim" / "index.ts"),
                *([] if keeps_session else ["--no-session"]),
                *flags,
            ]
            output = 2 if shares_output else self._log
            # In a session of its own, so that Ctrl+C reaches only us. Pi ends when the socket closes.
            self._process = subprocess.Popen(
                [*command, "-p", f"/theta-serve {VERSION} {listener.getsockname()}"],
                cwd=cwd,
                env=os.environ | {"THETA_PYTHON": sys.executable},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
            undo.callback(self._end_process, 0)
            self._socket = self._accept(listener)
            undo.pop_all()
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def __enter__(self) -> PiProcess:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def start(
        self, request: RunRequest | ResumeRequest | WorkRequest, receive: Receive, wants_steps: bool = False
    ) -> Callable[[], None]:
        """Starts a run, and gives the function that stops it. `receive` gets its events, and last its outcome."""
        number = self._expect(receive)
        params = {"run": number, "request": request, "steps": wants_steps, "detached": self._is_detached}
        self._send(id=number, method="run", params=params)
        return partial(self._stop, number)

    def thetas(self) -> list[Path]:
        """Gives the thetas that Pi has found, without those of a project that it does not trust."""
        inbox: SimpleQueue[Any] = SimpleQueue()
        self._send(id=self._expect(inbox.put), method="thetas")
        if isinstance(paths := inbox.get(), RunOutcome):
            raise PiProcessError(paths.text)
        return list(map(Path, paths))

    def detach(
        self,
        request: RunRequest | ResumeRequest,
        on_event: Callable[[Event], object],
        once_sent: Callable[[], object] = lambda: None,
    ) -> str | RunOutcome:
        """Starts a run that outlives this process. Gives its id once it has begun, or else why it has not."""
        inbox: SimpleQueue[Event | RunOutcome] = SimpleQueue()
        self._is_detached = True
        self.start(request, inbox.put)
        once_sent()
        while isinstance(message := inbox.get(), Event):
            if message.kind == "start":
                self._is_left_running = True
                return message.text
            on_event(message)
        return message

    def run(self, request: RunRequest | ResumeRequest, on_event: Callable[[Event], object] | None = None) -> RunOutcome:
        """Waits for a run. An interruption, such as Ctrl+C, stops it, and is raised again once it has ended."""
        inbox: SimpleQueue[Event | RunOutcome] = SimpleQueue()
        stop = self.start(request, inbox.put, wants_steps=on_event is not None)
        interruption: BaseException | None = None
        while True:
            try:
                message = inbox.get()
                if isinstance(message, RunOutcome):
                    break
                if on_event and not interruption:
                    on_event(message)
            except BaseException as error:
                interruption = interruption or error
                stop()
        if interruption:
            raise interruption
        return message

    def close(self) -> None:
        """Stops the runs that are under way, and waits until Pi has gone. After `detach`, it only disconnects."""
        if self._is_left_running:
            with suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)
        else:
            for number in list(self._receivers):  # a socket that only closes means a crash, which remote calls outlive
                self._stop(number)
            with suppress(OSError):
                self._socket.shutdown(socket.SHUT_WR)
            self._end_process(_EXIT_SECONDS)
        self._reader.join()
        self._socket.close()
        self._log.close()

    def _expect(self, receive: Receive) -> int:
        """Gives the number for a request, whose events and response go to `receive`."""
        number = next(self._ids)
        with self._sending:
            if self._has_ended:
                raise PiProcessError(self._why_ended())
            self._receivers[number] = receive
        return number

    def _accept(self, listener: socket.socket) -> socket.socket:
        listener.settimeout(0.1)
        while self._process.poll() is None:
            with suppress(TimeoutError):
                return listener.accept()[0]
        raise PiProcessError(self._why_ended())

    def _end_process(self, grace: float) -> None:
        for seconds, insist in ((grace, self._process.terminate), (_EXIT_SECONDS, self._process.kill)):
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(seconds)
            insist()
        self._process.wait()

    def _why_ended(self) -> str:
        said = "" if self._log.closed else os.pread(self._log.fileno(), 4000, 0).decode(errors="replace").strip()
        return f"Pi has ended: {said}" if said else "Pi has ended before the run did"

    def _stop(self, number: int) -> None:
        self._send(method="stop", params={"run": number})

    def _send(self, **message: object) -> None:
        line = json.dumps({"jsonrpc": "2.0", **message}, default=msgspec.to_builtins, allow_nan=False).encode() + b"\n"
        with self._sending, suppress(OSError):  # the reader finds out that Pi has gone
            self._socket.sendall(line)

    def _read(self) -> None:
        run_ids: dict[int, str] = {}
        with suppress(OSError, ValueError), self._socket.makefile("rb") as lines:
            for message in map(json.loads, lines):
                if message.get("error", {}).get("code") == _CANCELLED:  # Pi is ending
                    continue
                if "id" in message:
                    self._receivers.pop(message["id"])(_outcome_in(message, run_ids.pop(message["id"], None)))
                    continue
                number, event = message["params"]["run"], msgspec.convert(message["params"]["event"], Event)
                if event.kind == "start" and event.text:
                    run_ids[number] = event.text
                if receive := self._receivers.get(number):
                    receive(event)
        with self._sending:
            self._has_ended = True
        for number, receive in self._receivers.items():
            outcome = RunOutcome(name="", state="failed", id=run_ids.get(number), text=self._why_ended(), is_lost=True)
            outcome.advice = f"To continue: theta resume {outcome.id}" if outcome.id else ""
            receive(outcome)


def _outcome_in(response: dict[str, Any], run_id: str | None) -> Any:
    """A run's outcome, or the list of thetas. Any request that has failed gives an outcome."""
    if "error" in response:
        return RunOutcome(name="", state="failed", id=run_id, text=response["error"]["message"])
    return msgspec.convert(response["result"], RunOutcome | list[str])
