"""A trial is one run of a variant on a case, with its score. This plans them, and carries them out side by side."""

from __future__ import annotations

import json
from collections import Counter, deque
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from theta_interp.journal.writer import JournalError
from theta_interp.source import reason_of

from ..cli.failure import CommandError
from ..client import PiProcessError
from ..worktrees import TreeError
from .cases import Case
from .checkouts import Checkouts
from .runner import Runner, UnfinishedError, spent_budget
from .scoring import judge_arguments, matches, verdict_in
from .store import Result, RunFolder, digest
from .thetas import Theta

_TICK_SECONDS = 0.1


@dataclass(slots=True, eq=False)
class Trial:
    variant: Theta
    case: Case
    repeat: int  # from 1
    folder: RunFolder
    was_kept: bool = False  # by an earlier eval
    result: Result | None = None
    judgement: Result | None = None
    score: float | None = None
    reason: str | None = None  # the judge's for the score, or why there is no score


def plan(folders: Mapping[Theta, Path], cases: Sequence[Case], repeats: int) -> list[Trial]:
    """Case by case, so that a stopped eval has whole cases, and a provider's slow hour falls on all variants alike."""
    trials = []
    seen: Counter[str] = Counter()
    for case in cases:
        key = digest(case.arguments)
        seen[key] += 1
        for repeat in range(1, repeats + 1):
            name = f"{key}-{seen[key]}-{repeat}"
            trials += [Trial(variant, case, repeat, RunFolder(folder / name)) for variant, folder in folders.items()]
    return trials


class Trials:
    def __init__(self, runner: Runner, judge: tuple[Theta, Path] | None, checkouts: Checkouts | None) -> None:
        """The judge comes with its folder."""
        self._runner, self._judge, self._checkouts = runner, judge, checkouts

    def carry_out(self, trials: Sequence[Trial], jobs: int, tick: Callable[[], None], signals: Sequence[int]) -> None:
        """`tick` is called often, from this thread. `signals` grows: a second one ends what the runs have deferred."""
        runner, heeded = self._runner, 0
        with ThreadPoolExecutor(jobs) as pool:
            pending = deque(pool.submit(self._try, trial) for trial in trials)
            try:
                while pending:
                    tick()
                    if len(signals) > heeded:
                        heeded += 1
                        runner.stop("it was interrupted")
                    elif not runner.why_stopped and runner.ledger.left().get("seconds", 1) <= 0:
                        runner.stop(spent_budget("seconds"))
                    if wait([pending[0]], _TICK_SECONDS).done:
                        pending.popleft().result()
            except BaseException:
                runner.stop("it has met an error")
                raise

    def _try(self, trial: Trial) -> None:
        try:
            self._run_and_score(trial)
        except UnfinishedError as unfinished:
            trial.reason = str(unfinished) or None
        except (CommandError, PiProcessError, JournalError, TreeError) as error:
            self._runner.stop(str(error))
        except OSError as error:
            self._runner.stop(f"{error.filename or trial.folder.path} cannot be used: {reason_of(error)}")

    def _run_and_score(self, trial: Trial) -> None:
        case, kept = trial.case, trial.folder.result()
        trial.was_kept = bool(kept and not kept.is_providers_fault)
        workplace = partial(self._workplace, trial)
        result = trial.result = self._runner.result_of(trial.variant, case.arguments, trial.folder, workplace)
        if result.error is not None:
            trial.score = 0.0
        elif self._judge:
            self._ask_judge(trial, result, *self._judge)
        else:
            trial.score = float(not case.has_expected or matches(result.value, case.expected))
        if self._checkouts and not result.is_providers_fault:  # which goes on there the next time
            self._checkouts.close(trial.folder)

    def _workplace(self, trial: Trial) -> Path | None:
        return self._checkouts.open(trial.folder) if self._checkouts else None

    def _ask_judge(self, trial: Trial, result: Result, judge: Theta, home: Path) -> None:
        arguments = judge_arguments(judge, trial.case, result.value)
        if misfit := judge.misfit(arguments):
            raise UnfinishedError(misfit)
        folder = RunFolder(home / digest([result.id, arguments]))
        judgement = trial.judgement = self._runner.result_of(judge, arguments, folder, partial(self._workplace, trial))
        if verdict := verdict_in(judgement.value):
            trial.score, trial.reason = verdict
            return
        if not judgement.is_providers_fault:  # or the next eval could only find the same
            folder.clear()
        gave = f"it gave {json.dumps(judgement.value)[:60]}, and not a score from 0 to 1"
        raise UnfinishedError(f"the judge failed: {judgement.error or gave}")
