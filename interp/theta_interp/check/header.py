"""Reads a theta's frontmatter."""

from __future__ import annotations

from .. import codes
from ..syntax import tree
from .model import Environment, Header, Module
from .params import read_params
from .settings import SESSION_KEYS, SettingsReader, follow
from .types import STRING

HEADER_KEYS = {
    "mode": "`prompt` runs in the caller's conversation, `subagent` in a new one.",
    "description": "What the command does, shown in Pi's completion.",
    "argument-hint": "What to type after the command.",
    "params": "The parameters, each as `name: type` or `name: type = default`.",
    "bind_model": "The model that turns free text into parameters.",
    "bind_context": "`session` shows that model the recent conversation.",
    "bind_echo": "Whether the bound parameters are shown before the run.",
    "budget": "Limits for the run and all that it calls.",
    "patience": "Seconds for which the run waits out a provider's rate limit, usage limit or outage.",
    **SESSION_KEYS,
}


def takes_raw_text(header: Header) -> bool:
    """A lone string parameter gets the command's text as it was typed."""
    return len(header.params) == 1 and header.params[0].type is STRING and header.params[0].default is None


def read_header(module: Module, environment: Environment) -> None:
    frontmatter, header, report = module.parsed.frontmatter, module.header, module.report
    if frontmatter is None:
        if module.parsed.body_start == 0:
            found = report(codes.MISSING_MODE, tree.Node(0, len(module.source.lines[0])))
            found.fix("Add frontmatter", 0, 0, "---\nmode: prompt\n---\n")
        return
    reader = SettingsReader(module, environment)
    entries = {entry.key.text: entry for entry in reader.entries(frontmatter, HEADER_KEYS)}
    if "params" in entries:  # first, because `system` refers to them
        header.params = read_params(entries["params"], module)
    for entry in entries.values():
        _read(entry, header, reader)

    if "mode" not in entries:
        fence = module.source.text.index("---")
        found = report(codes.MISSING_MODE, tree.Node(fence, fence + 3))
        found.hint, line_end = "add `mode: prompt` or `mode: subagent`", module.source.text.index("\n", fence)
        found.fix("Add `mode: prompt`", line_end, line_end, "\nmode: prompt")
    if header.mode == "prompt" and "system" in entries:
        report(codes.SYSTEM_ON_PROMPT_MODE, entries["system"].key)
    if header.mode == "subagent" and header.bind_context == "session":
        report(codes.BIND_CONTEXT_SESSION_ON_SUBAGENT, entries["bind_context"])
    if header.argument_hint and not header.description:
        report(codes.ARGUMENT_HINT_NOT_DISPLAYED, entries["argument-hint"].key)
    if header.bind_echo and "bind_echo" in entries:
        if not header.params:
            report(codes.BIND_ECHO_WITHOUT_PARAMS, entries["bind_echo"])
        elif takes_raw_text(header):
            report(codes.BIND_ECHO_ON_BYPASS, entries["bind_echo"])


def text_of(node: tree.Setting) -> str:
    """A scalar on one line."""
    node = follow(node)
    return " ".join(node.text.split()) if isinstance(node, tree.Scalar) and node.value is not None else ""


def _read(entry: tree.Entry, header: Header, reader: SettingsReader) -> None:
    match entry.key.text:
        case "mode":
            header.mode = reader.choice(entry, codes.UNKNOWN_MODE_VALUE) or ""
        case "description":
            header.description = text_of(entry.value)
        case "argument-hint":  # `[path]` is a list to YAML, but its author meant the text
            header.argument_hint = text_of(entry.value) or reader.module.source.span(entry.value).text
        case "bind_model":
            header.bind_model = text_of(entry.value) or None
        case "bind_context":
            header.bind_context = reader.choice(entry, codes.UNKNOWN_BIND_CONTEXT_VALUE) or "none"
        case "bind_echo":
            value = follow(entry.value)
            header.bind_echo = isinstance(value, tree.Scalar) and value.value is True
            if not (isinstance(value, tree.Scalar) and isinstance(value.value, bool)):
                reader.report(codes.UNKNOWN_BIND_ECHO_VALUE, entry, value=reader.written(entry))
        case "budget":
            for inner in reader.block(entry, codes.MALFORMED_BUDGET_FIELD):
                whole = inner.key.text in ("requests", "tokens")
                header.budget[inner.key.text] = reader.amount(entry, inner, whole)
        case "patience":
            header.patience = reader.lenient(entry, float, "a number of seconds, 0 or more")
        case _:
            reader.read(entry, header.settings)
