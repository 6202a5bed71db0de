"""A turn with a model: a prompt, rounds of tool calls, and a reply."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

from msgspec import Struct

from .request import Fields, Outcome, Request

DEFAULT_MAX_ROUNDS = 200
ANSWER_PREFIX = "__theta_"  # of the tools through which a model answers
TurnEnding = Literal["text", "answer", "error", "exhausted", "refused", "aborted", "overflow", "length"]
FailureKind = Literal[
    "rate_limit", "usage_limit", "outage",  # these pass with time
    "account",  # only a person can mend it: a refused key, no credit
    "overflow", "too_large", "image", "forced_tool_refused", "tools_unsupported", "other",  # never, for this request
]  # fmt: skip


class Failure(Struct, omit_defaults=True):
    """Why a provider refused a request."""

    kind: FailureKind = "other"
    status: int | None = None
    retryable: bool = False
    retry_after: float | None = None  # seconds
    tokens_used: int | None = None
    tokens_limit: int | None = None
    message: str = ""  # the provider's own words

    @property
    def may_pass(self) -> bool:
        return self.kind in ("rate_limit", "usage_limit", "outage")

    @property
    def needs_person(self) -> bool:
        return self.kind == "account"


class TurnOutcome(Outcome[None], kw_only=True, omit_defaults=True):
    """`messages` and `usage` are what the turn has added since its last `Round`."""

    ending: TurnEnding
    text: str = ""
    answer: Any = None
    more_answers: list[Any] = []  # of the same reply
    last_tool: str | None = None
    rounds: int = 0  # after which it was exhausted; see `legacy.FORMER_MAX_ROUNDS`
    is_lenient: bool = False  # it was stored when any JSON in a reply counted as the answer, and is read so again
    limit: str | None = None  # of the budget, which refused it
    api: str = ""
    failure: Failure | None = None
    messages: list[Fields] = []

    def problem(self) -> str | None:
        if self.ending in ("text", "answer"):
            return None
        return f"the budget of {self.limit} is spent" if self.ending == "refused" else self.error or self.ending

    @property
    def can_go_on(self) -> bool:
        """Whether the turn was broken off, and another try can start from its last round."""
        return self.ending in ("error", "refused", "aborted")


class Turn(Request[TurnOutcome], omit_defaults=True):
    kind = "turn"
    changes_world = False  # its tool calls are judged one by one
    needs_history = adds_history = True
    mendable = ("agent_name",)

    prompt: str
    tools: dict[str, str] = {}  # Pi's, by the name that the model sees
    served: list[Fields] = []  # the declarations of the tools that the run serves
    answer: Fields | None = None  # the declaration of a tool whose call ends the turn
    force: bool = False  # whether the model must call that
    max_rounds: int = DEFAULT_MAX_ROUNDS
    model: str | None = None
    thinking: str | None = None
    images: list[str] = []
    system: str | None = None  # of the private conversation, if it is in one
    agent: str = ""  # the place of the agent that is asked, if one is
    agent_name: str = ""
    is_repair: bool = False  # of an answer that did not fit
    context: bool = False  # whether that has what Pi loads in its folder


class ModelCall(NamedTuple):
    number: int  # among all the calls of its turn, from 1
    id: str
    name: str
    arguments: Any


class Rounds:
    """Follows the messages of a turn, which are in Pi's form, to know where it stands."""

    def __init__(self, messages: Iterable[Fields] = ()) -> None:
        self.count = 0  # of the replies
        self.reply: Fields | None = None  # the latest
        self.results: list[Fields] = []  # of its calls
        self.calls: list[ModelCall] = []  # those of the latest reply
        self._numbered = 0
        for message in messages:
            self.add(message)

    def add(self, message: Fields) -> None:
        if message.get("role") == "assistant":
            parts = enumerate(calls_in(message), self._numbered + 1)
            self.calls = [ModelCall(n, str(p.get("id")), str(p.get("name")), p.get("arguments")) for n, p in parts]
            self.count, self.reply, self.results = self.count + 1, message, []
            self._numbered += len(self.calls)
        elif message.get("role") == "toolResult":
            self.results.append(message)
        elif message.get("role") == "user":  # the prompt, or a message that steers: the model is to speak next
            self.reply, self.results, self.calls = None, [], []

    @property
    def open_calls(self) -> list[ModelCall]:
        answered = {result.get("toolCallId") for result in self.results}
        return [call for call in self.calls if call.id not in answered]


def parts_of(message: Fields) -> list[Fields]:
    content = message.get("content")
    if isinstance(content, str):
        return [{"type": "text", "text": content}]
    return [part for part in content if isinstance(part, dict)] if isinstance(content, list) else []


def calls_in(message: Fields) -> list[Fields]:
    return [part for part in parts_of(message) if part.get("type") == "toolCall"]


def text_in(message: Fields) -> str:
    return "\n".join(str(part["text"]) for part in parts_of(message) if "text" in part)
