"""Checks that need the whole file: what is never used, and doc comments that document nothing."""

from __future__ import annotations

from bisect import bisect_right

from .. import codes
from ..diagnostics import has_errors
from ..syntax import tree
from .model import Function, Module, Variable

# Sound programs draw these too, so they can be turned off.
UNUSED_CODES = frozenset(
    code.name for code in (codes.UNUSED_VARIABLE, codes.UNUSED_IMPORT, codes.UNUSED_TOOL, codes.UNUSED_RESULT)
)
_DOCUMENTED = tree.Function | tree.Schema | tree.Enum | tree.FieldDeclaration | tree.Variant


def check_doc_comments(module: Module) -> None:
    docs = module.parsed.docs
    if not docs or has_errors(module.parsed.diagnostics):
        return
    statements = module.parsed.body.statements
    documented = {statement.start for statement in statements if isinstance(statement, _DOCUMENTED)}
    # Walking the whole tree would add half to the time of a check.
    holders = {bisect_right(statements, offset, key=lambda each: each.start) - 1 for offset in docs.keys() - documented}
    for holder in holders - {-1}:
        documented.update(node.start for node in tree.walk(statements[holder]) if isinstance(node, _DOCUMENTED))
    for offset, comment in docs.items():
        if offset not in documented:
            module.report(codes.DOC_COMMENT_MISPLACED, comment)


def check_unused(module: Module) -> None:
    if has_errors(module.report.found):  # a misspelt use would be reported twice
        return
    for name, symbol in module.referents.items():
        if isinstance(symbol, Variable) and symbol not in module.used and symbol.span.start == name.start:
            if symbol.kind == "variable" and not name.text.startswith("_"):
                module.report(codes.UNUSED_VARIABLE, name, name=name.text).fix(
                    "Start it with `_`", name.start, name.start, "_"
                )
    for statement in module.imports:
        for specifier in () if statement.exported else statement.specifiers:
            if module.referents[specifier.local] not in module.used:
                module.report(codes.UNUSED_IMPORT, specifier.local, name=specifier.local.text)
    tools = [tool for tool in (module.header.settings.tools or {}).values() if tool not in module.used]
    imported = [symbol for symbol in module.used if isinstance(symbol, Function) and symbol.module is not module]
    for_libraries = {name for function in imported for each in function.reachable() for name in each.tools_called}
    for_subagents = {name for function in module.functions for name in function.settings.tools or ()}
    for_subagents |= {name for settings in module.agents.values() for name in settings.tools or ()}
    tools = [tool for tool in tools if tool.name not in for_libraries | for_subagents]
    if tools:
        can_ask = any(token.text == "@" for each in (module, *module.imports.values()) for token in each.parsed.tokens)
        for tool in tools:
            if not (can_ask and tool.is_offered):
                module.report(codes.UNUSED_TOOL, tool.span, name=tool.name)
