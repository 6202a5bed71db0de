"""The pages as people meet them: on a phone, a tablet and a laptop, and by keyboard."""

import subprocess

from harness.model import Reply, call

WIDTHS = (360, 390, 820, 1280)
EVIL = "</script><img src=x onerror=\"document.title='owned'\"><!--<script> $data"
REVIEW = """
subagent fn review(file: string): string { @`Review ${file}` }
let found = par for file in range(0, 40).map(n => `src/modules/payments/handler_${n}.py`) { review(file)? }
found.oks().length
"""


def is_in_sight(browser, selector):
    """Whether all of it is on the screen, with nothing over it."""
    return browser.value(f"""(() => {{
        const box = $({selector!r}).getBoundingClientRect();
        const onTop = document.elementFromPoint(box.x + box.width / 2, box.top + 2);
        const fits = box.top >= 0 && box.left >= 0 && box.bottom <= innerHeight + 1 && box.right <= innerWidth;
        return fits && (onTop.contains($({selector!r})) || $({selector!r}).contains(onTop));
    }})()""")


def is_too_wide(browser):
    return browser.value("document.documentElement.scrollWidth > innerWidth")


def chosen(browser):
    return browser.texts(".row:has([aria-current]) .place")[0]


def test_the_page_of_a_run(project, engine, trace, browser):
    engine.write(REVIEW, "tools: bash")
    engine.model.on(r"handler_(7|31)\.", Reply("overloaded", status=503))
    engine.model.on(r"handler_3\.", call("bash", command="seq 1 300"), Reply(EVIL, tokens=900))
    engine.run()
    trace("--html", "run.html")
    page = project.dir / "run.html"

    for width in WIDTHS:
        browser.open(page, width=width)
        assert browser.texts(".verdict.failed") == ["✗ finished, 2 of 40 lanes failed"]
        failures = browser.texts(".summary li")
        assert len(failures) == 2 and "handler_7.py" in failures[0] and "503 overloaded" in failures[0]
        assert is_in_sight(browser, ".summary li:last-child") and not is_too_wide(browser)
        assert browser.value("$$('.name b').every((name) => name.offsetWidth <= name.parentElement.offsetWidth)")
        browser.click(".summary li:last-child a")
        assert chosen(browser) == "1/31" and is_in_sight(browser, ".details h2")
        assert "503 overloaded" in browser.texts(".row [aria-current]")[0]
        browser.click(".row a[href='#1/3']")
        browser.click(".row a[href='#1/39']")
        browser.back()
        assert chosen(browser) == "1/3" and is_in_sight(browser, ".row:has([aria-current])")

    assert "Result of bash · 300 lines" in browser.texts("details:not([open]) > summary")
    assert EVIL in browser.texts(".details pre") and is_in_sight(browser, ".details details:has(+ details > ol) pre")
    assert browser.value("[document.images.length, document.title.startsWith('/job')]") == [0, True]

    for query, places in [
        ("search=bash", ["1/3"]),
        ("search=1/7", ["1/7"]),
        ("search=transport", ["1/7", "1/31"]),
        ("search=<IMG&failed=on", None),
    ]:
        browser.open(page, f"#?{query}")
        assert browser.texts(".place") == (["", "1", *places] if places else [])
    browser.open(page, "#?order=cost")
    assert browser.texts(".place")[2] == "1/3"

    browser.open(page)
    browser.click("[type=search]")
    browser.press("overloaded", "Enter")
    assert chosen(browser) == "1/7"
    browser.press("Down")
    assert (chosen(browser), browser.texts("mark")[0]) == ("1/31", "overloaded")
    browser.press("Left", "Left")
    assert browser.texts(".place") == ["", "1"]
    browser.press("Right", "End", "Tab")
    assert (chosen(browser), browser.value("document.activeElement.className")) == ("1/31", "details")


def test_the_report_and_open_questions_come_first(project, engine, trace, browser):
    body = """
        let dev = agent {}
        dev@`study`?
        log(7)
        dev.fork()@`go on`?
        par for task in ["Add export", "Break the build"] {
          let tree = worktree({ check: "test ! -e broken || { echo FAILED test_a; false; }" })?
          agent {}@`${task}`?
          exec({ command: ["touch", task == "Add export" ? "export" : "broken"], cwd: tree.path })?
          merge({ tree: tree.path, message: task })?
        }
        ask_human({ question: "Publish it?" })?
    """
    engine.write(body, "tools: exec, worktree, merge, ask_human")
    start = (
        "git init -qb main; git config user.name a; git config user.email a@example.com; git add -A; git commit -qm a"
    )
    subprocess.run(start, shell=True, cwd=project.dir, check=True)
    run = engine.run()
    trace("--html", "run.html")
    browser.open(project.dir / "run.html", width=360)
    assert browser.texts(".summary h2") == ["1 of 2 tasks landed on main; 1 check failed.", "Waits for an answer"]
    failed, _, question = browser.texts(".summary li")
    assert "Break the buildcheck failed: FAILED test_a" in failed and not is_too_wide(browser)
    assert f"Publish it?theta answer {run.id} 6 ANSWER" in question

    browser.click(".row a")
    assert "job.theta:8: 7" in browser.texts(".details pre")

    browser.open(project.dir / "run.html", "#3")
    assert browser.texts(".details h3") == ["Query 1 (2), before the fork", "Query 2 (4)"]


def test_the_page_of_an_eval(project, engine, evaluate, browser):
    engine.write("@`${question}`?", "params:\n  question: string")
    judge = '{ score: output == expected ? 1 : 0.25, reason: "so it said" }'
    engine.write(judge, "params:\n  output: string\n  expected: string", "judge")
    project.write("cases.csv", "question,expected\nCapital of France?,Paris\n")
    engine.model.on("", lambda request: "Paris" if request.body["model"] == "first" else EVIL)
    models = ("--model", "scripted/first", "--model", "scripted/second")
    evaluate("job.theta", "cases.csv", *models, "--judge", "judge.theta", "--html", "eval.html")

    def is_open():
        return browser.value("$('dialog').open")

    for width in WIDTHS:
        browser.open(project.dir / "eval.html", width=width)
        assert browser.value("[$$('circle').length, document.images.length]") == [2, 0] and not is_too_wide(browser)
        browser.click("#cases td:last-child a")
        browser.wait_for("$('dialog').open")
        assert browser.texts("#run") == ["Score 0.25 · scripted/second · line 2"]
        assert browser.texts(".scoring p") == ["Model: scripted/second"]
        assert browser.texts(".scoring pre")[1:] == ["Paris", EVIL, "so it said"]
        assert is_in_sight(browser, "#run") and is_in_sight(browser, "dialog > form button")
        browser.click(".row a[href$=':1']")
        assert browser.texts(".details pre")[-1] == EVIL
        browser.press("Escape")
        browser.wait_for("!location.hash")  # the page goes back by itself, a moment later
        assert not is_open() and browser.value("document.activeElement.className") == "run"

    browser.press("Enter")
    browser.wait_for("$('dialog').open")
    browser.click(".row a[href$=':1']")
    browser.back()
    assert not is_open()
    browser.back()
    assert browser.value("location.href") == "about:blank"
