"""Shell commands in the background: starting them, hearing them, and how they end."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Awaitable, Callable
from functools import partial

import anyio

from theta_bridge.pi import Pi, PiError
from theta_bridge.pi.gate import Admitted
from theta_bridge.pi.link import JsonObject

from . import times
from .output import Output, Progress
from .times import MINUTE, SECOND, roughly
from .words import cut, debug, figure

MAX_RUNNING = 25
_KILL_AFTER_SECONDS = 5
_LISTED_AFTER_END = 15 * MINUTE


def _monotonic() -> float:
    return time.monotonic() * SECOND


class Monitor:
    def __init__(self, id: str, command: str, description: str, timeout: float, clock: Callable[[], float]) -> None:
        self.id, self.command, self.description, self.timeout = id, command, description, timeout
        self.status = "running"  # then "completed", "error" or "stopped"
        self.exit_code: int | None = None
        self.stop_reason: str | None = None  # "manual" or "timeout"
        self.error: str | None = None
        self.output = Output()
        self.ended = anyio.Event()  # set when the process has gone, and everyone has been told
        self.started_at = self.active_at = clock()
        self.ended_at: float | None = None
        self._clock = clock
        self._scope = anyio.CancelScope()
        self._counts: deque[tuple[float, int]] = deque(maxlen=61)  # the lines there were before each busy second

    @property
    def is_running(self) -> bool:
        return self.status == "running"

    @property
    def label(self) -> str:
        return self.description or cut(self.command, 80)

    @property
    def elapsed(self) -> float:
        return (self._clock() if self.ended_at is None else self.ended_at) - self.started_at

    @property
    def silence(self) -> float:
        return self._clock() - self.active_at

    @property
    def pace(self) -> str:
        if not self.is_running:
            return ""
        if self.silence >= MINUTE:
            return f"quiet {roughly(self.silence)}"
        since = self._clock() - MINUTE
        lines = self.output.count - next((count for at, count in self._counts if at > since), self.output.count)
        return f"{lines} lines/min" if lines else ""

    @property
    def outcome(self) -> JsonObject:
        ending = {"status": self.status, "exitCode": self.exit_code, "stopReason": self.stop_reason}
        return {"monitorId": self.id, **ending, "outputLines": self.output.count}

    def note_activity(self) -> None:
        self.active_at = self._clock()
        if not self._counts or self.active_at - self._counts[-1][0] >= SECOND:
            self._counts.append((self.active_at, self.output.count))

    def stop(self, reason: str) -> None:
        if self.is_running and not self.stop_reason:
            self.stop_reason = reason
            self._scope.cancel()

    async def run(self, start: Callable[[], Awaitable[int]]) -> None:
        try:
            with self._scope:
                status = await start()
                self.exit_code, self.stop_reason = status if status >= 0 else None, None
        except PiError as error:
            self.error, self.stop_reason = f"The command did not start: {error}", None
        self.status = "stopped" if self.stop_reason else "completed" if self.exit_code == 0 else "error"
        self.ended_at = self._clock()

    async def stop_when_silent(self) -> None:
        while (left := self.timeout - self.silence) > 0:
            await anyio.sleep(left / SECOND)
        self.stop("timeout")


class Monitors:
    def __init__(
        self, pi: Pi, ended: Callable[[Monitor], Awaitable[object]], clock: Callable[[], float] = _monotonic
    ) -> None:
        self.watchers: list[Callable[[], object]] = []
        self._pi, self._ended, self._clock = pi, ended, clock
        self._all: dict[str, Monitor] = {}
        self._last_id = 0

    @property
    def listed(self) -> list[Monitor]:
        oldest = self._clock() - _LISTED_AFTER_END
        self._all = {id: each for id, each in self._all.items() if each.ended_at is None or each.ended_at > oldest}
        return list(self._all.values())

    @property
    def running(self) -> list[Monitor]:
        return [monitor for monitor in self.listed if monitor.is_running]

    def find_running(self, monitor_id: str) -> Monitor | None:
        return next((monitor for monitor in self.running if monitor.id == monitor_id), None)

    def start(self, admitted: Admitted, description: str, timeout: float) -> Monitor:
        self._last_id += 1
        command = str(admitted.command.words)
        monitor = Monitor(str(self._last_id), command, description, timeout, self._clock)
        self._all[monitor.id] = monitor
        named = {"description": description} if description else {}
        self._emit("started", monitor, command=command, **named, timeout=timeout, timestamp=times.now())
        self._pi.start_soon(partial(self._follow, monitor, admitted))
        self._tell_watchers()
        return monitor

    def report_progress(self, monitor: Monitor, progress: Progress) -> None:
        monitor.output.progress = monitor.output.progress.merged(progress)
        monitor.note_activity()
        self._tell_watchers()

    async def _follow(self, monitor: Monitor, admitted: Admitted) -> None:
        """Follows a monitor to its end. The session's end cancels this, and ends the process in silence."""
        output, announced, has_news = monitor.output, 0, anyio.Event()
        streams = output.stream(), output.stream()

        def hear(stream: Callable[[bytes], None], chunk: bytes) -> None:
            monitor.note_activity()
            stream(chunk)
            has_news.set()

        def announce() -> None:
            nonlocal announced
            if new := output.count - announced:
                announced = output.count
                counts = {"outputLines": announced, "droppedLines": new - 1}
                self._emit("output", monitor, line=output.last(1)[0], **counts, timestamp=times.now())
                self._tell_watchers()

        async def announce_each_second() -> None:
            nonlocal has_news
            while True:
                await has_news.wait()
                has_news = anyio.Event()
                announce()
                await anyio.sleep(1)

        stdout, stderr = (partial(hear, stream) for stream in streams)
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(announce_each_second)
            if monitor.timeout:
                tasks.start_soon(monitor.stop_when_silent)
            await monitor.run(lambda: admitted.stream(stdout, stderr, _KILL_AFTER_SECONDS))
            tasks.cancel_scope.cancel()
        if self._pi.is_stopping:
            return
        for stream in streams:
            stream(b"")
        announce()
        self._announce_end(monitor)
        try:
            await self._ended(monitor)
        finally:
            monitor.ended.set()
            self._tell_watchers()

    def _announce_end(self, monitor: Monitor) -> None:
        debug(f"monitor #{monitor.id} {monitor.status}")
        lines = {"outputLines": monitor.output.count}
        ending = {"exitCode": monitor.exit_code, "reason": monitor.stop_reason, "error": monitor.error}
        known = {key: value for key, value in ending.items() if value is not None}
        self._emit("finished", monitor, status=monitor.status, **lines, **known)
        if monitor.error:
            self._emit("error", monitor, error=monitor.error)
        elif monitor.stop_reason == "timeout":
            self._emit("error", monitor, error=f"Timed out after {figure(monitor.timeout)}ms without output", **lines)
        elif not monitor.stop_reason:
            self._emit("done" if monitor.exit_code == 0 else "error", monitor, **known, **lines)

    def _emit(self, name: str, monitor: Monitor, **payload: object) -> None:
        self._pi.events.emit(f"monitor:{name}", {"monitorId": monitor.id, **payload})

    def _tell_watchers(self) -> None:
        for watcher in self.watchers.copy():
            watcher()
