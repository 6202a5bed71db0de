"""The `theta` command. Each subcommand is a module with a docstring, `add_arguments` and `run`."""

from __future__ import annotations

import argparse
import atexit
import gc
import io
import os
import sys
from importlib import import_module

from theta_interp.limits import collector_paused
from theta_interp.report import harmless
from theta_interp.source import reason_of

from .failure import CommandError

_COMMANDS = (
    "new",
    "check",
    "explain",
    "fmt",
    "test",
    "eval",
    "run",
    "resume",
    "answer",
    "runs",
    "report",
    "trace",
    "replay",
    "stop",
    "worker",
    "mcp",
    "install",
)


def main() -> int:
    atexit.register(gc.freeze)  # spares the exit a search for garbage
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    parser = argparse.ArgumentParser(prog="theta", description="Tools for Theta, the scripting language for Pi.")
    chosen = [name for name in _COMMANDS if name in sys.argv[1:2]]
    if not chosen:
        from importlib.metadata import version  # slow to import

        parser.add_argument("--version", action="version", version=f"theta {version('pi-theta-py')}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    # Only the command that runs is imported, unless all are needed for the help.
    for name in chosen or _COMMANDS:
        with collector_paused():
            module = import_module(f"{__name__}.{name}")
        about = module.__doc__ or ""
        command = commands.add_parser(name, help=about.splitlines()[0], description=about)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    # Only a parser without subcommands takes options between its other arguments.
    arguments = command.parse_intermixed_args(sys.argv[2:]) if chosen else parser.parse_args()
    try:
        _check_folder()
        status: int = arguments.run(arguments)
        sys.stdout.flush()
    except CommandError as error:
        print("theta:", harmless(str(error)), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        _drop_output()
        return 141
    except OSError as error:  # such as a full disk, which is no fault in Theta
        what = f"{error.filename}: " if error.filename else ""
        print(f"theta: {harmless(what)}{reason_of(error)}", *getattr(error, "__notes__", ()), sep="\n", file=sys.stderr)
        _drop_output()
        return 1
    except Exception as error:
        if os.environ.get("THETA_DEBUG"):
            raise
        print(f"theta: internal error: {type(error).__name__}: {error}", file=sys.stderr)
        print("This is a fault in Theta. Set THETA_DEBUG=1 for the details to report.", file=sys.stderr)
        return 70
    return status


def _check_folder() -> None:
    try:
        os.getcwd()
    except FileNotFoundError:
        raise CommandError("the current folder has been deleted; `cd` to another") from None


def _drop_output() -> None:
    """Discards what stdout cannot take, or Python would try again at exit, and fail with a traceback."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
