"""`theta test --accept`."""

from pathlib import Path

import pytest

from journal.world import World

PROGRAM = """
    schema Verdict {
      /// Whether it is sound.
      sound: boolean,
    }
    subagent fn look(part: string): string { @`Look at ${part}`? }
    let text = read({ path: "a.txt" })?
    let first = @`Sum up:\\n${text}`?
    let second = @`Shorten it`?
    let looks = par for part in ["x", "y"] { look(part)? }
    @<Verdict>`Judge`?.sound
"""


@pytest.fixture
def recording(runs, theta):
    runs.write(PROGRAM, "system: Be brief.")
    runs.start(World(Judge={"ending": "answer", "answer": {"sound": True}}))
    assert theta("test", "--save", runs.path.stem).status == 0
    return Path("main.test.yaml")


def edit(old, new):
    source = Path("main.theta").read_text()
    assert old in source
    Path("main.theta").write_text(source.replace(old, new))


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("Sum up", "Summarise", "1 changed prompt in"),
        ("Look at", "Examine", "2 changed prompts in"),
        ("Be brief", "Be terse", "changed prompts in"),
        ("it is sound", "it holds", "1 changed prompt in"),
    ],
)
def test_new_wording_is_taken_and_nothing_else_changes(theta, recording, old, new, said):
    before = recording.read_text()
    edit(old, new)
    assert theta("test").status == 1
    done = theta("test", "--accept")
    assert done.status == 0 and said in done.out, done.out
    assert recording.read_text() == before.replace(old, new)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("a.txt", "b.txt"),
        ('["x", "y"]', '["y", "x"]'),
        ('["x", "y"]', '["x"]'),
        ("let second = @`Shorten it`?", ""),
        ("@`Shorten it`", "@<string>`Shorten it`"),
        ("sound: boolean", "sound: string"),
        ("@<Verdict>`Judge`?.sound", "!@<Verdict>`Judge`?.sound"),
        ("mode: subagent", "mode: subagent\nmodel: other"),
    ],
)
def test_any_other_change_leaves_the_recording_as_it_is(theta, recording, old, new):
    before = recording.read_text()
    edit("Sum up", "Summarise")
    edit(old, new)
    done = theta("test", "--accept")
    assert done.status == 1 and "not accepted" in done.out and "-u" in done.out, done.out
    assert recording.read_text() == before


@pytest.mark.parametrize(("recorded", "query", "status"), [("true", "Greet", 0), ("false", "Wave", 1)])
def test_a_test_that_passes_or_is_written_by_hand_is_not_touched(theta, runs, recorded, query, status):
    Path("main.theta").write_text("---\nmode: prompt\n---\n@`Greet`?")
    text = f"# mine\nversion: 1\nrecorded: {recorded}\nsteps:\n  - {{ query: {query}, reply: hi }}\nresult: hi\n"
    Path("main.test.yaml").write_text(text)
    assert theta("test", "--accept").status == status
    assert Path("main.test.yaml").read_text() == text
