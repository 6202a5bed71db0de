"""A headless Chromium or Firefox, through WebDriver. Run as a program, it fails if there is none."""

from __future__ import annotations

import json
import os
import re
import shutil
import subprocess
import sys
from base64 import b64decode
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

from .waiting import eventually

# As it was at the start, since some tests change the PATH.
ENVIRONMENT = dict(os.environ)
PATIENCE = 120  # seconds
KEYS = {"Tab": "\ue004", "Enter": "\ue007", "Escape": "\ue00c", "End": "\ue010", "Home": "\ue011"}
KEYS |= {"Left": "\ue012", "Up": "\ue013", "Right": "\ue014", "Down": "\ue015"}
FIREFOX_PREFERENCES = {
    "network.dns.disabled": True,
    # The rest keep it from starting processes that these pages do not need.
    "fission.autostart": False,
    "dom.ipc.processCount": 1,
    "dom.ipc.processPrelaunch.enabled": False,
    "dom.ipc.keepProcessesAlive.file": 1,
    "dom.ipc.keepProcessesAlive.web": 1,
    "browser.newtab.preload": False,
    "extensions.webextensions.remote": False,
    "media.rdd-process.enabled": False,
    "network.process.enabled": False,
}


class Browser:
    def __init__(self, port: int, capabilities: dict[str, object]) -> None:
        self._port, self._session = port, "/session"
        self._is_chromium = "goog:chromeOptions" in capabilities
        self._session += "/" + self.ask("", {"capabilities": {"alwaysMatch": capabilities}})["sessionId"]

    def ask(self, path: str, body: object = None, method: str = "POST") -> Any:
        connection = HTTPConnection("127.0.0.1", self._port, timeout=PATIENCE)
        connection.request(method, self._session + path, json.dumps(body or {}) if method == "POST" else None)
        with connection.getresponse() as response:
            value = json.load(response)["value"]
        assert response.status == 200, value
        return value

    def open(self, page: Path, address: str = "", width: int = 1280) -> None:
        self.ask("/url", {"url": "about:blank"})
        self.resize(width)
        self.ask("/url", {"url": page.as_uri() + address})

    def resize(self, width: int, height: int = 800) -> None:
        """Firefox's window is no narrower than about 500 pixels."""
        if self._is_chromium:
            metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
            self.ask("/goog/cdp/execute", {"cmd": "Emulation.setDeviceMetricsOverride", "params": metrics})
        else:
            self.ask("/window/rect", {"width": width, "height": height + 100})

    def value(self, expression: str) -> Any:
        """Of JavaScript, once the page has been drawn. `$` finds the first element for a selector, and `$$` all."""
        script = f"""
            const $ = (selector) => document.querySelector(selector);
            const $$ = (selector) => [...document.querySelectorAll(selector)];
            await new Promise((drawn) => requestAnimationFrame(() => requestAnimationFrame(drawn)));
            return {expression};"""
        return self.ask("/execute/sync", {"script": f"return (async () => {{{script}}})()", "args": []})

    def back(self) -> None:
        """Goes back, and waits until the page has heard of it."""
        address = self.value("location.href")
        self.ask("/back")
        self.wait_for(f"location.href != {json.dumps(address)}")

    def wait_for(self, condition: str) -> None:
        eventually(lambda: self.value(condition), lambda: condition)
        self.value("null")  # the events of that change may still be queued

    def texts(self, selector: str) -> list[str]:
        """Of the elements that are shown."""
        shown = f"$$({json.dumps(selector)}).filter((each) => each.checkVisibility())"
        return list(self.value(f"{shown}.map((each) => each.textContent)"))

    def click(self, selector: str) -> None:
        self.value(f"$({json.dumps(selector)}).scrollIntoView({{ block: 'center' }})")
        (element,) = self.ask("/element", {"using": "css selector", "value": selector}).values()
        self.ask(f"/element/{element}/click")

    def press(self, *keys: str) -> None:
        """Each is the name of a key, or text to type."""
        pressed = "".join(KEYS.get(key, key) for key in keys)
        actions = [{"type": way, "value": key} for key in pressed for way in ("keyDown", "keyUp")]
        self.ask("/actions", {"actions": [{"type": "key", "id": "keyboard", "actions": actions}]})

    def screenshot(self, path: Path) -> None:
        path.write_bytes(b64decode(self.ask("/screenshot", method="GET")))


def find_driver() -> str | None:
    found = (shutil.which(name, path=ENVIRONMENT["PATH"]) for name in ("chromedriver", "geckodriver"))
    return next(filter(None, found), None)


@contextmanager
def started_browser(driver: str, scratch: Path) -> Iterator[Browser]:
    environment = ENVIRONMENT | {"HOME": str(scratch)}
    if Path(driver).name == "chromedriver":
        flags = ["--headless", "--disable-gpu", "--disable-dev-shm-usage", f"--user-data-dir={scratch / 'profile'}"]
        flags += [
            "--disable-background-networking",
            "--disable-component-update",
            "--host-resolver-rules=MAP * ~NOTFOUND",
        ]
        if os.geteuid() == 0:
            flags.append("--no-sandbox")  # without which it refuses to run as root
        command = [driver, "--port=0"]
        capabilities: dict[str, Any] = {"goog:chromeOptions": {"args": flags}}
    else:
        options: dict[str, object] = {"args": ["-headless"], "prefs": FIREFOX_PREFERENCES}
        prefix = Path(driver).resolve().parents[1]
        from_conda = prefix / "bin" / "FirefoxApp" / "firefox"
        if from_conda.exists():  # it is not on the PATH, and does not look for GTK in its own prefix
            options["binary"] = str(from_conda)
            environment["LD_LIBRARY_PATH"] = str(prefix / "lib")
        command, capabilities = [driver, "--port", "0", "--websocket-port", "0"], {"moz:firefoxOptions": options}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            ports = (re.search(r"(?:successfully on port |Listening on .*:)(\d+)", line) for line in process.stdout)
            browser = Browser(int(next(filter(None, ports))[1]), capabilities)
            try:
                yield browser
            finally:
                browser.ask("", method="DELETE")
        finally:
            process.terminate()


if __name__ == "__main__":
    sys.exit(0 if find_driver() else 1)
