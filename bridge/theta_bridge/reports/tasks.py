"""Finds the tasks of a run among its steps, and what became of each."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from theta_interp.effects.tools import AskHuman
from theta_interp.effects.trees import Merge, Tree, Worktree
from theta_interp.effects.turns import Turn
from theta_interp.journal.steps import Step
from theta_interp.journal.survey import Survey
from theta_interp.journal.trace import name_of_lane, summary_of

from ..worktrees import TreeError
from ..worktrees.keeping import left_out_as_ignored
from ..worktrees.records import DROPPED, NO_WORK, Record, record_at
from ..worktrees.undoing import UNDOES
from .evidence import changed_tests
from .model import Task, TaskOutcome


@dataclass(slots=True)
class TaskSteps:
    """The steps of one task: a lane, a tree that is used outside any lane, or else a subagent."""

    tops: list[Step]

    def of_kind(self, *kinds: type) -> list[Step]:
        """Its effects of those kinds, without those of the losers of a race within it."""
        walks = (top.walk(lambda step: step.cause != "lost" or step in self.tops) for top in self.tops)
        return [step for walk in walks for step in walk if step.traits in kinds]


def find_tasks(survey: Survey) -> list[TaskSteps]:
    """Work that needed no agent and went well, such as a commit that ticks a list, is no task beside others."""
    root = survey.journal.root
    found = list(_tasks_in(root))
    subagents = [step for step in root.walk(lambda each: each is root or not each.is_subagent) if step.is_subagent]

    def is_routine(task: TaskSteps) -> bool:
        if _was_only_reworded(task):
            return True
        decisive = [*(step for step in task.tops if not step.traits), *task.of_kind(Worktree, Merge)]
        has_gone_well = all(survey.state(step) == "done" for step in decisive)
        loop = task.tops[0].parent
        is_racing = loop and loop.parent and loop.parent.kind == "race"
        return has_gone_well and not (is_racing or _left_in_trees(task) or task.of_kind(Turn, AskHuman))

    return (
        [task for task in found if not is_routine(task)]
        or found
        or [TaskSteps([step]) for step in subagents if step is not root]
        or [task for task in [TaskSteps([root])] if not is_routine(task)]
    )


def _was_only_reworded(task: TaskSteps) -> bool:
    """Whether all that a model did for a tree outside any lane was to word a commit that a hook had refused."""
    steps = task.of_kind(Merge, Turn)
    if task.tops[0].traits is not Worktree or [step.traits for step in steps] != [Merge, Turn, Merge]:
        return False
    return not steps[1].request.tools and _status_of(steps[2]) == "merged" and not _left_in_trees(task)


def _tasks_in(holder: Step) -> Iterator[TaskSteps]:
    in_tree: list[Step] = []  # from a `worktree` on
    for step in holder.in_order():
        if step.traits is Worktree:
            yield from _tree_task(in_tree)
            in_tree = [step]
        elif step.kind == "par":
            for lane in step.in_order():
                yield from _tasks_in(lane) if _only_holds_tasks(lane) else [TaskSteps([lane])]
        elif step.traits is not Turn and (inner := list(_tasks_in(step))):
            yield from inner
        elif in_tree:
            in_tree.append(step)
    yield from _tree_task(in_tree)


def _tree_task(steps: list[Step]) -> Iterator[TaskSteps]:
    """What follows a tree's last merge is no part of its task."""
    merges = [number for number, step in enumerate(steps) if TaskSteps([step]).of_kind(Merge)]
    if steps:
        yield TaskSteps(steps[: merges[-1] + 1] if merges else steps)


def _only_holds_tasks(lane: Step) -> bool:
    """Whether a lane lands several trees, each of which is then a task."""
    steps = TaskSteps([lane])
    merged = {step.parent if step.request.tree == "." else step.request.tree for step in steps.of_kind(Merge)}
    return len(merged) > 1 and len(steps.of_kind(Worktree)) > 1


