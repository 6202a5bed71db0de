"""What holds for every program."""

import dataclasses
from pathlib import Path
from random import Random

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from format.programs import Programs
from theta_interp.diagnostics import has_errors
from theta_interp.format import format_source
from theta_interp.source import Source
from theta_interp.syntax import tree
from theta_interp.syntax.parser import parse

# The formatter raises Python's recursion limit, which Hypothesis notices.
pytestmark = pytest.mark.filterwarnings("ignore:The recursion limit will not be reset")

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=200)
programs = st.integers(0, 2**32).map(lambda seed: Programs(Random(seed)).program())


def source(text):
    return Source(Path("main.theta"), text)


def formatted(text):
    result = format_source(source(text))
    assume(result is not None)
    return result


def shape(value):
    """A tree without its offsets. It shares no code with the formatter's own safety net."""
    if isinstance(value, tree.Node):
        names = [field.name for field in dataclasses.fields(value) if field.name not in ("start", "end")]
        return type(value).__name__, {name: shape(getattr(value, name)) for name in names}
    return [shape(item) for item in value] if isinstance(value, list) else value


@seeded
@given(programs)
def test_formatting_twice_changes_nothing(text):
    once = formatted(text)
    assert format_source(source(once)) == once


@seeded
@given(programs)
def test_the_tree_is_the_same(text):
    assert shape(parse(source(formatted(text))).body) == shape(parse(source(text)).body)


@seeded
@given(programs)
def test_comments_and_template_text_are_the_same(text):
    def prose(text):
        parsed = parse(source(text))
        texts = [token.text for token in parsed.tokens if token.type == "TEXT"]
        return [comment.text.rstrip() for comment in parsed.comments], texts

    assert prose(formatted(text)) == prose(text)


def test_the_generator_makes_programs_that_parse():
    texts = [Programs(Random(seed)).program() for seed in range(100)]
    assert sum(not has_errors(parse(source(text)).diagnostics) for text in texts) >= 90
