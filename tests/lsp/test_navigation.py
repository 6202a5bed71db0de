import pytest
from lsprotocol import types as lsp
from pygls.exceptions import JsonRpcException

from lsp.editing import PROMPT, header


@pytest.mark.parametrize(
    ("place", "target"),
    [
        ("= no‸tes.padEnd", 'main.theta: let mut «notes» = read({ path: "notes.md" })?'),
        ("${topic‸}", "main.theta: «topic»: string"),
        ("= r‸un(", "main.theta: tools: read, exec as «run», ./worker.theta"),
        ("  wor‸ker(", "main.theta: tools: read, exec as run, «./worker.theta»"),
        (", ./wor‸ker.theta", "worker.theta: «»---"),
        ('invoke("./wor‸ker', "worker.theta: «»---"),
        ("./peo‸ple", "people.thetalib: «»/// Someone who answers for a change."),
        ("=> gr‸eet(", "people.thetalib: fn «greet»(owner: Owner, loud: boolean): string {"),
        ("floor: Ri‸sk", 'people.thetalib: enum «Risk» { Low = "low", High = "high" }'),
        ("Risk.L‸ow", 'people.thetalib: enum Risk { «Low» = "low", High = "high" }'),
        ("change.ti‸tle", "main.theta: «title»: string,"),
        ("notes.pad‸End", None),
    ],
)
def test_definition(project, place, target):
    assert project.point(place).definition() == target


def test_references_reach_closed_files_and_frontmatter(project):
    project.point("enum Ri‸sk", "people.thetalib")
    assert project.references(with_declaration=False) == [
        "main.theta: @<«Risk»>`🙂 How risky is ${change.title}?",
        "main.theta: floor: Risk = «Risk».Low",
        "main.theta: floor: «Risk» = Risk.Low",
        'main.theta: import { Owner, «Risk», greet } from "./people.thetalib"',
        "main.theta: risk: «Risk»,",
        "main.theta: subagent fn judge(change: Change, depth: integer): «Risk» with { tools: [grep] } {",
    ]
    assert len(project.references()) == 7


def test_references_of_a_path_are_the_files_callers(project):
    assert project.point('invoke("./wor‸ker').references() == [
        'main.theta: invoke("«./worker.theta»", notes, same)?',
        "main.theta: tools: read, exec as run, «./worker.theta»",
        "main.theta: «worker»(tag, i)?",
    ]


def test_highlights_keep_to_one_variable(project):
    found = project.point("let cha‸nge").at_cursor(lsp.TEXT_DOCUMENT_DOCUMENT_HIGHLIGHT)
    assert [project.covered(each.range) for each in found] == ["change"] * 4


@pytest.mark.parametrize(
    ("file", "place", "new", "replaced"),
    [
        ("main.theta", "${to‸pic}", "theme", {"main.theta": [("topic", "theme")]}),
        ("worker.theta", "tr‸ies:", "goes", {"worker.theta": [("tries:", "goes:"), ("{tries}", "{goes}")]}),
        ("main.theta", "=> gr‸eet", "hail", {name: [("greet", "hail")] for name in ("main.theta", "people.thetalib")}),
        ("people.thetalib", "L‸ow", "Mild", {name: [("Low", "Mild")] for name in ("main.theta", "people.thetalib")}),
        ("main.theta", "= r‸un(", "shell", {"main.theta": [("run", "shell")]}),
        ("main.theta", "= re‸ad(", "load", {"main.theta": [("read,", "read as load,"), ("read(", "load(")]}),
        (
            "main.theta", "  wor‸ker(", "job",
            {"main.theta": [("worker.theta\n", "worker.theta as job\n"), ("worker(", "job(")]},
        ),
        ("main.theta", "+ ti‸tle", "it", {"main.theta": [("title }", "title: it }"), ("+ title", "+ it")]}),
        (
            "main.theta", "change.ti‸tle", "name",
            {"main.theta": [("title:", "name:"), (".title", ".name"), (", title }", ", name: title }")]},
        ),
    ],
)  # fmt: skip
def test_rename(project, file, place, new, replaced):
    expected = {name: project.text(name) for name in replaced}
    for name, pairs in replaced.items():
        for old, text in pairs:
            expected[name] = expected[name].replace(old, text)
    assert project.point(place, file).rename(new) == expected


