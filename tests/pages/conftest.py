import sys

import pytest

from evals.conftest import evaluate  # noqa: F401
from harness.browser import find_driver, started_browser
from theta_bridge import cli


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    if not (driver := find_driver()):
        pytest.skip("there is neither chromedriver nor geckodriver on the PATH")
    with started_browser(driver, tmp_path_factory.mktemp("browser")) as browser:
        yield browser


@pytest.fixture
def trace(project, monkeypatch, capsys):
    """What `theta trace` prints, in this process."""
    monkeypatch.chdir(project.dir)
    monkeypatch.setenv("COLUMNS", "140")  # or a longer duration would cut a row short
    monkeypatch.setenv("PI_CODING_AGENT_DIR", str(project.agent_dir))

    def trace(*arguments):
        monkeypatch.setattr(sys, "argv", ["theta", "trace", *arguments])
        cli.main()
        return "".join(capsys.readouterr())

    return trace
