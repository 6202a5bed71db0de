"""`theta replay`."""

from journal.world import World
from theta_interp.journal.writer import JournalWriter

BODY = 'let said = @`one`?\nlet text = read({ path: "notes" })?\n'


def test_a_replay_runs_the_theta_as_it_now_is_and_changes_nothing(runs, theta):
    runs.write(BODY + "text.length")
    runs.start(World())
    before = runs.path.read_bytes()
    with JournalWriter(runs.path):  # as a run that is under way holds it
        assert theta("replay")[:2] == (0, "7\n")
    for body, status, words in [
        (BODY + "text.toUpperCase()", 0, "<NOTES>\n"),
        ('let said = @`one`?\nlog([said.length > 0])\nread({ path: "notes" })?', 0, "main.theta:7: [true]\n"),
        (BODY + "@`more`?", 0, "The journal ends here"),
        (BODY.replace("one", "two"), 1, "step 1 is not what it was"),
        (BODY + "[text][3]", 1, "index"),
        (BODY + "par for i in [0, 3] { [text][i] }", 3, "main.theta:8"),
        ("nobody", 1, "`nobody`"),
    ]:
        runs.write(body)
        done = theta("replay", runs.path.stem[:4])
        assert done.status == status and words in done.out + done.err, done
    assert runs.path.read_bytes() == before
