"""Spoils the sample project's files, as a person does while editing them."""

from pathlib import Path

SAMPLE = {path.name: path.read_text("utf-8") for path in sorted(Path(__file__).with_name("sample").iterdir())}
FORMS = Path(__file__).with_name("forms.theta").read_text("utf-8")  # the forms that pi-theta lacks
_PIECES = [
    *"{}[]()<>`\"'.,:?@=|\\/_x1 \t\n\n\n", "${", "//", "/// doc\n", "/*", "*/", "---\n", "=>", " ? ", "\n}\n", "\n  ",
    "let ", "fn ", "else ", "match ", "schema ", "import ", "par ", "with ", "from ", "subagent ", "\nlet a = 1\n",
    "🙂", "é", "\u2028", "\f", "\0", "\r\n", "\r", "\ufeff", "&a ", "*a", "array<", "map<", "...", " ?? ", "\n?? ",
    "\n.", "\n  .trim()", "\n|", "\n? 1", "\n: 2", " if ", "\nif ", "defer ", "agent { ", "race ", " key ",
    "x => ", " =\n",
]  # fmt: skip


def mangled(text, random):
    """The text after one edit, and where that edit ends."""
    start = random.randrange(len(text) + 1)
    if random.random() < 0.3:
        start = max(text.rfind("\n", 0, start) + random.randint(0, 1), 0)
    elsewhere = random.randrange(len(text) + 1)
    removed = random.choice([0, 0, 0, 1, 1, random.randrange(60)])
    added = random.choice(["", random.choice(_PIECES), random.choice(_PIECES), text[elsewhere : elsewhere + 30]])
    return text[:start] + added + text[start + removed :], start + len(added)
