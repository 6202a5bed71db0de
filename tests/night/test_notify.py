"""`theta.notify`, with real commands and a listener on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import anyio
import pytest

from harness.waiting import eventually, is_gone
from theta_bridge import notify
from theta_bridge.notify import Notice, NotifySettings

QUESTION = Notice("question", "3f9a", "backlog", "Deploy $(touch hacked)?", place="1/2")


def send(folder, notice=QUESTION, **settings):
    return anyio.run(notify.notify, NotifySettings(**settings), notice, folder)


@pytest.fixture
def listener():
    heard = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            heard.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(500 if "refuse" in self.path else 200)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"json://127.0.0.1:{server.server_port}", heard
        server.shutdown()


def test_a_command_and_each_url_get_the_notice_with_no_secret(tmp_path, listener, monkeypatch):
    url, heard = listener
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (tmp_path / ".env").write_text(f"DEPLOY_TOKEN={'q7Lm' * 8}\n")
    notice = Notice("question", "3f9a", "backlog", f"Deploy $(touch x) with {'q7Lm' * 8}?", place="1/2")
    warnings = send(tmp_path, notice, command="cat > got", urls=[url, f"{url}/refuse", "nonsense://token"])
    got = json.loads((tmp_path / "got").read_text())
    assert (got["event"], got["id"], got["place"]) == ("question", "3f9a", "1/2")
    assert got["text"] == "Deploy $(touch x) with MASKED_DEPLOY_TOKEN?" and not (tmp_path / "x").exists()
    assert {each["message"] for each in heard} == {f"{got['text']}\n\nTo answer: theta answer 3f9a 1/2 ANSWER"}
    assert sorted(warnings) == [
        "theta: URL 2 of `theta.notify` has failed: the service did not take the notice",
        "theta: URL 3 of `theta.notify` has failed: Apprise knows no such URL",
    ]


def test_a_command_that_fails_is_a_warning(tmp_path):
    assert "status 4. no network" in send(tmp_path, command="echo no network >&2; exit 4")[0]
    assert "cannot run absent-program" in send(tmp_path, command=["absent-program"])[0]


def test_a_command_that_hangs_is_ended_with_all_that_it_started(tmp_path, monkeypatch):
    pid = tmp_path / "pid"

    async def until_it_hangs():
        async with anyio.create_task_group() as tasks:
            settings = NotifySettings("sleep 600 & echo $! > new; mv new pid; wait")
            tasks.start_soon(notify.notify, settings, QUESTION, tmp_path)
            await anyio.to_thread.run_sync(eventually, pid.exists)
            tasks.cancel_scope.cancel()

    anyio.run(until_it_hangs)
    eventually(lambda: is_gone(int(pid.read_text())))
    monkeypatch.setattr(notify, "MOST_SECONDS", 0.05)
    assert "it took over 0.05 s" in send(tmp_path, command="sleep 600")[0]
