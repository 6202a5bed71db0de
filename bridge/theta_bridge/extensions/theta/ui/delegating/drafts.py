"""Programs that the model has written. A resume, a trace and `/theta-save` read them, so each stays with its run."""

from __future__ import annotations

import shutil
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from theta_bridge.pi import PiError
from theta_interp.journal.store import Store
from theta_interp.journal.writer import JournalError
from theta_interp.source import real_path, reason_of

_RUN_SUFFIX = ".run"  # of an empty file beside a draft, which is named after its run
_GRACE_SECONDS = 24 * 60 * 60  # another Pi may be asking for approval, so that there is no run yet


class Drafts:
    """The programs that the model has written. Each has a folder of its own, which only the user can read."""

    def __init__(self, agent_dir: Path) -> None:
        self._folder, self._store = real_path(agent_dir / "theta-drafts"), Store.of(agent_dir)

    def __contains__(self, theta: Path) -> bool:
        return theta.parent.parent == self._folder

    def write(self, source: str) -> Path:
        try:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            theta = Path(tempfile.mkdtemp(prefix="", dir=self._folder)) / "draft.theta"
            theta.touch(0o600)
            theta.write_text(source, "utf-8", errors="replace")
        except OSError as error:
            raise PiError(f"The program cannot be stored in {self._folder}: {reason_of(error)}") from None
        return theta

    def keep(self, theta: Path, run_id: str) -> None:
        if theta in self:
            with suppress(OSError):
                theta.with_name(run_id + _RUN_SUFFIX).touch(0o600)

    def discard(self, theta: Path) -> None:
        """Deletes a draft, unless it has a run. Any other theta is left alone."""
        if theta in self and not any(theta.parent.glob(f"*{_RUN_SUFFIX}")):
            shutil.rmtree(theta.parent, ignore_errors=True)

    def prune(self) -> None:
        """Deletes the drafts whose journal has gone."""
        with suppress(OSError, JournalError):
            runs = {path.stem for path in self._store.all()}
            for folder in self._folder.iterdir():
                has_run = any(mark.stem in runs for mark in folder.glob(f"*{_RUN_SUFFIX}"))
                if not has_run and time.time() - folder.stat().st_mtime > _GRACE_SECONDS:
                    shutil.rmtree(folder, ignore_errors=True)
