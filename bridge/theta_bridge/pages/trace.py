"""A trace as one HTML file. The run's text is only ever data, and the page's policy allows no other script."""

from __future__ import annotations

import json
from base64 import b64encode
from hashlib import sha256
from importlib.resources import files
from string import Template

from theta_interp.effects import Fields


def page_of(trace: Fields) -> str:
    page, style, script = (
        files(__package__).joinpath(f"trace.{end}").read_text("utf-8") for end in ("html", "css", "js")
    )
    return Template(page).substitute(
        style=style,
        script=script,
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
        data=json.dumps(trace, separators=(",", ":")).replace("<", "\\u003c"),
    )
