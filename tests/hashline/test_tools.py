"""The three tools, as a model in real Pi gets them."""

import base64
import os
import re

import pytest

from harness.model import call
from harness.project import Project
from theta_bridge.extensions.hashline.labels import anchor_of, tag_of
from tool_calls import Caller

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="


class Unprivileged(Project):
    def argv(self, *flags):
        """Root may write to any file, unless it gives that right up."""
        return ["setpriv", "--bounding-set=-dac_override"] * (os.geteuid() == 0) + super().argv(*flags)


@pytest.fixture(scope="module")
def use(tmp_path_factory):
    with Unprivileged(tmp_path_factory.mktemp("hashline")) as project:
        project.configure(theta={"hashline": True}, compaction={"enabled": False})
        yield Caller(project)


@pytest.fixture
def save(use):
    def save(name, data):
        path = use.project.dir / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data if isinstance(data, bytes) else data.encode())
        return path

    return save


def head(name, path):
    return f"@file {name}#{tag_of(path.read_bytes())}"


def row(number, text):
    return f"{number}#{anchor_of(text.encode())}|{text}"


def change(number, old, new):
    return {"from": row(number, old), "to": row(number, old), "content": new}


def test_a_model_greps_edits_twice_and_is_refused_on_a_stale_tag(use):
    project = use.project
    path = project.write("src/sum.py", "limit = 3\ntotal = 0\nprint(total)\n")

    def edit(result, line, content):
        def step(request):
            seen = request.tool_results[result]
            anchor = re.search(rf"(\d+#\w+)\|{line}", seen)[1]
            edits = [{"from": anchor, "to": anchor, "content": content}]
            return call("edit", path="src/sum.py", hash=re.search("@file .*", seen)[0], edits=edits)

        return step

    steps = edit(-1, "total", "total = 1\ntotal += 1"), edit(-1, "print", "print(-total)"), edit(-3, "total", "lost")
    project.model.on("mend", call("grep", pattern="^total"), *steps, "mended")
    start = len(use.pi.records)
    use.pi.prompt("mend it")
    *_, stale = use.finish(start)
    assert path.read_text() == "limit = 3\ntotal = 1\ntotal += 1\nprint(-total)\n"
    assert re.match(r"Stale file hash \S{8}\. Current hash is \S{8}\. Read", stale.text)
    assert "oldText" not in str(project.model.requests[0].body)


def test_read(use, save):
    path = save("read/a#b.txt", "\ufeffone\r\ntwo\rthree\n")
    rows = [head("read/a#b.txt", path), row(1, "one"), row(2, "two"), row(3, "three"), "4#zyb|"]
    whole = use("read", path="@read/../read/a#b.txt")
    assert (whole.text, "details" in whole.result) == ("\n".join(rows), False)
    part = use("read", path=path.as_uri(), offset=2, limit=1)
    assert part.text == f"{rows[0]}\n{rows[2]}\n\n[2 more lines in file. Use offset=3 to continue.]"
    assert use("read", path=str(path), offset=4).text == f"{rows[0]}\n4#zyb|"
    assert use("read", path=str(path), offset=9)[:2] == ("Offset 9 is beyond end of file (4 lines total).", True)
    assert use("read", path=str(path), offset=0).is_error


def test_how_read_finds_and_names_files(use, save):
    for argument, name, shown in [
        ("~/h.txt", "../home/h.txt", f"{use.project.home}/h.txt"),
        ("./~/t.txt", "~/t.txt", "./~/t.txt"),
        ("a\u00a0b.txt", "a b.txt", "a b.txt"),
        ("at 9 PM.txt", "at 9\u202fPM.txt", "at 9\u202fPM.txt"),
        ("l'été", "l’e\u0301te\u0301", "l’e\u0301te\u0301"),
    ]:
        save(name, "hello")
        assert use("read", path=argument).text == f"@file {shown}#LPJNul-w\n1#avr|hello"
    save("two\nlines", "hello")
    assert "line break" in use("read", path="two\nlines").text
    assert use("read", path="missing").text.startswith("ENOENT")


