"""What `pi -p` writes, and its status."""

import json

from harness.model import Reply


def outcome(done):
    return done.returncode, done.stdout, done.stderr


def test_each_value_is_printed_once_after_the_last_reply_and_null_not_at_all(project, theta):
    theta("prints", 'theta_print({ text: "\\u{1b}[31mone\\r\\ntwo" })?\nnull', "subagent", tools="theta_print")
    theta("apart", "@`hello`", "subagent")
    theta("here", "[@`hello`?.length]")
    done = project.print("/here", "/prints", "/apart")  # three prompts, of which `/here` is the last
    assert outcome(done) == (0, "one\ntwo\n" + "ok\n" + "ok\n[2]\n", "")


def test_an_err_gives_its_reason_and_place(project, theta):
    project.model.on("hello", Reply("gone fishing", status=503))
    theta("main", "@`hello`?")
    status, stdout, stderr = outcome(project.print("/main"))
    assert (status, stdout) == (1, "")
    assert stderr.startswith("theta /main returned Err: transport — 503")
    assert stderr.split("\n")[1] == "  at flows/main.theta:4:1"


def test_a_failure_that_code_handles_is_no_failure(project, theta):
    project.model.on("hello", Reply("gone fishing", status=503))
    theta("main", "match @`hello` { Ok(_) => 0, Err(e) => e.http_status }")
    assert outcome(project.print("/main")) == (0, "503\n", "")


def test_a_panic_in_json_mode(project, theta):
    theta("main", "[1][2]")
    done = project.print("/main", "--mode", "json")
    assert done.returncode == 1
    assert "theta /main aborted: index out of bounds: 2 not in 0..1\n  at flows/main.theta:4:1" in done.stderr
    assert all(json.loads(line) for line in done.stdout.splitlines())


def test_a_broken_file_is_reported_and_harms_no_other(project, theta):
    """The sound one is as Windows saves it, in a folder with a space. Its value is the reply, and is printed once."""
    theta("broken", "let total = (1 +")
    project.write("my flöws/sound.theta", "\ufeff---\r\nmode: prompt \r\n---\r\n@`\r\n\tcafé\r\n\tdeux\r\n`\r\n")
    assert outcome(project.print("/sound", "--theta", "my flöws")) == (0, "ok\n", "")
    done = project.print("/broken")
    assert (done.returncode, done.stderr.count("theta/parse/syntax-error")) == (1, 1)
    assert project.model.prompts == ["café\ndeux"]


def test_a_failed_binding_fails_the_process(project, theta):
    theta("typed", "n", params="{ n: integer }")
    assert project.print("/typed n=x").returncode == 1
