"""What is wrong with a text, and the checks that every format shares."""

from __future__ import annotations

from ..limits import MAX_JSON_DEPTH
from ..schema.validation import Issue

MOST_CHARACTERS = 64 * 2**20
TOO_DEEP = f"values are nested more than {MAX_JSON_DEPTH} deep"

Steps = list[str | int]  # from a whole value to a part of it


class DataError(Exception):
    """`line` is 0 where none applies. `issues` are for a `validation` error."""

    def __init__(self, reason: str, line: int = 0, issue: Issue | None = None) -> None:
        super().__init__(f"line {line}: {reason}" if line else reason)
        self.reason, self.line = reason, line
        self.issues = [issue or Issue("", "type", reason)]


class UnfitError(Exception):
    """A part that the type does not allow. Each value that holds it adds a step on the way out."""

    def __init__(self, reason: str, keyword: str = "type") -> None:
        super().__init__(reason)
        self.keyword = keyword
        self.steps: Steps = []

    def within(self, step: str | int) -> UnfitError:
        self.steps.insert(0, step)
        return self

    @property
    def pointer(self) -> str:
        return "".join("/" + str(step).replace("~", "~0").replace("/", "~1") for step in self.steps)

    def describe(self, name: str | None = None) -> str:
        """`name` is what the message calls the part, in place of its JSON pointer."""
        return f"{name or (f'`{self.pointer[:200]}`' if self.steps else 'the document')} {self}"

    def at(self, line: int, name: str | None = None) -> DataError:
        return DataError(self.describe(name), line, Issue(self.pointer, self.keyword, str(self)))


def admitted(text: str) -> str:
    """The text without a BOM, and with line feeds alone."""
    if len(text) > MOST_CHARACTERS:
        raise DataError(f"the text is larger than {MOST_CHARACTERS >> 20} MB; split it")
    if "\0" in text[:1000]:
        raise DataError("this is not UTF-8 text; save the file as UTF-8, or convert it with `iconv`", 1)
    if text.startswith("```"):
        raise DataError("the text starts with a Markdown code fence; give only what stands inside it", 1)
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def line_at(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1
