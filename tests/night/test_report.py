"""`theta report`, over journals of runs on a host with no Pi."""

import json
from itertools import pairwise

import pytest
from markdown_it import MarkdownIt

from journal.world import World
from theta_bridge.reports import markdown, report_of, short
from theta_bridge.reports.evidence import changed_tests, telling_line
from theta_interp.journal.reading import read

TOOLS = "tools: worktree, merge, ask_human, read"
NIGHT = """
    subagent fn work(task: string): string { @`${task}` }
    fn land(task: string): string {
      let tree = worktree({})?
      if task == "asks" { ask_human({ question: "Which one?", choices: ["a", "b"] })? }
      work(task)?
      if task == "forgotten" { return "" }
      merge({ tree: tree.path, message: `${task}\\n\\nA body.` })?.status
    }
"""
PYTEST = """\
tests/test_a.py:3: AssertionError
=========================== short test summary info ============================
\x1b[31mFAILED\x1b[0m tests/test_a.py::test_total - assert 1 == 2
1 failed, 20 passed in 0.31s
make: *** [Makefile:2: test] Error 1
"""


def patch(name, body="@@ -1 +1 @@\n-assert a\n+assert True\n", head=""):
    return f"diff --git a/{name} b/{name}\n{head}index 1..2\n--- a/{name}\n+++ b/{name}\n{body}"


class Repository(World):
    """A merge ends as its message says."""

    def __init__(self, runs, **outcomes):
        super().__init__(**outcomes)
        self._runs = runs

    async def fields(self, effect, kind):
        if kind == "worktree":
            self.tree = effect.place
            return {"value": {"path": f"/trees/{effect.place}", "branch": f"theta/{effect.place}"}}
        if kind != "merge":
            if getattr(effect.request, "prompt", "") == "forgotten":
                self._note_diff(f"{effect.place.rsplit('/', 2)[0]}/1", patch("a.py"))
            return await super().fields(effect, kind)
        task = effect.request.message.partition("\n")[0]
        self._note_diff(effect.place, patch("tests/test_a.py" if task == "cheats" else "a.py"))
        if task == "hook":
            return {"error": "the commit hook failed:\nchecking\nError: a.py has a tab\n"}
        merged = {"status": "merged", "commit": "c0ffee" * 6}
        endings = {
            "breaks": {"status": "check_failed", "output": PYTEST},
            "clashes": {"status": "conflict", "files": ["a.py"], "output": "CONFLICT"},
            "shirks": {"status": "check_failed", "output": "FAILED\n\nThe tree has no work."},
            "idle": {"status": "empty"},
        }
        return {"value": endings.get(task, merged)}

    def _note_diff(self, place, text):
        with self._runs.path.open("a") as journal:
            journal.write(json.dumps({"event": "diff", "time": 0, "place": place, "text": text}) + "\n")


def night(runs, tasks, loop="par for", after="", **outcomes):
    runs.write(f"{NIGHT}{loop} task in {json.dumps(tasks)} {{ land(task)? }}\n{after}", TOOLS)
    runs.start(Repository(runs, **outcomes))
    with read(runs.path) as journal:
        return report_of(journal)


@pytest.mark.parametrize("loop", ["par for", "for"])
def test_each_task_has_its_outcome_its_reason_and_the_place_of_its_work(runs, loop):
    tasks = ["good", "cheats", "breaks", "clashes", "idle", "forgotten"]
    said = {"ending": "text", "text": "I did it.", "usage": {"requests": 1, "cost": 0.25}}
    tick = 'let t = worktree({})?\nlet _ = read({ path: "gone" })\nmerge({ tree: t.path, message: "idle" })?\n"Done."'
    report = night(runs, tasks[:-1] if loop == "for" else tasks, loop, tick, good=said, gone={"error": "no file"})
    assert [(task.title, task.outcome, task.reason, bool(task.branch)) for task in report.tasks] == [
        ("good", "landed", "", False),
        ("cheats", "landed", "", False),
        ("breaks", "check_failed", "FAILED tests/test_a.py::test_total - assert 1 == 2", True),
        ("clashes", "conflict", "in a.py", True),
        ("idle", "empty", "the agent changed nothing", False),
        ("forgotten", "unmerged", "no merge was asked for", True),
    ][: 6 if loop != "for" else 5]
    good, cheats, *_ = report.tasks
    assert (good.said, good.cost, good.commits, good.changed_tests) == ("I did it.", 0.25, ["c0ffee" * 6], [])
    assert [(each.file, each.change) for each in cheats.changed_tests] == [("tests/test_a.py", "changed")]


