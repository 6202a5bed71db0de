import json
import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from theta_interp.source import LIBRARY_SUFFIXES, PROGRAM_SUFFIXES

EDITORS = Path(__file__).parents[2] / "editors"
SUFFIXES = (*PROGRAM_SUFFIXES, *LIBRARY_SUFFIXES)

needs_neovim = pytest.mark.skipif(not shutil.which("nvim"), reason="Neovim is not on PATH")


def neovim(folder, file, *commands, starts_server=True):
    """What the commands write, as JSON, in a Neovim that has only Theta's settings."""
    command = ["nvim", "--clean", "--headless", "-n", "-u", EDITORS / "neovim" / "theta.lua", file]
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | {"PATH": path, "XDG_STATE_HOME": str(folder / "state")}
    arguments = [part for each in commands for part in ("-c", each)]
    if not starts_server:  # which takes a second
        arguments += ["--cmd", "lua vim.lsp.start = function() end"]
    done = subprocess.run([*command, *arguments], cwd=folder, env=environment, capture_output=True, timeout=90)
    return json.loads(done.stdout)


@needs_neovim
@pytest.mark.parametrize("suffix", SUFFIXES)
def test_neovim_knows_the_file_and_its_server(suffix, tmp_path):
    report = "lua io.write(vim.json.encode({vim.bo.filetype, vim.bo.commentstring, vim.lsp.config.theta.cmd}))"
    known = neovim(tmp_path, f"main{suffix}", report, "qa!", starts_server=False)
    assert known == ["theta", "// %s", ["theta-lsp"]]


@needs_neovim
@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_neovim_shows_a_diagnostic_and_goes_to_a_definition(encoding, newline, tmp_path):
    program = '---\nmode: prompt\n---\nimport { twice } from "./sums.thetalib"\n["🙂🙂", twice(2), missing]\n'
    (tmp_path / "main.theta").write_text(program, encoding, newline=newline)
    (tmp_path / "sums.thetalib").write_text("fn twice(n: integer) { n * 2 }\n", encoding, newline=newline)
    shutil.copy(Path(__file__).with_name("neovim_visit.lua"), tmp_path)
    assert neovim(tmp_path, "main.theta", "luafile neovim_visit.lua") == {
        "code": "theta/parse/unknown-identifier",
        "underlined": ["missing"],
        "file": "sums.thetalib",
        "word": "twice",
    }


@needs_neovim
def test_neovim_takes_the_repository_for_the_root_and_not_the_home_folder(tmp_path):
    for folder in (".pi", "project/.git"):
        (tmp_path / folder).mkdir(parents=True)
    started = "lua vim.wait(30000, function() return #vim.lsp.get_clients() > 0 end)"
    report = "lua io.write(vim.json.encode(vim.fs.basename(vim.lsp.get_clients()[1].root_dir)))"
    assert neovim(tmp_path, "project/main.theta", started, report, "qa!") == "project"


def test_helix_knows_every_suffix_and_the_server():
    settings = tomllib.loads((EDITORS / "helix" / "languages.toml").read_text("utf-8"))
    [language] = settings["language"]
    assert {f".{name}" for name in language["file-types"]} == set(SUFFIXES)
    assert [settings["language-server"][name]["command"] for name in language["language-servers"]] == ["theta-lsp"]
