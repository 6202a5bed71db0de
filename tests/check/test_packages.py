"""Imports by a package's name, from the folders in which Pi installs packages."""

import json

import pytest

from check.support import HEAD, short
from theta_interp.check.model import Environment
from theta_interp.check.workspace import Workspace

MISSING = ["unresolvable-thetalib-path"]


@pytest.fixture(autouse=True)
def agent_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("PI_CODING_AGENT_DIR", str(tmp_path / "agent"))


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, "utf-8")


def install(folder, name="kit", gives="integer"):
    write(folder / "package.json", json.dumps({"name": name}))
    write(folder / "lib/main.thetalib", f"fn f(value: {gives}): {gives} {{ value }}")
    return folder


def importing(tmp_path, written="kit/lib/main.thetalib", packages=None):
    """The codes for a theta that gives the imported function an integer."""
    theta = tmp_path / "project/.pi/theta/main.theta"
    write(theta, f'{HEAD}import {{ f }} from "{written}"\nf(1)')
    return [short(found) for found in Workspace(Environment(packages=packages)).diagnostics([theta])]


@pytest.mark.parametrize(
    "folder",
    [
        "project/.pi/npm/node_modules/kit",
        "project/.pi/git/example.com/ada/kit-source",
        "project/node_modules/kit",
        "agent/npm/node_modules/kit",
        "agent/git/example.com/ada/kit-source",
        "agent/git/example.com/team/sub/deeper/still/kit",
    ],
)
def test_an_installed_package_is_found(tmp_path, folder):
    assert importing(tmp_path) == MISSING
    install(tmp_path / folder)
    assert importing(tmp_path) == []


def test_a_scoped_name(tmp_path):
    install(tmp_path / "agent/npm/node_modules/@ada/kit", "@ada/kit")
    assert importing(tmp_path, "@ada/kit/lib/main.thetalib") == []
    assert importing(tmp_path) == MISSING


@pytest.mark.parametrize("entry", ["../my kit", {"source": "../my kit"}])
def test_a_local_package_is_found_through_the_settings(tmp_path, entry):
    install(tmp_path / "my kit")
    write(tmp_path / "agent/settings.json", json.dumps({"packages": ["npm:other", 7, entry]}))
    assert importing(tmp_path) == []


def test_the_project_comes_before_the_user(tmp_path):
    install(tmp_path / "agent/npm/node_modules/kit", gives="string")
    assert importing(tmp_path) == ["fn-arg-type-mismatch"]
    install(tmp_path / "project/.pi/npm/node_modules/kit")
    assert importing(tmp_path) == []


def test_where_pi_lists_its_packages_no_others_count(tmp_path):
    install(tmp_path / "project/node_modules/kit")
    assert importing(tmp_path, packages=[]) == MISSING
    assert importing(tmp_path, packages=[install(tmp_path / "elsewhere")]) == []


@pytest.mark.parametrize("written", ["kit/gone.thetalib", "kit/../kit/lib/main.thetalib", "kit.thetalib"])
def test_the_path_must_name_a_file_inside_the_package(tmp_path, written):
    install(tmp_path / "agent/npm/node_modules/kit")
    assert importing(tmp_path, written) == MISSING


@pytest.mark.parametrize("settings", ["{", "[]", '{"packages": 1}'])
def test_broken_settings_hide_no_package(tmp_path, settings):
    install(tmp_path / "agent/npm/node_modules/kit")
    write(tmp_path / "agent/settings.json", settings)
    assert importing(tmp_path) == []
