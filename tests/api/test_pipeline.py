"""`theta run` and `theta resume` among other commands."""

import json
import os
import shlex
import subprocess
import sys

import pytest

from api.support import THETA, theta, write
from harness.model import Gate
from harness.project import lend_caches
from harness.terminal import TerminalPi

IGNORED = "buget: { requests: 1 }\nbudget: { request: 1 }\npatience: 6h"


def test_input_arrives_exactly_and_json_is_all_that_stdout_has(project, engine):
    body = """
        theta_print({ text: "for the person" })?
        theta_progress({ message: "halfway", done: 1, total: 2 })?
        let reply = ask_human({ question: "Well?" })?
        par for part in [diff, tags[0], reply, ""] { if part == "" { Err("empty")? }\npart + limit.toString() }
    """
    params = "params:\n  diff: string\n  tags: array<string>\n  limit: integer"
    write(project, body, f"{params}\ntools: theta_print, theta_progress, ask_human")
    project.write("given.json", '\ufeff{"tags": ["a,b"], "limit": 1}\r\n')
    diff = '  -a\r\n+"é" $HOME=1\t\0\n\n'
    options = ["--stdin", "diff", "--arguments", "given.json", "limit=2", "--format", "json"]
    status, output, log = theta(project, "run", "job.theta", *options, stdin=diff.encode("utf-8-sig"))
    waiting = json.loads(output)
    assert (status, waiting["state"], waiting["question"]) == (75, "waiting", "Well?")
    assert "for the person\n" in log and "1/2 halfway\n" in log and "\x1b" not in log and "warning" not in log

    resumed = engine.cli(
        "resume", waiting["id"], "--stdin", "--format", "json", stdin=b"two\nlines\n", cwd=project.home
    )
    done = json.loads(resumed.stdout)
    assert (resumed.returncode, done["state"], done["failed_lanes"]) == (3, "finished", 1)
    (listed,) = json.loads(project.cli("runs", "--format", "json").stdout)
    assert (listed["status"], listed["shortfall"]) == (3, done["shortfall"]) and "lane" in done["shortfall"]
    assert done["value"] == [{"Ok": f"{diff}2"}, {"Ok": "a,b2"}, {"Ok": "two\nlines2"}, {"Err": "empty"}]


def test_piped_input_that_nothing_takes_gets_a_warning(engine, request):
    engine.write("file", "params:\n  file: string")
    usual, (reading, writing) = os.dup(0), os.pipe()
    request.addfinalizer(lambda: os.dup2(usual, 0))
    os.write(writing, b"a diff")
    os.dup2(reading, 0)
    done = engine.cli("run", "job.theta", "file=/dev/stdin")
    assert (done.returncode, done.stdout) == (0, "/dev/stdin\n")
    assert "nothing read the piped input; --stdin NAME" in done.stderr


def test_advice_to_resume_keeps_pis_flags_but_no_key(engine):
    engine.write('ask_human({ question: "On?" })?', "tools: ask_human")
    done = engine.cli("run", "job.theta", "--pi=-e 'my guard.ts' --api-key hush", "--pi=--api-key=hush")
    *_, option = shlex.split(done.stderr.partition("To answer: ")[2])
    assert (option, "hush" in done.stderr) == ("--pi=-e 'my guard.ts'", False)


def test_an_eval_warns_once_of_each_setting_that_is_ignored(project, engine):
    engine.write("file", f"{IGNORED}\nparams:\n  file: string")
    project.write("cases.yaml", "- { arguments: { file: a }, expected: a }\n- { arguments: { file: b }, expected: a }")
    assert engine.cli("eval", "job.theta", "cases.yaml").stderr.count("warning[") == 3


