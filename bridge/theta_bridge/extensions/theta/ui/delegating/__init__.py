"""Runs that the model starts: the tool `theta_run`, `/theta-do`, which switches it on, and `/theta-save`.

`proposals` decides what may run, `approval` asks the person, `running` runs it, and `messages` words what the model is
told. `drafts` keeps the source, and `saving` makes a command of it. None of them is imported before it is used.
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from typing import TYPE_CHECKING

from theta_bridge.pi import Pi, PiError
from theta_bridge.pi.pictures import Line, Picture, lines_of, styled
from theta_bridge.pi.tools import Card, ToolCall, ToolResult

from .. import notes
from ..launcher import Launcher

if TYPE_CHECKING:
    from theta_bridge.messages import RunOutcome

    from .running import Runner

TOOL = "theta_run"
_DESCRIPTION = (
    "Runs a Theta program: code that drives subagents and tools, for work with many items or steps. "
    "Read the skill authoring-thetas first. Give `source` (a whole file) or `name` (an existing theta), "
    "and `arguments` for its params. Source with errors runs nothing: mend it and call again."
)
_PARAMETERS = {
    "type": "object",
    "properties": {
        "source": {"type": "string"},
        "name": {"type": "string"},
        "arguments": {"type": "object", "additionalProperties": True},
    },
}
_MOST_CARD_LINES = 12


class Delegation:
    def __init__(
        self, pi: Pi, launcher: Launcher, rescan: Callable[[], Awaitable[None]], reserved: Sequence[str]
    ) -> None:
        """`rescan` brings the slash commands up to date. No theta is saved under a `reserved` name."""
        self._pi, self._launcher, self._rescan, self._reserved = pi, launcher, rescan, reserved
        self._is_set = False  # `theta.runTool`
        self._is_asked_for = False  # with `/theta-do`
        self._runner: Runner | None = None

    async def start(self) -> None:
        pi = self._pi
        pi.commands.add("theta-do", self._do, "GOAL — Have the model write a theta for it, and run that")
        pi.commands.add("theta-save", self._save, "NAME [ID] [--global] — Keep the model's theta as a command")
        if pi.session.reason == "restart" and TOOL in pi.session.tools:
            await self._serve_again()

    def follow_setting(self, is_set: bool) -> None:
        was_on, self._is_set = self._is_on, is_set
        if self._is_on != was_on and not self._has_rival:
            self._declare()

    def hear_of_resume(self, outcome: RunOutcome) -> None:
        if self._runner:
            self._runner.hear_of_resume(outcome)

    @property
    def _is_on(self) -> bool:
        return self._is_set or self._is_asked_for

    @property
    def _has_rival(self) -> bool:
        """Whether another extension has a tool of that name."""
        pi = self._pi
        was_there = TOOL in pi.session.tools and pi.session.reason != "restart"
        return was_there or (TOOL in pi.tools and TOOL not in pi.tools.withheld)

    def _declare(self) -> None:
        """Registers the tool. Pi cannot unregister one, so a tool that is switched off again is hidden."""
        self._pi.tools.withheld.add(TOOL)
        self._pi.tools.add(
            TOOL,
            _DESCRIPTION,
            _PARAMETERS,
            self._call,
            draw=_draw,
            exposure="model-only" if self._is_on else "hidden",
            defaultActive=TOOL not in self._pi.session.removed_tools,
            executionMode="sequential",  # or a call beside it could change a file while the person reads it
        )

    async def _serve_again(self) -> None:
        """Serves the tool again after Python has died, since Pi has kept it."""
        tools = (await self._pi.environment())["tools"]
        if not self._is_on and any(tool["description"] == _DESCRIPTION for tool in tools):
            self._is_asked_for = True
            self._declare()

    async def _call(self, call: ToolCall) -> ToolResult:
        from .running import Runner

        self._runner = self._runner or Runner(self._pi, self._launcher)
        return await self._runner.call(call.arguments)

    async def _do(self, goal: str) -> None:
        from .messages import set_goal

        pi = self._pi
        if not goal.strip():
            raise PiError("/theta-do takes a goal, as in: /theta-do review each file in src/")
        if not pi.session.has_ui and not self._is_set:
            raise PiError(
                '/theta-do has nobody to approve the program here. To run it unseen, set "theta": {"runTool": true} '
                "in your settings, or in those of a trusted project."
            )
        if self._has_rival:
            raise PiError(f"/theta-do needs its own `{TOOL}`, and another extension has a tool of that name.")
        self._is_asked_for = True
        self._declare()
        active = await pi.ask("pi", "getActiveTools")
        if TOOL not in active and TOOL not in pi.session.removed_tools:
            await pi.ask("pi", "setActiveTools", [*active, TOOL])  # Pi leaves it out if it is excluded
        if TOOL not in await pi.ask("pi", "getActiveTools"):
            raise PiError(f"/theta-do needs the tool `{TOOL}`, which Pi's options leave out; add it to --tools.")
        await set_goal(pi, self._launcher.engine, goal.strip())

    async def _save(self, text: str) -> None:
        from .saving import save

        await self._rescan()
        saved = await save(self._pi, text, self._reserved)
        await self._rescan()
        notes.note(self._pi, saved)  # only now is it a command


def _draw(card: Card) -> Picture:
    if not card.result:
        source, name = str(card.arguments.get("source") or ""), card.arguments.get("name")
        what = f"{len(source.splitlines())} lines" if source else f"/{name}" if name else ""
        heading: Line = [styled(TOOL, "toolTitle", bold=True), " ", styled(what, "muted")]
        return {"lines": [heading, *(lines_of(source) if source and card.is_expanded else ())], "wrap": True}
    lines = lines_of(card.result.text, "error" if card.result.is_error else "toolOutput")
    if len(lines) > _MOST_CARD_LINES and not card.is_expanded:
        lines[_MOST_CARD_LINES:] = lines_of(f"… {len(lines) - _MOST_CARD_LINES} more lines", "dim")
    return {"lines": lines, "wrap": True}
