"""`theta test` and `theta new`, where they need no Pi."""

from contextlib import nullcontext
from pathlib import Path
from textwrap import dedent
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest

from harness import ROOT
from harness.model import Reply
from journal.world import World
from theta_bridge.cli.test import recording

PROGRAM = 'let text = read({ path: "a.txt" })?\ntheta_progress({ message: "half" })?\n@`Sum up:\\n${text}`?'


@pytest.fixture
def saved(runs, theta):
    runs.write(PROGRAM)
    runs.start(World())
    assert theta("test", "--save", runs.path.stem[:6]).status == 0
    return Path("main.test.yaml")


def by_hand(text):
    Path("main.test.yaml").write_text("version: 1\n" + dedent(text))


def test_every_example_has_a_recording_that_replays(theta):
    done = theta("test", ROOT / "examples")
    assert done.status == 0, done.out
    for example in (ROOT / "examples").rglob("*.theta"):
        assert f"ok   {example.with_suffix('.test.yaml')}" in done.out


def test_the_starter_passes_and_overwrites_nothing(theta):
    assert theta("new", "sum-up").status == 0
    assert [theta(*command).status for command in (["test"], ["check", "."], ["fmt", "--check", "."])] == [0, 0, 0]
    assert "exists already" in theta("new", "sum-up").err
    assert "cannot be a command" in theta("new", "Sum Up").err


@pytest.mark.parametrize(
    ("old", "new", "shown"),
    [
        ("Sum up", "Shorten", ["line 12 of the test", "main.theta:8:1", "8 | @`Shorten", "- Sum up:", "+ Shorten:"]),
        ("Sum up:", "Sum up:  ", ["- Sum up:\n", "+ Sum up:··\n"]),
        ("${text}`?", '${text}`? + "!"', ["the run ends differently", "result:"]),
        ("@`Sum up:\\n${text}`?", "text", ["1 step unused, from line 12"]),
        ("${text}`?", "${text}`?\n@`more`?", ["the test has no step for this", "+ more"]),
        ('theta_progress({ message: "half" })?', "", ["- theta_progress"]),
        ("mode: subagent", "mode: subagent\nmodel: other", ["model:", "+ other"]),
        ("mode: subagent", "mode: subagent\nparams:\n  n: integer", ["the arguments do not fit"]),
        ("let text", "let let", ["error[theta/parse/"]),
    ],
)
def test_a_change_fails_at_its_line(theta, saved, old, new, shown):
    Path("main.theta").write_text(Path("main.theta").read_text().replace(old, new))
    done = theta("test")
    assert done.status == 1 and all(part in done.out for part in shown), done.out


def test_a_missing_test_a_missing_theta_and_junit(theta, runs, saved):
    runs.write("1", name="other")
    Path("gone.test.yaml").write_text("version: 1\nresult: 1")
    Path("main.evil.test.yaml").write_text('version: 1\nsteps: [{reply: "\\e[2J<&\\0\\uffff"}]\nresult: 1')
    done = theta("test", "--junit", "out/report.xml")
    assert "4 tests: 1 passed, 3 failed." in done.out and "\x1b" not in done.out
    cases = {
        case.get("name"): case.findtext("failure") for case in ElementTree.parse("out/report.xml").iter("testcase")
    }
    assert cases["main.test.yaml"] is None and "<&" in cases["main.evil.test.yaml"]
    assert "theta test -u other.theta" in cases["other.test.yaml"]
    assert "gone.theta cannot be read" in cases["gone.test.yaml"]


def test_saving_keeps_an_earlier_test_and_refuses_a_changed_theta(theta, runs, saved):
    assert "exists already" in theta("test", "--save", runs.path.stem).err
    runs.write(PROGRAM.replace("Sum", "Add"))
    assert "does not do what it did" in theta("test", "--save", runs.path.stem, "--case", "two").err


def test_a_recording_holds_no_time_and_no_path_of_the_machine(theta, runs, tmp_path):
    lanes = 'let lanes = par for x in [1] { [x][5] }\nlet why = match lanes[0] { Ok(_) => "", Err(e) => to_json(e) }'
    runs.write(
        f'{lanes}\nlet here = bash({{ command: "pwd" }})?\nread({{ path: here + "/" + now().toString() }})? + why'
    )
    runs.start(World(pwd={"value": str(tmp_path)}, **{f"{tmp_path}/1800000000000": {"value": f"in {Path.home()}/x."}}))
    assert theta("test", "--save", runs.path.stem).status == 0
    text = Path("main.test.yaml").read_text()
    assert "path: /<project>/946684800000" in text and "in /<home>/x." in text and "/<thetas>/main.theta" in text
    assert str(tmp_path) not in text and "1800000000000" not in text


