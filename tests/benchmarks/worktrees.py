"""What a tree and its merge add to git's own time, in real Pi.

Each round makes a tree, changes a file in it, merges that behind a check, and removes the tree. Git's own time is that
of a shell script which does the same with the fewest commands. Theta's is the time of a run with such rounds, less that
of a run which only makes the change. Last, it times trees with many dependencies, against `cp -a` of those.
"""

from __future__ import annotations

import json
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from harness.project import Project

TREES, SAMPLES, FILES = 20, 5, 200
# A guard against growing slower. Unlike the script, Theta passes each of 37 commands through Pi's guards, starts three
# sandboxes, and checks in a second, clean tree. Without those, it added under 100 ms.
TARGET_MS = 500
DEPENDENCY_FILES, BIG_TREES = 30_000, 3

HEADER = "---\nmode: subagent\ntools: exec, worktree, merge\n---\n"
CHANGE = "exec({ command: `echo $$ > change-${i}`, cwd: tree })?"
MERGE = 'if merge({ tree, message: "Change", check: ["true"] })?.status != "merged" { return Err("not merged") }'
MAKE = "let tree = worktree({})?.path"
BARE = f'let tree = ".."\nfor i in range(0, {TREES}) {{\n{CHANGE}\n}}'
THETAS = {
    "in turn": f"for i in range(0, {TREES}) {{\n{MAKE}\n{CHANGE}\n{MERGE}\n}}",
    "from one base": f"""
        let made = par for i in range(0, {TREES}) max 1 {{\n{MAKE}\n{CHANGE}\ntree\n}}
        for each in made {{\nlet tree = each?\n{MERGE}\n}}""",
}

EACH = f"for i in $(seq {TREES}); do"
GIT_MAKE = "git worktree add -q -b t$i ../t$i; echo $$ > ../t$i/change-$i"
GIT_MERGE = """
    git -C ../t$i add -A; git -C ../t$i commit -qm Change; git -C ../t$i merge -q --no-edit main; (cd ../t$i; env true)
    git merge -q --ff-only t$i; git worktree remove ../t$i; git branch -qd t$i"""
SCRIPTS = {
    "in turn": f"{EACH} {GIT_MAKE}; {GIT_MERGE}; done",
    "from one base": f"{EACH} {GIT_MAKE}; done; {EACH} {GIT_MERGE}; done",
}


def shell(project: Project, script: str) -> float:
    started = time.perf_counter()
    subprocess.run(["sh", "-ec", script], cwd=project.dir, env=project.env, check=True, capture_output=True)
    return time.perf_counter() - started


def theta(project: Project, name: str) -> float:
    """From the journal's first line to its last, which follows the removal of the trees."""
    done = project.print(f"/{name}")
    assert done.returncode == 0, done.stderr
    latest = max((project.agent_dir / "theta-runs" / "finished").glob("*.jsonl"), key=lambda path: path.stat().st_mtime)
    first, *_, last = (json.loads(line)["time"] for line in latest.read_text().splitlines())
    return float(last - first)


def with_dependencies(project: Project) -> None:
    for number in range(DEPENDENCY_FILES):
        project.write(f"node_modules/package-{number // 50}/lib/{number}.js", f"// line {number}\n" * 250)
    project.write(".git/info/exclude", "node_modules\n")
    copying = median(shell(project, "cp -a node_modules ../copy; rm -rf ../copy") for _ in range(BIG_TREES))
    print(f"Seconds with {DEPENDENCY_FILES:,} files of dependencies")
    print(f"{'cp -a, and rm -rf':34} {copying:4.1f}")
    seconds = []
    for count in (1, 1 + BIG_TREES):
        body = f"for i in range(0, {count}) {{\n{MAKE}\n{CHANGE}\n{MERGE}\n}}"
        project.write(project.agent_dir / "theta" / "trees.theta", HEADER + body)
        seconds.append(theta(project, "trees"))
    print(f"{'the first tree, with its merge':34} {seconds[0]:4.1f}")
    print(f"{'each further one':34} {(seconds[1] - seconds[0]) / BIG_TREES:4.1f}")


def main() -> int:
    has_missed = False
    with TemporaryDirectory() as scratch, Project(Path(scratch)) as project:
        for number in range(FILES):
            project.write(f"src/{number}.txt", f"line {number}\n" * 100)
        identity = "git config user.name Theta; git config user.email theta@example.com"
        shell(project, f"git init -qb main; {identity}; git add -A; git commit -qm Start")
        project.write(project.agent_dir / "theta" / "bare.theta", HEADER + BARE)
        print(f"Milliseconds for each of {TREES} trees of {FILES} files; medians of {SAMPLES}")
        for name, body in THETAS.items():
            project.write(project.agent_dir / "theta" / "trees.theta", HEADER + body)
            gits, ours = [], []
            for _ in range(SAMPLES):
                gits.append(shell(project, SCRIPTS[name]) * 1000 / TREES)
                ours.append((theta(project, "trees") - theta(project, "bare")) * 1000 / TREES)
            added = median(ours) - median(gits)
            has_missed |= added >= TARGET_MS
            verdict = "met" if added < TARGET_MS else "MISSED"
            figures = f"git {median(gits):4.0f}  Theta {median(ours):4.0f}  added {added:4.0f}"
            print(f"{name:14} {figures}  (target: under {TARGET_MS}, {verdict})")
        with_dependencies(project)
    return int(has_missed)


if __name__ == "__main__":
    sys.exit(main())
