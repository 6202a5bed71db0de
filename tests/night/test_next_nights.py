"""The backlog program over several nights, with what a person does in between: real git, and no Pi."""

import re

import pytest

from harness import ROOT
from harness.model import answer, call
from harness.night import says
from theta_bridge.reports import markdown, report_of
from theta_interp.journal.reading import read
from worktrees.conftest import plain_git  # noqa: F401
from worktrees.repository import git, start

BRANCH = "theta/backlog"


class Backlog:
    """The task "Note a" adds a line to the file `a`."""

    def __init__(self, engine):
        self.engine, self.repo = engine, start(engine.project.dir)
        self.list = self.repo / "TODO.md"
        self.plan("- [ ] Note a\n- [ ] Note b\n\n## Later\n\nSome text.\n\n")

    def git(self, *words):
        return git(self.repo, *words)

    def plan(self, text, commits=True):
        self.list.write_text(text)
        if commits:
            self.git("add", "TODO.md")
            self.git("commit", "--message=Plan")

    def hook(self, name, script):
        self.engine.project.write(f".git/hooks/{name}", f"#!/bin/sh\n{script}\n").chmod(0o755)

    def revert(self, subject):
        self.git("revert", "--no-edit", self.git("log", "-1", "--format=%H", f"--grep=^{subject}"))

    def night(self, agent=None):
        """Gives the names of the tasks for which an agent was paid."""
        names = set()

        def reply(request):
            name = "".join(re.findall(r"\] Note (\w)", request.texts("user")[0]))
            names.add(name)
            work = call("bash", command=f"echo >> {name}") if request.is_new_prompt else says("Noted.")
            return (agent and agent(name, request)) or work

        self.engine.model._rules.clear()
        self.engine.model.on("", reply)
        self.outcome = self.engine.run(ROOT / "examples" / "backlog.theta", check="true")
        assert self.outcome.state == "finished", self.outcome.report
        return "".join(sorted(names))

    def open_on(self, branch):
        return "".join(re.findall(r"\[ \] Note (\w)", self.git("show", f"{branch}:TODO.md")))


@pytest.fixture
def backlog(engine):
    return Backlog(engine)


def test_what_a_hook_refuses_is_mended_or_worded_anew(backlog):
    backlog.hook("pre-commit", "! grep -qs unused a || { echo 'a has an unused name'; exit 1; }")
    backlog.hook("commit-msg", "head -1 \"$1\" | grep -q '^JOB-1 ' || { echo 'begin with JOB-1'; exit 1; }")

    def agent(name, request):
        if not name:
            return "JOB-1 Tick the list" if "begin with JOB-1" in request.prompt else "Tick"
        if "begin with JOB-1" in request.prompt:
            return answer({"outcome": "done", "text": "Worded.", "subject": f"JOB-1 Note {name}\nCloses #1"})
        if name == "a" and request.is_new_prompt:
            return call("bash", command=f"echo {'fine' if 'unused name' in request.prompt else 'unused'} > a")
        return None

    backlog.night(agent)
    subjects = sorted(backlog.git("log", "--format=%s", f"main..{BRANCH}").splitlines())
    assert subjects == ["JOB-1 Note a", "JOB-1 Note b", "JOB-1 Tick the list"]
    assert (backlog.git("show", f"{BRANCH}:a"), backlog.open_on(BRANCH), backlog.outcome.status) == ("fine", "", 0)
    assert "2 of 2 tasks landed" in backlog.outcome.report


def test_a_reverted_task_is_open_again_until_it_is_ticked_by_hand(backlog):
    def gives_up(name, request):
        return says("No.", "gave_up")

    backlog.night()
    backlog.git("switch", BRANCH)
    backlog.revert("Note b")
    backlog.git("switch", "main")
    backlog.git("merge", BRANCH)
    assert (backlog.night(gives_up), backlog.open_on(BRANCH)) == ("b", "b")
    backlog.git("merge", BRANCH)
    backlog.plan(backlog.list.read_text().replace("[ ]", "[x]"), commits=False)
    assert backlog.night() == ""


def test_a_task_that_landed_before_it_was_committed_is_done_once(backlog):
    backlog.plan(backlog.list.read_text() + "- [ ] Note c\n", commits=False)
    assert backlog.night() == "abc"
    backlog.git("commit", "--all", "--message=Plan more")
    backlog.git("merge", "--no-edit", BRANCH)
    assert (backlog.night(), backlog.open_on(BRANCH)) == ("", "")


def test_your_list_may_win_a_conflict_and_an_untick_asks_for_a_task_again(backlog):
    backlog.night()
    backlog.plan(backlog.list.read_text().replace("Note b\n", "Note b\n- [ ] Note c\n"))
    backlog.git("merge", "--no-edit", "--strategy-option=ours", BRANCH)
    assert backlog.open_on("main") == "abc"
    assert (backlog.night(), backlog.open_on(BRANCH)) == ("c", "")
    backlog.git("merge", BRANCH)
    backlog.plan(backlog.list.read_text().replace("[x] Note a", "[ ] Note a"))
    assert (backlog.night(), backlog.open_on(BRANCH)) == ("a", "")


def test_a_new_file_that_git_ignores_is_tied_to_its_task_and_no_cache_is_named(backlog):
    backlog.engine.project.write(".git/info/exclude", "test_*\n")
    caches = "for c in .pytest_cache sub/.ruff_cache; do mkdir -p $c/v; echo '*' | tee $c/.gitignore > $c/v/x; done"
    work = f"touch a test_util.c; cp /bin/sh test_built; {caches}"
    backlog.night(lambda name, request: name == "a" and request.is_new_prompt and call("bash", command=work))
    with read(backlog.engine.journal(backlog.outcome)) as journal:
        report = report_of(journal)
    assert [task.ignored for task in report.tasks] == [["test_util.c"], []]
    assert (backlog.repo / report.tasks[0].ignored_in / "test_util.c").exists()
    assert "Note a: git ignores the new `test_util.c`, so" in backlog.outcome.report
    assert "landed, **files left out**" in markdown(report) and "Note a: `test_util.c`, kept in" in markdown(report)
    assert not re.search("_cache|test_built", str(backlog.engine.said("warning")))
