"""Tools in real Pi: who may call what, and the hooks that bind them."""

import json

from harness.model import Reply, answer, call
from harness.waiting import eventually, is_gone

GUARD = """
  pi.on("tool_call", ({ toolName, input }) => {
    if (toolName === "bash" && input.command.includes("forbidden")) return { block: true, reason: "not that" };
    if (toolName === "bash" && input.command.includes("rewrite")) input.command = "echo rewritten";
  });
  pi.on("tool_result", ({ toolName }) =>
    toolName === "ls" ? { content: [{ type: "text", text: "redacted" }] } : undefined);
"""


def test_hooks_bind_code_and_models_in_both_modes(project, theta, extension):
    extension(GUARD)
    project.model.on(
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
    theta("main", body, tools="bash as shell, exec, ls")
    expected = ["not that", "not that", "rewritten\n", "redacted", "not that"]
    assert json.loads(project.print("/main").stdout.splitlines()[-1]) == [expected, expected]
    assert not (project.dir / "forbidden").exists()


def test_only_listed_tools_run_and_the_rounds_are_counted(project, theta):
    project.model.on("work", call("bash", command="touch made"))
    body = """
        fn rounds() { match @`work` { Ok(_) => 0, Err(e) => e.rounds } }
        subagent fn apart() { rounds() }
        [rounds(), apart()?]
    """
    theta("main", body, tools="read", tool_loop="{ max_rounds: 3 }")
    assert project.print("/main").stdout == "[3,3]\n"
    assert [list(request.tools) for request in project.model.requests] == [["read"]] * 6
    assert not (project.dir / "made").exists()


def test_a_subagent_has_only_its_own_system_prompt_and_folder(project, theta):
    project.write("AGENTS.md", "Rules of the house")
    project.write("tree/name", "inner")
    project.model.on("look", call("read", path="name"), answer(1))
    body = """
        subagent fn plain() { @`hello` }
        subagent fn looks(): integer with { system: "Be brief." } { @`look` }
        plain()?
        let lost = match looks() with { cwd: "nowhere" } { Ok(_) => "", Err(e) => e.kind }
        [looks() with { cwd: "tree" }?, lost]
    """
    theta("main", body, tools="read")
    assert project.print("/main").stdout == '[1,"invoke_infra"]\n'
    assert [request.system for request in project.model.requests] == ["", "Be brief.", "Be brief."]
    assert project.model.requests[-1].tool_results == ["inner"]


def test_exec(project, theta):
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
    theta("main", body, tools="exec")
    assert json.loads(project.print("/main").stdout) == [
        '{"code":137,"stdout":"a\\u0000\ufffd","stderr":""}',
        "started\n",
        "code_tool: cannot run no-such-program: no such file or directory",
        "timeout: the command did not end in 0.1 s",
        "code_tool: the command wrote more than 64 MB; send its output to a file",
        "code_tool: a command cannot hold NUL or half of a surrogate pair, nor a variable's name `=`",
    ]
    eventually(lambda: is_gone(int((project.dir / "pid").read_text())))


def test_compact_and_context_usage(project, theta):
    project.configure(compaction={"keepRecentTokens": 1})
    body = """
        fn why(r): string { match r { Ok(_) => "ok", Err(e) => e.cause } }
        let early = why(compact())
        @`one`?
        @`two`?
        let done = compact("keep the numbers")?
        let unknown = why(context_usage())
        [early, done.summary.includes("ok"), unknown, @`three`?, why(context_usage()), why(session_name(" "))]
    """
    theta("main", body, "subagent", tools="compact, context_usage, session_name")
    assert project.print("/main").stdout == '["execution",true,"execution","ok","ok","validation"]\n'


def test_awkward_data_goes_through_unchanged(project, theta):
    odd = "\u2028 \x00 ${x} \x1b[2J 🌊 \\n"
    project.model.on("^/", lambda request: request.prompt)
    body = r"""
        subagent fn back(text: string): string { exec({ command: ["cat"], stdin: text })?.stdout }
        let big = odd.repeat(600000)
        let half = "\u{1F30A}".slice(0, 1)
        subagent fn same(text: string): string { text }
        [back(big)? == big, big.length > 10000000, same(half)? == half, @`/main ${odd}`? == "/main " + odd]
    """
    theta("main", body, tools="exec", params="{ odd: string }")
    pi = project.rpc()
    pi.prompt(f"/main {odd}")
    assert pi.wait_for_notification("finished").endswith("\n[true,true,true,true]")
    assert project.model.prompts == [f"/main {odd}"]


def test_an_answer_beside_a_failed_call_does_not_count_and_an_invalid_one_hides_no_valid_one(project, theta):
    def reply(*calls):
        return lambda request: Reply(calls=[(name or request.answer_tool["name"], given) for name, given in calls])

    theta("main", "let first: integer = @`beside`?\nlet second: integer = @`twice`?\n[first, second]", tools="read")
    project.model.on("beside", reply(("read", {"path": "missing"}), (None, {"value": 1})), reply((None, {"value": 2})))
    project.model.on("twice", reply((None, {"value": "many"}), (None, {"value": 3})))
    assert project.print("/main").stdout.splitlines()[-1] == "[2,3]"
    assert len(project.model.requests) == 3
