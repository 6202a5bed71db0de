"""The mode, model and level of thinking of an agent's session."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from contextlib import suppress

from theta_interp.report import one_line

from . import wire
from .agents import Agent
from .errors import AgentError

_MODES_THAT_ASK = ("default", "ask", "read-only")


class SessionOptions:
    def __init__(self, agent: Agent, offered: wire.SessionResponse, request: Callable[..., Awaitable[object]]) -> None:
        """`request` sends one of ACP's requests for this session."""
        self._agent, self._offered, self._request = agent, offered, request
        self._chosen: dict[str, str] = {}

    async def set_mode(self) -> None:
        """Sets the mode in which the agent asks before it acts."""
        option = self._option("mode")
        modes = [mode.id for mode in self._offered.modes.available_modes] if self._offered.modes else []
        known = modes or (option.values if option else [])
        mode = self._agent.mode or next((each for each in _MODES_THAT_ASK if each in known), "")
        if mode and mode not in known:
            raise AgentError(f"has no mode `{mode}`, in which it would ask first; set its `mode` in `theta.agents`")
        if mode and option and not modes:
            await self._set(option, mode)
        elif mode:
            await self._request("session/set_mode", dict, modeId=mode)

    async def set_model(self, model: str) -> None:
        """Sets one of the agent's own models. With none, it has the one that it started with."""
        option, models = self._option("model"), self._offered.models
        usual = option.current_value if option else models.current_model_id if models else ""
        wanted = model or usual
        if wanted == self._chosen.get("model", usual):
            return
        if option:
            try:
                await self._set(option, wanted)
            except AgentError as error:
                known = one_line(", ".join(option.values), 300)
                raise AgentError(f"does not take the model `{wanted}` (it {error}); it has {known}") from None
        elif models:
            await self._request("session/set_model", dict, modelId=wanted)
        else:
            raise AgentError(f"offers no choice of model; write `acp/{self._agent.name}`")
        self._chosen = {"model": wanted}

    async def set_thinking(self, level: str | None) -> None:
        """As in Pi, a model that lacks the level keeps its own."""
        if option := self._option("thought_level"):
            wanted = level if level in option.values else option.current_value
            if wanted != self._chosen.get("thinking", option.current_value):
                with suppress(AgentError):
                    await self._set(option, wanted)
                self._chosen["thinking"] = wanted

    def _option(self, category: str) -> wire.ConfigOption | None:
        return next((each for each in self._offered.config_options or () if each.category == category), None)

    async def _set(self, option: wire.ConfigOption, value: str) -> None:
        await self._request("session/set_config_option", dict, configId=option.id, value=value)
