"""A monitor's output, progress and pace."""

import random
from pathlib import Path
from types import SimpleNamespace

import anyio
import pytest

from theta_bridge.extensions.loops.monitors import Monitor, Monitors
from theta_bridge.extensions.loops.output import Output
from theta_bridge.extensions.loops.times import MINUTE
from theta_bridge.pi.gate import Command


def test_chunks_of_any_size_give_the_lines_of_the_whole():
    chance = random.Random(1)
    pieces = [b"\n", b"\n", b"\r\n", b"\r", b"word ", "é🙂".encode(), b"\xff", b"short\n" * 150, "🙂".encode() * 3000]
    for _ in range(200):
        whole = b"".join(chance.choices(pieces, k=chance.randrange(30)))
        output, position = Output(), 0
        take = output.stream()
        while position < len(whole):
            take(whole[position : (position := position + chance.choice([1, 2, 7, 5000, 65536]))])
        take(b"")
        lines = [line for raw in whole.decode(errors="replace").split("\n") if (line := raw.removesuffix("\r"))]
        assert output.count == len(lines)
        assert output.last(999) == [line[:4096] + "... [truncated]" * (len(line) > 4096) for line in lines[-200:]]


def test_streams_do_not_mix():
    output = Output()
    out, err = output.stream(), output.stream()
    out(b"caf\xc3")
    err(b"oops\n")
    out(b"\xa9\n")
    assert output.last(5) == ["oops", "café"]


@pytest.mark.parametrize(
    ("line", "shown"),
    [
        (' {"progress": {"current": 2, "message": "linking"}}', "25% (2/8) · linking"),
        ('{"progress": {"total": 0}}', "1/0"),
        ('{"progress": {"current": 2, "message": 5}}', "13% (1/8)"),
        ('{"progress": {"current": true}}', "13% (1/8)"),
        ('{"progress": {"current": 1e999}}', "13% (1/8)"),
        ('{"progress": 5}', "13% (1/8)"),
        ('said {"progress": {"current": 2}}', "13% (1/8)"),
        ('{"progress":' + "[" * 3000, "13% (1/8)"),
    ],
    ids=lambda text: text[:40],
)
def test_progress_lines(line, shown):
    output = Output()
    output.stream()(f'{{"progress":{{"current":1,"total":8}}}}\n{line}\n'.encode())
    assert (str(output.progress), output.count) == (shown, 2)


@pytest.mark.anyio
async def test_pace():
    time = 0
    monitor = Monitor("1", "make", "", 0, lambda: time)
    take = monitor.output.stream()
    for time in range(0, 3 * MINUTE, 2000):  # noqa: B007
        monitor.note_activity()
        take(b"line\n")
    assert monitor.pace == "30 lines/min"
    time += 2 * MINUTE
    assert monitor.pace == "quiet 2m"


@pytest.mark.anyio
async def test_any_byte_of_output_restarts_the_timeout():
    time = 0

    async def stream(stdout, stderr, _):
        nonlocal time
        for write in (stdout, stderr, stdout):
            time += 9
            write(b".")
            await anyio.sleep(0.02)  # the timer fires meanwhile, and looks at the clock
        time += 10
        await anyio.sleep_forever()

    async with anyio.create_task_group() as tasks:
        pi = SimpleNamespace(
            events=SimpleNamespace(emit=lambda *_: None), start_soon=tasks.start_soon, is_stopping=True
        )
        admitted = SimpleNamespace(command=Command("make", Path()), stream=stream)
        monitor = Monitors(pi, anyio.lowlevel.checkpoint, lambda: time).start(admitted, "", 10)
    assert (monitor.stop_reason, monitor.ended_at) == ("timeout", 37)


@pytest.mark.anyio
async def test_an_ended_monitor_is_listed_for_fifteen_minutes():
    time = 0
    pi = SimpleNamespace(events=SimpleNamespace(emit=lambda *_: None), start_soon=lambda _: None)
    monitors = Monitors(pi, anyio.lowlevel.checkpoint, lambda: time)
    ended, running = (monitors.start(SimpleNamespace(command=Command("make", Path())), "", 0) for _ in range(2))
    await ended.run(lambda: anyio.to_thread.run_sync(int))
    time = 15 * MINUTE - 1
    assert monitors.listed == [ended, running]
    time += 1
    assert monitors.listed == [running]
