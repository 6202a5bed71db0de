"""Slash commands."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

from ..rpc import RequestError
from .link import JsonObject, Link


class Completion(NamedTuple):
    value: str  # replaces all that has been typed after the command's name
    label: str
    description: str = ""


Run = Callable[[str], Awaitable[None]]
Complete = Callable[[str], Awaitable[Iterable[Completion]]]


class Commands:
    def __init__(self, link: Link) -> None:
        self._link = link
        self.only_if_typed: set[str] = set()  # those of a project that nobody has said to trust
        self._typed: set[tuple[str, str]] = set()
        self._added: dict[str, Callable[[], None]] = {}

    def __contains__(self, name: str) -> bool:
        """Whether Python serves the command."""
        return name in self._added

    def __iter__(self) -> Iterator[str]:
        return iter(self._added)

    def add(self, name: str, run: Run, description: str = "", complete: Complete | None = None) -> None:
        """`run` gets the text after the name. Esc cancels it, and a `PiError` from it is shown as it is."""

        async def completions(given: JsonObject) -> list[JsonObject] | None:
            return [each._asdict() for each in await complete(given["text"])] or None if complete else None

        link = self._link
        methods = {
            "run": link.serve(f"command/{name}", lambda given: run(given["text"])),
            "complete": complete and link.serve(f"complete/{name}", completions),
        }
        self._added[name] = partial(self.add, name, run, description, complete)
        link.notify("command.add", {"name": name, "description": description, **methods})

    def restorer(self, name: str) -> Callable[[], None]:
        """Gives the function that adds the command again, as it is now."""
        return self._added[name]

    def remove(self, name: str) -> None:
        self._added.pop(name, None)
        self._link.notify("command.remove", {"name": name})

    def refresh(self) -> None:
        """Has the terminal UI offer the commands as they are now. It does so by itself only at the start.

        This closes a list of completions that the person has open, so call it only after a change.
        """
        self._link.notify("command.refresh", None)

    def note_typed(self, name: str, text: str) -> None:
        """The person has typed this command for later, as with `/loop`."""
        self._typed.add((name, text))

    def may_run(self, name: str, text: str) -> bool:
        return name in self and (name not in self.only_if_typed or (name, text) in self._typed)

    async def run(self, name: str, text: str) -> None:
        """Runs one of Python's commands as if the person had typed it."""
        if not self.may_run(name, text):
            raise RequestError(f"/{name} runs only when you type it, since its project is not trusted; see /trust")
        await self._link.request("command.run", {"run": f"command/{name}", "text": text})

    async def run_as_one(self, work: Callable[[], Awaitable[None]]) -> None:
        """Does work that nobody has typed as a command is done, so that Esc cancels it in the same way."""
        with self._link.serving(run=lambda _: work()) as prefix:
            await self._link.request("command.run", {"run": f"{prefix}/run", "text": ""})
