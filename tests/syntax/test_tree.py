"""What the parser makes of code that could be read in two ways."""

from pathlib import Path

import pytest

from theta_interp.source import Source
from theta_interp.syntax import tree
from theta_interp.syntax.parser import build_parser, parse

COMPOUND = tree.Binary | tree.Unary | tree.Ternary | tree.Try | tree.Member | tree.Index | tree.ParFor | tree.Arm


def parsed(text):
    result = parse(Source(Path("a.theta"), text))
    assert result.diagnostics == []
    return result


def bracketed(text):
    """The text with each compound expression in angle quotes."""
    nodes = [node for node in tree.walk(parsed(text).body) if isinstance(node, COMPOUND)]
    starts, ends = [node.start for node in nodes], [node.end for node in nodes]
    return "".join("‹" * starts.count(at) + char + "›" * ends.count(at + 1) for at, char in enumerate(text))


@pytest.mark.parametrize(
    "expected",
    [
        "‹‹a - b› - ‹c * ‹-d›››",
        "‹a || ‹b && ‹c == ‹d < ‹e + f›››››",
        "‹!‹‹‹a.b›[0]›?››",
        "‹a ? b : ‹c ? d : e››",
        "‹a ? ‹f()?› : ‹g()?››",
        "‹‹f()?› - 1›",
        "‹f()?›\n‹a ? b : c›",
        "‹a\n- 1›",
        "a\n[1]",
        "match a { ‹0 => b›\n‹-1 => ‹c\n- 1›› }",
        "‹par for a in ‹par for b in c max d { b }› max ‹max + 1› { a }›",
        "if ‹a == B› {}",
    ],
)
def test_grouping(expected):
    assert bracketed(expected.replace("‹", "").replace("›", "")) == expected


def test_escapes_are_resolved():
    string, query = parsed("'\\u{1F332}\\t\\\"'\n@`a\\`\\${b}\\n${c}`").body.statements
    assert string.value == '🌲\t"'
    assert query.parts[0].value == "a`${b}\n"


def test_frontmatter_is_yaml_1_2():
    entries = parsed("---\na: no\nb: 1e3\nc: 0o17\nd: '1'\ne: ~\nf: 1:30\n---").frontmatter.entries
    assert [entry.value.value for entry in entries] == ["no", 1000, 15, "1", None, "1:30"]


def test_the_grammar_has_no_conflicts():
    assert build_parser(strict=True).rules  # without `strict`, Lark settles a conflict silently
