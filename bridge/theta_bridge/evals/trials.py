"""A trial is one run of a variant on a case, with its score. This plans them, and carries them out side by side."""

from __future__ import annotations

import json
import threading
from collections import Counter, deque
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from theta_interp.journal.writer import JournalError
from theta_interp.source import reason_of
from theta_interp.values import Json

from ..client import PiProcessError
from ..worktrees import TreeError
from . import EvalError
from .cases import Case
from .checkouts import Checkouts
from .inputs import Inputs
from .runner import Runner, UnfinishedError, spent_budget
from .scoring import expected_of, judge_arguments, matches, verdict_in
from .store import Result, RunFolder, digest
from .thetas import Theta

_TICK_SECONDS = 0.1


@dataclass(slots=True, eq=False)
class Trial:
    variant: Theta
    case: Case
    arguments: dict[str, Json]
    repeat: int  # from 1
    folder: RunFolder
    was_kept: bool = False  # by an earlier eval
    result: Result | None = None
    judgement: Result | None = None
    judges_folder: RunFolder | None = None
    score: float | None = None
    reason: str | None = None  # the judge's for the score, or why there is no score


def plan(folders: Mapping[Theta, Path], cases: Sequence[Case], repeats: int) -> list[Trial]:
    """Case by case, so that a stopped eval has whole cases, and a provider's slow hour falls on all variants alike."""
    trials = []
    seen: Counter[tuple[Theta, str]] = Counter()
    for case in cases:
        arguments = {variant: case.arguments_for(variant.parameters) for variant in folders}
        keys = {variant: digest(arguments[variant]) for variant in folders}
        seen.update(keys.items())
        for repeat in range(1, repeats + 1):
            for variant, key in keys.items():
                folder = RunFolder(folders[variant] / f"{key}-{seen[variant, key]}-{repeat}")
                trials.append(Trial(variant, case, arguments[variant], repeat, folder))
    return trials


def withhold_shared_scores(trials: Sequence[Trial], written: str) -> None:
    """For a judge that has looked at a folder in which several runs of a case have written."""
    for trial in trials:
        if trial.judgement:
            trial.score = None
            trial.reason = f"the judge cannot tell which run wrote {written}; give each its own folder with --worktree"


class Trials:
    def __init__(
        self,
        runner: Runner,
        inputs: Mapping[Theta, Inputs],
        judge: tuple[Theta, Path] | None,
        checkouts: Checkouts | None,
    ) -> None:
        """The judge comes with its folder."""
        self._runner, self._inputs, self._judge, self._checkouts = runner, inputs, judge, checkouts
        self._reading = threading.Lock()  # the cases share one reader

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

    def expire(self, trials: Sequence[Trial]) -> None:
        """Notes that the eval is complete, so that the next one does not merely go on with it."""
        for trial in trials:
            self._inputs[trial.variant].expire(trial.folder)
            if self._judge and trial.judges_folder:
                self._inputs[self._judge[0]].expire(trial.judges_folder)

    def _try(self, trial: Trial) -> None:
        try:
            self._run_and_score(trial)
        except UnfinishedError as unfinished:
            trial.reason = str(unfinished) or None
        except (EvalError, PiProcessError, JournalError, TreeError) as error:
            self._runner.stop(str(error))
        except OSError as error:
            self._runner.stop(f"{error.filename or trial.folder.path} cannot be used: {reason_of(error)}")

    def _run_and_score(self, trial: Trial) -> None:
        case, inputs, workplace = trial.case, self._inputs[trial.variant], partial(self._workplace, trial)
        result = self._runner.kept(trial.variant, inputs, trial.folder)
        trial.was_kept = result is not None
        result = result or self._runner.run(trial.variant, trial.arguments, inputs, trial.folder, workplace)
        trial.result = result
        if result.is_providers_fault:
            raise UnfinishedError(f"a request failed: {result.error}")
        if result.error is not None:
            trial.score = 0.0
        elif self._judge:
            self._ask_judge(trial, result, *self._judge)
        elif case.has_expected:
            with self._reading:
                trial.score = float(matches(result.value, expected_of(case, trial.variant, result.value)))
        else:
            trial.score = 1.0
        if self._checkouts:
            self._checkouts.close(trial.folder)

    def _workplace(self, trial: Trial) -> Path | None:
        return self._checkouts.open(trial.folder) if self._checkouts else None

    def _ask_judge(self, trial: Trial, result: Result, judge: Theta, home: Path) -> None:
        with self._reading:
            arguments = judge_arguments(judge, trial.case, trial.variant, result.value)
        if misfit := judge.misfit(arguments):
            raise UnfinishedError(misfit)
        folder, inputs = RunFolder(home / digest([result.id, arguments])), self._inputs[judge]
        judgement = self._runner.kept(judge, inputs, folder)
        judgement = judgement or self._runner.run(judge, arguments, inputs, folder, partial(self._workplace, trial))
        trial.judgement, trial.judges_folder = judgement, folder
        if judgement.is_providers_fault:
            raise UnfinishedError(f"a request of the judge failed: {judgement.error}")
        verdict = verdict_in(judgement.value)
        if verdict and judgement.error is None:
            trial.score, trial.reason = verdict
            return
        folder.clear()  # or the next eval could only find the same
        gave = f"it gave {json.dumps(judgement.value)[:60]}, and not a score from 0 to 1"
        raise UnfinishedError(f"the judge failed: {judgement.error or gave}")
