"""What the engine needs of an agent. pi/backend.py implements it for Pi, and one contract suite holds every backend."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Protocol

from theta_interp.budget import Usage
from theta_interp.effects import Fields, Outcome
from theta_interp.effects.tools import CompactOutcome, Fullness, Output
from theta_interp.effects.turns import Failure, Rounds, Turn, TurnOutcome

from ..rpc import RequestError
from ..sandbox import Sandbox

BackendError = RequestError  # any method may raise it, with a reason that is fit to show


@dataclass(frozen=True, slots=True)
class Workplace:
    """Where a conversation's tools work, and where its processes start."""

    folder: Path
    sandbox: Sandbox | None = None


@dataclass(frozen=True, slots=True)
class Command:
    words: str | Sequence[str]  # a line for a shell, or a program with its arguments
    cwd: Path
    stdin: str = ""
    env: Mapping[str, str] = field(default_factory=dict)
    timeout: float | None = None
    sandbox: Sandbox | None = None  # in place of that of the conversation's workplace
    on_start: Callable[[], object] = lambda: None  # once the guards have let it through


class Tokens(NamedTuple):
    """The tokens of one request, by how they are priced."""

    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0


NO_TOKENS = Tokens()


class Observer:
    """What a turn calls back while it runs."""

    is_gated = False  # whether `permit` is asked before the first request too

    async def serve(self, call_id: str) -> tuple[str, bool]:
        """Runs a `served` tool for a call in the latest reply. Gives its text, and whether that is an error."""
        raise NotImplementedError

    def limits(self) -> Mapping[str, float]:
        """Gives what is left of each limit of the budget."""
        return {}

    def warn(self, text: str) -> None:
        """Tells the person of something, once in a run."""

    async def permit(self, model: str) -> bool:
        """Says whether a request may go to a model, which is given as `provider/id`. It may wait first."""
        return True

    def spent(self, usage: Usage, model: str | None, failure: Failure | None, tokens: Tokens = NO_TOKENS) -> None:
        """Takes what a request has used. With no model, it is what a tool has used."""

    def hold(self, unreported: Usage | None) -> bool:
        """Holds an estimate of what the turn has used and cannot yet report, in place of the last estimate.

        Gives whether the budget has room beside all that is held. While it holds one, `permit` waits for no other.
        """
        return True

    def heard(self, message: Fields) -> None:
        """Takes each message that the turn adds, and each compaction. The tools of a reply wait for this."""


class Conversation(Protocol):
    """A history with a model, in one workplace. Its messages have the form that effects/turns.py reads."""

    id: str
    workplace: Workplace

    async def turn(
        self,
        turn: Turn,
        observer: Observer | None = None,
        so_far: Rounds | None = None,
        answer_tools: Sequence[Fields] = (),
    ) -> TurnOutcome:
        """Runs a turn, once the conversation is free. With `so_far`, the turn goes on from there.

        `answer_tools` are those of all the conversation's turns, which are offered together so that a cache holds.
        """

    def steer(self, text: str) -> None:
        """Adds a person's message, which the model hears before its next reply."""

    async def call_tool(self, name: str, arguments: object, reach: Sequence[str]) -> Outcome[str]:
        """Runs a tool for code, under the guards. `reach` has the tools that it may call in its turn."""

    async def run(self, command: Command, *, is_read: bool = True) -> Output:
        """Runs a command to its end, under the guards. Raises `TimeoutError` when its time is up.

        The guards see the output only if a program or a model `is_read`ing it.
        """

    async def messages(self) -> list[Fields]:
        """Gives the history as the model would be sent it, once no turn is under way."""

    async def append(self, messages: Sequence[Fields]) -> None:
        """Adds history, and starts no turn."""

    async def compact(self, instructions: str) -> CompactOutcome: ...

    async def context_usage(self) -> Outcome[Fullness]: ...

    async def rename(self, name: str) -> str: ...

    def close(self) -> None: ...


class Backend(Protocol):
    def open(self, id_: str, workplace: Workplace, system: str, has_context: bool) -> Conversation:
        """Opens a private conversation. With `has_context`, it gets the instructions that lie in its folder."""


class Session(Protocol):
    """The person's session with the main backend, as it stood when it started."""

    @property
    def id(self) -> str: ...
    @property
    def cwd(self) -> Path: ...
    @property
    def agent_dir(self) -> Path: ...
    @property
    def trust(self) -> str: ...  # in the project: "yes", "no" or "undecided"
    @property
    def has_ui(self) -> bool: ...


class MainBackend(Backend, Protocol):
    """The backend that Theta runs inside, which also has the person's session and their own conversation."""

    session: Session
    conversation: Conversation

    def confined(self, sandbox: Sandbox) -> Conversation:
        """The person's conversation, with the turns, tools and commands that go through it held to a sandbox."""

    @property
    def is_gone(self) -> bool:
        """Whether its process has died."""

    def start_soon(self, work: Callable[[], Awaitable[object]]) -> None:
        """Runs work in the background, until the session ends."""

    def show_status(self, key: str, text: str | None) -> None:
        """Sets or clears a part of the status line."""

    async def take_reply(self) -> str | None:
        """Takes over the last reply in the person's conversation, if the backend would print that as it exits."""
