import pytest
from lsprotocol import types as lsp

from lsp.editing import PROMPT, header
from theta_interp.check.builtins import (
    CALL_OPTIONS,
    FUNCTIONS,
    METHODS,
    ONLY_FOR_CALLS,
    ONLY_FOR_QUERIES,
    THETA_TOOLS,
    THINKING_LEVELS,
)
from theta_interp.check.calls import argument_type
from theta_interp.check.header import HEADER_KEYS

ABOVE = (
    header("params: { topic: string }", "tools: read, exec, ./worker.theta")
    + """import { Owner, Risk } from "./people.thetalib"
schema Change { title: string, risk: Risk, owner: Owner, area: "parser" | "docs", tags: array<string> }
let change = @<Change>`What changed?`?
"""
)
FIELDS = ["title", "risk", "owner", "area", "tags"]
MEMBERS = [*FIELDS, *METHODS["object"]]


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("change.‸", MEMBERS),
        ("change.‸\nlet later = 1", MEMBERS),
        ("change.ti‸tle", MEMBERS),
        ("if change.‸ {\n}", MEMBERS),
        ("let pick = true ? change.‸", MEMBERS),
        ("@<Change>`Again`?.‸", MEMBERS),
        ('parse_json<Change>("")?.‸', MEMBERS),
        ("@`About ${change.‸}`?", MEMBERS),
        ("@`About\n  ${change.‸\n  and more`?", MEMBERS),
        ("fn f(a: Change) {\n  let b = = 1\n  a.‸\n}", MEMBERS),
        ("fn f(a: Change) {\n  let b = g(1\n  a.‸", MEMBERS),
        ("change.owner.‸", ["name", "team", *METHODS["object"]]),
        ("topic.‸", METHODS["string"]),
        ("change.tags.‸", METHODS["array"]),
        ("for tag in change.tags { tag.‸ }", METHODS["string"]),
        ("par for tag, i in change.tags {\n  i.‸", METHODS["number"]),
        ("match @`Well?` { Ok(text) => text.‸ }", METHODS["string"]),
        ('exec({ command: "ls" })?.‸', ["code", "stdout", "stderr", *METHODS["object"]]),
        ("Risk.‸", ["Low", "High"]),
        ("Change { ‸", FIELDS),
        ('Change { title: "a", ‸, owner: Owner { area: 1 }, tags: [] }', ["risk", "area"]),
        ("Change { owner: Owner { ‸", ["name", "team"]),
        ('Change { area: "‸" }', ["parser", "docs"]),
        ('if change.area == "‸', ["parser", "docs"]),
        ("match change { Change { ‸", FIELDS),
        ('match change.area { "parser" => 1, ‸ }', ['"docs"']),
        ("match @`Well?` { ‸", ["Ok(_)", "Err(_)"]),
        ("read({‸})", ["path", "offset", "limit"]),
        ('read({ path: "a", ‸', ["offset", "limit"]),
        ("exec({ ‸", argument_type(THETA_TOOLS["exec"]).fields),
        ('worker("a") with { ‸ }', CALL_OPTIONS.keys() - ONLY_FOR_QUERIES),
        ("@`Well?` with { ‸", CALL_OPTIONS.keys() - ONLY_FOR_CALLS),
        ('@`Well?` with { thinking: "‸" }', THINKING_LEVELS),
        ("@`Well?` w‸", ["with"]),
        ("par f‸", ["for"]),
        ("subagent fn f() with { thinking: ‸ } { 1 }", THINKING_LEVELS),
        ('import { Owner as O, ‸ } from "./people.thetalib"', ["greet", "Risk"]),
        ('import { a } from "‸', ["./people.thetalib"]),
        ('invoke("./‸")', ["worker.theta"]),
        ("// change.‸", []),
        ('"change.‸"', []),
        ("@`change.‸`", []),
        ("let ‸", []),
        ("fn f(‸", []),
        ("nothing.‸", []),
    ],
)
def test_all_that_is_offered_in_unfinished_code(project, typed, offered):
    assert sorted(project.show(ABOVE + typed).completions()) == sorted(offered)


