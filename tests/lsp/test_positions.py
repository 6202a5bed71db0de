"""Every feature, in each encoding, on text as Windows saves it, with wide characters before the names."""

import pytest
from lsprotocol import types as lsp

from lsp.editing import PROMPT, header

pytestmark = [
    pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-32"]),
    pytest.mark.parametrize(
        ("bom", "ending"), [("", "\n"), ("\ufeff", "\r\n"), ("", "\r")], ids=["lf", "bom-crlf", "cr"]
    ),
]
WIDE = '"🙂é雪\u2028\f"'  # the last two end a line to Python, but not to an editor
LIBRARY = f"fn pad(a: {WIDE}, word: string) {{ word }}\n"


@pytest.fixture
def saved(bom, ending):
    return lambda text: bom + text.replace("\n", ending)


def test_the_encoding_is_the_clients(editor, encoding, saved):
    assert editor.offers.position_encoding == encoding
    editor.show(saved(header("description: 🙂", "params: { 'a': '\"🙂\" | Nope' }") + f"{WIDE} + mising\n"))
    assert [editor.covered(found.range) for found in editor.diagnostics()] == ["Nope", "mising"]


def test_the_first_line_of_an_open_file(editor, saved):
    editor.show(saved(LIBRARY.replace("{ word", "{ wo‸rd")), "pad.thetalib")
    assert editor.definition().endswith(f"{WIDE}, «word»: string) {{ word }}")
    assert editor.rename("text") == {"pad.thetalib": saved(LIBRARY.replace("word", "text"))}
    assert editor.hinted() == saved(LIBRARY.replace(") {", ")«: string» {"))
    assert [text for text, *_ in editor.colours()] == ["fn", "pad", "a", WIDE, "word", "string", "word"]
    assert editor.covered(editor.at_cursor(lsp.TEXT_DOCUMENT_HOVER).range, "pad.thetalib") == "word"


def test_the_first_line_of_a_closed_file(editor, saved):
    editor.save("pad.thetalib", saved(LIBRARY))
    editor.show(saved(PROMPT + f'import {{ pad }} from "./pad.thetalib"\n{WIDE} + p‸ad({WIDE}, "")\n'))
    assert editor.definition().startswith("pad.thetalib: fn «pad»(")
    assert editor.rename("fill") == {
        "main.theta": editor.text().replace("pad }", "fill }").replace("pad(", "fill("),
        "pad.thetalib": editor.text("pad.thetalib").replace("pad", "fill"),
    }


def test_completion(editor, saved):
    editor.show(saved(PROMPT + 'fn f(a: string, b: "🙂 yes" | "no") { 1 }\n' + f'f({WIDE}, "🙂‸")\n'))
    assert editor.edited([editor.completions()["🙂 yes"].text_edit]).endswith(saved(', "🙂 yes")\n').lstrip("\ufeff"))


def test_edits_keep_the_line_endings_and_the_bom(editor, saved):
    assert editor.show(saved(f"‸{WIDE}\n")).fixes()["Add frontmatter"] == saved(f"{PROMPT}{WIDE}\n")
    editor.show(saved(f"fn f(){{\n{WIDE}+'🙂'\n}}"), "f.thetalib")
    assert editor.formatted() == saved(f'fn f() {{\n  {WIDE} + "🙂"\n}}\n')
