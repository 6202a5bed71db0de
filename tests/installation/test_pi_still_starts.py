"""No fault of the package keeps Pi from starting. scripts/compatibility tries a Pi that really is too old."""

import re
import shutil
import sys

import pytest

from harness import ROOT
from harness.compatibility import oldest_pi
from harness.waiting import eventually, is_gone


@pytest.fixture
def shim(project):
    """A copy to damage."""
    package = project.home / "package"
    shutil.copytree(ROOT / "node-shim", package / "node-shim")
    shutil.copy(ROOT / "package.json", package)
    project.configure(packages=[str(package)])
    return package / "node-shim"


def test_a_pi_that_is_too_old_is_told_before_the_rest_is_imported(project, shim):
    entry = shim / "index.ts"
    assert f'"{oldest_pi()}"' in entry.read_text()
    entry.write_text(entry.read_text().replace(oldest_pi(), "1.100.0"))
    (shim / "extension.ts").write_text('throw new Error("imported")')
    done = project.print("hello", "--theta", ".")
    assert (done.returncode, done.stdout) == (0, "ok\n")
    assert re.fullmatch(r"Theta did not start\. Theta needs Pi 1\.100\.0 or later, and this is Pi .*\n", done.stderr)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ('import "@earendil-works/pi-absent";', "pi-absent"),
        ("export async function load(pi) { pi.registerNovelty(); }", "registerNovelty is not a function"),
    ],
)
def test_a_failure_while_loading_is_told_and_commands_are_refused(project, shim, source, cause):
    (shim / "extension.ts").write_text(source)
    pi = project.rpc("--theta", ".")
    assert cause in pi.wait_for_notification("Theta did not start")
    pi.prompt("/review")
    pi.wait_for_notification("/review was not run")
    pi.prompt("hello")
    pi.wait_for(lambda record: record["type"] == "agent_end")
    assert project.model.prompts == ["hello"]


def test_a_python_that_hangs_is_ended_unless_it_has_said_why(project, shim):
    source = shim / "python.ts"
    source.write_text(source.read_text().replace("START_SECONDS = 30", "START_SECONDS = 2"))
    python = project.write("python", "#!/bin/sh\nsleep 300 &\necho $! > pid\nwait")
    python.chmod(0o755)
    project.env["THETA_PYTHON"] = str(python)
    done = project.print("hello")
    assert (done.returncode, done.stdout) == (0, "ok\n")
    assert done.stderr.startswith(f"Theta did not start. Python ({python}) has not answered in 2 s")
    eventually(lambda: is_gone(int((project.dir / "pid").read_text())))

    python.write_text(f'#!/bin/sh\necho Setting up >&2\nsleep 3\nexec "{sys.executable}" "$@"')
    assert project.print("hello").stderr == "Setting up\n"
