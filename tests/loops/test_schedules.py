"""Schedules, triggers and the forms of /loop."""

import random
from datetime import datetime

import pytest

from loops.clock import at, use_zone
from theta_bridge.extensions.loops.loop_command import read_form
from theta_bridge.extensions.loops.schedule import ScheduleError, jitter, next_time, parse_schedule
from theta_bridge.extensions.loops.times import MINUTE, roughly
from theta_bridge.extensions.loops.triggers import Trigger, parse_trigger


@pytest.mark.parametrize(
    ("text", "stored"),
    [
        ("5m", "*/5 * * * *"),
        ("60 S", "*/1 * * * *"),
        ("1h", "0 * * * *"),
        ("480m", "0 */8 * * *"),
        ("1d", "0 0 * * *"),
        ("30s", "30s"),
        ("45m", "45m"),
        ("300m", "5h"),
        ("3D", "3d"),
        (" 0  9\t* * 1-5 ", "0 9 * * 1-5"),
    ],
)
def test_what_is_stored(text, stored):
    assert parse_schedule(text) == stored


@pytest.mark.parametrize(
    "text",
    [
        *("0m", "5", "1.5h", "9" * 5000 + "s", "* * * *", "* * * * * *", "60 * * * *", "* * 0 * *", "* * * * 7"),
        *("* * * * MON", "5/10 * * * *", "*/0 * * * *", "9-3 * * * *", "1,,2 * * * *", "0 0 L * *", "0 0 30 2 *"),
        "0 0 29 2 *",
    ],
    ids=lambda text: text[:20],
)
def test_bad_schedules(text):
    with pytest.raises(ScheduleError, match="Invalid schedule"):
        next_time(parse_schedule(text), at("2026-03-01 00:00Z"), 0)


def test_the_day_and_the_weekday_must_both_match():
    with use_zone("UTC"):
        assert next_time("0 9 13 * 5", at("2026-03-14 00:00Z"), 0) == at("2026-11-13 09:00Z")


@pytest.mark.parametrize(
    ("zone", "change"),
    [
        ("Europe/Berlin", "2026-03-29 01:00Z"),
        ("Europe/Berlin", "2026-10-25 01:00Z"),
        ("Australia/Lord_Howe", "2026-04-04 15:00Z"),
        ("America/Santiago", "2026-09-06 04:00Z"),
    ],
)
def test_a_wildcard_schedule_agrees_with_a_look_at_every_minute(zone, change):
    chance = random.Random(1)
    with use_zone(zone):
        for _ in range(100):
            step, first = chance.choice([1, 7, 20, 45]), chance.randrange(3)
            after = at(change) + chance.randint(-150 * MINUTE, 150 * MINUTE)
            wanted = after - after % MINUTE + MINUTE
            while (reading := datetime.fromtimestamp(wanted / 1000)).minute % step or reading.hour not in range(
                first, 5
            ):
                wanted += MINUTE
            assert next_time(f"*/{step} {first}-4 * * *", after, 0) == wanted


def test_jitter():
    assert jitter("*/5 * * * *", "1", True) == 735
    assert jitter("0 9 * * *", "10", True) == 141_030
    assert jitter("*/45 * * * *", "1", True) == 8820
    assert jitter("*/5 * * * *", "1", False) == 441
    assert jitter("45m", "1", True) == 0


def test_durations_are_one_rounded_unit():
    spans = [-5, 45_000, 59_600, 150_000, 7_000_000, 400_000_000]
    assert list(map(roughly, spans)) == ["0s", "45s", "1m", "3m", "2h", "5d"]


@pytest.mark.parametrize(
    ("text", "kind", "wanted"),
    [
        ("idle", None, Trigger(source="idle")),
        ("idle", "idle", Trigger()),
        ("5m", "event", Trigger(source="5m")),
        ("cron:5m event:build:done", None, Trigger("*/5 * * * *", "build:done")),
        ("event build:done cron 45 m", None, Trigger("45m", "build:done")),
        ("hybrid cron: 0 9 * * 1-5, event: ping", None, Trigger("0 9 * * 1-5", "ping")),
        ("cron:0 9 * * 1,3 event:my:event", None, Trigger("0 9 * * 1,3", "my:event")),
        ("cron5m eventping", None, Trigger("*/5 * * * *", "ping")),
        ("10m", "hybrid", Trigger("*/10 * * * *", "tool_execution_start")),
        ("10m event:cron:tick", "hybrid", Trigger("*/10 * * * *", "cron:tick")),
    ],
)
def test_triggers(text, kind, wanted):
    assert parse_trigger(text, kind) == wanted


@pytest.mark.parametrize(
    ("filter", "payload", "matches"),
    [
        ('{"code": "2", "ok": false}', {"code": 2, "ok": "false", "more": 1}, True),
        ('{"code": 2}', {"code": 3}, False),
        ('{"code": 2}', None, False),
        ("{oops", {}, True),
        ('regex:"name":"a.c"', {"name": "abc"}, True),
        ("regex:(", {"name": "("}, False),
    ],
)
def test_filters(filter, payload, matches):
    assert Trigger(source="any", filter=filter).accepts(payload) is matches


@pytest.mark.parametrize(
    ("text", "trigger", "prompt"),
    [
        ("EVENT the look", Trigger(source="the"), "look"),
        ("When build:done test, then ship", Trigger(source="build:done"), "test, then ship"),
        ("when deployed run the checks", Trigger(source="deployed"), "run the checks"),
        ("*/10 9-17 * * 1-5 look\nagain", Trigger("*/10 9-17 * * 1-5"), "look\nagain"),
        ("45 M /triage all", Trigger("45m"), "/triage all"),
        ("5m", Trigger("*/5 * * * *"), ""),
    ],
)
def test_forms_of_the_command(text, trigger, prompt):
    assert read_form(text) == (trigger, prompt)


@pytest.mark.parametrize(
    "goal",
    ["when the build ends, ship", "when tests pass ship it", "when ready, ship", "5 more tests", "3 2 1 go", "events"],
)
def test_prose_is_a_goal(goal):
    assert read_form(goal) == (Trigger(), goal)
