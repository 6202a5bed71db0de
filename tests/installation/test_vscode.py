"""The packed extension for VS Code."""

import json
import shutil
import subprocess
import zipfile

from harness import ROOT
from theta_interp.source import LIBRARY_SUFFIXES, PROGRAM_SUFFIXES


def test_the_package_holds_what_its_manifest_names_and_no_more(tmp_path):
    built = shutil.ignore_patterns("node_modules", "dist", "*.vsix")
    extension = shutil.copytree(ROOT / "editors" / "vscode", tmp_path / "extension", ignore=built)
    subprocess.run(["npm", "ci", "--prefer-offline", "--no-audit", "--no-fund"], cwd=extension, check=True)
    subprocess.run(["npm", "run", "package"], cwd=extension, check=True)
    with zipfile.ZipFile(extension / "theta.vsix") as package:
        files = {name.removeprefix("extension/") for name in package.namelist() if name.startswith("extension/")}
        manifest = json.loads(package.read("extension/package.json"))
        client = package.read("extension/dist/extension.js").decode()
    [language], [grammar] = manifest["contributes"]["languages"], manifest["contributes"]["grammars"]
    named = {path.removeprefix("./") for path in (manifest["main"], language["configuration"], grammar["path"])}
    assert files == named | {"package.json", "readme.md"}
    assert set(language["extensions"]) == {*PROGRAM_SUFFIXES, *LIBRARY_SUFFIXES}
    assert "textDocument/didOpen" in client, "the language client is bundled, as no node_modules is shipped"
