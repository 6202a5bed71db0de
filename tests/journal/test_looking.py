"""`theta runs` and `theta trace`."""

import json
import re
import time
from functools import partial
from html import escape

import pytest

from harness.browser import find_browser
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
    assert f"Run {run_id}: waiting" in out and "3 requests · 1,507 tokens · $0.25" in out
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


def test_the_page_in_a_browser(theta, run_id, tmp_path):
    browser = find_browser()
    if not browser:
        pytest.skip("there is neither chromium nor geckodriver on the PATH")
    assert theta("trace", "--html", "run.html").status == 0
    dom = browser.render(f"{(tmp_path / 'run.html').as_uri()}#1/1/1/1", tmp_path)
    drawn = dom[: dom.index('<script type="application/json"')]
    assert f"<title>/main · run {run_id}</title>" in drawn and "<img" not in drawn
    assert f"<h3>Prompt</h3><pre>look at b</pre><h3>Reply</h3><pre>{escape(EVIL, quote=False)}</pre>" in drawn
    assert '<li aria-current="true">subagent fn look(' in drawn
    assert len(re.findall(r'class="bar turn done" style="margin-left: [\d.]+%; width: [\d.]+%', drawn)) == 2

    dom = browser.render(f"{(tmp_path / 'run.html').as_uri()}#2?search=<IMG&failed=on", tmp_path)
    drawn = dom[: dom.index('<script type="application/json"')]
    assert re.findall(r'<span class="place">(.*?)<', drawn) == ["", "2"]
    assert "1 of 6" in drawn and "<mark>&lt;img</mark>" in drawn
