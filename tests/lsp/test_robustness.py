"""No request on any text kills the server, fails inside it, or gives a place that is not in the file."""

import json
import subprocess
from random import Random

import pytest
from lsprotocol import types as lsp
from pygls.exceptions import JsonRpcException

from harness import THETA_LSP
from lsp.editing import CURSOR, PROMPT, Editor
from lsp.mangling import FORMS, SAMPLE, mangled


def ask_everything(editor, name):
    for found in editor.diagnostics(name):
        editor.covered(found.range, name)
    for item in editor.completions().values():
        editor.edited([*filter(None, [item.text_edit]), *(item.additional_text_edits or ())], name)
    for ask in (editor.hover, editor.definition, editor.references, editor.fixes, editor.hinted, editor.colours):
        ask()
    editor.at_cursor(lsp.TEXT_DOCUMENT_SIGNATURE_HELP)
    editor.at_cursor(lsp.TEXT_DOCUMENT_DOCUMENT_HIGHLIGHT)
    editor.on_file(lsp.TEXT_DOCUMENT_FOLDING_RANGE)
    editor.on_file(lsp.TEXT_DOCUMENT_CODE_ACTION, range=editor.everything(), context=lsp.CodeActionContext([]))
    editor.request(lsp.WORKSPACE_SYMBOL, lsp.WorkspaceSymbolParams("r"))
    for may_refuse in (editor.formatted, lambda: editor.at_cursor(lsp.TEXT_DOCUMENT_RENAME, new_name="fresh")):
        try:
            may_refuse()
        except JsonRpcException as error:
            assert error.code == lsp.LSPErrorCodes.RequestFailed, error


@pytest.mark.parametrize(("seed", "encoding"), list(enumerate(["utf-8", "utf-16", "utf-32"])))
def test_mangled_text(project, seed):
    random = Random(seed)
    for _ in range(6):
        name, text = random.choice([("main.theta", FORMS), ("main.theta", SAMPLE["main.theta"]), *SAMPLE.items()])
        for _ in range(4):
            text, cursor = mangled(text, random)
            cursor = random.choice([cursor, random.randint(0, len(text))])
            ask_everything(project.show(text[:cursor] + CURSOR + text[cursor:], name), name)


@pytest.mark.parametrize(
    "text",
    [
        "‸",
        "\ufeff‸",
        "---‸",
        PROMPT + "schema Parcel {\n  t‸",
        PROMPT + '"\ud83d" ‸',
        PROMPT + "(" * 5000 + "‸",
        PROMPT + "@`${" * 5000 + "‸",
        PROMPT + "1" + " + 1" * 5000 + ".‸",
        PROMPT + '"a"' + ".trim()" * 5000 + ".‸",
        PROMPT + "schema A = B\nschema B = A\nfn f(a: A) { a.‸ }\n@<A>`a`",
        PROMPT + "schema A = B\nschema B = A\n@<A>`‸a`",
        PROMPT + "schema A = array<A> | A | { a: A }\n@<A>`‸a`",
        PROMPT + 'invoke("./main.theta", ‸',
        PROMPT + 'import { a } from "./\0/‸',
        PROMPT + 'import { a } from "' + "a" * 5000 + '/‸.thetalib"',
        "---\nmode: &a prompt\ntools: &b [*a, *a]\nparams: { a‸: *b, '': *a }\n---\n",
    ],
    ids=lambda text: ascii(text.removeprefix(PROMPT)[:20]),
)
def test_extreme_text(editor, text):
    ask_everything(editor.show(text), "main.theta")


@pytest.mark.parametrize("text", [SAMPLE["main.theta"], FORMS], ids=["sample", "forms"])
def test_a_file_typed_from_start_to_end(project, text):
    for end in range(0, len(text), 23):
        project.show(text[:end]).completions()
        project.at_cursor(lsp.TEXT_DOCUMENT_SIGNATURE_HELP)
    assert project.show(text).codes() == []


def test_a_position_or_a_file_that_does_not_exist(editor):
    editor.show(PROMPT + "let word = 1\nword")
    editor.cursor = lsp.Position(4, 900)
    assert editor.definition() == "main.theta: let «word» = 1"
    editor.cursor = lsp.Position(900, 0)
    assert "word" in editor.completions()
    editor.document = lsp.TextDocumentIdentifier(editor.uri("gone.theta"))
    assert editor.hover() is None


def test_a_client_that_declares_nothing_is_asked_for_nothing(tmp_path):
    editor = Editor(capabilities=lsp.ClientCapabilities())
    try:
        editor.enter(tmp_path)
        for name, text in SAMPLE.items():
            editor.show(text, name)
        assert (editor.codes(), editor.asked) == ([], [])
        editor.show(PROMPT + "/// A *box*.\nschema Box { size: integer }\nlet box: B‸ox = Box { size: 1 }")
        hover = editor.at_cursor(lsp.TEXT_DOCUMENT_HOVER).contents
        assert (hover.kind, "```" in hover.value) == ("plaintext", False) and hover.value.startswith("schema Box")
        item = editor.completions()["Box"]
        assert (item.kind, item.documentation) == (lsp.CompletionItemKind.Class, "A *box*.")
        outline = editor.on_file(lsp.TEXT_DOCUMENT_DOCUMENT_SYMBOL)
        assert [(each.name, each.container_name) for each in outline] == [("Box", None), ("size", "Box"), ("box", None)]
        editor.show(SAMPLE["main.theta"])
        with pytest.raises(JsonRpcException, match="does not let a language server rename files"):
            editor.point('invoke("./wor‸ker').rename("./job.theta")
    finally:
        editor.quit()


def test_every_request_is_answered_and_a_removed_folder_is_forgotten(tmp_path):
    (tmp_path / "lib.thetalib").write_text("fn helper(): integer { 1 }")
    folder = {"uri": tmp_path.as_uri(), "name": "only"}
    newer = {"symbolKind": {"valueSet": [1, 99]}, "tagSupport": {"valueSet": [7]}}
    capabilities = {"textDocument": {"documentSymbol": newer, "hover": {"contentFormat": ["html"]}}}
    start = {"capabilities": capabilities, "rootUri": folder["uri"], "workspaceFolders": [folder], "trace": "loud"}
    search = {"method": "workspace/symbol", "params": {"query": "helper"}}
    messages = [
        {"id": "early", **search},
        {"id": "start", "method": "initialize", "params": start},
        {"id": "bad", "method": "textDocument/hover", "params": {"textDocument": 1}},
        {"id": "before", **search},
        {"method": "workspace/didChangeWorkspaceFolders", "params": {"event": {"added": [], "removed": [folder]}}},
        {"id": "after", **search},
        {"id": "end", "method": "shutdown"},
        {"id": "late", **search},
        {"method": "exit"},
    ]
    bodies = [json.dumps({"jsonrpc": "2.0", **message}) for message in messages]
    sent = "".join(f"Content-Length: {len(body)}\r\n\r\n{body}" for body in bodies)
    done = subprocess.run([THETA_LSP], input=sent.encode(), capture_output=True, timeout=120)
    replies = [json.loads(part.partition(b"\r\n\r\n")[2]) for part in done.stdout.split(b"Content-Length")[1:]]
    answers = {reply["id"]: reply.get("result", reply.get("error")) for reply in replies}

    assert (done.returncode, done.stderr) == (0, b"")
    assert answers["start"]["capabilities"]["hoverProvider"]
    assert [answers[name]["code"] for name in ("early", "bad", "late")] == [-32002, -32602, -32600]
    assert "$.params.position" in answers["bad"]["message"]
    assert (len(answers["before"]), answers["after"]) == (1, [])
