"""Remote calls through a real server, with the caller and the worker in this process."""

import base64
import json
import random
import re
import shutil
import sys
import zlib
from contextlib import suppress
from datetime import timedelta
from hashlib import sha256

import anyio
import pytest
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import PollActivityTaskQueueRequest
from temporalio.client import AsyncActivityHandle
from temporalio.service import RPCError, RPCStatusCode

from clients.test_telemetry import attributes, paths, receiver  # noqa: F401
from harness.model import answer, slowly
from theta_bridge.telemetry import send_run
from theta_bridge.workers import connect, polling, presence, sender, server, transcripts
from theta_bridge.workers.protocol import digest_of
from theta_bridge.workers.sealing import unseal
from theta_interp.host import CallSpec
from theta_interp.journal.events import Sent
from workers.support import run, theta

GREET = 'subagent fn greet(): string {{ @`Greet`? }}\ngreet() with {{ on: "{}" }}?'


def steps_of(project, outcome):
    return json.loads(project.cli("trace", outcome["id"], "--format", "json").stdout)["steps"]


def test_a_call_gives_what_it_would_give_here(project, cluster, engine, start_worker):
    project.write(
        "shared/kinds.thetalib",
        """
        enum Size { Small = "s", Large = "l" }
        schema Verdict { size: Size, why as "Why": string }
        subagent fn judge(name: string, least: Size): Verdict {
          let verdict: Verdict = @`Judge ${name}, at least ${least}`?
          verdict
        }
        """,
    )
    (project.dir / "linked.thetalib").symlink_to("shared/kinds.thetalib")
    theta(
        project,
        """
        import { Size, judge } from "./linked.thetalib"
        subagent fn refuse(): string { Err(Size.Large) }
        subagent fn crash(): number { [1][5] }
        let sizes = par for name in ["é🙂", "b"] { judge(name, Size.Small)?.size == Size.Large }
        let failures = par for n in [0, 1] { n == 0 ? `${refuse()?}` : `${crash()?}` }
        [sizes, failures]
        """,
    )
    project.model.on("Judge", answer({"size": "l", "Why": "tall"}))
    here = run(engine, on="alike")  # no server is set
    assert here["value"][0] == [{"Ok": True}, {"Ok": True}], here

    cluster.join(project)
    start_worker("alike")
    there = run(engine, on="alike")
    assert (there["value"], there["usage"]) == (here["value"], here["usage"]), there
    assert there["said"].count("remote calls get an empty folder") == 1
    local, remote = steps_of(project, here), steps_of(project, there)
    alike = ("place", "kind", "label", "state", "failure", "line", "usage")
    assert [[step[key] for key in alike] for step in remote] == [[step[key] for key in alike] for step in local]
    assert [step["title"] for step in remote if "worker" in step][:2] == ["subagent judge on ada"] * 2


def test_a_remote_call_joins_the_trace_of_its_run(project, cluster, engine, start_worker, receiver):  # noqa: F811
    cluster.join(project)
    start_worker("traced")
    theta(project, GREET.format("traced"))
    send_run(engine.journal(engine.run("main.theta")))
    spans = paths(receiver.spans())
    call = "invoke_workflow main > invoke_agent greet"
    assert {*spans} == {"invoke_workflow main", call, f"{call} > query", f"{call} > query > chat "}
    assert len({span.trace_id for span in spans.values()}) == 1
    assert [attributes(spans[call])[f"theta.{name}"] for name in ("queue", "worker", "tokens")] == ["traced", "ada", 20]


def test_what_is_too_large_or_cannot_be_done_there(project, cluster, engine, start_worker, monkeypatch):
    monkeypatch.setattr(transcripts, "_MOST_MEGABYTES", 4)
    cluster.join(project)
    start_worker("sizes")
    (project.dir / "noise").write_bytes(base64.b64encode(random.Random(1).randbytes(2_400_000)))
    theta(
        project,
        """
        subagent fn measure(text: string): integer { text.length }
        subagent fn shell(line: string): string { exec({ command: line })?.stdout }
        subagent fn ask(): string { ask_human({ question: "Well?" })? }
        let long = exec({ command: ["cat", "noise"] })?.stdout
        let large = measure(long) with { on: "sizes" }
        let parts = shell("head -c 2400000 /dev/urandom | base64 | tr -d '\\\\n'") with { on: "sizes" }
        let flooded = shell("printf %05000000d 0") with { on: "sizes" }
        let asked = ask() with { on: "sizes" }
        let written = shell("touch a; mkdir __pycache__") with { on: "sizes" }
        [parts?.length, large, flooded, asked, written]
        """,
    )
    outcome = run(engine)
    length, *failures = outcome["value"] or [outcome]
    assert length == 3_200_000
    large, flooded, asked, written = (failure["Err"]["message"] for failure in failures)
    assert re.search(r"arguments and source take 2\.\d MB.*put long text in a file", large)
    assert "its result and transcript are larger than 4 MB" in flooded
    assert "`ask_human` cannot be used in a remote call" in asked
    assert "it has written `a`, and files cannot come back" in written


