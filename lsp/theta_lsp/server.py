"""The protocol: which requests are answered, and by which feature."""

from __future__ import annotations

import asyncio
import gc
import logging
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

from lsprotocol import types as lsp
from pygls.exceptions import JsonRpcException
from pygls.lsp.server import LanguageServer
from pygls.uris import to_fs_path

from theta_interp.check.model import Module
from theta_interp.syntax.parsed import ParsedFile

from . import (
    completion,
    fixes,
    folding,
    formatting,
    hover,
    inlay_hints,
    moves,
    navigation,
    rename,
    semantic_tokens,
    signatures,
    symbols,
)
from .diagnostics import Publisher
from .editor import Editor, path_of
from .project import SUFFIXES, Project
from .protocol import Protocol, tolerant_converter
from .refusal import Refusal

# Long enough for the completion request that follows a keystroke to be answered before the file is checked.
_CHECK_DELAY = 0.01
_PAUSE = 2.0
_THETA_FILES = f"**/*.{{{','.join(suffix[1:] for suffix in SUFFIXES)}}}"
_MOVABLE = lsp.FileOperationRegistrationOptions(
    [
        lsp.FileOperationFilter(lsp.FileOperationPattern(_THETA_FILES, lsp.FileOperationPatternKind.File), "file"),
        lsp.FileOperationFilter(lsp.FileOperationPattern("**", lsp.FileOperationPatternKind.Folder), "file"),
    ]
)
_Handler = Callable[[Any], Any]
_log = logging.getLogger(__name__)


class _Server(LanguageServer):
    def __init__(self) -> None:
        # Whole texts, as pygls would misplace an edit below a form feed or U+2028, which end a line only to Python.
        super().__init__(
            "theta-lsp",
            version("pi-theta-py"),
            lsp.TextDocumentSyncKind.Full,
            protocol_cls=Protocol,
            converter_factory=tolerant_converter,
        )
        self.editor = Editor(Project())
        self._publisher = Publisher(self.editor)
        self._edited: list[Path] = []
        self._check: asyncio.TimerHandle | None = None
        self._sweep: asyncio.TimerHandle | None = None

    def answers(self, method: str, options: object = None) -> Callable[[_Handler], _Handler]:
        """Registers a request's handler. Whatever it raises, the editor gets a sentence and the server goes on."""

        def register(handler: _Handler) -> _Handler:
            def guarded(params: Any) -> Any:
                try:
                    return handler(params)
                except OSError:  # the request names a file that is neither open nor on disk
                    return None
                except Refusal as refusal:
                    raise JsonRpcException(str(refusal), lsp.LSPErrorCodes.RequestFailed) from None
                except Exception as error:
                    raise JsonRpcException(_fault(method, error), lsp.ErrorCodes.InternalError) from None

            self.feature(method, options)(guarded)
            return handler

        return register

    def check_soon(self, *edited: Path) -> None:
        self._edited += edited
        if self._check is None:
            self._check = asyncio.get_running_loop().call_later(_CHECK_DELAY, self._publish)

    def _publish(self) -> None:
        edited, self._edited, self._check = self._edited, [], None
        try:
            outdated = self.editor.project.forget_outdated()
            self._collect_garbage()
            for update in self._publisher.updates(edited):
                self.text_document_publish_diagnostics(update)
            if set(outdated) - set(edited):
                self._ask_to_redraw()
        except Exception as error:
            self.window_log_message(lsp.LogMessageParams(lsp.MessageType.Error, _fault("diagnostics", error)))

    def _collect_garbage(self) -> None:
        """Frees the last check, which is quick while it is young. Older garbage waits for a pause."""
        gc.collect(0)
        if self._sweep:
            self._sweep.cancel()
        self._sweep = asyncio.get_running_loop().call_later(_PAUSE, gc.collect)

    def _ask_to_redraw(self) -> None:
        """Has the editor ask again about all its files, and not only the edited one."""
        if self.editor.supports("workspace.semantic_tokens.refresh_support"):
            self.workspace_semantic_tokens_refresh(None)
        if self.editor.supports("workspace.inlay_hint.refresh_support"):
            self.workspace_inlay_hint_refresh(None)


