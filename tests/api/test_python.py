"""Running thetas from Python, in real Pi."""

import asyncio
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import anyio
import psutil
import pytest

import theta_pi
from api.support import write
from harness.model import Reply
from harness.project import Project
from harness.waiting import eventually, is_gone
from theta_pi import ThetaError, Usage

SLEEPER = 'exec({ command: "echo $$ > pid; exec sleep 100" })?'


def enter(project, monkeypatch):
    for name, value in project.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(project.dir)


@pytest.fixture
def here(project, monkeypatch):
    """The project, with this process in its folder and its environment."""
    enter(project, monkeypatch)
    return project


@pytest.fixture(scope="module")
def held_open(tmp_path_factory):
    with Project(tmp_path_factory.mktemp("held")) as project:
        with pytest.MonkeyPatch.context() as monkeypatch:
            enter(project, monkeypatch)
            pi = project.enter_context(theta_pi.Pi())
        yield project, pi


@pytest.fixture
def held(held_open, monkeypatch):
    """A project and its `theta_pi.Pi`, which the module's tests share."""
    project, _ = held_open
    enter(project, monkeypatch)
    project.model.forget()
    return held_open


def children():
    return {child.pid for child in psutil.Process().children(recursive=True)}


def test_a_run_waits_for_an_answer_and_goes_on_from_any_folder(here, monkeypatch):
    body = """
        schema Verdict { fileName as "file_name": string, checks: array<integer> }
        let note = @`read ${path}`?
        let said = ask_human({ question: note + "?", choices: ["yes", "no"] })?
        Verdict { fileName: path + said, checks: [1] }
    """
    path = write(here, body, "params:\n  path: string\ntools: ask_human")
    monkeypatch.chdir(here.home)
    before, events = children(), []
    waiting = theta_pi.run(path, {"path": Path("é.txt")}, cwd=here.dir, model="second", on_event=events.append)
    assert (waiting.state, waiting.question, waiting.choices, waiting.error) == ("waiting", "ok?", ["yes", "no"], None)
    assert waiting.usage == Usage(requests=1, tokens=20, cost=0.02)
    assert here.model.requests[0].body["model"] == "second"
    kinds = [("start", ""), ("step", "1"), ("step", "2"), ("question", "2")]
    assert [(event.kind, event.place) for event in events] == kinds and waiting.status == 75
    assert events[0].text == waiting.id
    done = asyncio.run(theta_pi.resume_async(waiting.id, answer="yes"))
    assert (done.state, done.value, done.error) == ("finished", {"file_name": "é.txtyes", "checks": [1]}, None)
    assert done.usage == waiting.usage and children() <= before


def test_what_cannot_start_raises_and_what_fails_is_an_outcome(held, monkeypatch):
    here, pi = held
    write(here, "let let", name="wrong")
    write(here, "@`count to ${n}`?", "params:\n  n: integer")
    for arguments, options, reason in [
        (["wrong.theta"], {}, r"wrong.theta:5:5"),
        (["absent.theta"], {}, "there is no file absent.theta"),
        (["job.theta"], {}, r"\bn\b"),
        (["job.theta", {"n": "one"}], {}, "do not fit"),
        (["job.theta", {"n": 1, "m": 2}], {}, r"\bm\b"),
        (["job.theta", {"n": {1}}], {}, "plain data"),
        (["job.theta", {"n": 1}], {"model": "third"}, "`third` does not name"),
        (["job.theta", {"n": 1}], {"cwd": "absent"}, "there is no folder absent"),
    ]:
        with pytest.raises(ThetaError, match=reason):
            pi.run(*arguments, **options)
    with pytest.raises(ThetaError, match="there is no run `abc`"):
        theta_pi.resume("abc")
    assert not here.model.requests

    here.model.on("count", Reply("bad key", status=401))
    failed = pi.run("job.theta", {"n": 1})
    assert (failed.state, failed.value) == ("failed", None) and "bad key" in failed.error
    with pytest.raises(ThetaError, match="no-such-flag"):
        theta_pi.Pi(flags=["--no-such-flag"])
    monkeypatch.setenv("PATH", "")
    with pytest.raises(ThetaError, match="`pi` is not on the PATH"):
        theta_pi.run("job.theta")