def test_rename_follows_a_name_through_exports_and_stops_at_an_alias(editor):
    editor.save("base.thetalib", "fn one() { 1 }\n")
    editor.save("deep/all.thetalib", 'export { one } from "../base.thetalib"\n')
    editor.save("main.theta", PROMPT + 'import { one as uno } from "./deep/all.thetalib"\nuno()\n')
    editor.save("other.theta", PROMPT + "fn one() { 1 }\none()\n")
    assert editor.point("fn o‸ne", "base.thetalib").rename("first") == {
        name: editor.text(name).replace("one", "first") for name in ("base.thetalib", "deep/all.thetalib", "main.theta")
    }
    assert editor.point("u‸no()").rename("eins") == {"main.theta": editor.text().replace("uno", "eins")}


def test_rename_of_a_field_covers_the_schemas_of_its_union(editor):
    text = PROMPT + (
        'schema A { kind: "a" }\nschema B { kind: "b" }\nschema Either by kind = A | B\n'
        "fn f(either: Either) { either.kind }\n"
    )
    apart = "schema C { kind: string }\n"
    assert editor.show(text + apart).point("A { ki‸nd").rename("tag") == {
        "main.theta": text.replace("kind", "tag") + apart
    }


@pytest.mark.parametrize(
    ("place", "new", "reason"),
    [
        ("let sta‸tus", "notes", "already means|would cause"),
        ("let sta‸tus", "match", "keyword"),
        ("let sta‸tus", "two words", "not a name"),
        ("let sta‸tus", "Status", "would cause a mistake"),
        ("fn la‸bel", "judge", "would cause a mistake"),
        ("notes.pad‸End", "fill", "built in"),
        ('invoke("./wor‸ker', "./main.theta", "exists already"),
        ('invoke("./wor‸ker', "./job.txt", "ends in `.theta`"),
    ],
)
def test_a_rename_that_would_break_the_program_is_refused(project, place, new, reason):
    with pytest.raises(JsonRpcException, match=reason):
        project.point(place).rename(new)


def test_rename_is_refused_while_a_use_does_not_parse(editor):
    with pytest.raises(JsonRpcException, match=r"main.theta:5:1 has a syntax error"):
        editor.show(PROMPT + "let to‸tal = 1\nlet b = = total\n").rename("sum")


def test_prepare_rename_selects_the_name(project):
    assert project.point("let sta‸tus").at_cursor(lsp.TEXT_DOCUMENT_PREPARE_RENAME).placeholder == "status"
    assert project.point("whi‸le").at_cursor(lsp.TEXT_DOCUMENT_PREPARE_RENAME) is None


def test_renaming_a_path_moves_the_file_and_keeps_its_tools_name(project):
    edit = project.point('invoke("./wor‸ker').at_cursor(lsp.TEXT_DOCUMENT_RENAME, new_name="./jobs/job.theta")
    moved = project.text().replace("./worker.theta", "./jobs/job.theta").replace("job.theta\n", "job.theta as worker\n")
    assert project.after(edit) == {"main.theta": moved}
    move = edit.document_changes[-1]
    assert (project.name(move.old_uri), project.name(move.new_uri)) == ("worker.theta", "jobs/job.theta")


def test_moving_a_folder_mends_the_paths_into_it_and_out_of_it(editor):
    editor.save("base.thetalib", "fn one() { 1 }\n")
    editor.save("old/job.theta", header(mode="subagent") + 'import { one } from "../base.thetalib"\none()\n')
    editor.save("main.theta", header("tools: ./old/job.theta") + "job()?\n")
    files = lsp.RenameFilesParams([lsp.FileRename(editor.uri("old"), editor.uri("a/b"))])
    assert editor.after(editor.request(lsp.WORKSPACE_WILL_RENAME_FILES, files)) == {
        "main.theta": editor.text().replace("./old/", "./a/b/"),
        "old/job.theta": editor.text("old/job.theta").replace("../", "../../"),
    }
