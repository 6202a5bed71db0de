"""`theta fmt`, as a process."""

import os
import resource
import subprocess

import pytest

from harness import THETA
from theta_interp.limits import MAX_SOURCE_BYTES

MESSY, TIDY = b"let a=1", b"let a = 1\n"


@pytest.fixture
def fmt(tmp_path):
    def run(*arguments, stdin=b"", **options):
        done = subprocess.run([THETA, "fmt", *arguments], cwd=tmp_path, input=stdin, capture_output=True, **options)
        assert b"Traceback" not in done.stderr
        return done

    return run


def write(path, data):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(data)
    return path


def test_check_lists_what_formatting_then_changes(fmt, tmp_path):
    messy = write(tmp_path / "my café" / "a.thetalib", MESSY)
    tidy, other = write(tmp_path / "b.theta", TIDY), write(tmp_path / "notes.txt", MESSY)
    os.utime(tidy, (1, 1))
    listed = "my café/a.thetalib\n".encode()

    done = fmt("--check", ".")
    assert (done.returncode, done.stdout, messy.read_bytes()) == (1, listed, MESSY)
    done = fmt(".")
    assert (done.returncode, done.stdout, messy.read_bytes()) == (0, listed, TIDY)
    assert (tidy.stat().st_mtime, other.read_bytes()) == (1, MESSY)
    assert list(messy.parent.iterdir()) == [messy]
    assert fmt("--check", ".").returncode == 0


def test_stdin_keeps_its_bom_and_line_endings(fmt):
    done = fmt("-", stdin="\ufeff---\r\nmode: prompt\r\n---\r\n@`é\r\n${a+1}`".encode())
    assert (done.returncode, done.stdout.decode()) == (0, "\ufeff---\r\nmode: prompt\r\n---\r\n@`é\r\n${a + 1}`\r\n")
    done = fmt("--check", "-", stdin=MESSY)
    assert (done.returncode, done.stdout) == (1, b"<stdin>\n")
    done = fmt("-", stdin=b"let a = (")
    assert (done.returncode, done.stdout) == (1, b"")
    assert b"<stdin>:1:" in done.stderr


def test_bad_files_are_explained_and_left_alone(fmt, tmp_path):
    bad = {
        "syntax.theta": b"a+1\nlet b = (1 2)",
        "latin.theta": b'a+1\n"caf\xe9"',
        "huge.theta": b" " * (MAX_SOURCE_BYTES + 1),
        "notes.txt": MESSY,
    }
    for name, data in bad.items():
        write(tmp_path / name, data)
    good = write(tmp_path / "good.theta", MESSY)
    done = fmt(*bad, "missing.theta", "good.theta")
    assert (done.returncode, good.read_bytes()) == (1, TIDY)
    assert {name: (tmp_path / name).read_bytes() for name in bad} == bad
    for expected in (
        "syntax.theta:2:12",
        "latin.theta: line 2 is not valid UTF-8",
        "huge.theta: it is larger than",
        "notes.txt: its name does not end in",
        "missing.theta: No such file",
    ):
        assert expected in done.stderr.decode()


def test_permissions_and_links_are_kept(fmt, tmp_path):
    real = write(tmp_path / "real.theta", MESSY + b"\n" * 20)
    real.chmod(0o751)
    (tmp_path / "hard.theta").hardlink_to(real)
    (tmp_path / "soft.theta").symlink_to(real)
    assert fmt("soft.theta").returncode == 0
    assert (tmp_path / "soft.theta").is_symlink()
    assert real.read_bytes() == (tmp_path / "hard.theta").read_bytes() == TIDY
    assert real.stat().st_mode & 0o777 == 0o751


@pytest.mark.parametrize("room", [3, len(MESSY) + 1], ids=["in the copy", "in the file"])
def test_a_write_that_fails_halfway_loses_nothing(fmt, tmp_path, room):
    file = write(tmp_path / "a.theta", MESSY)
    done = fmt(
        "a.theta",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
    )
    assert (done.returncode, file.read_bytes(), list(tmp_path.iterdir())) == (1, MESSY, [file])
    assert b"cannot format a.theta: File too large" in done.stderr