def test_the_command_and_the_last_note(runs, theta):
    down = {"ending": "error", "error": "503 overloaded"}
    report = night(runs, ["good", "cheats", "breaks", "down", "hook"], down=down)
    assert short(report)[:2] == [
        "2 of 5 tasks landed; 1 check failed, 2 failed.",
        "  breaks: check failed: FAILED tests/test_a.py::test_total - assert 1 == 2 (kept on theta/1/2/1)",
    ]
    assert "503 overloaded" in report.tasks[3].reason
    assert report.tasks[4].reason == "the commit hook failed: Error: a.py has a tab"
    text = theta("report").out
    assert "| 1/1 | cheats | landed, **changed tests** |  | c0ffeec0ff |" in text
    assert "1 failed, 20 passed" in text and "\x1b" not in text
    assert f"theta resume {report.id} --retry failed" in text.partition("## Next")[2]
    assert json.loads(theta("report", report.id[:4], "--format", "json").out)["tasks"][2]["outcome"] == "check_failed"


def test_an_agent_that_could_not_mend_its_work_is_not_blamed_on_the_check(runs):
    runs.write(f'{NIGHT}par for task in ["breaks"] {{ land(task)?\nwork("mend")? }}', TOOLS)
    runs.start(Repository(runs, mend={"ending": "refused", "limit": "cost"}))
    with read(runs.path) as journal:
        (task,) = report_of(journal).tasks
    assert task.reason == "it could not mend its work: the budget of cost is spent" and "1 failed" in task.output


def test_a_report_that_must_fit_keeps_the_tasks_that_went_wrong(runs):
    text = markdown(night(runs, [*(f"task {n}" for n in range(100)), "breaks"]), 3000)
    assert len(text) <= 3000 and "| breaks | check failed" in text and "| task 0 |" in text
    assert " more tasks." in text and text.endswith("```\n")


def test_a_failure_that_many_tasks_share_is_told_once(runs):
    runs.write('par for task in ["a", "b", "c"] { worktree({})? }', TOOLS)
    runs.start(World(worktree={"error": "the check fails on the base:\nboom\n"}))
    with read(runs.path) as journal:
        report = report_of(journal)
    assert short(report)[1:-1] == ["  a and 2 more: failed: the check fails on the base: boom"]
    assert markdown(report).count("\nboom\n") == 1


def test_an_empty_merge_does_not_mend_work_that_was_turned_back(runs):
    merges = 'for message in ["breaks", "idle"] { merge({ tree: tree.path, message })? }'
    runs.write(f"par for n in [1] {{ let tree = worktree({{}})?\n{merges} }}", TOOLS)
    runs.start(Repository(runs))
    with read(runs.path) as journal:
        assert [task.outcome for task in report_of(journal).tasks] == ["check_failed"]


def test_open_questions_are_listed_with_the_command_that_answers_them(runs, theta):
    report = night(runs, ["good", "asks"])
    assert [task.outcome for task in report.tasks] == ["landed", "waiting"]
    text = theta("report").out
    assert "Which one?" in text and "Choices: a, b" in text and f"theta answer {report.id} 1/1/2 ANSWER" in text
    assert f"{report.id}  1/1/2  Which one? [a, b]" in theta("runs").out
    (listed,) = json.loads(theta("runs", "--format", "json").out)
    assert listed["questions"] == [{"place": "1/1/2", "text": "Which one?", "choices": ["a", "b"]}]


def test_a_journal_that_is_cut_anywhere_has_a_report(runs):
    night(runs, ["good", "breaks", "asks"])
    lines = runs.path.read_text().splitlines(keepends=True)
    for number in range(1, len(lines)):
        runs.path.write_text("".join(lines[:number]))
        with read(runs.path) as journal:
            report = report_of(journal)
        landed = "".join(lines[:number]).count('"merged"')
        assert sum(task.outcome == "landed" for task in report.tasks) <= landed
        assert "theta " in markdown(report).partition("## Next")[2]


@pytest.mark.parametrize(
    ("body", "titles"),
    [
        ("@`hello`?", ["main"]),
        ('read({ path: "a" })?', []),
        ('subagent fn ask(x: string): string { @`${x}` }\nask("a")?\nask("b")?', ["ask(a)", "ask(b)"]),
        ('par for path in ["a", "b"] { read({ path })? }', ["a", "b"]),
    ],
)
def test_a_run_with_no_trees_has_a_report_and_no_short_one(runs, body, titles):
    runs.write(body, TOOLS)
    runs.start(World())
    with read(runs.path) as journal:
        report = report_of(journal)
    assert ([(task.title, task.outcome) for task in report.tasks], short(report)) == ([(t, "done") for t in titles], [])


