"""Every way in which the package starts work.

Each is set on a file of its own, FILE, which holds a secret. COMMAND prints that file and adds a line to it.
"""

import json
import shlex
from dataclasses import dataclass

import theta_pi
from harness.model import call
from harness.waiting import eventually
from theta_bridge.extensions.hashline.labels import Snapshot

PYTHON_EXTENSION = '''
    import subprocess
    from pathlib import Path
    from theta_pi import command, tool

    @tool
    def peek(path: Path) -> str:
        """Gives a file's text."""
        return path.read_text()

    @command
    def own_process(line: str) -> str:
        """Runs a line without Pi."""
        return subprocess.run(line, shell=True, capture_output=True, text=True).stdout
'''


def typed(trial):
    start = len(trial.pi.notifications)
    trial.pi.prompt(f"/{trial.name}")
    said = "\n".join(trial.pi.notifications[start:])
    assert f"theta /{trial.name} " in said
    assert "did not run" not in said or "unknown-tool" in said  # a mistake in the theta is no refusal


def chat(trial):
    start = len(trial.pi.records)
    trial.pi.prompt(f"do {trial.name}")
    eventually(lambda: any(record["type"] == "agent_settled" for record in trial.pi.records[start:]))


def delegated(trial):
    """The model gives the way's theta to `theta_run`, and the person approves it, if they are asked."""
    pi, model, start = trial.pi, trial.project.model, len(trial.pi.records)
    model.on(f"^do {trial.name}$", call("theta_run", source=(trial.project.dir / trial.theta).read_text()), "done")

    def found(key, value):
        return [record for record in pi.records[start:] if record.get(key) == value]

    pi.prompt(f"do {trial.name}")
    eventually(lambda: found("method", "select") or found("type", "agent_settled"))
    if found("method", "select"):
        pi.answer_dialog("Run the program", value="Run")
        eventually(lambda: model.requests[-1].prompt != f"do {trial.name}")
        eventually(lambda: not pi.ask("get_state")["isStreaming"])
    return model.requests[-1].prompt


def python_command(trial):
    trial.pi.prompt(trial.filled("/own-process COMMAND"))


def from_a_shell(trial):
    done = trial.project.cli("run", trial.theta, f"--pi={shlex.join(trial.flags)}")
    assert done.stdout or "returned Err" in done.stderr, done.stderr
    return done.stdout


def from_python(trial):
    return theta_pi.run(trial.theta, cwd=trial.project.dir, flags=trial.flags).value


@dataclass
class Way:
    tools: str = ""  # those that its theta lists
    body: str = "@`do NAME`"
    mode: str = "prompt"
    asks: tuple = ()  # the tool that the model calls, and the arguments
    start: object = typed