@pytest.mark.parametrize(
    ("typed", "among", "not_among"),
    [
        ("‸\nfn later() { 1 }\nlet below = 1", ["change", "topic", "later", "worker", "let", "fn"], ["below", "break"]),
        ("let x = ‸", [*FUNCTIONS, "match", "Ok", "true", "Risk"], ["x", "let"]),
        ("fn f(inner: string) {\n  ‸\n\nfn g(other: string) { 1 }", ["inner", "return"], ["other", "change", "import"]),
        ("if true { let hidden = 1 }\n‸", ["change"], ["hidden"]),
        ("while true { b‸", ["break", "continue"], ["schema"]),
        ("@`About ${‸", ["change", "topic"], ["let"]),
        ("let x: array<‸", ["string", "Change", "Owner", "Result", "QueryError"], ["change", "void"]),
        ("let x = @<‸>`Well?`", ["boolean", "Risk"], ["topic"]),
        ("fn f(): ‸", ["void", "Change"], ["let"]),
        ("Change { risk: ‸", ["Risk.Low", "Risk.High"], ["title"]),
        ('match @`Well?` { Err(QueryError { kind: "‸', ["validation", "timeout", "budget_exhausted"], ["change"]),
        ("subagent fn f() with { tools: [‸] } { 1 }", ["grep", *THETA_TOOLS], ["change"]),
    ],
)
def test_only_what_is_in_reach_is_offered(project, typed, among, not_among):
    offered = set(project.show(ABOVE + typed).completions())
    assert (set(among) - offered, set(not_among) & offered) == (set(), set())


@pytest.mark.parametrize(
    ("typed", "among"),
    [
        ("‸", set(HEADER_KEYS) - {"mode"}),
        ("thinking: ‸", THINKING_LEVELS),
        ("bind_echo: ‸", ["true", "false"]),
        ("context: ‸", ["true", "false"]),
        ("model: ‸", ["fast", "smart"]),
        ("tools: read, ‸", ["bash", "exec", "compact", "./worker.theta"]),
        ("tools: [read, ‸", ["bash"]),
        ("tools:\n  - ./‸", ["worker.theta"]),
        ("params:\n  who: array<‸", ["string", "Owner"]),
        ("params:\n  floor: Risk = Risk.‸", ["Low", "High"]),
        ("budget:\n  ‸", ["requests", "tokens", "cost", "seconds"]),
        ("respond_repair: { methodology: ‸", ["schema_repeat"]),
        ("params:\n  who: Owner\nsystem: Serve ${‸", ["who"]),
        ("params:\n  who: Owner\nsystem: |\n  Serve ${who.‸}", ["name", "team"]),
    ],
)
def test_frontmatter(project, typed, among):
    text = header(typed, mode="subagent") + 'import { Owner, Risk } from "./people.thetalib"\n'
    offered = set(project.show(text).completions())
    assert set(among) <= offered and not offered & {"mode", "read", "let"}


def test_frontmatter_that_is_not_closed_yet(editor):
    assert list(editor.show("---\nmode: ‸").completions()) == ["prompt", "subagent"]


def test_an_item_shows_its_type_and_docs(project):
    item = project.show(ABOVE + "change.owner.‸").completions()["name"]
    assert (item.kind, item.detail) == (lsp.CompletionItemKind.Field, "name: string")
    assert item.documentation.value == "As it is signed."


def test_a_key_gets_its_colon_unless_it_has_one(project):
    assert project.show(ABOVE + "read({ pa‸ })").completions()["path"].insert_text == "path: "
    assert project.show(ABOVE + 'read({ pa‸: "a" })').completions()["path"].insert_text is None


@pytest.mark.parametrize("trigger", ["{", "/", "<"])
def test_an_operator_or_a_block_does_not_open_the_list(project, trigger):
    assert project.show(ABOVE + f"if 1 {trigger}‸").completions(trigger) == {}


def test_a_hole_opens_the_list(project):
    assert "change" in project.show(ABOVE + "@`About ${‸").completions("{")


def test_choosing_an_unlisted_tool_lists_it(editor):
    item = editor.show(header("tools: read") + "gre‸").completions()["grep"]
    assert editor.edited(item.additional_text_edits) == header("tools: read, grep") + "gre"


@pytest.mark.parametrize("name", ["my notes.thetalib", 'it\'s "ours".thetalib', "odd\x01.thetalib"])
def test_choosing_a_path_gives_one_that_resolves(editor, name):
    editor.save(f"lib/{name}", "fn f() { 1 }\n")
    [item] = editor.show(PROMPT + f'import {{ f }} from "./lib/{name[:2]}‸"\nf()\n').completions().values()
    assert editor.show(editor.edited([item.text_edit])).codes() == []


def test_a_long_list_is_narrowed_by_what_is_typed_and_distant_names_keep_their_types(editor):
    lets = 'let seed = "a"\nlet words = seed.split(" ")\n' + "".join(f"let n{i} = {i}\n" for i in range(400))
    found = editor.show(PROMPT + lets + "wor‸").at_cursor(lsp.TEXT_DOCUMENT_COMPLETION)
    assert found.is_incomplete and found.items[0].label == "words"
    assert list(editor.show(PROMPT + lets + "words[0].‸").completions()) == list(METHODS["string"])
