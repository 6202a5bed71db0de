"""A headless browser: Chromium, or Firefox through geckodriver. Run as a program, it fails if there is none."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

# As it was at the start, since some tests change the PATH.
ENVIRONMENT = dict(os.environ)
PATIENCE = 120  # seconds


@dataclass(frozen=True)
class Chromium:
    program: str

    def render(self, url: str, scratch: Path) -> str:
        """The page as HTML, after its scripts have run."""
        flags = ["--headless", "--disable-gpu", "--no-first-run", f"--user-data-dir={scratch / 'profile'}"]
        flags += ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]
        if os.geteuid() == 0:
            flags.append("--no-sandbox")  # without which it refuses to run as root
        command = [self.program, *flags, "--dump-dom", url]
        return subprocess.run(command, env=ENVIRONMENT, capture_output=True, text=True, timeout=PATIENCE).stdout


@dataclass(frozen=True)
class Firefox:
    geckodriver: str

    def render(self, url: str, scratch: Path) -> str:
        """The page as HTML, after its scripts have run."""
        environment = ENVIRONMENT | {"HOME": str(scratch)}
        options: dict[str, object] = {"args": ["-headless"], "prefs": {"network.dns.disabled": True}}
        prefix = Path(self.geckodriver).resolve().parents[1]
        from_conda = prefix / "bin" / "FirefoxApp" / "firefox"
        if from_conda.exists():  # it is not on the PATH, and does not look for GTK in its own prefix
            options["binary"] = str(from_conda)
            environment["LD_LIBRARY_PATH"] = str(prefix / "lib")
        command = [self.geckodriver, "--port", "0", "--websocket-port", "0"]
        with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as driver:
            try:
                assert driver.stdout
                listening_on = driver.stdout.readline()
                return _visit(int(listening_on.rsplit(":", 1)[1]), options, url)
            finally:
                driver.terminate()


def _visit(port: int, options: dict[str, object], url: str) -> str:
    """Opens the page through the WebDriver protocol, and gives its source."""

    def ask(method: str, path: str, body: object = None) -> Any:
        connection = HTTPConnection("127.0.0.1", port, timeout=PATIENCE)
        connection.request(method, path, None if body is None else json.dumps(body))
        with connection.getresponse() as response:
            value = json.load(response)["value"]
        assert response.status == 200, value
        return value

    session = ask("POST", "/session", {"capabilities": {"alwaysMatch": {"moz:firefoxOptions": options}}})
    path = f"/session/{session['sessionId']}"
    try:
        ask("POST", f"{path}/url", {"url": url})
        return str(ask("GET", f"{path}/source"))
    finally:
        ask("DELETE", path)


def find_browser() -> Chromium | Firefox | None:
    for name in ("chromium", "chromium-browser", "google-chrome"):
        if program := shutil.which(name, path=ENVIRONMENT["PATH"]):
            return Chromium(program)
    geckodriver = shutil.which("geckodriver", path=ENVIRONMENT["PATH"])
    return Firefox(geckodriver) if geckodriver else None


if __name__ == "__main__":
    sys.exit(0 if find_browser() else 1)
