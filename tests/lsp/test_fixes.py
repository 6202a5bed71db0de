"""Quick fixes and formatting."""

import pytest

from lsp.editing import PROMPT, header

IMPORT = 'import { Risk } from "./people.thetalib"\n'
SIZE = 'fn f(size: "s" | "m" | "l"): integer {\n'


def mends(editor, text, title):
    fixed = editor.show(text).fixes()[title]
    assert editor.show(fixed).codes() == []
    return fixed


@pytest.mark.parametrize(
    ("before", "title", "after"),
    [
        ("let total = 1\nto‸tl\n", "Change to `total`", "let total = 1\ntotal\n"),
        ('"a".tr‸m()\n', "Change to `trim`", '"a".trim()\n'),
        ("let x: str‸ng = \"a\"\nx\n", "Change to `string`", 'let x: string = "a"\nx\n'),
        ("let n = 1\n‸n += 1\nn\n", "Add `mut`", "let mut n = 1\nn += 1\nn\n"),
        ("let n = 1\nn += ‸1\nn\n", "Add `mut`", "let mut n = 1\nn += 1\nn\n"),
        ("@`H‸i`\n1\n", "Add `?`", "@`Hi`?\n1\n"),
        ("@`Hi`.tr‸im()\n", "Add `?`", "@`Hi`?.trim()\n"),
        ("let a = @`Hi`\n@`${‸a}`?\n", "Add `?`", "let a = @`Hi`\n@`${a?}`?\n"),
        ("Ri‸sk.Low\n", "Import `Risk` from `./people.thetalib`", IMPORT + "Risk.Low\n"),
        (
            IMPORT + "fn f(a: Ow‸ner, b: Risk) { 1 }\n", "Import `Owner` from `./people.thetalib`",
            IMPORT.replace("Risk", "Risk, Owner") + "fn f(a: Owner, b: Risk) { 1 }\n",
        ),
        (IMPORT.replace("Ri", "Ri‸") + "1\n", "Remove `Risk` from the import", "1\n"),
        (
            "ma‸tch @`Hi` { Ok(text) => text }\n", "Add the missing arm",
            'match @`Hi` { Ok(text) => text, Err(_) => "" }\n',
        ),
        (
            SIZE + '  ma‸tch size {\n    "s" => 1, // small\n  }\n}\n', "Add the missing arms",
            SIZE + '  match size {\n    "s" => 1, // small\n    "m" => 0,\n    "l" => 0,\n  }\n}\n',
        ),
    ],
)  # fmt: skip
def test_a_fix_in_code(project, before, title, after):
    assert mends(project, PROMPT + before, title) == PROMPT + after


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ([], ["tools: ls"]),
        (["tools: read"], ["tools: read, ls"]),
        (["tools: read # few"], ["tools: read, ls # few"]),
        (['tools: "read"'], ['tools: "read, ls"']),
        (["tools: []"], ["tools: [ls]"]),
        (["tools: [read]"], ["tools: [read, ls]"]),
        (["tools:", "  - read", "description: A"], ["tools:", "  - read", "  - ls", "description: A"]),
        (["tools:"], ["tools: ls"]),
    ],
)
def test_a_missing_tool_is_listed_in_the_form_that_the_list_has(editor, before, after):
    body = "let files = l‸s({})?\n@`Sort ${files}`?\n"
    assert mends(editor, header(*before) + body, "Add `ls` to `tools:`") == header(*after) + body.replace("‸", "")


def test_a_theta_of_the_project_is_listed(project):
    fixed = mends(project, PROMPT + 'wor‸ker("a")?\n', "Add `./worker.theta` to `tools:`")
    assert fixed == header("tools: ./worker.theta") + 'worker("a")?\n'


def test_a_subagent_with_its_own_tools_gets_the_tool_there(editor):
    text = PROMPT + "subagent fn f() with { tools: [read] } { l‸s({})? }\nf()?\n"
    assert "tools: [read, ls]" in mends(editor, text, "Add `ls` to `tools:`")


def test_fixes_in_frontmatter(editor):
    assert mends(editor, "‸1\n", "Add frontmatter") == PROMPT + "1\n"
    assert mends(editor, header(mode="pro‸mt") + "1\n", "Change to `prompt`") == PROMPT + "1\n"


def test_formatting(editor):
    assert editor.show(PROMPT + "let  a=[1,2] // kept\n\n\n\na").formatted() == PROMPT + "let a = [1, 2] // kept\n\na\n"


def test_a_file_with_a_syntax_error_is_not_formatted(editor):
    assert editor.show(text := PROMPT + "let  a=[1,2\n").formatted() == text
