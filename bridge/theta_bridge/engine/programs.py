"""A theta that is ready to run, and the loader that the engine is given to make one."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from theta_interp import codes
from theta_interp.check.model import Environment, Module
from theta_interp.check.settings import USUAL_ROLES
from theta_interp.diagnostics import Diagnostic, listing
from theta_interp.report import render

from ..acp.agents import agents_of
from ..messages import Conditions, Event
from ..settings import Settings, Values
from .backend import Session
from .run import Client, RefusalError

_OF_IGNORED_SETTINGS = (codes.UNKNOWN_FRONTMATTER_FIELD.name, codes.FRONTMATTER_VALUE_OUT_OF_RANGE.name)


def is_agent(model: str | None) -> bool:
    """Whether a model is another vendor's agent, which has a conversation of its own."""
    return (model or "").startswith("acp/")


@dataclass(frozen=True, slots=True)
class Models:
    available: Sequence[str]
    current: str | None
    roles: Mapping[str, str]
    agents: Collection[str] = ()  # those that `acp/NAME` can name
    prices: Mapping[str, Mapping[str, float]] = field(default_factory=dict)  # by model, in dollars a million tokens

    @classmethod
    def of(cls, environment: Mapping[str, Any], settings: Values) -> Models:
        """`environment` is what the backend says of its models."""
        known = environment["models"], environment.get("model")
        return cls(*known, settings.models, agents_of(settings.agents), environment.get("prices", {}))

    def find(self, reference: str) -> str | None:
        """Takes a role, `provider/model`, or a model's id if only one provider has it."""
        wanted = self.roles.get(reference, reference)
        if is_agent(wanted) and wanted.split("/")[1] in self.agents:
            return wanted
        matches = (
            [wanted]
            if wanted in self.available
            else [each for each in self.available if each.partition("/")[2] == wanted]
        )
        if not matches and wanted in USUAL_ROLES:
            return self.current
        return matches[0] if len(matches) == 1 else None


@dataclass(frozen=True, slots=True)
class Program:
    """A theta, checked against the backend's tools and models as they are now."""

    module: Module | None  # None if it cannot run
    problems: list[Diagnostic]  # its errors then, and else its warnings. Lints are left to `theta check`.
    environment: Environment
    models: Models

    @property
    def unknown_tools(self) -> list[str]:
        return [problem.span.text for problem in self.problems if problem.code == codes.UNKNOWN_TOOL.name]


class Loader(Protocol):
    """The settings, and the folders that hold thetas, as they are at one moment."""

    @property
    def settings(self) -> Settings: ...
    @property
    def roots(self) -> Collection[Path]: ...

    async def load(self, path: Path, more_roots: Sequence[Path] = (), any_model: bool = False) -> Program: ...


async def load_admitted(
    loader: Loader, theta: Path, more_roots: Sequence[Path], conditions: Conditions, session: Session, client: Client
) -> tuple[Program, Module]:
    """Loads a theta, and raises `RefusalError` unless it can run under the conditions."""
    program = await loader.load(theta, more_roots, any_model=conditions.model is not None)
    if not program.module:
        problems = [render(problem, session.cwd) for problem in program.problems]
        raise RefusalError("\n".join([*problems, f"theta /{theta.stem} did not run"]))
    if conditions.model and not program.models.find(conditions.model):
        raise RefusalError(f"`{conditions.model}` does not name exactly one available model; see `pi --list-models`")
    if conditions.tools is not None:
        listed = (tool for module in program.module.reachable(invokes=True) for tool in module.tools())
        if beyond := {tool.real_name for tool in listed if tool.kind != "theta"} - {*conditions.tools}:
            raise RefusalError(f"theta /{theta.stem} may not use {listing(sorted(beyond))} here")
    if not session.has_ui:  # a UI has shown them. A misspelt `budget` must not pass in silence.
        for problem in program.problems:
            if problem.code in _OF_IGNORED_SETTINGS:
                client.hear(Event("warning", render(problem, session.cwd)))
    return program, program.module
