"""What holds for every program."""

import dataclasses
from pathlib import Path
from random import Random

from format.programs import Programs
from theta_interp.format import format_source
from theta_interp.source import Source
from theta_interp.syntax import tree
from theta_interp.syntax.parser import parse


def source(text):
    return Source(Path("main.theta"), text)


def shape(value):
    """A tree without its offsets. It shares no code with the formatter's own safety net."""
    if isinstance(value, tree.Node):
        names = [field.name for field in dataclasses.fields(value) if field.name not in ("start", "end")]
        return type(value).__name__, {name: shape(getattr(value, name)) for name in names}
    return [shape(item) for item in value] if isinstance(value, list) else value


def prose(text):
    parsed = parse(source(text))
    texts = [token.text for token in parsed.tokens if token.type == "TEXT"]
    return [comment.text.rstrip() for comment in parsed.comments], texts


def test_the_program_and_its_prose_stay_and_formatting_twice_changes_nothing():
    texts = [Programs(Random(seed)).program() for seed in range(60)]
    pairs = [(text, once) for text in texts if (once := format_source(source(text))) is not None]
    assert len(pairs) >= 54, "the generator must make programs that parse"
    for text, once in pairs:
        assert format_source(source(once)) == once, text
        assert shape(parse(source(once)).body) == shape(parse(source(text)).body), text
        assert prose(once) == prose(text), text