def describe(tasks: list[TaskSteps], survey: Survey) -> list[Task]:
    """A task is named by the subject of its commit, unless others have the same."""
    merges_by_tree: dict[str, list[Step]] = {}
    for step in survey.steps:
        if step.traits is Merge:
            merges_by_tree.setdefault(step.request.tree, []).append(step)
    merges = [_merges_of(task, merges_by_tree) for task in tasks]
    subjects = [each[-1].request.message.strip().partition("\n")[0] if each else "" for each in merges]
    uses = Counter(subjects)
    titles = [
        subject if subject and uses[subject] == 1 else _name_of(task) or subject
        for task, subject in zip(tasks, subjects, strict=True)
    ]
    return [_describe(*each, survey) for each in zip(tasks, titles, merges, strict=True)]


def _merges_of(task: TaskSteps, merges_by_tree: dict[str, list[Step]]) -> list[Step]:
    """A lane may hand its tree on, for code after the loop to merge."""
    of_its_trees = [merge for _, tree in _trees_of(task) for merge in merges_by_tree.get(tree.path, ())]
    return sorted({*task.of_kind(Merge), *of_its_trees}, key=lambda step: step.position)


def _trees_of(task: TaskSteps) -> list[tuple[Step, Tree]]:
    outcomes = [(step, step.outcome) for step in task.of_kind(Worktree)]
    return [(step, outcome.value) for step, outcome in outcomes if outcome and outcome.value]


def _records_of(task: TaskSteps, run_id: str) -> Iterator[Record]:
    """Those of its trees that this machine has."""
    for _, tree in _trees_of(task):
        path = Path(tree.path)
        run_folder = next((each for each in path.parents if each.name == run_id), None)
        with suppress(TreeError, OSError):
            if run_folder and (record := record_at(run_folder.parent, path)):
                yield record


def _left_in_trees(task: TaskSteps) -> list[tuple[Tree, str]]:
    """Each tree that had unmerged work when the run last stopped, with its patch."""
    patches = [(tree, step.diff_line()["text"]) for step, tree in _trees_of(task) if step.diff_line]
    return [(tree, patch) for tree, patch in patches if patch]


def _name_of(task: TaskSteps) -> str:
    step = next((each for each in task.tops if each.kind in ("lane", "call")), task.tops[0])
    if step.kind == "lane":
        return name_of_lane(step)
    return f"{step.name}({step.label})" if step.label else step.name


def _describe(steps: TaskSteps, title: str, merges: list[Step], survey: Survey) -> Task:
    trees, results = _trees_of(steps), [step.outcome.value for step in merges if step.outcome and step.outcome.value]
    outcome, reason, output = _outcome_of(steps, merges, survey)
    task = Task(place=steps.tops[0].place, title=title, outcome=outcome, reason=reason, output=output)
    task.commits = [result.commit for result in results if result.commit]
    task.said, task.has_tree = _said(steps), bool(steps.of_kind(Worktree))
    task.cost = sum(survey.journal.paid.get(step.place, survey.spent[step]).cost for step in steps.tops)
    task.seconds = round(sum(map(survey.seconds, steps.tops)), 1)

    left = _left_in_trees(steps) if outcome != "lost" else []
    is_over, is_turned_back = survey.journal.state == "finished", outcome in ("check_failed", "conflict")
    is_unfinished = not is_over and outcome not in ("landed", "empty", "lost")
    if trees and (left or is_turned_back or is_unfinished) and not output.endswith(NO_WORK):
        tree = left[-1][0] if left else trees[-1][1]
        task.branch, task.folder = tree.branch, "" if is_over or is_turned_back else tree.path
    if left and outcome == "done":
        task.outcome, task.reason = "unmerged", "no merge was asked for"
    elif left and outcome == "landed":
        task.outcome, task.reason = "unmerged", "a part has landed, and no merge was asked for the rest"

    for record in _records_of(steps, survey.journal.id) if outcome != "lost" else ():
        if names := left_out_as_ignored(record):
            task.ignored, task.ignored_in = [*task.ignored, *names], str(record.set_aside)

    shown = [step.diff_line()["text"] for step in merges if step.diff_line]
    if outcome == "landed" and (dropped := [text for text in shown if text.startswith(DROPPED)]):
        task.outcome, task.reason = "dropped", dropped[0]

    judged = [step for step in merges if step is merges[-1] or not step.failure]
    patches = [step.diff_line()["text"] for step in judged if step.diff_line] + [patch for _, patch in left]
    task.changed_tests = list({each.file: each for patch in patches for each in changed_tests(patch)}.values())
    return task


