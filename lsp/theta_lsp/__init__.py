"""The language server. It translates between LSP and the checker; `server.py` lists what it answers."""

from __future__ import annotations

import argparse
import gc
import logging


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="theta-lsp", description="Theta's language server. An editor starts it, and talks to it over stdio."
    )
    parser.add_argument("--stdio", action="store_true", help="the only transport; some editors pass this")
    parser.parse_args()

    from .server import server

    # pygls logs a traceback for every refused request, and editors show the log.
    logging.getLogger("pygls").setLevel(logging.CRITICAL)
    # A check leaves tens of thousands of objects in cycles. The server picks the moments to collect them.
    gc.freeze()
    gc.set_threshold(500_000)
    server.start_io()
