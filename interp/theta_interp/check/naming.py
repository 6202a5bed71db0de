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
        found = report(codes.BINDING_CASE_MISMATCH, name, kind=kind, name=name.text)
        if kind == "loop variable":  # the rule does not list these, and pi-theta runs them
            found.severity = "warning"


def check_type_name(name: tree.Name, kind: str, report: Reporter) -> None:
    if name.text in RESERVED:
        report(codes.RESERVED_KEYWORD_AS_IDENTIFIER, name, name=name.text)
    elif not name.text[0].isupper():
        found = report(codes.SCHEMA_CASE_MISMATCH, name, kind=kind, name=name.text)
        if kind == "variant":  # pi-theta runs these
            found.severity = "warning"
            found.hint = 'a variant can give its text apart from its name, as in `Low = "low"`'
