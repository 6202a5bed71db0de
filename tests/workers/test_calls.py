"""Remote calls with a real server and real workers. Starting those is the cost, so each test checks a whole topic."""

import base64
import random
import re
import shutil
import signal
import socket
import subprocess

import pytest

from harness import THETA
from harness.model import Reply, slowly
from harness.waiting import eventually
from workers.support import run, theta


def test_sizes_budgets_and_refusals(project, cluster):
    cluster.join(project)
    cluster.start_workers(project, "builds", "ada", flags=("--tools", "exec,ask_human", "--pi=--exclude-tools grep"))
    (project.dir / "noise").write_bytes(base64.b64encode(random.Random(1).randbytes(2_400_000)))
    theta(
        project,
        """
        subagent fn measure(text: string): integer with { tools: [exec] } { text.length }
        subagent fn noise(): string with { tools: [exec] } {
          exec({ command: "head -c 2400000 /dev/urandom | base64 | tr -d '\\\\n'" })?.stdout
        }
        subagent fn flood(): void with { tools: [exec] } {
          for _ in [1, 2] { exec({ command: "printf %034000000d 0" })? }
        }
        subagent fn ask(): string with { tools: [ask_human] } { ask_human({ question: "Well?" })? }
        subagent fn look(): string with { tools: [read] } { @`Look`? }
        subagent fn search(): string with { tools: [grep] } { @`Search`? }
        let long = exec({ command: ["cat", "noise"] })?.stdout
        let large = measure(long) with { on: "builds" }
        let parts = noise() with { on: "builds" }
        let asked = ask() with { on: "builds" }
        let looked = look() with { on: "builds" }
        let searched = search() with { on: "builds" }
        let flooded = flood() with { on: "builds" }
        [parts?.length, large, flooded, asked, looked, searched]
        """,
    )
    outcome = run(project)
    length, *failures = outcome["value"] or [outcome]
    assert length == 3_200_000
    large, flooded, asked, looked, searched = (failure["Err"]["message"] for failure in failures)
    assert re.search(r"arguments and source take 2\.\d MB.*put long text in a file", large)
    assert "its result and transcript are larger than 64 MB" in flooded
    assert "`ask_human` cannot be used in a remote call" in asked
    assert "the worker ada says: `read` may not be used here" in looked
    assert "the worker ada says: its Pi has no `grep`" in searched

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
    outcome = run(project, "--on", "builds")
    assert outcome["value"][2]["Err"]["inner"]["kind"] == "budget_exhausted", outcome
    assert outcome["usage"]["requests"] == len(project.model.requests) == 12

    # A request costs $0.02. Lanes here and on the worker, and lanes within those, pass $0.05 by one request.
    project.model.requests.clear()
    project.model.on("Chat", slowly(0.2, "ok"))
    body = """
        subagent fn chat(): string with { tools: [exec] } { @`Chat`? }
        subagent fn many(): integer with { tools: [exec] } { (par for n in [1, 2] { chat()? }).oks().length }
        par for n in range(0, 6) { if n < 4 { many() with { on: "builds" }? } else { many()? } }
    """
    theta(project, body, "budget: { cost: 0.05 }\n")
    assert run(project)["usage"]["requests"] == len(project.model.requests) == 3


@pytest.mark.skipif(not shutil.which("openssl"), reason="`openssl` is not installed, to make a certificate")
def test_a_run_waits_for_what_is_missing(project, cluster):
    theta(project, 'subagent fn greet(): string { @`Greet`? }\ngreet() with { on: "builds" }')
    cluster.join(project)
    project.env["TEMPORAL_API_KEY"] = "key"
    assert "it does not speak TLS, which an API key also turns on" in run(project)["error"]
    address, certificate = cluster.start_tls_proxy()
    cluster.join(project, address=address)
    assert re.search("cannot be reached: .*certificate", run(project)["error"], re.IGNORECASE)

    project.env["TEMPORAL_TLS_SERVER_CA_CERT_PATH"] = str(certificate)
    assert "no worker is on the queue `builds`; start one with `theta worker --queue builds`" in run(project)["error"]
    cluster.start_workers(project, "builds", "ada")
    assert project.theta("resume").stdout == "ok\n"
    assert project.model.prompts == ["Greet"]

    project.env["PYTHONPATH"] = str(project.dir / "site")
    project.write("site/pi_theta_py-99.dist-info/METADATA", "Name: pi-theta-py\nVersion: 99\n")
    assert re.search("the worker ada on the queue `builds` has Theta .*, and this is 99/", run(project)["error"])
    shadow = project.write("site/temporalio.py", "raise ImportError('not installed')")
    assert "-m pip install 'pi-theta-py[workers]'" in run(project)["error"]
    shadow.unlink()

    cluster.server.kill()
    cluster.join(project)
    assert f"the Temporal server at {cluster.address} cannot be reached: nothing listens" in run(project)["error"]


def test_esc_stops_a_call_and_sigterm_does_not(project, cluster):
    cluster.join(project, lostAfter=3000)  # so that no regular heartbeat brings the stop
    (worker,) = cluster.start_workers(project, "builds", "ada")
    project.model.on("Dawdle", slowly(600, "late"))
    project.model.on("Finish", slowly(1, "done"))
    body = 'subagent fn say(word: string): string {{ @`${{word}}`? }}\nsay("{}") with {{ on: "builds" }}'
    theta(project, body.format("Dawdle"))
    pi = project.terminal("--theta", str(project.dir))
    pi.enter("/main")
    pi.wait_for(r"say.* on ada  asks: Dawdle")
    pi.press("Escape")
    eventually(lambda: "(say) is stopped" in worker.said, lambda: worker.said)

    project.model.on("Limited", Reply("Try again in 1s.", status=429))
    pi.wait_for("theta /main cancelled")
    theta(project, body.format("Limited"), "patience: 600\n")
    pi.enter("/main")
    pi.wait_for("on ada  waiting out scripted/first's rate limit")
    pi.press("Escape")
    eventually(lambda: worker.said.count("(say) is stopped") == 2, lambda: worker.said)

    theta(project, body.format("Finish"))
    caller = cluster.start_theta(project, "run", "main.theta")
    eventually(lambda: "Finish" in project.model.prompts)
    worker.popen.send_signal(signal.SIGTERM)
    assert (worker.popen.wait(30), caller.popen.wait(30)) == (0, 0), worker.said
    assert caller.said.endswith("done\n")


def test_a_worker_stops_while_it_waits_for_its_server(project):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        project.configure(theta={"temporal": {"address": f"127.0.0.1:{silent.getsockname()[1]}"}})
        command = [THETA, "worker", "--queue", "q"]
        with subprocess.Popen(command, cwd=project.dir, env=project.env, stdin=subprocess.DEVNULL) as worker:
            project.callback(worker.kill)
            with silent.accept()[0]:
                worker.terminate()
                assert worker.wait(30) == 1
