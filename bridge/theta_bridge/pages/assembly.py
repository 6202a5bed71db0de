"""Puts a page together from the files beside this one."""

from __future__ import annotations

import json
from base64 import b64encode
from hashlib import sha256
from importlib.resources import files
from string import Template


def assemble(name: str, title: str, body: str, data: object) -> str:
    """`body` is HTML. The page's policy allows no script but its own, so text that slipped in could not run."""
    script = _text("view.js") + _text(f"{name}.js")
    return Template(_text("page.html")).substitute(
        title=title,
        body=body,
        style=_text("view.css") + (_text("eval.css") if name == "eval" else ""),
        script=script,
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
        data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
    )


def _text(name: str) -> str:
    return files(__package__).joinpath(name).read_text("utf-8")
