"""Loops in real Pi: making them, their wakes, and what a wake may do."""

import re

from harness.model import Gate, Reply, call
from harness.waiting import eventually
from loops.driver import now, stored_loop


def test_the_tools(host):
    host.project.configure(defaultTools=["+LoopList"])
    agent = host.open()
    assert agent.call("LoopList").startswith("No loops configured.")
    made = agent.result("LoopCreate", trigger="45m", prompt="look at the queue")
    assert made["text"].startswith("Loop #1 created: look at the queue\nTrigger: schedule: 45m\nRecurring: true\nID: 1")
    assert made["details"].keys() == {"kind", "action", "tone", "summary", "expanded"}
    assert "Recurring: false" in agent.call("LoopCreate", trigger="build:done", prompt="x" * 100)
    hybrid = agent.call(
        "LoopCreate", trigger="cron:0 0 1 1 * event:build:done", prompt="both", maxFires=2**53, readOnly=None
    )
    assert "Trigger: hybrid: cron 0 0 1 1 * + event build:done" in hybrid
    assert agent.call("LoopDelete", id="2", action="pause") == "Loop #2 paused"
    first, second, _ = agent.call("LoopList").split("\n")
    assert re.fullmatch(
        r"\* #1 \[active] look at the queue \(interval: 45m\) expiresAt: \S+Z next: 4[45]m age: \d+s", first
    )
    assert re.fullmatch(r"- #2 \[paused] x{60} \(event: build:done\) expiresAt: \S+Z \[pause:administrative]", second)
    agent.wait_for_status("↻ 2 loops")

    assert agent.call("LoopUpdate", id="1", status="continue") == "Loop #1 is not a dynamic loop"
    assert agent.call("LoopDelete", id="1") == "Loop #1 deleted"
    assert agent.call("LoopDelete", id="1") == "Loop #1 not found"
    assert "event name is empty" in agent.call("LoopCreate", trigger=" ", prompt="p")
    assert 'trigger="idle"' in agent.call("LoopCreate", trigger="5m", triggerType="idle", prompt="p")
    bad = agent.result("LoopCreate", trigger="61 * * * *", prompt="p")
    assert bad["isError"] and "minute" in bad["text"]

    agent.order(Reply(calls=[("LoopCreate", {"trigger": "never", "prompt": "p"})] * 23))
    eventually(lambda: len(agent.stored) == 25)
    agent.settle()
    full = agent.result("LoopCreate", trigger="5m", prompt="p")
    assert full["isError"] and "25" in full["text"]
    assert "was stopped" in agent.call("MonitorCreate", command="sleep 100", onDone="tell me")
    assert "[stopped]" in agent.call("MonitorList")
    assert agent.wakes == []


def test_the_command_and_its_menu(agent):
    pi = agent.pi
    pi.prompt("/loop 5m")
    pi.wait_for_notification("needs a prompt")
    pi.prompt("/loop 0 25 * * * too late")
    pi.wait_for_notification('hour is "25"')
    pi.prompt("/monitors")
    pi.wait_for_notification("interactive terminal")
    pi.prompt("/loop --expires-in 30d 0 9 1 1 * /nothing here")
    assert "/nothing is not a theta" in pi.wait_for_notification("Loop #1 created")
    assert agent.stored["1"]["expiresAt"] - agent.stored["1"]["createdAt"] == 30 * 86_400_000

    def menu(choice, *answers):
        asked = pi.send("prompt", message="/loop")
        pi.answer_dialog("Loops", value=choice)
        for title, value in answers:
            dialog = pi.wait_for(
                lambda record, title=title: title in record.get("title", "") and "answered" not in record
            )
            pi.answer_dialog(title, value=next((o for o in dialog.get("options", ()) if value in o), value))
        pi.response(asked)

    menu("Create scheduled loop", ("Prompt", "sweep"), ("Interval", "90m"))
    menu("Create event-triggered loop", ("Prompt", "greet"), ("Event source", "door:opened"))
    assert agent.stored["2"]["trigger"] == {"type": "cron", "schedule": "90m"}
    menu("View loops", ("Pick", "#3"), ("Loop #3", "Pause"))
    menu("View loops", ("Pick", "#2"), ("Loop #2", "Delete"))
    menu("Settings")
    pi.wait_for_notification("1/2 loops active")
    agent.emit("door:opened", {"who": "nobody"})
    menu("View loops", ("Pick", "#3"), ("Loop #3", "Resume"))
    agent.emit("door:opened", {"who": "Zoë"})
    assert '{"who":"Zoë"}' in agent.wake("Loop #3 fired (event: door:opened).\ngreet\n")
    agent.settle()
    assert len(agent.wakes) == 1


