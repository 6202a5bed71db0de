"""The tools in a written test, and the example as a start for one's own theta."""

import pytest

WRITTEN = """
    version: 1
    steps:
      - tool: worktree
        value: { path: /tree }
      - tool: merge
        arguments: { tree: /tree }
        value: { status: conflict, files: [a] }
    result: conflict a
"""


def test_a_written_test_needs_no_repository(project):
    body = 'let it = merge({ tree: worktree({})?.path, message: "m" })?\n`${it.status} ${it.files[0]}`'
    project.write("land.theta", f"---\nmode: subagent\ntools: worktree, merge\n---\n{body}")
    project.write("land.test.yaml", WRITTEN)
    done = project.cli("test", "land.theta")
    assert (done.returncode, "1 passed" in done.stdout) == (0, True), done.stdout


def test_copies_of_the_examples_pass_their_tests(project):
    for example in ("fix-failures", "ralph", "team"):
        assert project.cli("new", f"my-{example}", "--from", example).returncode == 0
    done = project.cli("test")
    assert (done.returncode, "my-team.rework.test.yaml" in done.stdout) == (0, True), done.stdout


@pytest.mark.parametrize(
    ("name", "example", "reason"),
    [("mine", "../README", "there is no example"), ("ralph-worker", "ralph", "choose another name")],
)
def test_a_copy_that_cannot_be_made(project, name, example, reason):
    assert reason in project.cli("new", name, "--from", example).stderr
    assert not (project.dir / ".pi").exists()
