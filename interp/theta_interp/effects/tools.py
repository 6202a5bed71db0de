"""Every effect but a turn. The docstring of a tool is what editors and models are told of it."""

from __future__ import annotations

from typing import Any

from msgspec import Struct

from .request import READ_ONLY_TOOLS, Fields, Outcome, Request

Number = int | float  # a whole number stays one in JSON


class PiTool(Request[Outcome[str]]):
    kind = "tool"

    name: str
    arguments: Any

    def is_risky(self) -> bool:
        return self.name not in READ_ONLY_TOOLS

    def call(self) -> tuple[str, Any]:
        return self.name, self.arguments


class Print(Request[Outcome[str]]):
    """Shows plain text to the person."""

    kind = "theta_print"
    tool = "with an object"
    is_offered = is_inert = True
    changes_world = False
    default_in_test = "ok"

    text: str


class Progress(Request[Outcome[str]]):
    """Tells the person how far the work has come."""

    kind = "theta_progress"
    tool = "with an object"
    is_offered = is_inert = True
    changes_world = False
    default_in_test = "ok"

    message: str
    scope: str | None = None
    done: int | None = None
    total: int | None = None


class Output(Struct, forbid_unknown_fields=True):
    code: int = 0
    stdout: str = ""
    stderr: str = ""


class Exec(Request[Outcome[Output]]):
    """Runs a command: a string in the shell, an array without one. Gives its status and exact output.

    With `check`, a status other than 0 is an `Err`. With `background`, it runs on until the block ends."""

    kind = "exec"
    tool = "with an object"
    mendable = ("check",)

    command: str | list[str]
    stdin: str | None = None
    timeout: Number | None = None
    cwd: str | None = None
    env: dict[str, str] | None = None
    check: bool | None = None
    background: bool | None = None

    @classmethod
    def problem_in(cls, outcome: Outcome[Output]) -> str | None:
        return f"status {outcome.value.code}" if outcome.value and outcome.value.code else outcome.problem()


class AskHuman(Request[Outcome[str]]):
    """Asks the person, and waits for the answer."""

    kind = "ask_human"
    tool = "with an object"
    changes_world = False

    question: str
    choices: list[str] | None = None


class Compaction(Struct):
    summary: str
    tokens_before: int
    tokens_after: int


class CompactOutcome(Outcome[Compaction], omit_defaults=True):
    messages: list[Fields] = []  # one, which stands for the compaction in the conversation's history


class Compact(Request[CompactOutcome]):
    """Has Pi summarise the conversation so far."""

    kind = "compact"
    tool = "on the conversation"
    changes_world = False
    needs_history = adds_history = True

    instructions: str | None = None


class Fullness(Struct):
    tokens: int
    context_window: int
    percent: Number


class ContextUsage(Request[Outcome[Fullness]]):
    """How full the conversation's context is."""

    kind = "context_usage"
    tool = "on the conversation"
    changes_world = False
    is_inert = needs_history = True


class SessionName(Request[Outcome[str]]):
    """Names the session."""

    kind = "session_name"
    tool = "on the conversation"
    changes_world = False

    name: str


class Now(Request[Outcome[Number]]):
    kind = "now"
    changes_world = False
    is_inert = True


class Sleep(Request[Outcome[None]]):
    kind = "sleep"
    changes_world = False
    is_inert = True
    default_in_test = None

    ms: Number


class Totals(Struct):
    requests: int = 0
    tokens: int = 0
    cost: Number = 0


class Spent(Request[Outcome[Totals]]):
    kind = "usage"
    changes_world = False
    is_inert = True
    default_in_test = Totals()


class RunReport(Request[Outcome[str]]):
    kind = "run_report"
    changes_world = False
    is_inert = True
    default_in_test = "The report."


class RunId(Request[Outcome[str]]):
    kind = "run_id"
    changes_world = False
    is_inert = True
    default_in_test = "0000000000"


class TempDir(Request[Outcome[str]]):
    kind = "temp_dir"
    changes_world = False
    is_inert = True
    default_in_test = "/temp"


class Folder(Request[Outcome[None]]):
    """Asks whether the `cwd` of a call exists."""

    kind = "folder"
    changes_world = False
    is_inert = True
    default_in_test = None

    path: str  # as written


class TimeoutOutcome(Outcome[None], omit_defaults=True):
    expired: bool = False

    def problem(self) -> str | None:
        return "the time ran out" if self.expired else None


class Timeout(Request[TimeoutOutcome]):
    """It goes to `Host.within`, with the work that it limits."""

    kind = "timeout"
    changes_world = False
    default_in_test = None

    seconds: Number
