"""A file's tag, its lines, and their anchors. These agree with DoomPi's, byte for byte."""

from __future__ import annotations

from base64 import urlsafe_b64encode
from dataclasses import dataclass
from hashlib import sha256
from string import ascii_lowercase

BOM = "\ufeff".encode()
_BLANKS = b" \t\n\r\v\f"
_FNV_START, _FNV_PRIME, _64_BITS = 0xCBF29CE484222325, 0x100000001B3, 2**64 - 1


def well_formed(text: str) -> str:
    """JSON may hold half of a surrogate pair, and UTF-8 may not. Node writes U+FFFD for it."""
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")


def tag_of(data: bytes) -> str:
    return urlsafe_b64encode(sha256(data).digest())[:8].decode()


def anchor_of(line: bytes) -> str:
    hashed = _FNV_START
    for byte in line.translate(None, _BLANKS):
        hashed = (hashed ^ byte) * _FNV_PRIME & _64_BITS
    return "".join(ascii_lowercase[hashed // place % 26] for place in (26 * 26, 26, 1))


def split_lines(data: bytes) -> list[bytes]:
    """Each line with its ending. What follows the last ending is a line too, even when it is empty."""
    lines = data.splitlines(keepends=True)  # unlike that of `str`, this knows only CRLF, CR and LF
    return lines if lines and not ending_of(lines[-1]) else [*lines, b""]


def without_ending(line: bytes) -> bytes:
    return line.rstrip(b"\r\n")


def ending_of(line: bytes) -> bytes:
    return line[len(without_ending(line)) :]


@dataclass(frozen=True, slots=True)
class Snapshot:
    """A UTF-8 file as it was at one moment. Lines are numbered from 1."""

    data: bytes
    tag: str
    lines: list[bytes]  # with their endings

    @classmethod
    def of(cls, data: bytes) -> Snapshot:
        """Raises `UnicodeDecodeError`."""
        data.decode()
        return cls(data, tag_of(data), split_lines(data.removeprefix(BOM).removeprefix(BOM)))

    def text(self, number: int) -> str:
        return without_ending(self.lines[number - 1]).decode()

    def label(self, number: int) -> str:
        return f"{number}#{anchor_of(self.lines[number - 1])}"

    def with_line_feeds(self) -> str:
        return b"\n".join(map(without_ending, self.lines)).decode()
