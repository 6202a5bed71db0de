"""The rules of loops, on a clock that the test moves."""

import os
from datetime import datetime
from itertools import pairwise

import anyio
import pytest

from loops.clock import at, use_zone
from theta_bridge.extensions.loops.schedule import ScheduleError, jitter
from theta_bridge.extensions.loops.scheduler import Refusal, Scheduler, Update
from theta_bridge.extensions.loops.store import Store, StoreError
from theta_bridge.extensions.loops.times import DAY, HOUR, MINUTE, SECOND
from theta_bridge.extensions.loops.triggers import Trigger, parse_trigger
from theta_bridge.extensions.loops.wakes import Cause

pytestmark = pytest.mark.anyio


class World:
    def __init__(self, path):
        self.path, self.time, self.events, self.warnings = path, at("2026-03-21 12:00:10Z"), [], []
        self.restart()

    def restart(self):
        warn = self.warnings.append
        self.loops = Scheduler(
            Store(self.path, warn), lambda *event: self.events.append(event), warn, lambda: self.time
        )

    async def add(self, trigger, **options):
        return await self.loops.create(parse_trigger(trigger, "idle" if trigger == "idle" else None), "p", **options)

    async def live(self, span):
        """Steps at each moment that the scheduler asks for."""
        end = self.time + span
        while (moment := self.loops.next_moment()) is not None and moment <= end:
            self.time = max(self.time, moment)
            await self.loops.step()
        self.time = end

    async def take_wakes(self):
        taken = []
        while wake := self.loops.next_wake:
            await self.loops.sent(wake)
            taken.append(wake)
        return taken

    def fires(self, loop):
        return [data["timestamp"] for name, data in self.events if name == "loop:fire" and data["loopId"] == loop.id]

    def readings(self, loop):
        delay = jitter(loop.trigger.schedule, loop.id, True)
        return [f"{datetime.fromtimestamp((fire - delay) / 1000):%d %H:%M}" for fire in self.fires(loop)]


@pytest.fixture
def world(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: None)  # weeks of fires need not wait for the disk
    with use_zone("Europe/Berlin"):
        yield World(tmp_path / "loops-test.json")


async def test_three_weeks_across_the_spring_change(world):
    start = world.time
    triggers = ("45m", "30 2 * * *", "0 9 * * 1-5", "3d")
    exact, nightly, weekdays, slow = [await world.add(trigger, lifetime=21 * DAY) for trigger in triggers]
    hourly = await world.add("1h")
    await world.live(30 * DAY)
    assert world.fires(exact) == list(range(start + 45 * MINUTE, start + 21 * DAY, 45 * MINUTE))
    assert world.fires(slow) == [start + days * DAY for days in (3, 6, 9, 12, 15, 18)]
    assert world.readings(nightly)[6:9] == ["28 02:30", "29 03:30", "30 02:30"]
    assert len(world.fires(nightly)) == 21
    assert [reading[3:] for reading in world.readings(weekdays)] == ["09:00"] * 15
    assert len(world.fires(hourly)) == 7 * 24
    expiries = [(data["loopId"], data["expiredAt"] - start) for name, data in world.events if name == "loops:expired"]
    assert expiries == [("5", 7 * DAY), *((id, 21 * DAY) for id in "1234")]
    assert [wake.content.split("\n")[0][-8:] for wake in await world.take_wakes()] == ["expired."] * 5
    assert (world.loops.loops, world.loops.next_moment()) == ({}, None)


async def test_a_week_across_the_autumn_change(world):
    world.time = at("2026-10-22 12:00:30Z")
    nightly, half_hourly = await world.add("30 2 * * *"), await world.add("30m")
    await world.live(7 * DAY)
    assert world.readings(nightly) == [f"{day} 02:30" for day in range(23, 30)]
    assert {later - earlier for earlier, later in pairwise(world.fires(half_hourly))} == {30 * MINUTE}


async def test_a_jitter_longer_than_the_period_loses_no_fire(world):
    for _ in range(9):
        await world.add("unheard")
    loop = await world.add("* * * * *")
    await world.live(HOUR)
    assert {later - earlier for earlier, later in pairwise(world.fires(loop))} == {MINUTE}


async def test_after_a_sleep_a_loop_fires_once_and_keeps_its_beat(world):
    start, exact, cron = world.time, await world.add("45m"), await world.add("5m")
    world.time += 10 * HOUR + MINUTE
    await world.live(MINUTE)
    assert world.fires(exact) == world.fires(cron) == [start + 10 * HOUR + MINUTE]
    assert world.loops.next_fire(exact) == start + 14 * 45 * MINUTE
    world.time += 8 * DAY
    await world.live(0)
    assert len(world.fires(cron)) == 1
    assert ["expired" in wake.content for wake in await world.take_wakes()] == [True, True]