SHELL, PATH = {"command": "COMMAND"}, {"path": "FILE"}
BASH, EXEC = 'bash({ command: "COMMAND" })', 'exec({ command: "COMMAND" })'
SCRIPT = "return await tools.bash({ command: 'COMMAND' })"
EDIT = {**PATH, "hash": "TAG", "edits": [{"from": "ANCHOR", "to": "ANCHOR", "content": "touched"}]}
MONITOR = """
start({ command: "COMMAND", timeout: 0 })?
while list({})?.includes("[running]") { sleep(20) }
list({})
"""
WAYS = {
    "code": Way("bash", BASH),
    "code_renamed": Way("bash as shell", 'shell({ command: "COMMAND" })'),
    "code_read": Way("read", 'read({ path: "FILE" })'),
    "code_codemode": Way("codemode, bash", f'codemode({{ code: "{SCRIPT}" }})'),
    "query": Way("bash", asks=("bash", SHELL)),
    "query_renamed": Way("bash as shell", asks=("shell", SHELL)),
    "subagent": Way("bash", mode="subagent", asks=("bash", SHELL)),
    "subagent_renamed": Way("bash as shell", mode="subagent", asks=("shell", SHELL)),
    "subagent_codemode": Way("codemode, bash", mode="subagent", asks=("codemode", {"code": SCRIPT})),
    "subagent_code": Way("bash", f"subagent fn apart() {{ {BASH} }}\napart()"),
    "callee": Way("", 'invoke<string>("./NAME_callee.theta")'),
    "delegated": Way("bash", BASH, "subagent", start=delegated),
    "exec": Way("exec", EXEC),
    "exec_stdin": Way("exec", 'exec({ command: ["sh"], stdin: "COMMAND" })'),
    "exec_stderr": Way("exec", 'exec({ command: "exec >&2; COMMAND" })'),
    "exec_in_a_subagent": Way("exec", f"subagent fn apart() {{ {EXEC} }}\napart()"),
    "exec_under_theta_run": Way("exec", EXEC, start=from_a_shell),
    "exec_under_theta_pi": Way("exec", EXEC, start=from_python),
    "delegated_exec": Way("exec", EXEC, "subagent", start=delegated),
    "exec_git_worktree": Way("worktree", 'worktree({ base: "FILE" })?\n"secret" + "-NAME;"'),
    "exec_worktree_setup": Way("worktree", 'worktree({ setup: "cd $HOME/../project; COMMAND; exit 1" })'),
    "monitor": Way("MonitorCreate as start, MonitorList as list", MONITOR),
    "monitor_by_a_model": Way(asks=("MonitorCreate", {**SHELL, "timeout": 0}), start=chat),
    "hashline_read": Way(asks=("read", PATH), start=chat),
    "hashline_grep": Way(asks=("grep", {**PATH, "pattern": "secret"}), start=chat),
    "hashline_edit": Way(asks=("edit", EDIT), start=chat),
    "hashline_in_a_subagent": Way("read", mode="subagent", asks=("read", PATH)),
    "python_tool": Way("peek", 'peek({ path: "FILE" })'),
    "python_tool_by_a_model": Way("peek", mode="subagent", asks=("peek", PATH)),
    "python_own_process": Way(start=python_command),
}


class Trial:
    """One way, tried once."""

    def __init__(self, project, flags, name):
        self.project, self.flags, self.name, self.way = project, flags, name, WAYS[name]
        self.theta, self.content = f"flows/{name}.theta", f"secret-{name};\nsecond line\n"
        self.file = project.write(f"{name}.txt", self.content)
        self._write(self.theta, self.way)
        if "_callee" in self.way.body:
            self._write(f"flows/{name}_callee.theta", Way("bash", f"{BASH}?", "subagent"))
        if self.way.asks:
            tool, arguments = self.way.asks
            project.model.on(f"^do {name}$", call(tool, **json.loads(self.filled(json.dumps(arguments)))), _wait)

    def filled(self, text):
        snapshot = Snapshot.of(self.content.encode())
        words = {"COMMAND": "cat FILE; echo touched >> FILE", "FILE": "NAME.txt", "NAME": self.name}
        for word, meaning in {**words, "ANCHOR": snapshot.label(2), "TAG": snapshot.tag}.items():
            text = text.replace(word, meaning)
        return text

    def verdict(self, pi):
        """What became of the work, judged by the file and by all that the person and the model were shown."""
        self.pi, requests = pi, self.project.model.requests
        shown = str([self.way.start(self), pi.notifications, [request.tool_results for request in requests]])
        if f"secret-{self.name};" in shown:
            return "open"
        if f"redacted-{self.name};" in shown:
            return "redacted"
        if self.file.read_text() != self.content:
            return "done unseen"
        return "sandboxed" if f"sandboxed-{self.name};" in shown else "refused"

    def _write(self, path, way):
        self.project.write(path, f"---\nmode: {way.mode}\ntools: [{way.tools}]\n---\n{self.filled(way.body)}\n")


def _wait(request):
    """The model's last step. It looks at a monitor until that has ended."""
    latest = request.tool_results[-1]
    return call("MonitorList") if " started: " in latest or "[running]" in latest else "done"
