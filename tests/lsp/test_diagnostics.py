from lsprotocol import types as lsp

from lsp.editing import PROMPT, header

IMPORTER = PROMPT + 'import { twice } from "./sums.thetalib"\ntwice(2)\n'
LIBRARY = "fn twice(n: integer): integer { n * 2 }\n"


def test_the_sample_project_is_clean(project):
    assert project.point("‸let change").client.diagnostics[project.uri("main.theta")] == ()


def test_a_mistake_has_a_code_a_hint_and_a_related_place_and_clears_when_mended(editor):
    [found] = editor.show(PROMPT + "let total = 1\ntotal = 2\ntotal\n").diagnostics()
    assert (found.code, found.severity) == ("theta/parse/immutable-rebinding", lsp.DiagnosticSeverity.Error)
    assert editor.covered(found.range) == "total" and "\nhelp: " in found.message
    assert [editor.place(each.location) for each in found.related_information] == ["main.theta: let «total» = 1"]
    assert editor.show(PROMPT + "let mut total = 1\ntotal = 2\ntotal\n").codes() == []


def test_what_is_unused_is_a_faded_warning(editor):
    [found] = editor.show(PROMPT + "let spare = 1\n").diagnostics()
    assert (found.severity, list(found.tags)) == (lsp.DiagnosticSeverity.Warning, [lsp.DiagnosticTag.Unnecessary])


def test_an_unsaved_library_counts_until_it_is_closed(editor):
    editor.save("sums.thetalib", LIBRARY)
    assert editor.show(IMPORTER).codes() == []
    editor.asked.clear()
    editor.show(LIBRARY.replace("twice", "double"), "sums.thetalib")
    assert [editor.covered(found.range) for found in editor.diagnostics()] == ["twice"]
    assert set(editor.asked) == {lsp.WORKSPACE_INLAY_HINT_REFRESH, lsp.WORKSPACE_SEMANTIC_TOKENS_REFRESH}
    editor.close("sums.thetalib")
    editor.until(lambda: not editor.codes())


def test_a_library_that_was_never_saved_can_be_imported(editor):
    assert editor.show(IMPORTER).codes() == ["unresolvable-thetalib-path"]
    assert editor.show(LIBRARY, "sums.thetalib").codes() == []


def test_a_change_on_disk_counts(editor):
    assert editor.show(IMPORTER).codes() == ["unresolvable-thetalib-path"]
    editor.save("sums.thetalib", LIBRARY)
    event = lsp.FileEvent(editor.uri("sums.thetalib"), lsp.FileChangeType.Created)
    editor.client.workspace_did_change_watched_files(lsp.DidChangeWatchedFilesParams([event]))
    editor.until(lambda: not editor.codes())
    (editor.root / "sums.thetalib").unlink()
    editor.client.text_document_did_save(lsp.DidSaveTextDocumentParams(editor.document))
    editor.until(editor.codes)


def test_a_closed_library_shows_its_mistakes_while_an_open_file_needs_it(editor):
    editor.save("sums.thetalib", LIBRARY.replace("n * 2", "m * 2"))
    assert editor.show(IMPORTER).codes("sums.thetalib") == ["unknown-identifier"]
    assert editor.show(PROMPT + "1\n").codes("sums.thetalib") == []


def test_closing_a_file_clears_its_mistakes(editor):
    assert editor.show(PROMPT + "nothing\n").codes() == ["unknown-identifier"]
    editor.close("main.theta")
    editor.until(lambda: not editor.codes())


def test_editing_a_theta_updates_its_callers(editor):
    editor.save("job.theta", header("params: { n: integer }", mode="subagent") + "n\n")
    assert editor.show(header("tools: ./job.theta") + "job(1)?\n").codes() == []
    editor.show(header("params: { n: string }", mode="subagent") + "n\n", "job.theta")
    assert [editor.covered(found.range) for found in editor.diagnostics()] == ["1"]


def test_each_file_of_a_cycle_shows_it_on_its_own_import(editor):
    editor.show('import { b } from "./b.thetalib"\nfn a(): integer { b() }\n', "a.thetalib")
    editor.show('import { a } from "./a.thetalib"\nfn b(): integer { a() }\n', "b.thetalib")
    for name, other in (("a.thetalib", "./b.thetalib"), ("b.thetalib", "./a.thetalib")):
        assert editor.codes(name) == ["import-cycle"]
        assert other in editor.covered(editor.diagnostics(name)[0].range, name)


def test_a_buffer_that_is_no_file_is_checked(editor):
    assert editor.show(PROMPT + "nothing\n", "untitled:Untitled-1").codes("untitled:Untitled-1") == [
        "unknown-identifier"
    ]


def test_a_file_opened_through_a_link_keeps_its_own_uri(editor):
    editor.save("real/main.theta", PROMPT)
    (editor.root / "link").symlink_to("real")
    assert editor.show(PROMPT + "nothing\n", "link/main.theta").codes("link/main.theta") == ["unknown-identifier"]


def test_a_file_past_the_limit_is_refused(editor):
    assert editor.show(PROMPT + "1\n" * 1_100_000).codes() == ["source-too-large"]
