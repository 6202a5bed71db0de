"""The tools that the server lists: one for each theta, and a few that manage runs."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mcp_types import Tool, ToolAnnotations

from theta_interp.check.model import Environment, Module
from theta_interp.check.workspace import Workspace
from theta_interp.report import render
from theta_interp.run.parameters import parameters_type
from theta_interp.schema.lowering import lower
from theta_interp.source import real_path, reason_of

MOST_WAIT_SECONDS = 3600
_ID = {"type": "string", "description": "The run's id."}
_WAIT = {
    "type": "number",
    "minimum": 0,
    "maximum": MOST_WAIT_SECONDS,
    "description": "Wait up to this many seconds for the run to end or to ask something. The default is 0.",
}


def _tool(name: str, description: str, required: Sequence[str], **properties: dict[str, Any]) -> Tool:
    schema = {"type": "object", "properties": properties, "required": list(required), "additionalProperties": False}
    annotations = ToolAnnotations(read_only_hint=True) if name == "theta_status" else None
    return Tool(name=name, description=description, input_schema=schema, annotations=annotations)


RUN_TOOLS = {
    tool.name: tool
    for tool in (
        _tool(
            "theta_start",
            "Starts one of this server's other tools in the background, and gives the run's id. For long work.",
            ["theta"],
            theta={"type": "string", "description": "The name of the tool."},
            arguments={"type": "object", "description": "As that tool takes them."},
        ),
        _tool(
            "theta_status",
            "Says how a run is: its state, what it has spent, its open questions, and its value once it has finished.",
            ["id"],
            id=_ID,
            wait=_WAIT,
        ),
        _tool(
            "theta_answer",
            "Answers a run's question, so that it goes on. The question is for your user: give their answer.",
            ["id", "answer"],
            id=_ID,
            answer={"type": "string"},
            place={"type": "string", "description": "Of the question, as theta_status gives it, if there are several."},
            wait=_WAIT,
        ),
        _tool("theta_stop", "Stops a run. theta_resume continues it.", ["id"], id=_ID),
        _tool(
            "theta_resume",
            "Continues a run that has stopped, failed or waits for a provider. Finished steps are not repeated.",
            ["id"],
            id=_ID,
            wait=_WAIT,
        ),
    )
}


@dataclass(frozen=True, slots=True)
class Theta:
    path: Path
    tool: Tool


def read_thetas(paths: Sequence[Path], warn: Callable[[str], None]) -> dict[str, Theta]:
    """Gives the thetas by the names of their tools. One that cannot run is left out, with a warning."""
    thetas: dict[str, Theta] = {}
    workspace = Workspace(Environment())
    for path in paths:
        name = re.sub(r"[^A-Za-z0-9_-]", "_", path.stem)[:64]  # what every provider takes as a tool's name
        try:
            module = workspace.check(real_path(path))
        except OSError as error:
            warn(f"{path} is not served, since it cannot be read: {reason_of(error)}")
            continue
        if errors := module.errors():
            warn(f"{path} is not served:\n{render(errors[0], Path.cwd())}")
        elif name in RUN_TOOLS or (name in thetas and thetas[name].path != module.path):
            warn(f"{path} is not served, since there is another tool `{name}`; rename the file")
        else:
            description = module.header.description or f"Runs the theta /{path.stem}."
            thetas[name] = Theta(module.path, Tool(name=name, description=description, input_schema=_schema(module)))
    return thetas


def _schema(module: Module) -> dict[str, Any]:
    schema = lower(parameters_type(module.header.params))
    for parameter in module.header.params:
        if parameter.default:
            default = module.source.span(parameter.default).text
            schema["properties"][parameter.name] |= {"description": f"The default is {default}."}
    return schema
