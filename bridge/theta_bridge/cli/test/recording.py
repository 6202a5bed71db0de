"""Makes test files: from a new run in Pi, from a past one, or from themselves with new prompts."""

from __future__ import annotations

import json
import os
from pathlib import Path
from tempfile import TemporaryDirectory

import anyio

from theta_bridge.messages import RunRequest
from theta_interp.diagnostics import count
from theta_interp.journal.differences import DivergenceError
from theta_interp.journal.outages import providers_faults
from theta_interp.journal.reading import Journal, open_questions, read
from theta_interp.journal.store import Store
from theta_interp.journal.writer import JournalError
from theta_interp.report import printable
from theta_interp.secrets import MASK, Secrets
from theta_interp.source import reason_of, short_path
from theta_interp.testing.format import Recording, text_of
from theta_interp.testing.portable import Paths
from theta_interp.testing.replay import reworded
from theta_interp.testing.transcribe import SecretError, transcribe
from theta_interp.values import Json

from ...atomic import write_whole
from ..failure import CommandError
from ..journals import opened_run
from ..running import started_pi
from .cases import Case
from .judging import Judge, in_time, recording_in

_DELETE_FIRST = "The earlier run succeeded. To record the failure, delete the test first."


def narrowed(cases: list[Case], paths: list[Path], name: str | None) -> list[Case]:
    """The one case that arguments, answers or a name can be meant for."""
    if len({case.theta for case in cases}) > 1:
        raise CommandError("arguments, --case and --answer are for one theta; name it")
    return cases if [case.test for case in cases] == paths and not name else [Case.named(cases[0].theta, name)]


def record(case: Case, words: list[str], answers: list[str], flags: list[str]) -> str | None:
    """Gives the reason if it fails. The test is then as it was."""
    try:
        earlier = recording_in(case.test) if os.path.lexists(case.test) else None
        if earlier and not earlier.is_recorded:
            if words or answers:
                raise CommandError(f"{case.test} is written by hand; record another with --case")
            return None
        Judge().module(case.theta)
        print(f"Recording {printable(str(case.test))}", flush=True)
        with TemporaryDirectory(prefix="theta-") as folder, started_pi(flags) as pi:
            outcome = pi.run(_request(case, folder, earlier, words, answers))
            if not outcome.id:
                raise CommandError(outcome.text)
            with read(Store(Path(folder)).find(outcome.id)) as journal:
                _admit(journal, earlier, outcome.text)
                _write(case, journal)
    except (CommandError, JournalError) as error:
        return f"not recorded: {error}"
    return None


def _request(case: Case, journals: str, earlier: Recording | None, words: list[str], answers: list[str]) -> RunRequest:
    """What is not given anew is taken from the earlier recording."""
    asked = [step for step in earlier.steps if step.get("tool") == "ask_human"] if earlier else []
    known = [{**step.get("arguments", {}), "value": str(step["value"])} for step in asked if "value" in step]
    return RunRequest(
        theta=os.path.realpath(case.theta),
        words=words,
        arguments=_revealed(earlier.arguments) if earlier and not words else None,
        answers=[{"value": answer} for answer in answers] or _revealed(known),
        journals=journals,
    )


def _revealed(recorded: Json) -> Json:
    """Recorded arguments or answers, with this machine's paths and secrets in place of their stand-ins."""
    value = Secrets.in_force(Path.cwd()).reveal(Paths.revealing(Path.cwd())(recorded))
    if mask := MASK.search(json.dumps(value)):
        raise CommandError(f"the secret behind {mask[0]} is not known here; give the arguments and answers again")
    return value


def _admit(journal: Journal, earlier: Recording | None, log: str) -> None:
    """A provider that is down must not turn a good test into a test of that. `--save` takes any run."""
    if journal.state == "waiting" and open_questions(journal):
        if not (earlier and "unfinished" in earlier.ending):
            raise CommandError(f"give --answer for the question: {journal.end and journal.end.text}")
    elif journal.state not in ("finished", "failed"):
        raise CommandError(log or f"the run has {journal.state}")
    elif journal.state == "failed" and earlier and "result" in earlier.ending:
        raise CommandError(f"{log}\n{_DELETE_FIRST}")
    earlier_steps = earlier.steps if earlier else []
    if (faults := providers_faults(journal)) and not any(step.get("ending") == "error" for step in earlier_steps):
        raise CommandError(f"the model gave no reply: {faults[0].failure}")
    had_succeeded = earlier and "result" in earlier.ending and not any("error" in step for step in earlier_steps)
    if journal.end and journal.end.shortfall and had_succeeded:
        raise CommandError(f"{journal.end.shortfall}\n{_DELETE_FIRST}")


def save(run_id: str, name: str | None) -> Case:
    with opened_run(run_id) as journal:
        case = Case.named(Path(short_path(Path(journal.run.theta), Path.cwd())), name)
        if os.path.lexists(case.test):
            raise CommandError(f"{case.test} exists already; delete it, or name another with --case")
        _write(case, journal)
    print(f"Wrote {printable(str(case.test))}.")
    return case


def accept(case: Case, judge: Judge) -> str | None:
    """Gives the reason if it fails. The test is then as it was."""
    try:
        recording = recording_in(case.test) if os.path.lexists(case.test) else None
        if not (recording and recording.is_recorded):
            return None
        if changed := anyio.run(in_time, reworded(judge.module(case.theta), recording)):
            changed = Secrets.of(Path.cwd()).mask(changed)
            steps = [changed.get(index, step) for index, step in enumerate(recording.steps)]
            # The other steps are still in the words of their own version.
            _replace(case.test, text_of(recording.arguments, steps, {"version": recording.version, **recording.ending}))
            print(f"Accepted {count(len(changed), 'changed prompt')} in {printable(str(case.test))}.")
    except DivergenceError as difference:
        advice = "More than the wording of prompts has changed, so record it again with -u."
        return f"not accepted: {difference.describe(Path.cwd())}\n{advice}"
    except CommandError as error:
        return str(error)
    return None


def _write(case: Case, journal: Journal) -> None:
    try:
        text = anyio.run(transcribe, journal, Judge().module(case.theta))
    except DivergenceError as difference:
        raise CommandError(f"{case.theta} does not do what it did: {difference.describe(Path.cwd())}") from None
    except SecretError as error:
        raise CommandError(f"{case.theta} cannot be recorded: {error}; write its test by hand") from None
    _replace(case.test, text)


def _replace(test: Path, text: str) -> None:
    try:
        write_whole(os.path.realpath(test), text.encode())
    except OSError as error:
        raise CommandError(f"{test} cannot be written: {reason_of(error)}") from None
