import random
import re
import resource

import pytest

from theta_bridge.extensions.hashline import ranges
from theta_bridge.extensions.hashline.edit import _rewrite
from theta_bridge.extensions.hashline.labels import Snapshot
from theta_bridge.pi import PiError
from theta_bridge.pi.tools import ToolCall


def edited(text, *edits):
    """Each edit is (first, last, content). A number stands for that line's true anchor."""
    file = Snapshot.of(text.encode())

    def anchor(given):
        return file.label(given) if isinstance(given, int) else given

    asked = [{"from": anchor(first), "to": anchor(last), "content": content} for first, last, content in edits]
    return ranges.apply(ranges.check(asked, file), file).data.decode()


@pytest.mark.parametrize("seed", range(8))
def test_random_edits_agree_with_a_plain_list_of_lines(seed):
    chance = random.Random(seed)
    words = ["", " ", "}", "\tgo()", "né", "日本", "a\u2028b", "\f", "x 1#abc|x"]
    for _ in range(300):
        lines = chance.choices(words, k=chance.randint(1, 12))
        ending, bom = chance.choice(["\n", "\r\n", "\r"]), chance.choice(["", "\ufeff"])
        edits, expected, number = [], [], 1
        while number <= len(lines):
            last = min(number + chance.randint(0, 3), len(lines))
            if chance.random() < 0.5:
                expected += lines[number - 1 : last]
            else:
                new = chance.choices(words, k=chance.randint(0, 3))
                edits.append((number, last, "".join(line + chance.choice(["\n", "\r\n"]) for line in new)))
                expected += [] if new == [""] else new
            number = last + 1
        edits += chance.sample(edits, k=len(edits) // 2)
        chance.shuffle(edits)
        assert edited(bom + ending.join(lines), *edits) == bom + (ending if lines[1:] else "\n").join(expected)


@pytest.mark.parametrize(
    ("text", "edits", "expected"),
    [
        ("a\r\nb\nc\rd", [(2, 3, "x\ny\nz")], "a\r\nx\ny\nz\rd"),
        ("a\r\nb\nc", [(3, 3, "x\ny")], "a\r\nb\nx\r\ny"),
        ("a\nb\n", [(3, 3, None)], "a\nb"),
        ("a\nb\nc", [(2, 2, "x"), (3, 3, "")], "a\nx"),
        ("a\nb", [(1, 2, "\n")], ""),
        ("a\nb", [(1, 1, "\n\n")], "\n\nb"),
        ("", [(1, 1, "x\n\n")], "x\n"),
        ("\ufeff\ufeffa\nb", [(2, 2, "c")], "\ufeffa\nc"),
        ("a\r\nb\nc", [(1, 3, "a\nb\nc")], "a\r\nb\nc"),
        ("a", [(1, 1, "x\ud800")], "x\ufffd"),
    ],
)
def test_endings_and_marks(text, edits, expected):
    assert edited(text, *edits) == expected


@pytest.mark.parametrize("anchor", ["1#avr", " 1 # avr ", ">> 1#avr|hello", "+1:AVR", "- 1#avr|a|b"])
def test_anchors_are_read_leniently(anchor):
    assert edited("hello\n", (anchor, anchor, "bye")) == "bye\n"


@pytest.mark.parametrize(
    ("edits", "message"),
    [
        *(
            ([(1, wrong, "")], "Invalid line anchor: ")
            for wrong in ("0#avr", "1", "avr", "1#avrx", "1#avr\n", "1#avr|a\nb", "١#avr", "9" * 5000 + "#avr")
        ),
        ([("2#aaa", "1#aaa", "")], "Invalid edit range 2#aaa to 1#aaa: "),
        ([("1#aaa", "5#zyb", "")], "Invalid edit range 1#aaa to 5#zyb: "),
        ([("1#aaa", "2#aaa", ""), ("x", "y", "")], "Stale line anchor 1#aaa. Current anchor is 1#avr. Read"),
        ([(1, "4#aaa", "")], "Stale line anchor 4#aaa. Current anchor is 4#zyb."),
        ([(2, 3, ""), (1, 2, "")], "Overlapping edit ranges 1-2 and 2-3."),
        ([(1, 1, "x"), (1, 1, "y")], "Overlapping edit ranges 1-1 and 1-1."),
        ([(2, 2, "")], "Could not preserve the file line endings safely."),
        ([(1, 1, "\ufeffx")], "Could not preserve the file line endings safely."),
    ],
)
def test_refusals(edits, message):
    with pytest.raises(PiError, match=f"^{re.escape(message)}"):
        edited("hello\rworld\n\n", *edits)


def test_a_shortened_line_cannot_be_written_back():
    with pytest.raises(PiError, match="would lose the rest of line 1"):
        edited("x" * 600, (1, 1, "y" * 500 + "... [truncated]"))
    assert edited("x" * 600, (1, 1, "y")) == "y"
    assert edited("x", (1, 1, "y... [truncated]")) == "y... [truncated]"


def test_a_write_is_refused_if_the_file_has_just_changed_and_undone_if_it_fails(tmp_path):
    path = tmp_path / "a"
    path.write_bytes(b"theirs")
    with pytest.raises(PiError, match=r"^The file changed while the edit was being prepared\."):
        _rewrite(path, ToolCall("", {}, tmp_path), b"old", b"new")
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, usual[1]))
    try:
        with pytest.raises(PiError, match=r"^EFBIG"):
            _rewrite(path, ToolCall("", {}, tmp_path), b"theirs", b"x" * (2 << 20))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert path.read_bytes() == b"theirs"


def test_a_tag_may_come_in_its_header():
    assert ranges.parse_tag(" @file a#b.txt#LPJNul-w\n") == ranges.parse_tag("LPJNul-w ") == "LPJNul-w"
    with pytest.raises(PiError, match=r"^Invalid file hash: LPJNul"):
        ranges.parse_tag("LPJNul")
