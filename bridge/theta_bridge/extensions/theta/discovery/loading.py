"""Checks a theta against what only Pi knows: its tools and models, and whom it trusts."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from theta_bridge.engine.programs import Models, Program
from theta_bridge.pi import Pi
from theta_bridge.pi.link import JsonObject
from theta_bridge.settings import Settings
from theta_interp import codes
from theta_interp.check.builtins import PI_TOOLS, Signature, pi_tool, type_of_json_schema
from theta_interp.check.lints import UNUSED_CODES
from theta_interp.check.model import Environment, diagnostics_of
from theta_interp.check.workspace import Workspace
from theta_interp.diagnostics import Diagnostic
from theta_interp.source import Source, Span, real_path, reason_of

from .kept_trees import KeptTrees
from .sources import Discovery


@dataclass(frozen=True, slots=True)
class Loader:
    """The settings and the folders as they are at one moment."""

    pi: Pi
    settings: Settings
    discovery: Discovery

    @property
    def roots(self) -> list[Path]:
        return list(self.discovery.roots)

    async def load(self, path: Path, more_roots: Sequence[Path] = (), any_model: bool = False) -> Program:
        """Waits for the tools that an MCP server may be about to bring."""
        program = self.check(path, await self.pi.environment(), more_roots, any_model, keeps=True)
        if program.unknown_tools:
            program = self.check(
                path, await self.pi.environment(program.unknown_tools), more_roots, any_model, keeps=True
            )
        return program

    def check(
        self,
        path: Path,
        state: JsonObject,
        more_roots: Sequence[Path] = (),
        any_model: bool = False,
        *,
        keeps: bool = False,
    ) -> Program:
        """`state` is `Pi.environment`. A check for a run `keeps` the files' trees for the next start."""
        models = Models.of(state, self.settings.values)
        roots, packages = self.discovery.roots, self.discovery.packages
        # Only a project's own theta, which the person has typed, reaches the rest of a project that is unvetted.
        is_unvetted = any(unvetted and real_path(root) == real_path(path.parent) for root, unvetted in roots.items())
        environment = Environment(
            {tool["name"]: _signature(tool) for tool in state["tools"] if tool["name"] not in self.pi.tools.withheld},
            None if any_model else lambda reference: models.find(reference) is not None,
            [*(root for root, unvetted in roots.items() if is_unvetted or not unvetted), *more_roots],
            [folder for folder, unvetted in packages.items() if is_unvetted or not unvetted],
            None if self.pi.session.is_trusted else self.pi.session.cwd,
        )
        try:
            workspace = KeptTrees(environment, self.pi.session.agent_dir) if keeps else Workspace(environment)
            module = workspace.check(path)
        except OSError as error:
            return Program(
                None,
                [Diagnostic.of(codes.UNREADABLE, Span(Source(path)), reason=reason_of(error))],
                environment,
                models,
            )
        if errors := module.errors():
            causes = [
                each
                for each in errors
                if each.code != codes.CALLEE_HAS_ERRORS.name or each.span.source is module.source
            ]
            return Program(None, causes, environment, models)
        warnings = [each for each in diagnostics_of(module.reachable(invokes=False)) if each.code not in UNUSED_CODES]
        return Program(module, warnings, environment, models)


def _signature(tool: JsonObject) -> Signature:
    is_built_in = tool["name"] in PI_TOOLS and tool.get("sourceInfo", {}).get("source", "builtin") == "builtin"
    if is_built_in:
        return PI_TOOLS[tool["name"]]
    return pi_tool(tool["name"], tool.get("description", ""), type_of_json_schema(tool.get("parameters")))
