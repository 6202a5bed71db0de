"""Moments and time zones for tests."""

import os
import time
from contextlib import contextmanager
from datetime import datetime
from unittest.mock import patch


def at(text):
    return int(datetime.fromisoformat(text).timestamp() * 1000)


@contextmanager
def use_zone(name):
    try:
        with patch.dict(os.environ, TZ=name):
            time.tzset()
            yield
    finally:
        time.tzset()