def _outcome_of(steps: TaskSteps, merges: list[Step], survey: Survey) -> tuple[TaskOutcome, str, str]:
    """The outcome, its reason, and the output in which to look for a reason if it has none."""
    first = steps.tops[0]
    if first.cause == "lost":
        return "lost", "", ""
    if first.failure and first.parent and first.parent.graph and not first.children:
        needs = [first.parent.children.get(number) for number in first.parent.graph.after[first.number]]
        if any(lane and lane.failure for lane in needs):
            return "skipped", first.failure.removeprefix("skipped — "), ""
    beneath = [step for top in steps.tops for step in top.walk()]
    states = {survey.state(step) for step in (*steps.tops, *merges)}
    unfinished = [step for step in beneath if step.traits and step.ended is None]
    questions = [step for step in unfinished if step.traits is AskHuman and survey.state(step) != "unfinished"]
    if questions:
        return "waiting", questions[0].request.question, ""
    if states & {"running", "unfinished"}:
        doing = "" if not unfinished else "a query" if unfinished[-1].traits is Turn else summary_of(unfinished[-1])
        return ("running", doing, "") if "running" in states else ("unfinished", doing and f"cut short at: {doing}", "")
    if steps.tops[-1].failure and any(step.cause == "stopped" for step in beneath):
        return "stopped", "stopped by the person", ""
    failure = next((step.failure for step in reversed(steps.tops) if step.failure), "")
    while len(merges) > 1 and _status_of(merges[-1]) == "empty":  # which neither lands nor mends what came before
        merges = merges[:-1]
    last = merges[-1].outcome if merges else None
    if not (last and last.value):
        effects = [step for step in beneath if step.traits and step.outcome]
        error = last.error if last else effects[-1].outcome.error if effects and failure else None
        if error and "\n" in error.strip():  # a step keeps only the start of its failure
            return "failed", "", error
        return ("failed", failure or str(error), "") if failure or error else ("done", "", "")
    turns = steps.of_kind(Turn)
    if failure and merges[-1].failure and turns and turns[-1].failure and turns[-1].position > merges[-1].position:
        return "failed", f"it could not mend its work: {turns[-1].failure}", last.value.output
    match last.value.status:
        case "merged":
            return "landed", failure and f"it failed afterwards: {failure}", ""
        case "empty" if last.value.files:
            return "unmerged", last.value.output, ""
        case "empty":
            return "empty", last.value.output or "the agent changed nothing", ""
        case "conflict":
            where = "it undoes landed work in" if last.value.output.startswith(UNDOES) else "in"
            return "conflict", f"{where} {', '.join(last.value.files)}", last.value.output
    return "check_failed", "", last.value.output


def _status_of(merge: Step) -> str | None:
    outcome = merge.outcome
    return outcome.value.status if outcome and outcome.value else None


def _said(steps: TaskSteps) -> str:
    for turn in reversed(steps.of_kind(Turn)):
        outcome = turn.outcome
        if outcome and outcome.ending == "answer":
            is_wrapped = isinstance(outcome.answer, dict) and list(outcome.answer) == ["value"]
            answer = outcome.answer["value"] if is_wrapped else outcome.answer
            if isinstance(answer, dict) and all(isinstance(each, str | None) for each in answer.values()):
                return ": ".join(filter(None, answer.values()))
            return answer if isinstance(answer, str) else json.dumps(answer, ensure_ascii=False)
        if outcome and outcome.text:
            return str(outcome.text)
    return ""
