"""A person who has left hears of a run's end, however that comes."""

import json

from api.support import kill_python
from harness.in_process import until
from harness.model import Gate
from harness.waiting import eventually


def listen(project):
    """Gives a function that waits until that many notices have come, and gives them."""
    path = project.write("notices", "")
    project.configure(theta={"notify": {"command": "cat >> notices"}})

    def notices(count):
        eventually(lambda: path.read_text().count("\n") >= count)
        return [json.loads(line) for line in path.read_text().splitlines()]

    return notices


def test_when_python_or_pi_is_killed(project):
    notices = listen(project)
    project.flow("job", "@`one`?\n@`two`?", "subagent")
    project.model.on("two", first := Gate(), second := Gate())
    pi = project.rpc("--theta", "flows")
    pi.send("prompt", message="/job")
    first.wait()
    kill_python(pi)
    (crash,) = notices(1)
    assert (crash["event"], crash["state"], crash["name"]) == ("end", "crashed", "job")
    assert crash["text"].endswith(f"To continue: theta resume {crash['id']}")

    pi.send("prompt", message="/theta-resume")
    second.wait()
    pi.process.kill()
    _, kill = notices(2)
    assert (kill["event"], kill["state"], kill["id"]) == ("end", "cancelled", crash["id"])
    assert "has died" in kill["text"] and f"resume {crash['id']}" in kill["text"]


def test_a_run_that_finishes_and_one_that_is_stopped_each_give_one_notice(project, engine):
    async def stop(run):
        await until(lambda: len(engine.model.requests) == 2)
        run.stop()

    notices = listen(project)
    engine.write("@`work`?")
    engine.model.on("work", "done", Gate())
    finished, stopped = engine.run(), engine.run(meanwhile=stop)
    assert [(each["id"], each["state"]) for each in notices(2)] == [
        (finished.id, "finished"),
        (stopped.id, "cancelled"),
    ]
