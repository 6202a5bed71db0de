"""The making of an agent, and a race. An agent's queries are turns."""

from __future__ import annotations

from .request import Outcome, Request


class NewAgent(Request[Outcome[None]]):
    """Makes an agent, which is known by this step's place from then on. Its effect's call is the agent's own."""

    kind = "agent"
    changes_world = False
    is_inert = True
    mendable = ("name",)
    default_in_test = None

    name: str
    parent: str | None = None  # the place of the agent that it is a fork of
    cwd: str | None = None  # as written

    def call(self) -> tuple[str, dict[str, str]]:
        return "fork" if self.parent else "agent", {"name": self.name}


class RaceOutcome(Outcome[None], omit_defaults=True):
    winner: int | None = None  # the position of its lane

    def problem(self) -> str | None:
        return "every lane has failed" if self.winner is None else None


class Race(Request[RaceOutcome]):
    """A `race for`, which goes to `Host.race`. Its first and only step is the loop that holds its lanes."""

    kind = "race"
    changes_world = False
    default_in_test = None

    lanes: int
