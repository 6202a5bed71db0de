"""Messages as a person sees them. After a change on purpose, run with UPDATE_MESSAGES=1 and read the difference."""

import os
import re
from pathlib import Path

from check.support import HEAD, ROOT, check, files_of
from theta_interp.report import render

SNAPSHOTS = Path(__file__).with_name("messages.txt")
RULE = "--- gives ---\n"


def rendered(files):
    return "\n\n".join(render(found, ROOT) for found in check(files)) + "\n"


def test_messages_read_as_recorded():
    recorded = SNAPSHOTS.read_text("utf-8")
    _, *parts = re.split(r"(?m)^(=== .*\n)", recorded)
    sources = [text.partition(RULE)[0] for text in parts[1::2]]
    pairs = zip(parts[::2], sources, strict=True)
    current = "\n".join(title + source + RULE + rendered(files_of(source)) for title, source in pairs)
    if os.environ.get("UPDATE_MESSAGES"):
        SNAPSHOTS.write_text(current, "utf-8")
    assert sources
    assert current == recorded


def test_the_mark_stays_under_its_word_after_tabs_and_wide_characters():
    *_, line, mark, _ = rendered(HEAD + '\t["雪é", nowhere]').splitlines()
    assert line == '4 |     ["雪é", nowhere]'
    assert mark == "  |             ^^^^^^^"


def test_a_long_line_is_cut_around_the_place():
    *_, line, mark, _ = rendered(HEAD + "[" + "1, " * 500 + "nowhere" + ", 1" * 500 + "]").splitlines()
    assert len(line) <= 120
    assert line.index("nowhere") == mark.index("^")


def test_a_file_cannot_send_commands_to_the_terminal():
    text = rendered(HEAD + 'import { a } from "./\\u{1B}[2J.thetalib" // \x1b]0;title\x07 \u202e\n')
    assert "unresolvable-thetalib-path" in text
    assert not set(text) & set("\x1b\x07\u202e")
