"""Answers an MCP client's requests."""

from __future__ import annotations

import json
import os
import signal
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import anyio
import jsonschema
import mcp_types as types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from mcp.shared.exceptions import MCPError
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from theta_interp.journal.reading import summarize
from theta_interp.journal.writer import JournalError
from theta_interp.report import harmless
from theta_interp.source import real_path

from .. import orders
from ..client import PiProcessError
from ..messages import Conditions, Event, ResumeRequest, RunRequest
from .asking import answer_in, ask, can_ask, form_for
from .results import masked, result_of, status_result, text_block, text_of, waiting_text
from .runs import Question, Run, Runs, journal_of, questions_of, status_of
from .tools import RUN_TOOLS, Theta, read_thetas

Context = ServerRequestContext[Any]
Result = types.CallToolResult | types.InputRequiredResult
_QUIET_SECONDS = 10  # progress is reported at least this often, since many clients wait on while it comes


class _ToolError(Exception):
    """A call has failed. The message is for the client's model."""


async def serve(named: Callable[[], list[Path]] | None, flags: Sequence[str], model: str | None) -> None:
    """Serves until the client goes. Without `named` files, the thetas are those that Pi finds."""
    runs = Runs(flags, _warn)
    server = server_for(runs, named, model)

    async def stop_at_a_signal() -> None:
        with anyio.open_signal_receiver(signal.SIGINT, signal.SIGTERM, signal.SIGHUP) as signals:
            number = await anext(signals)
            await runs.close()
            os._exit(128 + number)  # the SDK's thread that reads stdin cannot be cancelled

    try:
        async with anyio.create_task_group() as tasks, stdio_server() as (reading, writing):
            tasks.start_soon(stop_at_a_signal)
            await server.run(reading, writing, server.create_initialization_options())
            await runs.close()
            tasks.cancel_scope.cancel()
    finally:
        await runs.close()


def server_for(runs: Runs, named: Callable[[], list[Path]] | None, model: str | None) -> Server[Any]:
    tools = _Tools(runs, named, model)
    return Server("theta", version=version("pi-theta-py"), on_list_tools=tools.list, on_call_tool=tools.call)


def _warn(text: str) -> None:
    print(harmless(text), file=sys.stderr, flush=True)


