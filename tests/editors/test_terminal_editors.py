import json
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest

from theta_interp.source import LIBRARY_SUFFIXES, PROGRAM_SUFFIXES

EDITORS = Path(__file__).parents[2] / "editors"
SUFFIXES = (*PROGRAM_SUFFIXES, *LIBRARY_SUFFIXES)


@pytest.mark.skipif(not shutil.which("nvim"), reason="Neovim is not on PATH")
@pytest.mark.parametrize("suffix", SUFFIXES)
def test_neovim_knows_the_file_and_its_server(suffix, tmp_path):
    report = "lua io.write(vim.json.encode({vim.bo.filetype, vim.bo.commentstring, vim.lsp.config.theta.cmd}))"
    command = ["nvim", "--clean", "--headless", "-n", "-u", EDITORS / "neovim" / "theta.lua", f"main{suffix}"]
    done = subprocess.run([*command, "-c", report, "-c", "qa!"], cwd=tmp_path, capture_output=True, timeout=60)
    assert json.loads(done.stdout) == ["theta", "// %s", ["theta-lsp"]]


def test_helix_knows_every_suffix_and_the_server():
    settings = tomllib.loads((EDITORS / "helix" / "languages.toml").read_text("utf-8"))
    [language] = settings["language"]
    assert {f".{name}" for name in language["file-types"]} == set(SUFFIXES)
    assert [settings["language-server"][name]["command"] for name in language["language-servers"]] == ["theta-lsp"]
