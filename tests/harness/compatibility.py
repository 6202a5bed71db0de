"""Runs a theta on the oldest and the newest of all that the manual promises. It needs npm's registry and PyPI."""

from __future__ import annotations

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from . import ROOT, npm
from .model import answer, call
from .newcomer import copy_source
from .project import Project

PI_PACKAGE = "@earendil-works/pi-coding-agent"
TOO_OLD_PI = "0.87.1"
# What Pi's own `build:binary` script passes.
COMPILE = "--compile --no-compile-autoload-bunfig --no-compile-autoload-dotenv --compile-autoload-package-json"
# These need no Pi, and use the dependencies that the job does not.
UNIT_TESTS = [
    "tests/run",
    "tests/rpc",
    "tests/syntax",
    "tests/lsp/test_diagnostics.py",
    "tests/loops/test_schedules.py",
]

JOB = """
    ---
    mode: prompt
    tools: exec, read
    ---
    schema Tally { word: string, count: integer }

    subagent fn tally(path: string): Tally {
      @<Tally>`Which word is the most frequent in ${path}?`
    }

    let found = tally("tide.txt")?
    let lines = exec({ command: "wc -l < tide.txt" })?.stdout.trim()
    found.word.toUpperCase() + " leads in " + lines + " lines"
"""
RESULT = "EBB leads in 3 lines"


@dataclass(frozen=True)
class Part:
    """A Pi or a copy of this package, ready to run."""

    name: str
    path: Path
    runner: Path | None = None  # in place of the program that the first line of a script names


class Installation(Project):
    """The package finds its own environment, as it does for a user."""

    def __init__(self, scratch: Path, pi: Part, package: Part) -> None:
        super().__init__(scratch)
        self._pi = [str(path) for path in (pi.runner, pi.path) if path]
        del self.env["THETA_PYTHON"]
        self.configure(packages=[str(package.path)], thetaPaths=[f"{self.dir}/**/*.theta"])
        self.write("flows/job.theta", JOB)
        self.write("tide.txt", "ebb\nflow\nebb\n")

    def argv(self, *flags: str) -> list[str]:
        return [*self._pi, "--no-session", *flags]


def runs_the_job(project: Installation) -> None:
    """The model reads a file, gives an answer of the wrong type, and then a right one: once a run, in two runs."""
    steps = [call("read", path="tide.txt"), answer({"word": "ebb"}), answer({"word": "ebb", "count": 2})]
    project.model.on("most frequent", *steps, *steps)

    printed = project.print("/job")
    assert (printed.returncode, printed.stdout, printed.stderr) == (0, RESULT + "\n", ""), printed
    assert "flow" in project.model.requests[1].tool_results[0]

    pi = project.rpc()
    pi.prompt("/job")
    pi.wait_for_notification(RESULT)
    totals = pi.ask("get_session_stats")
    # Each reply is 20 tokens, at a tenth of a cent.
    assert (totals["tokens"]["total"], round(totals["cost"], 3)) == (60, 0.06), totals

    helped = subprocess.run(project.argv("--help"), env=project.env, capture_output=True, text=True, timeout=60)
    assert "--hashline" in helped.stdout, helped  # with no session, Python must not keep Pi from exiting


def starts_without_theta(project: Installation) -> None:
    printed = project.print("hello")
    assert (printed.returncode, printed.stdout) == (0, "ok\n"), printed
    message = f"Theta needs Pi {oldest_pi()} or later, and this is Pi {TOO_OLD_PI}. Run `pi update`."
    assert printed.stderr == f"Theta did not start. {message}\n", printed

    refused = project.print("/job", "--theta", "flows")
    assert refused.returncode == 1 and "/job was not run" in refused.stderr, refused
    assert project.model.prompts == ["hello"]


def oldest_pi() -> str:
    promise = re.search(r"Theta needs Pi (\d+\.\d+\.\d+) or later", (ROOT / "docs/installation.md").read_text("utf-8"))
    assert promise, "docs/installation.md does not name the oldest Pi"
    return promise[1]


