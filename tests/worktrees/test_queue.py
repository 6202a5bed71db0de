"""Merges that wait are checked together."""

import anyio
import pytest

from theta_bridge.worktrees import TreeError
from theta_interp.effects.tools import Output
from theta_interp.effects.trees import Merge
from worktrees.repository import git, put, run_plainly


def merge_all(run, lanes, judge, meanwhile=None, trailer=""):
    """Merges a tree for each set of files, all at once. `judge` gets a commit's files and gives what is wrong."""
    trees, results, passed, checks = [run.tree(**files) for files in lanes], {}, set(), []

    async def runner(process):
        if not process.is_programs:
            return await run_plainly(process)
        checks.append({path.name for path in process.cwd.iterdir()})
        if meanwhile:
            await meanwhile(len(checks), scopes)
        fault = judge(checks[-1])
        passed.update([] if fault else [git(process.cwd, "rev-parse", "HEAD")])
        return Output(1 if fault else 0, fault or "", "")

    async def lane(number):
        with anyio.CancelScope() as scopes[number]:
            request = Merge(str(trees[number]), f"Lane {number}{trailer}", "check")
            try:
                results[number] = await run.trees.merge(runner, run.repository, request, f"1/{number}/1")
            except TreeError as error:
                results[number] = error

    async def main():
        async with anyio.create_task_group() as tasks:
            for number in range(len(trees)):
                tasks.start_soon(lane, number)

    scopes = {}
    anyio.run(main)
    assert set(git(run.repository, "reflog", "--format=%H", "main").split()[:-1]) <= passed
    landed = {f"Lane {number}" for number, result in results.items() if getattr(result, "status", "") == "merged"}
    assert sorted(git(run.repository, "log", "--format=%s").splitlines()[:-1]) == sorted(landed)
    return [results.get(number) for number in range(len(trees))], len(checks)


@pytest.fixture(autouse=True)
def patient_gathering(monkeypatch):
    monkeypatch.setattr("theta_bridge.worktrees.queue._GATHERING_SECONDS", 600)  # so that load changes no count


def statuses(results):
    return [result and result.status for result in results]


def test_good_lanes_share_a_check_and_others_are_turned_back_for_their_own_fault(run):
    lanes = [{"a": ""}, {"bad": ""}, {"f": "one\n"}, {"x": ""}, {"y": ""}, {"f": "two\n"}, {"a": ""}]
    results, _ = merge_all(run, lanes, lambda files: "bad" if "bad" in files else {"x", "y"} <= files and "both")
    assert statuses(results) == ["merged", "check_failed", "merged", "merged", "check_failed", "conflict", "empty"]
    assert [(results[number].files, results[number].output) for number in (1, 4)] == [(["bad"], "bad"), (["y"], "both")]
    assert (run.trees.folder / "5/x").exists()  # so that its agent can see the two fail


@pytest.mark.parametrize(("count", "fails_at", "checks"), [(4, 0, 1), (1, 1, 2), (4, 1, 4)])
def test_a_check_that_fails_by_chance_costs_no_lane(run, count, fails_at, checks):
    seen = []
    lanes = [{f"lane{number}": ""} for number in range(count)]
    results, made = merge_all(run, lanes, lambda files: seen.append(1) or (len(seen) == fails_at and "chance"))
    assert (statuses(results), made) == (["merged"] * count, checks)


def test_of_two_merges_that_wait_with_the_same_task_one_lands(run):
    results, _ = merge_all(run, [{"a": ""}, {"b": ""}], lambda files: "", trailer="\n\nTheta-Task: 1")
    assert statuses(results) == ["merged", "empty"]


def test_a_lane_that_is_stopped_cancelled_or_in_the_persons_way_costs_no_other(repo, run):
    async def meanwhile(number, scopes):
        if number == 1:
            assert run.trees.stop_check("1/1") and not run.trees.stop_check("1/11")
        elif number == 2:
            scopes[0].cancel()
        if number <= 2:
            await anyio.sleep_forever()
        put(repo, c="the person's")

    results, _ = merge_all(run, [{name: ""} for name in "abcd"], lambda files: "", meanwhile)
    assert (results[0], results[1].output, results[3].status) == (None, "The check was stopped by a person.", "merged")
    assert "uncommitted changes to `c`" in str(results[2])
