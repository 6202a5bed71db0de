"""Other vendors' agents, pointed at the scripted model with a made-up key, and kept off the network.

A script is written with Pi's names for tools. The stand-in for the provider turns them into the agent's own.
`python -m harness.agents NAME…` installs agents under .tools/.
"""

from __future__ import annotations

import ctypes
import fcntl
import json
import os
import re
import socket
import struct
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from . import ROOT, npm
from .model import Json, Reply, Request
from .project import Project
from .providers import anthropic, chat, google, responses

PACKAGES = {
    "claude": ("@agentclientprotocol/claude-agent-acp@0.117.1", "claude-agent-acp"),
    "codex": ("@agentclientprotocol/codex-acp@2.13.0", "codex-acp"),
    "gemini": ("@google/gemini-cli@0.72.0", "gemini"),
    "opencode": ("opencode-ai@1.19.5", "opencode"),
}
SMALLEST = "codex"  # in time and memory
_OF_MODELS = re.compile(r"ANTHROPIC|CLAUDE|OPENAI|CODEX|GEMINI|GOOGLE|OPENCODE|OPENROUTER|AWS_|AZURE|XDG_|_PROXY", re.I)
NAMES = os.environ.get("THETA_TEST_AGENTS", SMALLEST).split()  # those to test
_SERVED = re.compile(r"^(mcp__theta__|mcp_theta_|theta_)")
_OWN_NAMES = {"Read": "read", "Write": "write", "Edit": "edit", "read_file": "read", "write_file": "write"}
_OWN_NAMES |= {"replace": "edit"}


def program_of(name: str) -> Path:
    return ROOT / ".tools" / "agents" / name / "node_modules" / ".bin" / PACKAGES[name][1]


def install(name: str) -> bool:
    folder = program_of(name).parents[2]
    stamp, package = folder / "installed", PACKAGES[name][0]
    if not (stamp.exists() and stamp.read_text() == package):
        print(f"Installing {package} from npm into .tools/", file=sys.stderr)
        if not npm.install(package, folder):
            return False
        stamp.write_text(package)
    return True


@contextmanager
def private_network() -> Iterator[None]:
    """Gives this thread, and what it starts, a network with loopback alone. That takes root on Linux."""
    libc, new_network = ctypes.CDLL(None), 0x40000000
    if sys.platform != "linux":
        yield
        return
    with open("/proc/thread-self/ns/net") as usual:
        is_private = libc.unshare(new_network) == 0
        try:
            if is_private:
                with socket.socket() as any_socket:
                    fcntl.ioctl(any_socket, 0x8914, struct.pack("16sH22x", b"lo", 1))  # SIOCSIFFLAGS, IFF_UP
            yield
        finally:
            assert not is_private or libc.setns(usual.fileno(), new_network) == 0


