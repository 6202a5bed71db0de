"""`pi install`, `pi update` and `pi remove`, for each kind of source."""

import json
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from zipfile import ZipFile

import pytest

from harness.newcomer import PATIENCE
from harness.waiting import eventually

SETTING_UP = "Theta is setting up its Python environment"


def add_dependency(person, source):
    """Makes the package need, and import, a library that its environment does not have yet."""
    folder = person.scratch / "new wheels"
    folder.mkdir()
    with ZipFile(folder / "novelty-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("novelty.py", "import sys; print('novelty is in use', file=sys.stderr)")
        wheel.writestr("novelty-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: novelty\nVersion: 1\n")
        wheel.writestr("novelty-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr("novelty-1.dist-info/RECORD", "")
    person.env["PIP_FIND_LINKS"] += f" {folder.as_uri()}"
    project = source / "pyproject.toml"
    project.write_text(project.read_text().replace("\ndependencies = [", '\ndependencies = ["novelty",'))
    with (source / "bridge/theta_bridge/__init__.py").open("a") as module:
        module.write("import novelty\n")


def test_a_folder_with_two_pis_at_once_and_an_update_that_changes_the_dependencies(person, source):
    for module in ("pip.py", "venv.py", "anyio.py"):
        person.write(module, "raise SystemExit('a module of the project was run')")
    person.run("pi", "install", source)
    log = person.scratch / "pip.log"
    person.env["PIP_LOG"] = str(log)
    other = person.starting_terminal()
    other.wait_for(f"{SETTING_UP} in .*theta source/.venv. This happens once")
    first = person.run_ralph(source)
    assert first.index(SETTING_UP) < first.index("environment is ready") < first.index("The tests pass")
    eventually(lambda: "environment is ready" in other.screen(), other.screen, PATIENCE)
    other.wait_until_ready()
    other.type("/thet")
    other.wait_for(r"→ +theta")
    assert log.read_text().count("Successfully built pi-theta-py") == 1

    add_dependency(person, source)
    assert SETTING_UP in person.run("pi", "--help")  # which waits for Python before there is a session
    assert person.run(*person.argv("-p", "hello")) == "novelty is in use\nok\n"

    assert "Pi now loads Theta" in person.run(source / ".venv/bin/theta", "install")
    assert len(json.loads((person.agent_dir / "settings.json").read_text())["packages"]) == 1
    person.run("pi", "remove", source)
    assert not person.has_theta()


@pytest.fixture
def git_url(person, source):
    """Pi takes no file: URL, so git's plain HTTP protocol serves the repository."""
    person.commit(source)
    served = person.scratch / "served" / "someone"
    served.mkdir(parents=True)
    (served / "theta.git").symlink_to(source / ".git")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=served.parent)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/someone/theta.git"
        server.shutdown()


def test_a_git_url(person, source, git_url):
    person.run("pi", "install", git_url)
    clone = person.agent_dir / "git/127.0.0.1/someone/theta"
    assert SETTING_UP in person.run_ralph(clone)

    person.write(source / "news.txt", "New.")
    person.commit(source)
    person.run("pi", "update", "--extensions", PI_OFFLINE="")
    assert (clone / "news.txt").exists()
    assert not (clone / ".venv").exists()  # Pi leaves a fresh clone, so the next start is a first one

    person.run("pi", "remove", git_url)
    assert not clone.exists()
    assert not person.has_theta()


def test_an_npm_tarball(person, source):
    for litter in (".venv/pyvenv.cfg", "interp/theta_interp/__pycache__/host.pyc"):
        person.write(source / litter, "")
    tarball = person.scratch / "theta.tgz"

    def pack():
        (packed,) = json.loads(person.run("npm", "pack", "--json", "--silent", cwd=source))
        shutil.move(source / packed["filename"], tarball)
        return [file["path"] for file in packed["files"]]

    assert not [path for path in pack() if path.startswith((".venv", "tests")) or "__pycache__" in path]
    name = f"npm:pi-theta-py@file:{tarball}"
    person.run("pi", "install", name)
    installed = person.agent_dir / "npm/node_modules/pi-theta-py"
    assert SETTING_UP in person.run_ralph(installed)

    person.run("npm", "version", "9.0.0", "--no-git-tag-version", cwd=source)
    pack()
    person.run("pi", "update", "--extensions", PI_OFFLINE="")
    assert json.loads((installed / "package.json").read_text())["version"] == "9.0.0"

    person.run("pi", "remove", "npm:pi-theta-py")
    assert not installed.exists()
    assert not person.has_theta()
