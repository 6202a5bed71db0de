"""Starts a new run: loads its theta, binds its arguments and opens its journal."""

from __future__ import annotations

from contextlib import nullcontext
from pathlib import Path

from msgspec import to_builtins
from msgspec.structs import replace

from theta_interp.journal.store import Store
from theta_interp.journal.writer import JournalError
from theta_interp.source import real_path

from ..messages import Event, RunOutcome, RunRequest
from .arguments import bind
from .arguments.pairs import BindingError
from .backend import MainBackend
from .programs import Loader, load_admitted
from .run import Client, RefusalError, Run
from .running import Job, carry_out
from .stack import Shared
from .trees import RunTrees


async def start(
    request: RunRequest, backend: MainBackend, shared: Shared, store: Store, loader: Loader, client: Client
) -> RunOutcome:
    """Raises `RefusalError` with the reason why not."""
    theta, session, settings = Path(request.theta), backend.session, loader.settings.values
    name, cwd = theta.stem, Path(request.cwd) if request.cwd else session.cwd
    is_elsewhere = real_path(cwd) != real_path(session.cwd)  # and the person's conversation cannot go there
    conditions = replace(request.conditions, is_isolated=request.conditions.is_isolated or is_elsewhere)
    program, module = await load_admitted(loader, theta, [theta.parent], conditions, session, client)
    models = program.models
    if request.is_dry:
        chosen = conditions.model and models.find(conditions.model)
        known = {"session": models.current, "roles": dict(models.roles), "chosen": chosen}
        return RunOutcome(name=name, state="finished", value=known)

    def note(text: str) -> None:
        client.hear(Event("note", text))

    try:
        arguments = await bind(backend, module, request, models, settings.binder_model, note)
    except BindingError as error:
        raise RefusalError(f"theta /{name}: {' '.join(str(error).split())}") from None
    writer = None
    if request.journals or settings.journal:
        try:
            roots = program.environment.roots or ()
            writer = store.start(module.path, arguments, cwd, roots, session.id, to_builtins(conditions))
        except JournalError as error:  # it goes ahead, as it has nothing to lose yet
            advice = 'Mend that, or set "theta": {"journal": false}.'
            client.hear(Event("warning", f"theta /{name} runs, but cannot be resumed: {error}\n{advice}"))
    if request.is_detached and not writer:
        advice = "see the setting `theta.journal`"
        raise RefusalError(f"theta: --detach needs a journal, to watch and stop the run; {advice}")
    run = Run(name, backend, settings, conditions, client, writer, is_listed=not request.journals)
    with writer or nullcontext():
        return await carry_out(run, shared, store, RunTrees(run), Job(program, arguments, cwd, None, request.answers))
