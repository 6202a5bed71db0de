"""A session's loops: what may be done to them, when they fire, and the wakes that wait. It knows nothing of Pi."""

from __future__ import annotations

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace

from msgspec import structs

from theta_bridge.pi.link import JsonObject

from . import times, wakes
from .records import AT_LIMIT, BY_HAND, LIFETIME, Dynamic, Loop, Pause, PauseKind, State, Wake, trigger_to_json
from .schedule import ScheduleError, jitter, next_time
from .store import Store
from .times import DAY, MINUTE, SECOND, iso, parse_duration, roughly
from .triggers import ON_DONE, ON_TIMEOUT, Trigger
from .wakes import Cause
from .words import cut, debug

MAX_LOOPS = 25
_LONGEST_WAIT = 7 * DAY
_REMINDER_DELAYS = (5 * SECOND, MINUTE)


class Refusal(Exception):
    """A request that cannot be met. The message says why."""


class FullError(Refusal):
    pass


@dataclass(frozen=True, slots=True)
class Update:
    """The arguments of `LoopUpdate`."""

    status: str
    state: str | None = None
    metrics: str | None = None
    done_criteria: str | None = None
    prompt: str | None = None
    next_interval: str | None = None


@dataclass(slots=True)
class _Alarm:
    """What an active loop waits for. None of it is stored."""

    at: int | None = None  # the next time of its schedule, or of a reminder
    heard: list[Cause] = field(default_factory=list)  # events that are yet to fire it
    quiet_until: float = 0  # the end of a hybrid's debounce
    silent_runs: int = 0  # wakes in a row that ended without LoopUpdate


@dataclass(slots=True)
class _Change:
    """A copy of the state, and what is to happen once it is saved."""

    state: State
    now: int
    then: list[Callable[[], object]] = field(default_factory=list)

    def find(self, loop_id: str) -> Loop:
        if loop_id not in self.state.loops:
            raise Refusal(f"Loop #{loop_id} not found")
        return self.state.loops[loop_id]

    def delete(self, loop: Loop) -> None:
        del self.state.loops[loop.id]
        self.state.last_wakes = [wake for wake in self.state.last_wakes if wake.loop_id != loop.id]

    def pause(self, loop: Loop, kind: PauseKind = BY_HAND, reason: str | None = None) -> None:
        loop.pause, loop.updated_at = Pause(kind, self.now, reason), self.now