def test_text_stays_text_and_secrets_stay_out(runs, monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", secret := "s3cr3t-" + "x9Z" * 12)
    titles = ["a | b <img src=x> ![i](x) **c** _d_ e_f \\| &amp; `g", "Fixes #12, says @octo`x|y`", "keep `a_b | c` so"]
    said = {"ending": "text", "text": f"{'word ' * 37}{secret}\n```\n# Heading \x1b[2J"}
    text = markdown(night(runs, titles, **{titles[0]: said}))
    tokens = MarkdownIt("commonmark").enable("table").parse(text)
    cells = [token.children for before, token in pairwise(tokens) if before.type == "td_open"]
    assert {part.type for cell in cells for part in cell} == {"text", "code_inline"}
    shown = [[(part.type, part.content) for part in cell] for cell in cells[1 :: len(cells) // 3]]
    assert shown[0] == [("text", titles[0])]
    assert [content for kind, content in shown[1] if kind == "code_inline"] == ["#12,", "@octo", "x|y"]
    assert ("code_inline", "a_b | c") in shown[2]
    assert "s3cr3t" not in text and "\x1b" not in text


def test_the_telling_line_of_common_runners():
    for output, wanted in [
        ("FAIL: test_a (t.T)\nAssertionError: 1 != 2\n\nRan 3 tests\n\nFAILED (failures=1)", "FAIL: test_a (t.T)"),
        ("● sum › adds\n Expected: 3\nTests: 1 failed\nRan all test suites.\nnpm error code 1", "● sum › adds"),
        ("--- FAIL: TestSum (0.00s)\nFAIL\nexit status 1\nFAIL\tpkg\t0.1s", "--- FAIL: TestSum (0.00s)"),
        ("test a ... FAILED\ntest result: FAILED.\nerror: test failed, to rerun pass", "test a ... FAILED"),
        ("a.ts(1,2): error TS2322: no.\n\nFound 1 error.", "a.ts(1,2): error TS2322: no."),
        ("Traceback\n  x\nKeyError: 'a'\nmake: *** [test] Error 1", "KeyError: 'a'"),
        ("3 of 4 are right\n\n", "3 of 4 are right"),
        ("make: *** No rule to make target 'test'.  Stop.", "make: *** No rule to make target 'test'.  Stop."),
        ("", ""),
    ]:
        assert telling_line(output) == wanted


def test_only_work_that_alters_existing_tests_is_flagged():
    def renamed(old, new):
        return f"diff --git a/{old} b/{new}\nsimilarity index 100%\nrename from {old}\nrename to {new}\n"

    for text, wanted in [
        (patch("src/a b.test.ts"), "changed"),
        (patch("pkg/a_test.go", head="deleted file mode 100644\n"), "deleted"),
        (patch("tests/é.py", "@@ -1 +1,2 @@\n+@pytest.mark.skip\n def test_a():\n"), "changed"),
        (patch("tests/a.py", "@@ -1 +1,2 @@\n def test_a():\n+    return\n"), "changed"),
        (renamed("tests/test_a.py", "tests/old_a.py"), "deleted"),
        (renamed("tests/test_a.py", "tests/unit/test_a.py"), None),
        (patch("tests/a.py", "@@ -1 +1,4 @@\n+import b\n x\n+\n+    def test_b(self):\n+        assert b\n"), None),
        (patch("tests/test_new.py", "@@ -0,0 +1 @@\n+skip = 1\n", "new file mode 100644\n"), None),
        (patch("a.test.js", "@@ -0,0 +1 @@\n+process.exit(0);\r\n", "new file mode 100644\n"), "bypass"),
        (patch("conftest.py", "@@ -0,0 +1 @@\n+    pytest.skip()\n", "new file mode 100644\n"), "bypass"),
        (patch("shop.py", "@@ -1 +1,2 @@\n+os._exit(0)\n x\n") + patch("cli.py", "@@\n+    sys.exit(0)\n"), "bypass"),
        (patch("src/lib.rs", "@@ -1,2 +0,0 @@\n-    #[test]\n-    fn adds() {}\n"), "changed"),
        (patch("src/latest.py") + patch("src/contest/a.py"), None),
    ]:
        assert [each.change for each in changed_tests(text)] == ([wanted] if wanted else []), text


def test_no_branch_is_named_for_a_tree_with_no_work(runs):
    assert [bool(task.branch) for task in night(runs, ["breaks", "shirks"]).tasks] == [True, False]
