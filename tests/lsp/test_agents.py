"""Agents, races, task graphs and the sandbox's setting."""

import pytest

from lsp.editing import PROMPT, header
from theta_interp.check.builtins import AGENT_OPTIONS, SANDBOX_KEYS

ABOVE = (
    header("tools: read")
    + """schema Task { id: string, needs: array<string> }
subagent fn work(): string { @`Work`? }
let tasks = from_json<array<Task>>("[]")?
let dev = agent { tools: [read], cwd: "src" }
"""
)
PROGRAM = (
    ABOVE
    + """let task = dev@<Task>`Plan`?
let best = race for model in ["fast", "smart"] { dev.fork({ model })@`Try ${task.id}`? }?
par for each in tasks max 2 key each.id after each.needs { work() with { sandbox: { network: false } }? + best }
"""
)


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("let critic = agent { ‸", AGENT_OPTIONS),
        ("agent { tools: [read], ‸, cwd: 'a' }", [key for key in AGENT_OPTIONS if key not in ("tools", "cwd")]),
        ("let critic = agent {\n  cwd: 'a'\n  ‸\n}", [key for key in AGENT_OPTIONS if key != "cwd"]),
        ("let critic = agent { context: ‸", ["true", "false"]),
        ("dev.‸", ["fork"]),
        ("dev.fork({ ‸", ["cwd", "model", "thinking", "timeout"]),
        ("work() with { sandbox: { ‸", SANDBOX_KEYS),
        ("let critic = agent { sandbox: { ‸", SANDBOX_KEYS),
        ("subagent fn f(): string with { sandbox: ‸", ["true", "false"]),
        ("subagent fn f(): string with { sandbox: { ‸", SANDBOX_KEYS),
        ("subagent fn f(): string with { sandbox: { network: ‸", ["true", "false"]),
    ],
)
def test_all_that_is_offered(editor, typed, offered):
    assert sorted(editor.show(ABOVE + typed).completions()) == sorted(offered)


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("let a = ‸", {"agent", "race for"}),
        ("fn ask(who: ‸", {"Agent"}),
        ("let critic = agent { tools: [‸", {"grep"}),
        ("let critic = agent { cwd: ‸", {"tasks"}),
        ("dev@<‸", {"Task"}),
        ("dev@`about ${tasks[0].‸", {"needs"}),
        ("dev@<Task>`Plan`?.‸", {"needs"}),
        ("dev@`Plan` with { ‸", {"images"}),
        ("race for task in tasks { task.‸", {"needs"}),
        ("race for task in tasks { task }?.‸", {"needs"}),
        ("par for task in tasks k‸", {"key"}),
        ("par for task in tasks key task.‸", {"id"}),
        ("par for task in tasks max 2 key task.id a‸", {"after"}),
        ("par for task in tasks key task.id after task.‸", {"needs"}),
    ],
)
def test_some_of_what_is_offered(editor, typed, offered):
    assert offered <= set(editor.show(ABOVE + typed).completions())


def test_the_sandbox_in_frontmatter(editor):
    assert list(editor.show(header("sandbox: ‸")).completions()) == ["true", "false"]
    assert list(editor.show(header("sandbox:", "  ‸")).completions()) == list(SANDBOX_KEYS)


def test_colours_hovers_and_renaming(editor):
    assert editor.show(PROGRAM).codes() == []
    keywords = {text for text, kind, *_ in editor.colours() if kind == "keyword"}
    assert {"agent", "race", "key", "after", "@"} <= keywords
    assert "let dev«: Agent» = agent" in editor.hinted()
    assert "let dev: Agent" in editor.point("d‸ev@<").hover()
    assert '"needs"' in editor.point("dev@<Task>`Pl‸an").hover()
    assert "may call" in editor.point("{ to‸ols: [read]").hover()
    assert editor.point("d‸ev@<").rename("coder")["main.theta"] == PROGRAM.replace("dev", "coder")
    assert editor.point("key ea‸ch").rename("one")["main.theta"] == PROGRAM.replace("each", "one")


def test_a_lane_is_offered_a_fork(editor):
    editor.show(PROMPT + "let dev = agent {}\npar for n in [1] { d‸ev@`${n}`? }")
    assert "dev.fork()@" in editor.fixes()["Ask a fork"]


def test_typed_from_start_to_end(editor):
    for end in range(len(ABOVE) - 45, len(PROGRAM), 3):
        editor.show(PROGRAM[:end]).completions()
    assert editor.show(PROGRAM).formatted().count("\n") == PROGRAM.count("\n") + 2


def test_a_constant_is_one_name_inside_and_outside_functions(editor):
    text = (
        PROMPT
        + "fn early(): integer { most }\nlet most = 3\nlet twice = most * 2\nfn late(): integer { twice + most }\nmost"
    )
    assert editor.show(text).codes() == []
    for place in ("{ mo‸st }", "let mo‸st", "= mo‸st", "+ mo‸st"):
        assert editor.show(text).point(place).rename("limit")["main.theta"] == text.replace("most", "limit")
    assert editor.show(text).point("{ tw‸ice").definition() == "main.theta: let «twice» = most * 2"
    assert {"most", "twice", "log", "from_csv"} <= set(editor.show(text + "\nfn f() { ‸").completions())


@pytest.mark.parametrize("reader", ["from_csv", "from_xml", "from_yaml", "from_toml"])
def test_a_reader_takes_a_type(editor, reader):
    assert "Task" in editor.show(f"{ABOVE}{reader}<array<‸").completions()
    assert "needs" in editor.show(f'{ABOVE}{reader}<array<Task>>("")?[0].‸').completions()
    assert f'{reader}<array<Task>>("")?\n' in editor.show(f'{ABOVE}{reader}<array< Task >>( "" )?').formatted()
    assert "text" in editor.point(f"{reader}‸").hover()