def test_wakes_wait_their_turn(agent):
    for source in ("merged", "deleted", "paused"):
        agent.pi.prompt(f"/loop event {source} hear {source}")
    agent.call("LoopCreate", trigger="once", prompt="hear once")
    agent.call("LoopCreate", trigger="1s", prompt="tick", maxFires=2)
    assert "last wake" in agent.wake("last wake of loop #5")
    assert [event["fireLimitReached"] for event in agent.events("loop:fire", loopId="5")] == [False, True]
    agent.settle()
    before = len(agent.wakes)

    gate = Gate(Reply(calls=[("LoopDelete", {"id": "2"}), ("LoopDelete", {"id": "3", "action": "pause"})]))
    agent.order(gate)
    gate.wait()
    for number, channel in enumerate(["merged", "deleted", "paused", "once", "once", "merged"]):
        agent.emit(channel, number)
    eventually(lambda: len(agent.events("loop:fire", loopId="1")) == 2)
    assert len(agent.wakes) == before
    gate.open()
    agent.wake("hear once")
    agent.settle()
    merged, once = agent.wakes[before:]
    assert "hear merged" in merged and "): 5\n" in merged and "stays active" in merged
    assert "): 3\n" in once and "last wake" in once
    message = [each for each in agent.pi.ask("get_messages")["messages"] if each["role"] == "custom"][-1]
    assert (message["customType"], message["display"]) == ("pi-loop-monitor", False)
    assert message["details"].keys() == {"loopId", "trigger", "recurring", "persistent", "readOnly", "timestamp"}
    assert list(agent.stored) == ["1", "3"]


def test_lifecycle_events_fire_and_do_not_feed_themselves(host):
    host.project.write("notes.txt", "hello")
    host.model.on("Loop #1 fired", call("read", path="notes.txt"), "seen")
    agent = host.open()
    agent.call("LoopCreate", trigger="tool_execution_end", prompt="review the call", recurring=True)
    assert agent.events("loop:fire") == []
    agent.call("read", path="notes.txt")
    assert '"toolName":"read"' in agent.wake("Loop #1 fired (event: tool_execution_end)")
    agent.call("LoopDelete", id="1")
    assert len(agent.events("loop:fire")) == 1

    for source in ("before_agent_start", "agent_settled", "loop:fire"):
        agent.pi.prompt(f"/loop event {source} note {source}")
    agent.pi.prompt("hello")
    assert "systemPrompt" not in agent.wake("note before_agent_start")
    agent.wake("note agent_settled")
    agent.wake("note loop:fire")
    agent.settle()
    assert len(agent.events("loop:fire", loopId="2")) <= 3
    agent.delete("2", "3", "4")