def test_a_limit_on_requests_is_shared_out_and_never_passed(project, cluster, engine, start_worker):
    cluster.join(project)
    start_worker("requests")
    # One lane needs most of the budget, and gets it. Together they want more than there is.
    theta(
        project,
        """
        subagent fn chat(times: integer): integer with { tools: [exec] } {
          for n in range(0, times) { @`Chat`? }
          times
        }
        par for times in [1, 1, 20, 1, 1] { chat(times)? }
        """,
        "budget: { requests: 12 }\n",
    )
    outcome = run(engine, on="requests")
    assert outcome["value"][2]["Err"]["inner"]["kind"] == "budget_exhausted", outcome
    assert outcome["usage"]["requests"] == len(project.model.requests) == 12


def test_a_limit_on_cost_is_passed_by_one_request(project, cluster, engine, start_worker):
    cluster.join(project)
    start_worker("cost")
    # A request costs $0.02. Lanes here and on the worker, and lanes within those, pass $0.05 by one request.
    project.model.on("Chat", slowly(0.2, "ok"))
    body = """
        subagent fn chat(): string with { tools: [exec] } { @`Chat`? }
        subagent fn many(): integer with { tools: [exec] } { (par for n in [1, 2] { chat()? }).oks().length }
        par for n in range(0, 6) { if n < 4 { many() with { on: "cost" }? } else { many()? } }
    """
    theta(project, body, "budget: { cost: 0.05 }\n")
    assert run(engine)["usage"]["requests"] == len(project.model.requests) == 3


@pytest.mark.skipif(not shutil.which("openssl"), reason="`openssl` is not installed, to make a certificate")
def test_a_run_waits_for_tls_and_then_for_a_worker(project, cluster, engine, start_worker, monkeypatch):
    theta(project, GREET.format("late"))
    cluster.join(project)
    monkeypatch.setenv("TEMPORAL_API_KEY", "key")
    assert "it does not speak TLS, which an API key also turns on" in run(engine)["error"]
    address, certificate = cluster.start_tls_proxy()
    cluster.join(project, address=address)
    assert re.search("cannot be reached: .*certificate", run(engine)["error"], re.IGNORECASE)

    monkeypatch.setenv("TEMPORAL_TLS_SERVER_CA_CERT_PATH", str(certificate))
    with monkeypatch.context() as impatient:
        impatient.setattr(presence, "_ANSWER_SECONDS", 0.1)
        waiting = engine.run("main.theta")
    assert "no worker is on the queue `late`; start one with `theta worker --queue late`" in waiting.text
    start_worker("late")
    assert (engine.resume(waiting).value, project.model.prompts) == ("ok", ["Greet"])


def test_a_worker_of_another_version_is_refused(project, cluster, engine, start_worker, monkeypatch):
    cluster.join(project)
    start_worker("older")
    for module in (server, sender):
        monkeypatch.setattr(module, "VERSION", "99/1")
    theta(project, GREET.format("older"))
    assert f"the worker ada on the queue `older` has Theta {polling.VERSION}, and this is 99/1" in run(engine)["error"]


@pytest.mark.parametrize("library", ["theta_bridge.workers.server", "cryptography.hazmat.primitives.hpke"])
def test_a_missing_extra_is_named(project, cluster, engine, monkeypatch, library):
    cluster.join(project)
    monkeypatch.setitem(sys.modules, library, None)
    theta(project, GREET.format("none"))
    assert "-m pip install 'pi-theta-py[workers]'" in run(engine)["error"]


def test_a_missing_server_is_named(project, cluster, engine):
    address = f"127.0.0.1:{cluster.reserve_port()}"
    cluster.join(project, address=address)
    theta(project, GREET.format("none"))
    assert f"the Temporal server at {address} cannot be reached: nothing listens" in run(engine)["error"]