def test_runs_in_one_pi_go_at_once_and_share_no_conversation(held):
    here, pi = held
    write(
        here,
        '@`first ${n}`?\n@`second`? + exec({ command: "basename $PWD" })?.stdout',
        "params:\n  n: integer\ntools: exec",
        mode="prompt",
    )
    together = threading.Barrier(3)

    def history(request):
        together.wait(90)
        return " ".join(request.texts("user")) + " "

    here.model.on("", history)
    (here.dir / "other").mkdir()
    with ThreadPoolExecutor() as threads:
        outcomes = threads.map(lambda n: pi.run("job.theta", {"n": n}, cwd="other" if n else None), range(3))
    assert [each.value for each in outcomes] == [
        "first 0 second project\n",
        "first 1 second other\n",
        "first 2 second other\n",
    ]
    assert here.model.most_at_once == 3


def test_cancelling_leaves_no_process(here):
    write(here, SLEEPER, "tools: exec")
    mark, before = here.dir / "pid", children()

    async def cancel_while_pi_starts():
        task = asyncio.create_task(theta_pi.run_async("job.theta"))
        started = await asyncio.to_thread(eventually, lambda: children() - before)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        assert all(map(is_gone, started)) and children() <= before

    async def cancel_through_anyio():
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(theta_pi.run_async, "job.theta")
            pid = await asyncio.to_thread(eventually, lambda: mark.exists() and mark.read_text())
            tasks.cancel_scope.cancel()
        assert is_gone(int(pid)) and children() <= before

    asyncio.run(cancel_while_pi_starts())
    asyncio.run(cancel_through_anyio())


def test_a_fault_in_one_run_leaves_pi_to_the_others(held):
    here, pi = held
    write(here, SLEEPER, "tools: exec")

    def fail(event):
        if event.kind == "step":
            eventually(lambda: (here.dir / "pid").exists() and (here.dir / "pid").read_text())
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        pi.run("job.theta", on_event=fail)
    eventually(lambda: is_gone(int((here.dir / "pid").read_text())))
    with pytest.raises(ThetaError, match=r"wrong type: .*answer"):
        pi.resume("any", answer=True)
    write(here, "fn nest(n) { n == 0 ? [] : [nest(n - 1)] }\nnest(depth)", "params:\n  depth: integer")
    assert "nested more than 500 deep" in pi.run("job.theta", {"depth": 1500}).error
    assert pi.run("job.theta", {"depth": 1}).value == [[]]


def test_when_the_script_is_killed_its_pi_ends(here):
    write(here, SLEEPER, "tools: exec")
    with subprocess.Popen([sys.executable, "-c", "import theta_pi; theta_pi.run('job.theta')"]) as script:
        eventually((here.dir / "pid").exists)
        started = psutil.Process(script.pid).children(recursive=True)
        script.kill()
    eventually(lambda: all(is_gone(each.pid) for each in started))


def test_a_run_whose_pi_dies_keeps_its_id_and_that_pi_takes_no_more(here):
    write(here, "sleep(600000)")
    others = psutil.Process().children()
    with theta_pi.Pi() as pi:
        (process,) = {*psutil.Process().children()} - {*others}
        outcome = pi.run("job.theta", on_event=lambda event: event.kind == "step" and process.kill())
    assert outcome.state == "failed" and list(here.agent_dir.glob(f"theta-runs/{outcome.id}.jsonl"))
    with pytest.raises(ThetaError, match="Pi has ended"):
        pi.run("job.theta")


def test_a_resume_takes_what_to_retry_and_consent(held):
    here, pi = held
    write(here, "par for n in [1, 2] { bash({ command: `echo ${n} >> tries; test -e mended` })? }", "tools: bash")
    first = pi.run("job.theta")
    assert (first.failed_lanes, first.status) == (2, 3) and "lane" in first.shortfall
    here.write("mended", "")
    with pytest.raises(ThetaError, match="may have had an effect"):
        pi.resume(first.id, retry="failed")
    assert pi.resume(first.id, retry="failed", redo=True).failed_lanes == 0
    assert pi.resume(first.id, retry=["1/0"], redo=True).status == 0
    assert sorted((here.dir / "tries").read_text().split()) == ["1", "1", "1", "2", "2"]
