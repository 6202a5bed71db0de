"""Loops that run thetas, and thetas that use loops and monitors."""

from harness.model import Gate
from harness.waiting import eventually
from loops.driver import is_alive, pid_in

TRIAGE = """
    ---
    mode: prompt
    tools: bash
    params:
      queue: string
    ---
    let found = bash({ command: `echo >> ${queue}.rounds; cat ${queue}` })?
    if found.includes("broken") {
      @`Look into this: ${found}`?
      @`Sum it up.`?
    }
"""


def test_a_loop_runs_a_theta(host):
    project = host.project
    project.write("flows/triage.theta", TRIAGE)
    queue, rounds = project.write("queue.txt", "fine"), project.write("queue.txt.rounds", "")
    project.model.on("Look into this", gate := Gate())
    agent = host.open()
    agent.pi.prompt("/loop event ping hear it")
    agent.pi.prompt("/loop 1s /triage queue.txt")
    eventually(lambda: rounds.read_text().count("\n") >= 2, lambda: str(agent.pi.notifications))
    assert project.model.requests == []

    queue.write_text("broken")
    gate.wait()
    queue.write_text("fine")
    agent.emit("ping")
    agent.event("loop:fire", loopId="1")
    gate.open()
    wake = agent.wake("hear it")
    assert project.model.prompts == ["Look into this: broken", "Sum it up.", wake]

    agent.call("LoopDelete", id="2")
    assert "is not a theta" in agent.call("LoopCreate", trigger="never", prompt="/theta-resume yes")
    agent.call("LoopCreate", trigger="check", prompt="/triage other.txt", readOnly=True)
    agent.emit("check")
    agent.pi.wait_for_notification("Loop #4 is read-only, and may not call bash")
    assert not (project.dir / "other.txt.rounds").exists()
    assert agent.call("bash", command="echo free").strip() == "free"


def test_a_theta_calls_the_tools(host):
    source = """
        ---
        mode: prompt
        tools: LoopCreate as every, LoopList as loops, MonitorCreate as start, MonitorStop as stop
        ---
        every({ trigger: "45m", prompt: "look" })?
        start({ command: "sleep 100" })?
        let stopped = stop({ monitorId: "1" })?
        stopped + " / " + loops({})?
    """
    host.project.write("flows/arm.theta", source)
    pi = host.open().pi
    pi.prompt("/arm")
    assert "\nMonitor #1 stopped / * #1 [active] look (interval: 45m)" in pi.wait_for_notification("theta /arm")
    assert host.model.requests == []


def test_running_and_suspended_thetas_are_stopped_from_the_overlay(project, engine):
    source = '---\nmode: prompt\ntools: bash\n---\nbash({ command: "echo $$ > pid; sleep 300" })?\n'
    project.write("thetas/slow.theta", source)
    project.write(
        "thetas/ship.theta", '---\nmode: prompt\ntools: ask_human\n---\nask_human({ question: "Ship it?" })?\n'
    )
    engine.run("thetas/ship.theta")
    pi = project.terminal("--theta", "thetas")
    pi.wait_for("Waiting for you")
    pi.enter("/slow")
    pid = pid_in(project.dir / "pid")
    pi.enter("/monitors")
    pi.wait_for(r"(?s)THETAS \(2\).*▶ ○ /ship[^\n]*suspended.*● /slow[^\n]*running")
    pi.press("s", "s")
    pi.wait_for("▶ ● /slow")
    pi.press("s", "s")
    pi.wait_until_gone("THETAS")
    eventually(lambda: not is_alive(pid))
