import os
import shutil
import tempfile
from pathlib import Path

import anyio
import pytest

from theta_bridge.sandbox import Sandbox, derive
from theta_bridge.worktrees import Access


@pytest.fixture
def anyio_backend():
    return "asyncio"


class World:
    """A home with made-up credentials, a checkout and two trees."""

    def __init__(self, home):
        self.home, self.agent_dir, self.checkout = home, home / ".pi/agent", home / "my project"
        self.tree, self.other = (self.agent_dir / "theta-trees/run" / name for name in "12")
        for folder in (self.checkout / ".git", self.tree, self.other):
            folder.mkdir(parents=True)
        self.write({"my project/app.py": "mine\n", ".ssh/id_ed25519": "madeUpKey", ".pi/agent/auth.json": "madeUpKey"})

    def write(self, files):
        for name, text in files.items():
            (self.home / name).parent.mkdir(parents=True, exist_ok=True)
            (self.home / name).write_text(text)

    def access(self, root=None):
        return Access(root or self.tree, self.checkout)

    def sandbox(self, *asked):
        return Sandbox(derive(None, asked, self.tree, self.access()), self.agent_dir)

    async def shell(self, box, line):
        """What a line of shell prints, on either stream."""
        with tempfile.TemporaryFile() as output, open(os.devnull) as nothing:
            streams = nothing.fileno(), output.fileno(), output.fileno()
            env = box.environment(os.environ)
            process = await box.spawn([shutil.which("bash"), "-c", line], box.policy.folder or self.tree, env, streams)
            with anyio.fail_after(90):
                await process.wait()
            output.seek(0)
            return output.read().decode().strip()


@pytest.fixture
def world(tmp_path, monkeypatch):
    home = Path(os.path.realpath(tmp_path))
    for name in [name for name in os.environ if not name.endswith(("PATH", "TMPDIR"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(home))
    return World(home)
