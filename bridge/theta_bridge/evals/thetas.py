"""The thetas of an eval, each checked in Pi before anything runs."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from theta_interp.check.model import Module, Variable
from theta_interp.check.types import NULL, UNKNOWN, VOID, Type, unwrapped
from theta_interp.check.workspace import Workspace
from theta_interp.run.parameters import validate_arguments
from theta_interp.schema.validation import InvalidError
from theta_interp.source import real_path

from ..client import PiProcess
from ..messages import Conditions, RunRequest
from . import EvalError
from .store import digest


@dataclass(frozen=True, slots=True, eq=False)
class Theta:
    """A file under its conditions: a variant, or the judge."""

    file: Path  # as it was given
    module: Module
    conditions: Conditions
    chosen_model: str | None  # what `conditions.model` stands for
    key: str  # changes with its text, its model and its conditions. inputs.py has what else a run depends on.
    stamps: dict[Path, int | None]

    @property
    def parameters(self) -> list[Variable]:
        return self.module.header.params

    @property
    def gives(self) -> Type:
        """The type of its value. One that ends in a loop has none."""
        type_ = unwrapped(self.module.gives)
        return UNKNOWN if type_ is NULL or type_ is VOID else type_

    def misfit(self, arguments: dict[str, Any]) -> str | None:
        try:
            validate_arguments(arguments, self.parameters)
        except InvalidError as problem:
            return f"the arguments do not fit the `params:` of {self.file}: {problem}"
        return None

    def insist_unchanged(self) -> None:
        """Pi loads the files anew for each run, so an edit would mix two programs in one score."""
        for path, stamp in self.stamps.items():
            if _stamp(path) != stamp:
                raise EvalError(f"{path} has changed while the eval was running; run it again")


def load(pi: PiProcess, file: Path, conditions: Conditions, setting: object) -> Theta:
    """`setting` is whatever else the results depend on."""
    path = real_path(file)
    outcome = pi.run(RunRequest(theta=str(path), conditions=conditions, is_dry=True))
    if outcome.state != "finished":
        raise EvalError(outcome.text)
    module, chosen = Workspace().check(path), outcome.value["chosen"]
    modules = module.reachable(invokes=True)
    sources = sorted((str(each.path), each.source.text) for each in modules)
    key = digest([str(path), sources, chosen or outcome.value, conditions.budget, setting])
    return Theta(file, module, conditions, chosen, key, {each.path: _stamp(each.path) for each in modules})


def refuse_twins(variants: Iterable[Theta]) -> None:
    seen: dict[str, Theta] = {}
    for variant in variants:
        twin = seen.setdefault(variant.key, variant)
        if twin is variant:
            continue
        if twin.conditions.model == variant.conditions.model:
            raise EvalError(f"a variant of {variant.file} is given twice; --repeat runs one several times")
        both = f"`{twin.conditions.model}` and `{variant.conditions.model}`"
        raise EvalError(f"{both} are both {variant.chosen_model}; name two models, or set `theta.models`")


def names_of(variants: Sequence[Theta]) -> list[str]:
    """The variants' names, each of which says only what sets it apart."""
    has_one_file = len({variant.file for variant in variants}) == 1
    has_one_model = len({variant.conditions.model for variant in variants}) == 1
    names = []
    for variant in variants:
        model = variant.conditions.model
        if model and has_one_file:
            names.append(model)
        else:
            names.append(str(variant.file) if has_one_model else f"{variant.file} on {model}")
    return names


def _stamp(path: Path) -> int | None:
    try:
        return os.stat(path).st_mtime_ns
    except OSError:
        return None
