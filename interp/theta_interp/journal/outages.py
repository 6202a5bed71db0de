"""Tells a provider's faults from a theta's own failures."""

from __future__ import annotations

from ..effects.turns import Failure, Turn
from .reading import Journal
from .steps import Step

# These come back whenever the same theta makes the same request of the same model.
_OWN_FAILURES = ("overflow", "too_large", "image", "forced_tool_refused", "tools_unsupported")


def providers_faults(journal: Journal) -> list[Step]:
    """The requests, in any lane, whose failure says nothing of the theta or the model."""
    failed = [(step, step.outcome) for step in journal.root.walk() if step.kind == Turn.kind and step.failure]
    errors = [(step, outcome.failure or Failure()) for step, outcome in failed if outcome and outcome.ending == "error"]
    return [step for step, failure in errors if failure.kind not in _OWN_FAILURES]
