"""A file as editors and systems really save it gives the same diagnostics as a clean one, or one that says why not."""

import pytest

from check.support import check

PROGRAM = """\
---
mode: subagent
system: |
  You guide ${guest} through Zürich.
params:
  guest: string
---
/// A stop on the tour.
schema Stop {
  name: string,
}
let stop: Stop = @`Where next,
  ${guest}?`?
let minutes: integer = "dix" +
  "½"
stop.nmae + minutes
"""
FORMS = {
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "mixed line ends": lambda text: text.replace("\n", "\r\n", 5),
    "BOM": lambda text: "\ufeff" + text,
    "BOM and CRLF": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "trailing blanks": lambda text: text.replace("\n", " \t\n"),
    "no last line end": str.rstrip,
    "blank lines at the end": lambda text: text + "\n \n",
    "tabs in code": lambda text: text.replace("\n  name", "\n\tname").replace(" = ", "\t=\t"),
    "no-break spaces in code": lambda text: text.replace(" = ", "\u00a0=\u00a0"),
    "decomposed accents": lambda text: text.replace("ü", "u\u0308"),
}


def places(data):
    return [(found.code, *found.span.source.position(found.span.start)) for found in check(data)]


@pytest.mark.parametrize("form", FORMS)
def test_the_form_changes_nothing(form):
    expected = [("theta/parse/let-rhs-type-mismatch", 14, 24), ("theta/parse/unknown-field", 16, 6)]
    assert places(FORMS[form](PROGRAM)) == places(PROGRAM) == expected


def test_blank_lines_may_come_before_the_frontmatter():
    assert [line for _, line, _ in places("\n\n" + PROGRAM)] == [16, 18]


@pytest.mark.parametrize(("encoding", "line"), [("cp1252", 4), ("utf-16", 1)])
def test_another_encoding_is_named_as_the_cause(encoding, line):
    [found] = check(PROGRAM.encode(encoding))
    assert (found.code, found.span.line, found.hint) == ("theta/load/invalid-encoding", line, "save the file as UTF-8")


def test_a_tab_that_indents_frontmatter_is_named_as_the_cause():
    found = check(PROGRAM.replace("  guest:", "\tguest:"))[0]
    assert (found.span.line, found.hint) == (6, "indent with spaces; YAML does not allow tabs there")