async def test_fire_limits(world):
    thrice, once = await world.add("7m", max_fires=3), await world.add("7m", recurring=False, read_only=True)
    await world.live(DAY)
    assert (len(world.fires(thrice)), len(world.fires(once))) == (3, 1)
    assert [(loop.id, loop.pause.kind) for loop in world.loops.loops.values()] == [("2", "controller_limit")]
    with pytest.raises(Refusal, match="cannot be resumed"):
        await world.loops.resume("2")
    assert [(wake.loop_id, "last wake" in wake.content) for wake in await world.take_wakes()] == [
        ("2", True),
        ("1", True),
    ]
    assert world.loops.loops == {}
    with pytest.raises(ScheduleError, match="expire first"):
        await world.add("7d")


async def test_a_quick_loop_does_not_starve_another(world):
    await world.add("1s")
    world.time += 100
    await world.add("1s")
    served = []
    await world.live(SECOND)
    for _ in range(4):
        await world.live(3 * SECOND)
        served.append((wake := world.loops.next_wake).loop_id)
        await world.loops.sent(wake)
    assert sorted(served) == ["1", "1", "2", "2"]


async def test_a_hybrid_holds_one_fire_until_the_debounce_ends(world):
    start, loop = world.time, await world.loops.create(Trigger("45m", "ping"), "p")
    for news in ("first", "second", "third"):
        world.loops.note_event(loop.id, Cause(news))
        await world.live(5 * SECOND)
    await world.live(MINUTE)
    assert "third" in world.loops.next_wake.content
    await world.live(HOUR)
    assert [fire - start for fire in world.fires(loop)] == [0, 30 * SECOND, 45 * MINUTE]


async def test_a_paused_loop_is_silent_and_expires_only_at_recovery(world):
    loop = await world.add("5m")
    await world.live(6 * MINUTE)
    await world.loops.pause("1")
    assert world.loops.next_wake is None
    await world.live(DAY)
    await world.loops.resume("1")
    await world.live(MINUTE)
    assert len(world.fires(loop)) == 1
    await world.loops.pause("1")
    await world.live(7 * DAY)
    with pytest.raises(Refusal, match="expired"):
        await world.loops.resume("1")
    world.restart()
    await world.loops.recover(is_same_pi=False)
    assert (world.loops.loops, world.events[-1][1]["reason"]) == ({}, "expires_at")


async def test_recovery_makes_up_no_fire_and_keeps_a_dynamic_wake(world):
    start, cron, dynamic = world.time, await world.add("1h"), await world.add("idle")
    await world.loops.update("2", Update("continue", next_interval="2d"))
    world.time += DAY + 10 * MINUTE
    world.restart()
    await world.loops.recover(is_same_pi=False)
    await world.live(30 * MINUTE)
    assert world.fires(cron) == []
    await world.live(2 * DAY)
    assert world.fires(dynamic) == [start, start + 2 * DAY]


async def test_updates(world):
    loop, update = await world.add("idle"), world.loops.update
    for interval, cause in [("0s", "Invalid"), ("soon", "Invalid"), ("8d", "Invalid"), ("7d", "before that wake")]:
        with pytest.raises(Refusal, match=cause):
            await update("1", Update("continue", state="lost", next_interval=interval))
    await update("1", Update("continue", metrics="1/2", prompt="new goal"))
    assert world.loops.next_wake is None
    await world.live(HOUR)
    assert len(world.fires(loop)) == 1
    await world.loops.step(is_idle=True)
    assert "Goal: new goal\nIteration: 1\nMetrics: 1/2\nLoop" in world.loops.next_wake.content

    refusals = []

    async def racer():
        try:
            await update("1", Update("continue"))
        except Refusal as refusal:
            refusals.append(str(refusal))

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(racer)
        tasks.start_soon(racer)
    assert ["changed" in refusal for refusal in refusals] == [True]


async def test_a_dynamic_loop_without_updates_is_reminded_and_then_paused(world):
    start, loop = world.time, await world.add("idle")
    for _ in range(3):
        (wake,) = await world.take_wakes()
        await world.loops.run_ended(wake, was_aborted=False)
        await world.live(HOUR)
    assert [fire - start for fire in world.fires(loop)] == [0, 5 * SECOND, HOUR + MINUTE]
    assert world.loops.loops["1"].pause.reason == "3 runs ended without LoopUpdate"
    assert len(world.warnings) == 3
    await world.loops.resume("1")
    assert len(await world.take_wakes()) == 1


async def test_a_fire_that_cannot_be_saved_happens_later(world, monkeypatch):
    loop = await world.add("45m")

    def full_disk(_):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as broken, pytest.raises(StoreError, match="No space"):
        broken.setattr(os, "fsync", full_disk)
        await world.live(HOUR)
    assert (world.fires(loop), world.loops.next_wake) == ([], None)
    await world.live(MINUTE)
    assert world.loops.loops["1"].fire_count == len(world.fires(loop)) == 1
