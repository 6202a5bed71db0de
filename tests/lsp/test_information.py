"""Hover, signature help, inlay hints, symbols, colours and folds."""

import json
import re

import pytest
from lsprotocol import types as lsp

from lsp.editing import PROMPT, header
from lsp.mangling import SAMPLE


@pytest.mark.parametrize(
    ("place", "shown"),
    [
        ("let mut no‸tes", ["let mut notes: string"]),
        ("${to‸pic}", ["topic: string"]),
        ("=> gr‸eet(", ["fn greet(owner: Owner, loud: boolean): string", "Says hello."]),
        ("= ju‸dge(", ["subagent fn judge(change: Change, depth: integer): ", "Asks for a second opinion."]),
        ("+= la‸bel(", ["fn label(change: Change): string"]),
        ("owner: Ow‸ner", ['schema Owner {\n  name: string,\n  team as "Team": string,\n}', "Someone who answers"]),
        ("Risk.L‸ow", ['Risk.Low = "low"']),
        ("change.ta‸gs", ["tags: array<string>"]),
        ("notes.pad‸End", ["padEnd(length: integer, fill?: string): string", "filled from the right"]),
        ("= r‸un(", ["run({ command: string | array<string>, stdin?: string, timeout?: number", "Runs a command"]),
        ("  wor‸ker(", ["worker(task: string, tries: integer = 2): Result<string, QueryError>", "Does one task."]),
        ('invoke("./wor‸ker', ["worker(task: string", "Does one task."]),
        ("./peo‸ple", ["greet", "Owner"]),
        ("bud‸get:", ["Limits for the run"]),
        ("requ‸ests:", ["The most model requests."]),
        ("think‸ing:", ["The thinking level."]),
    ],
)
def test_hover(project, place, shown):
    text = project.point(place).hover()
    assert [part for part in shown if part not in text] == [], text


@pytest.mark.parametrize("place", ["// One mer‸ged", "whi‸le", '"notes.m‸d"'])
def test_no_hover_where_there_is_nothing_to_say(project, place):
    assert project.point(place).hover() is None


@pytest.mark.parametrize(
    "query", ["‸@<Vote>`Well?`?", "@<Vo‸te>`Well?`?", "@<Vote>`We‸ll?`?", "let vote: Vote = @`We‸ll?`?\nvote"]
)
def test_hover_on_a_typed_query_shows_the_json_schema(editor, query):
    text = editor.show(PROMPT + f'schema Vote {{\n  /// Why not?\n  why as "Why": string,\n}}\n{query}\n').hover()
    assert json.loads(re.search(r"```json\n(.*)\n```", text, re.DOTALL)[1]) == {
        "type": "object",
        "properties": {"Why": {"type": "string", "description": "Why not?"}},
        "required": ["Why"],
        "additionalProperties": False,
    }


def test_hover_on_other_queries(editor):
    assert "plain text" in editor.show(PROMPT + "@`We‸ll?`?").hover()
    assert "```json" not in (editor.show(PROMPT + "@<Nothing>`We‸ll?`?").hover())


@pytest.mark.parametrize(
    ("typed", "active"),
    [
        ("greet(‸", "owner: Owner"),
        ("greet(change.owner, ‸)", "loud: boolean"),
        ("greet(change.‸, true)", "owner: Owner"),
        ('greet(Owner { name: "a, b", ‸', "owner: Owner"),
        ('greet(change.owner, "a".includes(‸', "part: string"),
        ("greet(max(1, 2), ‸", "loud: boolean"),
        ("greet(change.owner, 1‸", "loud: boolean"),
        ('greet(change.owner, "a"‸', "loud: boolean"),
        ("greet(change.owner, true ‸)", "loud: boolean"),
        ("greet(change.owner, label(change)‸)", "loud: boolean"),
        ("max(1, 2, 3, ‸", "b: number"),
        ('read({ path: "a", limit: ‸', "limit?: number"),
        ('worker("a", ‸', "tries: integer = 2"),
        ('invoke("./worker.theta", ‸', "task: string"),
        ("@`${topic.slice(1, ‸", "end?: integer"),
        ("greet(change.owner, true)‸", None),
        ("gre‸et(change.owner, true)", None),
    ],
)
def test_signature_help(project, typed, active):
    found = project.show(SAMPLE["main.theta"] + typed).at_cursor(lsp.TEXT_DOCUMENT_SIGNATURE_HELP)
    assert (found and found.signatures[0].parameters[found.active_parameter].label) == active


def test_inlay_hints_show_what_is_inferred_and_nothing_that_is_written(editor):
    hinted = PROMPT + (
        "schema Pair { n: integer }\n"
        'fn words(text: string)«: array<string>» { text.split(" ") }\n'
        "let pair = Pair { n: 1 }\n"
        "let told: integer = pair.n\n"
        "let answer«: Result<Pair, QueryError>» = @<Pair>`Well?`\n"
        'for word«: string», i«: integer» in words("a") { }\n'
        "match pair { Pair { n } => n }\n"
        "match answer { Ok(value«: Pair») => value.n, _ => told }\n"
    )
    assert editor.show(re.sub("«.*?»", "", hinted)).hinted() == hinted


def test_document_symbols_survive_a_syntax_error(project):
    project.show(SAMPLE["main.theta"].replace("let status = run(", "let status = = run("))
    symbols = {each.name: each for each in project.on_file(lsp.TEXT_DOCUMENT_DOCUMENT_SYMBOL)}
    assert list(symbols) == ["topic", "floor", "Change", "judge", "label", "change", "notes", "verdicts", "same"]
    assert [each.name for each in symbols["Change"].children] == ["title", "risk", "owner", "area", "tags"]
    assert symbols["label"].kind == lsp.SymbolKind.Function
    assert project.covered(symbols["label"].selection_range) == "label"
    assert project.covered(symbols["label"].range).endswith("  }\n}")


def test_workspace_symbols_are_found_in_closed_files_but_not_in_packages(project):
    for folder in (".pi/theta", "node_modules/other", ".git"):
        project.save(f"{folder}/more.thetalib", "fn great() { 1 }\n")
    found = project.request(lsp.WORKSPACE_SYMBOL, lsp.WorkspaceSymbolParams("gret"))
    assert sorted(project.place(each.location) for each in found) == [
        ".pi/theta/more.thetalib: fn «great»() { 1 }",
        "people.thetalib: fn «greet»(owner: Owner, loud: boolean): string {",
    ]


def test_colours(project):
    assert set(project.point("‸let change").colours()) >= {
        ("mode", "property"),
        ("topic", "parameter", "declaration", "readonly"),
        ("subagent", "keyword"),
        ("/// Asks for a second opinion.", "comment", "documentation"),
        ("Change", "struct", "declaration"),
        ("Risk", "enum"),
        ("Low", "enumMember"),
        ("greet", "function"),
        ("notes", "variable", "declaration"),
        ("status", "variable", "readonly"),
        ("padEnd", "method", "defaultLibrary"),
        ("title", "property"),
        ("🙂 How risky is ", "string"),
        ("    Look ", "string"),
        ("4", "number"),
    }


def test_folds(editor):
    text = header() + "// one\n// two\nfn f() {\n  @`a\n  b\n  c`\n}\nlet list = [\n  1,\n"
    folds = editor.show(text).on_file(lsp.TEXT_DOCUMENT_FOLDING_RANGE)
    assert [(each.start_line, each.end_line, each.kind) for each in folds][:4] == [
        (0, 2, "region"),
        (3, 4, "comment"),
        (5, 8, None),
        (6, 8, None),
    ]