class Scheduler:
    def __init__(
        self,
        store: Store,
        emit: Callable[[str, JsonObject], object],
        warn: Callable[[str], object],
        clock: Callable[[], int] = times.now,
    ) -> None:
        self.now = clock
        self.is_on_standby = False  # another Pi runs the loops; this one may only list, pause and delete them
        self.watchers: list[Callable[[], object]] = []
        self._store, self._emit, self._warn = store, emit, warn
        self._alarms: dict[str, _Alarm] = {}
        self._waiting: dict[str, Wake] = {}  # the newest wake of each loop that lives on
        self._sent: list[Wake] = []  # last wakes that the file may still hold

    @property
    def loops(self) -> dict[str, Loop]:
        return self._store.state.loops

    @property
    def active(self) -> list[Loop]:
        return [loop for loop in self.loops.values() if not loop.pause]

    @property
    def _armed(self) -> list[Loop]:
        return [] if self.is_on_standby else self.active

    # What people and models ask for

    async def create(
        self,
        trigger: Trigger,
        prompt: str,
        *,
        recurring: bool = True,
        read_only: bool = False,
        max_fires: int | None = None,
        lifetime: int = LIFETIME,
    ) -> Loop:
        self._refuse_on_standby()
        if (parse_duration(trigger.schedule) or 0) >= lifetime:
            raise ScheduleError(trigger.schedule, f"the loop would expire first; stay below {times.exactly(lifetime)}")
        if trigger.schedule:
            next_time(trigger.schedule, self.now(), 0)
        async with self._changing() as change:
            state, now = change.state, change.now
            if len(state.loops) >= MAX_LOOPS:
                raise FullError(f"Maximum of {MAX_LOOPS} loops reached, paused ones included. Delete one first.")
            loop = Loop(id=str(state.next_id), prompt=prompt, trigger=trigger, created_at=now, updated_at=now)
            loop.expires_at, loop.recurring = now + lifetime, recurring
            loop.read_only, loop.max_fires = read_only, max_fires
            state.loops[loop.id] = loop
            state.next_id += 1
            if trigger.type == "dynamic":
                loop.dynamic = Dynamic(prompt, last_updated_at=now)
                self._fire(change, loop)
        return loop

    async def delete(self, loop_id: str) -> None:
        async with self._changing() as change:
            change.delete(change.find(loop_id))

    async def pause(self, loop_id: str) -> None:
        async with self._changing() as change:
            loop = change.find(loop_id)
            if not loop.pause:
                change.pause(loop)

    async def resume(self, loop_id: str) -> None:
        self._refuse_on_standby()
        async with self._changing() as change:
            loop = change.find(loop_id)
            if loop.pause:
                self._unpause(change, loop)
                if loop.dynamic:
                    self._fire(change, loop)

    async def update(self, loop_id: str, update: Update) -> Loop:
        """Gives the loop as it was before."""
        self._refuse_on_standby()
        await self.refresh()
        seen = self.loops.get(loop_id)
        async with self._changing() as change:
            loop = change.find(loop_id)
            dynamic = loop.dynamic
            if not dynamic:
                raise Refusal(f"Loop #{loop_id} is not a dynamic loop")
            if not seen or _revision(seen) != _revision(loop):
                raise Refusal(f"Loop #{loop_id} changed during this call. See LoopList, and try again.")
            if update.status == "completed":
                change.delete(loop)
                return seen
            if update.status == "continue":
                self._unpause(change, loop)
                dynamic.next_wake_at = _wake_time(loop, update.next_interval, change.now)
                dynamic.iteration += 1
            elif not loop.pause:
                change.pause(loop)
            if update.prompt:
                loop.prompt = dynamic.goal = update.prompt
            for name in ("state", "metrics", "done_criteria"):
                if (text := getattr(update, name)) is not None:
                    setattr(dynamic, name, text)
            dynamic.awaiting_update = False
            loop.updated_at = dynamic.last_updated_at = change.now
            change.then += [lambda: self._waiting.pop(loop_id, None), lambda: self._alarms.pop(loop_id, None)]
        return seen

    def _refuse_on_standby(self) -> None:
        if self.is_on_standby:
            raise Refusal("This session is open in another Pi, which runs its loops. Do this there, or close that one.")

    def _unpause(self, change: _Change, loop: Loop) -> None:
        if loop.expires_at <= change.now:
            raise Refusal(f"Loop #{loop.id} expired at {iso(loop.expires_at)}. Create a new one.")
        if loop.pause and loop.pause.kind == AT_LIMIT and (loop.is_at_limit or not loop.recurring):
            raise Refusal(f"Loop #{loop.id} has reached its fire limit and cannot be resumed. Create a new one.")
        if loop.trigger.schedule:
            try:
                next_time(loop.trigger.schedule, change.now, loop.created_at)
            except ScheduleError as error:
                raise Refusal(f"Loop #{loop.id} cannot be resumed. {error}") from None
        loop.pause, loop.updated_at = None, change.now

    # What makes loops fire

    def note_event(self, loop_id: str, cause: Cause) -> None:
        """Notes an event for the next `step`, so that a burst is saved once."""
        if alarm := self._alarms.get(loop_id):
            if self.loops[loop_id].trigger.schedule and alarm.heard:
                del alarm.heard[0 if self.now() < alarm.quiet_until else 1 :]  # one fire is held, with the newest
            alarm.heard.append(cause)
            self._notify_watchers()

    def next_fire(self, loop: Loop) -> int | None:
        if not (alarm := self._alarms.get(loop.id)):
            return None
        return loop.dynamic.next_wake_at if loop.dynamic and not loop.dynamic.awaiting_update else alarm.at

    def next_moment(self) -> float | None:
        """When `step` next has something to do."""
        moments: list[float | None] = []
        for loop in self._armed:
            alarm = self._alarms[loop.id]
            moments += [self.next_fire(loop), alarm.quiet_until if alarm.heard else None, _deadline(loop)]
        return min((moment for moment in moments if moment is not None), default=None)

    @property
    def wants_turn(self) -> bool:
        return bool(self.next_wake) or any(map(_waits_for_idle, self._armed))

    async def step(self, *, is_idle: bool = False) -> None:
        """Does what is due. However long ago that was, as after a laptop's sleep, a schedule fires once."""
        await self.refresh()
        moment = self.next_moment()
        if (moment is None or moment > self.now()) and not (is_idle and any(map(_waits_for_idle, self._armed))):
            return
        async with self._changing() as change:
            for loop in self._armed:
                self._step_loop(change, change.find(loop.id), is_idle)

    def _step_loop(self, change: _Change, loop: Loop, is_idle: bool) -> None:
        alarm, due, now = self._alarms[loop.id], self.next_fire(loop), change.now
        is_due = (due is not None and due <= now) or (is_idle and _waits_for_idle(loop))
        if loop.expires_at <= now and (is_due or _deadline(loop)):
            self._retire(change, loop, "scheduler")
            return
        causes: list[Cause] = []
        if alarm.heard and alarm.quiet_until <= now:
            causes = alarm.heard[:1] if loop.trigger.schedule else alarm.heard
            quiet_until = now + loop.trigger.debounce if loop.trigger.schedule else 0
            alarm = replace(alarm, heard=alarm.heard[len(causes) :], quiet_until=quiet_until)
        if is_due:
            reminder = "Your last wake of this loop ended without LoopUpdate." if alarm.silent_runs else ""
            causes = causes or [Cause(reminder)]
            alarm = replace(alarm, at=self._scheduled(loop, now, has_fired=True))
        for cause in causes:
            if self._fire(change, loop, cause):
                break
        change.then.append(lambda: self._alarms.update({loop.id: alarm}))

    def _fire(self, change: _Change, loop: Loop, cause: Cause = wakes.NO_CAUSE) -> bool:
        """Tells whether that was the loop's last fire."""
        loop.fire_count += 1
        loop.updated_at = change.now
        if loop.dynamic:
            loop.dynamic.awaiting_update, loop.dynamic.next_wake_at = True, None
        is_last = not loop.recurring or loop.is_at_limit
        wake = wakes.fired(loop, change.now, cause, is_last)
        if not is_last:
            change.then.append(lambda: self._queue(wake))
        else:
            change.state.last_wakes.append(wake)
            if loop.read_only:
                change.pause(loop, AT_LIMIT)
            else:
                del change.state.loops[loop.id]
        event = wake.details | {"prompt": loop.prompt, "fireLimitReached": loop.is_at_limit, "sessionGeneration": 0}
        if cause.monitor_outcome:
            event["monitorOutcome"] = cause.monitor_outcome
        change.then += [lambda: self._emit("loop:fire", event), lambda: debug(f"loop #{loop.id} fired")]
        return is_last

    def _queue(self, wake: Wake) -> None:
        """Queues a wake in the place of its loop's older one, so that a quick loop cannot starve a slow one."""
        queued_at = self._waiting.get(wake.loop_id, wake).queued_at
        self._waiting[wake.loop_id] = structs.replace(wake, queued_at=queued_at)

    async def end_companion(self, monitor_id: str, outcome: JsonObject) -> None:
        """Fires or drops the loop that waits for a monitor."""
        if self.is_on_standby:  # the other Pi's monitors have the same ids
            return
        wakes_up = {ON_DONE: outcome["stopReason"] != "manual", ON_TIMEOUT: outcome["stopReason"] == "timeout"}
        async with self._changing() as change:
            for loop in list(change.state.loops.values()):
                if loop.trigger.is_companion and loop.trigger.accepts({"monitorId": monitor_id}):
                    if wakes_up[loop.trigger.source] and not loop.pause:
                        self._fire(change, loop, wakes.monitor_ended(outcome))
                    else:
                        del change.state.loops[loop.id]

    # Expiry and recovery

    async def recover(self, *, is_same_pi: bool) -> None:
        """Takes up the stored loops. Event loops go on only in the same Pi, where their sources still are."""
        await self.refresh()
        if self.is_on_standby or not self.loops:
            return
        async with self._changing() as change:
            for loop in list(change.state.loops.values()):
                is_stale = loop.trigger.is_companion or (loop.trigger.source and not is_same_pi)
                if loop.expires_at <= change.now or (is_stale and not loop.pause):
                    self._retire(change, loop, "session_recovery")
                elif loop.dynamic and loop.dynamic.awaiting_update and not loop.pause:
                    loop.dynamic.awaiting_update, loop.dynamic.next_wake_at = False, None

    def _retire(self, change: _Change, loop: Loop, source: str) -> None:
        has_expired = loop.expires_at <= change.now
        del change.state.loops[loop.id]
        change.state.last_wakes.append(wakes.retired(loop, change.now, has_expired))
        event = {
            "loopId": loop.id,
            "prompt": loop.prompt,
            "trigger": trigger_to_json(loop.trigger),
            "recurring": loop.recurring,
            "createdAt": loop.created_at,
            "expiresAt": loop.expires_at,
            "expiredAt": change.now,
            "disposition": "deleted",
            "source": source,
            "reason": "expires_at" if has_expired else "resume_event_stale",
        }
        notice = f"Loop #{loop.id} {'expired' if has_expired else 'was retired with its session'}: {cut(loop.prompt)}"
        change.then += [lambda: self._emit("loops:expired", event), lambda: self._warn(notice)]

    # Wakes

    @property
    def next_wake(self) -> Wake | None:
        if self.is_on_standby:
            return None
        unsent = [wake for wake in self._store.state.last_wakes if wake not in self._sent]
        waiting = [*self._waiting.values(), *unsent]
        return min(waiting, key=lambda wake: (wake.queued_at, int(wake.loop_id)), default=None)

    async def sent(self, wake: Wake) -> None:
        debug(f"wake of loop #{wake.loop_id} sent")
        if wake not in self._store.state.last_wakes:
            if self._waiting.get(wake.loop_id) is wake:
                del self._waiting[wake.loop_id]
            return
        self._sent.append(wake)
        async with self._changing() as change:
            change.state.last_wakes = [each for each in change.state.last_wakes if each not in self._sent]
            for each in self._sent:
                change.state.loops.pop(each.loop_id, None)  # a read-only loop has stayed until now
            change.then.append(self._sent.clear)

    async def run_ended(self, wake: Wake, *, was_aborted: bool) -> None:
        """Reminds a dynamic loop that got no update. After a few times, or after Esc, it pauses the loop."""
        loop, alarm = self.loops.get(wake.loop_id), self._alarms.get(wake.loop_id)
        if not (loop and alarm and loop.dynamic and loop.dynamic.awaiting_update) or loop.id in self._waiting:
            return
        if not was_aborted and alarm.silent_runs < len(_REMINDER_DELAYS):
            delay = _REMINDER_DELAYS[alarm.silent_runs]
            alarm.at, alarm.silent_runs = self.now() + delay, alarm.silent_runs + 1
            self._warn(f"Dynamic loop #{loop.id} got no LoopUpdate in its run. It wakes again in {roughly(delay)}.")
            self._notify_watchers()
            return
        reason = "its run was interrupted" if was_aborted else f"{alarm.silent_runs + 1} runs ended without LoopUpdate"
        async with self._changing() as change:
            if stalled := change.state.loops.get(loop.id):
                change.pause(stalled, reason=reason)
        self._warn(f"Dynamic loop #{loop.id} is paused: {reason}. Resume it in /loop or /monitors.")

    # Keeping memory in step with the file

    async def refresh(self) -> None:
        if await self._store.refresh():
            self._sync_alarms()
            self._notify_watchers()

    @asynccontextmanager
    async def _changing(self) -> AsyncIterator[_Change]:
        async with self._store.changing() as state:
            self._sync_alarms()
            change = _Change(state, self.now())
            yield change
        for effect in change.then:
            effect()
        self._sync_alarms()
        self._notify_watchers()

    def _sync_alarms(self) -> None:
        """Arms each active loop. Whatever waits for a loop that is paused or gone is dropped."""
        self._alarms = {
            loop.id: self._alarms.get(loop.id) or _Alarm(self._scheduled(loop, self.now())) for loop in self._armed
        }
        self._waiting = {loop_id: wake for loop_id, wake in self._waiting.items() if loop_id in self._alarms}

    def _scheduled(self, loop: Loop, now: int, *, has_fired: bool = False) -> int | None:
        schedule = loop.trigger.schedule
        if not schedule:
            return None
        try:
            delay = jitter(schedule, loop.id, loop.recurring)
            # The delay may be longer than the gap between two times, and must swallow none.
            return next_time(schedule, now - delay if has_fired else now, loop.created_at) + delay
        except ScheduleError as error:
            self._warn(f"Loop #{loop.id} will not fire on its schedule. {error}")
            return None

    def _notify_watchers(self) -> None:
        for watcher in self.watchers.copy():
            watcher()


def _revision(loop: Loop) -> object:
    return loop.status, loop.dynamic and loop.dynamic.iteration, loop.updated_at


def _waits_for_idle(loop: Loop) -> bool:
    return bool(loop.dynamic and not loop.dynamic.awaiting_update and loop.dynamic.next_wake_at is None)


def _deadline(loop: Loop) -> int | None:
    """When a loop expires. A dynamic one may finish the round that it is in."""
    return None if loop.dynamic and loop.dynamic.awaiting_update else loop.expires_at


def _wake_time(loop: Loop, interval: str | None, now: int) -> int | None:
    if not interval:
        return None
    wait = parse_duration(interval)
    if not wait or wait > _LONGEST_WAIT:
        raise Refusal(f'Invalid nextInterval "{cut(interval)}". Give a time from 1s to 7d, such as 30s, 5m or 2h.')
    if now + wait >= loop.expires_at:
        raise Refusal(f"Loop #{loop.id} expires at {iso(loop.expires_at)}, before that wake. Give a shorter interval.")
    return now + wait
