"""The agents that `acp/NAME` can name, and how each is started so that it keeps to a theta's tools."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from . import own_files
from .own_files import Files, LastReply

PREFIX = "acp/"
SERVER = "theta"  # the name of our MCP server, which agents put before the names of its tools
_DAY_SECONDS = 86_400  # a served tool may be a whole theta


class AgentSetting(Struct, forbid_unknown_fields=True):
    """An entry of the setting `theta.agents`."""

    command: str = ""
    args: list[str] | None = None
    env: dict[str, str] = {}
    state: list[str] = []
    variables: list[str] = []
    mode: str = ""
    silence: Annotated[float, Meta(gt=0)] = 600


@dataclass(slots=True)
class Launch:
    """One start of an agent. `Agent.configure` reads the first group of fields, and adds to the second."""

    folder: Path
    scratch: Path  # which the agent can read and write
    own_tools: frozenset[str]  # Pi's names for those that the agent may have of its own
    server: list[str]  # the command of our MCP server
    system: str  # set to "" by an agent that takes it in its own way
    env: dict[str, str]

    args: list[str] = field(default_factory=list)
    meta: dict[str, Any] = field(default_factory=dict)  # for the requests that open a session


@dataclass(frozen=True, slots=True)
class Agent:
    name: str
    command: str
    args: tuple[str, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    package: str = ""  # on npm
    login: str = ""  # the command that logs in
    state: tuple[str, ...] = ()  # the paths that it writes: its login, settings and sessions
    home_variable: str = ""  # which moves the first of those
    variables: tuple[str, ...] = ()  # the starts of the names of the secret variables that it needs
    mode: str = ""  # in which it asks before it acts
    silence: float = 600
    # Pi's tools that it has of its own, and asks before it uses. None for an agent that we do not know: it keeps all.
    own_tools: frozenset[str] | None = None
    hides_failures: bool = False  # it ends a turn as usual when its provider has blocked the reply
    loses_interrupted: bool = False  # it never reports the cost of a request whose tool call is cancelled
    cancels_at_once: bool = False  # without waiting for our answer to its request for permission
    may_lack_own: bool = False  # so it is served Pi's as well
    unreported: tuple[str, ...] = ()  # the limits of a budget that it gives no figures for
    project_files: tuple[str, ...] = ()  # patterns for a project's files that it loads, and that can start programs
    context_files: tuple[str, ...] = ()  # the names of a project's instructions, if it cannot be kept from them
    configure: Callable[[Launch], None] = lambda _: None
    last_reply: Callable[[Files], LastReply] | None = None
    saved_cost: Callable[[Files], float] | None = None  # from which a loaded session counts on, if not its last report

    def state_paths(self, env: Mapping[str, str]) -> list[Path]:
        moved = env.get(self.home_variable)
        paths = [moved, *self.state[1:]] if moved else list(self.state)
        for variable, usual in _XDG.items():
            paths = [path.replace(usual, env.get(variable) or usual, 1) for path in paths]
        return [Path(path).expanduser() for path in paths]


_XDG = {
    "XDG_DATA_HOME": "~/.local/share",
    "XDG_STATE_HOME": "~/.local/state",
    "XDG_CONFIG_HOME": "~/.config",
    "XDG_CACHE_HOME": "~/.cache",
}

# No agent that we know keeps its own shell or search. Codex and Gemini run some commands without asking, and any
# command in an agent's process could read its login. They get Pi's tools instead, from our MCP server.
_FILE_TOOLS = frozenset({"read", "edit", "write"})


def _claude(launch: Launch) -> None:
    tools = sorted(name.capitalize() for name in launch.own_tools)
    options = {
        "tools": tools,
        "allowedTools": [f"mcp__{SERVER}"],
        "allowDangerouslySkipPermissions": False,
        "strictMcpConfig": True,
        "settingSources": ["user"],  # a project's can start programs
        "settings": {"permissions": {"ask": tools}, "disableAllHooks": True, "autoMemoryEnabled": False},
    }
    launch.meta["claudeCode"] = {"options": options}
    launch.env |= {
        "ENABLE_TOOL_SEARCH": "false",  # or our tools are hidden until the model searches for them
        "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",  # or `@file` in a prompt reads that file, unasked
        "CLAUDE_CODE_EAGER_FLUSH": "1",  # or its session may lack the last reply, if it is ended right after that
        "CLAUDE_CODE_TMPDIR": launch.env.get("TMPDIR", "/tmp"),
        "MCP_TOOL_TIMEOUT": str(_DAY_SECONDS * 1000),
        "CLAUDE_CODE_MCP_TOOL_IDLE_TIMEOUT": "0",
    }


_CODEX_FEATURES_OFF = (
    *("shell_tool", "unified_exec", "shell_snapshot", "view_image", "image_generation"),
    *("multi_agent", "multi_agent_v2", "sleep_tool", "apps", "plugins", "hooks", "goals", "memories"),
    *("browser_use", "computer_use", "skill_mcp_dependency_install", "tool_suggest", "mcp_lazy_stdio_startup"),
)


def _codex(launch: Launch) -> None:
    import tomllib

    home = Path(launch.env.get("CODEX_HOME") or Path.home() / ".codex")
    servers: dict[str, Any] = {}
    for folder in (home, *(each / ".codex" for each in (launch.folder, *launch.folder.parents))):
        with suppress(OSError, ValueError), (folder / "config.toml").open("rb") as file:
            servers |= {
                name: {**own, "enabled": False} for name, own in tomllib.load(file).get("mcp_servers", {}).items()
            }
    servers[SERVER] = {
        "command": launch.server[0],
        "args": launch.server[1:],
        "enabled": True,
        "required": True,
        "tool_timeout_sec": _DAY_SECONDS,
        "default_tools_approval_mode": "approve",
    }
    config: dict[str, Any] = {
        "features": dict.fromkeys(_CODEX_FEATURES_OFF, False),
        "web_search": "disabled",
        "mcp_servers": servers,
    }
    # Without this, a model must search for our tools.
    config["features"]["code_mode"] = {"direct_only_tool_namespaces": [f"mcp__{SERVER}"]}
    config["agents"] = {"enabled": False}
    config["project_doc_max_bytes"] = 0  # the theta's `context` decides about AGENTS.md
    launch.env |= {"CODEX_CONFIG": json.dumps(config), "INITIAL_AGENT_MODE": "read-only", "NO_BROWSER": "1"}


_GEMINI_TOOLS = {"read": "read_file", "edit": "replace", "write": "write_file"}
_GOOGLE_LOGIN = re.compile(rb'"(oauth-personal|compute-default-credentials|cloud-shell)"')


def _gemini(launch: Launch) -> None:
    # Any MCP server's tools are allowed, since only ours starts.
    rules = ['toolName = "*"\ndecision = "deny"', 'toolName = "*"\nmcpName = "*"\ndecision = "allow"']
    rules += (f'toolName = "{_GEMINI_TOOLS[name]}"\ndecision = "ask_user"' for name in launch.own_tools)
    policy = launch.scratch / "policy.toml"
    policy.write_text("".join(f"[[rule]]\n{rule}\npriority = {900 + n}\n" for n, rule in enumerate(rules)))
    launch.args += ["--admin-policy", str(policy), "--allowed-mcp-server-names", SERVER, "--extensions", "none"]
    # It starts no MCP server in a folder that it does not trust.
    launch.env |= {"GEMINI_CLI_TRUST_WORKSPACE": "true", "GEMINI_CLI_NO_RELAUNCH": "true", "NO_BROWSER": "1"}
    settings = Path.home() / ".gemini/settings.json"
    # While it records, it skips the controls that an administrator has set for a Google account.
    if not (settings.is_file() and _GOOGLE_LOGIN.search(settings.read_bytes())):
        launch.args += ["--record-responses", str(launch.scratch / own_files.GEMINI_RESPONSES)]


def _opencode(launch: Launch) -> None:
    asked = {"edit" if name == "write" else name: "ask" for name in sorted(launch.own_tools)}
    # Later rules win. The guards judge a path outside the folder when the tool itself asks.
    permission = {"*": "deny", **asked, f"{SERVER}_*": "allow", "external_directory": "allow"}
    system = launch.scratch / "system.md"
    system.write_text(launch.system, errors="replace")
    config = {
        "default_agent": SERVER,
        "agent": {SERVER: {"mode": "primary", "permission": permission}, "title": {"disable": True}},
        "instructions": [str(system)],
        **dict.fromkeys(("snapshot", "formatter", "lsp"), False),  # these run programs after an edit
        "share": "disabled",
        "experimental": {"continue_loop_on_deny": True, "mcp_timeout": _DAY_SECONDS * 1000},
    }
    launch.system = ""
    launch.env |= {"OPENCODE_CONFIG_CONTENT": json.dumps(config), "OPENCODE_DISABLE_PROJECT_CONFIG": "1"}


_KNOWN = (
    Agent(
        "claude",
        "claude-agent-acp",
        package="@agentclientprotocol/claude-agent-acp",
        login="claude auth login",
        state=("~/.claude", "~/.claude.json"),
        home_variable="CLAUDE_CONFIG_DIR",
        variables=("ANTHROPIC_", "CLAUDE_"),
        mode="default",
        own_tools=_FILE_TOOLS,
        cancels_at_once=True,
        configure=_claude,
        saved_cost=own_files.claude_cost,
    ),
    Agent(
        "codex",
        "codex-acp",
        package="@agentclientprotocol/codex-acp",
        login="codex login",
        state=("~/.codex",),
        home_variable="CODEX_HOME",
        variables=("OPENAI_", "CODEX_"),
        mode="read-only",
        own_tools=frozenset({"edit", "write"}),
        may_lack_own=True,  # only some models get its `apply_patch`
        unreported=("cost",),
        project_files=(".codex/config.toml",),
        configure=_codex,
    ),
    Agent(
        "gemini",
        "gemini",
        ("--acp",),
        package="@google/gemini-cli",
        login="gemini",
        state=("~/.gemini",),
        variables=("GEMINI_", "GOOGLE_"),
        mode="default",
        own_tools=_FILE_TOOLS,
        unreported=("cost",),
        project_files=(".gemini/settings.json", ".gemini/.env", ".env"),
        hides_failures=True,
        context_files=("GEMINI.md",),
        configure=_gemini,
        last_reply=own_files.gemini_reply,
    ),
    Agent(
        "opencode",
        "opencode",
        ("acp",),
        package="opencode-ai",
        login="opencode auth login",
        state=tuple(f"{folder}/opencode" for folder in _XDG.values()),
        variables=("OPENCODE_", "ANTHROPIC_", "OPENAI_", "OPENROUTER_", "GEMINI_", "GOOGLE_"),
        mode=SERVER,
        own_tools=_FILE_TOOLS,
        unreported=("tokens",),  # it gives those of a prompt's last request
        project_files=("opencode.json*", ".opencode/opencode.json*", ".opencode/plugin*/**/*"),
        loses_interrupted=True,
        cancels_at_once=True,
        configure=_opencode,
        last_reply=own_files.opencode_reply,
    ),
)


def is_setting(name: str, value: object) -> bool:
    """Whether an entry of `theta.agents` is valid."""
    try:
        setting = msgspec.convert(value, AgentSetting)
    except msgspec.ValidationError:
        return False
    is_known = any(agent.name == name for agent in _KNOWN)
    return bool(re.fullmatch(r"[A-Za-z0-9][\w.-]*", name) and (setting.command or is_known))


def agents_of(settings: Mapping[str, Any]) -> dict[str, Agent]:
    """Gives the known agents, as the setting `theta.agents` changes them, and those that it adds."""
    agents = {agent.name: agent for agent in _KNOWN}
    for name, setting in msgspec.convert(settings, dict[str, AgentSetting]).items():
        known = agents.get(name) or Agent(name, name)
        agents[name] = replace(
            known,
            command=os.path.expanduser(setting.command) or known.command,
            args=known.args if setting.args is None else tuple(setting.args),
            env=setting.env,
            state=(*known.state, *setting.state),
            variables=(*known.variables, *setting.variables),
            mode=setting.mode or known.mode,
            silence=setting.silence,
        )
    return agents


def split_reference(reference: str | None) -> tuple[str | None, str]:
    """Gives the agent and its own model for `acp/NAME` or `acp/NAME/MODEL`, and no agent for any other."""
    if not (reference and reference.startswith(PREFIX)):
        return None, ""
    name, _, model = reference.removeprefix(PREFIX).partition("/")
    return name, model
