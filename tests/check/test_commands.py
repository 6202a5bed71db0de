"""`theta check` and `theta explain`."""

import json
import os
import pty
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

from check.support import HEAD
from theta_bridge.cli import main
from theta_interp.codes import REGISTRY

THETA = Path(sys.executable).with_name("theta")


@pytest.fixture
def theta(tmp_path, monkeypatch, capsys):
    """The command in this process. With no PATH, neither Pi nor Node can be found."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", "")

    def run(*arguments, files=None):
        for name, text in (files or {}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text, "utf-8")
        monkeypatch.setattr(sys, "argv", ["theta", *arguments])
        done = subprocess.CompletedProcess(arguments, main(), *capsys.readouterr())
        assert "Traceback" not in done.stderr
        return done

    return run


def listed(done):
    return [(Path(found["file"]).name, found["code"].rpartition("/")[2]) for found in json.loads(done.stdout)]


def test_warnings_leave_the_status_at_zero_and_errors_make_it_one(theta):
    done = theta("check", "a.theta", files={"a.theta": HEAD + "let idle = 1"})
    assert (done.returncode, done.stdout.splitlines()[-1]) == (0, "Checked 1 file: 0 errors, 1 warning.")
    done = theta("check", "--no-unused", ".", files={"my café/b.theta": HEAD + "nowhere"})
    assert (done.returncode, done.stdout.splitlines()[-1]) == (1, "Checked 2 files: 1 error, 0 warnings.")
    assert "--> my café/b.theta:4:1" in done.stdout


def test_a_folder_is_searched_but_for_hidden_ones_and_packages(theta):
    names = (".pi/theta/a.theta", "deep/er/b.loom", "node_modules/c.theta", ".git/d.theta", ".pi/npm/e.theta", "f.md")
    done = theta("check", "--format", "json", ".", files=dict.fromkeys(names, "1"))
    assert listed(done) == [("a.theta", "missing-mode"), ("b.loom", "missing-mode")]


def test_a_library_that_two_thetas_share_is_reported_once(theta):
    user = HEAD + 'import { f } from "./lib.thetalib"\nf()'
    files = {"a.theta": user, "b.theta": user, "lib.thetalib": "fn f() { nowhere }"}
    assert listed(theta("check", "--format", "json", ".", files=files)) == [("lib.thetalib", "unknown-identifier")]


def test_paths_that_are_no_thetas(theta, tmp_path):
    os.mkfifo(tmp_path / "pipe.theta")
    files = {"notes.md": "", "My Job.theta": HEAD, "b.THETA": ""}
    done = theta("check", "--format", "json", "absent.theta", "pipe.theta", *files, files=files)
    assert done.returncode == 1
    assert dict(listed(done)) == {
        "absent.theta": "missing-source",
        "pipe.theta": "unreadable",
        "notes.md": "wrong-type-source",
        "My Job.theta": "invalid-slash-name",
        "b.THETA": "non-canonical-extension",
    }


def test_a_callee_must_lie_under_a_checked_folder_or_a_root(theta):
    files = {"jobs/a.theta": HEAD + 'invoke("../common/b.theta")', "common/b.theta": HEAD}
    assert listed(theta("check", "--format", "json", "jobs", files=files)) == [("a.theta", "invoke-path-escape")]
    assert listed(theta("check", "--format", "json", "--root", "common", "jobs")) == []


def test_json(theta, tmp_path):
    done = theta("check", "--format", "json", "a.theta", files={"a.theta": HEAD + "let a = 1\na = 2"})
    file = str(tmp_path.resolve() / "a.theta")

    def place(line, column):
        ends = {"start": {"line": line, "column": column}, "end": {"line": line, "column": column + 1}}
        return {"file": file, "range": ends}

    assert json.loads(done.stdout) == [
        {
            "severity": "error",
            "code": "theta/parse/immutable-rebinding",
            **place(5, 1),
            "message": "`a` cannot be assigned to",
            "hint": "declare it with `let mut a`",
            "related": [{**place(4, 5), "message": "declared here"}],
        }
    ]


def test_github_annotations_escape_their_separators(theta):
    done = theta("check", "--format", "github", ".", files={"a,b/c.theta": HEAD + '"a" % 1'})
    assert done.stdout == (
        "::error file=a%2Cb/c.theta,line=4,endLine=4,col=1,endColumn=4,"
        "title=theta/parse/non-numeric-arithmetic-operands"
        "::`%25` works on numbers, but this is `string`%0A`.toNumber()?` reads a number from text\n"
    )


@pytest.mark.parametrize("arguments", [("check", "absent.theta"), ("explain", "nested-fn")])
@pytest.mark.parametrize(("no_color", "is_coloured"), [("", True), ("1", False)])
def test_a_terminal_gets_colour_unless_no_color_is_set(arguments, no_color, is_coloured):
    screen, terminal = pty.openpty()
    subprocess.run([THETA, *arguments], stdout=terminal, env={"TERM": "xterm", "NO_COLOR": no_color})
    shown = os.read(screen, 4096)
    os.close(screen)
    os.close(terminal)
    assert b"error[theta/" in shown
    assert (b"\x1b[" in shown) == is_coloured


def test_help_and_version():
    def theta(*arguments):
        return subprocess.run([THETA, *arguments], env={"PATH": ""}, capture_output=True, encoding="utf-8")

    assert {"check", "explain"} <= set(theta("--help").stdout.split())
    assert "--format {text,json,github}" in theta("check", "--help").stdout
    assert theta("--version").stdout == f"theta {version('pi-theta-py')}\n"
    assert theta("check").returncode == 2


def test_explain_takes_a_code_or_its_last_part(theta):
    page = theta("explain", "theta/parse/mut-on-discard").stdout
    assert page == theta("explain", "mut-on-discard").stdout
    assert page == (
        "error[theta/parse/mut-on-discard]\n`_` is marked `mut`.\n\n"
        "Wrong:\n\n    let mut _ = @`Warm up.`\n\nRight:\n\n    let _ = @`Warm up.`\n"
    )


def test_explain_lists_the_codes_and_suggests_one(theta):
    assert {line.split()[0] for line in theta("explain").stdout.splitlines()} == set(REGISTRY)
    done = theta("explain", "nested-fun")
    assert (done.returncode, done.stdout) == (2, "")
    assert "did you mean `theta/parse/nested-fn`?" in done.stderr