class _Tools:
    def __init__(self, runs: Runs, named: Callable[[], list[Path]] | None, model: str | None) -> None:
        self._runs, self._named, self._model = runs, named, model
        self._warn_once = cache(lambda text: _warn(f"theta: {text}"))

    async def list(self, _: Context, __: object) -> types.ListToolsResult:
        try:
            thetas = await self._thetas()
        except PiProcessError as error:
            raise MCPError(types.INTERNAL_ERROR, str(error)) from None
        return types.ListToolsResult(tools=[*(theta.tool for theta in thetas.values()), *RUN_TOOLS.values()])

    async def call(self, context: Context, params: types.CallToolRequestParams) -> Result:
        try:
            if params.name in RUN_TOOLS:
                status = await self._manage(context, params.name, params.arguments or {})
                return status_result(status, is_stopping=params.name == "theta_stop")
            if params.request_state:
                return await self._follow(context, await self._take_answer(params))
            return await self._follow(context, await self._start(params.name, params.arguments or {}))
        except (_ToolError, JournalError, PiProcessError, orders.OrderError) as error:
            return types.CallToolResult(content=[text_block(str(error))], is_error=True)

    async def _thetas(self) -> dict[str, Theta]:
        """They are read at each request, so an edit needs no restart."""
        paths = self._named() if self._named else await self._runs.discovered()
        return read_thetas(paths, self._warn_once)

    async def _start(self, name: str, arguments: dict[str, Any]) -> Run:
        thetas = await self._thetas()
        if name not in thetas:
            raise _ToolError(f"there is no theta `{name[:80]}`; this server has {', '.join(thetas) or 'none'}")
        try:
            json.dumps(arguments, allow_nan=False)
        except ValueError:
            raise _ToolError("an argument is NaN or infinite, which JSON does not allow") from None
        conditions = Conditions(model=self._model, is_isolated=True)
        return await self._begin(RunRequest(theta=str(thetas[name].path), arguments=arguments, conditions=conditions))

    async def _begin(self, request: RunRequest | ResumeRequest) -> Run:
        run = await self._runs.start(request)
        if run.outcome and not run.has_begun:
            raise _ToolError(masked(run.outcome.report))
        return run

    # A theta's own tool

    async def _follow(self, context: Context, run: Run) -> Result:
        """Waits for the run's end, and puts its questions to the client. A cancellation stops it."""
        progress, declined = _Progress(context), set[str]()
        try:
            while True:
                question = await progress.until_news(run, lambda each: can_ask(context) and each.place not in declined)
                if not (question and run.id):
                    assert run.outcome
                    return result_of(run, run.outcome)
                if context.protocol_version in MODERN_PROTOCOL_VERSIONS:  # the client calls again, with the answer
                    request = types.ElicitRequest(params=form_for(question))
                    return types.InputRequiredResult(input_requests={question.place: request}, request_state=run.id)
                if (answer := await ask(context, question)) is None:
                    declined.add(question.place)
                else:
                    run = await self._answer(run.id, question.place, answer)
        except anyio.get_cancelled_exc_class():
            run.stop()
            raise

    async def _take_answer(self, params: types.CallToolRequestParams) -> Run:
        run_id = await self._own(params.request_state or "")
        for place, response in (params.input_responses or {}).items():
            if isinstance(response, types.ElicitResult) and (answer := answer_in(response)) is not None:
                return await self._answer(run_id, place, answer)
        raise _ToolError(waiting_text(run_id))

    async def _answer(self, run_id: str, place: str, answer: str) -> Run:
        run = self._runs.by_id.get(run_id)
        if run and not run.outcome:
            try:
                place = await anyio.to_thread.run_sync(orders.give, journal_of(run_id), "answer", place, answer)
            except orders.NotRunningError:  # it is just being suspended
                while not run.outcome:
                    await run.change()
            else:
                run.questions = [question for question in run.questions if question.place != place]
                return run
        return await self._begin(ResumeRequest(id=run_id, answer=answer, answer_place=place))

    # The tools that manage runs

    async def _manage(self, context: Context, name: str, given: dict[str, Any]) -> dict[str, Any]:
        try:
            jsonschema.validate(given, RUN_TOOLS[name].input_schema)
        except jsonschema.ValidationError as error:
            raise _ToolError(f"the arguments do not fit {name}: {error.message[:200]}") from None
        if name == "theta_start":
            started = await self._start(given["theta"], given.get("arguments", {}))
            if not started.id:
                started.stop()
                raise _ToolError("a run in the background needs a journal; see the setting `theta.journal`")
            return self._status(started.id)
        run_id = await self._own(given["id"])
        run = self._runs.by_id.get(run_id)
        if name == "theta_answer":
            run = await self._answer(run_id, given.get("place", ""), given["answer"])
        elif name == "theta_resume":
            run = await self._begin(ResumeRequest(id=run_id))
        elif name == "theta_stop":
            with suppress(orders.NotRunningError):  # it waits or has ended, and costs nothing
                await anyio.to_thread.run_sync(orders.give, journal_of(run_id), "stop")
        if run:
            with anyio.move_on_after(None if name == "theta_stop" else given.get("wait", 0)):
                await _Progress(context).until_news(run, lambda _: name != "theta_stop")
        return self._status(run_id)

    async def _own(self, given: str) -> str:
        """Gives the whole id of a run, if it is one that this server could have started."""
        summary = summarize(journal_of(given))
        if summary.id not in self._runs.by_id:
            served = [theta.path for theta in (await self._thetas()).values()]
            if Path(summary.run.theta) not in served or real_path(Path(summary.run.cwd)) != real_path(Path.cwd()):
                raise _ToolError(f"run {summary.id} is of a theta or a folder that this server does not serve")
        return summary.id

    def _status(self, run_id: str) -> dict[str, Any]:
        run, status = self._runs.by_id.get(run_id), status_of(run_id)
        status["shortfall"] = masked(status["shortfall"])
        if status["state"] != "finished":
            status["text"] = masked(status["text"])
        if run and run.printed:
            status["printed"] = masked(run.printed)
        if status["state"] in ("running", "waiting"):
            status["questions"] = [question._asdict() for question in questions_of(run_id)]
        if run and run.outcome and run.outcome.state == status["state"]:  # or another process has resumed it
            status |= {"text": text_of(run, run.outcome), "value": run.outcome.value}
        elif run and run.latest and not run.outcome:
            status["text"] = status["text"] or masked(run.latest.text)
        return status


class _Progress:
    def __init__(self, context: Context) -> None:
        self._context, self._reports = context, 0

    async def until_news(self, run: Run, is_wanted: Callable[[Question], bool]) -> Question | None:
        """Reports progress until the run has a question that `is_wanted`, or has ended."""
        reported, reported_at = None, anyio.current_time()
        while True:
            if question := next(filter(is_wanted, run.questions), None):
                return question
            if run.outcome:
                return None
            latest = run.latest
            if latest is not reported or anyio.current_time() >= reported_at + _QUIET_SECONDS:
                reported, reported_at, self._reports = latest, anyio.current_time(), self._reports + 1
                await self._context.session.report_progress(self._reports, message=_worded(latest) if latest else None)
                continue
            with anyio.move_on_after(_QUIET_SECONDS):
                await run.change()


def _worded(event: Event) -> str:
    total = event.details.get("total")
    return masked(f"{event.details.get('done', 0)}/{total} {event.text}" if total else event.text)
