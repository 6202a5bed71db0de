"""Finds the functions that only compute. They run as plain Python functions, at twice the speed of coroutines."""

from __future__ import annotations

from typing import NamedTuple

from ...check.builtins import FUNCTIONS
from ...check.model import Function, Tool
from ...syntax import tree

_EFFECTS = (FUNCTIONS["now"], FUNCTIONS["sleep"])


class _Facts(NamedTuple):
    has_effects: bool
    has_loops: bool
    callees: list[Function]


class Effects:
    def __init__(self) -> None:
        self._facts: dict[Function, _Facts] = {}
        self._is_pure: dict[Function, bool] = {}

    def is_pure(self, function: Function) -> bool:
        """Whether neither it nor anything that it calls has an effect."""
        if function not in self._is_pure:
            reached, pending = {function}, [function]
            while pending:
                current = pending.pop()
                if self._of(current).has_effects or self._is_pure.get(current) is False:
                    return self._is_pure.setdefault(function, False)
                new = {
                    each for each in self._of(current).callees if each not in reached and not self._is_pure.get(each)
                }
                reached |= new
                pending += new
            self._is_pure |= dict.fromkeys(reached, True)
        return self._is_pure[function]

    def is_brief(self, function: Function) -> bool:
        """Whether it is over in a moment, whatever its arguments."""
        facts = self._of(function)
        return not (facts.has_effects or facts.has_loops or facts.callees)

    def calls_functions(self, function: Function) -> bool:
        return bool(self._of(function).callees)

    def _of(self, function: Function) -> _Facts:
        if function not in self._facts:
            module, nodes = function.module, list(tree.walk(function.node.body))
            called = [module.referents.get(node.callee) for node in nodes if isinstance(node, tree.Call)]
            has_effects = (
                function.node.subagent
                or any(isinstance(node, tree.Query | tree.ParFor) or node in module.invokes for node in nodes)
                or any(isinstance(each, Tool) or each in _EFFECTS for each in called)
            )
            has_loops = any(isinstance(node, tree.While | tree.For) for node in nodes)
            self._facts[function] = _Facts(has_effects, has_loops, [f for f in called if isinstance(f, Function)])
        return self._facts[function]
