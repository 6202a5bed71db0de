"""Starts the bridge from the package's own environment, after making or updating that where needed.

Any Python may be asked to run this file, so it uses only the standard library, and no new syntax.
"""

import os
import sys

TYPE_CHECKING = False  # `typing` is slow to import, and this runs at each start
if TYPE_CHECKING:
    from collections.abc import Callable

ROOT = os.path.dirname(os.path.dirname(os.path.realpath(__file__)))
OLDEST = (3, 11)
DEV = "[dev]"  # the extra with the tools for working on the package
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


def is_fresh(venv: str, extras: str = "") -> bool:
    """An environment with the tools for development also serves where none are needed."""
    return made_from(venv) in (recipe() + extras.encode(), recipe() + DEV.encode()) and has_python(venv)


def say(line: str) -> None:
    from contextlib import suppress

    with suppress(OSError):  # a Pi with no session, as for `pi --list-models`, does not wait
        os.write(2, os.fsencode(line + "\n"))


def fail(reason: str) -> None:
    say(FATAL + reason)
    sys.exit(1)


def newer_pythons() -> "list[str]":
    """Each `python3.N` on the PATH that is new enough, the newest first."""
    from glob import escape, glob

    found = []
    for folder in os.get_exec_path():
        for path in glob(os.path.join(escape(folder), "python3.*")):
            minor = path.rsplit(".", 1)[1]
            if minor.isdigit() and int(minor) >= OLDEST[1] and os.access(path, os.X_OK):
                found.append((int(minor), path))
    return [path for _, path in sorted(found, key=lambda pair: -pair[0])]


def runs(python: str) -> bool:
    """pyenv has a shim for each of its versions, and only those that are selected run."""
    from subprocess import DEVNULL, call

    return call([python, "--version"], stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL) == 0


def base_python() -> str:
    found = sys.executable if sys.version_info >= OLDEST else next(filter(runs, newer_pythons()), "")
    if not found:
        fail("Theta needs Python 3.11 or later, and python3 is %d.%d. Install a newer one." % sys.version_info[:2])  # noqa: UP031
    return found


def run(python: str, arguments: "list[str]", venv: str, lock: int, advise: "Callable[[str], str]") -> None:
    """If the module fails, `advise` is given its output, and says what to do."""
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
        output = done.stdout.decode(errors="replace").strip() or "no output"
        lines = [line.strip() for line in output.splitlines()]
        # pip's "ERROR" lines name the cause, and its "error" lines only the step.
        errors = [line for start in ("error", "ERROR") for line in lines if line.startswith(start)]
        cause = errors[-1] if errors else lines[0]
        fail("Theta could not set up its Python environment (" + cause + "). " + advise(output) + " See " + log)


def advice_after_pip(output: str, venv: str) -> str:
    """pip has one status for every failure, so only its output tells them apart."""
    import re

    network = "It needs to reach PyPI this once. Check the network, and start Pi again."
    other_python = "delete " + venv + " and start Pi with another Python as python3."
    missing = re.search(r"No matching distribution found for ([\w.-]+)", output)
    if missing:
        # hatchling is asked for first, and its one wheel fits every Python.
        if missing.group(1) == "hatchling" or "Retrying (" in output:
            return network
        return missing.group(1) + " has no wheel for this Python and system in pip's index. Add one, or " + other_python
    # A build that fails early is not named, but its archive is the last that pip took.
    unbuilt: list[str] = re.findall(r"Failed building wheel for ([\w.-]+)", output)
    if not unbuilt and "subprocess-exited-with-error" in output:
        unbuilt = re.findall(r"([\w.-]+)-\d[\w.]*\.tar\.gz", output)
    if unbuilt:
        problem = unbuilt[-1] + " has no wheel for this Python and system, and building it from source failed. "
        return problem + "Install the compiler and headers that it needs, or " + other_python
    return network if re.search("Retrying|Connection|timed out", output) else "Mend that, and start Pi again."


def make_environment(venv: str, extras: str) -> None:
    import fcntl

    python = base_python()
    say("Theta is setting up its Python environment in " + venv + ". This happens once, and takes up to a minute.")
    os.makedirs(os.path.dirname(venv), exist_ok=True)
    with open(venv + ".lock", "w") as file:
        lock = file.fileno()
        fcntl.flock(lock, fcntl.LOCK_EX)  # another Pi may be at it
        if not is_fresh(venv, extras):
            if made_from(venv) == b"" or not (has_python(venv) and os.path.exists(os.path.join(venv, "bin", "pip"))):
                advice = "On Debian and Ubuntu, install python3-venv."
                run(python, ["venv", "--clear", venv], venv, lock, lambda _: advice)
                stamp(venv, b"")
            install = ["pip", "install", "--disable-pip-version-check", "--no-user", "--retries", "1"]
            install += ["--prefer-binary", "--editable", ROOT + extras]
            run(python_of(venv), install, venv, lock, lambda output: advice_after_pip(output, venv))
            stamp(venv, recipe() + extras.encode())
    say("Theta's Python environment is ready.")


def main() -> None:
    """With `--only`, or `--only-dev` for the test tools too, it makes the environment and starts nothing."""
    venv, extras = environment_folder(), DEV if "--only-dev" in sys.argv else ""
    was_fresh = is_fresh(venv, extras)
    try:
        if not was_fresh:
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
