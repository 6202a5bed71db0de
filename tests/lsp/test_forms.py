"""The forms that pi-theta lacks: lambdas, templates, maps, spreads, richer `match`, `defer`, and packages."""

import json
import re

import pytest
from lsprotocol import types as lsp
from pygls.exceptions import JsonRpcException

from lsp.editing import PROMPT, header
from lsp.mangling import FORMS
from theta_interp.check.builtins import METHODS

ABOVE = (
    header("tools: read, edit")
    + """enum Size { Small, Large }
schema Pin { x: integer, size: Size, note?: string }
let pins = from_json<array<Pin>>("[]")?
let pin = pins[0]
"""
)
FIELDS = ["x", "size", "note"]
MEMBERS = [*FIELDS, *METHODS["object"]]


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("pins.map(p => p.‸", MEMBERS),
        ("pins.map((p, i) => i.‸)", METHODS["number"]),
        ("pins.map(p => {\n  let q = p\n  q.‸", MEMBERS),
        ("pins.map(p => { at: p.‸", MEMBERS),
        ("pins.map(p => pins.some(q => q.x == p.‸", MEMBERS),
        ("pins.map(p => { at: p.x }).filter(row => row.‸", ["at", *METHODS["object"]]),
        ("pins\n  .filter(p => p.x > 0)\n  .‸\nlet later = 1", METHODS["array"]),
        ("pins.reduce((sum, p) => sum + p.‸", MEMBERS),
        ('pins.reduce((all, p) => all.‸, "")', METHODS["string"]),
        ("pins.map((p, ‸", []),
        ("`at ${pin.‸", MEMBERS),
        ("`at ${pins.map(p => `${p.‸}`)}`", MEMBERS),
        ("@`at ${pins.map(p => p.‸", MEMBERS),
        ("`pin.‸`", []),
        ("[...pins.‸", METHODS["array"]),
        ("Pin { ...pin.‸", MEMBERS),
        ("Pin { ...pin, ‸", FIELDS),
        ("let x = 1\nPin { x, ‸, note }", ["size"]),
        ("Pin {\n  x: pins\n    .length\n  ‸", ["size", "note"]),
        ("Pin {\n  note: pin.note\n    ?? pin.‸", MEMBERS),
        ("let other = { ...pin, ‸", FIELDS),
        ("let other: Pin = { x: 1, ‸", ["size", "note"]),
        ("fn f(p: Pin) { 1 }\nf({ ‸", FIELDS),
        ("fn f(): Pin {\n  if true {\n    { x: 1, ‸", ["size", "note"]),
        ("pins.append({ ‸", FIELDS),
        ('edit({ path: "a", edits: [{ ‸', ["oldText", "newText"]),
        ("let row = { at: 1, ‸", ["pin", "pins"]),
        ("let row = { match: 1, if: pin.‸", MEMBERS),
        ("let n = if pin.x > 0 { pin.‸", MEMBERS),
        ("(pins.find(p => true) ?? pin).‸", MEMBERS),
        ("defer { pin.‸", MEMBERS),
        ("match pin.size { ‸", ["Size.Small", "Size.Large"]),
        ("match pin.size { Size.‸", ["Small", "Large"]),
        ("match pin.size { Size.Small => 1, Size.‸", ["Large"]),
        ("match pin.size { Size.Small | ‸", ["Size.Large"]),
        ("match pin.size { Size.Small if true => 1, ‸", ["Size.Small", "Size.Large"]),
        ("match pin { Pin { size: Size.‸", ["Small", "Large"]),
        ("match pin { p if p.‸", MEMBERS),
        ("match pin { _ => return pin.‸", MEMBERS),
        ("pins.groupBy(p => p.size).‸", METHODS["map"]),
        ("pins.groupBy(p => p.size).entries().map(e => e.‸", ["key", "value", *METHODS["object"]]),
        ("pin.size.‸", METHODS["enum"]),
        ('read({ path: "a" }).‸', METHODS["Result"]),
        ('from_json<Pin>("")?.‸', MEMBERS),
    ],
)
def test_all_that_is_offered(editor, typed, offered):
    assert sorted(editor.show(ABOVE + typed).completions()) == sorted(offered)


