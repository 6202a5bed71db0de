"""An editor for tests: pytest-lsp's client and the real server, with positions worked out apart from the server's.

In the text of a file, `‸` marks the cursor.
"""

import asyncio
import re
from functools import lru_cache
from itertools import count
from pathlib import Path

from lsprotocol import types as lsp
from pygls.uris import to_fs_path
from pytest_lsp import ClientServerConfig, LanguageClient, client_capabilities
from pytest_lsp.client import DEFAULT_CLIENT_FEATURES, register_lsp_features

from harness import THETA_LSP

PROMPT = "---\nmode: prompt\n---\n"
CURSOR = "‸"
_CODECS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}
_PATIENCE = 30


def header(*lines, mode="prompt"):
    return "\n".join(["---", f"mode: {mode}", *lines, "---\n"])


@lru_cache(8)
def _lines(text):
    return list(re.finditer(r"([^\r\n]*)(?:\r\n|\r|\n|\Z)", text))


class Editor:
    def __init__(self, encoding="utf-16", capabilities=None):
        self.encoding = encoding
        self.root = None
        self.buffers = {}
        self.asked = []  # the methods of the server's own requests
        self._versions = count(1)
        self._published = {}
        self._loop = asyncio.new_event_loop()
        self.client = self.wait(ClientServerConfig([THETA_LSP], self._make_client).start())
        capabilities = capabilities or client_capabilities("neovim@v0.11.0")
        capabilities.general = lsp.GeneralClientCapabilities(position_encodings=[encoding])
        self.offers = self.wait(self.client.initialize_session(lsp.InitializeParams(capabilities))).capabilities

    def _make_client(self):
        def published(params):
            client.diagnostics[params.uri] = params.diagnostics
            self._published[params.uri] = params.version

        def noting(method):
            return lambda params: self.asked.append(method)

        client = LanguageClient()
        asked = (
            lsp.CLIENT_REGISTER_CAPABILITY,
            lsp.WORKSPACE_INLAY_HINT_REFRESH,
            lsp.WORKSPACE_SEMANTIC_TOKENS_REFRESH,
        )
        features = {lsp.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS: published, **{method: noting(method) for method in asked}}
        register_lsp_features(client, DEFAULT_CLIENT_FEATURES | features)
        return client

    def quit(self):
        self.wait(self.client.shutdown_session())
        self.wait(self.client.stop())
        self._loop.close()

    def wait(self, awaitable):
        return self._loop.run_until_complete(asyncio.wait_for(awaitable, _PATIENCE))

    def until(self, condition):
        async def watch():
            while not condition():
                await asyncio.sleep(0.002)

        self.wait(watch())

    def request(self, method, params):
        async def send():
            return await self.client.protocol.send_request_async(method, params)

        return self.wait(send())

    # Files

    def enter(self, root):
        """Closes every file, and makes a folder the only one of the workspace."""
        for name in list(self.buffers):
            self.close(name)
        added, removed = ([lsp.WorkspaceFolder(each.as_uri(), "root")] if each else [] for each in (root, self.root))
        change = lsp.WorkspaceFoldersChangeEvent(added, removed)
        self.client.workspace_did_change_workspace_folders(lsp.DidChangeWorkspaceFoldersParams(change))
        self.root = root

    def uri(self, name):
        return name if name.startswith("untitled:") else (self.root / name).as_uri()

    def name(self, uri):
        return uri if uri.startswith("untitled:") else Path(to_fs_path(uri)).relative_to(self.root).as_posix()

    def save(self, name, text):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_bytes(text.encode())

    def text(self, name="main.theta"):
        if name in self.buffers:
            return self.buffers[name]
        return (self.root / name).read_bytes().decode("utf-8-sig")

    def show(self, marked, name="main.theta"):
        """Opens or changes a buffer without saving it, and waits until all that it affects has been checked."""
        text, uri, version = marked.replace(CURSOR, ""), self.uri(name), next(self._versions)
        if name in self.buffers:
            changes = [lsp.TextDocumentContentChangeWholeDocument(text)]
            document = lsp.VersionedTextDocumentIdentifier(version, uri)
            self.client.text_document_did_change(lsp.DidChangeTextDocumentParams(document, changes))
        else:
            item = lsp.TextDocumentItem(uri, "theta", version, text)
            self.client.text_document_did_open(lsp.DidOpenTextDocumentParams(item))
        self.buffers[name] = text
        self.document, self.cursor = lsp.TextDocumentIdentifier(uri), self.position(marked.partition(CURSOR)[0])
        self.until(lambda: self._published.get(uri) == version)
        self.request(lsp.TEXT_DOCUMENT_DOCUMENT_SYMBOL, lsp.DocumentSymbolParams(self.document))  # its reply comes last
        return self

    def point(self, marked, name="main.theta"):
        """Opens a file, and puts the cursor in the one place that reads as `marked` does."""
        text, plain = self.text(name), marked.replace(CURSOR, "")
        assert text.count(plain) == 1
        return self.show(text.replace(plain, marked), name)

    def close(self, name):
        del self.buffers[name]
        self.client.text_document_did_close(lsp.DidCloseTextDocumentParams(lsp.TextDocumentIdentifier(self.uri(name))))

    # Positions and edits

    def position(self, before):
        codec, size = _CODECS[self.encoding]
        *above, line = re.split(r"\r\n|\r|\n", before)
        return lsp.Position(len(above), len(line.encode(codec, "surrogatepass")) // size)

    def offset(self, text, position):
        """Fails for a position that is outside its line, or inside a character."""
        codec, size = _CODECS[self.encoding]
        line = _lines(text)[position.line]
        units = line[1].encode(codec, "surrogatepass")
        assert position.character * size <= len(units), f"{position} is past the end of {line[1]!r}"
        return line.start() + len(units[: position.character * size].decode(codec, "surrogatepass"))

    def covered(self, range_, name="main.theta"):
        text = self.text(name)
        return text[self.offset(text, range_.start) : self.offset(text, range_.end)]

    def place(self, location):
        """The file's name, and the line with `«` and `»` around the range."""
        name = self.name(location.uri)
        text = self.text(name)
        start, end = (self.offset(text, position) for position in (location.range.start, location.range.end))
        before, after = re.split(r"[\r\n]", text[:start])[-1], re.split(r"[\r\n]", text[end:])[0]
        return f"{name}: {before.lstrip()}«{text[start:end]}»{after}"

    def edited(self, edits, name="main.theta"):
        text = self.text(name)
        spans = [(self.offset(text, e.range.start), self.offset(text, e.range.end), e.new_text) for e in edits]
        limit = len(text)
        for start, end, new in sorted(spans, reverse=True):
            assert start <= end <= limit, "edits overlap"
            text, limit = text[:start] + new + text[end:], start
        return text

    def after(self, edit):
        """The text that each file would have."""
        changes = edit.changes or {
            change.text_document.uri: change.edits
            for change in edit.document_changes or ()
            if isinstance(change, lsp.TextDocumentEdit)
        }
        return {self.name(uri): self.edited(edits, self.name(uri)) for uri, edits in changes.items()}

    def everything(self):
        return lsp.Range(lsp.Position(0, 0), self.position(self.text(self.name(self.document.uri))))

    # Requests, about the file that was shown last

    def diagnostics(self, name="main.theta"):
        return list(self.client.diagnostics.get(self.uri(name), ()))

    def codes(self, name="main.theta"):
        return [found.code.rpartition("/")[2] for found in self.diagnostics(name)]

    def at_cursor(self, method, **more):
        return self.request(
            method, lsp.METHOD_TO_TYPES[method][2](text_document=self.document, position=self.cursor, **more)
        )

    def on_file(self, method, **more):
        return self.request(method, lsp.METHOD_TO_TYPES[method][2](text_document=self.document, **more))

    def completions(self, trigger=None):
        kind = lsp.CompletionTriggerKind.TriggerCharacter if trigger else lsp.CompletionTriggerKind.Invoked
        found = self.at_cursor(lsp.TEXT_DOCUMENT_COMPLETION, context=lsp.CompletionContext(kind, trigger))
        return {item.label: item for item in sorted(found.items, key=lambda item: item.sort_text)}

    def hover(self):
        found = self.at_cursor(lsp.TEXT_DOCUMENT_HOVER)
        return found and found.contents.value

    def definition(self):
        found = self.at_cursor(lsp.TEXT_DOCUMENT_DEFINITION)
        return found and self.place(found)

    def references(self, with_declaration=True):
        found = self.at_cursor(lsp.TEXT_DOCUMENT_REFERENCES, context=lsp.ReferenceContext(with_declaration))
        return sorted(map(self.place, found))

    def rename(self, new):
        return self.after(self.at_cursor(lsp.TEXT_DOCUMENT_RENAME, new_name=new))

    def fixes(self):
        """Each fix's title, with the text that it leaves."""
        here, name = lsp.Range(self.cursor, self.cursor), self.name(self.document.uri)
        actions = self.on_file(lsp.TEXT_DOCUMENT_CODE_ACTION, range=here, context=lsp.CodeActionContext([]))
        return {action.title: self.after(action.edit)[name] for action in actions}

    def hinted(self):
        """The text with its inlay hints in `«` and `»`."""
        hints = self.on_file(lsp.TEXT_DOCUMENT_INLAY_HINT, range=self.everything())
        edits = [lsp.TextEdit(lsp.Range(hint.position, hint.position), f"«{hint.label}»") for hint in hints]
        return self.edited(edits, self.name(self.document.uri))

    def colours(self):
        """The text, type and modifiers of each semantic token."""
        legend, name = self.offers.semantic_tokens_provider.legend, self.name(self.document.uri)
        data = self.on_file(lsp.TEXT_DOCUMENT_SEMANTIC_TOKENS_FULL).data
        found, line, column = [], 0, 0
        for down, right, width, type_, bits in zip(*[iter(data)] * 5, strict=True):
            line, column = line + down, right if down else column + right
            text = self.covered(lsp.Range(lsp.Position(line, column), lsp.Position(line, column + width)), name)
            modifiers = [each for bit, each in enumerate(legend.token_modifiers) if bits >> bit & 1]
            found.append((text, legend.token_types[type_], *modifiers))
        return found

    def formatted(self):
        edits = self.on_file(lsp.TEXT_DOCUMENT_FORMATTING, options=lsp.FormattingOptions(8, insert_spaces=False))
        return self.edited(edits, self.name(self.document.uri))
