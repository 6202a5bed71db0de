"""Making the environment: what the person sees, and what can go wrong."""

import os
import runpy
import shutil
import sys

import psutil
import pytest

from harness.newcomer import BASE_PYTHON, PATIENCE, RALPH
from harness.waiting import eventually


@pytest.fixture(autouse=True)
def installed(person, source):
    person.configure(packages=[str(source)])


def test_no_network_and_then_a_start_that_is_broken_off(person, source):
    wheels = person.env["PIP_FIND_LINKS"]
    (person.scratch / "empty").mkdir()
    person.env["PIP_FIND_LINKS"] = (person.scratch / "empty").as_uri()
    printed = person.run(*person.argv("-p", RALPH), status=1)
    assert "No matching distribution found" in printed
    assert "Check the network, and start Pi again" in printed
    assert "/ralph was not run" in printed
    assert "Traceback" not in printed
    assert not person.model.requests
    assert "hatchling" in (source / ".venv/setup.log").read_text()

    def working_on_it():
        commands = (" ".join(process.info["cmdline"] or ()) for process in psutil.process_iter(["cmdline"]))
        return [command for command in commands if str(source) in command]

    person.env["PIP_FIND_LINKS"] = wheels
    pi = person.start("hello")
    eventually(lambda: any("pip install" in command for command in working_on_it()), seconds=PATIENCE)
    pi.terminate()
    pi.wait(30)
    eventually(lambda: not working_on_it())
    assert not (source / ".venv/made-from").read_bytes()
    person.run_ralph(source)


def test_a_dependency_with_no_wheel_is_not_blamed_on_the_network(person, source):
    advise = runpy.run_path(source / "bridge/bootstrap.py")["advice_after_pip"]
    archives = person.scratch / "archives"
    person.env["PIP_FIND_LINKS"] = archives.as_uri()

    def advice():
        return advise(person.run(sys.executable, "-m", "pip", "wheel", "needs-c", status=1), ".venv")

    assert advice().startswith("needs-c has no wheel for this Python and system in pip's index.")

    system = 'requires = []\nbuild-backend = "backend"\nbackend-path = ["."]'
    person.write("needs_c-1/pyproject.toml", f"[build-system]\n{system}")
    person.write("needs_c-1/backend.py", "raise SystemExit('c++: not found')")
    shutil.make_archive(archives / "needs_c-1", "gztar", person.dir, "needs_c-1")
    assert advice().startswith("needs_c has no wheel for this Python and system, and building it from source failed.")


def test_no_usable_python(person, source):
    (person.programs / "python3").unlink()
    for program in ("node", "tmux"):
        (person.programs / program).symlink_to(shutil.which(program))
    person.env["PATH"] = str(person.programs)

    pi = person.starting_terminal()
    pi.wait_for("Python cannot start .* Theta needs Python 3.11 or later")
    pi.enter("/ralph go")
    eventually(lambda: "/ralph was not run" in pi.screen() or pi.press("Enter"), pi.screen)  # Pi may still be starting

    old = person.write(
        person.programs / "python3",
        f"""
        #!/bin/sh
        exec '{BASE_PYTHON}' -c 'import runpy, sys; sys.version_info = (3, 9, 6)
        runpy.run_path(sys.argv.pop(), run_name="__main__")' "$4"
        """,
    )
    old.chmod(0o755)
    pi.enter("/reload")
    pi.wait_for("python3 is 3.9. Install a newer one", "Reloaded")
    pi.enter("hello")
    assert eventually(lambda: person.model.prompts) == ["hello"]
    assert not (source / ".venv").exists()

    # The newest one that runs is asked to make the environment.
    for name, status in [("python3.15", 0), ("python3.30", 0), ("python3.31", 127), ("python3.32-config", 0)]:
        script = f'#!/bin/sh\n[ "$1" = --version ] && exit {status}\necho "{name} was asked"\nexit 1'
        person.write(person.programs / name, script).chmod(0o755)
    assert "(python3.30 was asked)" in person.run(*person.argv("-p", "hello"))

    printed = person.run(*person.argv("-p", "hello"), THETA_PYTHON=str(BASE_PYTHON.with_name("absent")))
    assert "THETA_PYTHON must name a Python" in printed
    assert printed.endswith("ok\n")


def test_a_read_only_package_keeps_its_environment_in_the_cache(person, source):
    person.run("chmod", "-R", "a-w", source)
    person.callback(person.run, "chmod", "-R", "u+w", source)
    without_privilege = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    assert f"environment in {person.home}/.cache/pi-theta-py/" in person.run_ralph(source, *without_privilege)
    assert person.run(*without_privilege, *person.argv("-p", "hello")) == "ok\n"
    assert not (source / ".venv").exists()
