"""The rules for what a name may look like."""

from __future__ import annotations

from .. import codes
from ..diagnostics import Reporter
from ..syntax import tree
from ..syntax.tokens import RESERVED


def check_value_name(name: tree.Name, kind: str, report: Reporter) -> None:
    if name.text in RESERVED:
        report(codes.RESERVED_KEYWORD_AS_IDENTIFIER, name, name=name.text)
    elif name.text[0].isupper():
        report(codes.BINDING_CASE_MISMATCH, name, kind=kind, name=name.text)


def check_type_name(name: tree.Name, kind: str, report: Reporter) -> None:
    if name.text in RESERVED:
        report(codes.RESERVED_KEYWORD_AS_IDENTIFIER, name, name=name.text)
    elif not name.text[0].isupper():
        report(codes.SCHEMA_CASE_MISMATCH, name, kind=kind, name=name.text)
