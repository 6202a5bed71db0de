"""/monitors and the status line in Pi's terminal UI, by their keys."""

import json
import re

from harness.model import Reply
from harness.waiting import eventually
from loops.driver import is_alive, pid_in, plant, state_file, stored_loop
from theta_bridge.extensions.loops.frame import fit

YEARLY = {"type": "cron", "schedule": "0 0 1 1 *"}


def frame_of(screen):
    lines = screen.split("\n")
    top, bottom = (next(number for number, line in enumerate(lines) if corner in line) for corner in "╭╰")
    return top, bottom - top + 1, lines[top].index("╭"), lines[top].index("╮") - lines[top].index("╭") + 1


def test_the_overlay(project):
    plant(project, *(stored_loop(number, YEARLY, maxFires=10, fireCount=2) for number in range(1, 25)))
    server = r"""echo $$ > pid; echo '{"progress":{"current":1,"total":2}}'; printf '\033[2J日本語\n'; sleep 300"""
    monitors = [{"command": server, "description": "serve", "timeout": 0}, {"command": "exit 3", "timeout": 0}]
    project.model.on("^go", Reply(calls=[("MonitorCreate", each) for each in monitors]), "all started")
    pi = project.terminal("--session-id", "work", columns=100, rows=44)
    pi.enter("go")
    pi.wait_for("all started")
    pi.wait_for("✓ Monitor #1 started")
    pi.wait_for(r"↻ 24 loops · ▶ 1 monitor \| 50% · 2 lines/min")
    requests = len(project.model.requests)

    pi.enter("/monitors")
    screen = pi.wait_for(r"(?s)1/2 monitors running · 24/24 loops active · live.*╰")
    assert frame_of(screen) == (1, 32, 11, 78)
    for row in ("▶ ● #1 serve · 50% · 2 lines", "✕ #2 exit 3", "● #1 task 1 · cron: 0 0 1 1 * · 2/10 fires"):
        assert row in screen
    assert re.search(r"│ \| \\x1b\[2J日本語 {59} │", screen)
    pi.wait_for(r"2 lines · ([2-9]|\d\d)s")

    moves = ["j #2 exit", "Down #1 task", "NPage #9 task", "k #8 task", "End #24 task", "PPage #16 task", "Up #15 task"]
    for key, row in (move.split(" ", 1) for move in moves):
        pi.press(key)
        pi.wait_for(f"▶ . {row}")
    pi.press("Enter")
    pi.wait_until_gone("DETAILS")
    pi.press("Space")
    pi.wait_for("Prompt: task 15")

    pi.press("p")
    pi.wait_for("▶ ○ #15")
    pi.press("p")
    pi.wait_for("▶ ● #15")
    pi.press("d", "j", "d")
    pi.wait_for("Press d again to delete loop #16")
    pi.press("k", "d", "d")
    pi.wait_for(r"23/23 loops active")
    ids = [loop["id"] for loop in json.loads(state_file(project).read_text())["loops"]]
    assert "15" not in ids and "16" in ids
    plant(project, stored_loop(1, YEARLY, prompt="from elsewhere"))
    pi.press("r")
    pi.wait_for("#1 from elsewhere")

    pid = pid_in(project.dir / "pid")
    pi.press("Home", "s")
    pi.wait_for("Press s again")
    pi.resize(22, 44)
    pi.wait_for(r"╭─{20}╮")
    pi.press("s", "s")
    pi.wait_for("Enlarge")
    assert is_alive(pid)
    pi.resize(100, 44)
    pi.wait_for(r"╭─{76}╮")
    pi.press("s", "s")
    pi.wait_for("▶ ✕ #1 serve")
    eventually(lambda: not is_alive(pid))

    for key in ("q", "Escape", "C-c"):
        pi.press(key)
        pi.wait_until_gone("MONITORS")
        pi.enter("/monitors")
        pi.wait_for("MONITORS")
    assert len(project.model.requests) == requests


def test_the_users_bindings_win(project):
    project.write(project.agent_dir / "keybindings.json", '{"tui.select.down": "q", "tui.select.cancel": "x"}')
    plant(project, stored_loop(1, YEARLY), stored_loop(2, YEARLY))
    pi = project.terminal("--session-id", "work")
    pi.enter("/monitors")
    pi.wait_for("▶ ● #1")
    pi.press("q")
    pi.wait_for("▶ ● #2")
    pi.press("x")
    pi.wait_until_gone("LOOPS")


def test_text_is_cut_by_columns_and_between_whole_characters():
    family = "👨\u200d👩\u200d👧"
    assert fit(family * 2, 4) == family * 2
    assert fit(family * 3, 5) == family * 2 + "…"
    assert fit("e\u0301" * 4, 3) == "e\u0301e\u0301…"
    assert [fit("雪雪雪", width) for width in (0, 1, 4, 6)] == ["", "…", "雪 …", "雪雪雪"]
