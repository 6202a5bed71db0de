"""`pip install`, and then `theta install`."""

import shutil
import sys

from harness.newcomer import BASE_PYTHON


def pip_install(person, name, requirement):
    """Gives the `theta` command and the Pi package of a new environment."""
    venv = person.scratch / name
    person.run(BASE_PYTHON, "-m", "venv", "--without-pip", venv)
    person.run(sys.executable, "-m", "pip", "--python", venv / "bin/python", "install", requirement)
    return venv / "bin/theta", next(venv.glob("lib/*/site-packages/theta_pi_package"))


def test_a_wheel_and_then_a_git_url(person, source):
    person.write(source / "skills/sample/SKILL.md", "---\nname: sample\ndescription: A sample.\n---\n")
    person.run(sys.executable, "-m", "pip", "wheel", "--no-deps", source)
    theta, package = pip_install(person, "from wheel", next(person.dir.glob("*.whl")))

    assert "`pi` is not on the PATH" in person.run(theta, "install", status=1, PATH="/nowhere")
    person.run("pi", "install", source)
    assert f"First run: pi remove '{source.parent.parent}" in person.run(theta, "install", status=1)
    person.run("pi", "remove", source)

    assert str(package) in person.run(theta, "install")
    assert "setting up" not in person.run_ralph(package)
    assert "skill:sample" in person.rpc().commands()

    person.commit(source)
    other_theta, other_package = pip_install(person, "from git", f"git+{source.as_uri()}")
    person.run(other_theta, "install")
    assert "from wheel" not in person.run("pi", "list")
    shutil.rmtree(theta.parents[1])
    assert "setting up" not in person.run_ralph(other_package)

    python = other_theta.with_name("python")
    python.rename(python.with_name("gone"))
    assert "Run `theta install` again" in person.run(*person.argv("-p", "/ralph go"), status=1)
    python.with_name("gone").rename(python)

    assert "no longer" in person.run(other_theta, "install", "--remove")
    assert not (person.agent_dir / "theta-install.json").exists()
    assert not person.has_theta()
