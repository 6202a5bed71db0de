"""The YAML of test files, in which a scalar without quotes is text unless JSON would have it otherwise."""

from __future__ import annotations

import json
import re

from ..data.faults import DataError
from ..data.yaml_text import WORDS, Loader, Located
from ..data.yaml_text import to_yaml as dump
from ..values import Json

__all__ = ["Located", "TextError", "dump", "json_scalar", "load"]

_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,300})(?:\.[0-9]+)?(?:[eE][-+]?[0-9]{1,3})?")


class TextError(Exception):
    def __init__(self, reason: str, line: int) -> None:
        super().__init__(reason)
        self.line = line


class _JsonLoader(Loader):
    most_depth = 200

    def bare(self, text: str) -> Json:
        return json_scalar(text)

    def tagged(self, tag: str, value: Json) -> Json:
        return value


def json_scalar(text: str) -> Json:
    return json.loads(text) if _NUMBER.fullmatch(text) else WORDS.get(text, text)


def load(text: str) -> Json:
    """Every mapping is `Located`. Raises `TextError`."""
    try:
        documents = _JsonLoader(keeps_lines=True).load(text)
    except DataError as error:
        raise TextError(error.reason, error.line) from None
    if len(documents) > 1:
        raise TextError("a file holds one YAML document; remove the `---` or start another file", 1)
    return documents[0] if documents else None
