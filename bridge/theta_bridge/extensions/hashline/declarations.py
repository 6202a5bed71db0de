"""The three tools as the model is told of them."""

from __future__ import annotations

from functools import partial

from theta_bridge.pi import Pi
from theta_bridge.pi.link import JsonObject

from . import cards
from .edit import edit
from .grep import DEFAULT_LIMIT, grep
from .read import read


def _field(kind: str, description: str, **more: object) -> JsonObject:
    return {"type": kind, "description": description, **more}


def _object(*required: str, fields: JsonObject) -> JsonObject:
    return {"type": "object", "properties": fields, "required": required}


DESCRIPTIONS = {
    "read": (
        "Read a text file or an image. A writable text file starts with `@file PATH#TAG`, and each line is "
        "`5#abc|text`, where 5#abc is its anchor. `edit` takes the tag and the anchors. "
        "Output stops at 2000 lines or 50KB; go on with `offset`."
    ),
    "grep": (
        "Search the contents of files, leaving out what .gitignore names. Each writable file starts with "
        "`@file PATH#TAG`; a match is `>> 5#abc|text`, and context has no `>>`. `edit` takes the tag and the anchors "
        "with no read in between. Output stops at `limit` matches or 50KB, and a line at 500 characters."
    ),
    "edit": (
        "Replace or delete ranges of whole lines in an existing file, by the tag and anchors that read, grep or the "
        "last edit gave. To insert, replace a line with itself and the new lines. If the file has changed since, "
        "nothing is written. The result has the new tag, and the anchors around each change."
    ),
}
_PATH = _field("string", "The file's path, relative or absolute")
_READ = {
    "path": _PATH,
    "offset": _field("integer", "The first line to read, counted from 1", minimum=1),
    "limit": _field("integer", "The most lines to read", minimum=1),
}
_GREP = {
    "pattern": _field("string", "A regular expression, or plain text with `literal`"),
    "path": _field("string", "The directory or file to search (default: the working directory)"),
    "glob": _field("string", "Searches only files that match, such as '*.py' or 'src/**/*.ts'"),
    "ignoreCase": _field("boolean", "Whether upper and lower case match each other (default: false)"),
    "literal": _field("boolean", "Whether the pattern is plain text (default: false)"),
    "context": _field("integer", "Lines to show before and after each match (default: 0)", minimum=0),
    "limit": _field("integer", f"The most matches to show (default: {DEFAULT_LIMIT})", minimum=1),
}
_RANGE = {
    "from": _field("string", "The anchor of the first line to replace, such as 5#abc"),
    "to": _field("string", "The anchor of the last line to replace; the same as `from` for one line"),
    "content": {
        "anyOf": [{"type": "string"}, {"type": "null"}],
        "description": "The new lines, with no anchors. Empty or absent deletes the range",
    },
}
_EDIT = {
    "path": _PATH,
    "hash": _field("string", "The tag from the file's latest `@file PATH#TAG` line"),
    "edits": _field(
        "array",
        "Ranges that do not overlap. All anchors refer to the file as that tag names it",
        items=_object("from", "to", fields=_RANGE),
        minItems=1,
    ),
}


def add_read(pi: Pi) -> None:
    pi.tools.add(
        "read",
        DESCRIPTIONS["read"],
        _object("path", fields=_READ),
        partial(read, pi),
        draw=cards.draw_read,
        is_model_only=True,
        promptSnippet="Read a file, with a tag and line anchors for edit",
        promptGuidelines=["Look at files with read or grep, not with the shell: edit needs their tags and anchors."],
    )


def add_grep(pi: Pi) -> None:
    pi.tools.add(
        "grep",
        DESCRIPTIONS["grep"],
        _object("pattern", fields=_GREP),
        partial(grep, pi),
        draw=cards.draw_grep,
        is_model_only=True,
        promptSnippet="Search file contents, with tags and line anchors for edit",
    )


def add_edit(pi: Pi) -> None:
    pi.tools.add(
        "edit",
        DESCRIPTIONS["edit"],
        _object("path", "hash", "edits", fields=_EDIT),
        partial(edit, pi),
        draw=cards.draw_edit,
        is_model_only=True,
        promptSnippet="Replace ranges of lines in a file, by tag and anchors",
        promptGuidelines=[
            "Put all changes to one file in one edit call: each edit gives the file a new tag, and voids the old one.",
        ],
    )