def _fault(task: str, error: Exception) -> str:
    _log.debug("%s failed", task, exc_info=error)
    return f"theta-lsp failed at {task} ({type(error).__name__}: {error}); please report this as a bug"


server = _Server()
_editor, _project = server.editor, server.editor.project


# The session, and the text of its files


@server.feature(lsp.INITIALIZE)
def _initialize(params: lsp.InitializeParams) -> None:
    _editor.encoding = server.workspace.position_encoding or "utf-16"
    _editor.capabilities = params.capabilities
    if not params.workspace_folders and (root := server.workspace.root_uri):
        server.workspace.add_folder(lsp.WorkspaceFolder(root, ""))
    _folders_changed(None)


@server.feature(lsp.INITIALIZED)
def _initialized(params: lsp.InitializedParams) -> None:
    if _editor.supports("workspace.did_change_watched_files.dynamic_registration"):
        watchers = lsp.DidChangeWatchedFilesRegistrationOptions([lsp.FileSystemWatcher(_THETA_FILES)])
        registration = lsp.Registration("theta-files", lsp.WORKSPACE_DID_CHANGE_WATCHED_FILES, watchers)
        server.client_register_capability(lsp.RegistrationParams([registration]))


@server.feature(lsp.WORKSPACE_DID_CHANGE_WORKSPACE_FOLDERS)
def _folders_changed(params: lsp.DidChangeWorkspaceFoldersParams | None) -> None:
    paths = (to_fs_path(folder.uri) for folder in server.workspace.folders.values())
    _project.folders = [Path(path) for path in paths if path]


@server.feature(lsp.TEXT_DOCUMENT_DID_OPEN)
def _opened(params: lsp.DidOpenTextDocumentParams) -> None:
    document = params.text_document
    _project.update(path := path_of(document.uri), document.uri, document.text, document.version)
    server.check_soon(path)


@server.feature(lsp.TEXT_DOCUMENT_DID_CHANGE)
def _changed(params: lsp.DidChangeTextDocumentParams) -> None:
    document = params.text_document
    for change in params.content_changes[-1:]:
        _project.update(path := path_of(document.uri), document.uri, change.text, document.version)
        server.check_soon(path)


@server.feature(lsp.TEXT_DOCUMENT_DID_CLOSE)
def _closed(params: lsp.DidCloseTextDocumentParams) -> None:
    _project.close(path_of(params.text_document.uri))
    server.check_soon()


@server.feature(lsp.TEXT_DOCUMENT_DID_SAVE)
@server.feature(lsp.WORKSPACE_DID_CHANGE_WATCHED_FILES)
def _disk_changed(params: lsp.DidSaveTextDocumentParams | lsp.DidChangeWatchedFilesParams) -> None:
    server.check_soon()


# Requests


def _parsed(params: Any) -> ParsedFile:
    return _project.parsed(path_of(params.text_document.uri))


def _module(params: Any) -> Module:
    return _project.module(path_of(params.text_document.uri))


def _at(params: Any) -> tuple[Editor, Module, int]:
    module = _module(params)
    return _editor, module, _editor.offset(module.source, params.position)


def _over(params: Any) -> tuple[Editor, Module, int, int]:
    module = _module(params)
    start, end = (_editor.offset(module.source, position) for position in (params.range.start, params.range.end))
    return _editor, module, start, end


@server.answers(lsp.TEXT_DOCUMENT_COMPLETION, lsp.CompletionOptions(trigger_characters=completion.TRIGGERS))
def _completion(params: lsp.CompletionParams) -> lsp.CompletionList:
    source = _parsed(params).source
    trigger = params.context.trigger_character if params.context else None
    return completion.complete(_editor, source.path, _editor.offset(source, params.position), trigger)


@server.answers(lsp.TEXT_DOCUMENT_SIGNATURE_HELP, lsp.SignatureHelpOptions(trigger_characters=["(", ","]))
def _signature_help(params: lsp.SignatureHelpParams) -> lsp.SignatureHelp | None:
    source = _parsed(params).source
    return signatures.signature_help(_editor, source.path, _editor.offset(source, params.position))


@server.answers(lsp.TEXT_DOCUMENT_HOVER)
def _hover(params: lsp.HoverParams) -> lsp.Hover | None:
    return hover.hover(*_at(params))