def test_the_real_time_stays_where_it_decides_the_way(theta, runs):
    runs.write("if now() > 1700000000000 { @`late`? } else { @`early`? }")
    runs.start(World())
    assert theta("test", "--save", runs.path.stem).status == 0
    assert "query: late" in Path("main.test.yaml").read_text()


@pytest.mark.parametrize("form", [lambda t: t.replace("\n", "\r\n"), lambda t: f"\ufeff{t}", lambda t: f"---\n{t}\n\n"])
def test_files_as_editors_save_them(theta, saved, form):
    for path in (saved, Path("main.theta")):
        path.write_bytes((form(path.read_text()) if path == saved else path.read_text().replace("\n", "\r\n")).encode())
    assert theta("test").status == 0


@pytest.mark.parametrize(
    ("body", "test"),
    [
        (PROGRAM, "steps: [{tool: read, value: x}, {query: Sum up, reply: no}]\nresult: no"),
        (PROGRAM, "steps: [{tool: read, error: gone}]\nerror: {kind: code_tool, message: gone}"),
        ("@`a`?", "steps: [{error: 429 slow down}]\nerror: {kind: transport, http_status: 429, retryable: true}"),
        ("@`a`?", "steps: [{ending: refused, limit: cost}]\nerror: {kind: budget_exhausted}"),
        ("@<integer>`a`?", "steps: [{answer: many}, {query: did not match, answer: 3}]\nresult: 3"),
        ("let r = @`a` with { timeout: 5 }\nr?", "steps: [{expired: true}]\nerror: {kind: timeout}"),
        ("let r = @`a` with { timeout: 5 }\nr?", "steps: [{reply: b}]\nresult: b"),
        ('exec({ command: "x" })?.code', "steps: [{tool: exec, value: {code: 2}}]\nresult: 2"),
        ('ask_human({ question: "x" })?', "steps: [{tool: ask_human, unfinished: true}]\nunfinished: true"),
        ("let start = now()\nsleep(3600000)\nnow() - start", "result: 3601000"),
        ("@<boolean>`a`?", "steps: [{answer: TRUE}]\nresult: True"),
        ("[1][2]", "panic: out of bounds"),
    ],
)
def test_a_test_by_hand_gives_only_what_matters(theta, runs, body, test):
    runs.write(body, "tools: read, exec, ask_human, theta_progress")
    by_hand(test)
    assert (done := theta("test")).status == 0, done.out


@pytest.mark.parametrize(
    ("test", "message"),
    [
        ("steps:\n  - replay: a\nresult: a", "main.test.yaml:3: `replay` is not known here"),
        ("steps:\n  - reply: 1\nresult: a", ":3: `reply` must be text; put it in quotes"),
        ("steps:\n  - reply: a", "says how the run ends"),
        ("steps:\n\t- reply: a", ":3: this is not YAML"),
        ("result: &a [1]\nsteps: *b", ":3: no `&b` ends before this `*`"),
        ("steps: [{answer: 1}]\nresult: a", "takes a `reply` and not an `answer`"),
        ("steps: [{query: other, reply: a}]\nresult: a", "- other"),
        ("steps: [{reply: a}, {tool: ask_human, value: maybe}]\nresult: a", "`value` must be `1` or `2`"),
        ("steps: [{reply: a}, {tool: ask_human, value: '1'}]\nresult: 1", '+ "1"'),
    ],
)
def test_a_mistake_in_a_test_is_named(theta, runs, test, message):
    runs.write('@`a`?\nask_human({ question: "n", choices: ["1", "2"] })?')
    by_hand(test)
    done = theta("test")
    assert done.status == 1 and message in done.out, done.out


def test_recording_and_running_say_that_they_need_pi(theta, saved):
    before = saved.read_bytes()
    assert "`pi` is not on the PATH" in theta("test", "-u").out
    assert "`pi` is not on the PATH" in theta("run", "main.theta").err
    assert saved.read_bytes() == before


TOKEN, KEY = "ghp_" + "madeUp0123" * 3 + "abcdef", "made-up-words"


