"""Finds the secrets that a label gives away, as in `password: hunter2`, and tells them from code and prose."""

from __future__ import annotations

import re
from collections.abc import Iterator

from .values import Json

_LABEL = r"pass(?:word|wd|phrase)|secret|token|(?:api|access|secret|private|account)[_-]?key"
_LABELLED_KEY = re.compile(rf"(?i)(?:{_LABEL})\Z")
# Each repetition is bounded, or always ends in a match, so the time is linear.
_SETTING = re.compile(
    rf"""(?ix)(?P<label>{_LABEL})(?:
        >(?P<element>[^<\n]{{1,500}}+)</
      | (?:\\?["'])?[ \t]{{0,40}}+(?P<sign>=>|:=|[:=])[ \t]{{0,40}}+(?:
            "(?P<double>(?:\\.|[^"\\\n]){{0,2000}}+)"
          | '(?P<single>[^'\n]{{0,2000}}+)'
          | \\"(?P<escaped>[^"\\\n]{{0,2000}}+)\\"
          | (?P<bare>[^\s"'`\\=][^\s"'`\\]*+)(?P<line_end>[ \t]{{0,80}}+(?:[\r\n\#]|\\[rn]|\Z))?))"""
)
_NAME_SO_FAR = re.compile(r"[\w-]*")
_LOOK_BACK = 500
_SECTION = re.compile(r"(?m)^\[[\w .:-]+\]\r?$")  # of an INI file, where a bare word is never a variable

# A template, an address, a path, a variable's name, a package's version or a colour.
_REFERENCE = re.compile(
    r"\$[{(]|\{\{|%\(|://|^[~.]*/|^(?:\{.*\}|[$%]?[A-Z]+_[A-Z0-9_]+%?|[~^>=]*\d+\.\d+\.\d+|#[0-9A-Fa-f]{6})$"
)
_CODE = re.compile(
    r"[(\[<{]|(?:Private|Signing)Key|^(?:[$@*&:!][A-Za-z_]+|[$@A-Za-z_]\w*(?:(?:\??\.|::|->)[A-Za-z_]\w*)+!?)$"
)
_DIGITS_OF_NAMES = re.compile(
    r"(?i:pass(?:word|wd)?|secret|token|key)\d$|(?i:sha\d+|base\d\d|b64|u?int\d+|utf\d+|md5|oauth2|argon2|^s3_)"
)
_NO_WORD = re.compile(r"\d|\w[@#!%^*$]")
_TYPE_NAME = re.compile(r"(?:[A-Z][a-z]+){2,}\??|[A-Z_]+")
_ABOUT_A_PASSWORD = re.compile(
    r"(?i:pass|pwd|secret)|^[A-Z]\S* |^(?i:string|number|integer|boolean|object|buffer|binary|unknown|undefined|varchar"
    r"|required|optional|missing|invalid|incorrect|hidden|hashed|masked|redacted|prompt)\W?$"
)


def labelled_in(value: Json) -> Iterator[tuple[str, str]]:
    """The label and the text of each such secret, in a value's strings and under its keys."""
    pending = [value]
    while pending:
        current = pending.pop()
        if isinstance(current, str):
            yield from _in_text(current)
        elif isinstance(current, dict):
            for key, item in current.items():
                if isinstance(item, str) and _LABELLED_KEY.search(key) and _is_secret_literal(key, item):
                    yield key[-40:], item
            pending += reversed(current.values())
        elif isinstance(current, list | tuple):
            pending += reversed(current)


def _in_text(text: str) -> Iterator[tuple[str, str]]:
    for found in _SETTING.finditer(text):
        before = text[max(0, found.start() - _LOOK_BACK) : found.start()].replace("\\n", "\n")
        prefix = _NAME_SO_FAR.findall(before[:-40:-1])[0][::-1]
        label = (prefix + found["label"]).lstrip("-")
        if literal := found["element"] or found["double"] or found["single"] or found["escaped"]:
            if _is_secret_literal(label, literal):
                yield label, literal
        elif found["bare"] and (secret := _bare_secret(label, found, before.removesuffix(prefix))):
            yield label, secret


def _bare_secret(label: str, found: re.Match[str], before: str) -> str | None:
    """A value without quotes may be a variable or a type, so it takes more to count."""
    value = found["bare"]
    has_own_line = found["line_end"] is not None and not before.rpartition("\n")[2].strip(" \t+-")
    if not has_own_line:  # as in a connection string, a URL or a call
        value = re.split(r"[;&,]", value)[0].rstrip(".)}]")
    elif _SECTION.search(before):
        return value if _is_secret_literal(label, value) else None
    if _CODE.search(value.rstrip(",;")) or not _is_secret_literal(label, value):
        return None
    if _NO_WORD.search(_DIGITS_OF_NAMES.sub("", value.rstrip(",;"))):
        return value.rstrip(",;")
    is_yaml = has_own_line and found["sign"] == ":" and value[-1] not in ",;"
    return value if is_yaml and not re.search(r"[\d|]", value) and not _TYPE_NAME.fullmatch(value) else None


def _is_secret_literal(label: str, value: str) -> bool:
    """Only a password may be mere words. Under the other labels, those name a secret or a parser's token."""
    if _REFERENCE.search(value[:_LOOK_BACK]):
        return False
    if " " not in value and _NO_WORD.search(value):
        return True
    return "pass" in label[-10:].lower() and not _ABOUT_A_PASSWORD.search(value)
