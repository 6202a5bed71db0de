"""Starts the bridge from the package's own environment, after making or updating that where needed.

Any Python may be asked to run this file, so it uses only the standard library, and no new syntax.
"""

import os
import sys

ROOT = os.path.dirname(os.path.dirname(os.path.realpath(__file__)))
OLDEST = (3, 11)
FATAL = "fatal: "  # the shim shows a line that starts so as the reason why Python ended


def environment_folder() -> str:
    """`.venv`, or a folder in the user's cache if the package is read-only."""
    own = os.path.join(ROOT, ".venv")
    if os.access(ROOT, os.W_OK) or is_fresh(own):
        return own
    from hashlib import sha256

    cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return os.path.join(cache, "pi-theta-py", sha256(os.fsencode(ROOT)).hexdigest()[:16])


def recipe() -> bytes:
    """The environment is stale when the dependencies have changed, or the folder has moved."""
    with open(os.path.join(ROOT, "pyproject.toml"), "rb") as file:
        return os.fsencode(ROOT) + b"\n" + file.read()


def made_from(venv: str) -> "bytes | None":
    """None for an environment that this file did not make, and empty for one that it did not finish."""
    try:
        with open(os.path.join(venv, "made-from"), "rb") as file:
            return file.read()
    except OSError:
        return None


def stamp(venv: str, content: bytes) -> None:
    with open(os.path.join(venv, "made-from"), "wb") as file:
        file.write(content)


def python_of(venv: str) -> str:
    return os.path.join(venv, "bin", "python")


def is_inside(venv: str) -> bool:
    return os.path.realpath(sys.prefix) == os.path.realpath(venv)


def has_python(venv: str) -> bool:
    """An upgrade of the system may remove the interpreter, or put another version in its place."""
    if is_inside(venv):
        return any(folder.startswith(sys.prefix + os.sep) for folder in sys.path)
    return os.path.exists(python_of(venv)) and os.path.exists(os.path.join(venv, "pyvenv.cfg"))


def is_fresh(venv: str) -> bool:
    return made_from(venv) == recipe() and has_python(venv)


def say(line: str) -> None:
    from contextlib import suppress

    with suppress(OSError):  # a Pi with no session, as for `pi --list-models`, does not wait
        os.write(2, os.fsencode(line + "\n"))


def fail(reason: str) -> None:
    say(FATAL + reason)
    sys.exit(1)


def base_python() -> str:
    from shutil import which

    names = ["python3.%d" % minor for minor in range(14, OLDEST[1] - 1, -1)]  # noqa: UP031
    found = sys.executable if sys.version_info >= OLDEST else next(filter(None, map(which, names)), "")
    if not found:
        fail("Theta needs Python 3.11 or later, and python3 is %d.%d. Install a newer one." % sys.version_info[:2])  # noqa: UP031
    return found


def run(python: str, arguments: "list[str]", venv: str, lock: int, advice: str) -> None:
    import subprocess

    # -I keeps the project's modules and PYTHONPATH out. The child shares the lock, since it may outlive us.
    command = [python, "-I", "-X", "utf8", "-m", *arguments]
    done = subprocess.run(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, pass_fds=[lock]
    )
    if done.returncode:
        log = os.path.join(venv, "setup.log")
        os.makedirs(venv, exist_ok=True)
        with open(log, "wb") as file:
            file.write(done.stdout)
        lines = done.stdout.decode(errors="replace").strip().splitlines() or ["no output"]
        cause = next((line for line in reversed(lines) if line.strip().startswith("ERROR")), lines[0])
        fail("Theta could not set up its Python environment (" + cause.strip() + "). " + advice + " See " + log)


def make_environment(venv: str, extras: str) -> None:
    import fcntl

    python = base_python()
    say("Theta is setting up its Python environment in " + venv + ". This happens once, and takes up to a minute.")
    os.makedirs(os.path.dirname(venv), exist_ok=True)
    with open(venv + ".lock", "w") as file:
        lock = file.fileno()
        fcntl.flock(lock, fcntl.LOCK_EX)  # another Pi may be at it
        if extras or not is_fresh(venv):
            if made_from(venv) == b"" or not (has_python(venv) and os.path.exists(os.path.join(venv, "bin", "pip"))):
                run(python, ["venv", "--clear", venv], venv, lock, "On Debian and Ubuntu, install python3-venv.")
                stamp(venv, b"")
            install = ["pip", "install", "--disable-pip-version-check", "--no-user", "--retries", "1", "--editable"]
            advice = "It needs to reach PyPI this once. Check the network, and start Pi again."
            run(python_of(venv), [*install, ROOT + extras], venv, lock, advice)
            stamp(venv, recipe())
    say("Theta's Python environment is ready.")


def main() -> None:
    """With `--only`, or `--only-dev` for the test tools too, it makes the environment and starts nothing."""
    venv, extras = environment_folder(), "[dev]" if "--only-dev" in sys.argv else ""
    was_fresh = is_fresh(venv)
    try:
        if extras or not was_fresh:
            make_environment(venv, extras)
    except OSError as error:
        fail("Theta could not set up " + venv + " (" + str(error) + "). Make it writable, or set THETA_PYTHON.")
    if sys.argv[1:]:
        return
    if not (was_fresh and is_inside(venv)):
        os.execv(python_of(venv), [python_of(venv), "-I", "-X", "utf8", os.path.realpath(__file__)])
    if not os.access(ROOT, os.W_OK):  # or every start would compile the sources anew
        sys.pycache_prefix = os.path.join(venv, "bytecode")
    from theta_bridge.__main__ import main as serve

    serve()


if __name__ == "__main__":
    main()