@pytest.mark.parametrize(
    "body",
    [
        'let log = bash({ command: "deploy" })?\n@`Why? ${log} ${key}`?\nlog',
        'bash({ command: "deploy" })?.length',
        f'bash({{ command: "login {TOKEN}" }})?\n"with {KEY}"',
    ],
    ids=["passed on", "measured", "in the source"],
)
def test_a_recording_holds_no_secret_and_passes_without_it(theta, runs, body):
    Path(".env").write_text(f"SHOP_SECRET={KEY}\n")
    runs.write(body, "params:\n  key: string")
    runs.start(World(deploy={"value": f"+ curl {TOKEN} {KEY}"}), key=KEY)
    assert (done := theta("test", "--save", runs.path.stem)).status == 0, done.out
    text = Path("main.test.yaml").read_text()
    assert ("madeUp" in text, KEY in text, "key: MASKED_SHOP_SECRET" in text) == (False, False, True)
    assert KEY in runs.path.read_text()
    Path(".env").unlink()
    assert theta("test").status == 0


def test_a_recording_holds_no_labelled_secret_and_passes(theta, runs):
    runs.write(
        'let db = from_yaml<{ password: string }>(bash({ command: "config" })?)?\n'
        '@`Try ${db.password}, or password = "some other words"`?'
    )
    runs.start(World(config={"value": "password: MadeUpPw992\n"}))
    assert (done := theta("test", "--save", runs.path.stem)).status == 0, done.out
    text = Path("main.test.yaml").read_text()
    assert ("MadeUp" in text, "other words" in text, "Try MASKED_PASSWORD," in text) == (False, False, True)
    assert theta("test").status == 0


def test_a_secret_that_was_set_only_for_the_run_is_masked(theta, runs, monkeypatch, tmp_path):
    monkeypatch.setenv("SHOP_SECRET", "made-up wörds")
    runs.write('bash({ command: "deploy" })?')
    runs.start(World(deploy={"value": "with made-up wörds."}))
    runs.store.retire(runs.path)
    monkeypatch.delenv("SHOP_SECRET")
    assert theta("test", "--save", runs.path.stem).status == 0
    for export in (Path("main.test.yaml").read_text(), theta("trace", "--format", "json").out):
        assert ("made-up" in export, "with MASKED_SHOP_SECRET." in export) == (False, True)
    (notes,) = (tmp_path / "theta-secrets").iterdir()
    assert "made-up" not in notes.read_text()


def test_accepting_keeps_the_version_and_masks_new_prompts(theta, runs, saved):
    saved.write_text(saved.read_text().replace("version: 2", "version: 1"))
    runs.write(PROGRAM.replace("Sum up", f"With {TOKEN} sum up"))
    assert theta("test", "--accept").status == 0
    assert saved.read_text().startswith("version: 1") and "With MASKED_GITHUB_TOKEN sum up" in saved.read_text()


def test_a_run_that_turns_on_a_secret_is_not_recorded(theta, runs):
    runs.write('if bash({ command: "token" })?.startsWith("ghp_") { @`one`? } else { @`other`? }')
    runs.start(World(token={"value": TOKEN}))
    assert "another way with `MASKED_GITHUB_TOKEN`" in theta("test", "--save", runs.path.stem).err
    assert not Path("main.test.yaml").exists()


@pytest.mark.parametrize(
    ("trouble", "said"), [("outage", "the model gave no reply"), ("file", "The earlier run succeeded")]
)
def test_a_good_recording_is_not_replaced_by_one_with_a_failed_lane(theta, project, engine, monkeypatch, trouble, said):
    monkeypatch.setattr(recording, "started_pi", lambda flags: nullcontext(SimpleNamespace(run=engine.take)))
    monkeypatch.chdir(project.dir)
    body = 'subagent fn ask(): string { @`${read({ path: "a" })?}` }\nlet lanes = par for _ in [1] { ask()? }\n"done"'
    engine.write(body, "tools: read")
    project.write("a", "hello")
    engine.model.on("hello", "fine", Reply("down", status=500))
    assert theta("test", "-u").status == 0
    good = Path("job.test.yaml").read_text()
    if trouble == "file":
        Path("a").unlink()
    done = theta("test", "-u")
    assert (done.status, said in done.out, Path("job.test.yaml").read_text()) == (1, True, good), done.out