def test_the_limits_of_read(use, save):
    path = save("many", "x\n" * 2500)
    many = use("read", path="many")
    assert many.text.endswith(f"{row(1999, 'x')}\n\n[Showing 1999 anchored lines. Use offset=2000 to continue.]")
    whole = "\n".join([head("many", path), *(row(number, "x") for number in range(1, 2501)), "2501#zyb|"])
    expected = {"truncatedBy": "lines", "outputLines": 2000, "totalLines": 2502, "totalBytes": len(whole)}
    assert many.result["details"]["truncation"].items() >= expected.items()

    save("wide", "é" * 40000 + "\n" + ("y" * 30000 + "\n") * 2)
    compact = "Lines 1 shown compactly; their anchors cover the full lines."
    first = row(1, "é" * 40000)[:506] + "... [truncated]"
    assert use("read", path="wide").text.split("\n")[1:] == [
        *(first, row(2, "y" * 30000), "", f"[{compact}]", ""),
        "[Showing 2 anchored lines, 50.0KB limit. Use offset=3 to continue.]",
    ]
    assert use("read", path="wide", limit=1).text.endswith(
        f"[{compact} 3 more lines in file. Use offset=2 to continue.]"
    )


def test_files_that_get_no_labels(use, save):
    save("plain/locked.txt", "needle\n").chmod(0o444)
    save("plain/latin.txt", b"needle \xe9\n")
    save("plain/dot.png", base64.b64decode(PIXEL))
    tagged = save("plain/open.txt", "Read image file [needle]")
    assert use("read", path="plain/locked.txt").text == "needle\n"
    assert use("read", path="plain/dot.png").result["content"][1]["type"] == "image"
    assert use("read", path="plain/open.txt").text.startswith("@file ")
    not_utf8 = ("Cannot use hashline tools on plain/latin.txt: the file is not valid UTF-8.", True)
    assert use("read", path="plain/latin.txt")[:2] == not_utf8
    edits = [change(1, "needle", "x")]
    assert use("edit", path="plain/latin.txt", hash=tag_of(b"needle \xe9\n"), edits=edits)[:2] == not_utf8
    assert use("edit", path="plain/locked.txt", hash=tag_of(b"needle\n"), edits=edits).text.startswith("EACCES")
    assert set(use("grep", pattern="needle", path="plain").text.split("\n")) == {
        *("locked.txt:1: needle", "latin.txt:1: needle \ufffd"),
        *(head("plain/open.txt", tagged), f">> {row(1, 'Read image file [needle]')}"),
    }


def test_grep(use, save):
    path = save("grep/a.txt", "\ufeffHit\r\nhit\r\n\r\nfar\r\nnear\r\nhit a.txt:1: \r\n")
    found = use("grep", pattern="HIT", path="grep", ignoreCase=True, context=1)
    assert found.text.split("\n") == [
        *(head("grep/a.txt", path), f">> {row(1, 'Hit')}", f">> {row(2, 'hit')}", "   3#zyb|"),
        *(f"   {row(5, 'near')}", f">> {row(6, 'hit a.txt:1: ')}"),
    ]
    assert "details" not in found.result
    odd = save("grep/a.txt:1: b-2- c", "odd")
    for place in ("grep", "grep/a.txt:1: b-2- c"):
        assert use("grep", pattern="odd", path=place).text == f"{head('grep/a.txt:1: b-2- c', odd)}\n>> {row(1, 'odd')}"
    assert use("grep", pattern="absent", path="grep")[:2] == ("No matches found", False)
    assert use("grep", pattern="(", path="grep").is_error
    assert use("grep", pattern="x", path="nowhere").text.startswith("Path not found")


def test_a_lone_carriage_return_does_not_shift_the_anchors(use, save):
    path = save("cr.txt", "one\rhit two\rthree\nfour\nhit five\rhit six")
    assert use("grep", pattern="hit t|hit f", path="cr.txt", context=1).text.split("\n") == [
        *(head("cr.txt", path), f"   {row(1, 'one')}", f">> {row(2, 'hit two')}", f"   {row(3, 'three')}"),
        *(f"   {row(4, 'four')}", f">> {row(5, 'hit five')}", f"   {row(6, 'hit six')}"),
    ]
    limited = use("grep", pattern="hit", glob="cr.*", limit=2)
    assert limited.text.endswith("hit five\n\n[2 matches limit reached. Use limit=4 for more]")
    assert limited.result["details"] == {"matchLimitReached": 2}


def test_the_limits_of_grep(use, save):
    line = "x" + "🦊" * 300
    save("long.txt", line)
    long = use("grep", pattern="x", path="long.txt")
    assert long.text.split("\n")[1] == f">> {row(1, line)[: 6 + 250]}... [truncated]"
    assert long.result["details"] == {"linesTruncated": True}

    save("m", "hit\n" * 4000)
    full = use("grep", pattern="hit", path="m", limit=3900)
    rows, notice, cut = full.text.split("\n\n")
    assert 51200 - 20 < len(rows) <= 51200
    assert (notice[:28], cut) == ("[3900 matches limit reached.", "[50.0KB tagged output limit reached]")
    assert full.result["details"]["truncation"]["content"] == rows


