"""Real Pi, driven as a person and a model would drive it, and state files for it to find."""

import json
import time
from itertools import count, dropwhile
from pathlib import Path

from harness.model import Reply
from harness.waiting import eventually, is_gone

SPY = str(Path(__file__).with_name("spy.ts"))
DAY = 86_400_000
_numbers = count(1)


def now():
    return int(time.time() * 1000)


def stored_loop(id, trigger, **more):
    """As pi-loop-monitor writes one."""
    made = now() - DAY
    times = {"createdAt": made, "updatedAt": made, "expiresAt": made + 7 * DAY}
    loop = {"id": str(id), "prompt": f"task {id}", "trigger": trigger, "status": "active", "recurring": True}
    return loop | times | {"fireCount": 0} | more


def state_file(project, session="work"):
    return project.home / ".pi" / "loops" / f"loops-{session}.json"


def plant(project, *loops, session="work"):
    return project.write(state_file(project, session), json.dumps({"nextId": len(loops) + 1, "loops": loops}))


def is_alive(pid):
    return not is_gone(pid)


def pid_in(path):
    return int(eventually(lambda: path.exists() and path.read_text().strip()))


class Host:
    """One Pi for many tests. A session costs a quarter of a start, and has a Python, settings and loops of its own."""

    def __init__(self, project):
        self.project, self.model = project, project.model
        self.session = ""  # the id of this test's
        (project.dir / "flows").mkdir()
        project.configure(thetaPaths=[str(project.dir / "flows")])
        self._settings, self._pi = dict(project.settings), None

    def reset(self):
        self.session = f"work{next(_numbers)}"
        self.project.settings = dict(self._settings)
        self.project.configure()
        self.model.forget()
        for path in (*self.project.dir.rglob("*"), *self.project.agent_dir.glob("extensions/*")):
            if path.is_file():
                path.unlink()

    @property
    def state_file(self):
        return state_file(self.project, self.session)

    def plant(self, *loops):
        plant(self.project, *loops, session=self.session)

    def open(self):
        """Opens this test's session, or opens it again. Pi starts if there is none."""
        path = self.project.home / f"{self.session}.jsonl"
        if not path.exists():
            header = {"type": "session", "version": 3, "id": self.session, "timestamp": "2026-01-01T00:00:00.000Z"}
            path.write_text(json.dumps(header | {"cwd": str(self.project.dir)}) + "\n")
        if self._pi and self._pi.process.poll() is None:
            self._pi.ask("get_state")  # all that the last session has written is read by then
            self._pi.records.clear()
            self._pi.ask("switch_session", sessionPath=str(path))
        else:
            self._pi = self.project.rpc("-e", SPY, "--session", str(path))
        return Driver(self.project, self._pi, self.session)


def own_pi(project, *flags, session="work"):
    """A driver of a Pi that no other test uses."""
    return Driver(project, project.rpc("-e", SPY, "--session-id", session, *flags), session)


class Driver:
    def __init__(self, project, pi, session):
        self.project, self.model, self.pi, self._session = project, project.model, pi, session
        pi.ask("get_state")

    def order(self, *steps):
        """Has the model take these steps in a run of the user's."""
        name = f"order {next(_numbers)}!"
        self.model.on(f"^{name}", *steps, "done")
        self.pi.ask("prompt", message=name, streamingBehavior="followUp")
        return name

    def result(self, tool, **arguments):
        start = len(self.pi.records)
        name = self.order(Reply(calls=[(tool, arguments)]))

        def ended():
            records = dropwhile(lambda r: name not in str(r.get("message")), self.pi.records[start:])
            return next((r for r in records if r["type"] == "tool_execution_end" and r["toolName"] == tool), None)

        record = eventually(ended, lambda: str(self.pi.records[-6:]))
        self.settle()
        return record["result"] | {"isError": record["isError"], "text": record["result"]["content"][0]["text"]}

    def call(self, tool, **arguments):
        result = self.result(tool, **arguments)
        assert not result["isError"], result
        return result["text"]

    def settle(self):
        eventually(lambda: not self.pi.ask("get_state")["isStreaming"])

    def emit(self, channel, data=None):
        self.pi.prompt(f"/emit {json.dumps([channel, data])}")

    @property
    def wakes(self):
        return [prompt for prompt in self.model.prompts if prompt.startswith("[pi-loop-monitor] ")]

    def wake(self, words):
        return eventually(lambda: next((wake for wake in self.wakes if words in wake), None), lambda: str(self.wakes))

    def events(self, channel="", **facts):
        path = self.project.dir / "bus.jsonl"
        heard = [json.loads(line) for line in path.read_text().split("\n")[:-1]] if path.exists() else []
        wanted = [(name, data) for name, data in heard if facts.items() <= data.items()]
        return [data for name, data in wanted if name == channel] if channel else wanted

    def event(self, channel, **facts):
        return eventually(lambda: self.events(channel, **facts), lambda: str(self.events()))[0]

    @property
    def status(self):
        return next((r.get("statusText") for r in reversed(self.pi.records) if r.get("statusKey") == "loops"), None)

    def wait_for_status(self, text):
        eventually(lambda: self.status == text, lambda: str(self.status))

    def delete(self, *ids):
        name = self.order(Reply(calls=[("LoopDelete", {"id": each}) for each in ids]))
        eventually(lambda: name in self.model.prompts and not self.stored.keys() & ids)
        self.settle()

    @property
    def stored(self):
        return {loop["id"]: loop for loop in json.loads(state_file(self.project, self._session).read_text())["loops"]}
