"""Where extensions are found, and when they are not loaded."""

import os
import subprocess
from textwrap import dedent

from theta_bridge.extensions.user.declared_flags import declared_flags


def extension(name):
    return dedent(f"""
        from pathlib import Path
        from theta_pi import command, flag

        Path("ran-{name}").touch()
        GIVEN = flag("{name}-flag", "For {name}")
        command(name="{name}")(lambda: f"{name} {{GIVEN}}")
    """)


def install_everywhere(project):
    project.write(".pi/extensions/json.py", extension("local"))
    project.write(".pi/extensions/_helper.py", extension("helper"))
    project.write(project.agent_dir / "extensions/my folder/__init__.py", extension("personal"))
    project.write("site/shipped/__init__.py", "")
    project.write("site/shipped/pi.py", extension("installed"))
    project.write("site/shipped-1.dist-info/METADATA", "Name: shipped\nVersion: 1\n")
    project.write("site/shipped-1.dist-info/entry_points.txt", "[theta_pi.extensions]\nany = shipped.pi\n")
    project.env["PYTHONPATH"] = str(project.dir / "site")


def ran(project):
    return {path.name.removeprefix("ran-") for path in project.dir.glob("ran-*")}


def test_a_trusted_project_the_agent_directory_and_entry_points_with_a_suffix_in_any_case(project):
    install_everywhere(project)
    project.write(".pi/extensions/LOUD.PY", extension("loud"))
    project.write(".pi/extensions/folder/__init__.Py", "from . import part")
    project.write(".pi/extensions/folder/part.py", "open('ran-part', 'w').close()")
    flags = (f"--{name}-flag" for name in ("installed", "local", "personal", "loud"))
    done = project.print("/installed", "--approve", *flags)
    assert (done.stdout, done.stderr) == ("installed True\n", "")
    assert ran(project) == {"local", "personal", "installed", "loud", "part"}
    assert not list(project.dir.glob(".pi/**/__pycache__"))


def test_no_code_of_an_untrusted_project_runs(project):
    install_everywhere(project)
    assert project.print("/personal", "--local-flag").stdout == "personal False\n"
    assert ran(project) == {"personal", "installed"}
    assert "Unknown option: --local-flag" in project.print("hi", "--no-approve", "--local-flag").stderr


def test_help_and_no_extensions_run_no_code(project):
    install_everywhere(project)
    shown = subprocess.run(project.argv("--help"), cwd=project.dir, env=project.env, capture_output=True, text=True)
    assert all(f"For {name}" in shown.stdout for name in ("local", "personal", "installed"))
    package = project.settings["packages"][0]
    assert project.print("hi", "--approve", "--no-extensions", "-e", package, "--hashline").stdout == "ok\n"
    assert ran(project) == set()


def test_flags_are_read_through_any_import(tmp_path):
    file = tmp_path / "flags.py"
    file.write_bytes(
        b"\xef\xbb\xbffrom theta_pi import flag as switch\r\nimport theta_pi\r\nfrom click import option\r\n"
        b"switch('a', 'Caf\xc3\xa9\\x1b')\r\ntheta_pi.option(description='B', name='b')\r\noption('c')\r\nswitch('--d')"
    )
    assert declared_flags(file) == {
        "a": {"type": "boolean", "description": "Café\ufffd"},
        "b": {"type": "string", "description": "B"},
    }


def test_reload_picks_up_changes_and_prints_are_placed(project):
    def write(word):
        text = f'from theta_pi import command\n@command\ndef speak():\n    print("{word}\\n\\x1b[2J", end="!")\n'
        os.utime(project.write(".pi/extensions/talk.py", text), (1, 1))

    write("old")
    pi = project.terminal("--approve")
    pi.enter("/speak")
    pi.wait_for(r"(?s)\.pi/extensions/talk\.py:4: old.*talk\.py:4: \\x1b\[2J!")
    write("new")
    project.write(".pi/extensions/broken.py", "\n1 / 0")
    pi.enter("/reload")
    pi.wait_for("Reloaded", "broken.py:1: ZeroDivisionError")
    pi.enter("/speak")
    pi.wait_for(r"talk\.py:4: new")