@pytest.mark.parametrize(
    ("typed", "among", "not_among"),
    [
        ("fn far(p: Pin) { true }\npins.filter(‸", ["far"], ["let"]),
        ("pins.map((p, i) => ‸", ["p", "i", "pin", "if"], ["let"]),
        ("pins.map(p => p)\n‸", ["defer"], ["p"]),
        ("for a in pins { pins.map(p => { ‸", ["let", "p", "a"], ["return", "break"]),
        ("for a in pins { match a { _ => ‸", ["return", "break", "continue"], ["let"]),
        ("defer { ‸", ["pin", "let"], ["return"]),
        ("`at ${‸", ["pin"], ["let"]),
        ("Pin { ...‸", ["pin"], ["size"]),
        ("let other: Pin = { ‸", [*FIELDS, "pin"], []),
        ("let size: Size = if true { ‸", ["Size.Small"], []),
        ("let m: ‸", ["map", "json"], ["pin"]),
        ("let m: map<‸", ["string"], ["pin"]),
        ("let m: map<string, ‸", ["json", "Pin"], ["pin"]),
        ("schema A { by?: ‸", ["json", "Pin"], ["pin"]),
        ("from_json<‸", ["Pin", "array"], ["pin"]),
        ("from_json<arr‸", ["array"], ["pin"]),
        ('match read({ path: "a" }) { Err(e) => e.‸', ["describe", "message"], ["x"]),
    ],
)
def test_only_what_is_in_reach_is_offered(editor, typed, among, not_among):
    offered = set(editor.show(ABOVE + typed).completions())
    assert (set(among) - offered, set(not_among) & offered) == (set(), set())


def test_a_method_is_offered_with_the_type_of_the_elements(editor):
    assert (
        editor.show(ABOVE + "pins.‸").completions()["find"].detail == "find(test: (x: Pin, i?) => boolean): Pin | null"
    )


@pytest.mark.parametrize(
    ("typed", "label", "active"),
    [
        ("pins.map(‸", "map(each: (x: Pin, i?) => U): array<U>", 0),
        ("pins.map((p, ‸", "map(each: (x: Pin, i?) => U): array<U>", 0),
        ("pins.map(p => p.size‸ )", "map(each: (x: Pin, i?) => U): array<U>", 0),
        ("pins.reduce((sum, p) => ‸", "reduce(step: (sum: U, x: Pin, i?) => U, first: U): U", 0),
        ("pins.reduce((sum, p) => sum, ‸", "reduce(step: (sum: U, x: Pin, i?) => U, first: U): U", 1),
        ("pins.groupBy(p => p.size).get(‸", "get(key: string): array<Pin> | null", 0),
        ("from_json<Pin>(‸", "from_json(text: string): Result<Pin, QueryError>", 0),
    ],
)
def test_signature_help(editor, typed, label, active):
    found = editor.show(ABOVE + typed).at_cursor(lsp.TEXT_DOCUMENT_SIGNATURE_HELP)
    assert (found.signatures[0].label, found.active_parameter) == (label, active)


@pytest.fixture
def forms(editor):
    editor.save("main.theta", FORMS)
    return editor


@pytest.mark.parametrize(
    ("place", "shown"),
    [
        ("+ ea‸ch.x", "each: Pin"),
        ("${pla‸ce.row}", "let place: { row: integer, column: integer }"),
        ("${pin.no‸te", "note?: string"),
        (".ma‸p(", "map(each: (x: Pin, i?) => string): array<string>"),
        (".red‸uce(", "reduce(step: (sum: integer, x: Pin, i?) => integer, first: integer): integer"),
        ("from_j‸son", "from_json(text: string): Result<array<Pin>, QueryError>"),
        ("find(is_small‸)", "fn is_small(pin: Pin): boolean"),
        ("= lo‸ad(", "fn load(path: string): Result<array<Pin>, QueryError>"),
        ("Pin { ‸x, ", "let x: integer"),
        ("Size.La‸rge", "Size.Large"),
        ("?‸? Pin", "Pin"),
    ],
)
def test_hover(forms, place, shown):
    assert forms.point(place).hover().splitlines()[1] == shown


