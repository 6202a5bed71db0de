"""What takes the keyboard at the foot of the inspector. `press` tells whether it wants the next key too."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from theta_bridge.columns import wrapped
from theta_bridge.pi.pictures import Line, lines_of, styled

_PASTE_START, _PASTE_END = "\x1b[200~", "\x1b[201~"
_MOST_LINES, _MOST_SHOWN_CHARACTERS = 4, 1000


@dataclass(slots=True)
class Confirmation:
    question: str
    confirmed: Callable[[], Awaitable[None]]

    async def press(self, key: str, typed: str) -> bool:
        if typed in ("y", "Y"):
            await self.confirmed()
        return False

    def lines(self, columns: int) -> list[Line]:
        question: list[Line] = [[styled(line, "warning")] for line in wrapped(self.question, columns)]
        return [*question, [styled("y yes  any other key no", "dim")]]


@dataclass(slots=True)
class Field:
    label: str
    entered: Callable[[str], Awaitable[None]] | None = None
    changed: Callable[[str], None] | None = None
    about: str = ""  # shown above the field
    text: str = ""

    async def press(self, key: str, typed: str) -> bool:
        if typed == "enter":
            if self.entered and self.text.strip():
                await self.entered(self.text.strip())
            return False
        is_cancelled = key == "escape" and len(typed) > 1
        self.text = "" if is_cancelled else _edited(self.text, typed)
        if self.changed:
            self.changed(self.text)
        return not is_cancelled

    def lines(self, columns: int) -> list[Line]:
        shown = wrapped(f"{self.label}: {self.text[-_MOST_SHOWN_CHARACTERS:]}█", columns)[-_MOST_LINES:]
        hints = f"enter {'send' if self.entered else 'keep'}  esc cancel"
        about = "\n".join(wrapped(self.about[:_MOST_SHOWN_CHARACTERS], columns)[: 2 * _MOST_LINES])
        return [*(lines_of(about) if about else ()), *lines_of("\n".join(shown), "accent"), [styled(hints, "dim")]]


def _edited(text: str, key: str) -> str:
    if key.startswith(_PASTE_START):
        return text + "\n".join(key.removeprefix(_PASTE_START).removesuffix(_PASTE_END).splitlines())
    match key:
        case "backspace" | "shift+backspace":
            return text[:-1]
        case "ctrl+w" | "alt+backspace":
            return text[: text.rstrip().rfind(" ") + 1]
        case "ctrl+u":
            return ""
        case "space" | "shift+space":
            return text + " "
    if key.startswith("shift+") and len(key) == len("shift+a"):  # as tmux and xterm send a capital
        return text + key[-1].upper()
    is_character = len(key) == 1 or not key.isascii()  # and not the name of a key
    return text + key if is_character and key[0] >= " " else text