def test_a_call_that_loses_three_workers_is_an_error_and_can_be_retried(
    project, cluster, engine, start_worker, monkeypatch
):
    async def take_it_and_die(_):
        for name in ("w0", "w1", "w2"):
            client = (await connect({"address": cluster.address})).client
            poll = PollActivityTaskQueueRequest(namespace="default", task_queue=TaskQueue(name="lost"), identity=name)
            assert (await client.workflow_service.poll_activity_task_queue(poll)).task_token

    cluster.join(project)
    theta(project, GREET.format("lost"))
    with monkeypatch.context() as hurried:
        hurried.setattr(sender, "_LOST_AFTER_SECONDS", 0.2)
        hurried.setattr(server, "_RETRY_GAP", timedelta(seconds=0.1))
        hurried.setattr(presence, "_FIRST_LOOK_SECONDS", 600)  # these workers answer no ping
        failed = engine.run("main.theta", meanwhile=take_it_and_die)
    assert failed.status == 1 and "it has failed 3 times, last on w2: it stopped answering" in failed.text
    start_worker("lost")
    assert (engine.resume(failed, "failed").value, project.model.prompts) == ("ok", ["Greet"])


def test_a_report_that_an_outage_has_held_up_is_found_by_the_next_try(
    project, cluster, engine, start_worker, monkeypatch
):
    leave_note = server.Server.leave_note

    async def fail(*_):
        raise RPCError("down", RPCStatusCode.UNAVAILABLE, b"")

    async def leave_note_too_late(*given):
        await leave_note(*given)
        await fail()

    monkeypatch.setattr(AsyncActivityHandle, "complete", fail)
    monkeypatch.setattr(server.Server, "leave_note", leave_note_too_late)
    monkeypatch.setattr(server, "_RETRY_GAP", timedelta(seconds=0.1))
    cluster.join(project)
    start_worker("outage")
    theta(project, GREET.format("outage"))
    assert (run(engine)["value"], project.model.prompts) == ("ok", ["Greet"])


def test_a_try_of_the_first_release_can_be_collected():
    """That release knew only these fields, and sealed nothing."""
    fields = {"theta": "/a", "source": "/a", "function": "f", "arguments": {}, "params": {}, "tools": {}}
    fields |= {"settings": {}, "system": "", "cwd": "/", "written_cwd": None, "budget": {}, "queue": "q"}
    asked = zlib.compress(json.dumps(fields).encode(), 1) + b"0"
    assert digest_of(CallSpec(**fields), b"") == sha256(asked).hexdigest()[:16]
    assert unseal(b"report", Sent(0, "1", "q", 1, "digest").key) == b"report"


def history_of(cluster, ids):
    """All that Temporal can show of these activities, with whatever is only compressed unpacked."""

    async def described():
        temporal = await connect({"address": cluster.address})
        asked = {"include_input": True, "include_outcome": True, "include_heartbeat_details": True}
        return [(await temporal._describe(id_, **asked)).SerializeToString() for id_ in ids]

    return b"".join(map(unpacked, anyio.run(described)))


def unpacked(data):
    found = [data]
    for start in re.finditer(rb"x[\x01\x9c]", data):
        with suppress(zlib.error):
            found.append(unpacked(zlib.decompressobj().decompress(data[start.start() :])))
    for text in re.findall(rb'"([\w+/]{8,}=*)"', data):
        with suppress(ValueError):
            found.append(unpacked(base64.b64decode(text)))
    return b"".join(found)


def test_temporal_keeps_no_credential_and_values_stay_exact(project, cluster, engine, start_worker, monkeypatch):
    given, written, found = "tangerine-77", "ghp_" + "a1B2c3" * 6, "marmalade-88"
    monkeypatch.setenv("DEPLOY_TOKEN", given)
    project.env["WORKERS_OWN"] = found
    cluster.join(project)
    start_worker("sealed")
    head = "subagent fn echo(text: string): string { exec({ command: `echo ${text} $WORKERS_OWN` })?.stdout }\n"
    ids = []
    for text, remark in (("harmless", ""), (given, ""), ("other", f"// {written}\n")):
        theta(project, remark + head + 'echo(text) with { on: "sealed" }?', "params:\n  text: string\n")
        outcome = run(engine, text=text)
        assert outcome["value"] == f"{text} {found}\n", outcome
        ids.append(f"theta/{outcome['id']}/1-1")

    async def fail(*_):
        raise OSError(found)

    monkeypatch.setattr(transcripts, "send", fail)
    monkeypatch.setattr(server, "TRIES", 1)
    failed = run(engine, text="other")
    assert f"last on ada: {found}" in failed["error"]

    key = re.search(r'"key":"(\w{64})"', next(project.home.rglob(f"{outcome['id']}.jsonl")).read_text())[1]
    assert key not in project.cli("trace", outcome["id"], "--format", "json").stdout
    history = history_of(cluster, [*ids, f"{ids[1]}/1/key", f"theta/{failed['id']}/1-1"])
    assert [word for word in ("harmless", given, written, found, key) if word.encode() in history] == ["harmless"]
