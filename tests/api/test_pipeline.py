"""`theta run` and `theta resume` among other commands, in real Pi."""

import json
import os
import shlex
import subprocess

import pytest

from api.support import THETA, theta, write
from harness.model import Reply
from harness.project import lend_caches
from harness.terminal import TerminalPi


def test_input_arrives_exactly_and_json_is_all_that_stdout_has(here, monkeypatch):
    body = """
        theta_print({ text: "for the person" })?
        theta_progress({ message: "halfway", done: 1, total: 2 })?
        let reply = ask_human({ question: "Well?" })?
        par for part in [diff, tags[0], reply, ""] { if part == "" { Err("empty")? }\npart + limit.toString() }
    """
    params = "params:\n  diff: string\n  tags: array<string>\n  limit: integer"
    write(here, body, f"{params}\ntools: theta_print, theta_progress, ask_human")
    here.write("given.json", '\ufeff{"tags": ["a,b"], "limit": 1}\r\n')
    diff = '  -a\r\n+"é" $HOME=1\t\0\n\n'
    options = ["--stdin", "diff", "--arguments", "given.json", "limit=2", "--format", "json"]
    status, output, log = theta("run", "job.theta", *options, stdin=diff.encode("utf-8-sig"))
    waiting = json.loads(output)
    assert (status, waiting["state"], waiting["question"]) == (75, "waiting", "Well?")
    assert "for the person\n" in log and "1/2 halfway\n" in log and "\x1b" not in log and "warning" not in log

    monkeypatch.chdir(here.home)
    status, output, _ = theta("resume", waiting["id"], "--stdin", "--format", "json", stdin=b"two\nlines\n")
    done = json.loads(output)
    assert (status, done["state"], done["failed_lanes"]) == (3, "finished", 1)
    (listed,) = json.loads(theta("runs", "--all", "--format", "json")[1])
    assert (listed["status"], listed["shortfall"]) == (3, done["shortfall"]) and "lane" in done["shortfall"]
    assert done["value"] == [{"Ok": f"{diff}2"}, {"Ok": "a,b2"}, {"Ok": "two\nlines2"}, {"Err": "empty"}]


def test_input_that_nothing_takes_and_a_setting_that_is_ignored_get_warnings(here):
    write(here, "file", "buget: { requests: 1 }\nbudget: { request: 1 }\npatience: 6h\nparams:\n  file: string")
    status, output, log = theta("run", "job.theta", "file=/dev/stdin", stdin=b"a diff")
    assert (status, output) == (0, "/dev/stdin\n") and "nothing read the piped input; --stdin NAME" in log
    assert log.count("warning[") == 3 and all(f"job.theta:{line}:" in log for line in (3, 4, 5))
    here.write("cases.yaml", "- { arguments: { file: a }, expected: a }\n- { arguments: { file: b }, expected: a }")
    assert theta("eval", "job.theta", "cases.yaml")[2].count("warning[") == 3


def test_text_is_utf8_under_an_ascii_locale_and_wherever_temporary_files_go(here, monkeypatch):
    (long := here.dir / ("t" * 120)).mkdir()
    lend_caches(long)
    for name, value in {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0", "TMPDIR": str(long)}.items():
        monkeypatch.setenv(name, value)
    write(here, '"Zoë " + name', "params:\n  name: string")
    status, output, log = theta("run", "job.theta", "--stdin", "name", stdin="Müller".encode() + b" caf\xe9")
    assert (status, output) == (0, "Zoë Müller caf\ufffd\n") and "not all UTF-8" in log


def test_bad_input_is_refused_with_its_cause(here):
    write(here, "n", "params:\n  n: integer")
    for options, stdin, reason in [
        (["--arguments", "-"], b"[1]", "must hold one JSON object"),
        (["--arguments", "-"], b'{"n": ', "is not JSON"),
        (["--arguments", "-"], b'{"n": 1e999}', "is not JSON"),
        (["--arguments", "-"], b'{"NaN": "\\" NaN",\n"n": NaN}', "NaN is not a finite number: line 2 column 6"),
        (["--arguments", "absent.json"], b"", "absent.json cannot be read"),
        (["--arguments", "-", "--stdin", "n"], b"", "both want standard input"),
    ]:
        status, output, log = theta("run", "job.theta", *options, stdin=stdin)
        assert (status != 0, output) == (True, "") and reason in log, log
    assert "invalid choice: 'abc'" in theta("resume", "--stdin", "abc", stdin=b"yes")[2]
    status, output, _ = theta("run", "job.theta", "--stdin", "m", "--format", "json", stdin=b"1")
    assert status == 1 and "there is no parameter `m`; it takes `n`" in json.loads(output)["error"]


def test_on_a_terminal_progress_is_one_line_and_a_value_is_only_text(here):
    write(here, "@`first`?\n@`second`?")
    here.model.on("second", Reply("a\x1b[2J\x1b]0;title\x07\x1b[31mb\x9b2Jc\rd", delay=1))
    script = f"echo before; {shlex.quote(THETA)} run job.theta; echo after $?; sleep 100"
    terminal = TerminalPi(["sh", "-c", script], here.dir, os.environ, 80, 24)
    here.callback(terminal.close)
    screen = terminal.wait_for(r"\[1 request · 20 tokens · \$0.02\] job: asks: second")
    assert "first" not in screen
    before, *value, after = terminal.wait_for("after").strip().splitlines()
    assert (before, after) == ("before", "after 0") and value[0].startswith("a"), value
    assert "request" not in "".join(value) and "\x1b" not in terminal.screen(colors=True)


def test_a_page_never_takes_the_place_of_another_file(here):
    source = write(here, "1").read_text()
    here.write("cases.yaml", "- expected: 1")
    run = json.loads(theta("run", "job.theta", "--format", "json")[1])["id"]
    assert "would write over job.theta" in theta("trace", "--html", "job.theta")[2]
    assert "would write over cases.yaml" in theta("eval", "job.theta", "cases.yaml", "--html", "cases.yaml")[2]
    assert (here.dir / "job.theta").read_text() == source
    assert f"theta trace {run} --html page.html" in theta("trace", "--html", run)[2]
    assert [theta("trace", "--html", "page")[0] for _ in range(2)] == [0, 0]


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="this system has no /dev/full")
def test_a_full_disk_and_a_deleted_folder_are_named(here):
    def shell(script):
        done = subprocess.run(["sh", "-c", script, THETA], capture_output=True, text=True)
        return done.returncode, done.stderr

    write(here, "1")
    status, log = shell('"$0" run job.theta > /dev/full')
    assert status == 1 and log.startswith("theta: no space left on device\n") and "theta trace " in log
    assert shell('"$0" runs > /dev/full') == (1, "theta: no space left on device\n")
    status, log = shell('mkdir gone && cd gone && rmdir ../gone && "$0" runs')
    # Where Python's path has a space, the launcher is a shell script, and that shell complains first.
    ours = [line for line in log.splitlines() if "getcwd" not in line]
    assert (status, ours) == (1, ["theta: the current folder has been deleted; `cd` to another"])
