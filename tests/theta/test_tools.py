"""Tools in real Pi: who may call what, and the hooks that bind them."""

import json

import pytest

from harness.model import Reply, answer, call
from harness.project import Project
from harness.shared import SharedPi
from harness.waiting import eventually, is_gone

GUARD = """
  pi.on("tool_call", ({ toolName, input }) => {
    if (toolName === "bash" && input.command.includes("forbidden")) return { block: true, reason: "not that" };
    if (toolName === "bash" && input.command.includes("rewrite")) input.command = "echo rewritten";
  });
  pi.on("tool_result", ({ toolName }) =>
    toolName === "ls" ? { content: [{ type: "text", text: "redacted" }] } : undefined);
"""


@pytest.fixture(scope="module")
def shared_pi(tmp_path_factory):
    with Project(tmp_path_factory.mktemp("tools")) as project:
        project.extension(GUARD)
        project.write("AGENTS.md", "Rules of the house")
        yield SharedPi(project)


def test_hooks_bind_code_and_models_in_both_modes(shared):
    shared.model.on(
        "try it", lambda r: call("shell", command="touch forbidden") if r.is_new_prompt else r.tool_results[-1]
    )
    body = """
        fn text(r): string { match r { Ok(t) => to_json(t), Err(e) => e.message } }
        fn all() {
          [
            text(shell({ command: "touch forbidden" })),
            text(exec({ command: ["touch", "forbidden"] })),
            exec({ command: ["echo", "rewrite"] })?.stdout,
            ls({})?,
            @`try it`?,
          ]
        }
        subagent fn apart() { all() }
        [all()?, apart()?]
    """
    expected = ["not that", "not that", "rewritten\n", "redacted", "not that"]
    assert json.loads(shared.run(body, tools="bash as shell, exec, ls")) == [expected, expected]
    assert not (shared.project.dir / "forbidden").exists()


def test_only_listed_tools_run_and_the_rounds_are_counted(shared):
    shared.model.on("work", call("bash", command="touch made"))
    body = """
        fn rounds() { match @`work` { Ok(_) => 0, Err(e) => e.rounds } }
        subagent fn apart() { rounds() }
        [rounds(), apart()?]
    """
    assert shared.run(body, tools="read", tool_loop="{ max_rounds: 3 }") == "[3,3]"
    assert [list(request.tools) for request in shared.model.requests] == [["read"]] * 6
    assert not (shared.project.dir / "made").exists()


def test_a_subagent_has_only_its_own_system_prompt_and_folder(shared):
    shared.project.write("tree/name", "inner")
    shared.model.on("look", call("read", path="name"), answer(1))
    body = """
        subagent fn plain() { @`hello` }
        subagent fn looks(): integer with { system: "Be brief." } { @`look` }
        plain()?
        let lost = match looks() with { cwd: "nowhere" } { Ok(_) => "", Err(e) => e.kind }
        [looks() with { cwd: "tree" }?, lost]
    """
    assert shared.run(body, tools="read") == '[1,"invoke_infra"]'
    assert [request.system for request in shared.model.requests] == ["", "Be brief.", "Be brief."]
    assert shared.model.requests[-1].tool_results == ["inner"]


def test_compact_and_context_usage(shared):
    body = """
        fn why(r): string { match r { Ok(_) => "ok", Err(e) => e.cause } }
        let early = why(compact())
        @`one`?
        @`two`?
        let done = compact("keep the numbers")?
        let unknown = why(context_usage())
        [early, done.summary.includes("ok"), unknown, @`three`?, why(context_usage()), why(session_name(" "))]
    """
    said = shared.run(body, "subagent", tools="compact, context_usage, session_name")
    assert said == '["execution",true,"execution","ok","ok","validation"]'


def test_awkward_data_goes_through_unchanged(shared):
    odd = "\u2028 \x00 ${x} \x1b[2J 🌊 \\n"
    shared.model.on("^/", lambda request: request.prompt)
    body = r"""
        subagent fn back(text: string): string { exec({ command: ["cat"], stdin: text })?.stdout }
        let big = (odd + "x".repeat(1000)).repeat(10000)
        let half = "\u{1F30A}".slice(0, 1)
        subagent fn same(text: string): string { text }
        [back(big)? == big, big.length > 10000000, same(half)? == half, @`/main ${odd}`? == "/main " + odd]
    """
    assert shared.run(body, arguments=odd, tools="exec", params="{ odd: string }") == "[true,true,true,true]"
    assert shared.model.prompts == [f"/main {odd}"]


def test_an_answer_beside_a_failed_call_does_not_count_and_an_invalid_one_hides_no_valid_one(shared):
    def reply(*calls):
        return lambda request: Reply(calls=[(name or request.answer_tool["name"], given) for name, given in calls])

    body = "let first: integer = @`beside`?\nlet second: integer = @`twice`?\n[first, second]"
    shared.model.on("beside", reply(("read", {"path": "missing"}), (None, {"value": 1})), reply((None, {"value": 2})))
    shared.model.on("twice", reply((None, {"value": "many"}), (None, {"value": 3})))
    assert shared.run(body, tools="read") == "[2,3]"
    assert len(shared.model.requests) == 3


def test_exec(shared):
    body = r"""
        fn why(r): string { match r { Ok(_) => "ok", Err(e) => e.kind + ": " + e.message } }
        [
          to_json(exec({ command: "printf 'a\\0\\377'; kill -9 $$" })?),
          exec({ command: "sleep 300 & echo $! > pid; echo started" })?.stdout,
          why(exec({ command: ["no-such-program"] })),
          why(exec({ command: "sleep 300", timeout: 0.1 })),
          why(exec({ command: "yes" })),
          why(exec({ command: ["echo", "\u{0}"] })),
        ]
    """
    assert json.loads(shared.run(body, tools="exec")) == [
        '{"code":137,"stdout":"a\\u0000\ufffd","stderr":""}',
        "started\n",
        "code_tool: cannot run no-such-program: no such file or directory",
        "timeout: the command did not end in 0.1 s",
        "code_tool: the command wrote more than 64 MB; send its output to a file",
        "code_tool: a command cannot hold NUL or half of a surrogate pair, nor a variable's name `=`",
    ]
    shared.quit()
    eventually(lambda: is_gone(int((shared.project.dir / "pid").read_text())))