@server.answers(lsp.TEXT_DOCUMENT_INLAY_HINT)
def _inlay_hints(params: lsp.InlayHintParams) -> list[lsp.InlayHint]:
    return inlay_hints.inlay_hints(*_over(params))


@server.answers(lsp.TEXT_DOCUMENT_DEFINITION)
def _definition(params: lsp.DefinitionParams) -> lsp.Location | None:
    return navigation.definition(*_at(params))


@server.answers(lsp.TEXT_DOCUMENT_DOCUMENT_LINK, lsp.DocumentLinkOptions())
def _document_links(params: lsp.DocumentLinkParams) -> list[lsp.DocumentLink]:
    return navigation.document_links(_editor, _module(params))


@server.answers(lsp.TEXT_DOCUMENT_REFERENCES)
def _references(params: lsp.ReferenceParams) -> list[lsp.Location]:
    return navigation.references(*_at(params), params.context.include_declaration)


@server.answers(lsp.TEXT_DOCUMENT_DOCUMENT_HIGHLIGHT)
def _highlights(params: lsp.DocumentHighlightParams) -> list[lsp.DocumentHighlight]:
    return navigation.highlights(*_at(params))


@server.answers(lsp.TEXT_DOCUMENT_PREPARE_RENAME)
def _prepare_rename(params: lsp.PrepareRenameParams) -> lsp.PrepareRenamePlaceholder | None:
    return rename.prepare_rename(*_at(params))


@server.answers(lsp.TEXT_DOCUMENT_RENAME)
def _rename(params: lsp.RenameParams) -> lsp.WorkspaceEdit | None:
    return rename.rename(*_at(params), params.new_name)


@server.answers(lsp.WORKSPACE_WILL_RENAME_FILES, _MOVABLE)
def _will_move(params: lsp.RenameFilesParams) -> lsp.WorkspaceEdit:
    return moves.follow_moves(_editor, {path_of(file.old_uri): path_of(file.new_uri) for file in params.files})


@server.answers(lsp.TEXT_DOCUMENT_CODE_ACTION, lsp.CodeActionOptions([lsp.CodeActionKind.QuickFix]))
def _code_actions(params: lsp.CodeActionParams) -> list[lsp.CodeAction]:
    is_wanted = not params.context.only or lsp.CodeActionKind.QuickFix in params.context.only
    is_understood = _editor.supports("text_document.code_action.code_action_literal_support")
    return fixes.quick_fixes(*_over(params)) if is_wanted and is_understood else []


@server.answers(lsp.TEXT_DOCUMENT_DOCUMENT_SYMBOL)
def _document_symbols(params: lsp.DocumentSymbolParams) -> list[lsp.DocumentSymbol] | list[lsp.SymbolInformation]:
    return symbols.document_symbols(_editor, _parsed(params))


@server.answers(lsp.WORKSPACE_SYMBOL)
def _workspace_symbols(params: lsp.WorkspaceSymbolParams) -> list[lsp.SymbolInformation]:
    return symbols.workspace_symbols(_editor, params.query)


@server.answers(lsp.TEXT_DOCUMENT_SEMANTIC_TOKENS_FULL, semantic_tokens.LEGEND)
def _semantic_tokens(params: lsp.SemanticTokensParams) -> lsp.SemanticTokens:
    module = _module(params)
    return semantic_tokens.semantic_tokens(_editor, module, 0, len(module.source.text))


@server.answers(lsp.TEXT_DOCUMENT_SEMANTIC_TOKENS_RANGE, semantic_tokens.LEGEND)
def _semantic_tokens_in_range(params: lsp.SemanticTokensRangeParams) -> lsp.SemanticTokens:
    return semantic_tokens.semantic_tokens(*_over(params))


@server.answers(lsp.TEXT_DOCUMENT_FOLDING_RANGE)
def _folding_ranges(params: lsp.FoldingRangeParams) -> list[lsp.FoldingRange]:
    return folding.folding_ranges(_parsed(params))


@server.answers(lsp.TEXT_DOCUMENT_FORMATTING)
def _formatting(params: lsp.DocumentFormattingParams) -> list[lsp.TextEdit]:
    return formatting.formatting(_editor, _parsed(params))
