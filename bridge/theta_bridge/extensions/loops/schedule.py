"""When a schedule is next due. A schedule is a cron expression in local time, or an interval such as `45m`."""

from __future__ import annotations

import re
from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import takewhile

from cronsim import CronSim, CronSimError

from .times import DAY, HOUR, MINUTE, SECOND, exactly, parse_duration
from .words import cut

_ON_THE_CLOCK = {
    **{minutes * MINUTE: f"*/{minutes} * * * *" for minutes in (1, 2, 5, 10, 15, 30)},
    HOUR: "0 * * * *",
    **{hours * HOUR: f"0 */{hours} * * *" for hours in (2, 3, 4, 6, 8, 12)},
    DAY: "0 0 * * *",
}
_FIELDS = (("minute", 0, 59), ("hour", 0, 23), ("day of month", 1, 31), ("month", 1, 12), ("weekday", 0, 6))
_TERM = re.compile(r"([0-9]{1,9})|(?:\*|([0-9]{1,9})-([0-9]{1,9}))(?:/0*[1-9][0-9]{0,8})?")
_HORIZON = timedelta(days=366)


class ScheduleError(ValueError):
    def __init__(self, schedule: str, cause: str) -> None:
        super().__init__(f'Invalid schedule "{cut(schedule)}": {cause}.')


def parse_schedule(text: str) -> str:
    """The form to store. A round interval follows the clock, as cron; any other stays what it is."""
    if (interval := parse_duration(text)) is not None:
        if not interval:
            raise ScheduleError(text, "an interval must be 1s or more")
        return _ON_THE_CLOCK.get(interval) or exactly(interval)
    fields = text.split()
    if len(fields) != len(_FIELDS):
        raise ScheduleError(text, "give an interval (30s, 5m, 2h, 1d) or the five fields of a cron expression")
    for field, (name, low, high) in zip(fields, _FIELDS, strict=True):
        if not all(_fits(term, low, high) for term in field.split(",")):
            cause = f'the cron {name} is "{cut(field)}"; write *, N, A-B, */S or A-B/S, with numbers {low} to {high}'
            raise ScheduleError(text, cause)
    return " ".join(fields)


def _fits(term: str, low: int, high: int) -> bool:
    """The library also takes names, 7 and more, which loops do not."""
    found = _TERM.fullmatch(term)
    numbers = [low, *(int(number) for number in found.groups() if number), high] if found else []
    return bool(found) and numbers == sorted(numbers)


def next_time(schedule: str, after: int, origin: int) -> int:
    """The first time past `after`. An interval counts from `origin`, so it does not drift."""
    if interval := parse_duration(schedule):
        return after + interval - (after - origin) % interval
    cron = parse_schedule(schedule)
    follows_real_time = any(field.startswith("*") for field in cron.split()[:2])
    # Near a change of the clocks, a reading earlier than the present one may be yet to come.
    start = min(datetime.fromtimestamp(after // SECOND + days * 86400) - timedelta(days) for days in (-1, 0, 1))
    found: list[int] = []
    for reading in _matches(cron, start):
        before_change, after_change = (int(reading.replace(fold=fold).timestamp()) * SECOND for fold in (0, 1))
        if found and min(before_change, after_change) >= min(found):
            break
        if not follows_real_time:
            moments = [before_change]  # once, even if the clocks skip or repeat that time of day
        else:
            moments = [before_change, after_change] if before_change <= after_change else []
        found += [moment for moment in moments if moment > after]
    if not found:
        raise ScheduleError(schedule, "no time in the next 366 days matches it; check the day, month and weekday")
    return min(found)


def _matches(cron: str, start: datetime) -> Iterator[datetime]:
    try:
        readings = CronSim(cron, start)
    except CronSimError:  # a day that no month has
        return iter(())
    readings.day_and = True  # classic cron is content with either the day of the month or the weekday
    return takewhile(lambda reading: reading <= start + _HORIZON, readings)


def jitter(schedule: str, loop_id: str, recurring: bool) -> int:
    """A fixed delay for each cron loop, so that loops on one schedule do not all fire together."""
    if parse_duration(schedule):
        return 0
    code = 0
    for character in loop_id:
        code = (code * 31 + ord(character) + 2**31) % 2**32 - 2**31
    stepped = re.match(r"\*/([0-9]+)", schedule)
    step = int(stepped[1]) if stepped else 30
    span = 90 * SECOND if not recurring else 30 * MINUTE if step > 30 else step * MINUTE // 2
    return abs(code) % 10000 * span // 10000
