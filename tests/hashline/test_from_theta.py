"""Theta's code keeps Pi's plain tools, and its subagents' models get hashline."""

from harness.model import call


def test_code_is_plain_and_a_subagent_edits_by_anchor_in_its_own_directory(project):
    here, there = project.write("a.txt", "before"), project.write("sub/a.txt", "hello")
    project.write(
        ".pi/theta/worker.theta",
        """
        ---
        mode: subagent
        tools: read, grep, edit
        ---
        @`work`?
        """,
    )
    project.write(
        ".pi/theta/main.theta",
        """
        ---
        mode: prompt
        tools: read, grep, edit, ./worker.theta
        ---
        edit({ path: "a.txt", edits: [{ oldText: "before", newText: "after" }] })?
        let text = read({ path: "a.txt" })?
        let found = grep({ pattern: "after", path: "a.txt" })?
        worker() with { cwd: "sub" }?
        @`saw ${text} and ${found}`?
        """,
    )
    edit = call("edit", path="a.txt", hash="LPJNul-w", edits=[{"from": "1#avr", "to": "1#avr", "content": "bye"}])
    project.model.on("^work", call("read", path="a.txt"), call("grep", pattern="hel"), edit, "worked")
    done = project.print("/main", "--approve", "--hashline")
    assert (done.returncode, project.model.prompts) == (0, ["work", "saw after and a.txt:1: after"]), done.stderr
    assert project.model.requests[2].tool_results == [
        f"@file a.txt#LPJNul-w\n{mark}1#avr|hello" for mark in ("", ">> ")
    ]
    assert (here.read_text(), there.read_text()) == ("after", "bye")
