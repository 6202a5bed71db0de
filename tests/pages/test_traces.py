"""Agents, races and task graphs in a trace, and what its exports leave out."""

import json
import re

from harness.model import Reply, call

PROGRAM = """
schema Task { id: string, needs: array<string> }
let dev = agent { system: "You write code." }
dev@`study`?
let best = race for name in ["bad", "good"] {
  let helper = dev.fork()
  helper@`try ${name}`?
}?
dev@`sum up`?
let tasks: array<Task> = [{ id: "schema", needs: [] }, { id: "api", needs: ["schema"] }]
par for task in tasks max 1 key task.id after task.needs { ask_human({ question: `Do ${task.id}?` })? }
"""


def test_agents_races_and_task_graphs(engine, trace):
    engine.write(PROGRAM.replace('"good"] {', '"good"] max 1 {'), "tools: ask_human")
    engine.model.on("try bad", Reply("broken", status=400))
    engine.run()
    text = re.sub(" +", " ", trace())
    assert "failed" not in text.partition("\n")[0]
    for row in (
        "1 ✓ agent dev asked at 2, 4",
        "2 ✓ query to dev study",
        "3 ✓ race for won by good",
        "3/1/0 - bad lost the race",
        "3/1/1/1 ✓ agent helper, a fork of dev at 1",
        "5/1 ? api waits for schema",
    ):
        assert f"\n{row}" in text

    def prompts(agent):
        return re.findall(r"Prompt:\s+(.*)", trace("--agent", agent))

    assert (prompts("dev"), prompts("3/1/1/1")) == (["study", "sum up"], ["study", "try good"])
    assert "2 agents are called `helper`; give the place of one: 3/1/0/1" in trace("--agent", "helper")


def test_what_failed_has_no_tick(engine, trace):
    engine.write("@`look`?\nlet lanes = par for x in [1] { [x][5] }\n1", "tools: read")
    engine.model.on("look", call("read", path="gone"), "ok")
    engine.run()
    assert all(part in trace() for part in ("! /job", "! par for", "read (failed) gone"))
    assert "Result of read (failed):" in trace("--full")


def test_log_lines_stand_under_their_lane(engine, trace):
    engine.write('for n in range(0, 20) { log(n) }\npar for x in ["a"] { log(`in ${x}`) }')
    engine.run()
    text = trace()
    assert "20 lines of `log`, the last of them:" in text and "log job.theta:5: 19\n" in text
    assert re.search(r"✓ a .*\n +log job.theta:6: \"?in a", text), text
    assert trace("--full").count("log at job.theta:5") == 20


def test_exports_have_no_secret_and_no_colour_code(project, engine, trace, evaluate):
    token, key = "ghp_" + "madeUp0123" * 3 + "abcdef", "madeUp-dotenv-0123456789"
    project.write(".env", f"SHOP_SECRET={key}")
    project.write("log", f"{'.' * 185} {key} \x1b[31m{token}\x1b[0m")  # so that a label ends within the key
    engine.write('let text = read({ path: "log" })?\n@`${text}`?\nlog(text)\ntext', "tools: read")
    engine.run()
    project.write("cases.jsonl", json.dumps({"expected": token}))
    trace("--html", "run.html")
    report = evaluate("job.theta", "cases.jsonl", "--html", "eval.html", "--format", "json").stdout
    pages = [(project.dir / name).read_text() for name in ("run.html", "eval.html")]
    for export in (trace("--format", "json"), report, *pages):
        assert ("madeUp" in export, "MASKED_SHOP_SECRET" in export) == (False, True)
    assert f"{key} {token}\n" in trace("--full")