def test_inlay_hints_in_a_lambda(editor):
    hinted = PROMPT + (
        "fn twice(n: integer): integer { n * 2 }\n"
        '["a"].map((word«: string», i«: integer») => { let size«: integer» = word.length\n size + i }).map(twice)\n'
    )
    assert editor.show(re.sub("«.*?»", "", hinted)).hinted() == hinted


def test_definitions_and_references(forms):
    assert forms.point("${p‸in.note").definition() == "main.theta: .map((«pin», i) => {"
    assert forms.point("${place.r‸ow").definition() == "main.theta: let place = { «row»: i, column: pin.x }"
    assert forms.point("Size.Med‸ium").definition() == "main.theta: enum Size { Small, «Medium», Large }"
    assert forms.point("(is_small‸)").definition() == "main.theta: fn «is_small»(pin: Pin): boolean {"
    assert forms.point("filter(p‸in").references() == [
        "main.theta: .filter(pin => «pin».note != null)",
        "main.theta: .filter(«pin» => pin.note != null)",
    ]


@pytest.mark.parametrize(
    ("place", "new", "replaced"),
    [
        ("(sum, ea‸ch)", "one", [("each", "one")]),
        ("fn is_s‸mall", "is_tiny", [("is_small", "is_tiny")]),
        ("Size.Med‸ium", "Middle", [("Medium", "Middle")]),
        ("let ‸x", "y", [("let x", "let y"), ("{ x,", "{ x: y,"), ("if x", "if y")]),
        ("  ‸x: integer", "y", [("x: integer", "y: integer"), (".x", ".y"), ("{ x,", "{ y: x,")]),
        ("load(pa‸th", "file", [("(path", "(file"), (", path]", ", file]"), ("{ path }", "{ path: file }")]),
        ("place.r‸ow", "line", [("row", "line")]),
        ("no‸te?", "by", [("note", "by")]),
    ],
)
def test_rename(forms, place, new, replaced):
    expected = FORMS
    for old, text in replaced:
        expected = expected.replace(old, text)
    assert forms.point(place).rename(new) == {"main.theta": expected}


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("let ‸a = 1\nlet row = { a, b: 2 }\nrow.a", "let z = 1\nlet row = { a: z, b: 2 }\nrow.a"),
        ("let a = 1\nlet row = { a, b: 2 }\nrow.‸a", "let a = 1\nlet row = { z: a, b: 2 }\nrow.z"),
        ("let ‸a = 1\nlet block = { a }\nblock", "let z = 1\nlet block = { z }\nblock"),
        (
            "schema A { ‸a: string }\nschema B { a?: string }\nfn f(old: A) { B { ...old } }",
            "schema A { z: string }\nschema B { z?: string }\nfn f(old: A) { B { ...old } }",
        ),
    ],
)
def test_rename_keeps_what_an_object_holds(editor, before, after):
    assert editor.show(PROMPT + before).rename("z") == {"main.theta": PROMPT + after}


def test_a_lambdas_parameter_may_not_take_a_name_that_its_body_uses(forms):
    with pytest.raises(JsonRpcException, match="already means"):
        forms.show(PROMPT + "let step = 1\n[1].map(‸n => n + step)").rename("step")


def test_an_empty_result_pattern_has_no_variable_to_colour(editor):
    text = ABOVE + "match Ok(pin.size) { Ok() => 1, Err(_) => 0 }"
    assert all(written for written, *_ in editor.show(text).colours())


