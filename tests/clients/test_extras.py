"""Without its extra, a feature says how to install that."""

import argparse
import sys
from types import SimpleNamespace

import anyio
import pytest

from theta_bridge import telemetry
from theta_bridge.acp.agents import agents_of
from theta_bridge.acp.backend import AgentConversation
from theta_bridge.cli import mcp
from theta_bridge.cli.failure import CommandError
from theta_bridge.engine.backend import BackendError


@pytest.fixture(autouse=True)
def without_extras(monkeypatch):
    for name in ("acp", "mcp", "opentelemetry.sdk"):
        monkeypatch.setitem(sys.modules, name, None)


def test_an_agent():
    conversation = SimpleNamespace(_backend=SimpleNamespace(agent=agents_of({}).get))
    with pytest.raises(BackendError, match=r"-m pip install 'pi-theta-py\[acp\]'"):
        anyio.run(AgentConversation._new_session, conversation, "claude")


def test_the_mcp_server():
    with pytest.raises(CommandError, match=r"-m pip install 'pi-theta-py\[mcp\]'"):
        mcp.run(argparse.Namespace(paths=[]))


def test_a_run_goes_on_without_telemetry(tmp_path):
    heard = []

    async def run():
        async with telemetry.exporting(tmp_path / "run.jsonl", heard.append):
            heard.append("ran")

    anyio.run(run)
    assert "-m pip install 'pi-theta-py[otel]'" in heard[0] and heard[1] == "ran"