def set_up(project: Project, name: str) -> Json:
    """Writes the agent's settings in the project's home, and gives its entry for `theta.agents`."""
    server = _Provider(project, name)
    project.callback(server.server_close)
    project.callback(server.shutdown)
    url = f"http://127.0.0.1:{server.server_port}"
    for variable in list(filter(_OF_MODELS.search, project.env)):
        del project.env[variable]
    env = {"HTTPS_PROXY": url, "HTTP_PROXY": url, "NO_PROXY": "127.0.0.1,localhost", "npm_config_offline": "true"}
    match name:
        case "claude":
            project.env["ANTHROPIC_API_KEY"] = "made-up-key"
            env |= {"ANTHROPIC_BASE_URL": url, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
            env |= {"CLAUDE_CODE_MAX_RETRIES": "0"}
        case "codex":
            project.env["OPENAI_API_KEY"] = "made-up-key"
            project.write(project.home / ".codex/config.toml", _CODEX_CONFIG.format(url=url))
        case "gemini":
            project.env["GEMINI_API_KEY"] = "made-up-key"
            env |= {"GOOGLE_GEMINI_BASE_URL": url}
            settings = {
                "privacy": {"usageStatisticsEnabled": False},
                "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False, "maxAttempts": 1},
                "model": {"name": "gemini-2.5-pro"},
                "security": {"auth": {"selectedType": "gemini-api-key"}},
            }
            project.write(project.home / ".gemini/settings.json", json.dumps(settings))
        case "opencode":
            switches = ("MODELS_FETCH", "DEFAULT_PLUGINS", "AUTOUPDATE", "LSP_DOWNLOAD")
            env |= {f"OPENCODE_DISABLE_{switch}": "1" for switch in switches}
            model = {"cost": {"input": 1000, "output": 1000}, "limit": {"context": 100_000, "output": 1000}}
            provider = {"npm": "@ai-sdk/openai-compatible", "models": {"first": model, "second": model}}
            provider["options"] = {"baseURL": url, "apiKey": "made-up-key"}
            settings = {
                "model": "scripted/first",
                "provider": {"scripted": provider},
                "enabled_providers": ["scripted"],
            }
            project.write(project.home / ".config/opencode/opencode.json", json.dumps(settings))
    return {"command": str(program_of(name)), "env": env}


_CODEX_CONFIG = """
model = "gpt-6.2-sol"
model_provider = "scripted"
check_for_update_on_startup = false
analytics = {{ enabled = false }}
features = {{ plugins = false, apps = false }}
[model_providers.scripted]
name = "scripted"
base_url = "{url}"
env_key = "OPENAI_API_KEY"
request_max_retries = 0
stream_max_retries = 0
"""


class _Provider(ThreadingHTTPServer):
    def __init__(self, project: Project, agent: str) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.project, self.agent = project, agent
        self.api = {"claude": anthropic, "codex": responses, "gemini": google, "opencode": chat}[agent]
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def handle_error(self, request: object, client_address: object) -> None:
        if not isinstance(sys.exception(), ConnectionError):  # a cancelled turn hangs up
            super().handle_error(request, client_address)

    def reply_to(self, path: str, wire: Json) -> Reply:
        body = dict(wire)
        if self.api is responses:
            body |= _flattened(wire)
        if self.api is chat:
            body["tool_choice"] = None
        body = self.api.read(body)
        names = {}
        for tool in (each["function"] for each in body["tools"]):
            own = tool["name"]
            tool["name"] = _OWN_NAMES.get(own) or _SERVED.sub("", own)
            names[tool["name"]] = own
            tool["parameters"].get("properties", {}).pop("wait_for_previous", None)  # Gemini adds it to every tool
        for message in body["messages"]:  # agents add notes of their own as the user's, in tags
            if "".join(Request({"messages": [message]}).texts("user")).startswith("<"):
                message["role"] = "system"
        body["messages"].sort(key=lambda message: message["role"] not in ("system", "developer"))
        request = Request(body | {"wire": wire, "model": wire.get("model") or path})
        if not request.is_new_prompt and "Received. Call no more tools" in str(request.tool_results[-1:]):
            return Reply("done")  # Pi sends no such request, so no script has a step for it
        reply = self.project.model.reply_to(request)
        return replace(reply, calls=[self._own_call(names.get(name, name), name, given) for name, given in reply.calls])

    def _own_call(self, own: str, name: str, given: Json) -> tuple[str, Json]:
        if _SERVED.match(own) or name not in ("read", "write", "edit"):
            return own, given
        arguments = {"file_path": given["path"]} | ({"content": given["content"]} if name == "write" else {})
        for edit in given.get("edits", ()):
            arguments |= {"old_string": edit["oldText"], "new_string": edit["newText"]}
            arguments |= {"instruction": "Edit"} if self.agent == "gemini" else {}
        if self.agent == "opencode":
            arguments = {re.sub("_(.)", lambda found: found[1].upper(), key): arguments[key] for key in arguments}
        return own, arguments


class _Handler(BaseHTTPRequestHandler):
    server: _Provider

    def do_POST(self) -> None:
        api, wire = self.server.api, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if not re.search(r"/messages(\?|$)|/responses$|:streamGenerateContent|/chat/completions$", self.path):
            return self.send_error(404)
        reply = self.server.reply_to(self.path, wire)
        self.send_response(reply.status)
        self.send_header("Content-Type", "text/event-stream" if reply.status == 200 else "application/json")
        self.send_header("retry-after-ms", "1")  # OpenCode's retries cannot be switched off
        for name, value in reply.headers:
            self.send_header(name, value)
        self.end_headers()
        if reply.status != 200:
            self.wfile.write(json.dumps(api.error(reply.status, reply.text)).encode())
            return None
        for event in (whole for each in api.events(reply, False) for whole in _completed(each, reply)):
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())
        return None

    def log_message(self, format: str, *args: object) -> None:
        pass


def _flattened(wire: Json) -> Json:
    """Codex's request with plain functions, for its namespaces and for `exec`, which takes JavaScript."""
    groups = [tool for item in (wire, *wire["input"]) for tool in item.get("tools", ())]
    tools = []
    for group in groups:
        prefix = "mcp__theta__" if group.get("name") == "mcp__theta" else ""
        tools += (
            {"parameters": {"type": "object"}, **t, "name": prefix + t["name"]} for t in group.get("tools", [group])
        )
    items = [item for item in wire["input"] if "tools" not in item]
    items = [item | {"type": item.get("type", "message").replace("custom_tool", "function")} for item in items]
    return {"tools": tools, "input": items, "tool_choice": None}


def _completed(event: Json, reply: Reply) -> Iterator[Json]:
    """Adds what the real APIs send, and Pi does without."""
    item = event.get("item", {})
    if item.get("name", "").startswith("mcp__theta__"):
        item |= {"namespace": "mcp__theta", "name": item["name"].removeprefix("mcp__theta__")}
    if item.get("name") == "exec":
        item |= {"type": "custom_tool_call", "input": json.loads(item["arguments"])["code"]}
    if item.get("type") == "message":
        item["role"] = "assistant"
    if "response" in event:
        usage = {"input_tokens": reply.tokens, "output_tokens": 0, "total_tokens": reply.tokens}
        event["response"] |= {"id": "response", "usage": usage}
    if "usageMetadata" in event:
        event["usageMetadata"] |= {"promptTokenCount": reply.tokens, "candidatesTokenCount": 0}
    for delta in (choice["delta"] for choice in event.get("choices", ())):
        for call in delta.get("tool_calls") or ():
            call["type"] = "function"
    if item.get("type") == "message" and event["type"] == "response.output_item.added":
        yield event | {"item": item | {"content": []}}
        yield {"type": "response.output_text.delta", "item_id": item["id"], "delta": reply.text}
    else:
        yield event


if __name__ == "__main__":
    sys.exit(not all(list(map(install, sys.argv[1:] or [SMALLEST]))))
