"""What real Pi does with the loops of a session that starts again."""

import json
import os

from harness.model import Gate, call
from harness.waiting import eventually
from loops.driver import DAY, now, own_pi, plant, stored_loop


def test_a_file_of_pi_loop_monitor_is_recovered(host):
    project = host.project
    cron, event = {"type": "cron", "schedule": "0 0 1 1 *"}, {"type": "event", "source": "build:done"}
    host.plant(
        stored_loop(1, cron, expiresAt=now() - 1),
        stored_loop(2, event),
        stored_loop(3, event, status="paused"),
        stored_loop(4, cron),
        stored_loop(
            5, {"type": "dynamic"}, maxFires=1, dynamic={"goal": "port", "iteration": 2, "awaitingUpdate": True}
        ),
    )
    abandoned = plant(project, stored_loop(1, cron, expiresAt=now() - 20 * DAY), session="abandoned")
    os.utime(abandoned, (0, 0))
    agent = host.open()
    assert "Expiry boundary: " in agent.wake("Loop #1 expired.\ntask 1\n")
    agent.wake("Loop #2 retired during session recovery.")
    agent.wake("Goal: port\nIteration: 2")
    assert [(each["loopId"], each["source"], each["reason"]) for each in agent.events("loops:expired")] == [
        ("1", "session_recovery", "expires_at"),
        ("2", "session_recovery", "resume_event_stale"),
    ]
    agent.settle()
    assert list(agent.stored) == ["3", "4"]
    assert json.loads(host.state_file.read_text())["version"] == 1
    agent.wait_for_status("↻ 1 loop")
    eventually(lambda: not abandoned.exists())

    agent.pi.prompt("/loop event deploy:done celebrate")
    agent.pi.prompt("/again")
    agent.emit("deploy:done")
    agent.wake("Loop #6 fired")
    assert len(agent.wakes) == 4

    project.model.on("Goal: unfinished", gate := Gate(), call("LoopUpdate", id="7", status="completed"), "ok")
    agent.pi.prompt("/loop unfinished")
    gate.wait()
    agent.pi.ask("new_session")
    gate.open()
    assert agent.stored["7"]["status"] == "active"
    host.open()
    eventually(lambda: list(agent.stored) == ["3", "4"])
    agent.settle()


def test_a_last_wake_outlasts_pi_and_an_id_outlasts_the_file(host, agent):
    agent.call("LoopCreate", trigger="ping", prompt="only once")
    agent.order(gate := Gate())
    gate.wait()
    agent.emit("ping")
    agent.event("loop:fire")
    agent.pi.close()
    gate.open()
    assert agent.wakes == []

    agent = host.open()
    agent.wake("only once")
    agent.settle()
    agent.pi.ask("new_session")
    assert list(host.state_file.parent.glob(f"{host.state_file.name}*")) == []
    agent = host.open()
    assert agent.call("LoopCreate", trigger="ping", prompt="next").startswith("Loop #2 created")
    assert len(agent.wakes) == 1


def test_a_corrupt_file_is_shown_and_left_alone(host):
    path = host.project.write(host.state_file, '{"loops": [')
    agent = host.open()
    assert str(path) in agent.pi.wait_for_notification("corrupt")
    assert "corrupt" in agent.result("LoopCreate", trigger="45m", prompt="p")["text"]
    assert "started" in agent.call("MonitorCreate", command="true", timeout=0)
    assert path.read_text() == '{"loops": ['
    path.unlink()
    assert "created" in agent.call("LoopCreate", trigger="45m", prompt="p")


def test_of_two_pis_with_one_session_only_one_runs_the_loops(host):
    def wakes_of(agent):
        ended = (record["message"] for record in agent.pi.records if record["type"] == "message_end")
        return [message["content"] for message in ended if message.get("customType") == "pi-loop-monitor"]

    first = own_pi(host.project, session=host.session)
    first.pi.prompt("/loop event deploy:done celebrate")
    first.pi.prompt("/loop 1s tick")
    second = host.open()
    second.pi.wait_for_notification("open in another Pi")
    assert "open in another Pi" in second.call("LoopCreate", trigger="5m", prompt="p")
    assert "started" in second.call("MonitorCreate", command="true")
    before = len(wakes_of(first))
    eventually(lambda: len(wakes_of(first)) >= before + 2)
    assert (wakes_of(second), list(first.stored)) == ([], ["1", "2"])

    first.pi.process.kill()
    eventually(lambda: any("Loop #2 fired" in wake for wake in wakes_of(second)))
    assert "Loop #1 retired" in wakes_of(second)[0]
    second.delete("2")
