"""`/theta-job FILE`, through which the `theta` command runs a theta. It is private; see cli/pi_process.py."""

from __future__ import annotations

import json
from pathlib import Path

from theta_interp.diagnostics import listing
from theta_interp.journal.store import Store
from theta_interp.run.parameters import validate_arguments
from theta_interp.schema.validation import InvalidError

from ....pi import Pi, PiError
from ....pi.link import Json
from ..binding.pairs import BindingError, bind_pairs
from ..resuming.resume import Request, continue_run
from .runner import Program, Runner

_VERSION = 1


async def run_job(pi: Pi, runner: Runner, text: str) -> None:
    try:
        job = json.loads(Path(text).read_bytes())
    except (OSError, ValueError):
        raise PiError("/theta-job is for the `theta` command. Use `theta run FILE`.") from None
    if job.get("version") != _VERSION:
        raise PiError("The `theta` command and Pi's Theta package differ. Update both to the same version.")
    runner.resume_command, runner.prepared_answers = "theta resume", job.get("answers", [])
    if "resume" in job:
        await continue_run(pi, runner, Request(**job["resume"]))
        return
    if "journals" in job:
        runner.journals.store, runner.settings.values["journal"] = Store(Path(job["journals"])), True

    async def arguments_for(program: Program) -> Json:
        parameters, words = program.module.header.params, job.get("words", [])
        if "arguments" in job:
            try:
                validate_arguments(job["arguments"], parameters)
            except InvalidError as problem:
                raise BindingError(f"the test's arguments do not fit: {problem}") from None
            return dict(job["arguments"])
        pairs = [word.split("=", 1) for word in words]
        names = {parameter.name for parameter in parameters}
        if parameters and all(len(pair) == 2 and pair[0] in names for pair in pairs):
            return bind_pairs([(name, value) for name, value in pairs], parameters)
        if strangers := [
            pair[0] for pair in pairs if len(pair) == 2 and pair[0].isidentifier() and pair[0] not in names
        ]:
            if all(len(pair) == 2 for pair in pairs):
                raise BindingError(f"there is no parameter `{strangers[0]}`; it takes {listing(sorted(names))}")
        return await runner.bind(program, " ".join(words))

    theta = Path(job["theta"])
    runner.roots.append(theta.parent)
    await runner.run_file(theta, arguments_for)