def test_edit_keeps_endings_marks_permissions_and_links(use, save):
    path = save("edit/real.txt", "\ufeff" + "".join(f"line {number}\r\n" for number in range(1, 21)))
    path.chmod(0o750)
    (path.parent / "soft").symlink_to("real.txt")
    os.link(path, path.parent / "hard")
    edits = [change(15, "line 15", None), change(1, "line 1", "a\nb")]
    done = use("edit", path="edit/soft", hash=tag_of(path.read_bytes()), edits=edits)
    lines = ["a", "b", *(f"line {number}" for number in range(2, 21) if number != 15), ""]
    assert (path.parent / "hard").read_bytes().decode() == "\ufeff" + "\r\n".join(lines)
    assert (path.stat().st_mode & 0o777, (path.parent / "soft").is_symlink()) == (0o750, True)
    around = [row(number, lines[number - 1]) for number in (*range(1, 6), *range(13, 19))]
    assert done.text.split("\n") == ["Edited edit/soft (2 ranges).", head("edit/soft", path), *around]
    details = done.result["details"]
    assert (details["firstChangedLine"], details["diff"][:22]) == (1, "- 1 line 1\n+ 1 a\n+ 2 b")
    assert "\n-line 15\n" in details["patch"]


def test_what_edit_leaves_untouched(use, save):
    path = save("same.txt", "hello")
    os.utime(path, (1, 1))
    right, wrong = [change(1, "hello", "hello")], [change(1, "other", "x")]
    place, pasted = {"from": "1#avr", "to": "1#avr"}, "The new text has a line that starts with the label"
    for name, tag, edits, start in [
        ("same.txt", "LPJNul-w", right, "No changes needed in same.txt.\n@file same.txt#LPJNul-w\n1#avr|hello"),
        ("absent.txt", "short", right, "Invalid file hash: short"),
        ("absent.txt", "LPJNul-w", right, "ENOENT: no such file or directory"),
        (".", "LPJNul-w", right, "EISDIR"),
        ("same.txt", "AAAAAAAA", wrong, "Stale file hash AAAAAAAA. Current hash is LPJNul-w."),
        ("same.txt", "LPJNul-w", wrong, "Stale line anchor"),
        ("same.txt", "LPJNul-w", [], "Validation failed"),
        ("same.txt", "LPJNul-w", [place | {"newText": "bye"}], 'Unknown key "newText"'),
        ("same.txt", "LPJNul-w", [place | {"content": None, "lines": ["bye"]}], 'Unknown key "lines"'),
        ("same.txt", "LPJNul-w", [place | {"content": "hello", "why": "no need"}], "No changes needed"),
        ("same.txt", "LPJNul-w", [place | {"content": "1#avr|bye"}], pasted),
        ("same.txt", "LPJNul-w", [place | {"content": "new\r\n>> 1#avr|hello"}], pasted),
        ("same.txt", "LPJNul-w", [place | {"content": "@file same.txt#LPJNul-w\nbye"}], pasted),
    ]:
        outcome = use("edit", path=name, hash=tag, edits=edits)
        assert (outcome.text[: len(start)], outcome.is_error) == (start, not start.startswith("No changes"))
    assert 'Unknown key "content"' in use("edit", path="same.txt", hash="LPJNul-w", edits=[place], content="bye").text
    assert (path.stat().st_mtime, (path.parent / "absent.txt").exists()) == (1, False)


def test_a_file_that_shows_labels_may_get_more(use, save):
    path = save("manual.md", "1#avr|hello")
    use("edit", path="manual.md", hash=tag_of(path.read_bytes()), edits=[change(1, "1#avr|hello", "2#abc|bye")])
    assert path.read_text() == "2#abc|bye"


def test_of_edits_made_at_once_from_one_tag_only_one_lands(use, save):
    path = save("race.txt", "hello")
    calls = [
        ("edit", {"path": "race.txt", "hash": "LPJNul-w", "edits": [change(1, "hello", f"by {number}")]})
        for number in range(8)
    ]
    landed, *refused = sorted(use.together(*calls), key=lambda outcome: outcome.is_error)
    assert landed.text.endswith(f"|{path.read_text()}")
    assert [outcome.text[:15] for outcome in refused] == ["Stale file hash"] * 7
