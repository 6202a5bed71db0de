"""Real Pi, driven as a person and a model would drive it, and state files for it to find."""

import json
import threading
import time
from itertools import count, dropwhile
from pathlib import Path

import psutil

from harness.model import Reply
from harness.waiting import eventually

SPY = str(Path(__file__).with_name("spy.ts"))
DAY = 86_400_000
_orders = count(1)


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
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def pid_in(path):
    return int(eventually(lambda: path.exists() and path.read_text().strip()))


class Gate:
    """A step of the model's that keeps the agent busy until `open` is called."""

    def __init__(self, then="ok"):
        self.reached, self._opened, self._then = threading.Event(), threading.Event(), then
        self.open = self._opened.set

    def __call__(self, request):
        self.reached.set()
        self._opened.wait(30)
        return self._then


class Driver:
    def __init__(self, project, *flags):
        self.project, self.model = project, project.model
        self.pi = project.rpc("-e", SPY, "--session-id", "work", *flags)
        self.pi.ask("get_state")

    def order(self, *steps):
        """Has the model take these steps in a run of the user's."""
        name = f"order {next(_orders)}!"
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

    @property
    def stored(self):
        return {loop["id"]: loop for loop in json.loads(state_file(self.project).read_text())["loops"]}
