"""Pi's real terminal UI."""

import re

from harness.model import Reply, call, slowly
from theta_bridge.orders import give
from theta_interp.journal.store import Store


def test_the_card_stays_readable_and_escape_stops_the_run(project, theta):
    project.model.on("item 0$", call("bash", command="sleep 300 # \x1b[2J" + "x" * 200))
    project.model.on("item", slowly(60, "late"))
    body = """
        subagent fn work(n: integer) { @`item ${n}` }
        @`warm up`?
        theta_progress({ message: "sorting", scope: "stage", done: 1, total: 4 })?
        par for n in range(0, 64) { work(n) }
    """
    theta("wide", body, "subagent", tools="bash, theta_progress")
    pi = project.terminal(columns=80, rows=24)
    pi.enter("/wide")
    screen = pi.wait_for(r"(?s)64 running.*bash sleep 300")
    assert re.search(r"θ /wide  \d+s · 2 requests · 40 tokens · \$0.04", screen)
    assert "wide.theta:8  par for n in range(0, 64)" in screen
    assert re.search(r"█{3}░{9} 1/4  stage: sorting", screen)
    assert re.search(r"0/64  64 running\n(?s:.*)▸ work\(0\) +\d+s  bash sleep", screen)
    assert "and 58 more" in screen

    pi.enter("/wide")
    screen = pi.wait_for(r"(?s)θ /wide.*64 running.*θ /wide.*64 running.*and 6\d more")
    assert screen[screen.index("θ /wide") : screen.rindex(" more")].count("\n") == 10

    pi.enter("/theta-status min")
    pi.wait_until_gone("64 running")
    assert "θ /wide" in pi.screen()
    pi.press("Escape")
    pi.wait_for("theta /wide cancelled")
    pi.wait_until_gone("θ /wide")


def test_escape_stops_an_endless_loop_and_a_turn(project, theta):
    project.model.on("hangs", slowly(60, "late"))
    theta("spin", "while true { let _ = 1 }")
    theta("asks", "while true { let _ = @`hangs` }")
    project.model.on("limited", Reply("Too many requests", status=429))
    theta("waits", "@`limited`?", "subagent", patience=600)
    pi = project.terminal()
    waiting = r"θ /waits.*\n  waiting out scripted/first's rate limit until \d\d:\d\d"
    for name, sign in (("spin", "θ /spin"), ("asks", "hangs\n"), ("waits", waiting)):
        pi.enter(f"/{name}")
        pi.wait_for(sign)
        pi.press("Escape")
        pi.wait_for(f"theta /{name} cancelled")
    assert project.model.prompts.count("hangs") <= 1


def test_completion_and_the_final_value(project, theta):
    settings = {"description": "Sorts things", "argument-hint": "<order>", "params": "{ order: Order, dry: boolean }"}
    theta("sort", 'enum Order { Rising = "rising", Falling = "falling" }\n[to_json(order), "\\u{1b}[2J"]', **settings)
    pi = project.terminal()
    pi.type("/sor")
    pi.wait_for("<order> — Sorts things")
    pi.type("t d")
    pi.wait_for(r"dry= +boolean")
    pi.type("ry=true order=f")
    pi.wait_for("falling")
    pi.press("Tab")
    pi.wait_for("/sort dry=true order=falling")
    pi.press("Enter")
    assert r'["\"falling\"","\u001b[2J"]' in pi.wait_for("theta /sort finished")

    theta("theta-runs", "1")
    theta("later", "1", description="Made meanwhile")
    theta("broken", "let x = (")
    pi.wait_for("broken.theta:4:")
    pi.type("/late")
    pi.wait_for("Made meanwhile")
    pi.press("C-u")
    pi.enter("/theta-runs")
    pi.wait_for("theta /theta-runs finished")


def test_a_change_that_leaves_the_commands_alone_leaves_the_completions_open(project, theta):
    theta("sort", "dry", params="{ dry: boolean }")
    theta("other", "1")
    pi = project.terminal()
    pi.type("/sort d")
    pi.wait_for(r"dry= +boolean")
    theta("other", "let x = (")
    pi.wait_for("other.theta:4:")
    pi.press("Tab")
    pi.wait_for("/sort dry=")


def test_a_question_rings_and_its_dialog_closes_when_it_is_answered_from_elsewhere(project, theta):
    theta("asks", 'ask_human({ question: "Ship it?" })? + "!"', "subagent", tools="ask_human")
    pi = project.terminal()
    assert not pi.has_rung
    pi.enter("/asks")
    pi.wait_for(r"(?s)1 open question in /theta-runs: Ship it.*asks asks: Ship it")
    assert pi.has_rung
    (journal,) = Store.of(project.agent_dir).all()
    give(journal, "answer", "1", "Yes")
    pi.wait_for("Yes!")
    pi.wait_until_gone("Ship it")
