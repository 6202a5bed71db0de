"""The process that the Node shim starts. Pi may be waiting for it, so it first makes importing cheaper."""

import gc
import os
import sys

from .dataclass_cache import DataclassCache


def main() -> None:
    gc.set_threshold(20_000)  # with Python's 700, imports and checks keep searching in vain
    methods = DataclassCache()
    methods.install()
    from .lifetime import serve_session

    serve_session()
    methods.save()
    sys.stderr.flush()
    os._exit(0)  # Pi waits for this, so neither a stuck thread nor freeing memory may hold it up


if __name__ == "__main__":
    main()
