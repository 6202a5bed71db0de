"""Starts the bridge from this folder's own environment, `.venv`, after making or updating that where needed.

Any Python may be asked to run this file, so it uses only the standard library, and no new syntax.
"""

import os
import sys

ROOT = os.path.dirname(os.path.dirname(os.path.realpath(__file__)))
VENV = os.path.join(ROOT, ".venv")
PYTHON = os.path.join(VENV, "bin", "python")
STAMP = os.path.join(VENV, "made-from")
OLDEST = (3, 11)


def recipe() -> bytes:
    """The environment is stale when the dependencies have changed, or the folder has moved."""
    with open(os.path.join(ROOT, "pyproject.toml"), "rb") as file:
        return os.fsencode(ROOT) + b"\n" + file.read()


def is_fresh() -> bool:
    try:
        with open(STAMP, "rb") as file:
            return file.read() == recipe() and os.path.exists(PYTHON)
    except OSError:
        return False


def base_python() -> str:
    from shutil import which

    names = ["python3.%d" % minor for minor in range(14, OLDEST[1] - 1, -1)]  # noqa: UP031
    found = sys.executable if sys.version_info >= OLDEST else next(filter(None, map(which, names)), None)
    if not found:
        sys.exit("Theta needs Python 3.11 or later, and python3 is %d.%d. Install a newer one." % sys.version_info[:2])  # noqa: UP031
    return found


def run(command: "list[str]", advice: str) -> None:
    import subprocess

    done = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    if done.returncode:
        lines = done.stdout.decode(errors="replace").strip().splitlines()
        cause = next((line for line in reversed(lines) if "ERROR" in line), lines[-1] if lines else "")
        sys.exit("Theta could not set up " + VENV + ": " + cause.strip() + "\n" + advice)


def make_environment(extras: str = "") -> None:
    import fcntl

    with open(VENV + ".lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # another Pi may be at it
        if is_fresh() and not extras:
            return
        sys.stderr.write("Theta is setting up its Python environment in " + VENV + ". This takes about a minute.\n")
        sys.stderr.flush()
        if not (os.path.exists(PYTHON) and os.path.exists(os.path.join(VENV, "bin", "pip"))):
            run([base_python(), "-m", "venv", "--clear", VENV], "On Debian and Ubuntu, install python3-venv.")
        install = [PYTHON, "-m", "pip", "install", "--disable-pip-version-check", "--retries", "1", "--editable"]
        run([*install, ROOT + extras], "The first start needs to reach PyPI. Check the network, and start Pi again.")
        with open(STAMP, "wb") as file:
            file.write(recipe())


def main() -> None:
    """With `--only`, or `--only-dev` for the test tools too, it makes the environment and starts nothing."""
    was_fresh = is_fresh()
    try:
        if not was_fresh or "--only-dev" in sys.argv:
            make_environment("[dev]" if "--only-dev" in sys.argv else "")
    except OSError as error:
        sys.exit("Theta could not set up " + VENV + ": " + str(error) + "\nMake it writable, or set THETA_PYTHON.")
    if sys.argv[1:]:
        return
    if not was_fresh or os.path.realpath(sys.prefix) != os.path.realpath(VENV):
        os.execv(PYTHON, [PYTHON, "-I", "-X", "utf8", "-m", "theta_bridge"])
    from theta_bridge.__main__ import main as serve

    serve()


if __name__ == "__main__":
    main()
