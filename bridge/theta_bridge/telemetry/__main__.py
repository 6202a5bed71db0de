"""Follows the journal of a run that is under way, until stdin closes. Prints the first problem that it meets."""

from __future__ import annotations

import os
import select
import sys
from contextlib import suppress

from . import TelemetryError
from .otlp import Sender

_POLL_SECONDS = 2


def main(run_id: str, descriptor: str, start: str, with_content: str) -> None:
    sender, has_complained, is_over = None, False, False
    with open(int(descriptor), "rb") as journal:
        while not is_over:
            is_over = bool(select.select([sys.stdin], [], [], _POLL_SECONDS if sender or has_complained else 0)[0])
            try:
                sender = sender or Sender(journal, run_id, with_content == "1", int(start))
                sender.catch_up()
            except TelemetryError as error:
                with suppress(BrokenPipeError):
                    os.write(1, b"" if has_complained else str(error).encode())
                has_complained = True


if __name__ == "__main__":
    main(*sys.argv[1:])
