"""The rules of LSP that pygls leaves out: each request gets an answer, and an unknown enum value is no error."""

from __future__ import annotations

from contextlib import suppress
from enum import Enum, EnumType
from typing import Any

from cattrs import Converter, transform_error
from lsprotocol import types as lsp
from pygls.exceptions import JsonRpcException
from pygls.protocol import JsonRPCNotification, LanguageServerProtocol, default_converter

_IGNORED = JsonRPCNotification("$/ignored", "2.0", None)


def tolerant_converter() -> Converter:
    """A converter that leaves an unknown enum value as it is, since a newer editor may send one."""

    def member(value: object, kind: type[Enum]) -> object:
        with suppress(ValueError):
            return kind(value)
        return value

    converter: Converter = default_converter()  # type: ignore[no-untyped-call]
    for kind in vars(lsp).values():
        if isinstance(kind, EnumType):
            converter.register_structure_hook(kind, member)
    return converter


class Protocol(LanguageServerProtocol):
    def structure_message(self, data: dict[str, Any]) -> Any:
        if not {"jsonrpc", "id", "method"} <= data.keys():
            return super().structure_message(data)
        if self._shutdown:
            return self._refuse(data, lsp.ErrorCodes.InvalidRequest, "the server has been shut down")
        if self._workspace is None and data["method"] != lsp.INITIALIZE:
            return self._refuse(data, lsp.ErrorCodes.ServerNotInitialized, "send `initialize` first")
        try:
            return super().structure_message(data)
        except JsonRpcException as error:
            reasons = "; ".join(transform_error(error.__cause__ or error))
            return self._refuse(data, lsp.ErrorCodes.InvalidParams, reasons)

    def _refuse(self, request: dict[str, Any], code: lsp.ErrorCodes, reason: str) -> JsonRPCNotification:
        self._send_response(request["id"], error=lsp.ResponseError(code, f"{request['method']}: {reason}"))
        return _IGNORED
