"""Theta's code keeps Pi's plain tools, and its subagents' models get hashline."""

import json
import re

from harness.model import call


def run_main(project):
    pi = project.rpc("--approve", "--hashline")
    pi.prompt("/main")
    pi.wait_for_notification("theta /main finished")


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
    run_main(project)
    assert project.model.prompts == ["work", "saw after and a.txt:1: after"]
    assert project.model.requests[2].tool_results == [
        f"@file a.txt#LPJNul-w\n{mark}1#avr|hello" for mark in ("", ">> ")
    ]
    assert (here.read_text(), there.read_text()) == ("after", "bye")


def test_edits_that_a_model_sends_as_a_json_string_are_taken(project):
    path = project.write("a.txt", "one\n")
    project.write(".pi/theta/main.theta", "---\nmode: subagent\ntools: read, edit as change\n---\n@`work`?")

    def edit(request):
        tag, anchor = re.search(r"#(\w+)\s+(1#\w+)", request.tool_results[-1]).groups()
        edits = json.dumps([{"from": anchor, "to": anchor, "content": "two"}])
        return call("change", path="a.txt", hash=tag, edits=edits)

    project.model.on("work", call("read", path="a.txt"), edit, "done")
    run_main(project)
    assert path.read_text() == "two\n"
