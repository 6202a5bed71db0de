"""Gives each call of a run the sandbox that follows from its caller's, its settings and its folder."""

from __future__ import annotations

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

import anyio

from theta_interp.host import Call

from ..sandbox import Policy, Sandbox, derive
from ..sandbox.policy import Setting
from ..worktrees.records import access_at
from .run import Run


class Sandboxes:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._of: dict[Call, Sandbox | None] = {}

    def of(self, call: Call) -> Sandbox | None:
        """A call that may reach just what its caller may shares its caller's."""
        if call not in self._of:
            outer = self.of(call.parent) if call.parent else None
            is_alike = call.parent and call.spec.cwd == call.parent.spec.cwd and not call.spec.sandbox
            base = call.parent.cwd if call.parent else None
            self._of[call] = outer if is_alike else self._derived(outer, call.spec.sandbox, call.cwd, base)
        return self._of[call]

    @asynccontextmanager
    async def for_command(self, call: Call, cwd: Path) -> AsyncIterator[Sandbox | None]:
        """The sandbox for a command. In a tree it is the tree's, since it may run what an agent has written."""
        outer = self.of(call)
        sandbox = outer if cwd == call.cwd else self._derived(outer, (), cwd, None)
        try:
            yield sandbox
        finally:
            if sandbox is not outer:
                await _close(sandbox)

    async def close(self, call: Call) -> None:
        """Ends all the processes in a call's own sandbox."""
        sandbox = self._of.pop(call, None)
        if not (call.parent and self._of.get(call.parent) is sandbox):
            await _close(sandbox)

    def _derived(
        self, outer: Sandbox | None, asked: Sequence[Setting], folder: Path, base: Path | None
    ) -> Sandbox | None:
        run, given = self._run, outer.policy if outer else None
        agent_dir = run.backend.session.agent_dir
        policy: Policy | None = derive(
            given,
            asked,
            folder,
            access_at(agent_dir, folder),
            base=base,
            is_required=run.settings.sandbox == "required",
            may_widen=not run.conditions.is_delegated,
        )
        return outer if policy is None or policy == given else Sandbox(policy, agent_dir)


async def _close(sandbox: Sandbox | None) -> None:
    if sandbox:
        with anyio.CancelScope(shield=True):
            await sandbox.aclose()
