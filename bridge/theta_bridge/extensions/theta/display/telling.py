"""Tells the person how a run has ended."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from theta_interp.diagnostics import count, listing
from theta_interp.host import InterruptionError, SuspensionError
from theta_interp.journal.writer import JournalError, Writer
from theta_interp.run import Ending
from theta_interp.run.explaining import describe_failure, is_cancellation
from theta_interp.run.text import display
from theta_interp.values import Err, Ok

from ....pi import Pi
from ....pi.pictures import lines_of, styled
from .. import notes
from ..running.host import PiHost
from .card import spending
from .status import plain

WAITING_STATUS = 75  # EX_TEMPFAIL
_MOST_SHOWN_LINES, _MOST_SHOWN_CHARACTERS = 200, 20_000


@dataclass(frozen=True, slots=True)
class Verdict:
    state: str  # as the journal has it
    text: str  # the value, the failure or the question
    advice: str = ""


def verdict_on(
    name: str, ending: Ending | InterruptionError | None, writer: Writer | None, cwd: Path, resume: str
) -> Verdict:
    """`ending` is None for a run that was stopped. `resume` is the command that continues it."""
    if isinstance(ending, Ok):
        return Verdict("finished", "" if ending.value is None else display(ending.value))
    if isinstance(ending, SuspensionError):
        if not writer:
            reason = "a question has no answer, and a run cannot wait without a journal (the setting `theta.journal`)"
            return Verdict("failed", f"theta /{name} stopped: {reason}")
        try:
            return _waiting(writer.path, resume)
        except JournalError as error:
            ending = error
    advice = f"To continue: {resume} {writer.path.stem}" if writer and writer.has_outcomes else ""
    if isinstance(ending, InterruptionError):
        return Verdict("failed", f"theta /{name} stopped: {ending}", advice)
    if ending is None or (isinstance(ending, Err) and is_cancellation(ending)):
        return Verdict("cancelled", f"theta /{name} cancelled", advice)
    return Verdict("failed", describe_failure(name, ending, cwd), advice)


def _waiting(path: Path, resume: str) -> Verdict:
    from theta_interp.journal.reading import read
    from theta_interp.journal.resuming import open_questions

    with read(path, is_ours=True) as journal:
        first, *others = open_questions(journal)
        request = first.request
    advice = [f"The answer is one of {listing(request['choices'], 'or')}."] if "choices" in request else []
    advice.append(f"To answer: {resume} {path.stem} ANSWER")
    advice += [f"After it: {count(len(others), 'more question')}."] if others else []
    return Verdict("waiting", request["question"], "\n".join(advice))


async def print_output(pi: Pi, verdict: Verdict, host: PiHost) -> None:
    """For print mode: the last reply in the user's conversation, and the value."""
    reply = await pi.conversation.take_reply()
    for text in dict.fromkeys([reply if host.has_spoken else "", verdict.text if verdict.state == "finished" else ""]):
        if text:
            await pi.ui.print(text if text.endswith("\n") else text + "\n")


def tell(pi: Pi, name: str, verdict: Verdict, host: PiHost) -> None:
    text = verdict.text
    if verdict.state == "waiting":
        question = plain(text[:_MOST_SHOWN_CHARACTERS]).strip()
        notes.note(pi, f"theta /{name} waits for an answer\n{question}\n{verdict.advice}", "warning")
        if not pi.session.has_ui:
            pi.ui.set_exit_status(WAITING_STATUS)
    elif verdict.state != "finished":
        notes.fail(pi, f"{text}\n  {verdict.advice}" if verdict.advice else text)
    elif pi.session.mode != "print" and host.status.root:
        lines = lines_of(plain(text[:_MOST_SHOWN_CHARACTERS]))[:_MOST_SHOWN_LINES] if text else []
        if len(text) > _MOST_SHOWN_CHARACTERS or text.count("\n") >= _MOST_SHOWN_LINES:
            lines.append([styled(f"… {len(text):,} characters in all", "dim")])
        spent = styled(f"  {spending(host.status.root.ledger)}", "dim")
        pi.ui.entry(notes.NOTE, [[styled(f"theta /{name} finished", "success"), spent], *lines])
