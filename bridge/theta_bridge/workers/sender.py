"""Sees each try of a remote call through: out to a worker, and back into the folder and the journal."""

from __future__ import annotations

import os
import time
from collections.abc import Mapping
from contextlib import nullcontext, suppress
from dataclasses import replace as changed
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

import anyio
from msgspec import msgpack, to_builtins
from msgspec.structs import asdict, replace

from theta_interp.budget import NOTHING, Usage
from theta_interp.check.workspace import Workspace
from theta_interp.effects import Fields
from theta_interp.effects.trees import TREES_FOLDER
from theta_interp.host import Call, UndeliveredError
from theta_interp.journal.events import Sent
from theta_interp.report import one_line
from theta_interp.secrets import Secrets, texts_in

from ..engine.confinement import Sandboxes
from ..engine.programs import Program
from ..engine.throttle import Throttle
from ..messages import Event
from ..sandbox import Policy
from ..sandbox.policy import real
from ..worktrees import TreeError
from ..worktrees.gated import run_gated
from . import ServerError, connect, transcripts
from .allowances import Account, Grants, shared_limits
from .folders import CallerFolders, ClashError
from .presence import NoWorkerError, Presence
from .protocol import (
    MOST_JOB_BYTES,
    TRIES,
    VERSION,
    Envelope,
    Job,
    Report,
    Snapshot,
    Sources,
    activity_id,
    digest_of,
    encode,
    key_note,
    name_of,
    refs_of,
)
from .sealing import new_key, public_half, seal
from .sources import pack

if TYPE_CHECKING:
    from ..engine.run import Run
    from .server import CallStatus, Server

_LOST_AFTER_SECONDS = 30
_CANCEL_SECONDS = 3
_CANCELS_A_SECOND = 50  # that even a slow server manages


