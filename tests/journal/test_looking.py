"""`theta runs` and `theta trace`."""

import json
import re
import time
from functools import partial

import pytest

from journal.world import World
from theta_interp.journal.writer import JournalWriter

EVIL = "</script><img src=x onerror=\"document.title='owned'\"><!--<script>\x1b]0;owned\x07 $data"


@pytest.fixture
def run_id(runs):
    runs.write("""
        subagent fn look(x: string): string { @`look at ${x}`? }
        let seen = par for x in ["a", "b"] { look(x)? }
        let _ = bash({ command: "fails" })
        ask_human({ question: seen[1]? })?
    """)
    evil = {"ending": "text", "text": EVIL, "usage": {"requests": 2, "tokens": 1500, "cost": 0.25, "cached": 1200}}
    runs.start(World(**{"look at b": evil, "fails": {"error": EVIL}}))
    return runs.path.stem


def test_runs_are_listed_by_folder_and_a_damaged_one_hides_no_other(theta, runs, run_id, monkeypatch):
    runs.path.with_name("bad.jsonl").write_text("nonsense\n")
    runs.write("1", name="main")
    runs.start(World())
    done = theta("runs")
    assert re.search(rf"{runs.path.stem} +finished +main.*\n{run_id} +waiting +main", done.out)
    assert "bad.jsonl is damaged" in done.err
    monkeypatch.chdir(runs.path.parent)
    assert theta("runs", "--format", "json").out == "[]\n"
    assert [each["state"] for each in json.loads(theta("runs", "--all", "--format", "json").out)] == [
        "finished",
        "waiting",
    ]
    assert "there is no run `zz`" in theta("trace", "zz").err


def test_the_tree_has_lines_and_totals_and_text_stays_text(theta, run_id, monkeypatch):
    monkeypatch.setenv("COLUMNS", "120")
    out = theta("trace").out
    assert f"Run {run_id}: waiting" in out and re.search(r"3 requests · 1,?507 tokens · \$0.25", out)
    assert "1,200 tokens cached" in out and "par for  2 done of 2" in out
    row = r"\n1/1 {5}✓ b  look: look at b +main.theta:7 +[\d.]+m?s +1,500 tok  1,200 cached +\$0.25\n2 "
    assert re.search(row, out)
    places = [step["place"] for step in json.loads(theta("trace", "--format", "json").out)["steps"]]
    assert places[5:8] == ["1/1", "1/1/1", "1/1/1/1"]
    assert "✗ bash  fails" in out and "? ask_human" in out
    full = theta("trace", run_id, "--full").out
    assert "Reply:" in full and "onerror" in full and not re.search("[\x1b\x07]", out + full)


def test_the_tree_is_narrowed_to_failures_and_to_a_text(theta, run_id):
    def places(*options):
        return re.findall(r"(?m)^[\d/]+", theta("trace", *options).out)

    assert places("--failed") == ["2"]
    assert places("--search", "ONERROR") == ["1", "1/1", "2", "3"]
    assert places("--search", "onerror", "--failed") == ["2"]
    assert (places("--search", "1/0"), places("--search", "ask_human")) == (["1", "1/0"], ["3"])
    assert "No step matches." in theta("trace", "--search", "nowhere").out


def test_a_run_that_is_under_way_can_be_traced(theta, runs, run_id, monkeypatch):
    monkeypatch.setattr(time, "time", partial(float, time.time() + 600))
    text = runs.path.read_text()
    runs.path.write_text(text[: text.index('"outcome"')])
    with JournalWriter(runs.path):
        trace = json.loads(theta("trace", "--format", "json").out)
    assert trace["state"] == "running" and {step["state"] for step in trace["steps"]} == {"running"}
    assert all(step["seconds"] >= 599 for step in trace["steps"])
    assert theta("trace").out.startswith(f"Run {run_id}: crashed")
