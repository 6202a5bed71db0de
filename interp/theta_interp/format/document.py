"""Text with choices of where to break lines, and the printer that makes those choices.

The scheme is Wadler's: a group goes on one line if it fits, together with whatever follows it up to the next place
where a line may end. Each document measures itself when it is built, so a choice costs one comparison and printing
takes linear time.
"""

from __future__ import annotations

from math import inf
from unicodedata import combining, east_asian_width

_INDENT = 2


class Document:
    """`width` is that of the document on one line, and infinite if it cannot go on one.

    `head` is the width up to the first place where a line may end, and `breaks` says whether there is such a place.
    """

    __slots__ = ("breaks", "head", "width")
    width: float
    head: float
    breaks: bool


class Text(Document):
    """Text that is printed as it is. Only a template's holds line ends."""

    __slots__ = ("text",)

    def __init__(self, text: str) -> None:
        self.text = text
        self.breaks = "\n" in text
        self.head = _columns(text.partition("\n")[0])
        self.width = inf if self.breaks else self.head


class Comment(Document):
    """A comment, which ends its line. It takes no room, so a long one does not break the code before it."""

    __slots__ = ("text",)

    def __init__(self, text: str) -> None:
        self.text = text
        self.width, self.head, self.breaks = inf, 0, True


class Line(Document):
    """A place to break: `flat` on one line, or else `ending` and a line end. With no `flat`, it must break."""

    __slots__ = ("ending", "flat")

    def __init__(self, flat: str | None, ending: str = "") -> None:
        self.flat, self.ending = flat, ending
        self.width, self.head, self.breaks = inf if flat is None else len(flat), len(ending), True


class Concat(Document):
    __slots__ = ("parts",)

    def __init__(self, *parts: Document | str) -> None:
        self.parts = [Text(part) if isinstance(part, str) else part for part in parts]
        self.width, self.head, self.breaks = 0, 0, False
        for part in self.parts:
            self.width += part.width
            if not self.breaks:
                self.head += part.head
                self.breaks = part.breaks


class Indent(Concat):
    __slots__ = ()


class Group(Concat):
    """Parts whose own lines all break, or none."""

    __slots__ = ()


class Flat(Concat):
    """Parts that stay on one line, however long."""

    __slots__ = ()

    def __init__(self, *parts: Document | str) -> None:
        super().__init__(*parts)
        self.head, self.breaks = self.width, False


class Either(Document):
    """Two layouts that are alike on one line. `preferred` is taken if its head fits."""

    __slots__ = ("fallback", "preferred")

    def __init__(self, preferred: Document, fallback: Document) -> None:
        self.preferred, self.fallback = preferred, fallback
        self.width, self.head, self.breaks = fallback.width, fallback.head, fallback.breaks


class Hang(Document):
    """A space and a value, which moves to the next line if its head fits there and not here."""

    __slots__ = ("movable", "value")

    def __init__(self, value: Document, movable: bool) -> None:
        self.value, self.movable = value, movable
        self.width, self.head, self.breaks = 1 + value.width, 0, True


EMPTY = Concat()
LINE = Line(" ")
SOFT_LINE = Line("")
HARD_LINE = Line(None)


def render(document: Document, width: int) -> str:
    printer = _Printer(width)
    printer.print(document, 0, 0, False)
    return "".join(printer.output)


def _columns(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(0 if combining(c) else 2 if east_asian_width(c) in "WF" else 1 for c in text)


class _Printer:
    def __init__(self, width: int) -> None:
        self.output: list[str] = []
        self._width = width
        self._column = 0
        self._spaces = 0  # held back until text follows, so that no line ends in blanks

    def print(self, document: Document, indent: int, after: float, flat: bool) -> None:
        """Prints a document. `after` is the width of what must follow on its last line."""
        room = self._width - self._column
        if isinstance(document, Text):
            self._write(document.text)
        elif isinstance(document, Concat):
            flat = flat or isinstance(document, Flat)
            flat = flat or (isinstance(document, Group) and document.width + after <= room)
            indent += _INDENT if isinstance(document, Indent) else 0
            for part, following in zip(document.parts, _following(document.parts, after), strict=True):
                self.print(part, indent, following, flat)
        elif isinstance(document, Line):
            if flat and document.flat is not None:
                self._write(document.flat)
            else:
                self._write(document.ending)
                self._new_line(indent)
        elif isinstance(document, Comment):
            if self._column > self._spaces:
                self._spaces = 1
            self._write(document.text)
        elif isinstance(document, Either):
            fits = flat or _head(document.preferred, after) <= room
            self.print(document.preferred if fits else document.fallback, indent, after, flat)
        elif isinstance(document, Hang):
            if not flat and document.movable and room <= _head(document.value, after) <= self._width - indent - _INDENT:
                indent += _INDENT
                self._new_line(indent)
            else:
                self._write(" ")
            self.print(document.value, indent, after, flat)

    def _write(self, text: str) -> None:
        visible = text.rstrip(" ")
        if visible:
            self.output.append(" " * self._spaces + visible)
            self._spaces = 0
        self._spaces += len(text) - len(visible)
        _, line_end, last_line = text.rpartition("\n")
        self._column = _columns(last_line) + (0 if line_end else self._column)

    def _new_line(self, indent: int) -> None:
        self.output.append("\n")
        self._column = self._spaces = indent


def _head(document: Document, after: float) -> float:
    return document.head if document.breaks else document.head + after


def _following(parts: list[Document], after: float) -> list[float]:
    widths = []
    for part in reversed(parts):
        widths.append(after)
        after = _head(part, after)
    return widths[::-1]
