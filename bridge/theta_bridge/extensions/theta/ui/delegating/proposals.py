"""Checks what the model wants to run, and sets the conditions that the run is held to."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from theta_bridge.engine.arguments import bind
from theta_bridge.engine.arguments.pairs import BindingError
from theta_bridge.messages import Conditions, RunRequest
from theta_bridge.pi import PiError
from theta_bridge.pi.backend import PiBackend
from theta_bridge.pi.link import JsonObject
from theta_interp.check.builtins import SESSION_TOOLS, THETA_TOOLS
from theta_interp.check.model import Module
from theta_interp.diagnostics import listing
from theta_interp.report import one_line, render

from ...discovery.loading import Loader
from ...discovery.sources import discover

MOST_SOURCE_CHARACTERS = 50_000
_HARMLESS = {"ask_human", "theta_print", "theta_progress", *SESSION_TOOLS}  # Theta's other tools start processes
_SEARCHES = {"grep", "find", "ls"}  # off in Pi's default, where the model does the same with `bash`
_GATEWAYS = {"codemode", "tool_search"}  # through these a model reaches tools that are not declared to it
_OUTLASTING = {"LoopCreate", "LoopUpdate", "MonitorCreate"}  # they start work beyond the run and its budget


class ProposalError(PiError):
    """Nothing runs. The message is for whoever wrote the program."""


@dataclass(frozen=True, slots=True)
class Proposal:
    module: Module
    request: RunRequest
    models: list[str]  # those that it declares
    budget: dict[str, float]  # the lower of its own and the setting
    warnings: list[str]

    @property
    def files(self) -> dict[Path, str]:
        """The text of the program, and of all that it imports and calls."""
        return {module.path: module.source.text for module in self.module.reachable(invokes=True)}


def find_theta(loader: Loader, name: str) -> Path:
    """Finds a theta by its name. This searches anew, since the model may just have written the file."""
    commands = discover(loader.pi.session, loader.settings, (), ()).commands
    found = commands.get(name)
    if not found:
        known = sorted(each for each, found in commands.items() if not found.is_unvetted)
        others = f"There are: {', '.join(known)}." if known else "Give `source`."
        raise ProposalError(f"There is no theta `{one_line(name, 80)}`. {others}")
    if found.is_unvetted:
        raise ProposalError(f"/{name} runs only when the user types it, since its project is not trusted; see /trust.")
    return found.path


async def propose(loader: Loader, theta: Path, arguments: JsonObject, *, is_draft: bool) -> Proposal:
    """Checks that a theta may run with these arguments. Raises `ProposalError`."""
    pi, settings = loader.pi, loader.settings.values
    base = theta.parent if is_draft else pi.session.cwd
    program = await loader.load(theta, [theta.parent])
    problems = [render(problem, base) for problem in program.problems]
    module = program.module
    if not module:
        raise ProposalError("\n".join(["The program has errors, and nothing ran.", *problems]))
    if is_draft and not stands_alone(module):
        raise ProposalError(
            "A program given as `source` is one file: it calls no other theta, and imports only from packages. "
            "Use `fn` and `subagent fn`."
        )
    modules = module.reachable(invokes=True)
    tools = {tool.real_name for each in modules for tool in each.tools() if tool.kind != "theta"}
    usable = _usable_tools(await pi.environment())
    if beyond := tools - usable:
        reason = "a program that the model starts has only the model's own tools, and cannot start further work"
        advice = f"It may list: {', '.join(sorted(usable))}."
        raise ProposalError(f"The program may not use {listing(sorted(beyond))}: {reason}. {advice}")

    conditions = Conditions(budget=dict(settings.run_budget), tools=sorted(tools), is_isolated=True, is_delegated=True)
    declared = {each.header.settings.model for each in modules}
    declared |= {function.settings.model for each in modules for function in each.functions}
    models = sorted({program.models.find(reference) or reference for reference in declared if reference})
    if not pi.session.has_ui:  # nobody sees which provider would get the project's text
        chosen = (program.models.current, *map(program.models.find, program.models.roles))
        conditions.models = sorted({model for model in chosen if model})
        if others := [model for model in models if model not in conditions.models]:
            raise ProposalError(f"The program may not use {listing(others)}, only {listing(conditions.models, 'or')}.")

    request = RunRequest(theta=str(theta), arguments=arguments, conditions=conditions)
    try:
        await bind(PiBackend(pi), module, request, program.models, None, lambda _: None)
    except BindingError as error:
        raise ProposalError(f"Nothing ran: {error}") from None
    budget = {**settings.budget, **module.header.budget}
    budget |= {name: min(most, budget.get(name, most)) for name, most in conditions.budget.items()}
    return Proposal(module, request, models, budget, problems)


def stands_alone(module: Module) -> bool:
    """Whether a program means the same in any folder, and all that is not a package's is in its own text."""
    has_callees = bool(module.invokes) or any(tool.kind == "theta" for tool in module.tools())
    return not has_callees and not any(str(each.path.value).startswith(".") for each in module.imports)


def _usable_tools(state: JsonObject) -> set[str]:
    """The tools that the model's program may list. `state` is `Pi.environment`."""
    tools, active = {tool["name"]: tool for tool in state["tools"]}, set(state["active"])
    usable = set(active)
    if active & _GATEWAYS:
        usable |= {name for name, tool in tools.items() if tool.get("exposure") in ("codemode", "deferred")}
    own = set(_HARMLESS)
    # A `bash` that an extension has replaced may be a sandbox, which `exec` would get around.
    if "bash" in active and tools.get("bash", {}).get("sourceInfo", {}).get("source") == "builtin":
        own |= THETA_TOOLS.keys()
        usable |= _SEARCHES
    from_pi = {name for name in usable & tools.keys() if tools[name].get("exposure") != "model-only"}
    return (from_pi - _OUTLASTING) | (own - tools.keys())  # Pi's tool of the same name wins over Theta's
