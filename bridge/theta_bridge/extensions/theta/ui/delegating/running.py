"""A call of `theta_run`, from its arguments to the result that the model gets."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import anyio

from theta_bridge.engine.run import Client
from theta_bridge.messages import Event, RunOutcome
from theta_bridge.pi import Pi
from theta_bridge.pi.link import JsonObject
from theta_bridge.pi.tools import ToolResult

from .. import notes
from ..launcher import Launcher
from . import messages
from .approval import approve
from .drafts import Drafts
from .proposals import MOST_SOURCE_CHARACTERS, Proposal, ProposalError, find_theta, propose

_REFUSED = "The user refused to run the program. Ask what they want before you try another."
_GOES_ON = "goes on in the background. Its result will come in a message: do not wait, poll or do its work."


class Runner:
    def __init__(self, pi: Pi, launcher: Launcher) -> None:
        self._pi, self._launcher, self._drafts = pi, launcher, Drafts(pi.session.agent_dir)
        self._started: dict[str, Path] = {}  # the theta of each run in the background, by its id
        self._drafts.prune()

    async def call(self, given: JsonObject) -> ToolResult:
        with ExitStack() as unused:  # discards each draft that gets no run
            try:
                return await self._call(given, unused)
            except ProposalError as error:
                text = messages.cut(str(error))
        if given.get("source") and await self._needs_skill():
            text += f"\n\n{messages.skill()}"
        return ToolResult.of(text, is_error=True)

    def hear_of_resume(self, outcome: RunOutcome) -> None:
        if outcome.id in self._started:
            self._pi.start_soon(partial(self._deliver, outcome, self._started[outcome.id]))

    async def _call(self, given: JsonObject, unused: ExitStack) -> ToolResult:
        pi, source, name = self._pi, given.get("source"), given.get("name")
        if bool(source) == bool(name):
            raise ProposalError("Give either `source` or `name`.")

        async def check_file(theta: Path) -> Proposal:
            arguments = given.get("arguments") or {}
            return await propose(self._launcher.loader(), theta, arguments, is_draft=theta in self._drafts)

        async def check_source(text: str) -> Proposal:
            if len(text) > MOST_SOURCE_CHARACTERS:
                raise ProposalError(f"The program has over {MOST_SOURCE_CHARACTERS:,} characters; keep data in files.")
            theta = self._drafts.write(text)
            unused.callback(self._drafts.discard, theta)
            return await check_file(theta)

        if source:
            proposal = await check_source(source)
        else:
            proposal = await check_file(find_theta(self._launcher.loader(), str(name).removeprefix("/")))
        if not pi.session.has_ui:
            outcome = await self._run(proposal, lambda _: None)
            return ToolResult.of(messages.ending(outcome), is_error=outcome.state != "finished")
        async with self._launcher.engine.shared.dialog:
            approved = await approve(pi, proposal, check_file, check_source)
        if not approved:
            return ToolResult.of(_REFUSED, is_error=True)
        text = await self._start(approved)
        if approved.module.source.text != proposal.module.source.text:
            text += f"\nThe user edited the program first:\n{messages.cut(approved.module.source.text)}"
        return ToolResult.of(text)

    async def _needs_skill(self) -> bool:
        """Whether the model lacks the skill. Pi tells of skills only to a model that can read them."""
        active = await self._pi.ask("pi", "getActiveTools")
        return {"read", "bash"}.isdisjoint(active) and not await messages.has_skill(self._pi)

    async def _start(self, proposal: Proposal) -> str:
        """Starts a run, and gives the tool's result once the run has its id."""
        theta, has_begun = Path(proposal.request.theta), anyio.Event()
        ids: list[str] = []

        def started(run_id: str) -> None:
            ids.append(run_id)
            self._started[run_id] = theta
            has_begun.set()

        async def work() -> None:
            outcome = await self._run(proposal, started)
            if ids and not self._pi.is_stopping:
                self._pi.start_soon(partial(self._deliver, outcome, theta))

        async def in_background() -> None:
            try:
                await self._pi.commands.run_as_one(work)
            finally:
                has_begun.set()

        self._pi.start_soon(in_background)
        with anyio.CancelScope(shield=True):  # or an Esc just now would discard the draft of a run
            await has_begun.wait()
        if not ids:
            raise ProposalError("The run did not start. The user has been told why.")
        return f"Theta run {ids[0]} {_GOES_ON}" if ids[0] else f"The Theta run {_GOES_ON}"

    async def _run(self, proposal: Proposal, started: Callable[[str], None]) -> RunOutcome:
        def keep_draft(run_id: str) -> None:
            if run_id:
                self._drafts.keep(Path(proposal.request.theta), run_id)
            started(run_id)

        if self._pi.session.has_ui:
            return await self._launcher.carry_out(proposal.request, keep_draft)
        return await self._launcher.engine.run(proposal.request, _Unattended(self._pi, keep_draft))

    async def _deliver(self, outcome: RunOutcome, theta: Path) -> None:
        pi, engine = self._pi, self._launcher.engine
        if outcome.state == "finished" and outcome.id and theta in self._drafts:
            notes.note(pi, f"To keep it as a command, with this run as its test: /theta-save NAME {outcome.id}")
        message = {"customType": "theta-run", "content": messages.ending(outcome), "display": False}
        is_persons_doing = outcome.state in ("cancelled", "waiting")  # and a reply would only be in their way
        await (messages.add if is_persons_doing else messages.send)(pi, engine, message)


class _Unattended(Client):
    """The client under `pi -p`, where the output and the exit status belong to the model's reply."""

    takes_reply = False

    def __init__(self, pi: Pi, started: Callable[[str], None]) -> None:
        self._pi, self._started = pi, started

    def hear(self, event: Event) -> None:
        if event.kind == "start":
            self._started(event.text)
        elif event.kind in ("print", "note", "warning", "error"):
            self._pi.ui.notify(event.text)
