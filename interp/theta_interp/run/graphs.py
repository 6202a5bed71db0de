"""`par for … key … after …`: a lane starts once the lanes that it names have succeeded."""

from __future__ import annotations

from graphlib import CycleError, TopologicalSorter

from .. import codes
from ..containers import ARRAYS, Array
from ..host import Graph, Part
from ..panics import PanicError
from ..source import Span
from ..values import Err, Result, Value, kind_of
from .failures import error, misuse
from .frame import Frame
from .lanes import Head, Lane, Loop
from .text import as_text, display, summary

_MOST_NAMED = 12


async def graph_for(frame: Frame, span: Span, lane: Lane, head: Head, keys: Array, after: Array) -> Value:
    """`keys` and `after` have what those clauses gave for each item."""
    loop = _GraphLoop(frame, span, lane, head, _graph(keys, after))
    await loop.run(position for position, needs in enumerate(loop.graph.after) if not needs)
    return loop.results


class _GraphLoop(Loop):
    def __init__(self, frame: Frame, span: Span, lane: Lane, head: Head, graph: Graph) -> None:
        super().__init__(frame, span, lane, head)
        self.graph = graph
        self._unmet = [len(needs) for needs in graph.after]
        self._failed: set[int] = set()
        self._dependents: list[list[int]] = [[] for _ in graph.after]
        for position, needs in enumerate(graph.after):
            for needed in needs:
                self._dependents[needed].append(position)

    def part(self, position: int) -> Part:
        part = super().part(position)
        part.graph = self.graph
        return part

    async def body(self, part: Part, position: int) -> Value:
        for needed in self.graph.after[position]:
            if needed in self._failed:
                key = self.graph.keys[needed]
                return error("skipped", f"it comes after `{key}`, which has not succeeded", self.span, after=key)
        return await super().body(part, position)

    def ended(self, position: int, result: Result, turned_back: str | None) -> None:
        self.results[position] = result
        if turned_back or isinstance(result, Err):
            self._failed.add(position)
        for dependent in self._dependents[position]:
            self._unmet[dependent] -= 1
            if not self._unmet[dependent]:
                self.ready.append(dependent)


def _graph(given_keys: Array, given_after: Array) -> Graph:
    keys = [_key(each) for each in given_keys]
    positions: dict[str, int] = {}
    for position, key in enumerate(keys):
        if positions.setdefault(key, position) != position:
            raise PanicError(codes.INVALID_GRAPH, problem=f"the key `{summary(key)}` is used twice")
    after = []
    for key, needs in zip(keys, given_after, strict=True):
        if not (needs is None or isinstance(needs, ARRAYS)):
            raise misuse(f"`after` needs an array of keys, and this is {kind_of(needs)}")
        named = dict.fromkeys(map(_key, needs or ()))
        for unknown in (each for each in named if each not in positions):
            problem = f"`{summary(key)}` comes after `{summary(unknown)}`, and no item has that key"
            raise PanicError(codes.INVALID_GRAPH, problem=problem)
        after.append([positions[each] for each in named])
    try:
        TopologicalSorter(dict(enumerate(after))).prepare()
    except CycleError as cycle:
        names = [f"`{summary(keys[position])}`" for position in reversed(cycle.args[1])]
        names[_MOST_NAMED:-1] = ["…"] if len(names) > _MOST_NAMED + 1 else []
        raise PanicError(codes.INVALID_GRAPH, problem=f"there is a cycle: {' after '.join(names)}") from None
    return Graph(keys, after)


def _key(value: Value) -> str:
    if type(as_text(value)) not in (str, float):
        raise misuse(f"a key must be a string, a number or an enum value, and this is {kind_of(value)}")
    return display(value)