def test_text_is_utf8_under_an_ascii_locale_and_ignored_settings_get_warnings(project):
    (long := project.dir / ("t" * 120)).mkdir()  # too long for the path of a socket
    lend_caches(long)
    project.env |= {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0", "TMPDIR": str(long)}
    write(project, '"Zoë " + name', f"{IGNORED}\nparams:\n  name: string")
    status, output, log = theta(project, "run", "job.theta", "--stdin", "name", stdin="Müller".encode() + b" caf\xe9")
    assert (status, output) == (0, "Zoë Müller caf\ufffd\n") and "not all UTF-8" in log
    assert log.count("warning[") == 3 and all(f"job.theta:{line}:" in log for line in (3, 4, 5))


@pytest.mark.parametrize(
    ("options", "stdin", "reason"),
    [
        (["--arguments", "-"], b"[1]", "must hold one JSON object"),
        (["--arguments", "-"], b'{"n": ', "is not JSON"),
        (["--arguments", "-"], b'{"n": 1e999}', "is not JSON"),
        (["--arguments", "-"], b'{"NaN": "\\" NaN",\n"n": NaN}', "NaN is not a finite number: line 2 column 6"),
        (["--arguments", "absent.json"], b"", "absent.json cannot be read"),
        (["--arguments", "-", "--stdin", "n"], b"", "both want standard input"),
    ],
)
def test_bad_input_is_refused_with_its_cause(engine, options, stdin, reason):
    engine.write("n", "params:\n  n: integer")
    done = engine.cli("run", "job.theta", *options, stdin=stdin)
    assert (done.returncode, done.stdout) == (1, "") and reason in done.stderr


def test_stdin_for_something_else_is_refused(project, engine):
    engine.write("n", "params:\n  n: integer")
    assert "invalid choice: 'abc'" in theta(project, "resume", "--stdin", "abc", stdin=b"yes")[2]
    done = engine.cli("run", "job.theta", "--stdin", "m", "--format", "json", stdin=b"1")
    assert done.returncode == 1 and "there is no parameter `m`; it takes `n`" in json.loads(done.stdout)["error"]


def test_on_a_terminal_progress_is_one_line_and_a_value_is_only_text(project):
    write(project, "@`first`?\n@`second`?")
    project.model.on("second", gate := Gate("a\x1b[2J\x1b]0;title\x07\x1b[31mb\x9b2Jc\rd"))
    script = f"echo before; {shlex.quote(THETA)} run job.theta; echo after $?; sleep 100"
    terminal = TerminalPi(["sh", "-c", script], project.dir, project.env, 80, 24)
    project.callback(terminal.close)
    screen = terminal.wait_for(r"\[1 request · 20 tokens · \$0.02\] job: asks: second")
    assert "first" not in screen
    gate.open()
    before, *value, after = terminal.wait_for(r"after \d").strip().splitlines()
    assert (before, after) == ("before", "after 0") and value[0].startswith("a"), value
    assert "request" not in "".join(value) and "\x1b" not in terminal.screen(colors=True)


def test_a_page_never_takes_the_place_of_another_file(project, engine):
    source = engine.write("1").read_text()
    project.write("cases.yaml", "- expected: 1")
    run = engine.run().id
    assert "would write over job.theta" in project.cli("trace", "--html", "job.theta").stderr
    assert "would write over cases.yaml" in engine.cli("eval", "job.theta", "cases.yaml", "--html", "cases.yaml").stderr
    assert (project.dir / "job.theta").read_text() == source
    assert f"theta trace {run} --html page.html" in project.cli("trace", "--html", run).stderr
    assert [project.cli("trace", "--html", "page").returncode for _ in range(2)] == [0, 0]


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="this system has no /dev/full")
def test_a_full_disk_and_a_deleted_folder_are_named(project):
    def shell(script):
        done = subprocess.run(["sh", "-c", script, THETA], cwd=project.dir, env=project.env, capture_output=True)
        return done.returncode, done.stderr.decode()

    write(project, "1")
    status, log = shell('"$0" run job.theta > /dev/full')
    assert status == 1 and log.startswith("theta: no space left on device\n") and "theta trace " in log
    assert shell('"$0" runs > /dev/full') == (1, "theta: no space left on device\n")
    status, log = shell('mkdir gone && cd gone && rmdir ../gone && "$0" runs')
    # Where Python's path has a space, the launcher is a shell script, and that shell complains first.
    ours = [line for line in log.splitlines() if "getcwd" not in line]
    assert (status, ours) == (1, ["theta: the current folder has been deleted; `cd` to another"])


@pytest.mark.parametrize("command", ["run", "resume", "runs", "trace"])
def test_a_command_that_runs_no_theta_itself_starts_without_the_checker(command):
    script = f"import sys, theta_bridge.cli.{command}; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"theta_interp.check.workspace", "asyncio", "importlib.metadata"} & {*modules}
