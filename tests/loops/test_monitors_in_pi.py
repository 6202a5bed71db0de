"""Monitors in real Pi, with real processes."""

import re

import pytest

from api.support import kill_python, python_of
from harness.model import Reply
from harness.waiting import eventually
from loops.driver import is_alive, pid_in


def test_how_monitors_end(host):
    host.project.configure(defaultTools=["+MonitorList"])
    agent = host.open()
    assert agent.call("MonitorList") == "No monitors."
    made = agent.call("MonitorCreate", command="printf 'one\\r\\n\\ntwo'; cat", description="quick", onDone="report")
    assert re.fullmatch(
        r"Monitor #1 started: printf.*\nProgress: .*\nInactivity timeout: 300s\nCompletion wake loop #1: .*", made
    )
    outcome = "report\n\nMonitor #1 outcome: status=completed; exitCode=0; stopReason=unavailable; outputLines=2.\n"
    assert outcome in agent.wake("Loop #1 fired (event: monitor:done)")
    names = [name for name, _ in agent.events(monitorId="1") if name != "monitor:output"]
    assert names == ["monitor:started", "monitor:finished", "monitor:done"]
    assert agent.event("monitor:done") == {"monitorId": "1", "exitCode": 0, "outputLines": 2}
    assert agent.events("monitor:output")[-1]["line"] == "two"
    assert agent.event("loop:fire")["monitorOutcome"]["status"] == "completed"

    agent.call("MonitorCreate", command="echo secret >&2; exit 2", onDone="mend it")
    assert "secret" not in agent.wake("status=error; exitCode=2")
    assert agent.event("monitor:error") == {"monitorId": "2", "exitCode": 2, "outputLines": 1}
    agent.call("MonitorCreate", command="echo \0", onDone="unborn")
    agent.wake("Monitor #3 outcome: status=error; exitCode=unavailable")
    assert agent.event("monitor:error", monitorId="3").keys() == {"monitorId", "error"}

    assert "Timeout alert loop #4" in agent.call("MonitorCreate", command="sleep 100", timeout=200)
    assert "timed out" in agent.wake("Monitor #4 outcome: status=stopped; exitCode=unavailable; stopReason=timeout")
    assert agent.event("monitor:error", monitorId="4").keys() == {"monitorId", "error", "outputLines"}

    listed = re.sub(r" \(\d+s\)", "", agent.call("MonitorList")).split("\n")
    assert listed[:3] == ["ok #1 [completed] printf 'one\\r\\n\\ntwo'; cat — 2 lines exit=0", "  | one", "  | two"]
    assert "x #4 [stopped] sleep 100 — 0 lines reason=timeout" in listed
    assert len(agent.wakes) == 4
    assert agent.stored == {}


def test_progress_and_stopping(agent):
    project = agent.project
    project.write("tidy.sh", "trap 'sleep 0.3; echo tidied; exit' TERM; echo $$ > child; sleep 100 & wait")
    command = """echo '{"progress":{"current":5,"total":10}}'; sh tidy.sh; true"""
    assert "Inactivity timeout: none" in agent.call("MonitorCreate", command=command, timeout=0, onDone="never")
    child = pid_in(project.dir / "child")
    agent.wait_for_status("▶ 1 monitor | 50% · 1 lines/min")
    updated = agent.call("MonitorUpdate", monitorId="1", message="linking")
    assert updated == "Monitor #1 progress updated: 50% (5/10) · linking"
    assert "at least one" in agent.call("MonitorUpdate", monitorId="1")
    assert agent.result("MonitorUpdate", monitorId="1", percent=5)["isError"]
    assert agent.call("MonitorStop", monitorId="1") == "Monitor #1 stopped"
    eventually(lambda: not is_alive(child))
    assert agent.call("MonitorList").endswith("  | tidied")
    assert agent.event("monitor:finished")["reason"] == "manual"
    assert agent.call("MonitorStop", monitorId="1") == "Monitor #1 not found or not running"
    agent.wait_for_status(None)
    assert (agent.wakes, agent.stored) == ([], {})

    agent.order(Reply(calls=[("MonitorCreate", {"command": "sleep 300", "timeout": 0})] * 25))
    agent.wait_for_status("▶ 25 monitors")
    agent.settle()
    assert "Maximum of 25" in agent.call("MonitorCreate", command="true")


def test_a_flood_takes_bounded_memory(agent):
    agent.call("MonitorCreate", command="true", timeout=0)
    agent.event("monitor:finished")
    python = python_of(agent.pi)
    before = python.memory_info().rss
    command = "yes 0123456789abcde | head -c 48000000; head -c 60000000 /dev/zero | tr '\\0' x; touch full; sleep 100"
    agent.call("MonitorCreate", command=command, timeout=0)
    eventually((agent.project.dir / "full").exists)
    assert python.memory_info().rss - before < 20e6
    agent.call("MonitorStop", monitorId="2")
    assert agent.event("monitor:finished", monitorId="2")["outputLines"] == 3_000_001
    told = agent.events("monitor:output")
    assert told[-1]["line"] == "x" * 4096 + "... [truncated]"
    assert sum(event["droppedLines"] + 1 for event in told) == 3_000_001


@pytest.mark.parametrize("ending", ["new session", "Python is killed", "Pi is killed"])
def test_no_process_outlives_its_session(host, ending):
    host.project.configure(defaultTools=["+LoopList", "+MonitorList"])
    agent = host.open()
    agent.call("MonitorCreate", command="sleep 300 & echo $! > left", timeout=0)
    agent.event("monitor:done")
    deaf = "trap '' TERM; " if ending == "new session" else ""
    agent.call("MonitorCreate", command=f"{deaf}sleep 300 & echo $! > held; wait", onDone="never")
    pids = [pid_in(host.project.dir / name) for name in ("left", "held")]
    if ending == "new session":
        agent.pi.ask("new_session")
    elif ending == "Python is killed":
        kill_python(agent.pi)
    else:
        agent.pi.process.kill()
        agent.pi.process.wait()
    eventually(lambda: not any(map(is_alive, pids)))
    assert agent.events("monitor:finished", monitorId="2") == []
    if ending == "new session":
        assert agent.call("LoopList").startswith("No loops")
        agent.wait_for_status(None)
    if ending == "Python is killed":
        agent.wake("Its monitor was stopped")  # nobody has used a command or a tool, so Pi has started Python itself
        agent.settle()
        assert agent.call("MonitorList") == "No monitors."
