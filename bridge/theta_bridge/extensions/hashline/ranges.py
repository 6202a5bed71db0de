"""Checks the edits that a model asks for, and applies them to a snapshot. Nothing here touches the disk."""

from __future__ import annotations

import re
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

from theta_bridge.pi import PiError
from theta_bridge.pi.link import JsonObject
from theta_bridge.pi.rows import SHORTENED, shorten

from .labels import BOM, Snapshot, ending_of, well_formed, without_ending

READ_AGAIN = "Read the file again, and retry with its new tag and anchors."
_TAG = re.compile(r"[A-Za-z0-9_-]{8}")
_ANCHOR = re.compile(r"[\s>+-]*0*([1-9][0-9]{0,14})\s*[#:]\s*([A-Za-z]{3})\s*(?:\|.*)?")
_ROW_START = re.compile(rb"\s*(?:>>\s*)?([0-9]+#[a-z]{3}\||@file .+#[A-Za-z0-9_-]{8}\s*$)")
_EDIT_KEYS = ("from", "to", "content")


class Range(NamedTuple):
    first: int
    last: int
    lines: tuple[bytes, ...]  # what takes their place, with no endings


def parse_tag(given: str) -> str:
    """Takes a whole header too."""
    tag = given.strip().rpartition("#")[2]
    if not _TAG.fullmatch(tag):
        raise PiError(f"Invalid file hash: {given}. Give the 8 characters after the last # of the @file line.")
    return tag


def check(edits: Iterable[JsonObject], file: Snapshot) -> list[Range]:
    """The ranges from top to bottom, each once."""
    ranges = sorted({_range(edit, file) for edit in edits})
    for above, below in pairwise(ranges):
        if below.first <= above.last:
            raise PiError(
                f"Overlapping edit ranges {above.first}-{above.last} and {below.first}-{below.last}. "
                "Merge them into one."
            )
    for each in ranges:
        _refuse_pasted_labels(each, file)
        _refuse_shortened_copies(each, file)
    return ranges


def apply(ranges: list[Range], file: Snapshot) -> Snapshot:
    """Gives `file` itself when no line changes."""
    lines = file.lines.copy()
    for first, last, new in reversed(ranges):
        if new:
            ending = ending_of(lines[first - 1]) or ending_of(file.lines[0]) or b"\n"
            lines[first - 1 : last] = [*(line + ending for line in new[:-1]), new[-1] + ending_of(lines[last - 1])]
        elif last < len(lines):
            del lines[first - 1 : last]
        else:
            del lines[first - 1 :]
            lines[-1:] = [without_ending(lines[-1]) if lines else b""]
    if list(map(without_ending, lines)) == list(map(without_ending, file.lines)):
        return file
    bom = BOM if file.data.startswith(BOM) else b""
    edited = Snapshot.of(bom + b"".join(lines))
    if edited.lines != lines:  # a CR has met the LF of an empty line, or the new first line starts like a BOM
        raise PiError("Could not preserve the file line endings safely. Take the line before into the range too.")
    return edited


def refuse_misplaced_text(arguments: JsonObject) -> None:
    """An edit with no content deletes its lines. That is not what a call means which has other keys in its place."""
    for edit in arguments["edits"]:
        unknown = [key for key in edit if key not in _EDIT_KEYS]
        if "content" not in edit:
            unknown += [key for key in arguments if key not in ("path", "hash", "edits")]
        if unknown and not edit.get("content"):
            raise PiError(
                f'Unknown key "{unknown[0]}" for the edit from {edit["from"]}. Nothing was written. '
                'An edit has only "from", "to" and "content": put the new lines in its "content", or "" to delete.'
            )


def _range(edit: JsonObject, file: Snapshot) -> Range:
    first, first_label = _parse_anchor(edit["from"])
    last, last_label = _parse_anchor(edit["to"])
    if not first <= last <= len(file.lines):
        fault = "from comes after to" if first > last else f"the file ends at line {len(file.lines)}"
        raise PiError(f"Invalid edit range {edit['from']} to {edit['to']}: {fault}.")
    for number, label in ((first, first_label), (last, last_label)):
        if label != file.label(number):
            raise PiError(f"Stale line anchor {label}. Current anchor is {file.label(number)}. {READ_AGAIN}")
    content = re.sub(rb"\r\n?", b"\n", well_formed(edit.get("content") or "").encode())
    content = content.removesuffix(b"\n")
    return Range(first, last, tuple(content.split(b"\n")) if content else ())


def _parse_anchor(given: str) -> tuple[int, str]:
    """The line's number, and the anchor as `read` writes it."""
    found = "\n" not in given and "\r" not in given and _ANCHOR.fullmatch(given)
    if not found:
        raise PiError(f"Invalid line anchor: {given}. Give one anchor from read or grep, such as 5#abc.")
    return int(found[1]), f"{found[1]}#{found[2].lower()}"


def _refuse_pasted_labels(replaced: Range, file: Snapshot) -> None:
    """A file that has such lines already, as a page about these tools does, may get more."""
    pasted = next(filter(None, map(_ROW_START.match, replaced.lines)), None)
    if pasted and not any(map(_ROW_START.match, file.lines)):
        raise PiError(
            f'The new text has a line that starts with the label "{pasted[1].decode()}". Nothing was written. '
            "Labels are not part of the file: give the lines without them."
        )


def _refuse_shortened_copies(replaced: Range, file: Snapshot) -> None:
    """A model that has seen only the start of a long line, and writes that back, would lose the rest of it."""
    if not any(line.endswith(SHORTENED.encode()) for line in replaced.lines):
        return
    for number in range(replaced.first, replaced.last + 1):
        text = file.text(number)
        if shorten(text) != text and not text.endswith(SHORTENED):
            raise PiError(
                f'The new text ends a line with "{SHORTENED}", and would lose the rest of line {number}. '
                "Read that line whole, or leave it out of the range."
            )
