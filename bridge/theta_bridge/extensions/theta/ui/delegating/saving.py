"""`/theta-save`: makes a command of a program that the model wrote, with its run as the first test."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

import anyio

from theta_bridge.pi import Pi, PiError
from theta_bridge.pi.link import Session
from theta_interp.check.workspace import Workspace
from theta_interp.filenames import check_file_name
from theta_interp.journal.differences import DivergenceError
from theta_interp.journal.reading import Summary, read, summaries, summarize
from theta_interp.journal.store import Store
from theta_interp.journal.writer import JournalError
from theta_interp.report import one_line
from theta_interp.source import PROGRAM_SUFFIXES, real_path, reason_of, short_path
from theta_interp.testing.format import SUFFIX
from theta_interp.testing.transcribe import transcribe

from .drafts import Drafts

_GLOBAL = "--global"


async def save(pi: Pi, text: str, reserved: Sequence[str]) -> str:
    """Writes the theta and its test, and gives the note for the person."""
    session = pi.session
    words = [word for word in text.split() if word != _GLOBAL]
    if len(words) not in (1, 2):
        raise PiError("/theta-save takes a name, and perhaps a run's id and --global, as in: /theta-save review-all")
    name = words[0].removeprefix("/").removesuffix(".theta")
    folder = session.agent_dir / "theta" if _GLOBAL in text.split() else _projects_folder(session)
    theta, test = folder / f"{name}.theta", folder / f"{name}{SUFFIX}"
    if theta.stem != name or theta.suffix != ".theta" or check_file_name(theta):
        raise PiError(f"`{one_line(name, 80)}` cannot be a command; use lower-case letters, digits, `-` and `_`.")
    for path in (*(theta.with_suffix(suffix) for suffix in PROGRAM_SUFFIXES), test):
        if os.path.lexists(path):
            raise PiError(f"{short_path(path, session.cwd)} exists already; choose another name.")
    others = (command["name"] for command in (await pi.environment())["commands"])
    if name in (*pi.commands, *others, *reserved):
        raise PiError(f"There is a command /{name} already; choose another name.")

    store = Store.of(session.agent_dir)
    try:
        run = await anyio.to_thread.run_sync(_find_run, store, session, words[1:])
        module = Workspace().check(Path(run.run.theta))
        if module.errors():
            raise PiError(f"The program of run {run.id} has errors now; see `theta check {module.path}`.")
        with read(store.find(run.id)) as journal:
            recording = await transcribe(journal, module)
    except JournalError as error:
        raise PiError(f"Nothing was saved: {error}") from None
    except DivergenceError as difference:
        raise PiError(f"Nothing was saved, as the run makes no test: {difference.describe(session.cwd)}") from None
    except OSError as error:
        raise PiError(f"Nothing was saved: {error.filename} cannot be read: {reason_of(error)}") from None
    _create({test: recording, theta: module.source.text})
    shown = [short_path(path, session.cwd) for path in (theta, test)]
    advice = "The test holds the run's prompts and tool results, so read it before you share it."
    return f"Saved /{name} as {shown[0]}, with its test {shown[1]}.\n{advice}"


def _projects_folder(session: Session) -> Path:
    folder = session.cwd / ".pi" / "theta"
    if session.trust == "no":
        raise PiError("Pi does not trust this project, and would not load the command; use /trust, or add --global.")
    if not real_path(folder).is_relative_to(real_path(session.cwd)):
        raise PiError(f".pi/theta leads out of the project, to {real_path(folder)}; mend the link, or add --global.")
    return folder


def _find_run(store: Store, session: Session, ids: list[str]) -> Summary:
    """The run with that id, or else the project's latest that has finished."""
    drafts = Drafts(session.agent_dir)
    if not ids:
        runs, _ = summaries(store.all(), session.cwd)
        if latest := next((run for run in runs if run.state == "finished" and Path(run.run.theta) in drafts), None):
            return latest
        raise JournalError("no program of the model's has finished in this project; /theta-do GOAL makes one")
    run = summarize(store.find(ids[0]))
    if Path(run.run.theta) not in drafts:
        raise JournalError(f"run {run.id} is of a saved theta; `theta test --save {run.id}` makes a test of it")
    if run.state != "finished":
        raise JournalError(f"run {run.id} has not finished")
    return run


def _create(files: dict[Path, str]) -> None:
    """Writes all the files or none, and never over another."""
    created: list[Path] = []
    for path, text in files.items():
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("x", encoding="utf-8") as file:
                created.append(path)
                file.write(text)
        except OSError as error:
            for each in created:
                each.unlink()
            raise PiError(f"Nothing was saved: {path} cannot be written: {reason_of(error)}") from None