class Sender:
    def __init__(self, run: Run, program: Program, throttle: Throttle, sent: Mapping[str, Sent]) -> None:
        """`sent` has the tries from before a resume."""
        assert program.module
        self._run, self._environment, self._throttle = run, program.environment, throttle
        self._settings, self._id = run.settings.temporal, run.id or os.urandom(5).hex()
        self.modules = {str(module.path): module for module in program.module.reachable(invokes=True)}
        self._sources = {path: module.source for path, module in self.modules.items()}
        self._packed: dict[str, Sources] = {}
        self._sent = dict(sent)  # the latest try at each place
        remote = self._settings.get("remote")
        gated, trees = partial(run_gated, run.backend.conversation), run.backend.session.agent_dir / TREES_FOLDER
        self._folders = CallerFolders(gated, remote, self._id, trees, self.warn) if remote else None
        self._grants, self._presence = Grants(throttle.spending), Presence()
        throttle.allowance = self._grants.cover
        self._server: Server | ServerError | None = None
        self._connecting = anyio.Lock()
        self._warned: set[str] = set()

    async def withdraw_the_rest(self) -> None:
        """Cancels the calls that were sent before a resume, and that the run has ended without."""
        for sent in [sent for sent in self._sent.values() if sent.is_open]:
            with suppress(ServerError):
                await (await self._connected()).cancel(self._id_of(sent))
            self._sent[sent.place] = replace(sent, is_open=False)

    async def send(self, call: Call, queue: str, past: bytes, may_reattach: bool) -> tuple[Report, bytes]:
        """Gives a worker's report, and the steps that it has added to the `past`. Its changes have landed by then."""
        server, earlier = await self._connected(), self._sent.get(call.place)
        digest = digest_of(replace(call.spec, queue=queue), past)
        if earlier and earlier.is_open:
            if not (may_reattach and earlier.digest == digest):
                await server.cancel(self._id_of(earlier))
            elif answer := await self._collect(server, call):
                return answer
        self._presence.refuse_if_empty(queue)
        while self._throttle.unpaused:
            await self._throttle.unpaused.wait()
        sent = Sent(time.time(), call.place, queue, earlier.number + 1 if earlier else 1, digest, key=new_key())
        job = await self._job(server, call, sent, past)
        self._note(sent)
        answer = await self._collect(server, call, job)
        if not answer:
            raise UndeliveredError("it was cancelled on the Temporal server")
        return answer

    async def _job(self, server: Server, call: Call, sent: Sent, past: bytes) -> bytes:
        """The call in its envelope. It is sealed only if it must be, since a worker then needs the caller to start."""
        theta, public_key = call.spec.theta, public_half(sent.key)
        if theta not in self._packed:
            module = self.modules.get(theta) or Workspace(self._environment).check(Path(theta))
            self._packed[theta] = pack(module, self._environment)
        snapshot, sandbox = await self._snapshot(call, sent), Sandboxes(self._run).of(call)
        confinement = [_as_setting(sandbox.policy, call.cwd, snapshot)] if sandbox else []
        job = Job(
            spec=replace(call.spec, budget=call.ledger.left(), sandbox=confinement),
            run_id=self._run.own_id,
            place=call.place,
            sources=self._packed[theta],
            snapshot=snapshot,
            past=await transcripts.send(server, self._id_of(sent), past, public_key) if past else None,
            conditions=self._run.conditions,
            shared_limits=list(shared_limits(call.ledger)),
            spent=call.ledger.root.usage,
        )
        is_sealed = bool(past or self._secrets.names_in("\n".join(texts_in(to_builtins(job)))))
        data = msgpack.encode(
            Envelope(seal(encode(job), public_key) if is_sealed else encode(job), public_key, is_sealed)
        )
        if len(data) > MOST_JOB_BYTES:
            raise UndeliveredError(
                f"its arguments and source take {len(data) / 1e6:.1f} MB when compressed, and a worker can be sent "
                f"{MOST_JOB_BYTES / 1e6:.0f} MB; put long text in a file, and pass the file's name"
            )
        return data

    @cached_property
    def _secrets(self) -> Secrets:
        return Secrets.of(self._run.backend.session.cwd)

    async def _snapshot(self, call: Call, sent: Sent) -> Snapshot | None:
        repository = self._folders and await self._folders.repository(call.cwd)
        if self._folders and repository:
            sent.repository = str(repository)
            self._sent[call.place] = replace(sent, is_open=False)  # so that its ref is cleared, whatever happens now
            return await self._folders.send(call.cwd, name_of(sent))
        why = f"{call.cwd} is in no git repository" if self._folders else "`theta.temporal.remote` names no git remote"
        self.warn(f"remote calls get an empty folder, and their files do not come back: {why}")
        return None

    async def _collect(self, server: Server, call: Call, job: bytes | None = None) -> tuple[Report, bytes] | None:
        """Sees the latest try to its end, having sent the `job` if there is one. None if nothing has come of it."""
        sent, since = self._sent[call.place], time.time()
        account = Account(self._id_of(sent), call.ledger)
        try:
            if job:
                lost_after = self._settings.get("lostAfter", _LOST_AFTER_SECONDS)
                await server.submit(account.id, sent.queue, job, f"/{self._run.name}: {call.name}", lost_after)
            report = await self._report(server, call, account)
            if not report:
                self._close(call, account.lost + account.usage)
                return None
            lines = await transcripts.receive(server, report.steps, sent.key)
            await self._take_in(call, report, lines, since)
        except anyio.get_cancelled_exc_class():
            if not self._is_cut_off():
                await self._withdraw(server, call, account)
            raise
        except NoWorkerError:  # or a worker that starts next week would make it
            await self._withdraw(server, call, account)
            raise
        except UndeliveredError:
            self._close(call, account.lost)
            raise
        self._close(call, account.lost)
        return report, lines

    async def _report(self, server: Server, call: Call, account: Account) -> Report | None:
        queue, key = self._sent[call.place].queue, self._sent[call.place].key
        status = await server.status_of(account.id, key=key)
        try:
            while status.state in ("queued", "running"):
                account.enter_attempt(status.attempt)
                if status.heartbeat:
                    account.charge(status.heartbeat.usage)
                self._show(call, status)
                if status.heartbeat and status.heartbeat.wants_key:
                    sealed_key = seal(key.encode(), status.heartbeat.wants_key)
                    await server.leave_note(key_note(account.id, status.attempt), sealed_key)
                if status.heartbeat:
                    await self._grants.answer_heartbeat(server, account, status.heartbeat)
                else:
                    self._grants.release(account)
                next_status = partial(server.status_of, account.id, status, key)
                if status.state == "queued":
                    status = await self._presence.until_taken(server, queue, next_status)
                else:
                    status = await next_status()
        finally:
            self._grants.release(account)
        self._show(call, status)
        if status.state == "mismatched":
            raise NoWorkerError(
                f"the worker {status.worker} on the queue `{queue}` has Theta {status.reason}, "
                f"and this is {VERSION}; install the same version on both"
            )
        if status.state == "failed":
            account.write_off()
            raise UndeliveredError(f"it has failed {TRIES} times, last on {status.worker}: {status.reason}")
        if not status.report or status.report.state == "abandoned":
            return None
        account.enter_attempt(status.report.attempt)
        account.charge(status.report.usage)
        if status.report.state == "refused":
            account.write_off()
            raise UndeliveredError(f"the worker {status.report.worker} says: {status.report.reason}")
        return status.report

    async def _take_in(self, call: Call, report: Report, lines: bytes, since: float) -> None:
        """Takes in a call's changes and steps. Nothing is awaited between the two."""
        if report.refs():
            if not self._folders:
                raise TreeError("a worker has changed files, and `theta.temporal.remote` no longer says where they are")
            name, sandbox = name_of(self._sent[call.place]), Sandboxes(self._run).of(call)
            try:
                async with sandbox or nullcontext():
                    await self._folders.bring_back(call.cwd, name, report, sandbox)
            except ClashError as error:
                report.add_loss(str(error))
        if self._run.writer:
            transcripts.append(lines, call.place, self._run.writer, self._sources, since)
        if report.loss:
            raise UndeliveredError(report.loss)

    async def _withdraw(self, server: Server, call: Call, account: Account) -> None:
        """Cancels a call. One that has been made stays open, for a resume to collect."""
        seconds = _CANCEL_SECONDS + len(self._run.status.subagents) / _CANCELS_A_SECOND
        with anyio.move_on_after(seconds, shield=True), suppress(ServerError):
            if await server.cancel(account.id) or (await server.status_of(account.id)).state != "reported":
                self._close(call, account.lost + account.usage)
            return
        self.warn("the Temporal server does not answer, so calls may go on at the workers")

    def _is_cut_off(self) -> bool:
        """Whether a process has died, as opposed to a person or a timeout stopping the call. The work then goes on."""
        run = self._run
        return bool(run.writer) and (run.backend.is_gone or run.client.is_gone) and not run.scope.cancel_called

    def _show(self, call: Call, status: CallStatus) -> None:
        sent, subagent = self._sent[call.place], self._run.status.subagents[call]
        worker = "" if status.state == "queued" else one_line(status.worker, 80)
        doing = one_line(status.heartbeat.doing, 200) if status.heartbeat else ""
        if worker and worker != sent.worker:
            self._presence.note_seen(sent.queue)
            self._note(replace(sent, worker=worker))
        if self._run.client.wants_steps and doing and doing != subagent.doing:
            text = f"{call.name} on {worker}: {doing}"
            self._run.client.hear(Event("step", text, call.place, call.ledger.root.usage))
        subagent.worker = worker or sent.queue
        subagent.doing = doing if worker else "waits for a worker"

    def _close(self, call: Call, lost: Usage) -> None:
        self._note(replace(self._sent[call.place], is_open=False), lost)

    def _note(self, sent: Sent, lost: Usage = NOTHING) -> None:
        self._sent[sent.place] = sent
        if writer := self._run.writer:
            fields = asdict(replace(sent, usage=lost))
            del fields["time"]
            (writer.write if sent.is_open else writer.note)(Sent, **fields)
            writer.has_outcomes = True

    async def _connected(self) -> Server:
        async with self._connecting:
            if self._server is None:
                try:
                    self._server = await connect(self._settings)
                except ServerError as error:  # the other lanes need not find that out for themselves
                    self._server = error
        if isinstance(self._server, ServerError):
            raise self._server
        return self._server

    async def clear_refs(self) -> None:
        kept = {name_of(sent) for sent in self._sent.values() if sent.is_open}
        for repository in {sent.repository for sent in self._sent.values() if sent.repository}:
            try:
                if self._folders and not self._run.backend.is_gone:
                    await self._folders.clear(Path(repository), kept)
            except TreeError as error:
                self.warn(f"the refs under {refs_of(self._id)}/ are left on the remote: {error}")

    def _id_of(self, sent: Sent) -> str:
        return activity_id(self._id, sent)

    def warn(self, text: str) -> None:
        if text not in self._warned:
            self._warned.add(text)
            self._run.warn(text)


def _as_setting(policy: Policy, cwd: Path, snapshot: Snapshot | None) -> bool | Fields:
    """The `sandbox` that gives a call this policy on a worker. Paths in the repository become relative."""
    cwd = real(cwd)
    top = Path(os.path.normpath(cwd / ("../" * snapshot.prefix.count("/") if snapshot else "")))
    setting = changed(policy, write=tuple(path for path in policy.write if not path.is_relative_to(top))).as_setting()
    if isinstance(setting, bool):
        return setting
    inside = [max(path, top) for path in policy.writable if path.is_relative_to(top) or top.is_relative_to(path)]
    return {**setting, "write": [*setting["write"], *(os.path.relpath(path, cwd) for path in inside)]}
