"""Has the scripted model call tools in a real Pi, one prompt for each batch of calls."""

from itertools import count
from typing import NamedTuple

from harness.model import Reply
from harness.waiting import eventually

_prompts = count()


class Outcome(NamedTuple):
    text: str
    is_error: bool
    result: dict


class Caller:
    def __init__(self, project, *flags):
        self.project, self.pi = project, project.rpc(*flags)

    def __call__(self, tool, /, **arguments):
        return self.together((tool, arguments))[0]

    def together(self, *calls):
        """The outcomes, in the order in which the calls end."""
        return self.finish(self.start(*calls))

    def start(self, *calls):
        prompt, start = f"call {next(_prompts)}.", len(self.pi.records)
        self.project.model.on(f"^{prompt}$", Reply(calls=calls), "done")
        self.pi.prompt(prompt)
        return start

    def finish(self, start):
        def records(kind):
            return [record for record in self.pi.records[start:] if record["type"] == kind]

        eventually(lambda: records("agent_settled"), lambda: str(self.pi.records[-5:]))
        return [
            Outcome("".join(part.get("text", "") for part in end["result"]["content"]), end["isError"], end["result"])
            for end in records("tool_execution_end")
        ]