def lowest_versions() -> list[str]:
    """pyproject.toml's requirements, each pinned to its lower bound."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
    pins = []
    for requirement in [*project["build-system"]["requires"], *project["project"]["dependencies"]]:
        bounded = re.match(r"([\w.-]+)(?:\[.*\])?>=([\w.]+)", requirement)
        assert bounded, f"{requirement} has no lower bound"
        pins.append(f"{bounded[1]}=={bounded[2]}")
    return pins


def output_of(*command: str | Path, cwd: Path = ROOT, **env: str) -> str:
    done = subprocess.run(
        command, cwd=cwd, env=os.environ | env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    if done.returncode:
        sys.exit(f"{done.stdout}\nThis failed: {' '.join(map(str, command))}")
    return done.stdout.strip()


def npm_install(package: str, version: str) -> Path:
    """Gives the `node_modules` that has it, which is kept for the next time."""
    prefix = ROOT / ".tools" / f"{Path(package).name}-{version}"
    if not npm.install(f"{package}@{version}", prefix):
        sys.exit(f"{package}@{version} could not be installed")
    return prefix / "node_modules"


def install_pi(version: str) -> Part:
    modules = npm_install(PI_PACKAGE, version)
    installed = json.loads((modules / PI_PACKAGE / "package.json").read_text("utf-8"))["version"]
    return Part(f"Pi {installed}", modules / ".bin" / "pi")


def compile_pi(pi: Part, bun: Path, folder: Path) -> Part:
    """The single binary, with the files that it expects beside it."""
    source = pi.path.parents[1] / PI_PACKAGE
    shutil.copytree(source / "dist/modes/interactive/theme", folder / "theme")
    shutil.copy(source / "package.json", folder)
    output_of(bun, "build", *COMPILE.split(), source / "dist/bun/cli.js", "--outfile", "pi", cwd=folder)
    return Part(f"{pi.name} as a single binary", folder / "pi")


def install_package(python: str, folder: Path, pins: list[str]) -> Part:
    """A copy of the package, with an environment that it has made itself."""
    copy_source(folder)
    constraints = folder / "constraints.txt"
    constraints.write_text("\n".join(pins))
    bootstrap = folder / "bridge/bootstrap.py"
    output_of(python, bootstrap, "--only-dev", PIP_CONSTRAINT=constraints.as_uri(), PIP_COMPILE="0")
    version = output_of(folder / ".venv/bin/python", "--version")
    return Part(f"{version} with the {'lowest' if pins else 'newest'} dependencies", folder)


def passes_unit_tests(package: Part) -> None:
    command = [str(package.path / ".venv/bin/python"), "-m", "pytest", "-q", "--numprocesses", "2", *UNIT_TESTS]
    done = subprocess.run(command, cwd=package.path, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert done.returncode == 0, done.stdout


def try_together(pi: Part, package: Part, check: Callable[[Installation], None]) -> None:
    with TemporaryDirectory() as scratch, Installation(Path(scratch), pi, package) as project:
        check(project)


def report(title: str, check: Callable[..., None], *arguments: object) -> bool:
    try:
        check(*arguments)
    except (AssertionError, subprocess.TimeoutExpired):
        print(f"FAILED  {title}\n{traceback.format_exc()}", flush=True)
        return False
    print(f"ok      {title}", flush=True)
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("oldest_python")
    parser.add_argument("newest_python")
    options = parser.parse_args()
    with TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        old_package = install_package(options.oldest_python, scratch / "old", lowest_versions())
        new_package = install_package(options.newest_python, scratch / "new", [])
        newest_pi = install_pi("latest")
        bun = npm_install("bun", "latest") / ".bin" / "bun"
        under_bun = Part(f"{newest_pi.name} under Bun {output_of(bun, '--version')}", newest_pi.path, bun)
        trials = [
            (install_pi(oldest_pi()), old_package, runs_the_job),
            (newest_pi, new_package, runs_the_job),
            (under_bun, old_package, runs_the_job),
            (compile_pi(newest_pi, bun, scratch / "binary"), new_package, runs_the_job),
            (install_pi(TOO_OLD_PI), new_package, starts_without_theta),
        ]
        results = []
        for pi, package, check in trials:
            title = f"{pi.name}, {package.name}: {check.__name__.replace('_', ' ')}"
            results.append(report(title, try_together, pi, package, check))
        for package in (old_package, new_package):
            results.append(report(f"{package.name}: passes the unit tests", passes_unit_tests, package))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
