from pathlib import Path
from random import Random

import pytest

from lsp.mangling import FORMS, SAMPLE, mangled
from theta_interp.source import Source
from theta_interp.syntax import tree
from theta_interp.syntax.incremental import Reparser
from theta_interp.syntax.parser import parse

PATH = Path("main.theta")


def plain(parsed):
    def leaves(node):
        values = (getattr(node, name) for name in node.__match_args__)
        return [value for value in values if not isinstance(value, tree.Node | list)]

    return {
        "body_start": parsed.body_start,
        "nodes": [(type(node), leaves(node)) for node in tree.walk(parsed.body)],
        "tokens": [(each.type, each.text, each.start, each.end) for each in parsed.tokens + parsed.comments],
        "docs": parsed.docs,
        "diagnostics": [(each.code, each.span.start, each.span.end, each.message) for each in parsed.diagnostics],
    }


@pytest.mark.parametrize("seed", range(4))
def test_reparsing_gives_what_parsing_afresh_does(seed):
    random, reparser = Random(seed), Reparser()
    text = sound = FORMS if seed % 2 else SAMPLE["main.theta"] + SAMPLE["people.thetalib"]
    for _ in range(60):
        text = sound if text != sound and random.random() < 0.3 else mangled(text, random)[0]
        assert plain(reparser.parse(Source(PATH, text))) == plain(parse(Source(PATH, text))), text


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("let a = 1\nif a {", "let a = 1\nif a {}"),
        (
            'fn f() {\n  "a\n}\nlet b = 1\nlet c = 2\nfn g() {\n  1\n',
            'fn f() {\n  "a"\n}\nlet b = 1\nlet c = 2\nfn g() {\n  1\n',
        ),
    ],
    ids=["at the end", "below an open string"],
)
def test_a_brace_that_the_parser_closed_is_not_carried_over(before, after):
    reparser = Reparser()
    reparser.parse(Source(PATH, before))
    assert plain(reparser.parse(Source(PATH, after))) == plain(parse(Source(PATH, after)))


@pytest.mark.parametrize(
    "line",
    [".length", "  ?? 2", "|| true", "? 1 : 2", "else { 2 }", "let x =", "let x = @", "defer {", "f(", "let y = ["],
)
@pytest.mark.parametrize("above", ["", "let list = [\n1,\n]\n"], ids=["indented", "not indented"])
def test_a_line_that_joins_its_neighbours(above, line):
    lines = ["let a = 1", "let b = a", "if a > b { 1 }", "if b > a { 2 } else { 3 }", "let c = 3", "let d = 4"]
    reparser = Reparser()
    for at in range(len(lines) + 1):
        for text in (lines, [*lines[:at], line, *lines[at:]]):
            source = Source(PATH, above + "\n".join(text))
            assert plain(reparser.parse(source)) == plain(parse(source)), source.text


def test_statements_far_from_an_edit_are_not_parsed_again():
    reparser, text = Reparser(), SAMPLE["main.theta"]
    before = reparser.parse(Source(PATH, text)).body.statements
    after = reparser.parse(Source(PATH, text.replace("notes.md", "more-notes.md"))).body.statements
    assert len(after) == len(before)
    assert sum(new is not old for new, old in zip(after, before, strict=True)) == 3  # itself, and its neighbours
