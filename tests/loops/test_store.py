"""The state file."""

import json
import os
import subprocess
import sys
from pathlib import Path

import anyio
import pytest

from loops.driver import DAY, now, stored_loop
from theta_bridge.extensions.loops.store import Store, StoreError, remove_abandoned

pytestmark = pytest.mark.anyio
CRON = {"type": "cron", "schedule": "*/5 * * * *"}
COUNTER = """
import os, sys, anyio, pathlib
from theta_bridge.extensions.loops.store import Store

path, changes, syncs_to_live = pathlib.Path(sys.argv[1]), int(sys.argv[2]), iter(range(int(sys.argv[3])))
os.fsync = lambda _: next(syncs_to_live, None) is None and os._exit(9)

async def main():
    store = Store(path, sys.exit)
    for _ in range(changes):
        async with store.changing() as state:
            state.next_id += 1

anyio.run(main)
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "loops-é 1.json"


async def bump(path, warn=pytest.fail):
    store = Store(path, warn)
    async with store.changing() as state:
        state.next_id += 1
    return store.state


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
async def test_every_field_of_pi_loop_monitor_survives(path, encoding):
    hybrid = {"type": "hybrid", "cron": "0 * * * *", "event": {"source": "a", "filter": "{}"}, "debounceMs": 5}
    notes = {"goal": "café", "state": "s", "metrics": "m", "doneCriteria": "d", "iteration": 2}
    dynamic = notes | {"nextWakeAt": 7, "awaitingUpdate": False, "lastUpdatedAt": 6}
    pause = {"kind": "controller_limit", "at": 5, "reason": "why"}
    loops = [
        stored_loop(1, CRON, readOnly=True, maxFires=10),
        stored_loop(2, hybrid),
        stored_loop(10, {"type": "dynamic"}, status="paused", pause=pause, dynamic=dynamic),
    ]
    given = [loops[2], loops[0] | {"unknown": 1}, {"id": "3", "workflow": {}}, loops[1]]
    path.write_text(json.dumps({"nextId": 12, "loops": given}, indent=1, ensure_ascii=False), encoding, newline="\r\n")
    old = path.read_bytes()
    await bump(path)
    assert json.loads(path.read_text()) == {"version": 1, "nextId": 13, "loops": loops}
    assert path.stat().st_mode & 0o777 == 0o600
    assert {each.suffix: each.read_bytes() for each in path.parent.iterdir() if each != path} == {".prev": old}


async def test_a_file_of_the_first_release_is_written_back_byte_for_byte(path):
    stored = Path(__file__).with_name("version1.json").read_bytes()
    path.write_bytes(stored)
    await bump(path)
    assert path.read_bytes() == stored.replace(b'"nextId": 6', b'"nextId": 7')


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        ("", "line 1"),
        ("[]", "Expected `object`"),
        ("[" * 100_000, "recursion"),
        ({"status": "asleep"}, "$.loops[0].status"),
        ({"pause": {"kind": "administrative", "at": 1}}, "loop 1 is active, and has a `pause`"),
        ({"status": "paused", "pause": {"kind": "nap", "at": 1}}, "$.loops[0].pause.kind"),
        ({"expiresAt": 1e300}, "$.loops[0].expiresAt"),
        ({"trigger": {"type": "cron"}}, "`schedule` - at `$.loops[0].trigger`"),
    ],
    ids=lambda value: str(value)[:20],
)
async def test_a_corrupt_file(path, damage, cause):
    text = damage if isinstance(damage, str) else json.dumps({"loops": [stored_loop(1, CRON) | damage]})
    path.write_text(text)
    with pytest.raises(StoreError) as refusal:
        await bump(path)
    assert cause in str(refusal.value)
    assert [each.read_text() for each in path.parent.iterdir()] == [text]

    path.with_name(path.name + ".prev").write_text(json.dumps({"nextId": 2, "loops": [stored_loop(1, CRON)]}))
    warnings = []
    assert list((await bump(path, warnings.append)).loops) == ["1"]
    assert [each.read_text() for each in path.parent.glob("*.corrupt-*")] == [text]
    assert cause in warnings[0]


async def test_a_newer_format_is_left_alone(path):
    await bump(path)
    await bump(path)
    path.write_text('{"version": 2}')
    with pytest.raises(StoreError, match="version 2"):
        await bump(path)
    assert path.read_text() == '{"version": 2}'


@pytest.mark.parametrize("syncs_to_live", range(4))
async def test_a_crash_while_writing_loses_nothing(path, syncs_to_live):
    path.write_text(json.dumps({"nextId": 2, "loops": [stored_loop(1, CRON)]}))
    crashed = await anyio.run_process([sys.executable, "-c", COUNTER, path, "1", str(syncs_to_live)], check=False)
    assert crashed.returncode == 9
    state = await bump(path)
    assert (list(state.loops), state.next_id) == (["1"], 4 if syncs_to_live == 3 else 3)


async def test_processes_take_turns_and_readers_follow(path):
    reader = Store(path, pytest.fail)
    writers = [subprocess.Popen([sys.executable, "-c", COUNTER, path, "40", "9999"]) for _ in range(3)]
    assert [writer.wait() for writer in writers] == [0, 0, 0]
    assert await reader.refresh()
    assert reader.state.next_id == 121
    assert not await reader.refresh()


async def test_a_lock_is_held_by_its_process_and_not_by_its_file(path):
    for suffix in (".lock", ".owner"):  # left by a crash, with the id of a process that lives
        path.with_name(path.name + suffix).write_text("1")
    assert (await bump(path)).next_id == 2
    first, second = Store(path, pytest.fail), Store(path, pytest.fail)
    assert (first.claim(), second.claim()) == (True, False)
    first.close()
    assert (second.claim(), first.claim()) == (True, False)
    second.close()
    assert list(path.parent.iterdir()) == [path]


async def test_no_update_is_lost_while_other_writers_die_holding_the_lock(path):
    path.write_text('{"nextId": 1, "loops": []}')
    survivors = [subprocess.Popen([sys.executable, "-c", COUNTER, path, "60", "9999"]) for _ in range(3)]
    doomed = [subprocess.Popen([sys.executable, "-c", COUNTER, path, "1", "0"]) for _ in range(3)]
    assert [writer.wait() for writer in survivors + doomed] == [0, 0, 0, 9, 9, 9]
    assert (await bump(path)).next_id == 182


def test_only_abandoned_files_are_removed(tmp_path):
    for name, expiry, age in [("old", -1, 15), ("recent", -1, 13), ("lasting", 1, 15), ("own", -1, 15)]:
        for suffix in ("", ".prev"):
            path = tmp_path / f"loops-{name}.json{suffix}"
            path.write_text(json.dumps({"loops": [stored_loop(1, CRON, expiresAt=now() + expiry * DAY)]}))
            os.utime(path, ((now() - age * DAY) / 1000,) * 2)
    remove_abandoned(tmp_path / "loops-own.json")
    assert {path.name.split(".")[0] for path in tmp_path.iterdir()} == {"loops-recent", "loops-lasting", "loops-own"}