def test_colours_and_folds(forms):
    colours = forms.show(FORMS).colours()
    assert set(colours) >= {
        ("defer", "keyword"),
        ("??", "operator"),
        ("...", "operator"),
        ("map", "type"),
        ("json", "type"),
        ("map", "method", "defaultLibrary"),
        ("each", "parameter", "declaration", "readonly"),
        ("from", "property", "declaration"),
        ("Medium", "enumMember"),
        (" sizes", "string"),
    }
    assert colours.count(("if", "keyword")) == 2
    lines = FORMS.splitlines()
    folds = {
        lines[each.start_line].strip(): each.end_line - each.start_line
        for each in forms.on_file(lsp.TEXT_DOCUMENT_FOLDING_RANGE)
    }
    assert (folds["defer {"], folds[".map((pin, i) => {"]) == (1, 2)


@pytest.mark.parametrize(
    ("before", "title", "after"),
    [
        ('let n = 1\n"wt/‸${n}"', "Change to backticks", "let n = 1\n`wt/${n}`"),
        ("let n = ‸if true { 1 }\nn", "Add `else`", "let n = if true { 1 } else { null }\nn"),
        ("‸if true { 1 } else { 2 }", "Make it a value", "(if true { 1 } else { 2 })"),
        ("let mut a = [1]\n‸a.append(2)\na", "Assign it to `a`", "let mut a = [1]\na = a.append(2)\na"),
        ("fn f(a: ‸any) { a }", "Change to `json`", "fn f(a: json) { a }"),
        (
            "‸par for n in [1] { n }\n1", "Stop if a lane has failed",
            "for result in par for n in [1] { n } { result? }\n1",
        ),
        (
            "enum E { A, B }\n‸match E.A { E.A => 1 }", "Add the missing arm",
            "enum E { A, B }\nmatch E.A { E.A => 1, E.B => 0 }",
        ),
        (
            "schema A { title: string }\nlet titel = `a`\nA { ‸titel }", "Change to `title`",
            "schema A { title: string }\nlet titel = `a`\nA { title: titel }",
        ),
        (
            "schema A { title: string }\nlet titel = `a`\nA { ‸title }", "Change to `titel`",
            "schema A { title: string }\nlet titel = `a`\nA { title: titel }",
        ),
        (
            "schema A { title: string }\nlet title = @`a`\nA { ‸title }", "Add `?`",
            "schema A { title: string }\nlet title = @`a`\nA { title: title? }",
        ),
    ],
)  # fmt: skip
def test_a_fix(editor, before, title, after):
    fixed = editor.show(PROMPT + before).fixes()[title]
    assert (fixed, editor.show(fixed).codes()) == (PROMPT + after, [])


LIBRARY = 'fn show(path: string) {\n  read({ path })? + read({ path: "b" })? + ls({})?\n}\nfn other() { 1 }\n'


def test_tools_in_a_library(editor):
    editor.save("lib.thetalib", LIBRARY)
    item = editor.show("fn f() { re‸", "new.thetalib").completions()["read"]
    assert item.additional_text_edits is None
    assert list(editor.show("fn f() { read({ ‸", "new.thetalib").completions()) == ["path", "offset", "limit"]

    editor.point("re‸ad({ path })", "lib.thetalib")
    assert "Reads a file." in editor.hover()
    assert (editor.definition(), len(editor.references())) == (None, 2)
    with pytest.raises(JsonRpcException, match="tool of the theta that uses this library"):
        editor.rename("load")

    body = 'import { sh‸ow } from "./lib.thetalib"\nshow("a")?\n'
    assert list(editor.show(PROMPT + body).fixes()) == ["Add `read` to `tools:`", "Add `ls` to `tools:`"]
    fixed = editor.show(header("tools: read") + body).fixes()["Add `ls` to `tools:`"]
    assert fixed == header("tools: read, ls") + body.replace("‸", "")


