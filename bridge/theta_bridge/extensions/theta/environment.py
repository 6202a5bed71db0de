"""What only Pi knows, in the form that the checker takes."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path
from time import monotonic

from theta_interp import codes
from theta_interp.check.builtins import PI_TOOLS, Signature, pi_tool, type_of_json_schema
from theta_interp.check.lints import UNUSED_CODES
from theta_interp.check.model import Environment, Module, diagnostics_of
from theta_interp.check.workspace import Workspace
from theta_interp.diagnostics import Diagnostic
from theta_interp.source import Source, Span, reason_of

from ...pi.link import Json

_MCP_DEADLINE = monotonic() + 10  # Pi connects to MCP servers in the background, and gives them as long itself


def find_model(reference: str, models: Sequence[str]) -> str | None:
    """Takes `provider/model`, or a model's id if only one provider has it."""
    matches = [reference] if reference in models else [each for each in models if each.partition("/")[2] == reference]
    return matches[0] if len(matches) == 1 else None


def environment_of(state: Json, roots: Iterable[Path]) -> Environment:
    tools = {tool["name"]: _signature(tool) for tool in state["tools"]}
    return Environment(tools, lambda reference: find_model(reference, state["models"]) is not None, list(roots))


def _signature(tool: Json) -> Signature:
    is_built_in = tool["name"] in PI_TOOLS and tool.get("sourceInfo", {}).get("source", "builtin") == "builtin"
    if is_built_in:
        return PI_TOOLS[tool["name"]]
    return pi_tool(tool["name"], tool.get("description", ""), type_of_json_schema(tool.get("parameters")))


def may_yet_connect(problem: Diagnostic) -> bool:
    """Whether it is about a tool that an MCP server may be about to bring."""
    return problem.code == codes.UNKNOWN_TOOL.name and "`mcp__" in problem.message and monotonic() < _MCP_DEADLINE


def check(path: Path, environment: Environment) -> tuple[Module | None, list[Diagnostic]]:
    """The file as it is now, if it can run, and what there is to say about it. Lints are left to `theta check`."""
    try:
        module = Workspace(environment).check(path)
    except OSError as error:
        return None, [Diagnostic.of(codes.UNREADABLE, Span(Source(path)), reason=reason_of(error))]
    if errors := module.errors():
        return None, errors
    return module, [
        found for found in diagnostics_of(module.reachable(invokes=False)) if found.code not in UNUSED_CODES
    ]