def test_a_dynamic_loop(host):
    waiting = Gate()
    host.model.on("Iteration: 0", call("LoopUpdate", id="1", status="continue", state="lexer done"), "ok")
    host.model.on("Iteration: 1", call("LoopUpdate", id="1", status="continue", nextInterval="1s"), "ok")
    host.model.on("Iteration: 2", call("LoopUpdate", id="1", status="paused", metrics="40/90"), "ok")
    host.model.on("Iteration: 4", waiting)
    agent = host.open()
    agent.pi.prompt("/loop when the build ends, port the parser")
    assert "Goal: when the build ends, port the parser\nIteration: 1\nState: lexer done\n" in agent.wake("Iteration: 1")
    eventually(lambda: agent.stored["1"]["status"] == "paused")
    assert agent.stored["1"]["dynamic"]["metrics"] == "40/90"
    assert "Dynamic loop #1 updated\nIteration: 2\nNext wake: 1s" in host.model.requests[-1].tool_results

    resumed = agent.call("LoopUpdate", id="1", status="continue")
    assert resumed == "Dynamic loop #1 resumed and updated\nIteration: 3\nNext wake: when idle"
    agent.pi.wait_for_notification("got no LoopUpdate")
    agent.order(call("LoopUpdate", id="1", status="continue"))
    agent.wake("Iteration: 4")
    agent.pi.ask("abort")
    waiting.open()
    agent.pi.wait_for_notification("is paused: its run was interrupted")
    assert agent.call("LoopUpdate", id="1", status="completed") == "Dynamic loop #1 completed and deleted"
    agent.wait_for_status(None)


def test_a_read_only_wake(host):
    host.project.write("notes.txt", "hello")
    attempts = [
        ("write", {"path": "made.txt", "content": "x"}),
        ("bash", {"command": "touch made.txt"}),
        ("LoopUpdate", {"id": "1", "status": "completed"}),
        ("read", {"path": "notes.txt"}),
        ("LoopUpdate", {"id": "2", "status": "completed"}),
    ]
    host.model.on("READ-ONLY", Reply(calls=attempts), "ok")
    later = {"goal": "other", "iteration": 1, "nextWakeAt": now() + 3_600_000}
    host.plant(stored_loop(1, {"type": "dynamic"}, dynamic=later))
    agent = host.open()
    agent.call("LoopList")
    usual = set(host.model.requests[-1].tools)
    agent.pi.prompt("/meddle")
    agent.call("LoopCreate", trigger="idle", triggerType="idle", prompt="audit", readOnly=True)
    assert agent.wake("audit").split("\n")[2].startswith("READ-ONLY MODE")
    agent.settle()
    last = host.model.requests[-1]
    assert set(last.tools) == {"read", "grep", "find", "ls", "LoopList", "MonitorList", "LoopUpdate"}
    write, bash, other, read, own = last.tool_results[-5:]
    assert "not found" in write and "not found" in bash and "read-only" in other
    assert (read, own) == ("hello", "Dynamic loop #2 completed and deleted")
    assert not (host.project.dir / "made.txt").exists()

    agent.call("write", path="made.txt", content="x")
    assert set(host.model.requests[-1].tools) == usual
    agent.call("LoopCreate", trigger="ping", prompt="last look", readOnly=True)
    agent.emit("ping")
    agent.wake("last look")
    agent.settle()
    eventually(lambda: list(agent.stored) == ["1"])
    host.open().call("LoopList")
    assert set(host.model.requests[-1].tools) == usual


def test_print_mode_stays_for_wakes_but_not_for_timers(project):
    project.model.on("Iteration: 0", call("LoopUpdate", id="1", status="continue"), "first")
    timers = [
        ("LoopCreate", {"trigger": "1h", "prompt": "later"}),
        ("MonitorCreate", {"command": "sleep 100"}),
        ("LoopUpdate", {"id": "1", "status": "continue", "nextInterval": "1h"}),
    ]
    project.model.on("Iteration: 1", Reply(calls=timers), "second")
    done = project.print("/loop tidy the docs")
    assert (done.returncode, done.stdout) == (0, "second\n")


def test_it_can_be_turned_off_and_stands_aside(host):
    host.project.configure(theta={"loops": False})
    pi = host.open().pi
    assert not pi.commands().keys() & {"loop", "monitors"}
    assert pi.notifications == []

    host.project.configure(theta={})
    host.project.extension("""
        pi.registerCommand("loop", { description: "theirs", handler() {} });
        pi.registerTool({ name: "LoopList", description: "theirs", parameters: { type: "object" }, execute() {} });
    """)
    pi = host.open().pi
    assert "stand aside" in pi.wait_for_notification("pi-loop-monitor")
    assert {name: text for name, text in pi.commands().items() if "loop" in name or "monitor" in name} == {
        "loop": "theirs"
    }