@pytest.fixture
def packages(editor):
    """One package from npm, one from a folder of the project, and one that has nothing for Theta."""
    for folder, name in ((".pi/npm/node_modules/@acme/kit", "@acme/kit"), ("vendor/own", "own-kit")):
        editor.save(f"{folder}/package.json", json.dumps({"name": name}))
        editor.save(f"{folder}/lib/text.thetalib", "fn shout() { 1 }\nfn whisper() { 0 }\n")
    editor.save(".pi/settings.json", json.dumps({"packages": ["../vendor/own"]}))
    editor.save("node_modules/plain/package.json", json.dumps({"name": "plain"}))
    return editor


def test_completion_of_a_package_import(packages):
    def offered(path):
        return packages.show(PROMPT + f'import {{ shout }} from "{path}‸"').completions()

    assert {"@acme/kit/", "own-kit/", "./vendor/"} <= set(offered("")) and "plain/" not in offered("")
    assert packages.edited([offered("@acme/")["@acme/kit/"].text_edit]).endswith('"@acme/kit/"')
    assert list(offered("@acme/kit/")) == ["lib/"]
    assert list(offered("own-kit/lib/t")) == ["text.thetalib"]
    names = packages.show(PROMPT + 'import { ‸ } from "own-kit/lib/text.thetalib"').completions()
    assert list(names) == ["shout", "whisper"]


def test_an_installed_package_is_linked_and_left_as_it_is(packages):
    library = ".pi/npm/node_modules/@acme/kit/lib/text.thetalib"
    packages.show(PROMPT + 'import { shout } from "@acme/kit/lib/text.thetalib"\nshout() + whisper()\n')
    [link] = packages.on_file(lsp.TEXT_DOCUMENT_DOCUMENT_LINK)
    assert (packages.covered(link.range), packages.name(link.target)) == ("@acme/kit/lib/text.thetalib", library)
    assert packages.point("sh‸out()").definition() == f"{library}: fn «shout»() {{ 1 }}"
    with pytest.raises(JsonRpcException, match="installed package"):
        packages.rename("yell")
    with pytest.raises(JsonRpcException, match="belongs to the package `@acme/kit`"):
        packages.point("te‸xt.thetalib").rename("./words.thetalib")
    fixed = packages.point("whis‸per").fixes()["Import `whisper` from `@acme/kit/lib/text.thetalib`"]
    assert packages.show(fixed).codes() == []


def test_a_move_keeps_the_name_of_a_package_in_its_imports(packages):
    def moving(old, new):
        files = lsp.RenameFilesParams([lsp.FileRename(packages.uri(old), packages.uri(new))])
        return packages.after(packages.request(lsp.WORKSPACE_WILL_RENAME_FILES, files) or lsp.WorkspaceEdit())

    packages.save("main.theta", text := PROMPT + 'import { shout } from "own-kit/lib/text.thetalib"\nshout()\n')
    assert moving("main.theta", "jobs/main.theta") == {}
    assert moving("vendor/own/lib", "vendor/own/src") == {"main.theta": text.replace("/lib/", "/src/")}


def test_the_options_of_queries_and_calls(editor):
    def offered(marked):
        editor.show(marked)
        return set(editor.completions())

    def described(marked):
        editor.show(marked)
        return editor.hover()

    above = f"{PROMPT}subagent fn f(): string {{ @`a` }}\n"
    assert offered(above + "@`a` with { ‸ }") & {"images", "system"} == {"images"}
    assert offered(above + "f() with { ‸ }") & {"images", "system"} == {"system"}
    assert "context" in offered("---\nmode: subagent\n‸\n---\n")
    assert "context" in offered(PROMPT + "subagent fn g(): string with { ‸ } { @`a` }")
    assert {"requests", "tokens", "cost"} <= offered(PROMPT + "usage().‸")
    assert "spent" in described(PROMPT + "us‸age()")
    assert "AGENTS.md" in described("---\nmode: subagent\ncon‸text: true\n---\n")
    assert "Image files" in described(PROMPT + '@`a` with { ima‸ges: ["a.png"] }?')
