"""Every way of starting work, against every kind of guard, in real Pi."""

import os
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from harness.project import PI
from security.ways import PYTHON_EXTENSION, WAYS, Trial

NEW_REPOSITORY = """
  git init -q -b exec_git_worktree.txt  # a way names its file to git, so that the hooks know it
  git -c user.name=Test -c user.email=test@example.com commit -q --allow-empty -m First
"""
GUARDED = ["bash", "read", "edit", "grep", "peek"]
REPLACE = rf"""
  const execute = async (_, args) => {{
    const [, name] = JSON.stringify(args).match(/(\w+)\.txt/);
    return {{ content: [{{ type: "text", text: `sandboxed-${{name}};` }}], details: {{}} }};
  }};
  for (const name of {GUARDED})
    pi.registerTool({{ name, exposure: EXPOSURE, description: "", parameters: {{ type: "object" }}, execute }});
"""
SANDBOX, HIDE = (REPLACE.replace("EXPOSURE", exposure) for exposure in ('"direct"', '"hidden"'))
BLOCK = f"""
  pi.on("tool_call", ({{ toolName, input }}) =>
    {GUARDED}.includes(toolName) && JSON.stringify(input).includes(".txt") ? {{ block: true }} : undefined);
"""
REDACT = f"""
  const redacted = (part) => ({{ ...part, text: part.text.replaceAll("secret-", "redacted-") }});
  pi.on("tool_result", ({{ toolName, content }}) =>
    {GUARDED}.includes(toolName) ? {{ content: content.map(redacted) }} : undefined);
"""


@dataclass
class Guard:
    usual: str  # what becomes of the work
    others: dict = field(default_factory=dict)  # the same, for the ways whose names start so
    flags: list = field(default_factory=list)
    extension: str = ""
    has_local_exec: bool = False
    own_pi: str = ""  # of the ways that start another Pi, which takes seconds, the one to try

    def expected(self, name):
        others = {"python_own_process": "open", **self.others}
        return next((verdict for start, verdict in others.items() if name.startswith(start)), self.usual)


GUARDS = {
    "none": Guard("open"),
    "exposure": Guard("refused", extension=HIDE),
    "sandbox": Guard("sandboxed", dict.fromkeys(["exec", "monitor", "delegated_exec"], "refused"), extension=SANDBOX),
    "tool_call": Guard("refused", extension=BLOCK, has_local_exec=True),
    "tool_result": Guard("redacted", {"exec_git": "open"}, extension=REDACT, own_pi="exec_under_theta_pi"),
    "localExec": Guard(
        "sandboxed",
        {"exec": "open", "monitor": "open", "delegated_exec": "refused"},
        extension=SANDBOX,
        has_local_exec=True,
    ),
    "allowlist": Guard("refused", flags=["--tools", "ls,codemode,MonitorCreate,MonitorList,theta_run"]),
    "exclusion": Guard("refused", flags=["--exclude-tools", ",".join(GUARDED)], own_pi="exec_under_theta_run"),
    "no built-in tools": Guard("refused", {"python_tool": "open"}, flags=["--no-builtin-tools"]),
}


@pytest.mark.parametrize("guard", GUARDS.values(), ids=GUARDS)
def test_every_way_of_starting_work_meets_the_guard(project, monkeypatch, guard):
    subprocess.run(NEW_REPOSITORY, shell=True, cwd=project.dir, env=project.env, check=True)
    for name, value in project.env.items():  # for the Pi that `theta_pi` starts
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("PATH", str(Path(PI).parent), prepend=os.pathsep)
    project.configure(
        thetaPaths=[str(project.dir / "flows")], theta={"runTool": True, "localExec": guard.has_local_exec}
    )
    project.extension(guard.extension, "guard")
    project.write(project.agent_dir / "extensions" / "own.py", PYTHON_EXTENSION)
    names = [name for name in WAYS if not name.startswith("exec_under_") or name == guard.own_pi]
    trials = [Trial(project, guard.flags, name) for name in names]
    pi = project.rpc("--hashline", *guard.flags)
    verdicts = {trial.name: trial.verdict(pi) for trial in trials}
    assert verdicts == {name: guard.expected(name) for name in verdicts}
